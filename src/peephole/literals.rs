//! Which values ptxas sees as constants. It knows less than the analyses do, and rules must not tell it more
//! where that changes a contraction or meets a fault of its own.

use super::context::{Context, Input};
use crate::analysis::may_be_made_by;
use crate::ir::{InstructionId, OperandKind};
use crate::isa::{Effect, Opcode};

/// How many instructions on constants are looked through.
const LITERAL_DEPTH: u32 = 3;

impl Context<'_, '_> {
    /// Whether it is computed from literals alone, so that ptxas too may see a constant.
    pub fn is_literal(&self, input: &Input) -> bool {
        self.is_literal_within(input, LITERAL_DEPTH)
    }

    /// Whether ptxas is certain to fold it. It keeps a `div`, a `prmt` or a `lop3` of literals, among others.
    pub fn is_folded(&self, input: &Input) -> bool {
        let is_move = |id: InstructionId| self.graph[id].form.opcode == Opcode::Mov;
        let producer = || self.graph.producer(self.graph.origin(input.value)).filter(|&id| is_move(id));
        input.operand.kind == OperandKind::Constant
            || producer().is_some_and(|id| self.has_literal_sources_within(id, 0))
    }

    pub fn has_literal_sources(&self, id: InstructionId) -> bool {
        self.has_literal_sources_within(id, LITERAL_DEPTH)
    }

    fn is_literal_within(&self, input: &Input, depth: u32) -> bool {
        let producer = || self.graph.producer(self.graph.origin(input.value)).filter(|_| depth > 0);
        input.operand.kind == OperandKind::Constant
            || producer().is_some_and(|id| self.has_literal_sources_within(id, depth - 1))
    }

    fn has_literal_sources_within(&self, id: InstructionId, depth: u32) -> bool {
        (0..self.graph.sources(id).len()).all(|index| self.is_literal_within(&self.input(id, index), depth))
    }

    /// Whether an f32 lane may turn out to be the constant -0, if only once ptxas has peeled a loop or inlined a call.
    pub fn may_fold_to_minus_zero(&self, input: &Input) -> bool {
        // Through phis this sees code that is still to be rewritten.
        self.uses.retry_after_edits();
        let has_lane = |bits: u64| [bits, bits >> 32].iter().any(|&lane| lane as u32 == 1 << 31);
        let makes_one = |id: InstructionId| {
            let view = self.graph.view(id);
            let mut constants = view
                .read
                .iter()
                .zip(view.sources)
                .chain(view.written.iter().zip(view.results))
                .filter_map(|(operand, &value)| self.facts.constant(operand, value));
            let is_known = || view.results.iter().all(|&result| self.facts.is_constant(result));
            view.instruction.form.effect == Effect::Pure
                && (constants.any(has_lane) || self.has_literal_sources(id) && !is_known())
        };
        self.facts.constant(&input.operand, input.value).is_some_and(has_lane)
            || may_be_made_by(&self.graph, input.value, makes_one)
    }
}
