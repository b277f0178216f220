//! The options that several commands share.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::batch::Threads;

/// Which files to work on, and how.
#[derive(Args)]
pub struct BatchArgs {
    /// Files, folders (every *.ptx below), or - for stdin
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub threads: Threads,
    /// Leave out the summary, warnings and progress bar
    #[arg(short, long)]
    pub quiet: bool,
}

/// Two versions of the same modules.
#[derive(Args)]
pub struct PairArgs {
    /// The original file or folder
    #[arg(value_hint = ValueHint::AnyPath)]
    pub before: PathBuf,
    /// Its other version: a file, or a folder that mirrors BEFORE
    #[arg(value_hint = ValueHint::AnyPath)]
    pub after: PathBuf,
    #[command(flatten)]
    pub threads: Threads,
}
