//! Gets a compiler's PTX to the optimizer and back.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use super::command::CompilerCommand;
use crate::cli::build::{BuildModule, BuildOptimizer, Journal, PtxasCommand};
use crate::cli::cleaned::Cleaned;
use crate::cli::files::{self, Durability};
use crate::cli::status::Failure;

/// Who ran `wrap`, where that decides what becomes of the inputs of ptxas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// The inputs may be the user's files, so ptxas gets copies.
    Anyone,
    /// They are this driver's temporary files, which are ours to change.
    OwningDriver,
    /// An nvcc under `run`. Those that cicc wrote are optimized already.
    NvccOfRun,
}

pub struct Wrapper<'a> {
    pub optimizer: &'a BuildOptimizer,
    pub journal: &'a Journal<'a>,
    /// The `ptx-opt` executable.
    pub program: &'a str,
    /// Its arguments for another `wrap` with the same options, up to the compiler.
    pub args: &'a [String],
    pub caller: Caller,
}

/// What is known of a module's build. See [`BuildModule`].
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub origin: Option<&'a Path>,
    pub ptxas: &'a dyn Fn() -> io::Result<Vec<PtxasCommand>>,
}

impl Wrapper<'_> {
    /// Runs a front end, and then optimizes the PTX among its `outputs`.
    pub(super) fn optimize_outputs(
        &self,
        command: &CompilerCommand,
        outputs: &[PathBuf],
        context: Context,
    ) -> io::Result<ExitStatus> {
        if outputs.iter().any(|output| files::is_stdout(output)) {
            return self.optimize_stdout(command, context);
        }
        let status = command.status()?;
        if status.success() {
            outputs
                .iter()
                .filter(|output| output.is_file())
                .for_each(|output| self.optimize_generated(output, context));
        }
        Ok(status)
    }

    fn optimize_stdout(&self, command: &CompilerCommand, context: Context) -> io::Result<ExitStatus> {
        let output = command.output(Stdio::inherit())?;
        let is_ptx = output.status.success() && is_generated_ptx(&output.stdout);
        match is_ptx.then(|| self.optimize("<stdout>".as_ref(), &output.stdout, context)).flatten() {
            Some(module) => files::write_buffered(io::stdout(), |out| module.write_to(out))?,
            None => io::stdout().write_all(&output.stdout)?,
        }
        Ok(output.status)
    }

    /// Optimizes a front end's output where it lies, unless that is bitcode or the like.
    pub(super) fn optimize_generated(&self, path: &Path, context: Context) {
        self.rewrite(path, path, is_generated_ptx, context);
    }

    /// Writes the optimized form of `from` to `to`. Returns false, with nothing written, if there is none.
    pub(super) fn rewrite(&self, from: &Path, to: &Path, is_ptx: fn(&[u8]) -> bool, context: Context) -> bool {
        let written = files::read(from).and_then(|source| {
            let module = is_ptx(&source).then(|| self.optimize(from, &source, context)).flatten();
            let write = |module: Cleaned| {
                files::replace(to, Durability::Buffered, Some(module.optimized.text_length()), |out| {
                    module.write_to(out)
                })
            };
            module.map(write).transpose()
        });
        written.map_err(|error| self.warn_of_skip(from, error)).is_ok_and(|written| written.is_some())
    }

    fn optimize<'a>(&self, path: &Path, source: &'a [u8], Context { origin, ptxas }: Context) -> Option<Cleaned<'a>> {
        self.optimizer.optimize(&BuildModule { source, path, origin, ptxas }, self.journal)
    }

    pub(super) fn warn_of_skip(&self, path: &Path, cause: impl std::fmt::Display) {
        BuildOptimizer::warn_of_skip(&Failure::at(path, cause), self.journal);
    }
}

/// cicc and LLVM both open their PTX with a comment, which none of their other outputs does.
fn is_generated_ptx(output: &[u8]) -> bool {
    output.starts_with(b"//")
}
