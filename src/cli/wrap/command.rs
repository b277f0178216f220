//! A compiler's command line.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use crate::cli::build::options_files;
use crate::process::supervise;

/// Programs that run the compiler named after them.
const CACHES: [&str; 2] = ["ccache", "sccache"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Nvcc,
    /// nvcc's front end for device code.
    Cicc,
    Clang,
    Ptxas,
}

#[derive(Clone)]
pub struct CompilerCommand {
    pub tool: Tool,
    cache: Option<OsString>,
    pub compiler: OsString,
    pub args: Vec<OsString>,
    /// Variables to set for it.
    pub environment: Vec<(OsString, OsString)>,
    pub inherits_environment: bool,
}

impl CompilerCommand {
    pub fn parse(words: &[OsString]) -> io::Result<Self> {
        let (cache, words) = match words {
            [cache, rest @ ..] if CACHES.contains(&&*stem(cache)) => (Some(cache.clone()), rest),
            _ => (None, words),
        };
        let unknown = || {
            io::Error::new(ErrorKind::InvalidInput, "wrap takes nvcc, clang or ptxas; `ptx-opt run` takes any program")
        };
        let (compiler, args) = words.split_first().ok_or_else(unknown)?;
        let tools = [("nvcc", Tool::Nvcc), ("cicc", Tool::Cicc), ("clang", Tool::Clang), ("ptxas", Tool::Ptxas)];
        let (_, tool) = tools.into_iter().find(|(name, _)| stem(compiler).contains(name)).ok_or_else(unknown)?;
        Ok(Self {
            tool,
            cache,
            compiler: compiler.clone(),
            args: args.to_vec(),
            environment: Vec::new(),
            inherits_environment: true,
        })
    }

    fn process(&self) -> Command {
        let mut process = Command::new(self.cache.as_ref().unwrap_or(&self.compiler));
        process.args(self.cache.as_ref().map(|_| &self.compiler)).args(&self.args);
        if !self.inherits_environment {
            process.env_clear();
        }
        process.envs(self.environment.iter().cloned());
        process
    }

    pub fn status(&self) -> io::Result<ExitStatus> {
        supervise(&mut self.process(), |mut child| child.wait())
    }

    /// Runs it with stdout captured.
    pub fn output(&self, stderr: Stdio) -> io::Result<Output> {
        supervise(self.process().stdout(Stdio::piped()).stderr(stderr), Child::wait_with_output)
    }

    /// Runs the bare compiler with an `option` that has it print its plan to stderr and do nothing.
    pub fn ask(&self, option: &str) -> io::Result<Output> {
        let question = Self { cache: None, args: [&[option.into()], &self.args[..]].concat(), ..self.clone() };
        let mut process = question.process();
        supervise(process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()), Child::wait_with_output)
    }

    pub fn is_cached_by(&self, name: &str) -> bool {
        self.cache.as_ref().is_some_and(|cache| stem(cache) == name)
    }

    pub fn has_any(&self, flags: &[&str]) -> bool {
        self.args.iter().any(|arg| flags.iter().any(|flag| arg == flag))
    }

    pub fn value_of(&self, option: &str) -> Option<&OsString> {
        self.args.iter().skip_while(|&arg| arg != option).nth(1)
    }

    /// The same command for nvcc or ptxas, with each `--options-file` replaced by what it holds.
    pub fn with_options_files_read(&self) -> Self {
        Self { args: options_files::expand(self.args.clone()), ..self.clone() }
    }
}

fn stem(program: &OsStr) -> String {
    Path::new(program).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
