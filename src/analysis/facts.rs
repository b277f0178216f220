//! The bits, ranges and floating-point classes of every value, found in one sweep in dominator order.
//!
//! The caller drives the sweep, so a rewritten instruction's facts are known to the next one. What a branch
//! condition tells holds while the sweep is in the blocks that the branch dominates.

use super::transfers::{KnownId, Transfer, TransferId};
use super::{Abstract, FloatFacts, Known, Transfers};
use crate::ir::{BlockId, Graph, InstructionId, Operand, OperandKind, Value, ValueId, View, filled, with_room};
use crate::isa::{Effect, Opcode, SpecialRegister};
use crate::semantics::{Derived, involves_floats};
use crate::syntax::FunctionOutline;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ValueFacts {
    pub known: KnownId,
    pub floats: FloatFacts,
    /// Whether the sweep has defined the value, or for a merge has met one of its inputs.
    is_defined: bool,
}

pub struct Facts<'t> {
    pub(super) sets: &'t mut Transfers,
    pub(super) values: Vec<ValueFacts>,
    /// What the merges of loops got from outside.
    pub(super) arrivals: Vec<(ValueId, ValueFacts)>,
    is_reached: Vec<bool>,
    /// What refinements overwrote.
    undo: Vec<(ValueId, ValueFacts)>,
    /// The blocks whose conditions are in force, and the length of `undo` before each.
    pub(super) scopes: Vec<(BlockId, usize)>,
}

impl<'t> Facts<'t> {
    pub fn new(graph: &Graph, sets: &'t mut Transfers) -> Self {
        let (values, arrivals, is_reached, scopes) = Default::default();
        let mut facts = Self { sets, values, arrivals, is_reached, undo: with_room(256, []), scopes };
        facts.reset(graph);
        facts
    }

    /// Forgets all but the entry.
    pub fn reset(&mut self, graph: &Graph) {
        self.is_reached = filled(false, graph.cfg.block_count());
        self.is_reached[BlockId::ENTRY.index()] = true;
        self.rewind(graph);
    }

    /// Makes room for the values that rewriting has added.
    pub fn grow(&mut self, graph: &Graph) {
        let unknown = |value: &Value| ValueFacts {
            known: KnownId::any(value.width.into()),
            floats: FloatFacts::default(),
            is_defined: false,
        };
        self.values.extend(graph.chains.values[self.values.len()..].iter().map(unknown));
    }

    #[inline]
    pub fn is_constant(&self, value: ValueId) -> bool {
        self.values[value.index()].known.is_constant()
    }

    #[inline]
    pub fn of_value(&self, value: ValueId) -> &Known {
        &self.sets[self.values[value.index()].known]
    }

    #[inline]
    pub(super) fn id_of(&self, value: ValueId) -> KnownId {
        self.values[value.index()].known
    }

    /// Changes a value's facts until the next [`restore`](Self::restore).
    pub(super) fn assume(&mut self, value: ValueId, known: KnownId) {
        self.undo.push((value, self.values[value.index()]));
        self.values[value.index()].known = known;
    }

    /// The value of an operand, if it is certain.
    #[inline]
    pub fn constant(&self, operand: &Operand, value: ValueId) -> Option<u64> {
        match operand.kind {
            OperandKind::Constant => Some(operand.bits),
            OperandKind::Register(_) if !operand.is_negated && self.is_constant(value) => {
                self.of_value(value).constant()
            }
            _ => None,
        }
    }

    /// What an instruction reads for an operand, whose value is `NONE` unless it is a register.
    #[inline]
    pub fn of_operand(&self, graph: &Graph, operand: &Operand, value: ValueId) -> Known {
        let width = u32::from(operand.width).min(64);
        match operand.kind {
            OperandKind::Register(_) if operand.is_negated => Abstract.not(*self.of_value(value)),
            OperandKind::Register(_) => *self.of_value(value),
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
            _ => self.values[value.index()].floats,
        }
    }

    /// Returns whether the block can run. If not, skip it.
    pub fn enter(&mut self, graph: &Graph, block: BlockId) -> bool {
        let can_run = self.assume_entry(graph, block);
        if can_run && graph.cfg.latches(block).next().is_some() {
            self.bound_loop_variables(graph, block);
        }
        can_run
    }

    /// Drops the conditions that do not hold in the block, and adds that of the way in, if it has just one.
    pub(super) fn assume_entry(&mut self, graph: &Graph, block: BlockId) -> bool {
        let cfg = &graph.cfg;
        while let Some((_, length)) = self.scopes.pop_if(|(outer, _)| !cfg.dominates(*outer, block)) {
            self.restore(length);
        }
        if let &[from] = cfg.predecessors(block) {
            self.scopes.push((block, self.mark()));
            return self.is_reached[block.index()] && self.assume_edge(graph, from, block);
        }
        if cfg.is_irreducible(block) {
            return true;
        }
        let mut entries = cfg
            .predecessors(block)
            .iter()
            .filter(|&&from| cfg.rank(from).is_some() && cfg.rank(from) < cfg.rank(block));
        if let (true, Some(&from), None) = (self.is_reached[block.index()], entries.next(), entries.next()) {
            self.scopes.push((block, self.mark()));
            self.assume_edge(graph, from, block);
        }
        self.is_reached[block.index()]
    }

