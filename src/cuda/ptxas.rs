//! Finds and runs ptxas.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use wait_timeout::ChildExt;

use super::{Assembly, LineTable, cubin, sass};
use crate::isa::{Target, Version};
use crate::process::{Temporary, supervise};
use crate::syntax::{Module, text_span};

/// The oldest architecture that CUDA 13 assembles for. PTX for an older one is measured on this.
const DEFAULT_ARCH: &str = "sm_75";
/// A variant that takes this many times as long as the original, and the grace on top, counts as hung.
const PATIENCE: u32 = 10;
const GRACE: Duration = Duration::from_secs(20);

/// The first version of which ptxas makes relocatable objects.
const RELOCATABLE: Version = Version::new(3, 1);

const INPUT: &str = "module.ptx";
const OUTPUT: &str = "module.cubin";
const ENTRIES: &str = "entries.txt";
const LOG: &str = "log.txt";

/// Why there are no figures.
#[derive(Debug, thiserror::Error)]
pub enum AssemblyError {
    #[error(
        "ptxas is not on PATH or under CUDA_HOME. Name one with --ptxas, install the CUDA toolkit, or run \
         `pip install nvidia-cuda-nvcc` and set CUDA_HOME to site-packages/nvidia/cu13. It needs no GPU"
    )]
    NotFound,
    #[error("{}: no such program, or it is not executable", .0.display())]
    NotAProgram(PathBuf),
    #[error("cannot measure machine code for {0}: name an architecture from sm_70 on")]
    Architecture(Target),
    #[error(transparent)]
    Module(#[from] crate::Error),
    #[error("the kernel `{0}` is missing")]
    MissingKernel(String),
    #[error("cannot run ptxas: {0}")]
    Io(#[from] io::Error),
    #[error("ptxas failed: {0}")]
    Refused(String),
    #[error("ptxas was stopped after {:.1} s", .0.as_secs_f64())]
    Hung(Duration),
    #[error("ptxas wrote no cubin: {0}")]
    NoCubin(String),
}

/// A ptxas and the user's settings for it.
#[derive(Clone, Debug)]
pub struct Ptxas {
    program: PathBuf,
    /// By default each module is assembled for its own `.target`.
    pub arch: Option<Target>,
    /// Passed on every run.
    pub flags: Vec<String>,
    /// The limit on each run. By default a module has none, and the limit on its variants follows from its time.
    pub timeout: Option<Duration>,
}

impl Ptxas {
    /// The `named` program, or else the first ptxas on `PATH` or under `CUDA_HOME` or `CUDA_PATH`.
    pub fn find(named: Option<&Path>) -> Result<Self, AssemblyError> {
        let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).filter(|home| !home.is_empty());
        let mut usual = ["ptxas".into()].into_iter().chain(homes.map(|home| Path::new(&home).join("bin/ptxas")));
        let program = match named {
            Some(path) => which::which(path).map_err(|_| AssemblyError::NotAProgram(path.to_owned()))?,
            None => usual.find_map(|path| which::which(path).ok()).ok_or(AssemblyError::NotFound)?,
        };
        Ok(Self { program, arch: None, flags: Vec::new(), timeout: None })
    }

    /// What it prints for `--version`.
    pub fn version(&self) -> io::Result<Vec<u8>> {
        Ok(Command::new(&self.program).arg("--version").output()?.stdout)
    }

    /// The cost model and the rounding check need the line table.
    pub fn with_line_tables(mut self) -> Self {
        self.flags.push(LineTable::FLAG.into());
        self
    }

    /// Assembles a module, and returns an assembler that treats its variants alike.
    pub fn assemble(&self, ptx: &[u8]) -> Result<(Assembly, Assembler<'_>), AssemblyError> {
        let arch = self.arch.map_or_else(|| default_arch(ptx), Ok)?;
        if arch.number() < sass::OLDEST_SM {
            return Err(AssemblyError::Architecture(arch));
        }
        let mut assembler = Assembler { ptxas: self, arch, is_relocatable: false, timeout: self.timeout };
        let start = Instant::now();
        let mut result = assembler.assemble(ptx);
        // A module with no kernel, or with calls into other modules, has code only as a relocatable object.
        assembler.is_relocatable = match &result {
            Ok(assembly) => assembly.is_empty(),
            Err(failure) => matches!(failure, AssemblyError::Refused(why) if why.contains("Unresolved extern")),
        };
        if assembler.is_relocatable {
            match assembler.assemble(ptx) {
                // It may use what that version has dropped.
                Err(AssemblyError::Refused(_)) if Module::parse(ptx)?.platform.version < RELOCATABLE => {
                    assembler.is_relocatable = false;
                }
                relocatable => result = relocatable,
            }
        }
        assembler.timeout.get_or_insert(start.elapsed() * PATIENCE + GRACE);
        Ok((result?, assembler))
    }
}

