//! Where a byte of PTX stands: its line, and the place in the user's source that `.loc` gives for it.

use std::borrow::Cow;
use std::ops::Range;

use logos::Logos;
use memchr::{memchr_iter, memmem};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::syntax::Kind;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct SourcePosition<'a> {
    file: &'a str,
    line: u32,
    column: u32,
}

pub struct Locator<'a> {
    newlines: Vec<u32>,
    files: FxHashMap<u32, Cow<'a, str>>,
    /// Each `.loc`'s offset, and its file, line and column.
    locs: Vec<(usize, [u32; 3])>,
}

impl<'a> Locator<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let newlines = memchr_iter(b'\n', source).map(|offset| offset as u32).collect();
        let mut locator = Self { newlines, files: FxHashMap::default(), locs: Vec::new() };
        if memmem::find(source, b".file").is_some() {
            let mut tokens = Kind::lexer(source).spanned().map(|(_, span)| span);
            while let Some(span) = tokens.next() {
                locator.read_directive(source, span, &mut tokens);
            }
        }
        locator
    }

    fn read_directive(
        &mut self,
        source: &'a [u8],
        first: Range<usize>,
        rest: &mut impl Iterator<Item = Range<usize>>,
    ) -> Option<()> {
        let mut text = || rest.next().map(|span| &source[span]);
        let number = |text: &[u8]| str::from_utf8(text).ok()?.parse().ok();
        match &source[first.clone()] {
            b".loc" => self.locs.push((first.start, [number(text()?)?, number(text()?)?, number(text()?)?])),
            b".file" => {
                let (index, name) = (number(text()?)?, text()?.strip_prefix(b"\"")?.strip_suffix(b"\"")?);
                self.files.insert(index, String::from_utf8_lossy(name));
            }
            _ => {}
        }
        Some(())
    }

    /// Lines start at 1.
    pub fn line(&self, offset: usize) -> usize {
        self.newlines.partition_point(|&newline| (newline as usize) < offset) + 1
    }

    /// Where a line starts. Those past the last one start at `usize::MAX`.
    pub fn start_of(&self, line: usize) -> usize {
        line.checked_sub(2)
            .map_or(0, |index| self.newlines.get(index).map_or(usize::MAX, |&newline| newline as usize + 1))
    }

    /// What the last `.loc` between the start of a function's body and `offset` says. Line 0 stands for no place.
    pub fn source(&self, body_start: usize, offset: usize) -> Option<SourcePosition<'_>> {
        let &(at, [file, line, column]) = self.locs[..self.locs.partition_point(|&(at, _)| at < offset)].last()?;
        (at > body_start && line > 0).then_some(SourcePosition { file: self.files.get(&file)?, line, column })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_comes_from_the_last_loc_of_the_same_function() {
        let text = "{ .loc 1 7 2\n a; // .loc 1 9 9\n b; .loc 1 0 0\n c; .loc 1 8 0 }\n{ d; }\n.file 1 \"k.cu\", 0, 0";
        let locator = Locator::new(text.as_bytes());
        let at = |needle| text.find(needle).unwrap();
        assert_eq!(locator.source(0, at("b;")), Some(SourcePosition { file: "k.cu", line: 7, column: 2 }));
        assert_eq!((locator.source(0, at("c;")), locator.source(at("{ d"), at("d;"))), (None, None));
        assert_eq!([0, at("\n"), at("b;")].map(|offset| locator.line(offset)), [1, 1, 3]);
        assert_eq!([0, 1, 2, 7].map(|line| locator.start_of(line)), [0, 0, at(" a;"), usize::MAX]);
    }
}
