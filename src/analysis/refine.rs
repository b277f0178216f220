//! What a branch condition tells about the values that it was computed from.

use super::{Abstract, Facts, Known};
use crate::ir::{BlockId, Graph, InstructionId, ValueId};
use crate::isa::{Class, Form, Modifier, Opcode};
use crate::semantics::{BinaryOp, Bits, Derived, mask};

/// How many producers back a condition is followed.
const DEPTH: u32 = 6;

impl Facts<'_> {
    /// Narrows facts to what holds along an edge, and returns whether the edge can be taken.
    pub(super) fn assume_edge(&mut self, graph: &Graph, from: BlockId, to: BlockId) -> bool {
        let condition = graph.edge_condition(from, to);
        condition
            .is_none_or(|(value, truth)| self.narrow(graph, value, Known::exactly(truth.into(), 1), DEPTH).is_some())
    }

    /// `None` means that the value cannot be within `bound`.
    fn narrow(&mut self, graph: &Graph, value: ValueId, bound: Known, depth: u32) -> Option<()> {
        let (old, producer) = (self.of_value(value), graph.producer(value).filter(|_| depth > 0));
        // Its one reader is what the bound came from.
        let is_private = graph.chains[value].use_count == 1;
        if is_private && producer.is_none() && !self.is_constant(value) || bound.join(old) == bound {
            return Some(());
        }
        let new = old.meet(&bound)?;
        if new == *old {
            return Some(());
        }
        if !is_private {
            self.assume(value, new);
        }
        match producer.map(|id| (id, graph.destinations(id), graph.sources(id))) {
            Some((id, [_], _)) => self.narrow_sources(graph, id, new, depth - 1),
            Some((id, &[_, high], &[whole]))
                if high == value
                    && whole != ValueId::NONE
                    && graph[id].form.opcode == Opcode::Mov
                    && new.width <= 32 =>
            {
                let (least, greatest) = (new.unsigned.0 << new.width, new.unsigned.1 << new.width | mask(new.width));
                self.narrow(graph, whole, Known::between(least, greatest, 2 * new.width), depth - 1)
            }
            _ => Some(()),
        }
    }

    fn narrow_sources(&mut self, graph: &Graph, id: InstructionId, result: Known, depth: u32) -> Option<()> {
        let (operands, values) = (graph.function.sources(id), graph.sources(id));
        let source = |index: usize| self.of_operand(graph, &operands[index], values[index]);
        let bounds = match operands.len() {
            1 => [unary_bound(graph[id].form, result, source(0)), None],
            2 => binary_bounds(graph[id].form, result, source(0), source(1)),
            _ => [None; 2],
        };
        for ((operand, &value), bound) in operands.iter().zip(values).zip(bounds) {
            if let Some(bound) = bound.filter(|_| value != ValueId::NONE) {
                self.narrow(graph, value, if operand.is_negated { Abstract.not(bound) } else { bound }, depth)?;
            }
        }
        Some(())
    }
}

/// A set that holds every source for which the instruction gives a value within `result`.
pub(super) fn unary_bound(form: &Form, result: Known, source: Known) -> Option<Known> {
    match (form.opcode, &*form.types) {
        (Opcode::Mov, _) if source.width == result.width => Some(result),
        (Opcode::Not, _) => Some(Abstract.not(result)),
        (Opcode::Cvt, &[to, from]) if form.modifiers.is_empty() && !to.is_float() && !from.is_float() => {
            (from.bits() == source.width && to.bits() >= source.width)
                .then(|| Abstract.fit(result, source.width, false))
        }
        _ => None,
    }
}

/// Like [`unary_bound`], for each of two sources.
pub(super) fn binary_bounds(form: &Form, result: Known, a: Known, b: Known) -> [Option<Known>; 2] {
    let any = Known::any(a.width);
    match (form.opcode, &*form.types) {
        (Opcode::Setp, [ty]) if !ty.is_float() => {
            result.constant().map_or([None; 2], |truth| compared(form, truth != 0, a, b))
        }
        (Opcode::And, _) => [b, a].map(|other| {
            // A result other than zero has a set bit, no lower than the lowest that the other source may have.
            let least = if result.unsigned.0 > 0 { 1 << other.zeros.trailing_ones().min(a.width - 1) } else { 0 };
            let unsigned = (result.unsigned.0.max(least), any.unsigned.1);
            Some(Known { zeros: result.zeros & other.ones, ones: result.ones, unsigned, ..any })
        }),
        (Opcode::Or, _) => [b, a].map(|other| {
            // The top bit of the least result must come from here, if the other source stays below it.
            let top = result.unsigned.0.checked_ilog2().map_or(0, |bit| 1 << bit);
            let unsigned = (if other.unsigned.1 < top { top } else { 0 }, result.unsigned.1);
            Some(Known { zeros: result.zeros, ones: result.ones & other.zeros, unsigned, ..any })
        }),
        (Opcode::Shr, [ty]) if ty.class() != Class::Signed => {
            let count = b.constant().filter(|&count| count < a.width.into()).map(|count| count as u32);
            let largest = |count| mask(a.width - count);
            let raised = |count| {
                Known::between(
                    result.unsigned.0.min(largest(count)) << count,
                    result.unsigned.1.min(largest(count)) << count | mask(count),
                    a.width,
                )
            };
            [count.map(raised), None]
        }
        (Opcode::Add, [ty]) if !ty.is_float() && ty.lanes() == 1 && form.modifiers.is_empty() => {
            [b.constant().map(|_| Abstract.binary(BinaryOp::Sub, result, b)), None]
        }
        _ => [None; 2],
    }
}

fn compared(form: &Form, truth: bool, a: Known, b: Known) -> [Option<Known>; 2] {
    use Modifier::*;
    if form.has(Eq) || form.has(Ne) {
        return if form.has(Eq) == truth { [Some(b), Some(a)] } else { [Some(without(a, b)), Some(without(b, a))] };
    }
    let is_less = [Lt, Le, Lo, Ls].into_iter().any(|modifier| form.has(modifier)) == truth;
    let gap = [Lt, Gt, Lo, Hi].into_iter().any(|modifier| form.has(modifier)) == truth;
    let (low, high, any) = if is_less { (a, b, Known::any(a.width)) } else { (b, a, Known::any(a.width)) };
    let [below, above] = if form.types[0].is_signed() {
        let (least, greatest) = (low.signed.0.saturating_add(gap.into()), high.signed.1.saturating_sub(gap.into()));
        [(any.signed.0, greatest), (least, any.signed.1)].map(|signed| Some(Known { signed, ..any }))
    } else {
        let (least, greatest) = (low.unsigned.0.saturating_add(gap.into()), high.unsigned.1.saturating_sub(gap.into()));
        [(0, greatest), (least, any.unsigned.1)].map(|unsigned| Some(Known { unsigned, ..any }))
    };
    if is_less { [below, above] } else { [above, below] }
}

/// Leaves out `other`, if that is a constant at an end of the range.
fn without(mut set: Known, other: Known) -> Known {
    if other.constant().is_some() && set.constant().is_none() {
        let ((bits, _), (value, _)) = (other.unsigned, other.signed);
        set.unsigned =
            (set.unsigned.0 + u64::from(set.unsigned.0 == bits), set.unsigned.1 - u64::from(set.unsigned.1 == bits));
        set.signed = (
            set.signed.0.saturating_add((set.signed.0 == value).into()),
            set.signed.1.saturating_sub((set.signed.1 == value).into()),
        );
    }
    set
}
