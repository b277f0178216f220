//! Finds the end of a block without lexing it, so that the serial pass over a module is short.

use memchr::{memchr, memchr3, memmem};

use super::lexer::unreadable;
use super::{MAX_NESTING, Span, input_error, too_deep};
use crate::Error;

pub struct BlockSkipper<'a> {
    source: &'a [u8],
    /// memchr seeks three bytes at most, and quotes are rare: this is the next one.
    next_quote: usize,
}

impl<'a> BlockSkipper<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Self { source, next_quote: 0 }
    }

    /// The block whose `{` is at `open`, braces included. Calls must go forward through the source.
    pub fn block(&mut self, open: u32) -> Result<Span, Error> {
        let source = self.source;
        let (mut at, mut depth) = (open as usize, 0);
        loop {
            if self.next_quote < at {
                self.next_quote = memchr(b'"', &source[at..]).map_or(source.len(), |found| at + found);
            }
            at = memchr3(b'{', b'}', b'/', &source[at..self.next_quote]).map_or(self.next_quote, |found| at + found);
            let unclosed = || unreadable(source, at as u32);
            at += match &source[at..] {
                [] => {
                    let line = crate::error::Position::of(source, open as usize).line;
                    let cause = format!("the text ends inside the block opened on line {line}; is the file truncated?");
                    return Err(input_error(source, at as u32, cause));
                }
                [b'{', ..] if depth > MAX_NESTING => return Err(input_error(source, at as u32, too_deep())),
                [b'{', ..] => {
                    depth += 1;
                    1
                }
                [b'}', ..] if depth == 1 => return Ok(Span::new(open as usize..at + 1)),
                [b'}', ..] => {
                    depth -= 1;
                    1
                }
                [b'/', b'/', rest @ ..] => 2 + memchr(b'\n', rest).unwrap_or(rest.len()),
                [b'/', b'*', rest @ ..] => 4 + memmem::find(rest, b"*/").ok_or_else(unclosed)?,
                [b'"', rest @ ..] => 2 + memchr(b'"', rest).ok_or_else(unclosed)?,
                _ => 1,
            };
        }
    }
}
