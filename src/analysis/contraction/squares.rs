//! Finds the products whose factors are one value, or may become so. ptxas knows that a square is not negative.

use super::SEARCH_BUDGET;
use super::forms::{is_contractible, is_transparent};
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Form, Opcode};

pub fn may_be_square(graph: &Graph, id: InstructionId) -> bool {
    let (form, sources) = (graph[id].form, graph.sources(id));
    form.opcode == Opcode::Mul
        && is_contractible(form)
        && may_be_alike(graph, sources[0], sources[1], &mut { SEARCH_BUDGET })
}

/// Whether dropping selects, joins and integer code may leave two values the same expression.
fn may_be_alike(graph: &Graph, one: ValueId, other: ValueId, budget: &mut u32) -> bool {
    if one == ValueId::NONE || other == ValueId::NONE {
        return false;
    }
    let [one, other] = [one, other].map(|value| graph.origin(value));
    *budget = budget.saturating_sub(1);
    let inputs = |value| graph.inputs(value, is_transparent).filter(|&input| input != ValueId::NONE);
    one == other
        || *budget == 0
        || inputs(one).any(|input| may_be_alike(graph, input, other, budget))
        || inputs(other).any(|input| may_be_alike(graph, one, input, budget))
        || graph.producer(one).zip(graph.producer(other)).is_some_and(|(one, other)| {
            let mut pairs = graph.sources(one).iter().zip(graph.sources(other));
            is_like(graph[one].form, graph[other].form)
                && pairs.all(|(&a, &b)| a == ValueId::NONE || b == ValueId::NONE || may_be_alike(graph, a, b, budget))
        })
}

/// ptxas writes `x - 1` as a sum.
fn is_like(one: &Form, other: &Form) -> bool {
    let operation = |form: &Form| if form.opcode == Opcode::Sub { Opcode::Add } else { form.opcode };
    operation(one) == operation(other) && (&one.types, one.modifiers) == (&other.types, other.modifiers)
}
