//! What ptxas may know of the range of a float.

use super::flags::*;
use super::{Foldability, literal};
use crate::analysis::contraction::forms::{F32_SIGN, is_contractible, passes_float, tests_for_nan};
use crate::analysis::contraction::squares::may_be_square;
use crate::analysis::contraction::terms::cancelling_terms;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode, Type};
use crate::semantics::mask;

/// The comparisons that give the same for two equal numbers as for two NaNs.
const DECIDED_BY_EQUALS: Modifiers = {
    use Modifier::*;
    Modifiers::of(&[Lt, Gt, Ne, Leu, Geu, Equ])
};

impl Foldability {
    /// The [`SPECIAL`] flags of float arithmetic.
    pub(super) fn range_of(&self, graph: &Graph, id: InstructionId, any: Flags) -> Flags {
        use Opcode::*;
        let (form, sources) = (graph[id].form, graph.sources(id));
        // What interval arithmetic makes of the ranges of the sources.
        let derived = match any & BOUNDED != 0 && self.have_ranges(sources) {
            true => any & (BOUNDED | FINITE) | if any & INTERVAL != 0 { INTERVAL | SHIFTED } else { 0 },
            false => 0,
        };
        let has_limit = || !sources.iter().all(|&source| self.is_unknown(source));
        match form.opcode {
            _ if form.has(Modifier::Sat) => BOUNDED | FINITE,
            Abs => BOUNDED | INTERVAL | derived | any & IN_BANK,
            Ex2 => BOUNDED | INTERVAL | derived & SHIFTED,
            Mul if may_be_square(graph, id) => BOUNDED | INTERVAL | any & FINITE,
            // ptxas drops a factor of 1, and makes a negation of one of -1.
            Mul if any & BOUNDED != 0 && self.may_scale(graph, id, BOUNDED) => any & RANGE | derived,
            Mul | Div if any & FINITE != 0 && derived != 0 && is_contractible(form) => derived,
            // Whatever the other factor is, the product is then a zero or a NaN.
            Mul | Div if any & FOLDABLE != 0 && is_contractible(form) && self.may_have_zero(graph, id) => BOUNDED,
            Sin | Cos | Tanh => BOUNDED | FINITE | INTERVAL | SHIFTED,
            Add | Sub => derived,
            // ptxas knows the range of a clamp once a rule has made it `.sat`.
            Min if has_limit() => BOUNDED | CAPPED | derived | if any & FLOORED != 0 { FINITE } else { 0 },
            Max if has_limit() => {
                BOUNDED | FLOORED | derived | odd_floor(graph, id, any) | if any & CAPPED != 0 { FINITE } else { 0 }
            }
            Min | Max => BOUNDED | derived,
            Neg => any & SPECIAL | derived,
            _ if passes_float(form) => any & SPECIAL,
            _ => 0,
        }
    }

    /// Whether ptxas may know a range for each of the values, if only that of a literal.
    fn have_ranges(&self, values: &[ValueId]) -> bool {
        values.iter().all(|&value| self.is_bounded(value) || !self.is_unknown(value))
    }

    /// Whether a factor is a literal zero on some path.
    fn may_have_zero(&self, graph: &Graph, id: InstructionId) -> bool {
        (0..2).any(|index| is_zero(graph, id, index).unwrap_or_else(|| self.is_foldable(graph.sources(id)[index])))
    }

    /// Whether the result may be a constant though an operand is none, as in `abs(x) < -1`, `sat(x) * 0`, `x < x` or
    /// `x < NaN`.
    pub fn may_fold_on_facts(&self, graph: &Graph, id: InstructionId) -> bool {
        let (form, sources) = (graph[id].form, graph.sources(id));
        let is_decided_by_other = |index: usize| match (form.opcode, sources.get(1 - index)) {
            _ if form.has(Modifier::Sat) && self.have_ranges(sources) => true,
            (Opcode::Setp | Opcode::Set, _) if tests_for_nan(form) => false,
            (Opcode::Setp | Opcode::Set | Opcode::Min | Opcode::Max, Some(&limit)) => self.have_ranges(&[limit]),
            // A range may shrink to a point, as in `sin(x) * 0 + 1` and `sin(x) + 1e30`.
            (Opcode::Add | Opcode::Sub, Some(&term)) => {
                self.has(sources[index], FINITE) && self.may_be_any_literal(term)
            }
            (Opcode::Mul | Opcode::Fma, Some(&factor)) => is_zero(graph, id, 1 - index)
                .unwrap_or_else(|| self.has(sources[index], FINITE) && !self.is_unknown(factor)),
            _ => false,
        };
        let folds_on =
            |(index, &source)| self.is_bounded(source) && is_decided_by_other(index) || self.has(source, NAN);
        let is_reloaded = |&source: &ValueId| self.has(source, FROM_LOCAL) && !self.is_from_float(source);
        let may_be_equal = || sources.iter().any(is_reloaded) || cancelling_terms(graph, id).is_some();
        let folds_on_equals = || form.modifiers.intersects(DECIDED_BY_EQUALS) && may_be_equal();
        form.has_float
            && !matches!(form.opcode, Opcode::Mov | Opcode::Selp)
            && (sources.iter().take(2).enumerate().any(folds_on) || folds_on_equals())
    }

    pub fn is_bounded(&self, value: ValueId) -> bool {
        self.has(value, BOUNDED)
    }

    pub fn has_interval(&self, value: ValueId) -> bool {
        self.has(value, INTERVAL)
    }

    /// Whether ptxas knows at most that it is not negative.
    pub fn is_magnitude(&self, value: ValueId) -> bool {
        !self.has(value, SHIFTED)
    }

    /// Whether it may have a floor with which a `min` gives other results than `.sat`.
    pub fn may_saturate_wrongly(&self, value: ValueId) -> bool {
        self.has(value, FLOORED) && self.has(value, INTERVAL | ODD_FLOOR)
    }

    pub fn is_capped(&self, value: ValueId) -> bool {
        self.has(value, CAPPED)
    }
}

/// For a `max`. A rule makes the right `.sat` of a flushing one on f32 before ptxas sees it.
fn odd_floor(graph: &Graph, id: InstructionId, any: Flags) -> Flags {
    let has_other_floor = || (0..2).any(|index| literal(graph, id, index).is_some_and(|bits| bits != F32_SIGN));
    let flushes = graph[id].form.has(Modifier::Ftz) && graph[id].form.types[0] != Type::F32;
    if flushes || any & MINUS_ZERO != 0 && !has_other_floor() { ODD_FLOOR } else { 0 }
}

/// `None` unless the source is a literal.
fn is_zero(graph: &Graph, id: InstructionId, index: usize) -> Option<bool> {
    literal(graph, id, index).map(|bits| bits & mask(graph[id].form.types[0].bits() - 1) == 0)
}
