//! A function together with its control flow and chains, and the questions that analyses ask of all three.

use std::ops::Index;

use super::{
    BlockId, Cfg, DefUse, Definition, Function, Instruction, InstructionId, Operand, RegisterId, ValueId, filled,
    with_room,
};
use crate::isa::{Effect, Form, Opcode};

/// How many copies [`Graph::origin`] looks through.
const COPY_DEPTH: usize = 8;

pub struct Graph<'f, 'a> {
    pub function: &'f mut Function<'a>,
    pub cfg: Cfg,
    pub chains: DefUse,
    /// For each instruction, the one before it. Edits append to the function, so only this has their order.
    pub(super) previous: Vec<u32>,
    pub(super) is_removed: Vec<bool>,
    /// The registers of asynchronous and unknown instructions, which may be in use at any time. Empty for none.
    is_volatile: Vec<bool>,
    has_calls: bool,
    pub(super) copied: Vec<ValueId>,
}

/// An instruction with its operands and their values, for loops that would otherwise look each up many times.
#[derive(Clone, Copy)]
pub struct View<'g> {
    pub instruction: &'g Instruction,
    pub written: &'g [Operand],
    pub results: &'g [ValueId],
    pub read: &'g [Operand],
    pub sources: &'g [ValueId],
}

impl<'f, 'a> Graph<'f, 'a> {
    pub fn new(function: &'f mut Function<'a>) -> Self {
        let cfg = Cfg::new(function);
        let chains = DefUse::new(function, &cfg);
        let (mut is_volatile, mut has_calls, mut moves) =
            (Vec::new(), false, with_room(function.instruction_count() / 4, []));
        for (id, instruction) in function.instructions() {
            has_calls |= instruction.form.effect == Effect::Call;
            if instruction.form.opcode == Opcode::Mov {
                moves.push(id);
            }
            if matches!(instruction.form.effect, Effect::Async | Effect::Unknown) {
                is_volatile.resize(function.registers.len(), false);
                let operands = function.destinations(id).iter().chain(function.sources(id));
                operands
                    .filter_map(|operand| operand.register())
                    .for_each(|register| is_volatile[register.index()] = true);
            }
        }
        let count = function.instruction_count();
        let previous = with_room(count, (0..count as u32).map(|index| index.wrapping_sub(1)));
        let is_removed = filled(false, count);
        let copied = filled(ValueId::NONE, chains.value_count());
        let mut this = Self { function, cfg, chains, previous, is_removed, is_volatile, has_calls, copied };
        moves.into_iter().for_each(|id| this.note_copy(id));
        this
    }

