//! Bounds on the variables of a loop, drawn from a look at the few instructions that step and test them.

use smallvec::SmallVec;

use super::facts::ValueFacts;
use super::transfers::KnownId;
use super::{Facts, Known};
use crate::ir::{BlockId, Definition, Graph, InstructionId, ValueId};
use crate::isa::{Effect, Form, Opcode};
use crate::semantics::mask;

/// How many instructions of a loop are evaluated ahead of the cursor to bound one of its variables.
const LOOKAHEAD: usize = 12;
const MAX_LATCHES: usize = 4;

/// The code of a loop that a phi's bound is drawn from.
#[derive(Default)]
struct Slice {
    /// Producers first.
    instructions: SmallVec<[InstructionId; 16]>,
    /// What they read and write within the loop, and what the phi receives.
    values: LoopValues,
}

pub type LoopValues = SmallVec<[ValueId; 32]>;

/// One bound may rest on another, so a loop's phis are bounded in this order, which no rewrite changes.
pub fn phi_order(graph: &Graph, phi: ValueId) -> (u32, Option<u32>, Option<u8>, ValueId) {
    let register = &graph.function[graph.chains[phi].register];
    (register.name.start, register.number, register.lane, phi)
}

impl Facts<'_> {
    /// Defines a phi at the head of a loop, where the cursor must be. Returns the values of the loop that it looked at.
    pub fn define_loop_phi(&mut self, graph: &Graph, phi: ValueId) -> LoopValues {
        let (head, width) = (graph.chains[phi].block, graph.width(phi));
        let initial = self.join_of_inputs(graph, phi).map_or(KnownId::any(width), |facts| facts.known);
        let latches: SmallVec<[BlockId; MAX_LATCHES + 1]> = graph.cfg.latches(head).take(MAX_LATCHES + 1).collect();
        self.values[phi.index()] = ValueFacts { is_defined: true, ..ValueFacts::unknown(width) };
        let is_hopeless =
            initial == KnownId::any(width) || latches.len() > MAX_LATCHES || graph.cfg.is_irreducible(head);
        if is_hopeless || graph.chains[phi].use_count == 0 {
            return LoopValues::new();
        }
        let mut slice = Slice::default();
        for &latch in &latches {
            let input = graph.phi_input(phi, latch);
            slice.add(graph, head, input, LOOKAHEAD);
            slice.add(graph, head, graph.origin(input), 0);
            // Nothing is ever known of the bits of an accumulator.
            if graph.producer(graph.origin(input)).is_some_and(|id| is_float_arithmetic(graph[id].form)) {
                return slice.values;
            }
            for (condition, _) in approach(graph, latch, head).filter_map(|(from, to)| graph.edge_condition(from, to)) {
                slice.add(graph, head, condition, LOOKAHEAD);
            }
        }
        // An earlier visit may have left facts of the loop's values, and those rest on an earlier bound.
        let start = self.mark();
        for &value in &slice.values {
            let is_bounded = graph.chains[value].is_phi()
                && graph.chains[value].block == head
                && phi_order(graph, value) <= phi_order(graph, phi);
            if !is_bounded && self.is_defined(value) {
                self.hide(graph, value);
            }
        }
        let bound = self.bound(graph, phi, initial, &slice.instructions, &latches);
        self.restore(start);
        self.values[phi.index()].known = if bound.is_any() { KnownId::any(width) } else { self.sets.intern(bound) };
        slice.values
    }

    /// Bounds a phi by induction: a guess holds if one more trip from it stays within it.
    fn bound(
        &mut self,
        graph: &Graph,
        phi: ValueId,
        start: KnownId,
        slice: &[InstructionId],
        latches: &[BlockId],
    ) -> Known {
        let initial = self.sets[start];
        let any = Known::any(initial.width);
        let after_trip = |this: &mut Self, assumed: KnownId| {
            initial.join(&this.trip(graph, phi, assumed, slice, latches).unwrap_or(initial))
        };
        let second = after_trip(self, start);
        if second == any {
            return any;
        }
        let certain = after_trip(self, KnownId::any(initial.width));
        // What the first trip left alone may be left alone by all.
        let low_bits = mask((second.zeros | second.ones).trailing_ones().min(initial.zeros.trailing_ones()).min(8));
        let least = if second.signed.0 == initial.signed.0 { initial.signed.0.min(0) } else { any.signed.0 };
        let greatest = if second.signed.1 == initial.signed.1 { initial.signed.1 } else { any.signed.1 };
        let guesses = [
            Known { signed: (least, greatest), zeros: second.zeros & low_bits, ..any },
            Known { zeros: second.zeros & low_bits, ..any },
        ];
        let holds = |guess: Known| {
            let assumed = self.sets.intern(guess);
            Some(after_trip(self, assumed)).filter(|next| guess.join(next) == guess)
        };
        guesses
            .iter()
            .filter_map(|guess| certain.meet(guess))
            .filter(|guess| *guess != certain)
            .find_map(holds)
            .unwrap_or(certain)
    }

    /// What a phi receives from its latches if it holds `assumed`, or `None` if the loop cannot go round.
    fn trip(
        &mut self,
        graph: &Graph,
        phi: ValueId,
        assumed: KnownId,
        slice: &[InstructionId],
        latches: &[BlockId],
    ) -> Option<Known> {
        let start = self.mark();
        self.assume(phi, assumed);
        slice.iter().for_each(|&id| self.define_ahead(graph, id));
        let mut arriving: Option<Known> = None;
        for &latch in latches {
            let length = self.mark();
            if approach(graph, latch, graph.chains[phi].block).all(|(from, to)| self.assume_edge(graph, from, to)) {
                // The condition is often on the value that the input copies.
                let input = graph.phi_input(phi, latch);
                let input = self.of_value(input).meet(self.of_value(graph.origin(input)));
                arriving = arriving.into_iter().chain(input).reduce(|all, one| all.join(&one));
            }
            self.restore(length);
        }
        self.restore(start);
        arriving
    }
}

impl Slice {
    /// Adds a value of the loop, and the instructions that compute it.
    fn add(&mut self, graph: &Graph, head: BlockId, value: ValueId, depth: usize) {
        if value == ValueId::NONE || graph.cfg.rank(graph.chains[value].block) < graph.cfg.rank(head) {
            return;
        }
        self.values.push(value);
        let Definition::Instruction(id) = graph.chains[value].definition else { return };
        if depth == 0
            || self.instructions.len() >= LOOKAHEAD
            || graph[id].form.has_float
            || self.instructions.contains(&id)
        {
            return;
        }
        if graph[id].form.effect == Effect::Pure {
            graph.sources(id).iter().for_each(|&source| self.add(graph, head, source, depth / 2));
        }
        graph.destinations(id).iter().for_each(|&result| self.add(graph, head, graph.chains[result].overwritten, 0));
        self.instructions.push(id);
    }
}

fn is_float_arithmetic(form: &Form) -> bool {
    form.has_float && matches!(form.opcode, Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Fma)
}

/// The last two edges that every trip through a latch takes: compilers branch out, and then back.
fn approach(graph: &Graph, latch: BlockId, head: BlockId) -> impl Iterator<Item = (BlockId, BlockId)> {
    let before = if let &[from] = graph.cfg.predecessors(latch) { Some((from, latch)) } else { None };
    before.into_iter().chain([(latch, head)])
}
