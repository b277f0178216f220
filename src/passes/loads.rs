//! Merges guarded loads from one address. ptxas merges only those without a guard.

use super::Pass;
use crate::edit::RuleId;
use crate::ir::{Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Modifier, Opcode};
use crate::peephole::Context;
use crate::syntax::Place;

pub const REPEATED_LOAD: Pass = Pass { name: "address/repeated-load", run };

/// How many guarded loads, and how many instructions, may lie between the two.
const MOST_LOADS: usize = 32;
const MOST_DISTANCE: u32 = 256;

fn run(context: &mut Context, rule: RuleId) {
    let graph = &context.graph;
    let guarded = graph.function.instructions().filter(|(_, instruction)| instruction.is_guarded);
    let (mut firsts, mut repeats) = (Vec::new(), Vec::new());
    for id in guarded.map(|(id, _)| id).filter(|&id| is_plain_load(context, id)) {
        match firsts.iter().rev().take(MOST_LOADS).find(|&&first| is_repeat(graph, first, id)) {
            Some(&first) => repeats.push((first, id)),
            None => firsts.push(id),
        }
    }
    if repeats.is_empty() {
        return;
    }
    let is_sensitive = feeds_protected_code(context);
    let may_merge = |id| !graph.destinations(id).iter().any(|value| is_sensitive[value.index()]);
    repeats.retain(|&(first, repeat)| may_merge(first) && may_merge(repeat));
    let defaults: Vec<_> = repeats.iter().map(|&(first, repeat)| share_defaults(graph, first, repeat)).collect();
    for ((first, repeat), shares_defaults) in repeats.into_iter().zip(defaults) {
        if context.graph.begin(repeat, rule) {
            merge(context, first, repeat, shares_defaults);
        }
    }
}

fn is_plain_load(context: &Context, id: InstructionId) -> bool {
    let (graph, form) = (&context.graph, context.graph[id].form);
    form.opcode == Opcode::Ld
        && form.effect == Effect::Load
        && !form.has(Modifier::Local)
        && !form.has(Modifier::Param)
        && graph.function.destinations(id).iter().all(|it| it.register().is_some() && (16..=64).contains(&it.width))
        && context.is_open(id)
        && context.contraction.may_reshape(id)
}

fn is_repeat(graph: &Graph, first: InstructionId, later: InstructionId) -> bool {
    // A cache policy changes no result, so only the address counts.
    let address = |id| {
        let parts = graph.function.sources(id).iter().zip(graph.sources(id));
        parts.filter(|(operand, _)| operand.place == Place::Address).map(|(operand, &value)| match operand.kind {
            OperandKind::Register(_) => (None, graph.origin(value), operand.bits),
            kind => (Some(kind), value, operand.bits),
        })
    };
    let guard = |id| graph.guard_condition(id).map(|(value, is_negated)| (graph.origin(value), is_negated));
    let widths = |id| graph.function.destinations(id).iter().map(|operand| operand.width);
    let keeps_memory = |id| matches!(graph[InstructionId(id)].form.effect, Effect::Pure | Effect::Load);
    graph[first].form == graph[later].form
        && address(first).eq(address(later))
        && guard(first) == guard(later)
        && widths(first).eq(widths(later))
        && graph.cfg.block_of(first) == graph.cfg.block_of(later)
        && later.0 - first.0 <= MOST_DISTANCE
        && (first.0..later.0).all(keeps_memory)
}

/// By value. If ptxas saw that two of these are one, it might share a product, and so fuse otherwise.
pub(super) fn feeds_protected_code(context: &Context) -> Vec<bool> {
    let (graph, contraction) = (&context.graph, &context.contraction);
    let values = (0..graph.chains.value_count()).map(ValueId::new);
    let mut worklist: Vec<_> = values.filter(|&value| contraction.is_fragile(value)).collect();
    worklist.extend(contraction.locked());
    let mut feeds = vec![false; graph.chains.value_count()];
    while let Some(value) = worklist.pop() {
        if value != ValueId::NONE && !std::mem::replace(&mut feeds[value.index()], true) {
            worklist.extend(graph.inputs(value, |_| true));
        }
    }
    feeds
}

/// Whether the registers of both hold the same where the guard is false.
fn share_defaults(graph: &Graph, first: InstructionId, repeat: InstructionId) -> bool {
    let default = |&result: &ValueId| {
        let value = graph.origin(graph.chains[result].overwritten);
        let copy = graph
            .producer(value)
            .filter(|&id| graph[id].form.opcode == Opcode::Mov && graph.destinations(id).len() == 1);
        match copy.map(|id| graph.function.sources(id)) {
            Some(&[Operand { kind: OperandKind::Constant, bits, .. }]) => Ok(bits),
            _ => Err(value),
        }
    };
    let mut pairs = graph.destinations(first).iter().map(default).zip(graph.destinations(repeat).iter().map(default));
    pairs.all(|(one, other)| one == other && one != Err(ValueId::NONE))
}

fn merge(context: &mut Context, first: InstructionId, repeat: InstructionId, shares_defaults: bool) {
    let editor = &mut context.graph;
    let guard = editor.function.guard(repeat).copied().filter(|_| !shares_defaults);
    for place in 0..editor.destinations(repeat).len() {
        let [loaded, result] = [first, repeat].map(|id| editor.function.destinations(id)[place]);
        // The first register may be overwritten meanwhile.
        let saved = editor.new_register(loaded);
        editor.after(first).copy(saved, loaded);
        let mut code = editor.before(repeat);
        guard.inspect(|&guard| _ = code.when(guard));
        code.copy(result, saved);
    }
    editor.delete(repeat);
}
