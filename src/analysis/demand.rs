//! What the uses of each value can see of it, found in one pass against the dominator order.

use crate::ir::{BlockId, Graph, Instruction, Operand, OperandKind, ValueId, View, filled};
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

/// The bits that uses can see, and the differences between floats that they can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Seen {
    pub bits: u64,
    pub floats: u8,
}

impl Seen {
    pub const ALL: Self = Self { bits: u64::MAX, floats: u8::MAX };
}

/// What the uses of one value can see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Demanded {
    pub bits: u64,
    floats: u8,
    /// ptxas converts a byte or a half straight from its word, but only where `bfe` extracts it.
    pub feeds_conversion: bool,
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
    seen: Vec<Seen>,
    /// Whether a value reaches a conversion to a float, perhaps through copies and other conversions.
    feeds_conversion: Vec<bool>,
}

impl Demand {
    /// Phis see everything. Facts about a loop's variables are drawn from code that is yet to be
    /// rewritten, so that code must keep every bit that goes round.
    pub fn new(graph: &Graph) -> Self {
        let chains = &graph.chains;
        let mut seen = filled(Seen::default(), chains.value_count());
        chains.phi_inputs.iter().copied().chain(chains.escaping()).for_each(|value| seen[value.index()] = Seen::ALL);
        let mut demand = Self { feeds_conversion: filled(false, seen.len()), seen };
        let unreachable =
            (0..graph.cfg.block_count()).map(BlockId::new).filter(|&block| graph.cfg.rank(block).is_none());
        for block in unreachable.chain(graph.cfg.order().iter().rev().copied()) {
            graph.cfg.instructions(block).rev().for_each(|id| {
                graph[id].unrolled(
                    #[inline(always)]
                    |instruction| demand.visit(graph, instruction),
                )
            });
        }
        demand
    }

    /// A value that is newer than the analysis has everything demanded.
    #[inline]
    pub fn of(&self, graph: &Graph, value: ValueId) -> Demanded {
        let seen = self.seen.get(value.index());
        let Seen { bits, floats } = *seen.unwrap_or(&Seen::ALL);
        Demanded {
            bits: bits & mask(graph.width(value)),
            floats: floats & (SUBNORMALS | ZERO_SIGN | NAN_PAYLOAD),
            feeds_conversion: self.feeds_conversion.get(value.index()) == Some(&true),
            is_current: seen.is_some(),
        }
    }

    #[inline(always)]
    fn visit(&mut self, graph: &Graph, instruction: &Instruction) {
        let View { written: shape, read: operands, results, sources, .. } = graph.view_of(instruction);
        if let Some(guard) = instruction.guard() {
            self.seen[graph.chains.operand_values[guard].index()] = Seen::ALL;
            results.iter().for_each(|&result| self.seen[graph.chains[result].overwritten.index()] = Seen::ALL);
        }
        // Code that nothing uses is left as it is.
        let is_unused = |&result: &ValueId| {
            result == ValueId::NONE || self.seen[result.index()].bits == 0 && graph.chains[result].use_count == 0
        };
        if results.iter().all(is_unused) {
            results.iter().for_each(|result| self.seen[result.index()] = Seen::ALL);
        }
        let form = instruction.form;
        // Most integer arithmetic is wanted whole, and then so are its sources.
        let is_whole = {
            use Opcode::*;
            matches!(form.opcode, Add | Sub | Mul | Mad | Xor | Setp | Dp4a | Cvta)
                && !form.has_float
                && matches!(results, [result] if self.seen[result.index()].bits == u64::MAX)
        };
        if instruction.is_irregular || form.effect != Effect::Pure && form.opcode != Opcode::St || is_whole {
            sources.iter().for_each(|value| self.seen[value.index()] = Seen::ALL);
            return;
        }
        let own = |(operand, value): (&Operand, &ValueId)| {
            let own = if *value == ValueId::NONE { Seen::default() } else { self.seen[value.index()] };
            Seen { bits: own.bits & mask(operand.width.into()), ..own }
        };
        let result = match (shape, results) {
            ([operand], [value]) => own((operand, value)),
            // The elements of an unpacked vector count as the parts of one result.
            _ => shape.iter().zip(results).rev().fold(Seen::default(), |higher, part| Seen {
                bits: higher.bits.checked_shl(part.0.width.into()).unwrap_or(0) | own(part).bits,
                ..own(part)
            }),
        };
        for (index, &value) in sources.iter().enumerate() {
            if value == ValueId::NONE {
                continue;
            }
            let seen = seen_of_source(instruction.form, shape, operands, index, result);
            let all = &mut self.seen[value.index()];
            *all = Seen { bits: all.bits | seen.bits, floats: all.floats | seen.floats };
        }
        if let (Opcode::Cvt | Opcode::Mov, &[result], &[source]) = (instruction.form.opcode, results, sources) {
            let is_conversion = matches!(*instruction.form.types, [to, from] if to.is_float() && !from.is_float());
            self.feeds_conversion[source.index()] |= is_conversion || self.feeds_conversion[result.index()];
        }
    }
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

fn constant(operand: &Operand) -> Option<u64> {
    (operand.kind == OperandKind::Constant).then_some(operand.bits)
}

#[inline(always)]
fn bits_seen(form: &Form, sources: &[Operand], index: usize, result: u64) -> u64 {
    let (ty, width) = (form.types[0], form.types[0].bits());
    // Carries only move up.
    let up_to_top = mask(64 - result.leading_zeros());
    let other = || sources.get(index ^ 1).and_then(constant);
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
        Opcode::Prmt if index < 2 && form.modifiers.is_empty() => constant(&sources[2]).map_or(u64::MAX, |selector| {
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
    let is_large = |operand: &Operand| constant(operand).is_some_and(|bits| bits >> 23 & 0xff >= 127 - 100);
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
