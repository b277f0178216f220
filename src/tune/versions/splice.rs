//! Writes a specialized kernel's body as one scope, to stand before the general code.
//!
//! The scope declares its own registers and labels. Variables stay where they are, so each has one declaration.

use crate::edit::{COPY_MARK as MARK, Edit, RuleId};
use crate::ir::{Directive, DirectiveKind, Function, emit};
use crate::passes::specialize::Version;
use crate::pipeline::Pipeline;
use crate::syntax::{Module, Space};

/// The rules that optimize a copy, and the one that it is credited to.
pub struct Copier<'c> {
    pub pipeline: &'c Pipeline,
    pub rule: RuleId,
}

impl Copier<'_> {
    fn edits(&self, module: &Module, index: usize, version: &Version) -> Option<Vec<Edit>> {
        let function = Function::parse(module, &module.functions[index]).ok()?;
        let (function, history) = self.pipeline.specialize(function, version, self.rule).ok()??;
        let edits = emit(module, function, history);
        debug_assert!(edits.is_ok(), "{edits:?}");
        edits.ok()
    }
}

/// Takes back the deletion of local variables. One that the general code or a copy can do without, the other may need.
pub fn keep_variables(function: &Function, edits: &mut Vec<Edit>) {
    for Directive { kind, span, .. } in function.directives.iter().take_while(|directive| directive.before.0 == 0) {
        if let DirectiveKind::Declaration { space: Space::Local, .. } = kind {
            edits.retain(|edit| edit.range.end <= span.range().start || span.range().end <= edit.range.start);
        }
    }
}

/// The edit that inserts the copy. `None` if the kernel cannot be copied, or has a copy already.
pub fn guarded_copy(copier: &Copier, module: &Module, index: usize, version: &Version) -> Option<Edit> {
    let (source, body) = (module.source, module.functions[index].body.range());
    let has_copy = memchr::memmem::find(&source[body.clone()], MARK.as_bytes()).is_some();
    let mut edits = copier.edits(module, index, version).filter(|_| !has_copy)?;
    let function = Function::parse(module, &module.functions[index]).ok()?;
    keep_variables(&function, &mut edits);
    let fired = edits.iter().flat_map(|edit| edit.fired.iter().copied()).collect();

    let preamble = function.directives.iter().take_while(|directive| directive.before.0 == 0);
    let (mut at, mut is_past_scope) = (body.start + 1, false);
    for directive in preamble.skip(1) {
        match directive.kind {
            DirectiveKind::Open => is_past_scope = true,
            DirectiveKind::Declaration { space, .. } if !is_past_scope => {
                at = directive.span.end as usize;
                let removal = || Edit { range: directive.span.range(), ..Edit::default() };
                edits.extend((space != Space::Register).then(removal));
            }
            // The copy could not see this variable, and one of its own would double the memory.
            DirectiveKind::Declaration { space, .. } if !matches!(space, Space::Register | Space::Parameter) => {
                return None;
            }
            _ => {}
        }
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));

    let line_end = if memchr::memmem::find(&source[body.clone()], b"\r\n").is_some() { "\r\n" } else { "\n" };
    let mut copy =
        Edit { range: at..at, text: format!("{line_end}\t{MARK} {version}{line_end}\t"), fired, ..Edit::default() };
    let mut instructions = function.instructions().map(|(_, instruction)| instruction.span.start).peekable();
    let mut copied = body.start;
    for edit in edits.iter().chain([&Edit { range: body.end..body.end, ..Edit::default() }]) {
        let start = copy.text.len();
        // Each byte of a comment stays one byte, so offsets carry over.
        copy.text.extend(
            source[copied..edit.range.start].iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }),
        );
        while let Some(origin) = instructions.next_if(|&origin| (origin as usize) < edit.range.start) {
            copy.origins.extend((origin as usize).checked_sub(copied).map(|offset| ((start + offset) as u32, origin)));
        }
        let start = copy.text.len() as u32;
        copy.origins.push((start, edit.range.start as u32));
        copy.origins.extend(edit.origins.iter().map(|&(offset, origin)| (start + offset, origin)));
        copy.text += &edit.text;
        copied = edit.range.end;
    }
    Some(copy)
}
