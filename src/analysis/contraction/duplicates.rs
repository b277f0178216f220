//! Counts the products that ptxas will find to be one. Merged, they share their uses, and those decide what it fuses.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::foldability::literal_truth;
use super::forms::yielded_formats;
use super::{CLOSED, LOCKED, Propagator};
use crate::ir::{Definition, Graph, InstructionId, Operand, OperandKind, ValueId, View, filled, with_room};
use crate::isa::{Effect, Opcode};

/// By value, once it is asked for, a hash of the expression that computes it from loads, calls and choices.
struct ValueNumbers {
    numbers: Vec<Option<u32>>,
    pending: Vec<ValueId>,
}

fn hash(words: impl std::hash::Hash) -> u32 {
    FxBuildHasher.hash_one(words) as u32
}

impl ValueNumbers {
    fn new(graph: &Graph) -> Self {
        Self { numbers: filled(None, graph.chains.value_count()), pending: with_room(0, []) }
    }

    fn of(&mut self, graph: &Graph, mut value: ValueId) -> u32 {
        loop {
            match self.numbers[value.index()].map_or_else(|| self.compute(graph, value), Ok) {
                Ok(number) => {
                    self.numbers[value.index()] = Some(number);
                    let Some(user) = self.pending.pop() else { return number };
                    value = user;
                }
                Err(source) => self.pending.push(std::mem::replace(&mut value, source)),
            }
        }
    }

    /// Fails with a source that must be numbered first.
    #[inline(always)]
    fn compute(&self, graph: &Graph, value: ValueId) -> Result<u32, ValueId> {
        let Definition::Instruction(id) = graph.chains[value].definition else { return Ok(value.0) };
        graph[id].unrolled(
            #[inline(always)]
            |instruction| self.of_result(graph, id, graph.view_of(instruction), value),
        )
    }

    #[inline(always)]
    fn of_result(&self, graph: &Graph, id: InstructionId, view: View, value: ValueId) -> Result<u32, ValueId> {
        let (View { results, read, sources, .. }, form) = (view, view.instruction.form);
        // A rule may leave a guard or a select as it is, and yet make its condition a literal.
        let guard = view.instruction.is_guarded.then(|| graph.function.guard(id).zip(graph.guard(id))).flatten();
        let runs = guard.map_or(Some(true), |(operand, guard)| literal_truth(graph, operand, guard));
        if runs == Some(false) {
            let overwritten = graph.chains[value].overwritten;
            return self.numbers[overwritten.index()].ok_or(overwritten);
        }
        if form.effect != Effect::Pure || runs.is_none() {
            return Ok(value.0);
        }
        let number = |(operand, &source): (&Operand, &ValueId)| match operand.kind {
            OperandKind::Register(_) => {
                self.numbers[source.index()].map(|number| number ^ u32::from(operand.is_negated) << 31).ok_or(source)
            }
            OperandKind::Special(special) => Ok(hash((special, operand.bits))),
            _ => Ok(hash(operand.bits)),
        };
        if form.opcode == Opcode::Selp
            && let Some(truth) = literal_truth(graph, &read[2], sources[2])
        {
            return number((&read[usize::from(!truth)], &sources[usize::from(!truth)]));
        }
        let mut numbers = read.iter().zip(sources).map(number);
        let (mut first, mut second) = (numbers.next().unwrap_or(Ok(0))?, numbers.next().unwrap_or(Ok(0))?);
        if form.is_commutative {
            (first, second) = (first.min(second), first.max(second));
        }
        let rest = numbers.try_fold(0, |rest: u32, number| number.map(|number| rest.rotate_left(11) ^ number))?;
        let is_copy = form.opcode == Opcode::Mov && read.len() == 1 && results.len() == 1;
        let place = results.iter().position(|&result| result == value);
        Ok(if is_copy { first } else { hash((form.shape, first, second, rest, place)) })
    }
}

impl Propagator<'_, '_> {
    pub(super) fn count_duplicates(&self, sites: &[InstructionId]) -> usize {
        let graph = self.graph;
        let products = sites.iter().filter(|&&id| yielded_formats(graph[id].form) != 0);
        let products = products.filter_map(|&id| graph.destinations(id).first().copied());
        let mut numbers = ValueNumbers::new(graph);
        let numbered = |product: ValueId| (numbers.of(graph, product), product);
        let mut products = with_room(sites.len(), products.map(numbered));
        products.sort_unstable();
        let matters = |equal: &&[(u32, ValueId)]| {
            // Within a block, a product that only sums read is fused with each.
            let block = graph.chains[equal[0].1].block;
            let is_fused = |product| self.result.has(product, CLOSED) && graph.chains[product].block == block;
            equal.iter().any(|&(_, it)| self.result.has(it, LOCKED)) && !equal.iter().all(|&(_, it)| is_fused(it))
        };
        let duplicates = products.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() > 1).filter(matters);
        duplicates.map(|equal| equal.len() - 1).sum()
    }
}
