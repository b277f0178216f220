//! Two f32 operations of one kind become one on both lanes of a register pair.

use smallvec::SmallVec;

use crate::analysis::{may_be_made_by, may_split_block};
use crate::edit::RuleId;
use crate::ir::{Definition, InstructionId, Operand, OperandKind, RegisterId, ValueId, Valued};
use crate::isa::{Form, Modifier, Opcode, Type};
use crate::peephole::{Context, Features, Input, RootPass, at};
use crate::semantics::Rounding;
use crate::syntax::Place;

/// How many instructions back a partner is sought.
const REACH: usize = 48;
/// How long a chain of instructions may move up with the later lane.
const HOISTED_DEPTH: u32 = 4;

pub const PAIR: RootPass = RootPass {
    name: "float/pair",
    opcodes: &[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Fma],
    accepts: |form| (*form.types == [Type::F32] && !form.has(Modifier::Sat)).then_some(Features::NONE),
    run: pair,
};

fn pair(context: &mut Context, root: InstructionId, rule: RuleId) -> bool {
    // Later targets have the instructions, but run them as two.
    let platform = context.graph.function.platform;
    if !(100..120).contains(&platform.target.number()) {
        return false;
    }
    // Partners, uses and registers are sought all around.
    context.uses.retry_after_edits();
    if !may_pair(context, root) {
        return false;
    }
    let Some((partner, place)) = find_partner(context, root) else { return false };
    let form = packed(context.graph[root].form);
    if !form.is_available(platform) {
        return false;
    }
    if !context.graph.begin(root, rule) {
        return false;
    }
    let mut lanes = SmallVec::<[[Valued; 2]; 3]>::new();
    for index in 0..context.graph.sources(root).len() {
        let (low, high) = (context.input(partner, index), context.input(root, index));
        lanes.push(if place == root {
            [context.at_hand(low, root), (high.operand, high.value)]
        } else {
            [(low.operand, low.value), hoist(context, high, partner)]
        });
    }
    let result_of = |id| (context.graph.function.destinations(id)[0], context.graph.destinations(id)[0]);
    let (low, result) = (result_of(partner), result_of(root));
    let high = context.new_value(result.0, ValueId::NONE);

    let mut compute = |form, read: &[Valued]| {
        let wide = context.new_value(Input::constant(0, 64).operand, ValueId::NONE);
        context.graph.insert_before(place, form, &[wide], read);
        wide
    };
    let mut sources = SmallVec::<[Valued; 3]>::new();
    for (lanes, position) in lanes.into_iter().zip(1..) {
        sources.push(at(position, Place::Alone, compute(Form::mov(64), &lanes.map(|lane| at(1, Place::Vector, lane)))));
    }
    let both = at(1, Place::Alone, compute(form, &sources));
    context.graph.insert_before(place, Form::mov(64), &[low, high].map(|lane| at(0, Place::Vector, lane)), &[both]);

    context.graph.remove(partner);
    context.graph.replace(root, Form::mov(32), &[result], &[at(1, Place::Alone, high)]);
    true
}

/// With its rounding spelled out, so that ptxas may not contract it.
fn packed(form: &Form) -> &'static Form {
    let rounding = match Rounding::of(form) {
        Rounding::TowardZero => "rz",
        Rounding::Down => "rm",
        Rounding::Up => "rp",
        _ => "rn",
    };
    let flush = if form.has(Modifier::Ftz) { ".ftz" } else { "" };
    Form::lookup(format!("{}.{rounding}{flush}.f32x2", form.opcode.name()).as_bytes(), form.roles.len())
}

fn may_pair(context: &mut Context, id: InstructionId) -> bool {
    let view = context.graph.view(id);
    // A vector cannot mix floats and integers.
    let is_lane = |operand: &Operand| match operand.kind {
        OperandKind::Register(register) => context.graph.function[register].ty == Type::B32,
        kind => kind == OperandKind::Constant,
    };
    let is_free = view.written.iter().chain(view.read).all(is_lane)
        && context.graph.producer(view.results[0]).is_some()
        && context.is_open(id)
        && !context.contraction.is_fragile(view.results[0]);
    let is_product = |id| match context.graph[id].form.opcode {
        Opcode::Fma => only_multiplies(context, id),
        opcode => matches!(opcode, Opcode::Mul | Opcode::Div),
    };
    let reads_product = |sources: &[ValueId]| sources.iter().any(|&it| may_be_made_by(&context.graph, it, is_product));
    // ptxas 12.9 fuses a packed product and a packed sum even if both are rounded. Literals can make an `fma` either.
    is_free
        && match view.instruction.form.opcode {
            Opcode::Add | Opcode::Sub => !reads_product(view.sources),
            Opcode::Mul => !context.has_packed_sums(),
            _ => {
                !(only_multiplies(context, id) && context.has_packed_sums()
                    || only_adds(context, id) && reads_product(view.sources))
            }
        }
}

/// Whether an `fma` adds a constant zero.
fn only_multiplies(context: &Context, id: InstructionId) -> bool {
    magnitude(context, id, 2) == Some(0.0)
}

/// Whether a factor of an `fma` is a constant 1 or -1.
fn only_adds(context: &Context, id: InstructionId) -> bool {
    (0..2).any(|index| magnitude(context, id, index) == Some(1.0))
}

