//! The `--launches` option of the commands that work on loose files.

use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Args, ValueHint};

use super::inputs::Input;
use super::status::Failure;
use super::{console, files};
use crate::launch::{KernelLaunch, LaunchFile, Signature};
use crate::syntax::Module;

/// More launches than this for files that are not among the inputs share one warning.
const MAX_STRAYS_LISTED: usize = 3;

#[derive(Args, Clone)]
pub struct LaunchArgs {
    /// A launch file: how the kernels are launched
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub launches: Option<PathBuf>,
}

impl LaunchArgs {
    /// Without the option there are no launches.
    pub fn load(&self) -> Result<Launches, Failure> {
        let Some(path) = &self.launches else { return Ok(Launches::default()) };
        let text = files::read(path).map_err(|error| Failure::reading(path, error))?;
        Ok(Launches::new(LaunchFile::parse(&path.display().to_string(), &text)?))
    }
}

/// A launch file, and which of its launches have matched so far.
#[derive(Default)]
pub struct Launches {
    pub file: LaunchFile,
    has_file: Vec<AtomicBool>,
    has_kernel: Vec<AtomicBool>,
}

impl Launches {
    pub fn new(file: LaunchFile) -> Self {
        let flags = || file.launches.iter().map(|_| AtomicBool::new(false)).collect();
        Self { has_file: flags(), has_kernel: flags(), file }
    }

    /// Whether the module at `path` is worth reading.
    pub fn may_be_for(&self, path: &Path) -> bool {
        let path = absolute(path);
        self.file.launches.iter().any(|launch| launch.is_for_file(&path))
    }

    /// Binds each launch for the module at `path`, in the file's order. Stdin has no path.
    pub fn bind(&self, path: Option<&Path>, kernels: &[Signature]) -> Vec<Result<KernelLaunch<'_>, Failure>> {
        let absolute = path.map(absolute);
        for (launch, has_file) in self.file.launches.iter().zip(&self.has_file) {
            has_file.fetch_or(absolute.as_ref().is_some_and(|path| launch.is_for_file(path)), Ordering::Relaxed);
        }
        let matches = self.file.matches(absolute.as_deref(), kernels).into_iter();
        let bound = matches.map(|found| {
            self.has_kernel[found.index].store(true, Ordering::Relaxed);
            let kernel = found.kernel?;
            Ok(KernelLaunch { index: found.index, kernel: kernel.name.clone(), binding: found.launch.bind(kernel)? })
        });
        let failure = |error: crate::Error| match path {
            Some(path) => Failure(format!("{error} (in {})", path.display())),
            None => error.into(),
        };
        bound.map(|result| result.map_err(failure)).collect()
    }

    /// The launches for the kernels of `source`, which is read from `input`. Fails at the first that does not fit.
    pub fn of_module(&self, input: &Input, source: &[u8]) -> Result<Vec<KernelLaunch<'_>>, Failure> {
        if self.file.launches.is_empty() {
            return Ok(Vec::new());
        }
        let module = Module::parse(source).map_err(|error| Failure::in_module(&input.path, &error))?;
        let path = input.resolved.as_ref().map(|_| input.path.as_path());
        self.bind(path, &Signature::all(&module)).into_iter().collect()
    }

    /// Warns of the launches that matched no kernel. Call it once, after all modules.
    pub fn warn_of_unmatched(&self) {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        let unmatched = self.file.launches.iter().enumerate().filter(|(index, _)| !is_set(&self.has_kernel[*index]));
        let (strays, others): (Vec<_>, Vec<_>) =
            unmatched.partition(|(index, launch)| launch.file.is_some() && !is_set(&self.has_file[*index]));
        for (_, launch) in others {
            console::warning(launch.error("it matches no kernel"));
        }
        match strays[..] {
            [(_, first), ..] if strays.len() > MAX_STRAYS_LISTED => {
                let more = strays.len() - 1;
                console::warning(
                    first.error(format_args!("it and {more} more match no kernel: no input is their file")),
                );
            }
            _ => strays
                .iter()
                .for_each(|(_, one)| console::warning(one.error("it matches no kernel: no input is its file"))),
        }
    }
}

/// A launch's `file` may name folders above the one that the command runs in.
fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}
