//! Turns the divisions by a power of two that the guard has tested into shifts and masks.

use rustc_hash::FxHashSet;

use crate::edit::RuleId;
use crate::ir::{Graph, InstructionId, Operand, RegisterId, ValueId};
use crate::isa::Opcode;
use crate::peephole::Context;

/// How many copies and changes of width may lie between the guard and a division.
const DEPTH: usize = 12;

/// The integer divisions and remainders of 32 bits or more.
pub(super) fn divisions<'g>(graph: &'g Graph) -> impl Iterator<Item = InstructionId> + 'g {
    let is_wide = |&id: &InstructionId| !graph[id].form.has_float && graph[id].form.types[0].bits() >= 32;
    graph.with_opcodes([Opcode::Div, Opcode::Rem]).filter(is_wide)
}

/// `powers` are the guard's registers with the low words.
pub(super) fn shift(context: &mut Context, powers: &FxHashSet<RegisterId>, rule: RuleId) {
    let mut found = Vec::new();
    for id in divisions(&context.graph).collect::<Vec<_>>() {
        if is_power(&context.graph, context.graph.sources(id)[1], powers)
            && context.is_open(id)
            && context.contraction.may_reshape(id)
            && context.seek(id)
        {
            let is_signed = context.graph[id].form.types[0].is_signed();
            found.push((id, is_signed && context.known(&context.input(id, 0)).signed.0 < 0));
        }
    }
    for (id, may_be_negative) in found {
        if context.graph.begin(id, rule) {
            replace(context, id, may_be_negative);
        }
    }
}

fn is_power(graph: &Graph, divisor: ValueId, powers: &FxHashSet<RegisterId>) -> bool {
    let keeps_number = |&id: &InstructionId| {
        let (view, form) = (graph.view(id), graph[id].form);
        matches!(form.opcode, Opcode::Mov | Opcode::Cvt)
            && !form.has_float
            && (view.written.len(), view.read.len()) == (1, 1)
            && form.types.iter().all(|ty| ty.bits() >= 32)
    };
    let source = |&value: &ValueId| Some(graph.sources(graph.producer(value).filter(keeps_number)?)[0]);
    let mut chain = std::iter::successors(Some(divisor), source).take(DEPTH);
    chain.any(|value| value != ValueId::NONE && powers.contains(&graph.chains[value].register))
}

fn replace(context: &mut Context, id: InstructionId, may_be_negative: bool) {
    let editor = &mut context.graph;
    let (form, result) = (editor[id].form, editor.function.destinations(id)[0]);
    let ([x, y], guard) = ([0, 1].map(|index| editor.function.sources(id)[index]), editor.function.guard(id).copied());
    let (bits, mut code) = (form.types[0].bits(), editor.before(id));
    let low = if bits == 64 { code.compute("cvt.u32.u64", &[y]) } else { y };
    let low_mask = code.compute("add.s32", &[low, Operand::constant(u64::MAX, 32)]);
    let count = code.compute("popc.b32", &[low_mask]);
    let mask = if bits == 64 { code.compute("cvt.u64.u32", &[low_mask]) } else { low_mask };
    let (and, shift) = (format!("and.b{bits}"), format!("shr.{}{bits}", if may_be_negative { 's' } else { 'u' }));
    // The bias rounds a negative dividend toward zero.
    let bias = may_be_negative.then(|| {
        let sign = code.compute(&shift, &[x, Operand::constant((bits - 1).into(), 32)]);
        code.compute(&and, &[sign, mask])
    });
    let biased = bias.map_or(x, |bias| code.compute(&format!("add.s{bits}"), &[x, bias]));
    let value = match form.opcode {
        Opcode::Div => code.compute(&shift, &[biased, count]),
        _ => {
            let rest = code.compute(&and, &[biased, mask]);
            bias.map_or(rest, |bias| code.compute(&format!("sub.s{bits}"), &[rest, bias]))
        }
    };
    guard.inspect(|&guard| _ = code.when(guard));
    code.copy(result, value);
    editor.delete(id);
}
