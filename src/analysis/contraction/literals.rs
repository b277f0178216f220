//! Float operands that ptxas may compute from literals. It folds some forms and not others, so the code that makes such
//! an operand stays as it is.

use super::foldability::equality_tests;
use super::{KEPT, Propagator, may_come_from};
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
                self.keeps_tested_value |= self.foldability.is_tested(value);
                if let Definition::Instruction(id) = graph.chains[value].definition
                    && graph[id].form.effect == Effect::Pure
                {
                    self.pin(id);
                }
                pending.extend(graph.inputs(value, |form| form.effect == Effect::Pure));
            }
        }
    }

    pub(super) fn keep_if_tested(&mut self, value: ValueId) {
        if self.foldability.is_tested(value) {
            self.keep_if_knowable(value);
        }
    }

    /// ptxas computes with the literal that a test has found a value equal to. So a test of something made from such
    /// an operand must not come to test the operand itself, or cease to, and its other side must not become a literal.
    pub(super) fn keep_equality_tests(&mut self) {
        let is_kept = |value| self.foldability.is_tested(value) && self.result.has(value, KEPT);
        let tests = equality_tests(self.graph).filter(|&(_, tested)| may_come_from(self.graph, tested, is_kept));
        for (test, tested) in Vec::from_iter(tests) {
            self.pin_with_operands(test);
            self.keep_if_knowable(tested);
        }
    }
}
