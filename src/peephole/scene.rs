//! Answers a rule's questions about one match.

use super::sweep::{Input, Sweep};
use crate::analysis::{Abstract, Known};
use crate::ir::{InstructionId, ValueId};
use crate::rules::{Environment, Query, VariableId};

pub struct Scene<'t, 's, 'f, 'a, 'c> {
    sweep: &'t Sweep<'s, 'f, 'a, 'c>,
    root: InstructionId,
    bindings: &'t [Input],
    /// Whether an answer came from more than the platform and the bits and ranges of the variables.
    pub has_looked_around: bool,
}

impl<'t, 's, 'f, 'a, 'c> Scene<'t, 's, 'f, 'a, 'c> {
    pub fn new(sweep: &'t Sweep<'s, 'f, 'a, 'c>, root: InstructionId, bindings: &'t [Input]) -> Self {
        Self { sweep, root, bindings, has_looked_around: false }
    }
}

impl Environment<Abstract> for Scene<'_, '_, '_, '_, '_> {
    #[inline]
    fn variable(&mut self, _: &mut Abstract, id: VariableId) -> Known {
        self.sweep.known(&self.bindings[id.index()])
    }

    fn query(&mut self, _: &mut Abstract, query: Query) -> Known {
        self.has_looked_around |= query != Query::Sm;
        let Sweep { graph, facts, outlook, .. } = self.sweep;
        let result = graph.destinations(self.root)[0];
        let answer = match query {
            Query::Sm => graph.function.platform.target.number().into(),
            Query::FeedsConversion => outlook.demanded(graph, result).feeds_conversion.into(),
            Query::IsLiteral(id) => self.sweep.is_literal(&self.bindings[id.index()]).into(),
            Query::MayFoldToMinusZero(id) => self.sweep.may_fold_to_minus_zero(&self.bindings[id.index()]).into(),
            Query::Uses(id) => {
                let value = self.bindings[id.index()].value;
                let uses = |value| if value == ValueId::NONE { 1 } else { outlook.use_count(graph, value) };
                uses(value).max(uses(graph.origin(value))).into()
            }
            Query::Demanded => outlook.demanded(graph, result).bits,
            Query::Unseen(blindness) => {
                (graph.width(result) == 32 && outlook.demanded(graph, result).is_blind(blindness)).into()
            }
            Query::NanOnlyStored => {
                let mut results = graph.destinations(self.root).iter();
                results.all(|&result| graph.width(result) < 64 && outlook.is_nan_only_stored(graph, result)).into()
            }
            Query::Float(fact, id) => {
                let input = &self.bindings[id.index()];
                if !facts.floats(&input.operand, input.value).has(fact) {
                    return Known::any(1);
                }
                1
            }
        };
        Known::exactly(answer, 64)
    }
}
