//! Answers a rule's questions about one match.

use super::context::{Context, Input};
use crate::analysis::{Abstract, Known};
use crate::ir::{Definition, Graph, InstructionId, OperandKind, ValueId};
use crate::isa::{Effect, Modifier};
use crate::rules::{Environment, Query, VariableId};

/// How many blocks back from the root a loop is sought.
const LOOP_SEARCH: usize = 64;
/// How many instructions back the inputs of a uniform value are sought.
const UNIFORM_DEPTH: u32 = 5;

pub struct ConditionEnv<'e, 'a, 't> {
    context: &'e Context<'a, 't>,
    root: InstructionId,
    bindings: &'e [Input],
    /// Whether an answer came from more than the platform and the bits and ranges of the variables.
    pub has_looked_around: bool,
}

impl<'e, 'a, 't> ConditionEnv<'e, 'a, 't> {
    pub fn new(context: &'e Context<'a, 't>, root: InstructionId, bindings: &'e [Input]) -> Self {
        Self { context, root, bindings, has_looked_around: false }
    }
}

impl Environment<Abstract> for ConditionEnv<'_, '_, '_> {
    #[inline]
    fn variable(&mut self, _: &mut Abstract, id: VariableId) -> Known {
        self.context.known(&self.bindings[id.index()])
    }

    fn query(&mut self, _: &mut Abstract, query: Query) -> Known {
        self.has_looked_around |= query != Query::Sm;
        let Context { graph, facts, uses, .. } = self.context;
        let result = graph.destinations(self.root)[0];
        let answer = match query {
            Query::Sm => graph.function.platform.target.number().into(),
            Query::FeedsConversion => uses.feeds_conversion(graph, result).into(),
            Query::IsLiteral(id) => self.context.is_literal(&self.bindings[id.index()]).into(),
            Query::IsUniform(id) => is_uniform(graph, self.bindings[id.index()].value, UNIFORM_DEPTH).into(),
            Query::CrossesLoop(id) => crosses_loop(graph, self.bindings[id.index()].value, self.root).into(),
            Query::MayFoldToMinusZero(id) => self.context.may_fold_to_minus_zero(&self.bindings[id.index()]).into(),
            Query::Uses(id) => {
                let value = self.bindings[id.index()].value;
                let count = |value| if value == ValueId::NONE { 1 } else { uses.use_count(graph, value) };
                count(value).max(count(graph.origin(value))).into()
            }
            Query::Demanded => uses.demanded(graph, result).bits,
            Query::Unseen(class) => (graph.width(result) == 32 && uses.demanded(graph, result).ignores(class)).into(),
            Query::NanOnlyStored => {
                let mut results = graph.destinations(self.root).iter();
                results.all(|&result| graph.width(result) < 64 && uses.is_nan_only_stored(graph, result)).into()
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

fn crosses_loop(graph: &Graph, value: ValueId, root: InstructionId) -> bool {
    let cfg = &graph.cfg;
    let Some((first, last)) = cfg.rank(graph.chains[value].block).zip(cfg.rank(cfg.block_of(root))) else {
        return false;
    };
    let mut between = (first + 1..last).rev().take(LOOP_SEARCH).map(|rank| cfg.order()[rank as usize]);
    let ends_before_root = |latch| cfg.rank(latch) < Some(last);
    value != ValueId::NONE && between.any(|header| cfg.latches(header).any(ends_before_root))
}

/// Whether a few instructions make the value of parameters, constants and the block's place in the grid. That is far
/// cheaper to find than `Uniformity`.
fn is_uniform(graph: &Graph, value: ValueId, depth: u32) -> bool {
    let Definition::Instruction(id) = graph.chains[value].definition else { return value == ValueId::NONE };
    let (view, form) = (graph.view(id), graph[id].form);
    let is_of_thread = |kind| matches!(kind, OperandKind::Special(special) if !special.name().contains("ctaid"));
    (form.effect == Effect::Pure || form.has(Modifier::Param))
        && depth > 0
        && !view.read.iter().any(|operand| is_of_thread(operand.kind))
        && view.sources.iter().all(|&source| is_uniform(graph, source, depth - 1))
}
