//! ptxas takes `x < 1 ? x : 1` for `min(x, 1)`, which may be half of a clamp.

use smallvec::{SmallVec, smallvec};

use super::Foldability;
use super::flags::*;
use crate::analysis::contraction::SEARCH_BUDGET;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode};

const LESS: Modifiers = Modifiers::of(&[Modifier::Lt, Modifier::Le, Modifier::Ltu, Modifier::Leu]);
const GREATER: Modifiers = Modifiers::of(&[Modifier::Gt, Modifier::Ge, Modifier::Gtu, Modifier::Geu]);
/// How many instructions deep two expressions are compared.
const DEPTH: u32 = 4;

/// A predicate, and whether it is negated.
type Condition = (ValueId, bool);

/// A way in which a choice may be a `min` or a `max`.
pub struct Extremum {
    pub test: InstructionId,
    /// The side of the test that may be a literal.
    pub limit: ValueId,
    /// Its other side, and the alternative that is the same, each before any conversion.
    pub twins: [ValueId; 2],
    pub is_min: bool,
}

impl Foldability {
    /// Those of a select or a guarded copy. ptxas makes none of a branch.
    pub fn extrema(&self, graph: &Graph, id: InstructionId) -> SmallVec<[Extremum; 2]> {
        let mut found = SmallVec::new();
        let Some((condition, alternatives)) = choice(graph, id) else { return found };
        for (test, is_opposite) in self.orderings_behind(graph, condition) {
            let (sides, is_less) = (graph.sources(test), graph[test].form.modifiers.intersects(LESS));
            for place in (0..2).filter(|&place| !self.is_unknown(sides[1 - place])) {
                let compared = unconverted(graph, sides[place]);
                let is_compared = |&it: &ValueId| is_same(graph, unconverted(graph, it), compared, DEPTH);
                found.extend(alternatives.iter().position(is_compared).map(|chosen| Extremum {
                    test,
                    limit: sides[1 - place],
                    twins: [compared, unconverted(graph, alternatives[chosen])],
                    is_min: is_less ^ (place == 1) ^ (chosen == 1) ^ is_opposite,
                }));
            }
        }
        found
    }

    pub(super) fn range_of_extrema(&self, graph: &Graph, id: InstructionId) -> Flags {
        self.extrema(graph, id).iter().fold(0, |all, one| all | BOUNDED | if one.is_min { CAPPED } else { FLOORED })
    }

    /// The tests for less or greater that a condition may come down to once its other inputs are decided, each with
    /// whether it would be their opposite.
    fn orderings_behind(&self, graph: &Graph, condition: Condition) -> SmallVec<[(InstructionId, bool); 2]> {
        let (mut conditions, mut tests): (SmallVec<[Condition; 8]>, _) = (smallvec![condition], SmallVec::new());
        for next in 0..SEARCH_BUDGET as usize {
            let Some(&(value, is_negated)) = conditions.get(next) else { break };
            let Some(id) = graph.producer(value).filter(|_| self.is_from_float(value)) else { continue };
            let (view, form) = (graph.view(id), graph[id].form);
            if form.has_float {
                // The second result of a test is the opposite of its first.
                let is_ordering = form.modifiers.intersects(LESS) || form.modifiers.intersects(GREATER);
                tests.extend(is_ordering.then_some((id, is_negated != (view.results[0] != value))));
                continue;
            }
            let flips: &[bool] = match form.opcode {
                Opcode::And | Opcode::Or | Opcode::Mov => &[false],
                Opcode::Not => &[true],
                _ => &[false, true],
            };
            for (operand, &source) in view.read.iter().zip(view.sources) {
                conditions.extend(flips.iter().map(|flip| (source, is_negated ^ operand.is_negated ^ flip)));
            }
        }
        tests
    }
}

/// The condition of a select or a guarded copy, and its alternatives. The first is taken where the condition holds.
fn choice(graph: &Graph, id: InstructionId) -> Option<(Condition, [ValueId; 2])> {
    let view = graph.view(id);
    match (view.instruction.form.opcode, view.results, view.sources) {
        (Opcode::Selp, _, &[one, other, condition]) => Some(((condition, view.read[2].is_negated), [one, other])),
        (Opcode::Mov, &[result], &[source]) => {
            Some((graph.guard_condition(id)?, [source, graph.chains[result].overwritten]))
        }
        _ => None,
    }
}

fn unconverted(graph: &Graph, value: ValueId) -> ValueId {
    let conversion = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Cvt);
    conversion.map_or(value, |id| graph.sources(id)[0])
}

/// Whether two values are one expression, which ptxas computes once.
fn is_same(graph: &Graph, one: ValueId, other: ValueId, depth: u32) -> bool {
    let [one, other] = [one, other].map(|value| graph.origin(value));
    let are_twins = |(one, other): (InstructionId, InstructionId)| {
        let (one, other) = (graph.view(one), graph.view(other));
        let is_same_source = |index: usize| match one.sources[index] {
            ValueId::NONE => one.read[index] == other.read[index],
            source => is_same(graph, source, other.sources[index], depth - 1),
        };
        (one.instruction.form, one.read.len()) == (other.instruction.form, other.read.len())
            && (0..one.read.len()).all(is_same_source)
    };
    one != ValueId::NONE
        && (one == other || depth > 0 && graph.producer(one).zip(graph.producer(other)).is_some_and(are_twins))
}
