//! Gets optimized PTX to a program that is handed PTX files: ptxas, or nvcc with `.ptx` inputs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};

use memchr::memmem;

use super::command::CompilerCommand;
use super::wrapper::{Caller, Context, Wrapper};
use crate::cli::build::PtxasCommand;
use crate::process::Temporary;

/// Options whose value may be the name of a file that is no input.
const NAMING_OPTIONS: [&str; 10] = [
    "-o",
    "--output-file",
    "-e",
    "--entry",
    "-arch",
    "--gpu-name",
    "-apply-controls",
    "--apply-controls",
    "-MT",
    "--dependency-target-name",
];

pub fn run(wrapper: &Wrapper, mut command: CompilerCommand) -> io::Result<ExitStatus> {
    let ptxas = without_files(&command);
    if ptxas.is_debug() {
        return command.status();
    }
    if wrapper.caller == Caller::OwningDriver {
        let context = Context { origin: None, ptxas: &|| Ok(vec![ptxas.clone()]) };
        inputs(&command.args).for_each(|(_, input)| wrapper.optimize_generated(input, context));
        return command.status();
    }
    let _spool = spool_stdin(&mut command.args)?;
    run_on_some(wrapper, &command, |_| true)
}

/// Runs ptxas with optimized copies for the inputs that are wanted.
pub fn run_on_some(
    wrapper: &Wrapper,
    command: &CompilerCommand,
    is_wanted: impl Fn(&Path) -> bool,
) -> io::Result<ExitStatus> {
    let ptxas = without_files(command);
    run_on_copies(wrapper, command, |input| is_wanted(input) && !ptxas.is_debug(), |_| Ok(vec![ptxas.clone()]))
}

fn without_files(command: &CompilerCommand) -> PtxasCommand {
    let args = command.with_options_files_read().args;
    let program = which::which(&command.compiler).unwrap_or_else(|_| command.compiler.clone().into());
    PtxasCommand::new(program, args.clone(), |arg| inputs(&args).any(|(_, input)| input == arg))
}

/// Turns an input on stdin into a file, which lasts as long as the result.
fn spool_stdin(args: &mut [OsString]) -> io::Result<Option<Temporary>> {
    let Some(index) = operands(args).find(|(_, operand)| *operand == "-").map(|(index, _)| index) else {
        return Ok(None);
    };
    let folder = Temporary::folder()?;
    let file = folder.path().join("stdin.ptx");
    io::copy(&mut io::stdin(), &mut File::create(&file)?)?;
    args[index] = file.into();
    Ok(Some(folder))
}

/// The arguments that are neither options nor their values, with their indices.
fn operands(args: &[OsString]) -> impl Iterator<Item = (usize, &Path)> {
    let is_value = |index: usize| index > 0 && NAMING_OPTIONS.iter().any(|&option| args[index - 1] == option);
    let is_option = |arg: &OsString| arg.len() > 1 && arg.as_encoded_bytes().starts_with(b"-");
    let operands = args.iter().enumerate().filter(move |&(index, arg)| !is_option(arg) && !is_value(index));
    operands.map(|(index, arg)| (index, Path::new(arg)))
}

fn inputs(args: &[OsString]) -> impl Iterator<Item = (usize, &Path)> {
    operands(args).filter(|(_, operand)| operand.is_file())
}

/// A user's file, and the optimized one that the compiler reads in its place.
struct Substitute {
    original: PathBuf,
    copy: PathBuf,
}

/// Runs `command` on optimized copies of its PTX inputs.
///
/// If that fails it runs again on the originals, so that errors cite lines that the user can look up.
pub fn run_on_copies(
    wrapper: &Wrapper,
    command: &CompilerCommand,
    is_ptx: impl Fn(&Path) -> bool,
    ptxas_of: impl Fn(&Path) -> io::Result<Vec<PtxasCommand>>,
) -> io::Result<ExitStatus> {
    let mut on_copies = command.with_options_files_read();
    let originals: Vec<(usize, PathBuf)> = inputs(&on_copies.args)
        .filter(|(_, input)| is_ptx(input))
        .map(|(index, input)| (index, input.into()))
        .collect();
    let folder = originals
        .first()
        .and_then(|(_, first)| Temporary::folder().map_err(|error| wrapper.warn_of_skip(first, error)).ok());
    let Some(folder) = folder else { return command.status() };

    let mut substitutes = Vec::new();
    for (index, original) in originals {
        // nvcc names its outputs after its inputs.
        let copy = folder.path().join(index.to_string()).join(original.file_name().unwrap_or_default());
        let context = Context { origin: Some(&original), ptxas: &|| ptxas_of(&original) };
        if wrapper.rewrite(&original, &copy, |_| true, context) {
            on_copies.args[index] = copy.clone().into();
            substitutes.push(Substitute { original, copy });
        }
    }
    let Some(first) = substitutes.first() else { return command.status() };

    let output = on_copies.output(Stdio::piped())?;
    if output.status.success() {
        return replay(output, &substitutes);
    }
    let status = command.status()?;
    if status.success() {
        wrapper.warn_of_skip(&first.original, "the compiler rejected the optimized PTX");
    }
    Ok(status)
}

/// Passes on what the compiler printed, as if it had read the user's files.
fn replay(output: Output, substitutes: &[Substitute]) -> io::Result<ExitStatus> {
    io::stdout().write_all(&output.stdout)?;
    io::stderr().write_all(&substitutes.iter().fold(output.stderr, name_original))?;
    Ok(output.status)
}

fn name_original(messages: Vec<u8>, Substitute { original, copy }: &Substitute) -> Vec<u8> {
    let copy = copy.as_os_str().as_encoded_bytes();
    let (mut renamed, mut done) = (Vec::new(), 0);
    for mention in memmem::find_iter(&messages, copy) {
        renamed.extend_from_slice(&messages[done..mention]);
        renamed.extend_from_slice(original.as_os_str().as_encoded_bytes());
        done = mention + copy.len();
    }
    renamed.extend_from_slice(&messages[done..]);
    renamed
}
