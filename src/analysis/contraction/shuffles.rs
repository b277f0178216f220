//! ptxas drops a shuffle where it finds that all lanes arrive together and hold the same, and may then fuse across it.

use super::foldability::literal;
use super::forms::BRANCHES;
use super::{LOCKED, Propagator};
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::Opcode;

impl Propagator<'_, '_> {
    /// Keeps each product that a shuffle takes toward a sum from becoming uniform. All that it is computed from stays,
    /// addresses too, and no reduction among that becomes a `redux`. So do the branches, and their conditions.
    pub(super) fn keep_shuffles(&mut self, shuffles: &[InstructionId]) {
        let graph = self.graph;
        let leads_to_sum = |id| graph.destinations(id).iter().any(|&result| self.result.reached_formats(result) != 0);
        let shuffled = shuffles.iter().filter(|&&id| leads_to_sum(id)).map(|&id| graph.sources(id)[0]);
        let is_product = |&value: &_| self.result.has(value, LOCKED) && self.may_be_product(value);
        let mut pending: Vec<_> = shuffled.filter(is_product).filter(|&value| !is_extremum(graph, value)).collect();
        if pending.is_empty() {
            return;
        }
        for branch in graph.with_opcodes(BRANCHES) {
            self.pin(branch);
            pending.extend(graph.reads(branch));
        }
        self.keep_varying(&pending);
    }
}

/// Whether it is the lesser or greater of two variables, as in a softmax. ptxas sees a product in that only if the two
/// are one, as they are after an earlier shuffle of the product itself.
fn is_extremum(graph: &Graph, value: ValueId) -> bool {
    graph.producer(graph.origin(value)).is_some_and(|id| {
        matches!(graph[id].form.opcode, Opcode::Min | Opcode::Max)
            && graph.origin(graph.sources(id)[0]) != graph.origin(graph.sources(id)[1])
            && (0..2).all(|index| literal(graph, id, index).is_none())
    })
}
