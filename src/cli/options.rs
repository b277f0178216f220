//! The optimizer's options. Files, `wrap`, `run`, `PTX_OPT_FLAGS` and Python all take them from here.

use std::io;
use std::path::{self, Path, PathBuf};

use clap::{Args, Command, FromArgMatches, ValueHint};

use super::files;
use super::launches::LaunchArgs;
use super::log::{Entry, Log};
use super::ptxas::PtxasArgs;
use super::status::Failure;
use super::tune::TuneArgs;
use crate::isa::Target;
use crate::launch::LaunchFile;
use crate::tune::Tuner;
use crate::{Options, RuleFile, fingerprint};

/// A keyword in Python is an option's long name, with `_` for `-`.
#[derive(Args, Clone)]
#[command(next_help_heading = "Rules")]
pub struct OptimizerArgs {
    /// Run only these: comma-separated groups, group/rule names, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    select: Vec<String>,
    /// Do not run these
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Also run the rules that can change the bits of a result
    #[arg(long)]
    allow_approx: bool,
    /// Add your own rules
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    rules: Vec<PathBuf>,
    /// Raise .target, and .version as far as needed
    #[arg(long, value_name = "sm_XX")]
    target: Option<Target>,
    /// Assume nothing from .maxntid, for PTX whose bound is overridden later
    #[arg(long)]
    ignore_maxntid: bool,
    /// Optimize only the functions whose mangled or demangled name has a match
    #[arg(long, value_name = "REGEX", help_heading = BISECTING)]
    kernels: Vec<String>,
    /// Leave these functions as they are
    #[arg(long, value_name = "REGEX", help_heading = BISECTING)]
    skip_kernels: Vec<String>,
    /// Make only the first N rewrites of each module
    #[arg(long, value_name = "N", help_heading = BISECTING)]
    limit: Option<u64>,
    /// Keep each module in FOLDER/before and FOLDER/after, and its ptxas command in FOLDER/ptxas
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath, help_heading = BISECTING)]
    log: Option<PathBuf>,
    #[command(flatten)]
    tuning: TuneArgs,
}

const BISECTING: &str = "Seeing and bisecting";

/// The options, with their files read and their log open.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Settings {
    pub options: Options,
    pub task: Task,
    /// The ptxas for a module that no build assembles.
    pub ptxas: PtxasArgs,
    pub log: Option<Log>,
}

/// What becomes of each module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Task {
    Optimize,
    Tune { budget: u32, launches: LaunchFile },
    Instrument,
}

/// What is wrong with some options, in one line.
#[derive(Debug)]
pub struct UsageError(pub String);

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("{}: cannot read: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{}: cannot write: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("{}: the path must be UTF-8, to be passed to other processes", .0.display())]
    NotUtf8(PathBuf),
    #[error(transparent)]
    Launches(crate::Error),
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        Self(error.to_string())
    }
}

impl OptimizerArgs {
    /// Lists add up over `words`, and of any other option the last counts.
    pub fn parse(words: &[String]) -> Result<Self, UsageError> {
        let parsed = Self::command().try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches));
        parsed.map_err(|error| {
            let message = error.render().to_string();
            let cause: Vec<_> = message.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
            UsageError(cause.join(" ").trim_start_matches("error: ").into())
        })
    }

    pub fn has_option(long_name: &str) -> bool {
        Self::command().get_arguments().any(|arg| arg.get_long() == Some(long_name))
    }

    fn command() -> Command {
        Self::augment_args(
            Command::new("ptx-opt").no_binary_name(true).disable_help_flag(true).args_override_self(true),
        )
    }

    /// The inverse of [`parse`](Self::parse), for another process.
    pub fn to_words(&self) -> Result<Vec<String>, SettingsError> {
        fn each(option: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
            values.into_iter().map(|value| format!("--{option}={}", value.to_string())).collect()
        }
        let flag = |option: &str, is_set: &bool| Vec::from_iter(is_set.then(|| format!("--{option}")));
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| utf8(path)).collect::<Result<Vec<_>, _>>();
        let Self {
            select,
            ignore,
            allow_approx,
            rules,
            target,
            ignore_maxntid,
            kernels,
            skip_kernels,
            limit,
            log,
            tuning,
        } = self;
        let TuneArgs { tune, tune_budget, instrument, launches: LaunchArgs { launches }, ptxas } = tuning;
        let PtxasArgs { ptxas, arch, flags, timeout } = ptxas;
        let words = [
            each("select", select),
            each("ignore", ignore),
            flag("allow-approx", allow_approx),
            each("rules", paths(rules)?),
            each("target", target),
            flag("ignore-maxntid", ignore_maxntid),
            each("kernels", kernels),
            each("skip-kernels", skip_kernels),
            each("limit", limit),
            each("log", paths(log.as_slice())?),
            flag("tune", tune),
            each("tune-budget", tune_budget),
            flag("instrument", instrument),
            each("launches", paths(launches.as_slice())?),
            each("ptxas", paths(ptxas.as_slice())?),
            each("arch", arch),
            each("ptxas-flag", flags),
            each("ptxas-timeout", timeout.map(|timeout| timeout.as_secs_f64())),
        ];
        Ok(words.concat())
    }

    pub fn has_log(&self) -> bool {
        self.log.is_some()
    }

    /// For processes that may run in another directory.
    pub fn with_absolute_paths(mut self) -> Result<Self, SettingsError> {
        // A bare name is looked up on `PATH`.
        let ptxas = self.tuning.ptxas.ptxas.as_mut().filter(|path| path.components().count() > 1);
        for path in self.rules.iter_mut().chain(&mut self.log).chain(&mut self.tuning.launches.launches).chain(ptxas) {
            *path = absolute(path)?;
        }
        Ok(self)
    }

    pub fn settings(&self) -> Result<Settings, SettingsError> {
        let options = Options {
            select: self.select.clone(),
            ignore: self.ignore.clone(),
            allow_approx: self.allow_approx,
            rule_files: read_rule_files(&self.rules)?,
            target: self.target,
            ignore_maxntid: self.ignore_maxntid,
            kernels: self.kernels.clone(),
            skip_kernels: self.skip_kernels.clone(),
            limit: self.limit,
            ..Options::default()
        };
        let settings = Settings { options, task: self.task()?, ptxas: self.tuning.ptxas.clone(), log: None };
        let open = |folder: &PathBuf| {
            Log::open(folder, settings.fingerprint()).map_err(|error| SettingsError::Unwritable(folder.clone(), error))
        };
        Ok(Settings { log: self.log.as_ref().map(open).transpose()?, ..settings })
    }

    fn task(&self) -> Result<Task, SettingsError> {
        let TuneArgs { tune, tune_budget, instrument, launches, .. } = &self.tuning;
        if !tune {
            return Ok(if *instrument { Task::Instrument } else { Task::Optimize });
        }
        let read = |path: &PathBuf| {
            let text = files::read(path).map_err(|error| SettingsError::Unreadable(path.clone(), error))?;
            LaunchFile::parse(&path.display().to_string(), &text).map_err(SettingsError::Launches)
        };
        let launches = launches.launches.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Task::Tune { budget: tune_budget.unwrap_or(Tuner::DEFAULT_BUDGET), launches })
    }
}

