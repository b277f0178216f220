//! The float instructions that ptxas may fold in some of the copies that it makes of them, and not in others. The
//! line table cannot show that, since the instruction still has code of the same kind.

use std::collections::VecDeque;

use crate::analysis::{Contraction, LoopForest};
use crate::ir::{Definition, Graph, InstructionId, User, ValueId};
use crate::isa::{Effect, Modifier, Opcode};

/// When an approximate instruction or a sum has operands with which ptxas would round otherwise, such as literals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Folding {
    Never,
    OnSomePath,
    /// On some trips of a loop, which ptxas folds if it unrolls them.
    OnSomeTrip,
}

/// By instruction.
pub(super) fn foldings(graph: &Graph) -> Vec<Folding> {
    let (literals, loops) = (Literals::new(graph), LoopForest::new(&graph.cfg));
    let of_source = |id, index: usize| {
        let value = graph.sources(id)[index];
        let outermost = |block| loops.loops_around(block).last();
        let is_set_in = |around| !literals.is_fixed(value) && outermost(graph.chains[value].block) == Some(around);
        match literals.has_source(id, index) {
            false => Folding::Never,
            true if outermost(graph.cfg.block_of(id)).is_some_and(is_set_in) => Folding::OnSomeTrip,
            true => Folding::OnSomePath,
        }
    };
    // A product of literals is rounded, and a factor of 1 hands a product on to the sum.
    let of_product = |id: InstructionId| {
        let matters = |&index: &usize| {
            literals.has_source(id, 1 - index)
                || !Contraction::possible_products(graph, graph.sources(id)[1 - index]).is_empty()
        };
        (0..2).filter(matters).map(|index| of_source(id, index)).max()
    };
    let of_instruction = |id: InstructionId| {
        let (form, sources) = (graph[id].form, graph.sources(id));
        if form.is_float_sum() {
            let products: Vec<_> = sources.iter().map(|&it| Contraction::possible_products(graph, it)).collect();
            // Once the phi of a loop is gone, a sum of two products may take the other one.
            let goes_round = |&source: &ValueId| {
                let value = graph.chains[graph.origin(source)];
                value.is_phi() && loops.loops_around(graph.cfg.block_of(id)).any(|it| loops.header(it) == value.block)
            };
            if !products.iter().any(Vec::is_empty) && sources.iter().any(goes_round) {
                return Some(Folding::OnSomeTrip);
            }
            products
                .concat()
                .into_iter()
                .filter(|&id| graph[id].form.opcode == Opcode::Mul)
                .filter_map(of_product)
                .max()
        } else {
            sources.len().checked_sub(1).filter(|_| form.is_approximate()).map(|last| of_source(id, last))
        }
    };
    graph.function.instructions().map(|(id, _)| of_instruction(id).unwrap_or(Folding::Never)).collect()
}

/// The values that come from literals alone on some path, back edges included.
struct Literals<'g> {
    graph: &'g Graph<'g>,
    /// By value.
    on_some_path: Vec<bool>,
    /// By value, whether it does so with no choice on the way.
    fixed: Vec<bool>,
}

impl<'g> Literals<'g> {
    fn new(graph: &'g Graph<'g>) -> Self {
        let none = vec![false; graph.chains.value_count()];
        let mut this = Self { graph, on_some_path: none.clone(), fixed: none };
        let values_of = |&block| {
            let results = graph.cfg.instructions(block).flat_map(|id| graph.destinations(id));
            graph.chains.phis(block).iter().chain(results).copied()
        };
        let mut worklist: VecDeque<_> = graph.cfg.order().iter().flat_map(values_of).collect();
        while let Some(value) = worklist.pop_front() {
            if value == ValueId::NONE || this.has(value) || !this.follows(value) {
                continue;
            }
            let is_fixed = |&source: &ValueId| this.is_fixed(source);
            this.fixed[value.index()] = graph.producer(value).is_some_and(|id| graph.sources(id).iter().all(is_fixed));
            this.on_some_path[value.index()] = true;
            for user in graph.users(value) {
                match user {
                    User::Instruction(id) => worklist.extend(graph.destinations(id)),
                    User::Value(next) => worklist.push_back(next),
                }
            }
        }
        this
    }

    fn follows(&self, value: ValueId) -> bool {
        let graph = self.graph;
        let is_chosen = graph.inputs(value, |_| false).any(|input| self.has(input));
        let Definition::Instruction(id) = graph.chains[value].definition else { return is_chosen };
        let (form, count) = (graph[id].form, graph.sources(id).len());
        let all_from = |first| (first..count).all(|index| self.has_source(id, index));
        let has_zero_factor = || !form.has_float && (0..count.min(2)).any(|index| self.is_zero(id, index));
        is_chosen
            || match form.opcode {
                // ptxas keeps a local array in registers once unrolling has fixed its indices.
                Opcode::Ld => form.has(Modifier::Local),
                _ if form.effect != Effect::Pure => false,
                Opcode::Selp | Opcode::Slct => (0..count.min(2)).any(|index| self.has_source(id, index)),
                Opcode::Mul | Opcode::Mad | Opcode::And if has_zero_factor() => all_from(2),
                _ => all_from(0),
            }
    }

    fn has(&self, value: ValueId) -> bool {
        value != ValueId::NONE && self.on_some_path[value.index()]
    }

    fn is_fixed(&self, value: ValueId) -> bool {
        value == ValueId::NONE || self.fixed[value.index()]
    }

    fn has_source(&self, id: InstructionId, index: usize) -> bool {
        self.graph.function.sources(id)[index].literal().is_some() || self.has(self.graph.sources(id)[index])
    }

    fn is_zero(&self, id: InstructionId, index: usize) -> bool {
        let (graph, value) = (self.graph, self.graph.sources(id)[index]);
        let setter = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Mov);
        let operands = setter.map_or(&graph.function.sources(id)[index..=index], |id| graph.function.sources(id));
        operands.iter().all(|operand| operand.literal() == Some(0))
    }
}
