//! nvcc puts the value of `--cicc-prefix` before each shell command that runs cicc.
//!
//! Every PTX file is thus optimized once, before ptxas or fatbinary reads it. nvcc still finds its own toolkit,
//! so dependency files name the same headers.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::command::CompilerCommand;
use super::nvcc_plan::{Plan, calling_nvcc};
use super::ptxas;
use super::wrapper::{Context, Wrapper};
use crate::cli::build::{environment, shell};

pub fn run(wrapper: &Wrapper, mut command: CompilerCommand) -> io::Result<ExitStatus> {
    if command.is_cached_by("sccache") {
        let cause = "it runs nvcc's steps itself, so wrap cannot get between them; use ccache";
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    if command.with_options_files_read().has_any(&["-G", "--device-debug"]) {
        return command.status();
    }
    // Our options include those of an enclosing `run`, whose own prefixes would get in the way.
    if std::env::var_os(environment::PROGRAM).is_some() {
        command.environment.push((environment::NVCC_FLAGS.into(), environment::nvcc_flags_of_user().into()));
    }
    let prefix = shell::join([wrapper.program].into_iter().chain(wrapper.args.iter().map(String::as_str)));
    command.args.insert(0, format!("--cicc-prefix={prefix}").into());
    let is_ptx = |input: &Path| input.extension().is_some_and(|extension| extension == "ptx");
    ptxas::run_on_copies(wrapper, &command, is_ptx, |input| Ok(Plan::of(&command)?.ptxas_of_file(input)))
}

pub fn run_cicc(wrapper: &Wrapper, cicc: &CompilerCommand) -> io::Result<ExitStatus> {
    let ptxas = || Ok(Plan::of(&calling_nvcc()?)?.ptxas_of_architecture(cicc.value_of("-arch")));
    let context = Context { origin: cicc.value_of("--orig_src_file_name").map(Path::new), ptxas: &ptxas };
    wrapper.optimize_outputs(cicc, cicc.value_of("-o").map(PathBuf::from).as_slice(), context)
}

/// Under `run`, a PTX file that was named on nvcc's command line first comes our way at ptxas.
pub fn run_ptxas(wrapper: &Wrapper, command: &CompilerCommand) -> io::Result<ExitStatus> {
    let nvcc_args = calling_nvcc().map(|nvcc| nvcc.with_options_files_read().args).unwrap_or_default();
    ptxas::run_on_some(wrapper, command, |input| nvcc_args.iter().any(|arg| arg == input))
}
