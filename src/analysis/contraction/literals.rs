//! Float operands that ptxas may compute from literals. It folds some forms and not others, so the code that makes such
//! an operand stays as it is.

use super::{KEPT, Propagator};
use crate::ir::{Definition, ValueId};
use crate::isa::Effect;

impl Propagator<'_, '_> {
    /// Pins all that a value is computed from, as far as ptxas may know it.
    pub(super) fn keep_if_knowable(&mut self, value: ValueId) {
        if !self.foldability.is_knowable(value) {
            return;
        }
        let (graph, mut pending) = (self.graph, vec![value]);
        while let Some(value) = pending.pop() {
            if self.foldability.is_knowable(value) && self.result.mark(value, KEPT) {
                if self.foldability.is_tested(value) {
                    self.keeps_tested_value = true;
                    self.hide_choice_of(value);
                }
                if let Definition::Instruction(id) = graph.chains[value].definition
                    && graph[id].form.effect == Effect::Pure
                {
                    self.pin(id);
                }
                pending.extend(graph.inputs(value, |form| form.effect == Effect::Pure));
            }
        }
    }
}
