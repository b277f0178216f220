//! Other processes, as Linux shows them in `/proc`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fs, io, iter, process};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process(pub u32);

impl Process {
    pub fn current() -> Self {
        Self(process::id())
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self))
    }

    /// From the parent up.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        iter::successors(self.parent(), |process| process.parent())
    }

    pub fn parent(self) -> Option<Self> {
        self.status("PPid")?.parse().ok().filter(|&id| id != 0).map(Self)
    }

    /// A zombie is not.
    pub fn is_alive(self) -> bool {
        self.status("State").is_some_and(|state| !state.starts_with(['Z', 'X']))
    }

    pub fn ignores(self, signal: i32) -> bool {
        let mask = self.status("SigIgn").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
    }

    pub fn executable(self) -> io::Result<PathBuf> {
        fs::read_link(self.file("exe"))
    }

    /// With the program's name first.
    pub fn args(self) -> io::Result<Vec<OsString>> {
        Ok(nul_terminated(&fs::read(self.file("cmdline"))?).map(os_string).collect())
    }

    /// The environment that it was started with.
    pub fn environment(self) -> io::Result<Vec<(OsString, OsString)>> {
        let variable = |entry: &[u8]| {
            let equals = memchr::memchr(b'=', entry)?;
            Some((os_string(&entry[..equals]), os_string(&entry[equals + 1..])))
        };
        Ok(nul_terminated(&fs::read(self.file("environ"))?).filter_map(variable).collect())
    }

    fn status(self, field: &str) -> Option<String> {
        let status = fs::read(self.file("status")).ok()?;
        let value = |line: &str| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned());
        String::from_utf8_lossy(&status).lines().find_map(value)
    }

    fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }
}

fn nul_terminated(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.strip_suffix(b"\0").unwrap_or(list).split(|&byte| byte == 0)
}

fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}
