//! Unified diffs.

use std::cell::LazyCell;
use std::io::{self, Write};
use std::iter::Peekable;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path};

use anstyle::{AnsiColor, Style};
use smallvec::SmallVec;

use super::changes::{Change, changes};
use super::copies::{Difference, guarded_copies};
use super::lines::{count_lines, line_end, line_start, lines};
use super::locator::Locator;
use crate::Optimizer;
use crate::demangle::demangle;
use crate::edit::{Edit, Optimized, RuleId};

const CONTEXT_LINES: usize = 3;

/// Writes diffs that `git apply` and `patch -p1` accept.
pub struct UnifiedDiff<'a> {
    /// Names the rules in each hunk's header.
    pub optimizer: &'a Optimizer,
    pub is_coloured: bool,
}

impl UnifiedDiff<'_> {
    /// Writes how each guarded copy differs from the general code. These lines are comments, which a patch may start with.
    pub fn explain_copies(&self, out: &mut impl Write, module: &Optimized) -> io::Result<()> {
        let locator = LazyCell::new(|| Locator::new(module.source));
        for function in &module.functions {
            for copy in guarded_copies(module.source, function) {
                let name = String::from_utf8_lossy(&module.source[function.name.clone()]);
                let name = demangle(&name).unwrap_or_else(|| name.into_owned());
                let title = format!(
                    "{name} gets a copy for launches in which {}.\nFrom the general code (-) to the copy (+):\n",
                    copy.facts
                );
                self.write_lines(out, Style::new().bold(), b"# ", title.as_bytes())?;
                for Difference { offset, follows_gap, above, changed, below } in &copy.differences {
                    let place = follows_gap.then(|| format!("line {}\n", locator.line(*offset))).unwrap_or_default();
                    self.write_lines(out, AnsiColor::Cyan.on_default(), b"# @ ", place.as_bytes())?;
                    self.write_lines(out, Style::new(), b"#  ", above.copy.as_bytes())?;
                    self.write_lines(out, AnsiColor::Red.on_default(), b"# -", changed.general.as_bytes())?;
                    self.write_lines(out, AnsiColor::Green.on_default(), b"# +", changed.copy.as_bytes())?;
                    self.write_lines(out, Style::new(), b"#  ", below.copy.as_bytes())?;
                }
            }
        }
        Ok(())
    }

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
