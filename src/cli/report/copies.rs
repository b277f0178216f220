//! A guarded copy as what it assumes, and how it differs from the general code.
//!
//! Only instructions and labels are compared, and not their spacing or comments. Each version numbers the registers
//! and labels that rules made by itself, so those need only correspond one to one.

use std::ops::Range;

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::cuda::rounding::Origins;
use crate::edit::{COPY_MARK, Edit, FunctionEdits, Optimized};
use crate::syntax::{Span, Statement, Statements, tokenize};

pub struct GuardedCopy<'a> {
    /// The edit that inserts it.
    pub edit: &'a Edit,
    pub facts: &'a str,
    pub differences: Vec<Difference>,
}

pub struct Difference {
    /// Where the general code's side comes from, in the input.
    pub offset: usize,
    /// Whether statements are left out before `above`.
    pub follows_gap: bool,
    /// A statement on each side of `changed`, unless the difference before shows it.
    pub above: Sides,
    pub changed: Sides,
    pub below: Sides,
}

/// A line for each statement.
#[derive(Default)]
pub struct Sides {
    pub general: String,
    pub copy: String,
}

/// What the copy that `edit` inserts assumes. `None` for any other edit.
pub fn facts(edit: &Edit) -> Option<&str> {
    Some(edit.text.trim_ascii_start().strip_prefix(COPY_MARK)?.lines().next()?.trim_ascii())
}

/// The copies of a function of `source`, in the order in which they are tried.
pub fn guarded_copies<'a>(source: &[u8], function: &'a FunctionEdits) -> Vec<GuardedCopy<'a>> {
    let copies: Vec<_> = function.edits.iter().filter_map(|edit| Some((edit, facts(edit)?))).collect();
    if copies.is_empty() {
        return Vec::new();
    }
    let mut general = function.clone();
    general.edits.retain(|edit| facts(edit).is_none());
    let general = Optimized { source: &source[..function.body.end], header: Vec::new(), functions: vec![general] };
    let (text, origins) = (general.to_vec(), Origins::of(&general, |_| true));
    let general = code(&text, function.body.start);
    let origin = |index: usize| general.get(index).and_then(|line| origins.get(line.offset));
    let describe = |(edit, facts): (&'a Edit, _)| {
        let copy = code(edit.text.as_bytes(), 0);
        let differences = differences(&general, &copy, |index| origin(index).unwrap_or(function.body.end - 1));
        GuardedCopy { edit, facts, differences }
    };
    copies.into_iter().map(describe).collect()
}

/// An instruction or a label.
struct Line<'a> {
    offset: usize,
    text: String,
    /// Its tokens, without the numbers of `made_names`.
    key: Vec<&'a [u8]>,
    /// The registers and labels in it that rules made.
    made_names: Vec<&'a [u8]>,
}

/// The instructions and labels of the scope that ends `text`.
fn code(text: &[u8], start: usize) -> Vec<Line<'_>> {
    let (mut statements, mut lines) = (Statements::new(text, Span::new(start..text.len())), Vec::new());
    while let Ok(Some(statement)) = statements.advance() {
        match statement {
            Statement::Instruction(instruction) => lines.push(Line::new(text, instruction.span, "\t", "\n")),
            Statement::Label(name) => lines.push(Line::new(text, name, "", ":\n")),
            _ => {}
        }
    }
    lines
}

impl<'a> Line<'a> {
    fn new(source: &'a [u8], span: Span, indentation: &str, end: &str) -> Self {
        let text = format!("{indentation}{}{end}", String::from_utf8_lossy(span.text(source)).replace('\r', ""));
        let (mut tokens, mut key, mut made_names) = (Vec::new(), Vec::new(), Vec::new());
        tokenize(source, span, &mut tokens, |_| false).expect("the statement has been parsed");
        for word in tokens.iter().map(|token| token.span.text(source)) {
            let is_made = word.starts_with(b"%opt_") || word.starts_with(b"$opt_");
            let digits = word.iter().rev().take_while(|byte| is_made && byte.is_ascii_digit()).count();
            key.push(&word[..word.len() - digits]);
            made_names.extend(is_made.then_some(word));
        }
        Self { offset: span.start as usize, text, key, made_names }
    }
}

