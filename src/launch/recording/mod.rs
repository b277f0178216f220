//! What instrumented kernels print, and how that becomes a launch file.

pub(crate) mod line;
mod merge;

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use memchr::memmem;

use super::file::LaunchFile;
use line::{Header, Line, TAG};

/// The launches that some logs tell of.
#[derive(Debug, Default)]
pub struct Recording {
    /// For each kernel, how often it ran with each list of words.
    kernels: BTreeMap<Header, BTreeMap<Vec<u64>, u64>>,
    /// How many lines were cut short, or mixed with other output.
    pub torn: usize,
}

impl Recording {
    /// Adds the launches in a program's output, and passes over all else in it.
    pub fn read(&mut self, log: impl BufRead) -> io::Result<()> {
        let tags = memmem::Finder::new(TAG);
        for text in log.split(b'\n') {
            let text = text?;
            let mut starts = tags.find_iter(&text).peekable();
            while let Some(start) = starts.next() {
                let end = starts.peek().copied().unwrap_or(text.len());
                match Line::parse(&text[start + TAG.len()..end]) {
                    Some(Line { header, words, count }) => {
                        let total = self.kernels.entry(header).or_default().entry(words).or_default();
                        *total = total.saturating_add(count);
                    }
                    None => self.torn += 1,
                }
            }
        }
        Ok(())
    }

    /// Each kernel's frequent launches as they are, and its rare ones merged into launches with values that vary.
    pub fn to_file(&self) -> LaunchFile {
        let launches = self.kernels.iter().flat_map(|(header, counts)| merge::launches(header, counts));
        LaunchFile { launches: launches.collect() }
    }
}
