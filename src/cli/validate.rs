//! `ptx-opt validate`.

use clap::Args;

use super::args::BatchArgs;
use super::batch;
use super::console::{self, counted};
use super::inputs::{self, Input};
use super::status::{Failure, Status};
use crate::panics::contain_panic;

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
