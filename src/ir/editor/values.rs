//! Edits within a block. They keep the chains, the use counts and the use lists right.

use smallvec::SmallVec;

use super::Editor;
use crate::ir::{BlockId, Definition, Graph, InstructionId, Operand, OperandKind, RegisterId, ValueId, View};
use crate::isa::{Effect, Form};

/// An operand and its value, which is `NONE` unless it is a register.
pub type Valued = (Operand, ValueId);

type Values = SmallVec<[ValueId; 16]>;

/// What some registers hold. The last entry for one counts.
pub(super) struct HeldValues(SmallVec<[(RegisterId, ValueId); 32]>);

impl HeldValues {
    pub fn read_by(View { read, sources, .. }: View) -> Self {
        Self(read.iter().zip(sources).filter_map(|(operand, &value)| Some((operand.register()?, value))).collect())
    }

    pub fn of(&self, operand: &Operand) -> ValueId {
        let entry = operand.register().and_then(|register| self.0.iter().rfind(|entry| entry.0 == register));
        entry.map_or(ValueId::NONE, |entry| entry.1)
    }
}

impl Editor<'_> {
    /// A new register, as an operand like `like`, and a value for the one instruction that will write it.
    pub fn new_value(&mut self, like: Operand) -> Valued {
        let operand = self.new_register(like);
        let register = operand.register().expect("it is a register");
        self.graph.copied.push(ValueId::NONE);
        (operand, self.graph.chains.add(Definition::Entry, register, BlockId::ENTRY))
    }

    /// Adds an unguarded instruction that writes [new values](Self::new_value), or those of one to be removed.
    pub fn insert_before(
        &mut self,
        next: InstructionId,
        form: &'static Form,
        written: &[Valued],
        read: &[Valued],
    ) -> InstructionId {
        let instruction = self.assemble(next.into(), form, written.iter().copied(), read.iter().copied(), None);
        let (id, block) = (self.link_instruction(next.into(), instruction), self.cfg.block_of(next));
        for &(_, value) in written.iter().filter(|(_, value)| *value != ValueId::NONE) {
            let value = &mut self.graph.chains[value];
            (value.definition, value.block) = (Definition::Instruction(id), block);
        }
        self.add_uses(id);
        id
    }

    /// Makes an instruction another that writes the same values under the same guard.
    pub fn replace(&mut self, id: InstructionId, form: &'static Form, written: &[Valued], read: &[Valued]) {
        let old_sources = Values::from_slice(self.sources(id));
        let guard = self.function.guard(id).copied().zip(self.guard(id));
        self.graph.function.instructions[id.index()] =
            self.assemble(id.into(), form, written.iter().copied(), read.iter().copied(), guard);
        written.iter().for_each(|(_, value)| self.graph.copied[value.index()] = ValueId::NONE);
        self.add_uses(id);
        self.drop_uses(old_sources);
    }

    /// Removes an instruction whose results are unused, or are now written by another.
    pub fn remove(&mut self, id: InstructionId) {
        let mut read = Values::new();
        self.take_out(id, &mut read);
        self.drop_uses(read);
    }

    /// Removes an instruction if nothing uses its results, whatever else it does. Returns whether it did.
    pub fn remove_if_unused(&mut self, id: InstructionId) -> bool {
        let is_unused = !self.is_removed(id) && self.is_unused(id);
        if is_unused {
            self.remove(id);
        }
        is_unused
    }

    /// Links a new instruction that reads only what is `held` and writes only new registers, and notes those.
    pub(super) fn link_operands(&mut self, id: InstructionId, held: &mut HeldValues) {
        let Graph { function, cfg, chains, copied, .. } = &mut self.graph;
        let instruction = &function[id];
        instruction.reads().for_each(|index| chains.operand_values[index] = held.of(&function.operands[index]));
        let guard = chains.guard(function, id).inspect(|&guard| chains[guard].use_count += 1);
        for index in instruction.destinations() {
            let Some(register) = function.operands[index].register() else { continue };
            let previous = held.of(&function.operands[index]);
            let value = chains.add(Definition::Instruction(id), register, cfg.block_of(id));
            chains.operand_values[index] = value;
            chains.registers[register.index()].definition_count += u32::from(previous != ValueId::NONE);
            if guard.is_some() {
                chains[value].overwritten = previous;
                chains[previous].use_count += 1;
            }
            copied.push(ValueId::NONE);
            held.0.push((register, value));
        }
        self.add_uses(id);
    }

    fn add_uses(&mut self, id: InstructionId) {
        for index in self[id].sources() {
            let value = self.chains.operand_values[index];
            if value != ValueId::NONE {
                self.graph.chains[value].use_count += 1;
                self.graph.note_user(value, id);
                self.changed_uses.push(value);
            }
        }
        self.graph.note_copy(id);
    }

    /// Takes one use from each value, and removes the pure instructions that die of it.
    fn drop_uses(&mut self, mut values: Values) {
        while let Some(value) = values.pop() {
            if value == ValueId::NONE {
                continue;
            }
            self.changed_uses.push(value);
            self.graph.chains[value].use_count -= 1;
            match self.chains[value].definition {
                _ if self.chains[value].use_count > 0 => self.has_phi_lost_use |= self.chains[value].is_phi(),
                Definition::Instruction(id) if self.is_dead(id) => self.take_out(id, &mut values),
                _ => {
                    let inputs = self.chains.phi_range(&self.cfg, value);
                    let taken = |input| std::mem::replace(input, ValueId::NONE);
                    values.extend(self.graph.chains.phi_inputs[inputs].iter_mut().map(taken));
                }
            }
        }
    }

    /// Marks an instruction as removed, and adds what it read to `read`.
    fn take_out(&mut self, id: InstructionId, read: &mut Values) {
        self.mark_removed(id);
        read.extend_from_slice(self.reads(id));
        for index in self[id].destinations() {
            let chains = &mut self.graph.chains;
            let value = &mut chains.values[chains.operand_values[index].index()];
            if value.definition == Definition::Instruction(id) {
                value.definition = Definition::Entry;
                read.push(std::mem::replace(&mut value.overwritten, ValueId::NONE));
                chains.registers[value.register.index()].definition_count -= 1;
            }
        }
    }

    pub(super) fn is_dead(&self, id: InstructionId) -> bool {
        self[id].form.effect == Effect::Pure && !self.is_removed(id) && self.is_unused(id)
    }

    fn is_unused(&self, id: InstructionId) -> bool {
        let reads_clock =
            |operand: &Operand| matches!(operand.kind, OperandKind::Special(special) if !special.is_constant());
        self.has_unused_results(id) && !self.is_volatile(id) && !self.function.sources(id).iter().any(reads_clock)
    }
}
