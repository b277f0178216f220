//! `ptx-opt validate`.

use clap::Args;

use crate::cli::args::BatchArgs;
use crate::cli::batch;
use crate::cli::console::{self, counted};
use crate::cli::inputs::{self, Input};
use crate::cli::panics::contain_panic;
use crate::cli::status::{Failure, Status};

#[derive(Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(ValidateArgs { batch: args }: &ValidateArgs) -> Result<Status, Failure> {
    args.threads.limit();
    let inputs = inputs::find(args, None)?;
    let (total, mut valid) = (inputs.len(), 0);
    let status = batch::run_all(inputs, !args.quiet, validate, |()| valid += 1);
    if !args.quiet {
        console::say(format_args!("{valid} of {} valid", counted(total, "file")));
    }
    Ok(status)
}

fn validate(input: Input) -> Result<(), Failure> {
    let source = input.read()?;
    contain_panic(|| crate::validate(&source)).map_err(|error| Failure::in_module(&input.path, &error))
}
