//! `ptx-opt jit`, which the Python hooks of `run` call for each module.

use std::ffi::OsString;
use std::io;

use clap::Args;

use crate::cli::build::{BuildOptimizer, Journal};
use crate::cli::options::OptimizerArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::{console, files};

#[derive(Args)]
pub struct JitArgs {
    /// The key that the JIT compiler's cache was given
    #[arg(long)]
    cache_key: String,
    /// What messages call the module
    #[arg(long)]
    name: String,
    /// The ptxas that will assemble it, and its flags
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

/// Optimizes stdin to stdout. Prints nothing if the module should stay as it is.
pub fn run(args: &JitArgs) -> Result<Status, Failure> {
    let optimizer = BuildOptimizer::for_step(&args.optimizer, Some(&args.cache_key))?;
    let source =
        files::read_stream(io::stdin().lock(), 0).map_err(|error| Failure::reading(args.name.as_ref(), error))?;
    if let Some(module) = optimizer.optimize_for_jit(&args.name, &source, &args.command, &Journal::of_command()) {
        console::print_with(|out| module.write_to(out))?;
    }
    Ok(Status::Success)
}
