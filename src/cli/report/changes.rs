//! Edits as changes of whole lines. Lines that no edit touches are never compared.

use std::iter::{self, Peekable};
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use smallvec::SmallVec;

use super::lines::{ends_mid_line, line_end, line_start, lines};
use crate::edit::{Edit, RuleId};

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

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(range: Range<usize>, text: &str) -> Edit {
        Edit { range, text: text.into(), fired: SmallVec::new(), supports: None, origins: Vec::new() }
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
