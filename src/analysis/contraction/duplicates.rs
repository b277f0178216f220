//! Counts the products that ptxas will find to be one. Merged, they share their uses, and those decide what it fuses.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::forms::product_format;
use super::{CLOSED, LOCKED, Propagator};
use crate::ir::{Graph, InstructionId, Operand, OperandKind, ValueId, View, with_room};
use crate::isa::{Effect, Opcode};

/// By value, a hash of the expression that computes it from loads, calls and choices.
pub struct ValueNumbers(Vec<u32>);

fn hash(words: impl std::hash::Hash) -> u32 {
    FxBuildHasher.hash_one(words) as u32
}

impl ValueNumbers {
    pub fn new(graph: &Graph) -> Self {
        Self(with_room(graph.chains.value_count(), 0..graph.chains.value_count() as u32))
    }

    /// Numbers an instruction's results. Its sources must have their numbers.
    #[inline(always)]
    pub fn define(&mut self, View { instruction, results, read, sources, .. }: View) {
        let form = instruction.form;
        if form.effect != Effect::Pure || instruction.is_guarded {
            return;
        }
        let number = |(operand, source): (&Operand, &ValueId)| match operand.kind {
            OperandKind::Register(_) => self.0[source.index()] ^ u32::from(operand.is_negated) << 31,
            OperandKind::Special(special) => hash((special, operand.bits)),
            _ => hash(operand.bits),
        };
        let mut numbers = read.iter().zip(sources).map(number);
        let (mut first, mut second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        if form.is_commutative {
            (first, second) = (first.min(second), first.max(second));
        }
        let is_copy = form.opcode == Opcode::Mov && read.len() == 1 && results.len() == 1;
        let rest = numbers.fold(0, |rest: u32, number| rest.rotate_left(11) ^ number);
        let number = if is_copy { first } else { hash((form.shape, first, second, rest)) };
        results.iter().zip(0..).for_each(|(result, index)| self.0[result.index()] = number.wrapping_add(index));
    }
}

impl Propagator<'_, '_> {
    pub(super) fn count_duplicates(&self, sites: &[InstructionId]) -> usize {
        let graph = self.graph;
        let products = sites.iter().filter(|&&id| product_format(graph[id].form) != 0);
        let products = products.filter_map(|&id| graph.destinations(id).first().copied());
        let numbered = |product: ValueId| (self.foldability.numbers.0[product.index()], product);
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
