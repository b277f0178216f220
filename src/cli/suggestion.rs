//! Advice for a word that was meant as a command. It would otherwise pass for the name of a file.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;

use super::status::Failure;

const COMPILERS: [&str; 3] = ["nvcc", "clang", "ptxas"];
const PROGRAMS: [&str; 7] = ["python", "torchrun", "make", "cmake", "ninja", "cargo", "pip"];

/// `args` start with the program's name. Gives nothing if their first operand is a file, or looks like one.
pub fn for_args(cli: Command, args: &[OsString]) -> Option<Failure> {
    let visible = cli.get_subcommands().filter(|command| !command.is_hide_set());
    let commands: Vec<String> = visible.map(|command| command.get_name().into()).chain(["help".into()]).collect();
    let matches = cli.ignore_errors(true).try_get_matches_from(args).ok()?;
    let word = matches.get_raw("paths")?.next()?.to_str()?;
    if Path::new(word).exists() || word.contains(['.', '/']) {
        return None;
    }
    let starts_with_any = |names: &[&str]| names.iter().any(|name| word.starts_with(name));
    let advice = match nearest(word, &commands) {
        Some(command) if command == word => format!("options go after the command, as in `ptx-opt {word} OPTIONS`"),
        Some(command) => format!("did you mean `ptx-opt {command}`?"),
        None if starts_with_any(&COMPILERS) => format!("did you mean `ptx-opt wrap {word}`?"),
        None if starts_with_any(&PROGRAMS) => format!("did you mean `ptx-opt run {word}`?"),
        None if starts_with_any(&["optimi"]) => "optimizing needs no command, as in `ptx-opt PATH`".into(),
        None => return None,
    };
    Some(Failure(format!("{word}: no such file; {advice}")))
}

/// The command that `word` misspells or cuts short.
fn nearest<'a>(word: &str, commands: &'a [String]) -> Option<&'a String> {
    let distance = |command: &String| strsim::damerau_levenshtein(&word.to_lowercase(), command);
    let is_near =
        |command: &&String| distance(command) <= command.len() / 3 || word.len() > 2 && command.starts_with(word);
    commands.iter().filter(is_near).min_by_key(|command| distance(command))
}
