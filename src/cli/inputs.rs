//! Finds the modules that the paths on the command line stand for.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::args::{BatchArgs, PairArgs};
use super::console;
use super::log::Log;
use super::status::Failure;
use crate::cli::files;

/// The extensions that a folder is searched for.
type Extensions = &'static [&'static str];
const PTX: Extensions = &["ptx"];

/// One module to work on.
pub struct Input {
    /// As the user would write it, or `<stdin>`.
    pub path: PathBuf,
    /// Where it stands below the folder that it was found in. For a file named by itself, its name.
    pub relative: PathBuf,
    /// The file itself, whichever links lead to it. Stdin has none.
    pub resolved: Option<PathBuf>,
}

impl Input {
    /// A file named by itself, or stdin.
    pub fn named(path: &Path) -> Result<Self, Failure> {
        if is_dash(path) {
            return Ok(Self { path: "<stdin>".into(), relative: "stdin.ptx".into(), resolved: None });
        }
        Self::file(path, path.file_name().unwrap_or_default().as_ref())
    }

    fn file(path: &Path, relative: &Path) -> Result<Self, Failure> {
        let resolved = files::resolve(path).map_err(|error| Failure::reading(path, error))?;
        Ok(Self { path: path.into(), relative: relative.into(), resolved: Some(resolved) })
    }

    /// Whether this may be the file at `path`. There is no telling which file a pipe is fed from.
    pub fn may_be(&self, path: &Path) -> bool {
        self.resolved.as_ref().is_none_or(|file| !file.is_file() || files::resolve(path).is_ok_and(|it| it == *file))
    }

    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        let text = match self.resolved {
            Some(_) => files::read(&self.path),
            None => files::read_stream(io::stdin().lock(), 0),
        };
        text.map_err(|error| Failure::reading(&self.path, error))
    }
}

/// Lists the inputs in the order given, and each folder's by name, leaving out the folder `excluded`.
pub fn find(args: &BatchArgs, excluded: Option<&Path>) -> Result<Vec<Result<Input, Failure>>, Failure> {
    check_stdin_once(&args.paths)?;
    let finder = Finder::new(excluded, PTX, args.quiet);
    Ok(args.paths.iter().flat_map(|path| finder.at(path)).collect())
}

/// Two files, or each module of `before` with its namesake in the folder `after`.
pub fn pairs(args: &PairArgs, is_quiet: bool) -> Result<Vec<Result<[Input; 2], Failure>>, Failure> {
    pairs_of(args, PTX, is_quiet)
}

/// As [`pairs`], for PTX and cubins. If a module's namesake is missing, one of the other kind serves.
pub fn pairs_with_cubins(args: &PairArgs, is_quiet: bool) -> Result<Vec<Result<[Input; 2], Failure>>, Failure> {
    pairs_of(args, &["ptx", "cubin"], is_quiet)
}

fn pairs_of(
    args: &PairArgs,
    extensions: Extensions,
    is_quiet: bool,
) -> Result<Vec<Result<[Input; 2], Failure>>, Failure> {
    let PairArgs { before, after, .. } = args;
    check_stdin_once([before, after])?;
    if let Some(missing) = [before, after].into_iter().find(|path| !is_dash(path) && !path.exists()) {
        return Err(Failure::reading(missing, "no such file or folder"));
    }
    if before.is_dir() && !after.is_dir() {
        return Err(Failure::at(after, "this must be a folder, since BEFORE is one"));
    }
    let with_twin = |input: Input| {
        let namesake = |named: PathBuf| {
            let mut others = extensions.iter().map(|extension| named.with_extension(extension));
            others.find(|other| !named.exists() && other.exists()).unwrap_or(named)
        };
        let twin = Input::named(&if after.is_dir() { namesake(after.join(&input.relative)) } else { after.clone() });
        Ok([input, twin?])
    };
    Ok(Finder::new(Some(after), extensions, is_quiet).at(before).into_iter().map(|input| with_twin(input?)).collect())
}

fn check_stdin_once<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    let is_repeated = paths.into_iter().filter(|path| is_dash(path)).count() > 1;
    if is_repeated { Err(Failure("stdin (-) can be read only once".into())) } else { Ok(()) }
}

/// Whether `path` stands for stdin or stdout.
pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

struct Finder {
    excluded: Option<PathBuf>,
    extensions: Extensions,
    is_quiet: bool,
}

impl Finder {
    fn new(excluded: Option<&Path>, extensions: Extensions, is_quiet: bool) -> Self {
        Self { excluded: excluded.and_then(|folder| folder.canonicalize().ok()), extensions, is_quiet }
    }

    fn at(&self, path: &Path) -> Vec<Result<Input, Failure>> {
        if !is_dash(path) && path.is_dir() { self.below(path) } else { vec![Input::named(path)] }
    }

    fn below(&self, folder: &Path) -> Vec<Result<Input, Failure>> {
        let mut inputs = Vec::new();
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| self.admits(entry)) {
            match entry {
                Ok(entry) if is_module(&entry, self.extensions) => {
                    let relative = entry.path().strip_prefix(folder).expect("the walk stays below its root");
                    inputs.push(Input::file(entry.path(), relative));
                }
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map_or_else(|| error.to_string(), io::Error::to_string);
                    inputs.push(Err(Failure::reading(error.path().unwrap_or(folder), cause)));
                }
            }
        }
        if inputs.is_empty() {
            let cause = format!("the folder holds no .{} files", self.extensions.join(" or ."));
            inputs.push(Err(Failure::at(folder, cause)));
        }
        inputs
    }

    /// Links to folders may loop, or lead to files that the user did not mean to have rewritten.
    fn admits(&self, entry: &DirEntry) -> bool {
        let path = entry.path();
        let is_excluded = |excluded: &PathBuf| path.canonicalize().is_ok_and(|folder| folder == *excluded);
        let reason = if entry.path_is_symlink() && path.is_dir() {
            "it is a link to a folder"
        } else if entry.file_type().is_dir() && self.excluded.as_ref().is_some_and(is_excluded) {
            "it is the output folder"
        } else if entry.file_type().is_dir() && Log::is_at(path) {
            "it is a log"
        } else {
            return true;
        };
        if !self.is_quiet {
            console::warning(format_args!("{}: not searched, since {reason}", path.display()));
        }
        false
    }
}

fn is_module(entry: &DirEntry, extensions: Extensions) -> bool {
    let is_file = entry.file_type().is_file() || entry.path_is_symlink();
    is_file && entry.path().extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}
