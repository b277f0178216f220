//! Runs a compiler with its PTX optimized between the front end and ptxas.
//!
//! nvcc and clang are drivers. Each is told to run one of its steps through ptx-opt again: cicc, which writes
//! the PTX, or ptxas, which reads it. That request and our options travel on the driver's command line, where
//! a compiler cache sees them.

mod clang;
mod command;
mod nvcc;
mod nvcc_plan;
mod ptxas;
mod wrapper;

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;

pub use clang::stand_in_args;
use command::{CompilerCommand, Tool};
pub use wrapper::{Caller, Wrapper};

use crate::process::Temporary;

/// Runs `command` and returns its status. Fails only if it is no known compiler, or cannot be started.
pub fn run(wrapper: &Wrapper, command: &[OsString]) -> io::Result<ExitStatus> {
    let mut command = CompilerCommand::parse(command)?;
    let _scratch = give_scratch_folder(&mut command);
    match command.tool {
        Tool::Nvcc => nvcc::run(wrapper, command),
        Tool::Cicc => nvcc::run_cicc(wrapper, &command),
        Tool::Clang => clang::run(wrapper, command),
        Tool::Ptxas if wrapper.caller == Caller::NvccOfRun => nvcc::run_ptxas(wrapper, &command),
        Tool::Ptxas => ptxas::run(wrapper, command),
    }
}

/// A driver that is interrupted leaves files in `TMPDIR`, so it gets one that goes when we do.
fn give_scratch_folder(command: &mut CompilerCommand) -> Option<Temporary> {
    // The server that sccache starts outlives us, and a plan that is only printed may be carried out later.
    let is_used_later = command.is_cached_by("sccache") || command.has_any(&["--dryrun", "-dryrun", "-###"]);
    if is_used_later || !matches!(command.tool, Tool::Nvcc | Tool::Clang) {
        return None;
    }
    let folder = Temporary::folder().ok()?;
    command.environment.push(("TMPDIR".into(), folder.path().into()));
    Some(folder)
}
