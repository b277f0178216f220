//! Unified diffs, made from the edits themselves: lines that no edit touches are never compared.

use std::io::{self, Write};
use std::iter::{self, Peekable};
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path};

use anstyle::{AnsiColor, Style};
use memchr::{memchr, memchr_iter, memrchr};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use smallvec::SmallVec;

use crate::Optimizer;
use crate::edit::{Edit, RuleId};

const CONTEXT_LINES: usize = 3;

/// Whole lines of the source, and the lines that replace them.
#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Vec<u8>,
    pub rules: SmallVec<[RuleId; 4]>,
}

/// The lines that `edits` change, in order.
pub fn changes<'a>(source: &'a [u8], edits: impl Iterator<Item = &'a Edit>) -> impl Iterator<Item = Change> {
    let mut edits = edits.peekable();
    iter::from_fn(move || widen_to_lines(source, &mut edits)).flat_map(|change| drop_equal_lines(source, change))
}

/// Takes the next edit, and all that share a line with it.
fn widen_to_lines<'a>(source: &[u8], edits: &mut Peekable<impl Iterator<Item = &'a Edit>>) -> Option<Change> {
    let start = line_start(source, edits.peek()?.range.start);
    let (mut new, mut rules) = (Vec::new(), SmallVec::new());
    let (mut copied, mut end) = (start, line_end(source, start));
    while let Some(edit) = edits.next_if(|edit| edit.range.start < end || end == source.len()) {
        new.extend_from_slice(&source[copied..edit.range.start]);
        new.extend_from_slice(edit.text.as_bytes());
        rules.extend(edit.rules());
        copied = edit.range.end;
        if copied >= end {
            let is_mid_line = ends_mid_line(&source[..copied]) || ends_mid_line(&new);
            end = if is_mid_line { line_end(source, copied) } else { copied };
        }
    }
    new.extend_from_slice(&source[copied..end]);
    Some(Change { old: start..end, new, rules })
}

/// Splits a change around the lines that it leaves as they are, such as the one that it inserts after.
fn drop_equal_lines(source: &[u8], change: Change) -> SmallVec<[Change; 1]> {
    let old: SmallVec<[&[u8]; 4]> = lines(&source[change.old.clone()]).collect();
    if change.new.is_empty() || (old.len() == 1 && !lines(&change.new).any(|line| line == old[0])) {
        return [change].into();
    }
    let new: Vec<&[u8]> = lines(&change.new).collect();
    let mut offset = change.old.start;
    let differing = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter().filter_map(|step| {
        let start = offset;
        offset += old[step.old_range()].iter().map(|line| line.len()).sum::<usize>();
        (step.tag() != DiffTag::Equal).then(|| Change {
            old: start..offset,
            new: new[step.new_range()].concat(),
            rules: change.rules.clone(),
        })
    });
    differing.collect()
}

/// Writes diffs that `git apply` and `patch -p1` accept.
pub struct UnifiedDiff<'a> {
    /// Names the rules in each hunk's header.
    pub optimizer: &'a Optimizer,
    pub is_coloured: bool,
}

