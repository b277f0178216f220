//! The bits, ranges and floating-point classes of every value, found in one sweep in dominator order.
//!
//! The caller drives the sweep, so a rewritten instruction's facts are known to the next one. What a branch
//! condition tells holds while the sweep is in the blocks that the branch dominates.

use smallvec::SmallVec;

use super::{Abstract, FloatFacts, Known};
use crate::ir::{BlockId, Definition, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Opcode, SpecialRegister};
use crate::semantics::{Bits, Derived, evaluate_integer};
use crate::syntax::FunctionOutline;

/// How many instructions of a loop are evaluated ahead of the sweep to bound one of its variables.
const LOOKAHEAD: usize = 12;

pub struct Facts {
    pub(super) known: Vec<Known>,
    floats: Vec<FloatFacts>,
    /// Whether the sweep has defined a value, or for a merge has met one of its inputs.
    is_defined: Vec<bool>,
    is_reached: Vec<bool>,
    /// What refinements overwrote.
    pub(super) undo: Vec<(ValueId, Known)>,
    /// The blocks whose conditions are in force, and the length of `undo` before each.
    scopes: Vec<(BlockId, usize)>,
}

impl Facts {
    pub fn new(graph: &Graph) -> Self {
        let mut is_reached = vec![false; graph.cfg.block_count()];
        is_reached[0] = true;
        let mut facts = Self {
            known: Vec::new(),
            floats: Vec::new(),
            is_defined: Vec::new(),
            is_reached,
            undo: Vec::new(),
            scopes: Vec::new(),
        };
        facts.known.reserve(graph.chains.value_count() * 5 / 4);
        facts.grow(graph);
        facts
    }

    /// Makes room for the values that rewriting has added.
    pub fn grow(&mut self, graph: &Graph) {
        let count = graph.chains.value_count();
        self.known.extend((self.known.len()..count).map(|value| Known::any(graph.width(ValueId::new(value)).min(64))));
        self.floats.resize(count, FloatFacts::default());
        self.is_defined.resize(count, false);
    }

    pub fn of_value(&self, value: ValueId) -> &Known {
        &self.known[value.index()]
    }

    /// What an instruction reads for an operand, whose value is `NONE` unless it is a register.
    #[inline]
    pub fn of_operand(&self, graph: &Graph, operand: &Operand, value: ValueId) -> Known {
        let width = u32::from(operand.width).min(64);
        match operand.kind {
            OperandKind::Register(_) if operand.is_negated => Abstract.not(self.known[value.index()]),
            OperandKind::Register(_) => self.known[value.index()],
            OperandKind::Constant => Known::exactly(operand.bits, width),
            OperandKind::Special(special)
                if operand.bits == 0 && !operand.is_negated && width <= special.ty().bits() =>
            {
                Abstract.fit(special_register(special, graph.function.outline), width, false)
            }
            _ => Known::any(width),
        }
    }

    pub fn floats(&self, operand: &Operand, value: ValueId) -> FloatFacts {
        match operand.kind {
            OperandKind::Constant => FloatFacts::of_constant(operand.bits as u32),
            _ => self.floats[value.index()],
        }
    }

    /// Returns whether the block can run. If not, skip it.
    pub fn enter(&mut self, graph: &Graph, block: BlockId) -> bool {
        while let Some((_, length)) = self.scopes.pop_if(|(outer, _)| !graph.cfg.dominates(*outer, block)) {
            self.restore(length);
        }
        let predecessors = graph.cfg.predecessors(block).iter().copied().filter(|&from| graph.cfg.rank(from).is_some());
        let (latches, entries): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            predecessors.partition(|&from| graph.cfg.rank(from) >= graph.cfg.rank(block));
        let is_irreducible = latches.iter().any(|&latch| !graph.cfg.dominates(block, latch));
        if !self.is_reached[block.index()] && !is_irreducible {
            return false;
        }
        if let ([from], false) = (&entries[..], is_irreducible) {
            self.scopes.push((block, self.undo.len()));
            self.assume_edge(graph, *from, block);
        }
        if !latches.is_empty() {
            // No variable of the loop may be bounded from what another one is on entry alone.
            let merges = graph.chains.merges(block);
            let take = |merge: &ValueId| {
                std::mem::replace(&mut self.known[merge.index()], Known::any(graph.width(*merge).min(64)))
            };
            let initial: SmallVec<[Known; 8]> = merges.iter().map(take).collect();
            merges.iter().for_each(|merge| self.floats[merge.index()] = FloatFacts::default());
            for (&merge, initial) in merges.iter().zip(initial).filter(|_| !is_irreducible && latches.len() <= 4) {
                self.known[merge.index()] = self.bound_loop_variable(graph, merge, initial, &latches);
            }
        }
        true
    }

    /// Passes the block's values on to the merges that follow it.
    pub fn leave(&mut self, graph: &Graph, block: BlockId) {
        for &next in graph.cfg.successors(block).iter().filter(|&&next| graph.cfg.rank(next) > graph.cfg.rank(block)) {
            let length = self.undo.len();
            let merges = graph.chains.merges(next);
            if self.assume_edge(graph, block, next) {
                self.is_reached[next.index()] = true;
                for &merge in merges {
                    let input = graph.merge_input(merge, block).index();
                    let is_first = !std::mem::replace(&mut self.is_defined[merge.index()], true);
                    let earlier = if is_first { input } else { merge.index() };
                    self.known[merge.index()] = self.known[input].join(&self.known[earlier]);
                    self.floats[merge.index()] = self.floats[input].join(self.floats[earlier]);
                }
            }
            self.restore(length);
        }
    }