    #[inline(always)]
    pub fn view(&self, id: InstructionId) -> View<'_> {
        self.view_of(&self[id])
    }

    #[inline(always)]
    pub fn view_of<'g>(&'g self, instruction: &'g Instruction) -> View<'g> {
        let (all, count) =
            (instruction.destinations().start..instruction.sources().end, instruction.destination_count.into());
        let (written, read) = self.function.operands[all.clone()].split_at(count);
        let (results, sources) = self.chains.operand_values[all].split_at(count);
        View { instruction, written, results, read, sources }
    }

    #[inline]
    pub fn destinations(&self, id: InstructionId) -> &[ValueId] {
        self.chains.destinations(self.function, id)
    }

    #[inline]
    pub fn sources(&self, id: InstructionId) -> &[ValueId] {
        self.chains.sources(self.function, id)
    }

    #[inline]
    pub fn guard(&self, id: InstructionId) -> Option<ValueId> {
        self.chains.guard(self.function, id)
    }

    #[inline]
    pub fn width(&self, value: ValueId) -> u32 {
        self.chains[value].width.into()
    }

    pub fn has_calls(&self) -> bool {
        self.has_calls
    }

    /// The instruction before this one in its block.
    pub fn before(&self, id: InstructionId) -> Option<InstructionId> {
        let previous =
            |&later: &InstructionId| Some(self.previous[later.index()]).filter(|&at| at != u32::MAX).map(InstructionId);
        let mut in_block = std::iter::successors(previous(&id), previous)
            .take_while(|&earlier| self.cfg.block_of(earlier) == self.cfg.block_of(id));
        in_block.find(|&earlier| !self.is_removed(earlier))
    }

    pub fn is_removed(&self, id: InstructionId) -> bool {
        self.is_removed[id.index()]
    }

    /// Whether the instruction names a register that must not be accessed at any other time than it is now.
    #[inline]
    pub fn is_volatile(&self, id: InstructionId) -> bool {
        let is_volatile =
            |&value: &ValueId| value != ValueId::NONE && self.is_volatile_register(self.chains[value].register);
        !self.is_volatile.is_empty() && self.sources(id).iter().chain(self.destinations(id)).any(is_volatile)
    }

    #[inline]
    pub fn is_volatile_register(&self, register: RegisterId) -> bool {
        self.is_volatile.get(register.index()) == Some(&true)
    }

    /// The instruction that always computes the value from its sources alone, if there is one.
    #[inline(always)]
    pub fn producer(&self, value: ValueId) -> Option<InstructionId> {
        let Definition::Instruction(id) = self.chains[value].definition else { return None };
        let instruction = &self[id];
        let is_plain = instruction.form.effect == Effect::Pure && !instruction.is_guarded && !instruction.is_irregular;
        (is_plain && !self.is_volatile(id)).then_some(id)
    }

    /// The value that a plain `mov` makes this one from, or `NONE`.
    #[inline]
    pub fn copied(&self, value: ValueId) -> ValueId {
        self.copied[value.index()]
    }

    /// The value that this one is a copy of, or else itself.
    #[inline]
    pub fn origin(&self, mut value: ValueId) -> ValueId {
        for _ in 0..COPY_DEPTH {
            match self.copied(value) {
                ValueId::NONE => break,
                source => value = source,
            }
        }
        value
    }

    /// Brings [`origin`](Self::origin) up to date for an instruction's results.
    #[inline]
    pub(super) fn note_copy(&mut self, id: InstructionId) {
        let (&[result], Opcode::Mov, &[source]) = (self.destinations(id), self[id].form.opcode, self.sources(id))
        else {
            return;
        };
        if self.producer(result).is_some() && !self.function.sources(id)[0].is_negated {
            self.copied[result.index()] = source;
        }
    }

    /// The values that this one may be, and the sources of its instruction if `follows` accepts its form.
    #[inline(always)]
    pub fn inputs(&self, value: ValueId, follows: fn(&Form) -> bool) -> impl Iterator<Item = ValueId> {
        let inputs = match self.chains[value].definition {
            Definition::Instruction(id) if follows(self[id].form) => self.sources(id),
            _ => self.chains.merge_inputs(&self.cfg, value),
        };
        inputs.iter().copied().chain([self.chains[value].overwritten])
    }

    pub fn merge_input(&self, merge: ValueId, from: BlockId) -> ValueId {
        self.chains.merge_inputs(&self.cfg, merge)[self.cfg.edge_index(from, self.chains[merge].block)]
    }

    /// A predicate, and the truth that it has whenever control takes an edge.
    pub fn edge_condition(&self, from: BlockId, to: BlockId) -> Option<(ValueId, bool)> {
        let last = self.cfg.instructions(from).next_back()?;
        let (guard, operand) = (self.guard(last)?, self.function.guard(last)?);
        let falls_through = to.0 == from.0 + 1;
        let decides = match self[last].form.effect {
            Effect::Branch => self[last].form.opcode == Opcode::Bra && self.cfg.successors(from).len() == 2,
            effect => effect == Effect::Exit,
        };
        decides.then_some((guard, falls_through == operand.is_negated))
    }
}

impl Index<InstructionId> for Graph<'_, '_> {
    type Output = Instruction;

    #[inline]
    fn index(&self, id: InstructionId) -> &Instruction {
        &self.function[id]
    }
}
