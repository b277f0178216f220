//! Writes out what stands at one statement of the source.

use std::ops::Range;

use smallvec::SmallVec;

use super::spacing;
use crate::edit::Edit;
use crate::ir::{Change, Directive, DirectiveKind, Function, InstructionId, Provenance};
use crate::syntax::Span;

/// Goes through a function's statements once, from anchor to anchor.
#[derive(Default)]
pub struct Splicer {
    pub prefix: String,
    /// The edits of declarations' types, in order, which their copies need too.
    pub retyped: Vec<Edit>,
    next_instruction: usize,
    next_directive: usize,
    /// The buffer of [`Lines`].
    text: String,
}

impl Splicer {
    /// Adds the edits for changes that share an anchor.
    pub fn splice(&mut self, function: &Function, changes: &[Change], edits: &mut Vec<Edit>) {
        let (source, anchor) = (function.source, changes[0].anchor);
        let instructions = take_run(&function.instructions, &mut self.next_instruction, anchor, |one| one.anchor);
        let directives = take_run(&function.directives, &mut self.next_directive, anchor, |one| one.anchor);
        let directives = &function.directives[directives];
        let kept = function.instructions[instructions.clone()].iter().map(|one| (one.provenance, one.span));
        let mut kept = kept.chain(directives.iter().map(|one| (one.provenance, one.span)));
        let kept = kept.find(|&(provenance, _)| provenance == Provenance::Source).map(|(_, span)| span);
        let Some(span) = kept.or_else(|| changes.iter().map(|change| change.span).find(|span| span.start == anchor))
        else {
            return;
        };

        // New code is spaced like the instruction here, or like the one before a label or a brace.
        let is_instruction = |text: &[u8]| text.ends_with(b";") && !text.starts_with(b".");
        let earlier = function.instructions[..instructions.end].iter().rev().map(|instruction| instruction.span);
        let model = [span].into_iter().chain(earlier).find(|span| is_instruction(span.text(source))).unwrap_or(span);
        let (mut text, mut origins) = (Lines::new(source, span, model, std::mem::take(&mut self.text)), Vec::new());
        let mut directives = directives.iter().filter(|one| one.provenance != Provenance::Source).peekable();
        let mut gap = None;
        for id in instructions.map(InstructionId::new).filter(|&id| function[id].provenance != Provenance::Source) {
            while let Some(directive) = directives.next_if(|directive| directive.before <= id) {
                self.write_directive(function, directive, &mut text);
            }
            // Only a copied region has statements from elsewhere.
            if function[id].span.start != anchor || !origins.is_empty() {
                origins.push((text.text.len() as u32, function[id].span.start));
            }
            if function[id].provenance == Provenance::Copy {
                text.line(true).push_str(&spacing::without_comments(source, function[id].span));
                continue;
            }
            let own = Some(function[id].span).filter(|span| is_instruction(span.text(source))).unwrap_or(model);
            gap.take_if(|(of, _)| *of != own);
            let (_, gap) = gap.get_or_insert_with(|| (own, spacing::gap(own.text(source))));
            function.print(id, gap, &self.prefix, text.line(true));
        }
        directives.for_each(|directive| self.write_directive(function, directive, &mut text));

        let (mut ranges, written) = match (kept, text.is_empty()) {
            (Some(_), true) => return,
            (Some(_), false) => text.before_statement(),
            (None, is_removed) => (spacing::code_ranges(source, span, is_removed), text.in_place_of_statement()),
        };
        self.text = text.text;
        let (range, cause) = (ranges.pop().expect("a statement has code"), Some(changes[0].rule));
        let cleared =
            |range| Edit { range, text: String::new(), fired: SmallVec::new(), supports: cause, origins: Vec::new() };
        edits.extend(ranges.into_iter().map(cleared));
        let fired: SmallVec<_> = changes.iter().filter(|change| change.has_fired).map(|change| change.rule).collect();
        edits.push(Edit { range, text: written, supports: cause.filter(|_| fired.is_empty()), fired, origins });
    }

    fn write_directive(&self, function: &Function, directive: &Directive, text: &mut Lines) {
        if let DirectiveKind::Label(label) = directive.kind {
            let line = text.line(false);
            function.print_label(label, &self.prefix, line);
            return line.push(':');
        }
        let Span { mut start, end } = directive.span;
        let line = text.line(true);
        if let DirectiveKind::Declaration { ty: Some((_, word)), .. } = directive.kind
            && let Ok(index) = self.retyped.binary_search_by_key(&word.range().start, |edit| edit.range.start)
        {
            line.extend([
                &spacing::without_comments(function.source, Span { start, end: word.start }),
                &*self.retyped[index].text,
                " ",
            ]);
            start = word.end;
        }
        line.push_str(spacing::without_comments(function.source, Span { start, end }).trim_start());
    }
}

/// Moves `next` past the items with this anchor, and returns them.
fn take_run<T>(items: &[T], next: &mut usize, anchor: u32, anchor_of: impl Fn(&T) -> u32) -> Range<usize> {
    let start = *next + items[*next..].iter().take_while(|item| anchor_of(item) < anchor).count();
    *next = start + items[start..].iter().take_while(|item| anchor_of(item) == anchor).count();
    start..*next
}

/// New statements for the place of one in the source: a line for each, if that one starts a line.
struct Lines<'s> {
    text: String,
    line_end: &'s str,
    indentation: &'s str,
    /// Where the statement starts, and where its line does.
    start: usize,
    line_start: Option<usize>,
}

impl<'s> Lines<'s> {
    fn new(source: &'s [u8], span: Span, model: Span, mut text: String) -> Self {
        text.clear();
        let line_start = spacing::line_start(source, span);
        let (line_end, own) = spacing::line_break(source, span).unwrap_or((" ", ""));
        let follows_model = model != span && line_start.is_some();
        let indentation =
            follows_model.then(|| spacing::line_break(source, model)).flatten().map_or(own, |found| found.1);
        Self { text, line_end, indentation, start: span.start as usize, line_start }
    }

    fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    fn line(&mut self, is_indented: bool) -> &mut String {
        self.text.push_str(if self.text.is_empty() { "" } else { self.line_end });
        self.text.push_str(if is_indented { self.indentation } else { "" });
        &mut self.text
    }

    fn before_statement(&self) -> (SmallVec<[Range<usize>; 1]>, String) {
        let at = self.line_start.unwrap_or(self.start);
        (smallvec::smallvec![at..at], [&self.text, self.line_end].concat())
    }

    /// The first line has the statement's own indentation.
    fn in_place_of_statement(&self) -> String {
        self.text.trim_ascii_start().into()
    }
}
