//! The instructions whose result is made of table entries: the top of a tree of selects, a pack of four bytes, and a
//! pair of halves.

use super::field::{Field, Fields, Table, is_nan, table_load};
use crate::ir::{Graph, Instruction, InstructionId, OperandKind, ValueId};
use crate::isa::{Effect, Form, Opcode, Type};
use crate::peephole::{Context, Input};
use crate::semantics::{Concrete, Format, Word, evaluate};

/// How many instructions a byte is followed through.
const PACK_DEPTH: usize = 8;

pub struct Root {
    pub id: InstructionId,
    /// For each byte of the result, a field and which byte of its entries.
    pub bytes: [(Field, u32); 4],
    /// Whether the result is two 16-bit entries.
    pub is_pair: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Tree,
    Pack,
    /// Two halves that are packed.
    Pair,
    /// Two f32 that are rounded to halves.
    RoundedPair,
}

/// A quick test that nearly all other instructions fail.
#[inline]
pub fn is_candidate(context: &Context, id: InstructionId, instruction: &Instruction) -> bool {
    use Opcode::*;
    match instruction.form.opcode {
        Selp | Prmt | Or => kind(context, id).is_some(),
        Mov | Cvt => instruction.source_count == 2 && kind(context, id).is_some(),
        _ => false,
    }
}

fn kind(context: &Context, id: InstructionId) -> Option<Kind> {
    let (graph, form) = (&context.graph, context.graph[id].form);
    let (&[result], Effect::Pure) = (graph.destinations(id), form.effect) else { return None };
    let is_lane = |&value: &ValueId| is_small_float(graph, value);
    let is_entry = |byte| trace_byte(context, id, byte).last().is_some_and(|(it, _)| may_be_entry(context, it.value));
    match (form.opcode, graph.width(result)) {
        (Opcode::Selp, 16 | 32) => is_tree(graph, id).then_some(Kind::Tree),
        (Opcode::Prmt | Opcode::Or, 32) => (0..4).all(is_entry).then_some(Kind::Pack),
        (Opcode::Mov, 32) => graph.sources(id).iter().all(is_lane).then_some(Kind::Pair),
        (Opcode::Cvt, 32) if matches!(*form.types, [Type::F16x2 | Type::Bf16x2, Type::F32]) => {
            graph.sources(id).iter().all(is_lane).then_some(Kind::RoundedPair)
        }
        _ => None,
    }
}

fn producing_form(graph: &Graph, value: ValueId) -> Option<&'static Form> {
    graph.producer(graph.origin(value)).map(|id| graph[id].form)
}

/// Whether a select chooses another's result, by a test of integers.
fn is_tree(graph: &Graph, select: InstructionId) -> bool {
    let form = |place: usize| producing_form(graph, graph.sources(select)[place]);
    (0..2).any(|place| form(place).is_some_and(|form| form.opcode == Opcode::Selp))
        && form(2).is_some_and(|form| !form.has_float)
}

/// Whether a float is a converted integer or the result of a tree, perhaps rounded.
fn is_small_float(graph: &Graph, mut value: ValueId) -> bool {
    for _ in 0..2 {
        let Some(id) = graph.producer(graph.origin(value)) else { break };
        match (graph[id].form.opcode, &*graph[id].form.types) {
            (Opcode::Selp, _) => return is_tree(graph, id),
            (Opcode::Cvt, &[to, from]) if !from.is_float() => return to.is_float(),
            (Opcode::Cvt, _) => value = graph.sources(id)[0],
            _ => break,
        }
    }
    false
}

fn may_be_entry(context: &Context, value: ValueId) -> bool {
    use Opcode::*;
    let is_narrow = || {
        let (least, greatest) = context.facts.of_value(value).signed;
        greatest.abs_diff(least) <= u16::MAX.into()
    };
    let extends_sign = |form: &Form| matches!(form.opcode, Shr | Szext | Bfe) && form.types[0].is_signed();
    match producing_form(&context.graph, value) {
        Some(form) => {
            form.opcode == Selp || (matches!(form.opcode, Add | Sub | Mul | Mad) || extends_sign(form)) && is_narrow()
        }
        None => table_load(context, value).is_some(),
    }
}

