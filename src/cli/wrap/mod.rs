//! Runs a compiler with its PTX optimized between the front end and ptxas.
//!
//! nvcc and clang are drivers. Each is told to run one of its steps through ptx-opt again: cicc, which writes
//! the PTX, or ptxas, which reads it. That request and our options travel on the driver's command line, where
//! a compiler cache sees them.

mod clang;
mod command;
mod nvcc;
mod ptxas;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use memchr::memmem;

pub use clang::stand_in_args;
use command::{CompilerCommand, Tool};

use crate::Optimizer;
use crate::cli::cleaned::Cleaned;
use crate::cli::files;
use crate::cli::panics::contain_panic;

/// Why a module reaches ptxas as the compiler wrote it.
pub enum Setback {
    Io(io::Error),
    Refused(crate::Error),
    /// The compiler failed on the optimized module, and not on the original.
    Rejected,
}

pub struct Wrapper<'a> {
    pub optimizer: &'a Optimizer,
    /// The `ptx-opt` executable.
    pub program: &'a str,
    /// Its arguments for another `wrap` with the same rules, up to the compiler.
    pub args: &'a [String],
    /// Whether ptxas reads a driver's temporary files, which are ours to change.
    pub owns_inputs: bool,
    pub warn: &'a dyn Fn(&Path, Setback),
}

impl Wrapper<'_> {
    /// Runs `command` and returns its status. Fails only if it is no known compiler, or cannot be started.
    pub fn run(&self, command: &[OsString]) -> io::Result<ExitStatus> {
        let command = CompilerCommand::parse(command)?;
        match command.tool {
            Tool::Nvcc => nvcc::run(self, command),
            Tool::Cicc => self.optimize_outputs(&command, command.value_of("-o").map(PathBuf::from).as_slice()),
            Tool::Clang => clang::run(self, command),
            Tool::Ptxas => ptxas::run(self, command),
        }
    }

    /// Runs a front end, and then optimizes the PTX among its `outputs`.
    fn optimize_outputs(&self, command: &CompilerCommand, outputs: &[PathBuf]) -> io::Result<ExitStatus> {
        if outputs.iter().any(|output| files::is_stdout(output)) {
            return self.optimize_stdout(command);
        }
        let status = command.status()?;
        if status.success() {
            outputs.iter().filter(|output| output.is_file()).for_each(|output| self.optimize_generated(output));
        }
        Ok(status)
    }

    fn optimize_stdout(&self, command: &CompilerCommand) -> io::Result<ExitStatus> {
        let output = command.process().stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
        let is_ptx = output.status.success() && is_generated_ptx(&output.stdout);
        match is_ptx.then(|| self.optimize("<stdout>".as_ref(), &output.stdout)).flatten() {
            Some(module) => files::write_buffered(io::stdout(), |out| module.write_to(out))?,
            None => io::stdout().write_all(&output.stdout)?,
        }
        Ok(output.status)
    }

    /// Optimizes a front end's output where it lies, unless that is bitcode or the like.
    fn optimize_generated(&self, path: &Path) {
        self.rewrite(path, path, is_generated_ptx);
    }

    /// Writes the optimized form of `from` to `to`. Returns false, with nothing written, if there is none.
    fn rewrite(&self, from: &Path, to: &Path, is_ptx: fn(&[u8]) -> bool) -> bool {
        let written = files::read(from).and_then(|source| {
            let module = is_ptx(&source).then(|| self.optimize(from, &source)).flatten();
            module.map(|module| files::replace(to, files::Durability::Buffered, |out| module.write_to(out))).transpose()
        });
        written.map_err(|error| (self.warn)(from, Setback::Io(error))).is_ok_and(|written| written.is_some())
    }

    /// Gives nothing if the module should stay as it is.
    fn optimize<'a>(&self, path: &Path, source: &'a [u8]) -> Option<Cleaned<'a>> {
        if is_debug_build(source) {
            return None;
        }
        let module = Cleaned::new(source, |source| contain_panic(|| self.optimizer.optimize(source)));
        module.map_err(|error| (self.warn)(path, Setback::Refused(error))).ok().filter(Cleaned::is_changed)
    }
}

/// cicc and LLVM both open their PTX with a comment, which none of their other outputs does.
fn is_generated_ptx(output: &[u8]) -> bool {
    output.starts_with(b"//")
}

/// A debugger expects each variable in the register that the front end chose for it.
fn is_debug_build(source: &[u8]) -> bool {
    let target = memmem::find(source, b"\n.target").map_or(&[][..], |newline| &source[newline + 1..]);
    target.split(|byte| b"\n/".contains(byte)).next().is_some_and(|line| memmem::find(line, b"debug").is_some())
}

/// Joins `words` into one that a shell, or [`shlex::split`], takes apart again.
fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).expect("a program's arguments hold no NUL")
}
