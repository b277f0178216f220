//! The environment variables that carry options into a build. The Python hooks read those of `run` too.

use std::env;

use super::shell;
use crate::cli::options::{OptimizerArgs, UsageError};
use crate::cli::status::Failure;

/// The user's options for `wrap` and `run`.
const FLAGS: &str = "PTX_OPT_FLAGS";
/// The [step words](super::BuildOptimizer::step_words) of the enclosing `run`, with shell quoting.
pub const RUN: &str = "PTX_OPT_RUN";
/// Those of `ptx_opt.triton.enable`, which take their place for Triton.
pub const TRITON: &str = "PTX_OPT_TRITON";
/// The `ptx-opt` executable of the enclosing `run`.
pub const PROGRAM: &str = "PTX_OPT_PROGRAM";
/// The path of its [journal](super::Journal).
pub const JOURNAL: &str = "PTX_OPT_JOURNAL";
/// Every nvcc adds these to its command line.
pub const NVCC_FLAGS: &str = "NVCC_PREPEND_FLAGS";

/// Starts the step word that holds the cache key.
pub const KEY_OPTION: &str = "--cache-key=";

/// The options of the enclosing `run`, then those in `PTX_OPT_FLAGS`, then `own`.
pub fn with_inherited(own: &OptimizerArgs) -> Result<OptimizerArgs, Failure> {
    parse(FLAGS, &[run_words()?, words_in(FLAGS)?, own.to_words()?].concat())
}

/// The options of the enclosing `run` alone.
pub fn of_run() -> Result<OptimizerArgs, Failure> {
    parse(RUN, &run_words()?)
}

/// Has the command of `run` inherit these step words. They include `PTX_OPT_FLAGS`, which must not count twice.
pub fn pass_on(command: &mut std::process::Command, step_words: &[String]) {
    command.env(RUN, shell::join(step_words)).env_remove(FLAGS).env_remove(TRITON);
}

/// The nvcc flags by which `run` gets into each nvcc.
///
/// nvcc splits the variable at spaces, quoted or not, and leaves the rest to a shell.
pub fn nvcc_flags_of_run(key: &str) -> Vec<String> {
    let prefix = [&program_reference(), "wrap", &format!("{KEY_OPTION}{key}"), "--of-run"].join("${IFS}");
    ["cicc", "ptxas"].map(|phase| format!("--{phase}-prefix={prefix}")).into()
}

/// The user's own nvcc flags, without those of an enclosing `run`.
pub fn nvcc_flags_of_user() -> String {
    let flags = env::var_os(NVCC_FLAGS).unwrap_or_default();
    let flags = flags.to_string_lossy();
    flags.split(' ').filter(|flag| !flag.contains(&program_reference())).collect::<Vec<_>>().join(" ")
}

fn program_reference() -> String {
    format!("\"${PROGRAM}\"")
}

fn run_words() -> Result<Vec<String>, Failure> {
    Ok(words_in(RUN)?.into_iter().filter(|word| !word.starts_with(KEY_OPTION)).collect())
}

fn words_in(variable: &str) -> Result<Vec<String>, Failure> {
    let text = env::var_os(variable).unwrap_or_default();
    shlex::split(&text.to_string_lossy()).ok_or_else(|| Failure::at(variable.as_ref(), "a quote is not closed"))
}

fn parse(variable: &str, words: &[String]) -> Result<OptimizerArgs, Failure> {
    OptimizerArgs::parse(words).map_err(|UsageError(cause)| Failure::at(variable.as_ref(), cause))
}
