//! What ptxas may know of the range of a float.

use super::{BOUNDED, CAPPED, Flags, Foldability, IN_BANK, INTERVAL, RANGE, SHIFTED, SPECIAL, VARIABLE, literal};
use crate::analysis::contraction::forms::passes_float;
use crate::analysis::contraction::squares::may_be_square;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Opcode};
use crate::semantics::mask;

impl Foldability {
    /// The [`SPECIAL`] flags of float arithmetic.
    pub(super) fn range_of(&self, graph: &Graph, id: InstructionId, any: Flags) -> Flags {
        use Opcode::*;
        let (form, sources) = (graph[id].form, graph.sources(id));
        let has_ends = || sources.iter().all(|&source| self.has(source, INTERVAL) || !self.is_unknown(source));
        let shifted = if any & INTERVAL != 0 && has_ends() { BOUNDED | INTERVAL | SHIFTED } else { 0 };
        match form.opcode {
            _ if form.has(Modifier::Sat) => BOUNDED,
            Abs | Ex2 => BOUNDED | INTERVAL | shifted | if form.opcode == Abs { any & IN_BANK } else { 0 },
            Mul if may_be_square(graph, id) => BOUNDED | INTERVAL,
            // ptxas drops a factor of 1, and makes a negation of one of -1.
            Mul if any & BOUNDED != 0 && self.may_scale(graph, id, BOUNDED) => any & RANGE | shifted,
            Sin | Cos | Tanh => BOUNDED | INTERVAL | SHIFTED,
            Add | Sub => shifted,
            // ptxas knows the range of a clamp once a rule has made it `.sat`.
            Min if !sources.iter().all(|&source| self.is_unknown(source)) => BOUNDED | CAPPED | shifted,
            Min | Max => BOUNDED | shifted,
            Neg => any & SPECIAL | shifted,
            _ if passes_float(form) => any & SPECIAL,
            _ => 0,
        }
    }

    /// Whether the range of an operand may make the result a constant, as in `abs(x) < -1` or `sin(x) * 0`.
    pub fn may_fold_on_range(&self, graph: &Graph, id: InstructionId) -> bool {
        let (form, sources) = (graph[id].form, graph.sources(id));
        let decides = |index: usize| match form.opcode {
            Opcode::Setp | Opcode::Set | Opcode::Min | Opcode::Max => {
                !self.has(sources[index], VARIABLE) || self.is_bounded(sources[index])
            }
            Opcode::Mul | Opcode::Fma => {
                literal(graph, id, index).is_some_and(|bits| bits & mask(form.types[0].bits() - 1) == 0)
            }
            _ => false,
        };
        form.has_float
            && sources.len() >= 2
            && (0..2).any(|index| self.is_bounded(sources[1 - index]) && decides(index))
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

    pub fn is_capped(&self, value: ValueId) -> bool {
        self.has(value, CAPPED)
    }
}