fn magnitude(context: &Context, id: InstructionId, source: usize) -> Option<f32> {
    context.known(&context.input(id, source)).constant().map(|bits| f32::from_bits(bits as u32).abs())
}

/// The nearest earlier instruction that can be the low lane, and before which of the two the pair can stand.
fn find_partner(context: &mut Context, root: InstructionId) -> Option<(InstructionId, InstructionId)> {
    let mut touched = SmallVec::<[RegisterId; 64]>::new();
    let (mut later, count) = (root, context.graph.sources(root).len());
    for _ in 0..REACH {
        let function = &context.graph.function;
        let operands = function.destinations(later).iter().chain(function.sources(later));
        touched.extend(operands.filter_map(Operand::register));
        let partner = context.graph.predecessors_in_block(later).find(|&id| !context.graph.is_removed(id))?;
        later = partner;
        let are_lanes = |index| are_lanes(context, context.input(partner, index), context.input(root, index));
        if context.graph[partner].form != context.graph[root].form
            || !(0..count).all(are_lanes)
            || !may_pair(context, partner)
        {
            continue;
        }
        let result = context.graph.function.destinations(partner)[0].register()?;
        if (0..count).all(|index| can_hoist(context, context.input(root, index), partner, HOISTED_DEPTH)) {
            return Some((partner, partner));
        }
        if !touched.contains(&result) && context.graph.function.is_visible(result, root) {
            return Some((partner, root));
        }
    }
    None
}

/// Whether ptxas is likely to have two values side by side, or to broadcast one, without a move.
fn are_lanes(context: &Context, low: Input, high: Input) -> bool {
    let graph = &context.graph;
    let values = [low, high].map(|input| graph.origin(input.value));
    if values.contains(&ValueId::NONE) || values[0] == values[1] {
        return values[0] == values[1] && low.operand.bits == high.operand.bits;
    }
    let siblings = |value: ValueId| match graph.chains[value].definition {
        Definition::Instruction(id) if graph.destinations(id).iter().all(|&other| graph.width(other) == 32) => {
            graph.destinations(id)
        }
        _ => &[],
    };
    let maker = |value: ValueId| match graph.chains[value].definition {
        Definition::Instruction(id) => Some(graph[id].form),
        _ => None,
    };
    maker(values[0]) == maker(values[1]) && values.iter().all(|&value| siblings(value).len() < 2)
        || siblings(values[0]).chunks(2).any(|lanes| lanes == values)
}

fn can_hoist(context: &Context, input: Input, place: InstructionId, depth: u32) -> bool {
    let graph = &context.graph;
    let is_movable = |id: InstructionId| {
        let view = graph.view(id);
        let is_plain = |operand: &Operand| {
            matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant)
                && matches!(operand.width, 16 | 32 | 64)
        };
        id != place
            && !may_split_block(view.instruction.form)
            && view.written.iter().chain(view.read).all(is_plain)
            && context.is_open(id)
            && (0..view.sources.len()).all(|index| can_hoist(context, context.input(id, index), place, depth - 1))
    };
    already_there(context, input, place).is_some()
        || depth > 0
            && graph.chains[input.value].use_count == 1
            && graph.chains[input.value].block == context.block
            && graph.producer(input.value).is_some_and(is_movable)
}

/// Computes an input before `place`, by copies of its instructions if need be. The originals die with the root.
fn hoist(context: &mut Context, input: Input, place: InstructionId) -> Valued {
    if let Some(found) = already_there(context, input, place) {
        return found;
    }
    let id = context.graph.producer(input.value).expect("it can be hoisted");
    let read: SmallVec<[Valued; 3]> =
        (0..context.graph.sources(id).len()).map(|index| hoist(context, context.input(id, index), place)).collect();
    let originals = SmallVec::<[Operand; 2]>::from_slice(context.graph.function.destinations(id));
    let written: SmallVec<[Valued; 2]> =
        originals.into_iter().map(|operand| context.new_value(operand, ValueId::NONE)).collect();
    context.graph.insert_before(place, context.graph[id].form, &written, &read);

    let index = context.graph.destinations(id).iter().position(|&value| value == input.value).expect("it is a result");
    (Operand { kind: written[index].0.kind, ..input.operand }, written[index].1)
}

/// An operand that has the value of a later instruction's input just before `place`, in the same block.
fn already_there(context: &Context, input: Input, place: InstructionId) -> Option<Valued> {
    let graph = &context.graph;
    let is_there = |&value: &ValueId| {
        let is_defined = match graph.chains[value].definition {
            Definition::Instruction(id) => {
                graph.chains[value].block != context.block || graph.position(id) < graph.position(place)
            }
            _ => true,
        };
        let register = graph.chains[value].register;
        // A reader before `place` says nothing about what the register holds by then.
        let is_kept = !graph.chains.is_redefined(register) || graph[input.reader].span.start >= graph[place].span.start;
        is_defined
            && is_kept
            && graph.function.is_visible(register, place)
            && graph.function[register].ty == graph.function[graph.chains[input.value].register].ty
    };
    if input.value == ValueId::NONE {
        return Some((input.operand, input.value));
    }
    let origin =
        Some(graph.origin(input.value)).filter(|&origin| !graph.chains.is_redefined(graph.chains[origin].register));
    let value = [input.value].into_iter().chain(origin).find(is_there)?;
    Some((Operand { kind: OperandKind::Register(graph.chains[value].register), ..input.operand }, value))
}
