//! How a build assembles a module.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{options_files, shell};
use crate::cuda::{AssemblyError, Ptxas};

/// A run of ptxas, without its input and output.
#[derive(Clone, PartialEq, Eq)]
pub struct PtxasCommand {
    pub program: PathBuf,
    /// The architecture is among them.
    pub flags: Vec<String>,
}

impl PtxasCommand {
    pub fn new(program: PathBuf, args: Vec<OsString>, is_input: impl Fn(&Path) -> bool) -> Self {
        let mut args = options_files::expand(args).into_iter();
        let mut flags = Vec::new();
        while let Some(arg) = args.next() {
            let flag = arg.to_string_lossy();
            match flag.split('=').next() {
                Some(option @ ("-o" | "--output-file")) if option == flag => _ = args.next(),
                Some("-o" | "--output-file") => {}
                _ if is_input(arg.as_ref()) => {}
                _ => flags.push(flag.into_owned()),
            }
        }
        Self { program, flags }
    }

    /// The same ptxas, for trying variants. It has no architecture if this run only checks PTX for a virtual one.
    pub fn to_ptxas(&self) -> Result<Ptxas, AssemblyError> {
        let mut ptxas = Ptxas::find(Some(&self.program))?;
        let mut flags = self.flags.iter().map(String::as_str);
        while let Some(flag) = flags.next() {
            let (option, attached) = flag.split_once('=').map_or((flag, None), |(option, value)| (option, Some(value)));
            if matches!(option, "-arch" | "--gpu-name") {
                let name = attached.or_else(|| flags.next()).filter(|name| name.starts_with("sm_"));
                ptxas.arch = name.and_then(|name| name.parse().ok());
            } else {
                ptxas.flags.push(flag.into());
            }
        }
        Ok(ptxas)
    }

    /// Whether a block may then be larger than the kernel's `.maxntid` says.
    pub fn overrides_directives(&self) -> bool {
        self.has_any(&["--override-directive-values", "-override-directive-values"])
    }

    pub fn is_debug(&self) -> bool {
        self.has_any(&["--device-debug", "-g"])
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.flags.iter().any(|flag| wanted.contains(&flag.as_str()))
    }
}

impl fmt::Display for PtxasCommand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program.to_string_lossy();
        out.write_str(&shell::join([&*program].into_iter().chain(self.flags.iter().map(String::as_str))))
    }
}