/// Which made names of the general code and of a copy have been found to correspond.
#[derive(Default)]
struct Renaming<'a> {
    to_copy: FxHashMap<&'a [u8], &'a [u8]>,
    to_general: FxHashMap<&'a [u8], &'a [u8]>,
}

impl<'a> Renaming<'a> {
    /// Whether two lines with one key use corresponding names. Names that are new here correspond from now on.
    fn relates(&mut self, general: &Line<'a>, copy: &Line<'a>) -> bool {
        general.made_names.iter().zip(&copy.made_names).all(|(&old, &new)| {
            if !self.to_copy.contains_key(old) && !self.to_general.contains_key(new) {
                self.to_copy.insert(old, new);
                self.to_general.insert(new, old);
            }
            self.to_copy.get(old) == Some(&new)
        })
    }
}

fn differences(general: &[Line], copy: &[Line], origin: impl Fn(usize) -> usize) -> Vec<Difference> {
    let [old_keys, new_keys] = [general, copy].map(|lines| lines.iter().map(|line| &line.key).collect::<Vec<_>>());
    let mut renaming = Renaming::default();
    let equal = capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys)
        .into_iter()
        .filter(|step| step.tag() == DiffTag::Equal)
        .flat_map(|step| step.old_range().zip(step.new_range()))
        .filter(|&(old, new)| renaming.relates(&general[old], &copy[new]));

    let text = |lines: &[Line], range: Range<usize>| {
        lines.get(range).unwrap_or_default().iter().map(|line| &*line.text).collect()
    };
    let sides = |old: Range<usize>, new: Range<usize>| Sides { general: text(general, old), copy: text(copy, new) };
    let (mut differences, mut old, mut new, mut shown) = (Vec::new(), 0, 0, 0);
    for (old_end, new_end) in equal.chain([(general.len(), copy.len())]) {
        if (old, new) != (old_end, new_end) {
            differences.push(Difference {
                offset: origin(old),
                follows_gap: old > shown + 1,
                above: if old > shown { sides(old - 1..old, new - 1..new) } else { Sides::default() },
                changed: sides(old..old_end, new..new_end),
                below: sides(old_end..old_end + 1, new_end..new_end + 1),
            });
            shown = old_end + 1;
        }
        (old, new) = (old_end + 1, new_end + 1);
    }
    differences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(general: &str, copy: &str) -> Vec<[String; 2]> {
        let differences = differences(&code(general.as_bytes(), 0), &code(copy.as_bytes(), 0), |index| index);
        differences.into_iter().map(|one| [one.changed.general, one.changed.copy]).collect()
    }

    #[test]
    fn numbering_spacing_comments_and_directives_are_no_difference() {
        let general = "{ .reg .b32 %opt_r<2>; $opt_L0: not.b32 %opt_r1, %r1; neg.s32 %r2, %opt_r1; bra $opt_L0; }";
        let copy = "{\r\n$opt_L7:\r\n.loc 1 2 3\r\nnot.b32\t%opt_r5,%r1; // a\nneg.s32 %r2, %opt_r5; bra $opt_L7;\n}";
        assert_eq!(changed(general, copy), [[""; 2]; 0]);
    }

    #[test]
    fn another_register_is_a_difference() {
        let code = |last| format!("{{ not.b32 %opt_r0, %r1; neg.s32 %opt_r1, %r1; abs.s32 %r2, {last}; }}");
        for (general, copy) in [("%opt_r0", "%opt_r1"), ("%opt_r0", "%opt_r2"), ("%r3", "%r4")] {
            let expected = [general, copy].map(|name| format!("\tabs.s32 %r2, {name};\n"));
            assert_eq!(changed(&code(general), &code(copy)), [expected]);
        }
    }
}