    /// Passes the block's values on to the merges that follow it.
    pub fn leave(&mut self, graph: &Graph, block: BlockId) {
        for &next in graph.cfg.successors(block).iter().filter(|&&next| graph.cfg.rank(next) > graph.cfg.rank(block)) {
            let length = self.mark();
            let merges = graph.chains.merges(next);
            // A block with one way in tests that itself.
            let is_decided =
                graph.cfg.predecessors(next).len() == 1 || merges.is_empty() && self.is_reached[next.index()];
            if is_decided || self.assume_edge(graph, block, next) {
                self.is_reached[next.index()] = true;
                let edge = graph.cfg.edge_index(block, next);
                for &merge in merges {
                    let input = graph.chains.merge_inputs(&graph.cfg, merge)[edge];
                    let (input, earlier) = (self.values[input.index()], self.values[merge.index()]);
                    self.values[merge.index()] = self.join(input, if earlier.is_defined { earlier } else { input });
                }
            }
            self.restore(length);
        }
    }

    /// Defines an instruction that the sweep has not reached, until the next [`restore`](Self::restore).
    pub(super) fn define_ahead(&mut self, graph: &Graph, id: InstructionId) {
        graph[id].unrolled(
            #[inline(always)]
            |instruction| {
                let view = graph.view_of(instruction);
                view.results.iter().for_each(|&value| self.undo.push((value, self.values[value.index()])));
                self.define(graph, view);
            },
        );
    }

    pub(super) fn is_defined(&self, value: ValueId) -> bool {
        self.values[value.index()].is_defined
    }

    /// A state for [`restore`](Self::restore) to go back to.
    pub(super) fn mark(&self) -> usize {
        self.undo.len()
    }

    pub(super) fn restore(&mut self, length: usize) {
        for (value, facts) in self.undo.drain(length..).rev() {
            self.values[value.index()] = facts;
        }
    }

    /// Finds the facts of what an instruction writes.
    #[inline(always)]
    pub fn define(&mut self, graph: &Graph, view: View) -> TransferId {
        if let (&[result], &[source]) = (view.results, view.sources)
            && source != ValueId::NONE
            && graph.copied(result) == source
            && view.written[0].width == view.read[0].width
        {
            self.values[result.index()] = ValueFacts { is_defined: true, ..self.values[source.index()] };
            return TransferId::NONE;
        }
        let (form, floats, transfer) = (view.instruction.form, self.evaluate_floats(view), self.transfer(graph, view));
        let mut id = TransferId::NONE;
        for (index, (&value, operand)) in view.results.iter().zip(view.written).enumerate() {
            if value == ValueId::NONE {
                continue;
            }
            let known;
            (known, id) = match transfer {
                Some(transfer) => self.sets.result(form, transfer, index as u8),
                None => (self.sets.unknown_result(form, operand.width.into()), TransferId::NONE),
            };
            let mut facts = ValueFacts { known, floats, is_defined: true };
            if view.instruction.is_guarded {
                facts = self.join(facts, self.values[graph.chains[value].overwritten.index()]);
            }
            self.values[value.index()] = facts;
        }
        id
    }

    fn join(&mut self, a: ValueFacts, b: ValueFacts) -> ValueFacts {
        ValueFacts { known: self.sets.join(a.known, b.known), floats: a.floats.join(b.floats), is_defined: true }
    }

    #[inline(always)]
    fn evaluate_floats(&self, View { instruction, written, read, sources, .. }: View) -> FloatFacts {
        let form = instruction.form;
        let source = |index: usize| self.floats(&read[index], sources[index]);
        if form.effect != Effect::Pure || instruction.is_irregular || !matches!(written, [Operand { width: 32, .. }]) {
            return FloatFacts::default();
        }
        match (form.opcode, read) {
            (Opcode::Mov, [_]) => source(0),
            (Opcode::Mov, [Operand { kind: OperandKind::Constant, bits: 0, width: 16, .. }, _]) => {
                FloatFacts::WIDENED_BF16
            }
            (Opcode::Selp, [_, _, _]) => source(0).join(source(1)),
            (_, [_, ..]) if form.has_float => {
                FloatFacts::of_result(form, source, matches!(sources, [a, b, ..] if a == b && *a != ValueId::NONE))
            }
            _ => FloatFacts::default(),
        }
    }

    /// `None` for an instruction whose results do not follow from the bits and ranges of its sources.
    #[inline(always)]
    pub(super) fn transfer(
        &mut self,
        graph: &Graph,
        View { instruction, written, read, sources, .. }: View,
    ) -> Option<Transfer> {
        let form = instruction.form;
        if form.effect != Effect::Pure || involves_floats(form) || instruction.is_irregular {
            return None;
        }
        let ((last, others), width) = (written.split_last()?, written[0].width);
        if width.max(last.width) > 64
            || written.len().max(read.len()) > Transfer::MAX_SOURCES
            || others.iter().any(|other| other.width != width)
        {
            return None;
        }
        let mut transfer = Transfer::new(form, written.len() as u8, width, last.width);
        for (index, (operand, &value)) in read.iter().zip(sources).enumerate() {
            match operand.kind {
                OperandKind::Register(_) if !operand.is_negated => {
                    transfer.read_set(index, self.values[value.index()].known)
                }
                OperandKind::Constant => transfer.read_constant(index, operand.bits, operand.width),
                _ => transfer.read_set(index, self.sets.intern(self.of_operand(graph, operand, value))),
            }
        }
        Some(transfer)
    }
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
