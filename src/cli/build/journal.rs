//! How the processes under `ptx-opt run` report to it. Their own stderr is often thrown away.
//!
//! The journal is a file of lines, each appended in one write: `kernels SEEN CHANGED SKIPPED` or `warning TEXT`.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, mem};

use rustc_hash::FxHashSet;

use super::environment::JOURNAL;
use crate::cli::console::{self, counted};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct KernelCounts {
    pub seen: usize,
    pub changed: usize,
    pub skipped: usize,
}

impl Display for KernelCounts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} seen, {} changed, {} skipped", counted(self.seen, "kernel"), self.changed, self.skipped)
    }
}

/// Where a step's counts and warnings go.
pub struct Journal<'a> {
    path: Option<PathBuf>,
    warn_directly: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Journal<'a> {
    /// That of the enclosing `run`. If there is none, or it has ended, warnings go to `warn_directly`.
    fn new(warn_directly: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self { path: env::var_os(JOURNAL).map(PathBuf::from), warn_directly }
    }

    pub fn of_command() -> Self {
        Self::new(&|message| console::warning(message))
    }

    /// Returns the result of `work`, and the warnings that no `run` took.
    pub fn collecting<T>(work: impl FnOnce(&Journal) -> T) -> (T, Vec<String>) {
        let warnings = Mutex::new(Vec::new());
        let result = work(&Journal::new(&|message| warnings.lock().expect("no holder panics").push(message.into())));
        (result, warnings.into_inner().expect("no holder panics"))
    }

    pub fn count(&self, KernelCounts { seen, changed, skipped }: KernelCounts) {
        self.append(&format!("kernels {seen} {changed} {skipped}\n"));
    }

    pub fn warn(&self, message: impl Display) {
        let message = message.to_string();
        if !self.append(&format!("warning {}\n", message.replace('\n', " "))) {
            (self.warn_directly)(&message);
        }
    }

    fn append(&self, line: &str) -> bool {
        let append = |path| File::options().append(true).open(path)?.write_all(line.as_bytes());
        self.path.as_ref().is_some_and(|path| append(path).is_ok())
    }
}

/// Follows a journal as it grows.
pub struct JournalReader {
    file: BufReader<File>,
    /// The start of a line whose end is not written yet.
    line: Vec<u8>,
    warnings: FxHashSet<String>,
    pub counts: KernelCounts,
}

impl JournalReader {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = BufReader::new(File::create_new(path)?);
        Ok(Self { file, line: Vec::new(), warnings: FxHashSet::default(), counts: KernelCounts::default() })
    }

    /// Adds up the new counts, and returns the warnings that no process gave before.
    pub fn read(&mut self) -> Vec<String> {
        let mut new = Vec::new();
        while self.file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let line = mem::take(&mut self.line);
            match String::from_utf8_lossy(&line).trim_end().split_once(' ') {
                Some(("warning", text)) if self.warnings.insert(text.into()) => new.push(text.into()),
                Some(("kernels", numbers)) => {
                    let KernelCounts { seen, changed, skipped } = &mut self.counts;
                    for (total, number) in [seen, changed, skipped].into_iter().zip(numbers.split(' ')) {
                        *total = total.saturating_add(number.parse().unwrap_or(0));
                    }
                }
                _ => {}
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutations::mutations;

    #[test]
    fn fuzzed_lines_hide_no_later_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let mut reader = JournalReader::create(&path).unwrap();
        let journal = Journal { path: Some(path.clone()), warn_directly: &|message| panic!("{message}") };
        let words = ["kernels ", "warning ", "\n", "\r", " ", "-1", "18446744073709551615"];
        for (index, text) in mutations(b"kernels 3 2 1\nwarning a b\nkernels 10 0 10", &words).enumerate() {
            File::options().append(true).open(&path).unwrap().write_all(&[&text[..], b"\n"].concat()).unwrap();
            reader.read();
            reader.counts = KernelCounts::default();
            journal.count(KernelCounts { seen: 3, changed: 2, skipped: 1 });
            journal.warn(format_args!("{index}: {}", String::from_utf8_lossy(&text)));
            assert!(matches!(&reader.read()[..], [warning] if warning.starts_with(&format!("{index}:"))));
            assert_eq!(reader.counts.to_string(), "3 kernels seen, 2 changed, 1 skipped");
        }
    }

    #[test]
    fn a_journal_reads_the_same_however_it_is_cut_and_whatever_else_is_in_it() {
        let text =
            b"kernels 3 2 1\nwarning a b\n\xff\0\nkernels x\nwarning a b\n\nkernels 1 0 0 9\nwarning c\nwarning cut";
        let folder = tempfile::tempdir().unwrap();
        for size in 1..=text.len() {
            let path = folder.path().join(size.to_string());
            let mut reader = JournalReader::create(&path).unwrap();
            let mut writer = File::options().append(true).open(path).unwrap();
            let read_after = |piece| writer.write_all(piece).map(|()| reader.read()).unwrap();
            assert_eq!(text.chunks(size).flat_map(read_after).collect::<Vec<_>>(), ["a b", "c"]);
            assert_eq!(reader.counts.to_string(), "4 kernels seen, 2 changed, 1 skipped");
        }
    }
}
