//! ptxas computes with the literal that a test has found an integer equal to, in the code that the test's outcome guards.

use rustc_hash::FxHashSet;

use super::foldability::literal;
use super::forms::{BRANCHES, is_pure, is_transparent};
use super::{KEPT, MASKS, PINNED, Propagator, SEPARATES, may_come_from};
use crate::ir::{Definition, Graph, InstructionId, User, ValueId, gathered};
use crate::isa::{Form, Opcode};

/// A test of integers for equality, with a side that is no literal. The other side may become one.
#[derive(Clone, Copy)]
pub struct EqualityTest {
    id: InstructionId,
    pub tested: ValueId,
}

pub fn equality_tests(graph: &Graph, tests: &[InstructionId]) -> Vec<EqualityTest> {
    let sides = |&id| {
        let variable = (0..2).filter(move |&side| literal(graph, id, side).is_none());
        variable.map(move |side| EqualityTest { id, tested: graph.sources(id)[side] })
    };
    gathered(tests.len(), tests.iter().flat_map(sides))
}

impl Propagator<'_, '_> {
    /// A test of something made from a kept value must not come to test the value itself, or cease to, and its other
    /// side must not become a literal.
    pub(super) fn keep_equality_tests(&mut self) {
        let graph = self.graph;
        let is_kept = |value| self.foldability.is_tested(value) && self.result.has(value, KEPT);
        let tests = self.equality_tests.iter().copied().filter(|test| may_come_from(graph, test.tested, is_kept));
        let tests = Vec::from_iter(tests);
        for &EqualityTest { id, tested } in &tests {
            self.pin_with_operands(id);
            self.keep_if_knowable(tested);
        }
        self.watch_outcomes(tests.iter().flat_map(|test| graph.destinations(test.id)).copied().collect());
    }

    /// Keeps the ways from outcomes to guards, and then all branches, as any may decide what the others dominate.
    fn watch_outcomes(&mut self, outcomes: Vec<ValueId>) {
        let graph = self.graph;
        let (mut decided, guards) = self.decided_by(outcomes);
        if !guards.is_empty() {
            for branch in graph.with_opcodes(BRANCHES) {
                self.watch(branch, PINNED | SEPARATES);
            }
        }
        let watch_step = |this: &mut Self, value: ValueId| {
            let is_on_way = decided.remove(&value);
            if is_on_way && let Definition::Instruction(id) = graph.chains[value].definition {
                this.watch(id, PINNED | SEPARATES | MASKS);
            }
            is_on_way
        };
        self.walk_back(&guards, |_| true, watch_step);
    }

    /// The values from which ptxas may tell one of the outcomes, and the guards among them.
    fn decided_by(&self, mut pending: Vec<ValueId>) -> (FxHashSet<ValueId>, Vec<ValueId>) {
        let (graph, mut decided, mut guards) = (self.graph, FxHashSet::default(), Vec::new());
        let passes =
            |form: &Form| is_pure(form) && (is_transparent(form) || matches!(form.opcode, Opcode::Setp | Opcode::Set));
        while let Some(value) = pending.pop() {
            if value == ValueId::NONE || self.foldability.is_variable(value) || !decided.insert(value) {
                continue;
            }
            for user in graph.users(value) {
                match user {
                    User::Instruction(id) => {
                        guards.extend(graph.guard(id).filter(|&guard| guard == value));
                        pending.extend(graph.destinations(id).iter().filter(|_| passes(graph[id].form)));
                    }
                    User::Value(choice) => pending.push(choice),
                }
            }
        }
        (decided, guards)
    }
}
