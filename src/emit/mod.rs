//! From a rewritten function to verified edits of its source.

mod layout;
mod recheck;

use smallvec::SmallVec;

use crate::Error;
use crate::edit::{Edit, RuleId};
use crate::ir::{FRESH_TYPES, Function, InstructionId, Structure};
use crate::peephole::{Event, History};
use crate::syntax::{Module, Span};

/// The edits, in order.
pub fn edits(module: &Module, function: &mut Function, mut history: History) -> Result<Vec<Edit>, Error> {
    let retype = |&(span, word, rule): &(Span, &str, RuleId)| Edit {
        range: span.range(),
        text: word.into(),
        fired: smallvec::smallvec![rule],
        supports: None,
    };
    let mut edits: Vec<Edit> = history.retyped.iter().map(retype).collect();
    if let Some(first) = history.events.first().copied() {
        edits.reserve(history.events.len() + 1);
        let prefix = unused_prefix(module, function);
        edits.extend(declare_fresh_registers(function, &prefix, first.rule));
        history.events.sort_by_key(|event| event.span.start);
        let mut next = 0;
        for events in history.events.chunk_by(|a, b| a.span == b.span) {
            let here = |index: &usize| function[InstructionId::new(*index)].span.start;
            let count = function.instruction_count();
            let start = (next..count).find(|index| here(index) >= events[0].span.start).unwrap_or(count);
            next = (start..count).find(|index| here(index) > events[0].span.start).unwrap_or(count);
            edit_statement(function, events, start..next, &prefix, &mut edits);
        }
        edits.sort_by_key(|edit| edit.range.start);
    }
    if !edits.is_empty() {
        recheck::recheck(module, function, &edits)?;
    }
    Ok(edits)
}

/// A start for register names that no name in sight has.
fn unused_prefix(module: &Module, function: &Function) -> String {
    let outline = function.outline;
    let start = outline.returns.first().map_or(outline.name.start, |result| result.span.start);
    let text = Span { start, end: outline.body.end }.text(function.source);
    // One more underscore than any name has after `%opt`.
    let underscores = |name: &[u8]| name[4..].iter().take_while(|&&byte| byte == b'_').count();
    let local = memchr::memmem::find_iter(text, b"%opt").map(|at| underscores(&text[at..]));
    let global = module.percent_names.iter().filter(|name| name.starts_with(b"%opt")).map(|name| underscores(name));
    format!("%opt{}", "_".repeat(1 + local.chain(global).max().unwrap_or(0)))
}

/// Numbers the fresh registers that are still in use, and declares them at the top of the body.
fn declare_fresh_registers(function: &mut Function, prefix: &str, rule: RuleId) -> Option<Edit> {
    let mut counts = [0; FRESH_TYPES.len()];
    let new = function.instructions().filter(|(_, instruction)| instruction.is_new);
    let written: Vec<_> =
        new.flat_map(|(id, _)| function.destinations(id)).filter_map(|operand| operand.register()).collect();
    for id in written {
        let register = &mut function.registers[id.index()];
        if let Some(kind) =
            FRESH_TYPES.iter().position(|&(ty, _)| ty == register.ty && register.name.range().is_empty())
        {
            register.number = Some(counts[kind]);
            counts[kind] += 1;
        }
    }
    let first_instruction = function.instructions().next()?.1.span.start;
    let (at, before, after) = match function.structure[1] {
        Structure::Declaration { span, .. } if span.start < first_instruction => {
            (span.start, "".into(), layout::separator(function.source, span))
        }
        _ => (
            function.outline.body.start + 1,
            layout::separator(function.source, function[InstructionId(0)].span),
            "".into(),
        ),
    };
    let declared = FRESH_TYPES.iter().zip(counts).filter(|&(_, count)| count > 0);
    let text: String = declared
        .map(|((ty, letter), count)| format!("{before}.reg .{} {prefix}{letter}<{count}>;{after}", ty.name()))
        .collect();
    (!text.is_empty()).then(|| Edit {
        range: at as usize..at as usize,
        text,
        fired: SmallVec::new(),
        supports: Some(rule),
    })
}

/// Adds the edits of one statement, in whose place `instructions` now stand.
fn edit_statement(
    function: &Function,
    events: &[Event],
    instructions: std::ops::Range<usize>,
    prefix: &str,
    edits: &mut Vec<Edit>,
) {
    let (source, span) = (function.source, events[0].span);

    let mut text = String::with_capacity(48 * instructions.len());
    let mut is_kept = false;
    for (index, id) in instructions.map(InstructionId::new).enumerate() {
        if index > 0 {
            text.push_str(&layout::separator(source, span));
        }
        is_kept = !function[id].is_new;
        if !is_kept {
            function.print(id, &layout::gap(span.text(source)), prefix, &mut text);
        }
    }
    let fired: SmallVec<_> = events.iter().filter(|event| event.has_fired).map(|event| event.rule).collect();
    let supports = fired.is_empty().then_some(events[0].rule);
    let mut pieces = match (is_kept, text.is_empty()) {
        (true, true) => return,
        (true, false) => smallvec::smallvec![span.start as usize..span.start as usize],
        (false, is_removed) => layout::code_ranges(source, span, is_removed),
    };
    let range = pieces.pop().expect("a statement has code");
    edits.extend(pieces.into_iter().map(|range| Edit {
        range,
        text: String::new(),
        fired: SmallVec::new(),
        supports: Some(events[0].rule),
    }));
    edits.push(Edit { range, text, fired, supports });
}
