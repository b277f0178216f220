//! What the uses of each value can see of it, found on request by following its use lists.

use std::cell::Cell;

use smallvec::{SmallVec, smallvec};

use crate::ir::{Definition, Graph, InstructionId, Operand, User, Value, ValueId, View, filled};
use crate::isa::{Effect, Form, Modifier, Opcode, Type};
use crate::semantics::{Rounding, mask};
use crate::syntax::Place;

/// A difference between two f32 values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoredFloatClass {
    /// Between a subnormal and the zero of its sign.
    Subnormals,
    /// Between +0 and -0.
    ZeroSign,
    /// Between two NaNs.
    NanPayload,
}

const SUBNORMALS: u8 = 1 << IgnoredFloatClass::Subnormals as u8;
const ZERO_SIGN: u8 = 1 << IgnoredFloatClass::ZeroSign as u8;
const NAN_PAYLOAD: u8 = 1 << IgnoredFloatClass::NanPayload as u8;
const FLOAT_CLASSES: u8 = SUBNORMALS | ZERO_SIGN | NAN_PAYLOAD;

/// How many copies, and how many users of each, are searched for a conversion.
const CONVERSION_DEPTH: u32 = 3;
const CONVERSION_USERS: u32 = 16;

/// The bits that uses can see, and the differences between floats that they can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(Rust, packed)]
pub(super) struct Seen {
    pub bits: u64,
    pub floats: u8,
}

impl Seen {
    pub const ALL: Self = Self { bits: u64::MAX, floats: u8::MAX };

    fn or(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, floats: self.floats | other.floats }
    }
}

/// What the uses of one value can see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Demanded {
    pub bits: u64,
    floats: u8,
    /// Whether the value is no newer than the analysis.
    pub is_current: bool,
}

impl Demanded {
    pub fn ignores(self, class: IgnoredFloatClass) -> bool {
        self.floats >> class as u8 & 1 == 0
    }
}

/// The default one demands everything.
#[derive(Default)]
pub struct Demand {
    /// By value, once it has been asked for.
    seen: Vec<Cell<Option<Seen>>>,
}

impl Demand {
    pub fn new(graph: &Graph) -> Self {
        Self { seen: filled(Cell::new(None), graph.chains.value_count()) }
    }

    /// Brings the analysis up to date after a commit. What rests on none of the `changed` values' uses still holds.
    pub fn update(&mut self, graph: &Graph, mut changed: Vec<ValueId>) {
        self.seen.resize(graph.chains.value_count(), Cell::new(None));
        while let Some(value) = changed.pop() {
            let was_found = self.seen[value.index()].take().is_some();
            if let (true, Definition::Instruction(id)) = (was_found, graph.chains[value].definition) {
                changed.extend(graph.sources(id).iter().chain(graph.destinations(id)));
            }
        }
        if cfg!(debug_assertions) {
            let (fresh, values) = (Self::new(graph), (1..self.seen.len()).map(ValueId::new));
            let mut kept = values.filter(|&value| self.known(value).is_ok() && graph.chains[value].use_count > 0);
            assert!(kept.all(|value| self.of(graph, value) == fresh.of(graph, value)), "demanded bits are out of date");
        }
    }

    /// A value that is newer than the analysis has everything demanded.
    #[inline]
    pub fn of(&self, graph: &Graph, value: ValueId) -> Demanded {
        let Seen { bits, floats } = self.known(value).unwrap_or_else(|_| self.find(graph, value));
        let is_current = value.index() < self.seen.len();
        Demanded { bits: bits & mask(graph.width(value)), floats: floats & FLOAT_CLASSES, is_current }
    }

    /// Fails with the value, if that is yet to be found.
    #[inline]
    fn known(&self, value: ValueId) -> Result<Seen, ValueId> {
        self.seen.get(value.index()).map_or(Ok(Seen::ALL), |seen| seen.get().ok_or(value))
    }