impl UnifiedDiff<'_> {
    /// Writes what `edits` do to the file at `path`.
    pub fn write<'a>(
        &self,
        out: &mut impl Write,
        path: &Path,
        source: &'a [u8],
        edits: impl Iterator<Item = &'a Edit>,
    ) -> io::Result<()> {
        let mut changes = changes(source, edits).peekable();
        if changes.peek().is_some() {
            self.write_lines(out, Style::new().bold(), b"--- ", &file_label("a/", path))?;
            self.write_lines(out, Style::new().bold(), b"+++ ", &file_label("b/", path))?;
        }
        let (mut counted, mut old_line, mut new_line) = (0, 0, 0);
        while let Some(hunk) = Hunk::take(source, &mut changes) {
            let skipped = count_lines(&source[counted..hunk.shown.start]);
            let old = old_line + skipped..old_line + skipped + count_lines(&source[hunk.shown.clone()]);
            let new = new_line + skipped..new_line + skipped + old.len() + hunk.added() - hunk.removed(source);
            (counted, old_line, new_line) = (hunk.shown.end, old.end, new.end);
            self.write_header(out, &hunk, old, new)?;
            self.write_body(out, source, &hunk)?;
        }
        Ok(())
    }

    fn write_header(&self, out: &mut impl Write, hunk: &Hunk, old: Range<usize>, new: Range<usize>) -> io::Result<()> {
        // An empty range is numbered by the line before it.
        let first = |lines: &Range<usize>| lines.start + usize::from(!lines.is_empty());
        let style = self.style(AnsiColor::Cyan.on_default());
        write!(out, "{style}@@ -{},{} +{},{} @@{style:#}", first(&old), old.len(), first(&new), new.len())?;
        let mut rules: SmallVec<[RuleId; 16]> = hunk.changes.iter().flat_map(|change| &change.rules).copied().collect();
        rules.sort_unstable();
        rules.dedup();
        for (index, rule) in rules.into_iter().enumerate() {
            write!(out, "{}{}", if index == 0 { " " } else { ", " }, self.optimizer.rule(rule).name())?;
        }
        out.write_all(b"\n")
    }

    fn write_body(&self, out: &mut impl Write, source: &[u8], hunk: &Hunk) -> io::Result<()> {
        let mut shown = hunk.shown.start;
        for adjacent in hunk.changes.chunk_by(|above, below| above.old.end == below.old.start) {
            let old = adjacent[0].old.start..adjacent[adjacent.len() - 1].old.end;
            self.write_lines(out, Style::new(), b" ", &source[shown..old.start])?;
            shown = old.end;
            self.write_lines(out, AnsiColor::Red.on_default(), b"-", &source[old])?;
            for change in adjacent {
                self.write_lines(out, AnsiColor::Green.on_default(), b"+", &change.new)?;
            }
        }
        self.write_lines(out, Style::new(), b" ", &source[shown..hunk.shown.end])
    }

    fn write_lines(&self, out: &mut impl Write, style: Style, marker: &[u8], text: &[u8]) -> io::Result<()> {
        for line in lines(text) {
            let content = line.strip_suffix(b"\n");
            if self.is_coloured {
                style.write_to(out)?;
            }
            out.write_all(marker)?;
            out.write_all(content.unwrap_or(line))?;
            if self.is_coloured {
                style.write_reset_to(out)?;
            }
            out.write_all(if content.is_some() { b"\n" } else { b"\n\\ No newline at end of file\n" })?;
        }
        Ok(())
    }

    fn style(&self, style: Style) -> Style {
        if self.is_coloured { style } else { Style::new() }
    }
}

/// Changes so close that their context lines meet.
struct Hunk {
    changes: Vec<Change>,
    /// The source lines shown, context included.
    shown: Range<usize>,
}

impl Hunk {
    fn take(source: &[u8], rest: &mut Peekable<impl Iterator<Item = Change>>) -> Option<Self> {
        let first = rest.next()?;
        let start = (0..CONTEXT_LINES).fold(first.old.start, |start, _| line_start(source, start.saturating_sub(1)));
        let mut end = first.old.end;
        let mut changes = vec![first];
        while let Some(near) = rest.next_if(|next| count_lines(&source[end..next.old.start]) <= 2 * CONTEXT_LINES) {
            end = near.old.end;
            changes.push(near);
        }
        Some(Self { changes, shown: start..(0..CONTEXT_LINES).fold(end, |end, _| line_end(source, end)) })
    }

    fn added(&self) -> usize {
        self.changes.iter().map(|change| count_lines(&change.new)).sum()
    }

    fn removed(&self, source: &[u8]) -> usize {
        self.changes.iter().map(|change| count_lines(&source[change.old.clone()])).sum()
    }
}

