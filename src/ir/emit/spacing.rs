//! Reads the spacing around a statement, so that new text looks like its neighbours.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::syntax::{Span, tokenize};

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Where the statement's line starts, if nothing but indentation precedes it there.
pub fn line_start(source: &[u8], span: Span) -> Option<usize> {
    let before = &source[..span.start as usize];
    let start = before.len() - before.iter().rev().take_while(|byte| is_blank(byte)).count();
    matches!(before[..start].last(), Some(b'\n' | b'\r')).then_some(start)
}

/// The line end before a statement that starts a line, and its indentation.
pub fn line_break(source: &[u8], span: Span) -> Option<(&str, &str)> {
    let start = line_start(source, span)?;
    let line_end = if source[..start].ends_with(b"\r\n") { 2 } else { 1 };
    Some(str::from_utf8(&source[start - line_end..span.start as usize]).ok()?.split_at(line_end))
}

/// What goes between statements here: a line end and the indentation, or a space within a line.
pub fn separator(source: &[u8], span: Span) -> String {
    line_break(source, span).map_or(" ".into(), |(line_end, indentation)| [line_end, indentation].concat())
}

/// The space after the statement's mnemonic.
pub fn gap(statement: &[u8]) -> Cow<'_, str> {
    let first_gap = |text: &[u8]| {
        let start = text.iter().position(is_blank)?;
        Some(start..start + text[start..].iter().take_while(|byte| is_blank(byte)).count())
    };
    let guard = first_gap(statement).filter(|_| statement.starts_with(b"@"));
    let rest = &statement[guard.map_or(0, |gap| gap.end)..];
    first_gap(rest).map_or(" ".into(), |gap| String::from_utf8_lossy(&rest[gap]))
}

/// The parts of a statement that are not comments. One that is removed takes along a line that it has to itself.
pub fn code_ranges(source: &[u8], span: Span, is_removed: bool) -> SmallVec<[Range<usize>; 1]> {
    if memchr::memchr2(b'/', b'#', span.text(source)).is_some() {
        return between_comments(source, span);
    }
    let after = &source[span.end as usize..];
    let trailing = after.iter().take_while(|byte| is_blank(byte)).count();
    let line_end = [&b"\r\n"[..], b"\n"].into_iter().find(|end| after[trailing..].starts_with(end));
    match line_start(source, span).zip(line_end).filter(|_| is_removed) {
        Some((start, end)) => smallvec![start..span.end as usize + trailing + end.len()],
        None => smallvec![span.range()],
    }
}

/// The text of a statement, with a space for each comment in it.
pub fn without_comments(source: &[u8], span: Span) -> String {
    let parts = code_ranges(source, span, false).into_iter().map(|range| String::from_utf8_lossy(&source[range]));
    parts.collect::<Vec<_>>().join(" ")
}

fn between_comments(source: &[u8], span: Span) -> SmallVec<[Range<usize>; 1]> {
    let mut tokens = Vec::new();
    tokenize(source, span, &mut tokens, |_| false).expect("the statement was parsed");
    let runs =
        tokens.chunk_by(|a, b| source[a.span.end as usize..b.span.start as usize].iter().all(u8::is_ascii_whitespace));
    runs.map(|run| run[0].span.start as usize..run[run.len() - 1].span.end as usize).collect()
}
