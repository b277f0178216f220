//! ptxas takes `x < 1 ? x : 1` for `min(x, 1)`, which may be half of a clamp.

use super::flags::*;
use super::{Foldability, literal};
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::Opcode;
use crate::semantics::mask;

impl Foldability {
    /// The range of a choice between `alternatives`, if its condition compares one of them with a possible literal.
    pub(super) fn range_of_extremum(&self, graph: &Graph, condition: ValueId, alternatives: [ValueId; 2]) -> Flags {
        let Some(test) = float_test(graph, condition) else { return 0 };
        let (compared, alternatives) = (graph.sources(test), alternatives.map(|it| unconverted(graph, it)));
        let is_limit = |&place: &usize| {
            let other = unconverted(graph, compared[1 - place]);
            !self.is_unknown(compared[place]) && other != ValueId::NONE && alternatives.contains(&other)
        };
        let range = |place| match is_positive(graph, test, place) {
            Some(true) => BOUNDED | CAPPED,
            Some(false) => BOUNDED | FLOORED,
            None => BOUNDED | CAPPED | FLOORED,
        };
        (0..2).filter(is_limit).map(range).fold(0, |all, one| all | one)
    }
}

/// The comparison of floats that gives a condition.
pub fn float_test(graph: &Graph, condition: ValueId) -> Option<InstructionId> {
    graph
        .producer(graph.origin(condition))
        .filter(|&id| graph[id].form.opcode == Opcode::Setp && graph[id].form.has_float)
}

/// Whether a source is above zero. `None` unless it is a literal.
pub fn is_positive(graph: &Graph, id: InstructionId, place: usize) -> Option<bool> {
    let width = graph[id].form.types.last()?.bits();
    literal(graph, id, place).map(|bits| (1..=mask(width - 1)).contains(&bits))
}

fn unconverted(graph: &Graph, value: ValueId) -> ValueId {
    let conversion = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Cvt);
    graph.origin(conversion.map_or(value, |id| graph.sources(id)[0]))
}