    /// Searches depth first, and leaves a value as soon as all of it is seen.
    fn find(&self, graph: &Graph, value: ValueId) -> Seen {
        let start = |value| {
            // Code that nothing uses is left as it is.
            let Value { use_count, definition, .. } = graph.chains[value];
            let is_unused =
                use_count == 0 && matches!(definition, Definition::Instruction(id) if graph.has_unused_results(id));
            let seen = if graph.chains.escapes(value) || is_unused { Seen::ALL } else { Seen::default() };
            (value, graph.users(value), seen)
        };
        let (mut value, mut users, mut seen) = start(value);
        let mut waiting: SmallVec<[_; 8]> = smallvec![];
        loop {
            let is_whole =
                seen.bits | !mask(graph.width(value)) == u64::MAX && seen.floats & FLOAT_CLASSES == FLOAT_CLASSES;
            let rest = users.clone();
            match users.next().filter(|_| !is_whole) {
                // Facts about a loop's variables are drawn from code that is yet to be rewritten, so that code must
                // keep every bit that goes round.
                Some(User::Value(_)) => seen = Seen::ALL,
                Some(User::Instruction(id)) => match self.seen_by(graph, id, value) {
                    Ok(more) => seen = seen.or(more),
                    Err(result) => {
                        waiting.push((value, rest, seen));
                        (value, users, seen) = start(result);
                    }
                },
                None => {
                    self.seen[value.index()].set(Some(seen));
                    let Some(outer) = waiting.pop() else { return seen };
                    (value, users, seen) = outer;
                }
            }
        }
    }

    /// What an instruction sees of a value. Fails with a result that must be found first.
    #[inline(always)]
    fn seen_by(&self, graph: &Graph, id: InstructionId, value: ValueId) -> Result<Seen, ValueId> {
        let instruction = &graph[id];
        if instruction.is_irregular || graph.guard(id) == Some(value) {
            return Ok(Seen::ALL);
        }
        let View { written, read, results, sources, .. } = graph.view_of(instruction);
        let whole = if passes_demand(instruction.form) { self.seen_of_results(written, results)? } else { Seen::ALL };
        let places = (0..sources.len()).filter(|&index| sources[index] == value);
        Ok(places
            .map(|index| seen_of_source(instruction.form, written, read, index, whole))
            .fold(Seen::default(), Seen::or))
    }

    /// The elements of an unpacked vector count as the parts of one result.
    #[inline(always)]
    fn seen_of_results(&self, written: &[Operand], results: &[ValueId]) -> Result<Seen, ValueId> {
        written.iter().zip(results).try_rfold(Seen::default(), |whole, (operand, &result)| {
            let part = if result == ValueId::NONE { Seen::default() } else { self.known(result)? };
            let higher = whole.bits.checked_shl(operand.width.into()).unwrap_or(0);
            Ok(Seen { bits: higher | part.bits & mask(operand.width.into()), ..part })
        })
    }
}

/// Whether it is worth following an instruction's results. Of the others, [`seen_of_source`] makes no use.
#[inline]
fn passes_demand(form: &Form) -> bool {
    use Opcode::*;
    form.effect == Effect::Pure
        && match form.opcode {
            Mov | Selp | Mul | Neg | Abs => true,
            And | Or | Xor | Not | Lop3 | Shl | Shr | Prmt | Cvt | Add | Sub | Mad => !form.has_float,
            _ => false,
        }
}

/// Whether a value reaches a conversion to a float, perhaps through copies and other conversions. ptxas converts a
/// byte or a half straight from its word, but only where `bfe` extracts it.
pub fn feeds_conversion(graph: &Graph, value: ValueId) -> bool {
    fn search(graph: &Graph, value: ValueId, depth: u32) -> bool {
        let leads_there = |user| {
            let User::Instruction(id) = user else { return false };
            let View { instruction, results: &[result], sources: &[source], .. } = graph.view(id) else { return false };
            let is_conversion = matches!(*instruction.form.types, [to, from] if to.is_float() && !from.is_float());
            matches!(instruction.form.opcode, Opcode::Cvt | Opcode::Mov)
                && source == value
                && (is_conversion || depth > 0 && search(graph, result, depth - 1))
        };
        graph.chains[value].use_count <= CONVERSION_USERS && graph.users(value).any(leads_there)
    }
    search(graph, value, CONVERSION_DEPTH)
}

#[inline(always)]
pub(super) fn seen_of_source(
    form: &Form,
    written: &[Operand],
    sources: &[Operand],
    index: usize,
    result: Seen,
) -> Seen {
    let bits = |bits| Seen { bits, ..Seen::ALL };
    let (Some(&ty), source) = (form.types.first(), &sources[index]) else { return Seen::ALL };
    match (form.opcode, written.len(), sources.len()) {
        (Opcode::St, ..) if source.position == 1 && source.place != Place::Address => bits(mask(ty.bits())),
        _ if form.effect != Effect::Pure || ty == Type::B128 => Seen::ALL,
        (Opcode::Mov, 1, 1) => result,
        (Opcode::Selp, ..) if index < 2 => result,
        (Opcode::Mov, 2.., 1) => bits(result.bits),
        (Opcode::Mov, 1, _) => bits(result.bits >> (index as u32 * u32::from(source.width))),
        _ if form.has_float => Seen { floats: floats_seen(form, sources, index, result.floats), ..Seen::ALL },
        (_, 1, _) if !form.reads_carry && !form.has(Modifier::Sat) && ty.lanes() == 1 => {
            bits(bits_seen(form, sources, index, result.bits))
        }
        _ => Seen::ALL,
    }
}

