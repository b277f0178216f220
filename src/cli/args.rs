//! The options that several commands share.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::batch::Threads;
use super::files;
use super::status::Failure;
use crate::{Options, RuleFile};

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

/// Which rules run.
#[derive(Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleArgs {
    /// Run only these: comma-separated groups, group/rule names, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub select: Vec<String>,
    /// Do not run these
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Also run the rules that can change the bits of a result
    #[arg(long)]
    pub allow_approx: bool,
    /// Add your own rules
    #[arg(long = "rules", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub rule_files: Vec<PathBuf>,
}

impl RuleArgs {
    pub fn options(&self) -> Result<Options, Failure> {
        Ok(Options {
            select: self.select.clone(),
            ignore: self.ignore.clone(),
            allow_approx: self.allow_approx,
            rule_files: read_rule_files(&self.rule_files)?,
            ..Options::default()
        })
    }

    /// The same options, for another ptx-opt process.
    pub fn to_words(&self) -> Vec<String> {
        let select = self.select.iter().map(|name| format!("--select={name}"));
        let ignore = self.ignore.iter().map(|name| format!("--ignore={name}"));
        let rules = self.rule_files.iter().map(|path| format!("--rules={}", path.display()));
        select.chain(ignore).chain(rules).chain(self.allow_approx.then(|| "--allow-approx".into())).collect()
    }
}

pub fn read_rule_files(paths: &[PathBuf]) -> Result<Vec<RuleFile>, Failure> {
    let read = |path: &PathBuf| match files::read(path) {
        Ok(text) => Ok(RuleFile { name: path.display().to_string(), text }),
        Err(error) => Err(Failure::reading(path, error)),
    };
    paths.iter().map(read).collect()
}
