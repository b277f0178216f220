//! ptxas takes `x < 1 ? x : 1` for `min(x, 1)`, which may be half of a clamp.

use super::Foldability;
use super::flags::*;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode};

const LESS: Modifiers = Modifiers::of(&[Modifier::Lt, Modifier::Le, Modifier::Ltu, Modifier::Leu]);
const GREATER: Modifiers = Modifiers::of(&[Modifier::Gt, Modifier::Ge, Modifier::Gtu, Modifier::Geu]);

impl Foldability {
    /// The range of a choice, if its condition compares one of the `alternatives` with a possible literal. The first
    /// is taken where the condition holds, unless that `is_negated`.
    pub(super) fn range_of_extremum(
        &self,
        graph: &Graph,
        (condition, is_negated): (ValueId, bool),
        alternatives: [ValueId; 2],
    ) -> Flags {
        let Some(test) = float_test(graph, condition) else { return 0 };
        let (compared, modifiers) = (graph.sources(test), graph[test].form.modifiers);
        // The second result of a test is the opposite of its first.
        let is_opposite = is_negated != (graph.destinations(test)[0] != graph.origin(condition));
        let range = |place: usize| {
            let (value, limit) = (unconverted(graph, compared[place]), compared[1 - place]);
            let chosen = alternatives.iter().position(|&it| it != ValueId::NONE && unconverted(graph, it) == value)?;
            (modifiers.intersects(LESS) || modifiers.intersects(GREATER)).then_some(())?;
            let takes_lesser = modifiers.intersects(LESS) ^ (place == 1) ^ (chosen == 1) ^ is_opposite;
            (!self.is_unknown(limit)).then_some(BOUNDED | if takes_lesser { CAPPED } else { FLOORED })
        };
        (0..2).filter_map(range).fold(0, |all, one| all | one)
    }
}

/// The comparison of floats that gives a condition.
pub fn float_test(graph: &Graph, condition: ValueId) -> Option<InstructionId> {
    graph
        .producer(graph.origin(condition))
        .filter(|&id| graph[id].form.opcode == Opcode::Setp && graph[id].form.has_float)
}

fn unconverted(graph: &Graph, value: ValueId) -> ValueId {
    let conversion = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Cvt);
    graph.origin(conversion.map_or(value, |id| graph.sources(id)[0]))
}
