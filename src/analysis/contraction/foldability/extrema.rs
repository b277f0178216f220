//! ptxas takes `x < 1 ? x : 1` for `min(x, 1)`, which may be half of a clamp.

use smallvec::{SmallVec, smallvec};

use super::Foldability;
use super::flags::*;
use crate::analysis::contraction::SEARCH_BUDGET;
use crate::analysis::contraction::forms::passes_float;
use crate::analysis::contraction::squares::may_be_same;
use crate::ir::{Definition, Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode};

const LESS: Modifiers = Modifiers::of(&[Modifier::Lt, Modifier::Le, Modifier::Ltu, Modifier::Leu]);
const GREATER: Modifiers = Modifiers::of(&[Modifier::Gt, Modifier::Ge, Modifier::Gtu, Modifier::Geu]);

/// A predicate, and whether it is negated.
type Condition = (ValueId, bool);

/// A way in which a choice may be a `min` or a `max`.
pub struct Extremum {
    pub test: InstructionId,
    /// The side of the test that may be a literal.
    pub limit: ValueId,
    /// Its other side, and the alternative that may be the same, each as its [`original`].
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
                let (compared, limit) = (original(graph, sides[place]), sides[1 - place]);
                let twins = alternatives.map(|alternative| original(graph, alternative));
                let may_become_twin = |index: usize| {
                    !self.is_unknown(alternatives[1 - index])
                        && graph.width(twins[index]) == graph.width(compared)
                        && may_be_same(graph, twins[index], compared, passes_float)
                };
                let twin = twins.iter().position(|&twin| twin == compared && twin != ValueId::NONE);
                for chosen in (0..2).filter(|&index| twin.map_or_else(|| may_become_twin(index), |twin| twin == index))
                {
                    let is_min = is_less ^ (place == 1) ^ (chosen == 1) ^ is_opposite;
                    found.push(Extremum { test, limit, twins: [compared, twins[chosen]], is_min });
                }
            }
        }
        found
    }

    pub(super) fn range_of_extrema(&self, graph: &Graph, id: InstructionId) -> Flags {
        let range = |one: &Extremum| match one.is_min {
            true => BOUNDED | CAPPED,
            false if graph[one.test].form.has(Modifier::Ftz) => BOUNDED | FLOORED | ODD_FLOOR,
            false => BOUNDED | FLOORED,
        };
        self.extrema(graph, id).iter().fold(0, |all, one| all | range(one))
    }

    /// The tests for less or greater that a condition may come down to once its other inputs are decided, each with
    /// whether it would be their opposite.
    fn orderings_behind(&self, graph: &Graph, condition: Condition) -> SmallVec<[(InstructionId, bool); 2]> {
        let (mut conditions, mut tests): (SmallVec<[Condition; 8]>, _) = (smallvec![condition], SmallVec::new());
        for next in 0..SEARCH_BUDGET as usize {
            let Some(&(value, is_negated)) = conditions.get(next) else { break };
            if !self.is_from_float(value) {
                continue;
            }
            conditions.extend(graph.inputs(value, |_| false).map(|input| (input, is_negated)));
            let Definition::Instruction(id) = graph.chains[value].definition else { continue };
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
/// A product with 1 is a copy too.
fn choice(graph: &Graph, id: InstructionId) -> Option<(Condition, [ValueId; 2])> {
    let view = graph.view(id);
    match (view.instruction.form.opcode, view.results, view.sources) {
        (Opcode::Selp, _, &[one, other, condition]) => Some(((condition, view.read[2].is_negated), [one, other])),
        (Opcode::Mov | Opcode::Mul, &[result], &[source, ..]) => {
            Some((graph.guard_condition(id)?, [source, graph.chains[result].overwritten]))
        }
        _ => None,
    }
}

/// A value before a conversion, or before the `x | x` that rules leave of a rotation by zero.
fn original(graph: &Graph, value: ValueId) -> ValueId {
    let passes = |&id: &InstructionId| match (graph[id].form.opcode, graph.sources(id)) {
        (Opcode::Or | Opcode::And, &[one, other]) => graph.origin(one) == graph.origin(other),
        (opcode, _) => opcode == Opcode::Cvt,
    };
    graph.origin(graph.producer(graph.origin(value)).filter(passes).map_or(value, |id| graph.sources(id)[0]))
}
