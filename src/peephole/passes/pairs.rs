//! Two f32 operations of one kind become one on both lanes of a register pair.

use smallvec::SmallVec;

use super::Pass;
use crate::analysis::may_be_made_by;
use crate::edit::RuleId;
use crate::ir::{Definition, InstructionId, Operand, OperandKind, RegisterId, ValueId, Valued};
use crate::isa::{Form, Modifier, Opcode, Type};
use crate::peephole::apply::{at, move_form};
use crate::peephole::signs::Signs;
use crate::peephole::sweep::{Halted, Input, Sweep};
use crate::semantics::Rounding;
use crate::syntax::Place;

/// How many instructions back a partner is sought.
const REACH: usize = 48;
/// How long a chain of instructions may move up with the later lane.
const HOISTED_DEPTH: u32 = 4;

pub const PAIR: Pass = Pass {
    name: "float/pair",
    opcodes: &[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Fma],
    accepts: |form| (*form.types == [Type::F32] && !form.has(Modifier::Sat)).then_some(Signs::NONE),
    run: pair,
};

fn pair(sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Halted> {
    // Later targets have the instructions, but run them as two.
    let platform = sweep.graph.function.platform;
    if !(100..120).contains(&platform.target.number()) {
        return Ok(false);
    }
    // This pass looks at uses and at registers all around, and rewrites an instruction that the sweep has passed.
    sweep.outlook.needs_rehearsal.set(true);
    if !may_pair(sweep, root) {
        return Ok(false);
    }
    let Some((partner, place)) = find_partner(sweep, root) else { return Ok(false) };
    let form = packed(sweep.graph[root].form);
    if !form.is_available(platform) {
        return Ok(false);
    }
    sweep.fire(root, rule)?;
    sweep.touch(partner, rule);
    let mut old: Vec<ValueId> = [partner, root].iter().flat_map(|&id| sweep.graph.sources(id)).copied().collect();
    let mut lanes = SmallVec::<[[Valued; 2]; 3]>::new();
    for index in 0..sweep.graph.sources(root).len() {
        let (low, high) = (sweep.input(partner, index), sweep.input(root, index));
        lanes.push(if place == root {
            [sweep.at_hand(low, root, rule), (high.operand, high.value)]
        } else {
            [(low.operand, low.value), hoist(sweep, high, partner)]
        });
    }
    let result_of = |id| (sweep.graph.function.destinations(id)[0], sweep.graph.destinations(id)[0]);
    let (low, result) = (result_of(partner), result_of(root));
    let high = sweep.graph.fresh(result.0);

    let mut compute = |form, read: &[Valued]| {
        let wide = sweep.graph.fresh(Input::constant(0, 64).operand);
        sweep.insert(place, form, &[wide], read);
        wide
    };
    let mut sources = SmallVec::<[Valued; 3]>::new();
    for (lanes, position) in lanes.into_iter().zip(1..) {
        sources.push(at(position, Place::Alone, compute(move_form(64), &lanes.map(|lane| at(1, Place::Vector, lane)))));
    }
    let both = at(1, Place::Alone, compute(form, &sources));
    sweep.insert(place, move_form(64), &[low, high].map(|lane| at(0, Place::Vector, lane)), &[both]);

    sweep.graph.remove(partner);
    sweep.graph.replace(root, move_form(32), &[result], &[at(1, Place::Alone, high)]);
    sweep.release(&mut old, &[], rule);
    Ok(true)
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

fn may_pair(sweep: &mut Sweep, id: InstructionId) -> bool {
    let view = sweep.graph.view(id);
    // A vector cannot mix floats and integers.
    let is_lane = |operand: &Operand| match operand.kind {
        OperandKind::Register(register) => sweep.graph.function[register].ty == Type::B32,
        kind => kind == OperandKind::Constant,
    };
    let is_free = view.written.iter().chain(view.read).all(is_lane)
        && sweep.graph.producer(view.results[0]).is_some()
        && sweep.is_open(id)
        && !sweep.contraction.is_fragile(view.results[0]);
    let multiplies = |id| matches!(sweep.graph[id].form.opcode, Opcode::Mul | Opcode::Div);
    // ptxas 12.9 fuses a packed product and a packed sum even if both are rounded.
    is_free
        && match view.instruction.form.opcode {
            Opcode::Add | Opcode::Sub => {
                !view.sources.iter().any(|&source| may_be_made_by(&sweep.graph, source, multiplies))
            }
            Opcode::Mul => !*sweep.has_packed_sums.get_or_insert_with(|| {
                let is_packed_sum =
                    |form: &Form| matches!(form.opcode, Opcode::Add | Opcode::Sub) && form.types.contains(&Type::F32x2);
                sweep.graph.function.instructions().any(|(_, other)| is_packed_sum(other.form) && !other.is_new)
            }),
            _ => true,
        }
}

/// The nearest earlier instruction that can be the low lane, and before which of the two the pair can stand.
fn find_partner(sweep: &mut Sweep, root: InstructionId) -> Option<(InstructionId, InstructionId)> {
    let mut touched = SmallVec::<[RegisterId; 64]>::new();
    let (mut later, count) = (root, sweep.graph.sources(root).len());
    for _ in 0..REACH {
        let function = &sweep.graph.function;
        let operands = function.destinations(later).iter().chain(function.sources(later));
        touched.extend(operands.filter_map(Operand::register));
        let partner = sweep.graph.before(later)?;
        later = partner;
        let are_lanes = |index| are_lanes(sweep, sweep.input(partner, index), sweep.input(root, index));
        if sweep.graph[partner].form != sweep.graph[root].form
            || !(0..count).all(are_lanes)
            || !may_pair(sweep, partner)
        {
            continue;
        }
        let result = sweep.graph.function.destinations(partner)[0].register()?;
        if (0..count).all(|index| can_hoist(sweep, sweep.input(root, index), partner, HOISTED_DEPTH)) {
            return Some((partner, partner));
        }
        if !touched.contains(&result) && sweep.graph.function.is_visible(result, root) {
            return Some((partner, root));
        }
    }
    None
}

/// Whether ptxas is likely to have two values side by side, or to broadcast one, without a move.
fn are_lanes(sweep: &Sweep, low: Input, high: Input) -> bool {
    let graph = &sweep.graph;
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

fn can_hoist(sweep: &Sweep, input: Input, place: InstructionId, depth: u32) -> bool {
    let graph = &sweep.graph;
    let is_movable = |id: InstructionId| {
        let view = graph.view(id);
        let is_plain = |operand: &Operand| {
            matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant)
                && matches!(operand.width, 16 | 32 | 64)
        };
        id != place
            && view.written.iter().chain(view.read).all(is_plain)
            && sweep.is_open(id)
            && (0..view.sources.len()).all(|index| can_hoist(sweep, sweep.input(id, index), place, depth - 1))
    };
    already_there(sweep, input, place).is_some()
        || depth > 0
            && graph.chains[input.value].use_count == 1
            && graph.chains[input.value].block == sweep.block
            && graph.producer(input.value).is_some_and(is_movable)
}

/// Computes an input before `place`, by copies of its instructions if need be. The originals die with the root.
fn hoist(sweep: &mut Sweep, input: Input, place: InstructionId) -> Valued {
    if let Some(found) = already_there(sweep, input, place) {
        return found;
    }
    let id = sweep.graph.producer(input.value).expect("it can be hoisted");
    let read: SmallVec<[Valued; 3]> =
        (0..sweep.graph.sources(id).len()).map(|index| hoist(sweep, sweep.input(id, index), place)).collect();
    let originals = SmallVec::<[Operand; 2]>::from_slice(sweep.graph.function.destinations(id));
    let written: SmallVec<[Valued; 2]> = originals.into_iter().map(|operand| sweep.graph.fresh(operand)).collect();
    sweep.insert(place, sweep.graph[id].form, &written, &read);

    let index = sweep.graph.destinations(id).iter().position(|&value| value == input.value).expect("it is a result");
    (Operand { kind: written[index].0.kind, ..input.operand }, written[index].1)
}

/// An operand that has the value of a later instruction's input just before `place`, in the same block.
fn already_there(sweep: &Sweep, input: Input, place: InstructionId) -> Option<Valued> {
    let graph = &sweep.graph;
    let is_there = |&value: &ValueId| {
        let is_defined = match graph.chains[value].definition {
            Definition::Instruction(id) => {
                graph.chains[value].block != sweep.block || graph[id].span.start < graph[place].span.start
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
