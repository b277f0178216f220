//! Float operands that ptxas may compute from literals. It folds some forms and not others, so the code that makes such
//! an operand stays as it is.

use super::foldability::EqualityTest;
use super::{KEPT, MASKS, PINNED, Propagator, SEPARATES, may_come_from};
use crate::ir::{Definition, User, ValueId};
use crate::isa::{Effect, Form, Opcode};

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

    pub(super) fn keep_if_tested(&mut self, value: ValueId) {
        if self.foldability.is_tested(value) {
            self.keep_if_knowable(value);
        }
    }

    /// ptxas computes with the literal that a test has found a value equal to. So a test of something made from such
    /// an operand must not come to test the operand itself, or cease to, and its other side must not become a literal.
    pub(super) fn keep_equality_tests(&mut self) {
        let is_kept = |value| self.foldability.is_tested(value) && self.result.has(value, KEPT);
        let tests = self.equality_tests.iter().filter(|test| may_come_from(self.graph, test.tested, is_kept));
        for EqualityTest { id, tested } in Vec::from_iter(tests.copied()) {
            self.pin_with_operands(id);
            self.keep_if_knowable(tested);
            self.keep_outcomes(self.graph.destinations(id).to_vec());
        }
    }

    /// Keeps the way from a test to its branches, and all branches, as any may decide what those dominate.
    fn keep_outcomes(&mut self, mut pending: Vec<ValueId>) {
        let graph = self.graph;
        if self.outcomes.is_empty() {
            for branch in graph.with_opcodes([Opcode::Bra, Opcode::Brx, Opcode::Ret, Opcode::Exit]) {
                self.result.instructions[branch.index()] |= PINNED | SEPARATES;
            }
        }
        while let Some(value) = pending.pop() {
            if value == ValueId::NONE || self.foldability.is_variable(value) || !self.outcomes.insert(value) {
                continue;
            }
            for user in graph.users(value) {
                match user {
                    User::Instruction(id) if graph[id].form.effect != Effect::Pure || graph[id].form.has_float => {}
                    User::Instruction(id) if graph.width(value) == 1 || may_pass_truth(graph[id].form) => {
                        self.result.instructions[id.index()] |= PINNED | SEPARATES | MASKS;
                        pending.extend(graph.destinations(id));
                    }
                    User::Instruction(_) => {}
                    User::Value(choice) => pending.push(choice),
                }
            }
        }
    }
}

/// Whether ptxas may see through an instruction that reads a predicate in the form of a number.
fn may_pass_truth(form: &Form) -> bool {
    use Opcode::*;
    matches!(form.opcode, Mov | Cvt | Selp | And | Or | Xor | Not | Neg | Setp)
}