fn default_arch(ptx: &[u8]) -> Result<Target, AssemblyError> {
    let target = Module::parse(ptx)?.platform.target;
    let oldest: Target = DEFAULT_ARCH.parse().expect("a target's name");
    Ok(if target.number() < oldest.number() { oldest } else { target })
}

/// The module with its `.version` raised to [`RELOCATABLE`], if it is older.
fn raised_to_relocatable(ptx: &[u8]) -> Result<Option<Vec<u8>>, AssemblyError> {
    let module = Module::parse(ptx)?;
    let (old, new) = (module.version_span.range(), RELOCATABLE.to_string());
    Ok((module.platform.version < RELOCATABLE).then(|| [&ptx[..old.start], new.as_bytes(), &ptx[old.end..]].concat()))
}

/// Assembles variants of one module the way that the module itself was.
#[derive(Debug)]
pub struct Assembler<'a> {
    ptxas: &'a Ptxas,
    arch: Target,
    is_relocatable: bool,
    timeout: Option<Duration>,
}

impl Assembler<'_> {
    pub fn arch(&self) -> Target {
        self.arch
    }

    pub fn assemble(&self, ptx: &[u8]) -> Result<Assembly, AssemblyError> {
        self.assemble_kernels(ptx, &[])
    }

    /// Saves time by generating code only for the named kernels, or for all if none is named.
    pub fn assemble_kernels(&self, ptx: &[u8], kernels: &[&str]) -> Result<Assembly, AssemblyError> {
        let folder = Temporary::folder()?;
        let path = |name| folder.path().join(name);
        let raised = if self.is_relocatable { raised_to_relocatable(ptx)? } else { None };
        let ptx = raised.as_deref().unwrap_or(ptx);
        fs::write(path(INPUT), text_span(ptx)?.text(ptx))?;
        let mut command = Command::new(&self.ptxas.program);
        command
            .args(&self.ptxas.flags)
            .args(["-v", "-arch", &self.arch.to_string()])
            .args(self.is_relocatable.then_some("-c"));
        if !kernels.is_empty() {
            // Mangled names soon outgrow a command line.
            fs::write(path(ENTRIES), format!("--entry {}", kernels.join(",")))?;
            command.arg("--options-file").arg(path(ENTRIES));
        }
        command.arg("-o").arg(path(OUTPUT)).arg(path(INPUT));
        // Unlike a pipe, a file cannot fill up while we wait.
        let log = File::create(path(LOG))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let status = supervise(&mut command, |child| self.wait(child))?;
        let log = String::from_utf8_lossy(&fs::read(path(LOG))?).into_owned();
        if !status.success() {
            return Err(AssemblyError::Refused(complaint(&log, &path(INPUT)).unwrap_or_else(|| status.to_string())));
        }
        let cubin = fs::read(path(OUTPUT)).map_err(|error| AssemblyError::NoCubin(error.to_string()))?;
        cubin::read(&cubin, &log, self.arch.number()).map_err(|error| AssemblyError::NoCubin(error.to_string()))
    }

    fn wait(&self, mut child: Child) -> Result<ExitStatus, AssemblyError> {
        let Some(timeout) = self.timeout else { return Ok(child.wait()?) };
        if let Some(status) = child.wait_timeout(timeout)? {
            return Ok(status);
        }
        child.kill()?;
        child.wait()?;
        Err(AssemblyError::Hung(timeout))
    }
}

/// The first error in a log, without the name of our temporary file.
fn complaint(log: &str, input: &Path) -> Option<String> {
    let line =
        log.lines().find(|line| ["error", "fatal"].iter().any(|word| line.split([' ', ':']).any(|w| w == *word)))?;
    let line = line.replace(&format!("{}, ", input.display()), "");
    Some(line.split_whitespace().skip_while(|&word| word == "ptxas").collect::<Vec<_>>().join(" ").replace(" :", ":"))
}
