//! Float operands that ptxas may compute from literals. It folds some forms and not others, so the code that makes such
//! an operand stays as it is.

use super::forms::is_pure;
use super::{KEPT, Propagator};
use crate::ir::{Definition, ValueId};

impl Propagator<'_, '_> {
    /// Pins all that a value is computed from, as far as ptxas may know it.
    pub(super) fn keep_if_knowable(&mut self, value: ValueId) {
        self.walk_back(&[value], is_pure, Self::keep_knowable_step);
    }

    fn keep_knowable_step(&mut self, value: ValueId) -> bool {
        if !self.foldability.is_knowable(value) || !self.result.mark(value, KEPT) {
            return false;
        }
        if self.foldability.is_tested(value) {
            self.keeps_tested_value = true;
            self.hide_choice_of(value);
        }
        if let Definition::Instruction(id) = self.graph.chains[value].definition
            && is_pure(self.graph[id].form)
        {
            self.pin(id);
        }
        true
    }
}
