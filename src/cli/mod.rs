//! The `ptx-opt` command. All printing happens here.

mod args;
mod batch;
mod bench;
mod build;
mod cleaned;
mod command_line;
mod commands;
mod console;
mod files;
mod inputs;
mod launches;
mod log;
mod options;
mod outputs;
mod panics;
mod ptxas;
mod report;
mod reports;
mod status;
mod suggestion;
mod tally;
mod tune;
mod wrap;

use std::ffi::OsString;
use std::iter;
use std::path::Path;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use command_line::{Cli, Command};
use commands::{compare, optimize, prove, rules, validate, verify};
use status::{Failure, Status};

use crate::process;

/// What the Python package needs of the command.
#[doc(hidden)]
pub mod embedding {
    pub use super::build::{BuildOptimizer, Journal};
    pub use super::options::{OptimizerArgs, Settings, SettingsError, UsageError};
}

/// Runs the command with `args`, and returns its exit status. `program` is how a compiler can run it again.
pub fn run(program: &Path, args: &[OsString]) -> u8 {
    let args = wrap::stand_in_args(args).unwrap_or_else(|| args.to_vec());
    let args: Vec<OsString> = iter::once(program.into()).chain(args).collect();
    let status = parse_and_run(program, &args).unwrap_or_else(|failure| failure.report() as u8);
    process::halt_if_interrupted();
    status
}

fn parse_and_run(program: &Path, args: &[OsString]) -> Result<u8, Failure> {
    let check_command = || suggestion::for_args(Cli::command(), args).map_or(Ok(()), Err);
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(usage) => return check_command().map(|()| show_usage(&usage) as u8),
    };
    // `run` passes signals on instead.
    #[cfg(unix)]
    if !matches!(cli.command, Some(Command::Run(_))) {
        process::clean_up_on_signals();
    }
    let result = match cli.command {
        None if cli.optimize.starts_with_missing_file() => check_command().and_then(|()| optimize::run(&cli.optimize)),
        None => optimize::run(&cli.optimize),
        Some(Command::Validate(args)) => validate::run(&args),
        Some(Command::Rules(args)) => rules::run(&args),
        Some(Command::WhyNot(args)) => commands::inspect::why_not(&args),
        Some(Command::Dump(args)) => commands::inspect::dump(&args),
        Some(Command::Verify(args)) => verify::run(&args),
        Some(Command::Prove(args)) => prove::run(&args),
        Some(Command::Compare(args)) => compare::run(&args),
        Some(Command::Launches(args)) => commands::launches::run(&args),
        Some(Command::Bench(args)) => commands::bench::run(program, &args),
        Some(Command::BenchWorker) => Ok(bench::worker::run()),
        Some(Command::Wrap(args)) => return commands::wrap::run(program, &args),
        #[cfg(unix)]
        Some(Command::Run(args)) => return commands::run::run(program, &args),
        #[cfg(unix)]
        Some(Command::Jit(args)) => commands::jit::run(&args),
        Some(Command::Completions { shell }) => print_completions(shell),
    };
    result.map(|status| status as u8)
}

/// Shows a mistake in the arguments, or the help or version that they ask for.
fn show_usage(usage: &clap::Error) -> Status {
    let _ = usage.print();
    if usage.use_stderr() { Status::Error } else { Status::Success }
}

fn print_completions(shell: Shell) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ptx-opt", &mut script);
    console::print(&script)?;
    Ok(Status::Success)
}
