//! `ptx-opt launches`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::cli::console::{self, counted};
use crate::cli::files::{self, Durability};
use crate::cli::status::{Failure, Status};
use crate::launch::Recording;

#[derive(Args)]
pub struct LaunchesArgs {
    /// The output of a program that was built with --instrument, or - for stdin
    #[arg(value_name = "LOG", required = true, value_hint = ValueHint::FilePath)]
    logs: Vec<PathBuf>,
    /// The launch file to write
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,
}

pub fn run(LaunchesArgs { logs, output }: &LaunchesArgs) -> Result<Status, Failure> {
    let mut recording = Recording::default();
    for log in logs {
        let read = if log.as_os_str() == "-" {
            recording.read(io::stdin().lock())
        } else if files::resolve(log).is_ok_and(|log| files::resolve(output).is_ok_and(|output| output == log)) {
            return Err(Failure::at(log, "the launch file would overwrite this log"));
        } else {
            File::open(log).and_then(|file| recording.read(BufReader::new(file)))
        };
        read.map_err(|error| Failure::reading(log, error))?;
    }
    if recording.torn > 0 {
        console::warning(format_args!("skipped {}", counted(recording.torn, "torn line")));
    }
    let file = recording.to_file();
    if file.launches.is_empty() {
        return Err(Failure("no launch was recorded; build with --instrument, and keep the program's stdout".into()));
    }
    let text = file.to_string();
    if files::is_stdout(output) {
        console::print(text.as_bytes())?;
    } else {
        files::write(output, Durability::Synced, None, |out| out.write_all(text.as_bytes()))
            .map_err(|error| Failure::writing(output, error))?;
    }
    Ok(Status::Success)
}