/// The rest of a `---` or `+++` line, quoted as git does it.
fn file_label(side: &str, path: &Path) -> Vec<u8> {
    let mut label = side.as_bytes().to_vec();
    let mut is_quoted = false;
    for &byte in path.as_os_str().as_encoded_bytes() {
        if char::from(byte) == MAIN_SEPARATOR {
            label.push(b'/');
        } else if byte.is_ascii_control() || matches!(byte, b'"' | b'\\') {
            label.extend(format!("\\{byte:03o}").bytes());
            is_quoted = true;
        } else {
            label.push(byte);
        }
    }
    // A tab tells where a name with spaces ends.
    let end: &[u8] = if label.contains(&b' ') { b"\t\n" } else { b"\n" };
    let quote: &[u8] = if is_quoted { b"\"" } else { b"" };
    [quote, &label, quote, end].concat()
}

fn line_start(text: &[u8], offset: usize) -> usize {
    memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1)
}

fn line_end(text: &[u8], offset: usize) -> usize {
    memchr(b'\n', &text[offset..]).map_or(text.len(), |newline| offset + newline + 1)
}

/// The lines of `text`, each with its line end.
fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || text.split_off(..line_end(text, 0)).filter(|line| !line.is_empty()))
}

fn count_lines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count() + usize::from(ends_mid_line(text))
}

fn ends_mid_line(text: &[u8]) -> bool {
    text.last().is_some_and(|&last| last != b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(range: Range<usize>, text: &str) -> Edit {
        Edit { range, text: text.into(), fired: SmallVec::new(), supports: None }
    }

    fn splice<'a>(source: &[u8], parts: impl Iterator<Item = (Range<usize>, &'a [u8])>) -> Vec<u8> {
        let (mut text, mut copied) = (Vec::new(), 0);
        for (range, new) in parts {
            text.extend_from_slice(&source[copied..range.start]);
            text.extend_from_slice(new);
            copied = range.end;
        }
        [&text, &source[copied..]].concat()
    }

    fn check(source: &[u8], edits: &[Edit]) {
        let changes: Vec<Change> = changes(source, edits.iter()).collect();
        let by_edits = splice(source, edits.iter().map(|edit| (edit.range.clone(), edit.text.as_bytes())));
        let by_lines = splice(source, changes.iter().map(|change| (change.old.clone(), &change.new[..])));
        assert_eq!(by_lines, by_edits, "{edits:?}");
        for (index, Change { old, new, .. }) in changes.iter().enumerate() {
            let is_last = old.end == source.len() && index + 1 == changes.len();
            assert!(!ends_mid_line(&source[..old.start]), "{edits:?}");
            assert!(old.end == source.len() || !ends_mid_line(&source[..old.end]), "{edits:?}");
            assert!(is_last || !ends_mid_line(new), "{edits:?}");
        }
    }

    #[test]
    fn every_pair_of_edits_becomes_whole_lines_with_the_same_effect() {
        let texts = ["", "x", "\n", "x\n", "\nx", "a\nx"];
        for source in [&b"ab\n\na\nb"[..], b"a\nb\n", b""] {
            let ranges_from =
                |from| (from..=source.len()).flat_map(|start| (start..=source.len()).map(move |end| start..end));
            let edits_from = |from| ranges_from(from).flat_map(|range| texts.map(|text| edit(range.clone(), text)));
            for first in edits_from(0) {
                edits_from(first.range.end).for_each(|second| check(source, &[first.clone(), second]));
            }
        }
    }

    #[test]
    fn a_line_added_after_another_leaves_that_one_out() {
        let edits = [edit(2..2, "\nnew;")];
        let found: Vec<Change> = changes(b"a;\nb;\n", edits.iter()).collect();
        assert_eq!(found, [Change { old: 3..3, new: b"new;\n".to_vec(), rules: SmallVec::new() }]);
    }
}