    fn restore(&mut self, length: usize) {
        for (value, known) in self.undo.drain(length..).rev() {
            self.known[value.index()] = known;
        }
    }

    /// Finds the facts of what an instruction writes.
    #[inline]
    pub fn define(&mut self, graph: &Graph, id: InstructionId) {
        self.evaluate(graph, id);
        let floats = self.evaluate_floats(graph, id);
        for &value in graph.destinations(id).iter().filter(|&&value| value != ValueId::NONE) {
            let kept = if graph[id].is_guarded {
                self.floats[graph.chains[value].overwritten.index()]
            } else {
                FloatFacts::ALL
            };
            self.floats[value.index()] = floats.join(kept);
            self.is_defined[value.index()] = true;
        }
    }

    fn evaluate_floats(&self, graph: &Graph, id: InstructionId) -> FloatFacts {
        let (form, operands, values) = (graph[id].form, graph.function.sources(id), graph.sources(id));
        let source = |index: usize| self.floats(&operands[index], values[index]);
        match (form.opcode, graph.function.destinations(id), operands.len()) {
            _ if form.effect != Effect::Pure || graph[id].is_irregular => FloatFacts::default(),
            (Opcode::Mov, [Operand { width: 32, .. }], 1) => source(0),
            (Opcode::Selp, [Operand { width: 32, .. }], 3) => source(0).join(source(1)),
            (_, [Operand { width: 32, .. }], 1..) if !form.types.is_empty() => {
                FloatFacts::of_result(form, source, matches!(values, [a, b, ..] if a == b && *a != ValueId::NONE))
            }
            _ => FloatFacts::default(),
        }
    }

    #[inline]
    fn evaluate(&mut self, graph: &Graph, id: InstructionId) {
        let (instruction, written) = (&graph[id], graph.function.destinations(id));
        let form = instruction.form;
        let results =
            if form.effect == Effect::Pure && !instruction.is_irregular && written.iter().all(|one| one.width <= 64) {
                let read = graph.function.sources(id).iter().zip(graph.sources(id));
                let sources: SmallVec<[Known; 4]> =
                    read.map(|(operand, &value)| self.of_operand(graph, operand, value)).collect();
                let widths: SmallVec<[u32; 4]> = written.iter().map(|operand| operand.width.into()).collect();
                evaluate_integer(&mut Abstract, form, &sources, &widths)
            } else {
                None
            };
        for (index, &value) in graph.destinations(id).iter().enumerate().filter(|(_, value)| **value != ValueId::NONE) {
            let width = u32::from(written[index].width).min(64);
            let mut known = match (results.as_ref().and_then(|results| results.get(index)), form.opcode, &*form.types) {
                (Some(known), ..) if known.width == width => *known,
                // A narrow result extends into its register.
                (_, Opcode::Ld | Opcode::Ldu | Opcode::Cvt, [ty, ..])
                    if ty.bits() < width && !ty.is_float() && !form.has(crate::isa::Modifier::Pack) =>
                {
                    Abstract.resize(Known::any(ty.bits()), width, ty.is_signed())
                }
                _ => Known::any(width),
            };
            if instruction.is_guarded {
                known = known.join(&self.known[graph.chains[value].overwritten.index()]);
            }
            self.known[value.index()] = known;
        }
    }

    /// Bounds a merge at a loop's head by induction: a guess holds if one more trip from it stays within it.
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
        let low_bits = crate::semantics::mask(
            (second.zeros | second.ones).trailing_ones().min(initial.zeros.trailing_ones()).min(8),
        );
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
        let start = self.undo.len();
        self.undo.push((merge, std::mem::replace(&mut self.known[merge.index()], assumed)));
        for &id in slice {
            self.undo.extend(graph.destinations(id).iter().map(|&value| (value, self.known[value.index()])));
            self.evaluate(graph, id);
        }
        let mut arriving: Option<Known> = None;
        for &latch in latches {
            let length = self.undo.len();
            if approach(graph, latch, graph.chains[merge].block).all(|(from, to)| self.assume_edge(graph, from, to)) {
                // The condition is often on the value that the input copies.
                let input = graph.merge_input(merge, latch);
                let input = self.known[input.index()].meet(&self.known[graph.origin(input).index()]);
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
        let is_integer = graph[id].form.types.iter().all(|ty| !ty.is_float());
        if depth == 0
            || slice.len() >= LOOKAHEAD
            || self.is_defined[value.index()]
            || !is_integer
            || slice.contains(&id)
        {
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

fn special_register(special: SpecialRegister, function: &FunctionOutline) -> Known {
    let (mut least, mut greatest) = special.range();
    if let Some((name @ ("%tid" | "%ntid"), axis)) = special.name().split_once('.').filter(|_| function.is_kernel) {
        let required = function.required_threads.zip("xyz".find(axis)).map(|(sizes, axis)| sizes[axis]);
        let most = required.or(function.max_threads).unwrap_or(u64::MAX);
        greatest = greatest.min(most - u64::from(name == "%tid")).max(least);
        if name == "%ntid" && required == Some(greatest) {
            least = greatest;
        }
    }
    Known::between(least, greatest, special.ty().bits())
}
