//! The known bits, ranges and floating-point classes of every value.
//!
//! A value's facts depend only on code before it in dominator order, even round a loop. So the caller can define
//! instructions one by one as it rewrites them, and go back to define some again. What a branch condition tells holds
//! while the cursor is in a block that the branch dominates.

use super::transfers::{KnownId, Transfer, TransferId};
use super::{Abstract, FloatFacts, Known, Transfers};
use crate::ir::{BlockId, Graph, InstructionId, Operand, OperandKind, ValueId, View, filled, with_room};
use crate::isa::{Effect, Opcode, SpecialRegister};
use crate::semantics::{Derived, involves_floats};

#[derive(Clone, Copy, PartialEq)]
pub struct ValueFacts {
    pub(super) known: KnownId,
    pub(super) floats: FloatFacts,
    /// Whether it converts an unsigned number to another width without loss.
    pub(super) keeps_number: bool,
    /// Whether its instruction has been evaluated.
    pub(super) is_defined: bool,
}

impl ValueFacts {
    pub(super) fn unknown(width: u32) -> Self {
        Self { known: KnownId::any(width), floats: FloatFacts::default(), keeps_number: false, is_defined: false }
    }
}

pub struct Facts<'t> {
    pub(super) sets: &'t mut Transfers,
    pub(super) values: Vec<ValueFacts>,
    /// What each input of a phi holds on its edge. `None` for a back edge, and for one that is never taken.
    pub(super) phi_inputs: Vec<Option<ValueFacts>>,
    /// For each block, the rank of the first predecessor that may lead to it.
    pub(super) reached_from: Vec<u32>,
    pub(super) can_run: Vec<bool>,
    /// For each block, what its last instruction's guard is known to be.
    pub(super) guards: Vec<Option<u64>>,
    /// What assumptions overwrote.
    undo: Vec<(ValueId, ValueFacts)>,
    /// The path in the dominator tree to the cursor's block, and the length of `undo` before each step.
    pub(super) path: Vec<(BlockId, usize)>,
}

impl<'t> Facts<'t> {
    /// Knows nothing, until it is [reset](Self::reset) for a graph.
    pub fn new(sets: &'t mut Transfers) -> Self {
        let (values, phi_inputs, reached_from, can_run, guards) = Default::default();
        Self {
            sets,
            values,
            phi_inputs,
            reached_from,
            can_run,
            guards,
            undo: with_room(256, []),
            path: with_room(0, []),
        }
    }

    pub fn reset(&mut self, graph: &Graph) {
        self.values = with_room(graph.chains.value_count(), []);
        self.phi_inputs = filled(None, graph.chains.phi_inputs.len());
        self.reached_from = filled(u32::MAX, graph.cfg.block_count());
        self.can_run = filled(false, graph.cfg.block_count());
        self.guards = filled(None, graph.cfg.block_count());
        self.undo.clear();
        self.path.clear();
        self.grow(graph);
    }

    /// Makes room for the values that rewriting has added.
    pub fn grow(&mut self, graph: &Graph) {
        let added = graph.chains.values[self.values.len()..].iter();
        self.values.extend(added.map(|value| ValueFacts::unknown(value.width.into())));
    }

