//! Names and declares the registers that rules made.

use smallvec::SmallVec;

use super::print::NEW_TYPES;
use super::spacing;
use crate::edit::{Edit, RuleId};
use crate::ir::{DirectiveKind, Function, InstructionId, with_room};
use crate::syntax::Module;

/// `opt_`, with one more underscore than any name in sight has after `%opt` or `$opt`.
pub fn unused_prefix(module: &Module, function: &Function) -> String {
    let declared = function.visibility[1..].iter().map(|visible| visible.start);
    let labels = function.labels.iter().map(|label| label.name).filter(|name| !name.range().is_empty());
    let signatures = function.directives.iter().filter(|it| it.kind == DirectiveKind::CallSignature).map(|it| it.span);
    let starts = declared.chain(labels.chain(signatures).map(|name| name.start));
    let names = starts.map(|start| &function.source[start as usize..]).chain(module.reserved_names.iter().copied());
    let names = names.filter(|name| matches!(name, [b'%' | b'$', b'o', b'p', b't', ..]));
    let underscores = names.map(|name| name[4..].iter().take_while(|&&byte| byte == b'_').count());
    format!("opt{}", "_".repeat(1 + underscores.max().unwrap_or(0)))
}

/// Numbers the new registers that are still in use, and declares them at the top of the body.
pub fn declare_new_registers(
    function: &mut Function,
    written: &[InstructionId],
    prefix: &str,
    rule: RuleId,
) -> Option<Edit> {
    let mut counts = [0; NEW_TYPES.len()];
    let new = written.iter().filter(|&&id| function[id].is_new());
    let results = new.flat_map(|&id| function.destinations(id)).filter_map(|operand| operand.register());
    for id in with_room(written.len(), results.filter(|&register| function.is_new_register(register))) {
        let register = &mut function.registers[id.index()];
        if let (None, Some(kind)) = (register.number, NEW_TYPES.iter().position(|&(ty, _)| ty == register.ty)) {
            register.number = Some(counts[kind]);
            counts[kind] += 1;
        }
    }
    let (first_instruction, second) = (function.instructions().next()?.1, function.directives[1]);
    let starts_with_declaration = matches!(second.kind, DirectiveKind::Declaration { .. })
        && second.span.start == second.anchor
        && second.anchor < first_instruction.anchor;
    let (at, before, after) = if starts_with_declaration {
        (second.anchor, "".into(), spacing::separator(function.source, second.span))
    } else {
        (function.outline.body.start + 1, spacing::separator(function.source, first_instruction.span), "".into())
    };
    let declared = NEW_TYPES.iter().zip(counts).filter(|&(_, count)| count > 0);
    let text: String = declared
        .map(|((ty, letter), count)| format!("{before}.reg .{} %{prefix}{letter}<{count}>;{after}", ty.name()))
        .collect();
    let range = at as usize..at as usize;
    (!text.is_empty()).then(|| Edit { range, text, fired: SmallVec::new(), supports: Some(rule), origins: Vec::new() })
}