impl Settings {
    pub(super) fn keep_in_log(&self, entry: &Entry) -> Result<(), SettingsError> {
        let Some(log) = &self.log else { return Ok(()) };
        log.keep(entry).map_err(|error| SettingsError::Unwritable(log.folder().into(), error))
    }

    /// Covers the options and their files, and so is the same in every step of a build.
    pub fn fingerprint(&self) -> String {
        match self.task {
            Task::Optimize => self.options.fingerprint(),
            _ => fingerprint::of((&self.options, &self.task, &self.ptxas)),
        }
    }

    /// The fingerprint, and the release of our ptxas if that has a say. A build's own ptxas is its cache's concern.
    pub fn output_key(&self) -> String {
        match self.task {
            Task::Optimize => self.fingerprint(),
            _ => {
                let release = self.ptxas.find().ok().and_then(|ptxas| ptxas.version().ok());
                format!("{}-{}", self.fingerprint(), fingerprint::of(release))
            }
        }
    }

    /// What a compiler's cache must key on. It starts with the fingerprint.
    ///
    /// A module that comes from a cache is not logged, so each new log gives a new key.
    pub fn cache_key(&self) -> String {
        let key = self.output_key();
        self.log.as_ref().map_or(key.clone(), |log| format!("{key}-{}", log.id()))
    }
}

pub fn absolute_utf8(path: &Path) -> Result<String, SettingsError> {
    utf8(&absolute(path)?)
}

fn absolute(path: &Path) -> Result<PathBuf, SettingsError> {
    path::absolute(path).map_err(|error| SettingsError::Unreadable(path.into(), error))
}

fn utf8(path: &Path) -> Result<String, SettingsError> {
    path.to_str().map(String::from).ok_or_else(|| SettingsError::NotUtf8(path.into()))
}

pub fn read_rule_files(paths: &[PathBuf]) -> Result<Vec<RuleFile>, SettingsError> {
    let read = |path: &PathBuf| match files::read(path) {
        Ok(text) => Ok(RuleFile { name: path.display().to_string(), text }),
        Err(error) => Err(SettingsError::Unreadable(path.clone(), error)),
    };
    paths.iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_is_passed_on() {
        let command = OptimizerArgs::command();
        let word = |arg: &clap::Arg| match (arg.get_long().unwrap(), arg.get_action().takes_values()) {
            (name @ ("target" | "arch"), _) => format!("--{name}=sm_90"),
            (name, true) => format!("--{name}=3"),
            (name, false) => format!("--{name}"),
        };
        for left_out in [&["instrument"][..], &["tune", "tune_budget", "launches"]] {
            let args = command.get_arguments().filter(|arg| !left_out.contains(&arg.get_id().as_str()));
            let mut words: Vec<_> = args.map(word).collect();
            let mut passed = OptimizerArgs::parse(&words).unwrap().to_words().unwrap();
            words.sort();
            passed.sort();
            assert_eq!(passed, words);
        }
    }
}
