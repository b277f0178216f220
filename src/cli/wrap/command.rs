//! A compiler's command line.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Programs that run the compiler named after them.
const CACHES: [&str; 2] = ["ccache", "sccache"];
/// Options files may name others, even themselves.
const MAX_OPTIONS_FILE_DEPTH: usize = 16;

#[derive(Clone, Copy)]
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
}

impl CompilerCommand {
    pub fn parse(words: &[OsString]) -> io::Result<Self> {
        let (cache, words) = match words {
            [cache, rest @ ..] if CACHES.contains(&&*stem(cache)) => (Some(cache.clone()), rest),
            _ => (None, words),
        };
        let unknown = || io::Error::new(ErrorKind::InvalidInput, "wrap takes nvcc, clang or ptxas");
        let (compiler, args) = words.split_first().ok_or_else(unknown)?;
        let tools = [("nvcc", Tool::Nvcc), ("cicc", Tool::Cicc), ("clang", Tool::Clang), ("ptxas", Tool::Ptxas)];
        let (_, tool) = tools.into_iter().find(|(name, _)| stem(compiler).contains(name)).ok_or_else(unknown)?;
        Ok(Self { tool, cache, compiler: compiler.clone(), args: args.to_vec() })
    }

    pub fn process(&self) -> Command {
        let mut process = Command::new(self.cache.as_ref().unwrap_or(&self.compiler));
        process.args(self.cache.as_ref().map(|_| &self.compiler)).args(&self.args);
        process
    }

    pub fn status(&self) -> io::Result<ExitStatus> {
        self.process().status()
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
        Self { args: read_options_files(self.args.clone(), MAX_OPTIONS_FILE_DEPTH), ..self.clone() }
    }
}

fn stem(program: &OsStr) -> String {
    Path::new(program).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Leaves in place a file that cannot be read, for the compiler to complain about.
fn read_options_files(args: Vec<OsString>, depth: usize) -> Vec<OsString> {
    let mut expanded = Vec::new();
    let mut args = args.into_iter().peekable();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy();
        let (option, attached) = text.split_once('=').map_or((&*text, None), |(option, value)| (option, Some(value)));
        let files = attached.or_else(|| args.peek()?.to_str());
        let is_wanted = depth > 0 && matches!(option, "--options-file" | "-optf");
        match files.filter(|_| is_wanted).and_then(words_in_files) {
            Some(words) => {
                args.next_if(|_| attached.is_none());
                expanded.extend(read_options_files(words, depth - 1));
            }
            None => expanded.push(arg),
        }
    }
    expanded
}

fn words_in_files(files: &str) -> Option<Vec<OsString>> {
    let words_in = |file| shlex::split(&fs::read_to_string(file).ok()?.replace('\r', ""));
    let words: Option<Vec<Vec<String>>> = files.split(',').map(words_in).collect();
    Some(words?.into_iter().flatten().map(OsString::from).collect())
}
