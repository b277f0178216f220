//! nvcc puts the value of `--cicc-prefix` before each shell command that runs cicc.
//!
//! Every PTX file is thus optimized once, before ptxas or fatbinary reads it. nvcc still finds its own toolkit,
//! so dependency files name the same headers.

use std::io;
use std::iter;
use std::path::Path;
use std::process::ExitStatus;

use super::command::CompilerCommand;
use super::{Wrapper, ptxas, shell_words};

pub fn run(wrapper: &Wrapper, mut command: CompilerCommand) -> io::Result<ExitStatus> {
    if command.is_cached_by("sccache") {
        let cause = "it runs nvcc's steps itself, so wrap cannot get between them; use ccache";
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    if command.with_options_files_read().has_any(&["-G", "--device-debug"]) {
        return command.status();
    }
    let prefix = shell_words(iter::once(wrapper.program).chain(wrapper.args.iter().map(String::as_str)));
    command.args.insert(0, format!("--cicc-prefix={prefix}").into());
    ptxas::run_on_copies(wrapper, &command, |input: &Path| input.extension().is_some_and(|it| it == "ptx"))
}
