//! Decides where each result goes, before anything is written.

use std::collections::hash_map::Entry;
use std::env;
use std::path::{self, Path, PathBuf};

use clap::{Args, ValueHint};
use rustc_hash::{FxHashMap, FxHashSet};

use super::args::BatchArgs;
use super::inputs::{self, Input, is_dash};
use super::status::Failure;
use crate::cli::files;

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write to a file, or mirror the input in a folder [default: stdout]
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,
    /// Rewrite each file atomically
    #[arg(long)]
    in_place: bool,
    /// Print a unified diff, and write nothing
    #[arg(long)]
    diff: bool,
    /// List the files that would change, and write nothing
    #[arg(long)]
    check: bool,
}

/// What becomes of the results of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode<'a> {
    Stdout,
    File(&'a Path),
    Folder(&'a Path),
    InPlace,
    Diff,
    Check,
    /// Only a report is wanted.
    Discard,
}

/// An input, and the file that its result is written to or shown as a change of.
pub struct Job {
    pub input: Input,
    pub output: PathBuf,
}

impl OutputArgs {
    /// Whether there is an `-o`.
    pub fn is_given(&self) -> bool {
        self.output.is_some()
    }

    pub fn mode(&self, paths: &[PathBuf], wants_report: bool) -> Result<Mode<'_>, Failure> {
        let is_one_module = matches!(paths, [path] if is_dash(path) || !path.is_dir());
        let has_stdin = paths.iter().any(|path| is_dash(path));
        let refuse = |cause: &str| Err(Failure(cause.into()));
        match self.output.as_deref().filter(|&path| !files::is_stdout(path)) {
            Some(path) if is_one_module && !names_folder(path) => Ok(Mode::File(path)),
            Some(_) if has_stdin => refuse("stdin has no name to take in the output folder: give -o a file"),
            Some(path) if path.exists() && !path.is_dir() => {
                Err(Failure::at(path, "-o must be a folder for a folder or several files"))
            }
            Some(path) => Ok(Mode::Folder(path)),
            None if self.in_place && has_stdin => refuse("--in-place cannot rewrite stdin"),
            None if self.in_place => Ok(Mode::InPlace),
            None if self.diff => Ok(Mode::Diff),
            None if self.check => Ok(Mode::Check),
            None if is_one_module => Ok(Mode::Stdout),
            None if wants_report && self.output.is_none() => Ok(Mode::Discard),
            None => refuse("a folder or several files need one of -o FOLDER, --in-place, --diff, --check and --stats"),
        }
    }
}

fn names_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(path::is_separator)
}

impl Mode<'_> {
    pub fn writes_modules(self) -> bool {
        !matches!(self, Self::Diff | Self::Check | Self::Discard)
    }

    /// Finds the inputs and gives each an output of its own.
    pub fn plan(self, args: &BatchArgs) -> Result<Vec<Result<Job, Failure>>, Failure> {
        Ok(match self {
            Self::Folder(folder) => mirror(inputs::find(args, Some(folder))?, folder),
            Self::File(path) => each_file_once(inputs::find(args, None)?, |_| path.into()),
            Self::Diff => {
                let here = env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
                each_file_once(inputs::find(args, None)?, |input| path_in_patch(input, &here))
            }
            _ => each_file_once(inputs::find(args, None)?, |input| input.path.clone()),
        })
    }
}

/// `git apply` takes no absolute path, no `./` and no way through a link.
fn path_in_patch(input: &Input, here: &Path) -> PathBuf {
    let file = input.resolved.as_ref().filter(|_| files::descriptor(&input.path).is_none());
    let from_here = file.and_then(|file| pathdiff::diff_paths(file, here));
    from_here.unwrap_or_else(|| input.relative.clone())
}

/// Drops the second mention of a file, whether by the same path or through a link.
fn each_file_once(
    inputs: Vec<Result<Input, Failure>>,
    output: impl Fn(&Input) -> PathBuf,
) -> Vec<Result<Job, Failure>> {
    let mut seen = FxHashSet::default();
    let firsts = inputs.into_iter().filter(|input| input.as_ref().map_or(true, |it| seen.insert(it.resolved.clone())));
    firsts.map(|input| input.map(|input| Job { output: output(&input), input })).collect()
}

fn mirror(inputs: Vec<Result<Input, Failure>>, folder: &Path) -> Vec<Result<Job, Failure>> {
    let sources: FxHashSet<PathBuf> = inputs.iter().flatten().filter_map(|input| input.resolved.clone()).collect();
    let mut writers = FxHashMap::default();
    let mut assign = |input: Input| {
        let output = folder.join(&input.relative);
        let refuse = |cause: String| Err(Failure::at(&input.path, format!("its output {} {cause}", output.display())));
        let resolved = files::resolve(&output).map_err(|error| Failure::writing(&output, error))?;
        if sources.contains(&resolved) && input.resolved.as_ref() != Some(&resolved) {
            return refuse("would overwrite another input".into());
        }
        match writers.entry(resolved) {
            Entry::Vacant(free) => free.insert((input.resolved.clone(), input.path.clone())),
            Entry::Occupied(taken) if taken.get().0 == input.resolved => return Ok(None),
            Entry::Occupied(taken) => return refuse(format!("is already that of {}", taken.get().1.display())),
        };
        Ok(Some(Job { input, output }))
    };
    inputs.into_iter().filter_map(|input| input.and_then(&mut assign).transpose()).collect()
}