/// The operand, and the byte of it, that an instruction moves to a byte of its result.
fn moved_byte(context: &Context, id: InstructionId, byte: u32) -> Option<(Input, u32)> {
    let (view, form) = (context.graph.view(id), context.graph[id].form);
    let literal = |place: usize| (view.read[place].kind == OperandKind::Constant).then_some(view.read[place].bits);
    let is_zero = |place: usize| context.known(&context.input(id, place)).zeros >> (8 * byte) & 0xff == 0xff;
    if view.results.len() != 1 || form.has_float || !form.modifiers.is_empty() || view.instruction.is_irregular {
        return None;
    }
    let (place, byte) = match (form.opcode, view.read.len()) {
        (Opcode::Prmt, 3) => {
            let choice = (literal(2)? >> (4 * byte) & 15) as u32;
            (choice < 8).then_some((choice as usize / 4, choice % 4))?
        }
        (Opcode::Or, 2) => ((0..2).find(|&place| is_zero(1 - place))?, byte),
        (Opcode::And, 2) if literal(1)? >> (8 * byte) & 0xff == 0xff => (0, byte),
        (Opcode::Shl, 2) if literal(1)? % 8 == 0 => (0, byte.checked_sub(u32::try_from(literal(1)? / 8).ok()?)?),
        (Opcode::Cvt, 1) if form.types.iter().all(|ty| 8 * byte < ty.bits()) => (0, byte),
        (Opcode::Mov, 1) => (0, byte),
        _ => return None,
    };
    Some((context.input(id, place), byte))
        .filter(|(input, _)| input.value != ValueId::NONE && input.operand.width <= 32)
}

/// Follows a byte of an instruction's result back to where it is computed. Gives each operand on the way.
fn trace_byte(context: &Context, id: InstructionId, byte: u32) -> impl Iterator<Item = (Input, u32)> {
    let earlier = |&(input, byte): &(Input, u32)| {
        moved_byte(context, context.graph.producer(input.value).filter(|&id| context.is_open(id))?, byte)
    };
    std::iter::successors(moved_byte(context, id, byte), earlier).take(PACK_DEPTH)
}

impl Root {
    pub fn at(fields: &mut Fields, id: InstructionId) -> Option<Self> {
        let (context, graph) = (fields.context, &fields.context.graph);
        let value = graph.destinations(id)[0];
        let is_free = context.contraction.may_reshape(id) && !context.contraction.is_fragile(value);
        if fields.tabulated.contains(&id) || fields.producer(value).is_none() || graph.chains[value].use_count == 0 {
            return None;
        }
        let kind = kind(context, id).filter(|_| is_free)?;
        let pair = |low: Field, high: Field| [(low, 0), (low, 1), (high, 0), (high, 1)];
        let bytes = match kind {
            Kind::Tree => {
                let field =
                    fields.computed(Input { operand: graph.function.destinations(id)[0], value, reader: id })?;
                [0, 1, 2, 3].map(|byte| (field, byte % (graph.width(value) / 8)))
            }
            Kind::Pack => {
                let mut entry = |byte| {
                    let (input, byte) = trace_byte(context, id, byte).last()?;
                    let loaded = fields.loaded(input.value).filter(|_| byte == 0);
                    Some((loaded.or_else(|| fields.computed(input))?, byte))
                };
                let bytes = [entry(0)?, entry(1)?, entry(2)?, entry(3)?];
                fields.tabulated.extend((0..4).flat_map(|byte| trace_byte(context, id, byte)).map(|(it, _)| it.reader));
                bytes
            }
            Kind::Pair => pair(fields.computed(context.input(id, 0))?, fields.computed(context.input(id, 1))?),
            Kind::RoundedPair => {
                let mut lane = |place| rounded(fields.computed(context.input(id, place))?, graph[id].form);
                pair(lane(1)?, lane(0)?)
            }
        };
        Some(Self { id, bytes, is_pair: matches!(kind, Kind::Pair | Kind::RoundedPair) })
    }

    pub fn loads(&self) -> impl Iterator<Item = InstructionId> {
        let load =
            |(field, _): &(Field, u32)| if let Table::Memory { load, .. } = field.table { Some(load) } else { None };
        self.bytes.iter().filter_map(load)
    }
}

/// What a conversion to a pair of halves makes of each entry.
fn rounded(field: Field, form: &Form) -> Option<Field> {
    let Table::Constant(mut entries) = field.table else { return None };
    for entry in &mut entries {
        let word = Word::new((*entry).into(), 32);
        let pair = evaluate(&mut Concrete::default(), form, &[word, word], &[32])?[0];
        *entry = (!is_nan(word.bits, Format::F32)).then_some(pair.bits as u32 & 0xffff)?;
    }
    Some(Field { table: Table::Constant(entries), ..field })
}
