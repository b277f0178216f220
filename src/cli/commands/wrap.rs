//! `ptx-opt wrap`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, ValueHint};

use crate::cli::build::{BuildOptimizer, Journal, environment};
use crate::cli::options::{OptimizerArgs, absolute_utf8};
use crate::cli::status::Failure;
use crate::cli::wrap::{self, Caller, Wrapper};
use crate::process::exit_code;
use crate::process::tree::Process;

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
    cache_key: Option<String>,
    /// Lets the input files of ptxas be changed
    #[arg(long, hide = true)]
    owns_inputs: bool,
    /// Takes the step's options from the enclosing `run`
    #[arg(long, hide = true)]
    of_run: bool,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

pub fn run(program: &Path, args: &WrapArgs) -> Result<u8, Failure> {
    let (options, caller) = match args {
        WrapArgs { of_run: true, .. } => (environment::of_run()?, Caller::NvccOfRun),
        WrapArgs { owns_inputs: true, .. } => (args.optimizer.clone(), Caller::OwningDriver),
        WrapArgs { cache_key: Some(_), .. } => (args.optimizer.clone(), Caller::Anyone),
        _ => {
            refuse_to_be_cached()?;
            (environment::with_inherited(&args.optimizer)?, Caller::Anyone)
        }
    };
    let optimizer = BuildOptimizer::for_step(&options, args.cache_key.as_deref())?;
    let wrapper = Wrapper {
        optimizer: &optimizer,
        journal: &Journal::of_command(),
        program: &absolute_utf8(program)?,
        args: &[vec!["wrap".into()], optimizer.step_words(&options)?].concat(),
        caller,
    };
    wrap::run(&wrapper, &args.command).map(exit_code).map_err(|error| Failure::at(args.command[0].as_ref(), error))
}

/// A ccache in front sees neither `PTX_OPT_FLAGS` nor the rule files, and would serve objects of other options.
///
/// When its run of the preprocessor fails, ccache hands its process over to the command and caches nothing.
fn refuse_to_be_cached() -> Result<(), Failure> {
    let is_ccache = |process: Process| process.executable().is_ok_and(|program| program.ends_with("ccache"));
    if Process::current().ancestors().any(is_ccache) {
        return Err(Failure(
            "ccache cannot see ptx-opt's options from here; run `ptx-opt wrap ccache COMPILER`".into(),
        ));
    }
    Ok(())
}
