//! Passes that change an operand of a memory instruction. None moves, adds or removes an access.

use smallvec::SmallVec;

use super::Pass;
use crate::edit::RuleId;
use crate::ir::{InstructionId, ValueId, Valued};
use crate::isa::{Effect, Form, Modifier, Opcode, Type, Version};
use crate::peephole::apply::{at, move_form};
use crate::peephole::signs::Signs;
use crate::peephole::sweep::{Halted, Input, Sweep};
use crate::syntax::Place;

pub const SIGNED_LOAD: Pass = Pass {
    name: "bits/signed-load",
    opcodes: &[Opcode::Cvt],
    accepts: |form| {
        let extends = matches!(*form.types, [Type::S32 | Type::S16, Type::S8] | [Type::S32, Type::S16]);
        (extends && form.modifiers.is_empty()).then_some(Signs::NONE)
    },
    run: signed_load,
};

pub const IGNORE_SOURCE: Pass = Pass {
    name: "async-copy/ignore-source",
    opcodes: &[Opcode::Cp],
    accepts: |form| {
        let has_source_size = form.roles.len() == 4 + usize::from(form.mnemonic.contains("cache_hint"));
        (has_source_size && (form.has(Modifier::Ca) || form.has(Modifier::Cg))).then_some(Signs::NONE)
    },
    run: ignore_source,
};

fn valued_sources(sweep: &Sweep, id: InstructionId) -> SmallVec<[Valued; 6]> {
    sweep.graph.function.sources(id).iter().copied().zip(sweep.graph.sources(id).iter().copied()).collect()
}

fn signed_load(sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Halted> {
    let graph = &sweep.graph;
    let (loaded, extension) = (graph.sources(root)[0], graph[root].form);
    let result = (graph.function.destinations(root)[0], graph.destinations(root)[0]);
    let is_plain_load = |&id: &InstructionId| {
        let form = graph[id].form;
        let has_type = matches!(*form.types, [ty] if ty.bits() == extension.types[1].bits() && !ty.is_float());
        form.opcode == Opcode::Ld
            && form.effect == Effect::Load
            && has_type
            && !graph[id].is_guarded
            && graph.destinations(id).len() == 1
    };
    let Some(load) = sweep.producer(loaded, root).filter(is_plain_load) else { return Ok(false) };
    let stem = graph[load].form.mnemonic.rsplit_once('.').map_or("", |(stem, _)| stem);
    let form = Form::lookup(format!("{stem}.{}", extension.types[1].name()).as_bytes(), graph[load].form.roles.len());
    if !sweep.outlook.is_used_once(graph, loaded)
        || u32::from(result.0.width) != extension.types[0].bits()
        || form.effect != Effect::Load
    {
        return Ok(false);
    }
    sweep.fire(root, rule)?;
    let (address, extended) = (valued_sources(sweep, load), sweep.graph.fresh(result.0));
    sweep.insert(load, form, &[extended], &address);
    sweep.graph.replace(root, move_form(result.0.width), &[result], &[at(1, Place::Alone, extended)]);
    sweep.release(&mut vec![loaded], &[load], rule);
    Ok(true)
}

fn ignore_source(sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Halted> {
    let mut sources = valued_sources(sweep, root);
    let Some(size) = sources.iter().position(|(operand, _)| operand.position == 3 && operand.width == 32) else {
        return Ok(false);
    };
    let mut conditions = SmallVec::new();
    let is_whole = selects_whole(sweep, sweep.input(root, size), sources[size - 1].0.bits, root, &mut conditions);
    if !is_whole || conditions.is_empty() || sweep.graph.function.platform.version < Version::new(7, 5) {
        return Ok(false);
    }
    sweep.fire(root, rule)?;
    let conditions: SmallVec<[Valued; 4]> =
        conditions.into_iter().map(|condition| sweep.at_hand(condition, root, rule)).collect();
    let mut logic = |mnemonic: &[u8], operands: &[Valued]| {
        let result = at(0, Place::Alone, sweep.graph.fresh(operands[0].0));
        let read: SmallVec<[Valued; 2]> =
            operands.iter().zip(1..).map(|(&operand, position)| at(position, Place::Alone, operand)).collect();
        sweep.insert(root, Form::lookup(mnemonic, read.len() + 1), &[result], &read);
        result
    };
    let copies = conditions[1..].iter().fold(conditions[0], |all, &one| logic(b"and.pred", &[all, one]));
    let mut old: Vec<ValueId> = sources.iter().map(|&(_, value)| value).collect();
    sources[size] = at(3, Place::Alone, logic(b"not.pred", &[copies]));
    sweep.graph.replace(root, sweep.graph[root].form, &[], &sources);
    sweep.release(&mut old, &[], rule);
    Ok(true)
}

/// Whether a size is `whole` if all the `conditions` that this adds hold, and otherwise zero.
fn selects_whole(
    sweep: &Sweep,
    size: Input,
    whole: u64,
    root: InstructionId,
    conditions: &mut SmallVec<[Input; 4]>,
) -> bool {
    let is_select = |&id: &InstructionId| sweep.graph[id].form.opcode == Opcode::Selp && conditions.len() < 4;
    let Some(select) = sweep.producer(sweep.graph.origin(size.value), root).filter(is_select) else {
        return sweep.known(&size).constant() == Some(whole);
    };
    let condition = sweep.input(select, 2);
    conditions.push(condition);
    condition.value != ValueId::NONE
        && !condition.operand.is_negated
        && sweep.known(&sweep.input(select, 1)).constant() == Some(0)
        && selects_whole(sweep, sweep.input(select, 0), whole, root, conditions)
}
