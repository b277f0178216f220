//! The files of options that nvcc and ptxas read.

use std::ffi::OsString;
use std::fs;

/// Options files may name others, even themselves.
const MAX_DEPTH: usize = 16;

/// Replaces each `--options-file` by what it holds. One that cannot be read stays, for the compiler to complain about.
pub fn expand(args: Vec<OsString>) -> Vec<OsString> {
    expand_to_depth(args, MAX_DEPTH)
}

fn expand_to_depth(args: Vec<OsString>, depth: usize) -> Vec<OsString> {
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
                expanded.extend(expand_to_depth(words, depth - 1));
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
