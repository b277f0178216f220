//! `ptx-opt dump` and `ptx-opt why-not`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::cli::console;
use crate::cli::inputs::Input;
use crate::cli::options::{OptimizerArgs, Task};
use crate::cli::panics::contain_panic;
use crate::cli::status::{Failure, Status};
use crate::{Error, Optimizer};

#[derive(Args)]
pub struct DumpArgs {
    /// A module, or - for stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

#[derive(Args)]
pub struct WhyNotArgs {
    /// A rule, as group/name
    rule: String,
    /// A module, or - for stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The line of the instruction that the pattern's last one should match
    line: usize,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

pub fn dump(DumpArgs { file, optimizer }: &DumpArgs) -> Result<Status, Failure> {
    show(file, optimizer, Optimizer::dump)
}

pub fn why_not(WhyNotArgs { rule, file, line, optimizer }: &WhyNotArgs) -> Result<Status, Failure> {
    show(file, optimizer, |optimizer, source| optimizer.why_not(source, *line, rule))
}

fn show(
    file: &Path,
    args: &OptimizerArgs,
    text: impl FnOnce(&Optimizer, &[u8]) -> Result<String, Error>,
) -> Result<Status, Failure> {
    if args.has_log() {
        return Err(Failure("no module is written, so there is nothing for --log to keep".into()));
    }
    let settings = args.settings()?;
    if settings.task != Task::Optimize {
        return Err(Failure("no module is assembled, so --tune and --instrument do not apply".into()));
    }
    let (optimizer, input) = (Optimizer::new(&settings.options)?, Input::named(file)?);
    let source = input.read()?;
    let text = contain_panic(|| text(&optimizer, &source)).map_err(|error| Failure::in_module(&input.path, &error))?;
    console::print(text.as_bytes())?;
    Ok(Status::Success)
}
