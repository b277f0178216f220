//! Finds the lines of a text in any encoding.

use std::iter;

use memchr::{memchr, memchr_iter, memrchr};

pub fn line_start(text: &[u8], offset: usize) -> usize {
    memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1)
}

pub fn line_end(text: &[u8], offset: usize) -> usize {
    memchr(b'\n', &text[offset..]).map_or(text.len(), |newline| offset + newline + 1)
}

/// The lines of `text`, each with its line end.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || text.split_off(..line_end(text, 0)).filter(|line| !line.is_empty()))
}

pub fn count_lines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count() + usize::from(ends_mid_line(text))
}

pub fn ends_mid_line(text: &[u8]) -> bool {
    text.last().is_some_and(|&last| last != b'\n')
}
