//! Finds the values that are one, or may become so. ptxas knows that a product of two such is not negative.

use super::SEARCH_BUDGET;
use super::forms::{is_contractible, is_transparent};
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Form, Opcode};

pub fn may_be_square(graph: &Graph, id: InstructionId) -> bool {
    let (form, sources) = (graph[id].form, graph.sources(id));
    form.opcode == Opcode::Mul && is_contractible(form) && may_be_same(graph, sources[0], sources[1], is_transparent)
}

/// Whether dropping guards, joins and instructions that `may_go` may leave two values the same expression.
pub fn may_be_same(graph: &Graph, one: ValueId, other: ValueId, may_go: fn(&Form) -> bool) -> bool {
    Search { graph, may_go, budget: SEARCH_BUDGET }.matches(one, other)
}

struct Search<'g, 'a> {
    graph: &'g Graph<'a>,
    may_go: fn(&Form) -> bool,
    budget: u32,
}

impl Search<'_, '_> {
    fn matches(&mut self, one: ValueId, other: ValueId) -> bool {
        if one == ValueId::NONE || other == ValueId::NONE {
            return false;
        }
        let Self { graph, may_go, .. } = *self;
        let [one, other] = [one, other].map(|value| graph.origin(value));
        self.budget = self.budget.saturating_sub(1);
        one == other
            || self.budget == 0
            || graph.inputs(one, may_go).any(|input| self.matches(input, other))
            || graph.inputs(other, may_go).any(|input| self.matches(one, input))
            || graph.producer(one).zip(graph.producer(other)).is_some_and(|(one, other)| {
                let mut pairs = graph.sources(one).iter().zip(graph.sources(other));
                is_like(graph[one].form, graph[other].form)
                    && pairs.all(|(&a, &b)| a == ValueId::NONE || b == ValueId::NONE || self.matches(a, b))
            })
    }
}

/// ptxas writes `x - 1` as a sum.
fn is_like(one: &Form, other: &Form) -> bool {
    let operation = |form: &Form| if form.opcode == Opcode::Sub { Opcode::Add } else { form.opcode };
    operation(one) == operation(other) && (&one.types, one.modifiers) == (&other.types, other.modifiers)
}
