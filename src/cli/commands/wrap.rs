//! `ptx-opt wrap`.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path};
use std::process::ExitStatus;

use clap::{Args, Parser, ValueHint};

use crate::Optimizer;
use crate::cli::args::RuleArgs;
use crate::cli::console;
use crate::cli::status::Failure;
use crate::cli::wrap::{Setback, Wrapper};

const FLAGS_VARIABLE: &str = "PTX_OPT_FLAGS";

const EXAMPLES: &str = "\
Options come before COMPILER, or from the environment variable PTX_OPT_FLAGS.
The exit status is the compiler's.

Examples:
  ptx-opt wrap nvcc -c -arch=sm_90 kernel.cu
  ptx-opt wrap --allow-approx clang++ -c --cuda-gpu-arch=sm_90 kernel.cu
  cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER='ptx-opt;wrap'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct WrapArgs {
    /// nvcc, clang or ptxas, and its arguments. ccache or sccache may come first
    #[arg(value_names = ["COMPILER", "ARGS"], num_args = 1.., required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    /// Marks a step of a wrapped driver, whose options are complete. The value is for compiler caches to hash
    #[arg(long, hide = true)]
    fingerprint: Option<String>,
    /// Lets the input files of ptxas be changed
    #[arg(long, hide = true)]
    owns_inputs: bool,
    #[command(flatten)]
    rules: RuleArgs,
}

/// The options in the environment variable.
#[derive(Parser)]
#[command(name = FLAGS_VARIABLE, no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn run(program: &Path, args: &WrapArgs) -> Result<u8, Failure> {
    let mut words = if args.fingerprint.is_some() { Vec::new() } else { words_in_environment()? };
    words.extend(args.rules.to_words());
    let flags = Flags::try_parse_from(&words).map_err(|error| bad_flags(error.render()))?;
    let options = flags.rules.options()?;
    let step = ["wrap".into(), format!("--fingerprint={}", options.fingerprint())];
    let program = path::absolute(program).map_err(|error| Failure::at(program, error))?;
    let wrapper = Wrapper {
        optimizer: &Optimizer::new(&options)?,
        program: program.to_str().ok_or_else(|| Failure::at(&program, "wrap needs a UTF-8 path to ptx-opt"))?,
        args: &[&step[..], &words].concat(),
        owns_inputs: args.owns_inputs,
        warn: &warn,
    };
    wrapper.run(&args.command).map(exit_code).map_err(|error| Failure::at(args.command[0].as_ref(), error))
}

fn words_in_environment() -> Result<Vec<String>, Failure> {
    let flags = env::var_os(FLAGS_VARIABLE).unwrap_or_default();
    shlex::split(&flags.to_string_lossy()).ok_or_else(|| bad_flags("a quote is not closed"))
}

fn bad_flags(cause: impl ToString) -> Failure {
    let cause = cause.to_string();
    Failure::at(FLAGS_VARIABLE.as_ref(), cause.lines().next().unwrap_or_default().trim_start_matches("error: "))
}

fn warn(path: &Path, setback: Setback) {
    let Failure(cause) = match setback {
        Setback::Io(error) => Failure::at(path, error),
        Setback::Refused(error) => Failure::in_module(path, &error),
        Setback::Rejected => Failure::at(path, "the compiler rejected the optimized PTX"),
    };
    console::warning(format_args!("{cause}; going on with the original PTX"));
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX)
}