#[inline(always)]
fn bits_seen(form: &Form, sources: &[Operand], index: usize, result: u64) -> u64 {
    let (ty, width) = (form.types[0], form.types[0].bits());
    // Carries only move up.
    let up_to_top = mask(64 - result.leading_zeros());
    let other = || sources.get(index ^ 1).and_then(Operand::literal);
    let extended = |seen: u64, from: Type| {
        seen & mask(from.bits()) | u64::from(from.is_signed() && seen > mask(from.bits())) << (from.bits() - 1)
    };
    match form.opcode {
        Opcode::And => result & other().unwrap_or(u64::MAX),
        Opcode::Or => result & !other().unwrap_or(0),
        Opcode::Xor | Opcode::Not => result,
        Opcode::Lop3 if sources.len() == 4 => result,
        Opcode::Add | Opcode::Sub | Opcode::Neg => up_to_top,
        Opcode::Mul | Opcode::Mad if !form.has(Modifier::Hi) => up_to_top,
        Opcode::Shl if index == 0 => other().map_or(up_to_top, |count| result.checked_shr(count as u32).unwrap_or(0)),
        Opcode::Shr if index == 0 => other().filter(|&count| count < width.into()).map_or(u64::MAX, |count| {
            let fills = ty.is_signed() && result > mask(width - count as u32);
            result << count | u64::from(fills) << (width - 1)
        }),
        Opcode::Cvt if form.modifiers.is_empty() => extended(extended(result, ty), form.types[1]),
        Opcode::Prmt if index < 2 && form.modifiers.is_empty() => sources[2].literal().map_or(u64::MAX, |selector| {
            let pair = (0..4).fold(0u64, |pair, byte| {
                let (choice, seen) = (selector >> (4 * byte) & 15, result >> (8 * byte) & 0xff);
                pair | (if choice < 8 || seen == 0 { seen } else { 0x80 }) << (8 * (choice & 7))
            });
            pair >> (32 * index)
        }),
        _ => u64::MAX,
    }
}

fn floats_seen(form: &Form, sources: &[Operand], index: usize, result: u8) -> u8 {
    let is_f32 = form.types.last() == Some(&Type::F32) && (form.types.len() == 1 || form.opcode == Opcode::Cvt);
    if !is_f32 || form.has(Modifier::Other) {
        return u8::MAX;
    }
    let is_nearest = Rounding::of(form) == Rounding::NearestEven;
    let is_large = |operand: &Operand| operand.literal().is_some_and(|bits| bits >> 23 & 0xff >= 127 - 100);
    let flushed = if form.has(Modifier::Ftz) { SUBNORMALS } else { 0 };
    let unseen = match form.opcode {
        Opcode::Add | Opcode::Sub if is_nearest && is_large(&sources[index ^ 1]) => SUBNORMALS | ZERO_SIGN,
        Opcode::Ex2 => SUBNORMALS | ZERO_SIGN,
        Opcode::Setp => flushed | ZERO_SIGN,
        Opcode::Mul if !form.has(Modifier::Sat) => flushed | !result & ZERO_SIGN,
        Opcode::Cvt if is_nearest && matches!(form.types[0], Type::F16 | Type::F16x2) => SUBNORMALS,
        Opcode::Cvt if matches!(form.types[0], Type::Bf16 | Type::Bf16x2) || !form.types[0].is_float() => 0,
        Opcode::Neg | Opcode::Abs => return result,
        Opcode::Add
        | Opcode::Sub
        | Opcode::Mul
        | Opcode::Fma
        | Opcode::Div
        | Opcode::Rcp
        | Opcode::Sqrt
        | Opcode::Rsqrt
        | Opcode::Lg2 => flushed,
        Opcode::Min | Opcode::Max if !form.has(Modifier::Xorsign) => flushed,
        _ => return u8::MAX,
    };
    !(unseen | NAN_PAYLOAD)
}
