//! `ptx-opt validate`.

use std::ops::ControlFlow;

use clap::Args;

use super::args::BatchArgs;
use super::batch;
use super::console::{self, counted};
use super::inputs::{self, Input};
use super::status::{Failure, Status};
use crate::cleaned::contain_panic;

#[derive(Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(ValidateArgs { batch: args }: &ValidateArgs) -> Result<Status, Failure> {
    batch::limit_threads(args.jobs);
    let inputs = inputs::find(args, None)?;
    let (total, mut valid) = (inputs.len(), 0);
    let mut status = Status::Success;
    let report = |result: Result<(), Failure>| {
        match result {
            Ok(()) => valid += 1,
            Err(failure) => status = failure.report(),
        }
        ControlFlow::Continue(())
    };
    let _ = batch::run(inputs, !args.quiet, |input| validate(&input?), report);
    if !args.quiet {
        console::say(format_args!("{valid} of {} valid", counted(total, "file")));
    }
    Ok(status)
}

fn validate(input: &Input) -> Result<(), Failure> {
    let source = input.read()?;
    contain_panic(|| crate::validate(&source)).map_err(|error| Failure::in_module(&input.path, &error))
}
