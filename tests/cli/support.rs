use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;

const PTX_OPT: &str = env!("CARGO_BIN_EXE_ptx-opt");
/// A kernel with one `bfe` to expand.
pub const KERNEL: &str = include_str!("../data/field.ptx");
/// A kernel that divides by an argument and then has a `bfe`, and a launch that makes a guarded copy of it pay.
pub const ROWS: [&str; 2] = [include_str!("../data/rows.ptx"), include_str!("../data/rows.toml")];

/// [`KERNEL`] as the library optimizes it.
pub fn optimized() -> String {
    let optimizer = ptx_opt::Optimizer::new(&Default::default()).unwrap();
    let text = String::from_utf8(optimizer.optimize(KERNEL.as_bytes()).unwrap().to_vec()).unwrap();
    assert!(!text.contains("bfe"));
    text
}

/// [`KERNEL`], cut off within line 12.
pub fn truncated() -> &'static str {
    &KERNEL[..KERNEL.find("4, 4").unwrap()]
}

/// A temporary working directory.
pub struct Sandbox(TempDir);

impl Sandbox {
    /// Holds [`KERNEL`] under each of `names`.
    pub fn with_kernels(names: &[&str]) -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        names.iter().for_each(|name| sandbox.write(name, KERNEL));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn link(&self, name: &str, target: &str) {
        symlink(target, self.path(name)).unwrap();
    }

    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a line of bash, with `ptx-opt` on the `PATH`, and checks its exit status.
    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Printed {
        let path = format!("{}:{}", Path::new(PTX_OPT).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", line]).current_dir(self.0.path()).env("PATH", path);
        bash.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").env_remove("PTX_OPT_FLAGS");
        let Output { status: found, stdout, stderr } = bash.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(found.code() != Some(127), "{stderr}`scripts/with-tools cargo test` installs the tools");
        assert_eq!(found.code(), Some(status), "{line}\n{stdout}{stderr}");
        Printed { stdout, stderr }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// Checks that stderr holds `message`.
    #[track_caller]
    pub fn says(self, message: &str) -> Self {
        assert!(self.stderr.contains(message), "expected {message:?} in:\n{}", self.stderr);
        self
    }
}