    /// What is known of a value, in a form that is cheap to compare.
    pub fn snapshot(&self, value: ValueId) -> ValueFacts {
        self.values[value.index()]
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

    /// Forgets a value's facts until the next [`restore`](Self::restore).
    pub(super) fn hide(&mut self, graph: &Graph, value: ValueId) {
        self.undo.push((value, self.values[value.index()]));
        self.values[value.index()] = ValueFacts::unknown(graph.width(value));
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
                Abstract.fit(special_register(special, graph), width, false)
            }
            _ => Known::any(width),
        }
    }

    #[inline]
    pub fn floats(&self, operand: &Operand, value: ValueId) -> FloatFacts {
        match operand.kind {
            OperandKind::Constant => FloatFacts::of_constant(operand.bits as u32),
            OperandKind::Register(_) => self.values[value.index()].floats,
            _ => FloatFacts::default(),
        }
    }

    /// Defines an instruction ahead of the cursor, until the next [`restore`](Self::restore).
    pub(super) fn define_ahead(&mut self, graph: &Graph, id: InstructionId) {
        graph[id].unrolled(
            #[inline(always)]
            |instruction| {
                let view = graph.view_of(instruction);
                view.results.iter().for_each(|&value| self.undo.push((value, self.values[value.index()])));
                self.evaluate(graph, view);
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
        for &(value, facts) in self.undo[length..].iter().rev() {
            self.values[value.index()] = facts;
        }
        self.undo.truncate(length);
    }

    /// Finds the facts of what an instruction writes.
    #[inline(always)]
    pub fn define(&mut self, graph: &Graph, view: View) -> TransferId {
        let transfer = self.evaluate(graph, view);
        if transfer == TransferId::NONE || view.instruction.is_guarded {
            return transfer;
        }
        let result = view.results[0].index();
        match view.instruction.form.opcode {
            Opcode::Cvt => self.values[result].keeps_number = self.keeps_number(view),
            Opcode::Sub => {
                if let Some(bound) = self.remainder_bound(graph, view.instruction.form, view.sources) {
                    let (known, bound) = (self.values[result].known, self.sets.intern(bound));
                    self.values[result].known = self.sets.meet(known, bound).unwrap_or(known);
                }
            }
            _ => {}
        }
        transfer
    }

    /// Finds what follows from the facts of an instruction's sources.
    #[inline(always)]
    fn evaluate(&mut self, graph: &Graph, view: View) -> TransferId {
        if let (&[result], &[source]) = (view.results, view.sources)
            && source != ValueId::NONE
            && graph.copied(result) == source
            && view.written[0].width == view.read[0].width
        {
            self.values[result.index()] =
                ValueFacts { keeps_number: false, is_defined: true, ..self.values[source.index()] };
            if !graph.assumed_zeros.is_empty() {
                self.add_assumed_zeros(graph, result, source);
            }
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
            let mut facts = ValueFacts { known, floats, keeps_number: false, is_defined: true };
            if view.instruction.is_guarded {
                facts = self.join(facts, self.values[graph.chains[value].overwritten.index()]);
            }
            self.values[value.index()] = facts;
        }
        id
    }

    #[cold]
    fn add_assumed_zeros(&mut self, graph: &Graph, copy: ValueId, source: ValueId) {
        if let Some(&(from, zeros)) = graph.assumed_zeros.get(&graph.chains[copy].register)
            && from == graph.chains[source].register
            && let Some(known) = self.of_value(copy).meet(&Known { zeros, ..Known::any(graph.width(copy)) })
        {
            self.values[copy.index()].known = self.sets.intern(known);
        }
    }

    pub(super) fn join(&mut self, a: ValueFacts, b: ValueFacts) -> ValueFacts {
        ValueFacts {
            known: self.sets.join(a.known, b.known),
            floats: a.floats.join(b.floats),
            keeps_number: false,
            is_defined: true,
        }
    }

    #[inline(always)]
    fn evaluate_floats(&self, View { instruction, written, read, sources, .. }: View) -> FloatFacts {
        let form = instruction.form;
        let source = move |index: usize| self.floats(&read[index], sources[index]);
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
                OperandKind::Constant if read.len() <= 2 => {
                    transfer.read_wide_constant(index, operand.bits, operand.width)
                }
                OperandKind::Constant if operand.bits >> 32 == 0 => {
                    transfer.read_constant(index, operand.bits as u32, operand.width)
                }
                _ => transfer.read_set(index, self.sets.intern(self.of_operand(graph, operand, value))),
            }
        }
        Some(transfer)
    }
}

fn special_register(special: SpecialRegister, graph: &Graph) -> Known {
    let ((mut least, mut greatest), function) = (special.range(), graph.function.outline);
    if let Some((name @ ("%tid" | "%ctaid"), axis)) = special.name().split_once('.')
        && let Some(axis) = "xyz".find(axis)
    {
        greatest = greatest.min(graph.index_limits[usize::from(name == "%ctaid")][axis].saturating_sub(1));
    }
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
