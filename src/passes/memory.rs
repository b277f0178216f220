//! Passes that change an operand of a memory instruction. None moves, adds or removes an access.

use smallvec::SmallVec;

use crate::edit::RuleId;
use crate::ir::{InstructionId, ValueId, Valued};
use crate::isa::{Effect, Form, Modifier, Opcode, Type, Version};
use crate::peephole::{Context, Features, Input, RootPass, at};
use crate::syntax::Place;

pub const SIGNED_LOAD: RootPass = RootPass {
    name: "bits/signed-load",
    opcodes: &[Opcode::Cvt],
    accepts: |form| {
        let extends = matches!(*form.types, [Type::S32 | Type::S16, Type::S8] | [Type::S32, Type::S16]);
        (extends && form.modifiers.is_empty()).then_some(Features::NONE)
    },
    run: signed_load,
};

pub const IGNORE_SOURCE: RootPass = RootPass {
    name: "async-copy/ignore-source",
    opcodes: &[Opcode::Cp],
    accepts: |form| {
        let has_source_size = form.roles.len() == 4 + usize::from(form.mnemonic.contains("cache_hint"));
        (has_source_size && (form.has(Modifier::Ca) || form.has(Modifier::Cg))).then_some(Features::NONE)
    },
    run: ignore_source,
};

fn valued_sources(context: &Context, id: InstructionId) -> SmallVec<[Valued; 6]> {
    context.graph.function.sources(id).iter().copied().zip(context.graph.sources(id).iter().copied()).collect()
}

fn signed_load(context: &mut Context, root: InstructionId, rule: RuleId) -> bool {
    let graph = &context.graph;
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
    let Some(load) = context.producer(loaded, root).filter(is_plain_load) else { return false };
    let stem = graph[load].form.mnemonic.rsplit_once('.').map_or("", |(stem, _)| stem);
    let form = Form::lookup(format!("{stem}.{}", extension.types[1].name()).as_bytes(), graph[load].form.roles.len());
    if !context.is_used_once(loaded)
        || u32::from(result.0.width) != extension.types[0].bits()
        || form.effect != Effect::Load
    {
        return false;
    }
    if !context.graph.begin(root, rule) {
        return false;
    }
    let (address, extended) = (valued_sources(context, load), context.new_value(result.0, ValueId::NONE));
    context.graph.insert_before(load, form, &[extended], &address);
    context.graph.replace(root, Form::mov(result.0.width), &[result], &[at(1, Place::Alone, extended)]);
    context.graph.remove(load);
    true
}

fn ignore_source(context: &mut Context, root: InstructionId, rule: RuleId) -> bool {
    let mut sources = valued_sources(context, root);
    let Some(size) = sources.iter().position(|(operand, _)| operand.position == 3 && operand.width == 32) else {
        return false;
    };
    let mut conditions = SmallVec::new();
    let is_whole = selects_whole(context, context.input(root, size), sources[size - 1].0.bits, root, &mut conditions);
    if !is_whole || conditions.is_empty() || context.graph.function.platform.version < Version::new(7, 5) {
        return false;
    }
    if !context.graph.begin(root, rule) {
        return false;
    }
    let conditions: SmallVec<[Valued; 4]> =
        conditions.into_iter().map(|condition| context.at_hand(condition, root)).collect();
    let mut logic = |mnemonic: &[u8], operands: &[Valued]| {
        let result = at(0, Place::Alone, context.new_value(operands[0].0, ValueId::NONE));
        let read: SmallVec<[Valued; 2]> =
            operands.iter().zip(1..).map(|(&operand, position)| at(position, Place::Alone, operand)).collect();
        context.graph.insert_before(root, Form::lookup(mnemonic, read.len() + 1), &[result], &read);
        result
    };
    let copies = conditions[1..].iter().fold(conditions[0], |all, &one| logic(b"and.pred", &[all, one]));
    sources[size] = at(3, Place::Alone, logic(b"not.pred", &[copies]));
    context.graph.replace(root, context.graph[root].form, &[], &sources);
    true
}

/// Whether a size is `whole` if all the `conditions` that this adds hold, and otherwise zero.
fn selects_whole(
    context: &Context,
    size: Input,
    whole: u64,
    root: InstructionId,
    conditions: &mut SmallVec<[Input; 4]>,
) -> bool {
    let is_select = |&id: &InstructionId| context.graph[id].form.opcode == Opcode::Selp && conditions.len() < 4;
    let Some(select) = context.producer(context.graph.origin(size.value), root).filter(is_select) else {
        return context.known(&size).constant() == Some(whole);
    };
    let condition = context.input(select, 2);
    conditions.push(condition);
    condition.value != ValueId::NONE
        && !condition.operand.is_negated
        && context.known(&context.input(select, 1)).constant() == Some(0)
        && selects_whole(context, context.input(select, 0), whole, root, conditions)
}
