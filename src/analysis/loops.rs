//! Bounds on the variables of a loop, drawn from a look at the few instructions that step and test them.

use smallvec::SmallVec;

use super::transfers::KnownId;
use super::{Facts, FloatFacts, Known};
use crate::ir::{BlockId, Definition, Graph, InstructionId, ValueId};
use crate::isa::Effect;
use crate::semantics::mask;

/// How many instructions of a loop are evaluated ahead of the sweep to bound one of its variables.
const LOOKAHEAD: usize = 12;
const MAX_LATCHES: usize = 4;

impl Facts<'_> {
    /// Turns what the merges at a loop's head get from outside into what holds on every trip.
    pub(super) fn bound_loop_variables(&mut self, graph: &Graph, head: BlockId) {
        let is_live = |merge: &ValueId| graph.chains[*merge].use_count > 0;
        let mut merges: SmallVec<[ValueId; 8]> = graph.chains.merges(head).iter().copied().filter(is_live).collect();
        // One bound may rest on another, so they are found in an order that no rewrite changes.
        merges.sort_unstable_by_key(|&merge| {
            let register = &graph.function[graph.chains[merge].register];
            (register.name.start, register.number, register.lane)
        });
        let first = self.arrivals.len();
        for merge in merges {
            let facts = &mut self.values[merge.index()];
            self.arrivals.push((merge, *facts));
            (facts.known, facts.floats) = (KnownId::any(graph.width(merge)), FloatFacts::default());
        }
        let latches: SmallVec<[BlockId; MAX_LATCHES]> = graph.cfg.latches(head).collect();
        if latches.len() <= MAX_LATCHES && !graph.cfg.is_irreducible(head) {
            for index in first..self.arrivals.len() {
                let (merge, initial) = self.arrivals[index];
                let bound = self.bound_loop_variable(graph, merge, self.sets[initial.known], &latches);
                self.values[merge.index()].known = self.sets.intern(bound);
            }
        }
    }

    /// Bounds a merge by induction: a guess holds if one more trip from it stays within it.
    fn bound_loop_variable(&mut self, graph: &Graph, merge: ValueId, initial: Known, latches: &[BlockId]) -> Known {
        let any = Known::any(initial.width);
        if initial.is_any() {
            return any;
        }
        let mut slice = SmallVec::new();
        for &latch in latches {
            self.collect_slice(graph, graph.merge_input(merge, latch), &mut slice, LOOKAHEAD);
            for (from, to) in approach(graph, latch, graph.chains[merge].block) {
                graph
                    .edge_condition(from, to)
                    .inspect(|&(condition, _)| self.collect_slice(graph, condition, &mut slice, LOOKAHEAD));
            }
        }
        let mut after_trip =
            |assumed: Known| initial.join(&self.trip(graph, merge, assumed, &slice, latches).unwrap_or(initial));
        let certain = after_trip(any);
        let second = after_trip(initial);
        // What the first trip left alone may be left alone by all.
        let low_bits = mask((second.zeros | second.ones).trailing_ones().min(initial.zeros.trailing_ones()).min(8));
        let least = if second.signed.0 == initial.signed.0 { initial.signed.0.min(0) } else { any.signed.0 };
        let greatest = if second.signed.1 == initial.signed.1 { initial.signed.1 } else { any.signed.1 };
        let guesses = [
            Known { signed: (least, greatest), zeros: second.zeros & low_bits, ..any },
            Known { zeros: second.zeros & low_bits, ..any },
        ];
        let holds = |guess: Known| Some(after_trip(guess)).filter(|next| guess.join(next) == guess);
        guesses
            .iter()
            .filter_map(|guess| certain.meet(guess))
            .filter(|guess| *guess != certain)
            .find_map(holds)
            .unwrap_or(certain)
    }

    /// What a merge receives from its latches if it holds `assumed`, or `None` if the loop cannot go round.
    fn trip(
        &mut self,
        graph: &Graph,
        merge: ValueId,
        assumed: Known,
        slice: &[InstructionId],
        latches: &[BlockId],
    ) -> Option<Known> {
        let start = self.mark();
        let assumed = self.sets.intern(assumed);
        self.assume(merge, assumed);
        slice.iter().for_each(|&id| self.define_ahead(graph, id));
        let mut arriving: Option<Known> = None;
        for &latch in latches {
            let length = self.mark();
            if approach(graph, latch, graph.chains[merge].block).all(|(from, to)| self.assume_edge(graph, from, to)) {
                // The condition is often on the value that the input copies.
                let input = graph.merge_input(merge, latch);
                let input = self.of_value(input).meet(self.of_value(graph.origin(input)));
                arriving = arriving.into_iter().chain(input).reduce(|all, one| all.join(&one));
            }
            self.restore(length);
        }
        self.restore(start);
        arriving
    }

    /// Adds the instructions that compute a value and are still ahead of the sweep, producers first.
    fn collect_slice(&self, graph: &Graph, value: ValueId, slice: &mut SmallVec<[InstructionId; 16]>, depth: usize) {
        let Definition::Instruction(id) = graph.chains[value].definition else { return };
        let is_integer = !graph[id].form.has_float;
        if depth == 0 || slice.len() >= LOOKAHEAD || self.is_defined(value) || !is_integer || slice.contains(&id) {
            return;
        }
        if graph[id].form.effect == Effect::Pure {
            graph.sources(id).iter().for_each(|&source| self.collect_slice(graph, source, slice, depth / 2));
        }
        slice.push(id);
    }
}

/// The last two edges that every trip through a latch takes: compilers branch out, and then back.
fn approach(graph: &Graph, latch: BlockId, head: BlockId) -> impl Iterator<Item = (BlockId, BlockId)> {
    let before = if let &[from] = graph.cfg.predecessors(latch) { Some((from, latch)) } else { None };
    before.into_iter().chain([(latch, head)])
}
