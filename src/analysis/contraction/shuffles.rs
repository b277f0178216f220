//! ptxas drops a shuffle of a value that all lanes hold alike, and may then fuse across it.

use super::{FRAGILE, LOCKED, Propagator, VARYING};
use crate::ir::{Definition, InstructionId};
use crate::isa::Opcode;

impl Propagator<'_, '_> {
    /// Keeps each product that a shuffle takes toward a sum from becoming uniform. All that it is computed from stays,
    /// addresses too, and no reduction among that becomes a `redux`.
    pub(super) fn keep_shuffles(&mut self, sites: &[InstructionId]) {
        let graph = self.graph;
        let is_shuffle = |id: InstructionId| graph[id].form.opcode == Opcode::Shfl;
        let leads_to_sum = |id| graph.destinations(id).iter().any(|&result| self.result.reached_formats(result) != 0);
        let shuffled = sites.iter().filter(|&&id| is_shuffle(id) && leads_to_sum(id)).map(|&id| graph.sources(id)[0]);
        let is_product = |&value: &_| self.result.has(value, LOCKED) && self.foldability.may_be_product(value);
        let mut pending: Vec<_> = shuffled.filter(is_product).collect();
        while let Some(value) = pending.pop() {
            if self.result.mark(value, VARYING) {
                self.result.set(value, FRAGILE);
                self.hide_choice_of(value);
                match graph.chains[value].definition {
                    Definition::Instruction(id) if is_shuffle(id) => self.freeze(id),
                    Definition::Instruction(id) if !graph[id].form.has_float => self.pin(id),
                    _ => {}
                }
                pending.extend(graph.inputs(value, |_| true));
            }
        }
    }
}
