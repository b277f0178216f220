//! Def-use chains over values: SSA form, kept beside the instructions.

use std::ops::{Index, IndexMut};

use super::groups::Groups;
use super::merges::{Exposed, Reader, resolve_exposed};
use super::{BlockId, Cfg, Function, Instruction, InstructionId, Operand, RegisterId, filled, id, with_room};

id!(
    /// What a register holds from one definition on.
    ValueId
);

impl ValueId {
    /// Stands for every operand that is not a register.
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The register as the function finds it: an argument, or undefined.
    Entry,
    /// If the instruction is guarded, the value may also be [`Value::overwritten`].
    Instruction(InstructionId),
    /// Different values reach a join. [`DefUse::merge_inputs`] lists them.
    Merge(u32),
    /// Any of the register's values. This keeps the work linear where thousands of redefined registers each merge
    /// from thousands of blocks.
    Untraced,
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub definition: Definition,
    pub register: RegisterId,
    pub block: BlockId,
    /// What a guarded instruction leaves in the register when it does not run.
    pub overwritten: ValueId,
    /// Counts operands, merges, guarded definitions, and one more if the value [escapes](DefUse::escapes).
    pub use_count: u32,
    /// That of the register.
    pub width: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Reads the value as a source or as its guard.
    Instruction(InstructionId),
    /// A merge or a guarded definition that may pass the value on.
    Value(ValueId),
}

/// The users of each value.
pub struct Users(Groups<User>);

impl Users {
    pub fn of(&self, value: ValueId) -> &[User] {
        self.0.of(value.index())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RegisterSummary {
    pub definition_count: u32,
    pub value_count: u32,
    pub escapes: bool,
    pub width: u8,
}

#[derive(Debug)]
pub struct DefUse {
    pub(crate) values: Vec<Value>,
    /// Parallel to the function's operands.
    pub(crate) operand_values: Vec<ValueId>,
    pub(crate) registers: Vec<RegisterSummary>,
    has_escapes: bool,
    pub(super) merge_inputs: Vec<ValueId>,
    pub(super) merges: Groups<ValueId>,
}

impl DefUse {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let summary = |register: &super::Register| RegisterSummary {
            definition_count: 0,
            value_count: 0,
            escapes: register.is_result,
            width: register.ty.bits() as u8,
        };
        let mut chains = Self {
            values: with_room(function.instruction_count(), []),
            operand_values: filled(ValueId::NONE, function.operands.len()),
            registers: with_room(function.registers.len(), function.registers.iter().map(summary)),
            has_escapes: false,
            merge_inputs: Vec::new(),
            merges: Groups::new(0, &[]),
        };
        chains.add(Definition::Entry, RegisterId::CARRY, BlockId::ENTRY);
        let mut exposed = with_room(function.instruction_count(), []);
        let mut latest = filled((BlockId::ENTRY, ValueId::NONE), function.registers.len());
        for ((id, instruction), &block) in function.instructions().zip(&cfg.block_of) {
            instruction.unrolled(
                #[inline(always)]
                |instruction| chains.link_in_block(function, id, instruction, block, &mut latest, &mut exposed),
            );
        }
        // Compilers define most registers once, before all their uses.
        exposed.retain(|&Exposed { register, block, reader }| {
            let (defined_in, value) = latest[register.index()];
            let is_plain =
                defined_in != block && chains.has_one_definition(register) && cfg.dominates(defined_in, block);
            if is_plain {
                chains.link(reader, value);
            }
            !is_plain
        });
        resolve_exposed(&mut chains, cfg, exposed);
        chains.has_escapes = chains.registers.iter().any(|register| register.escapes);
        if chains.has_escapes {
            for value in &mut chains.values {
                value.use_count += u32::from(chains.registers[value.register.index()].escapes);
            }
        }
        chains
    }

    /// Adds an instruction's values, and links what it reads of its own block. `latest` has each register's last one.
    #[inline(always)]
    fn link_in_block(
        &mut self,
        function: &Function,
        id: InstructionId,
        instruction: &Instruction,
        block: BlockId,
        latest: &mut [(BlockId, ValueId)],
        exposed: &mut Vec<Exposed>,
    ) {
        for index in instruction.sources() {
            self.link_operand(&function.operands, index, block, latest, exposed);
        }
        if let Some(index) = instruction.guard() {
            self.link_operand(&function.operands, index, block, latest, exposed);
        }
        for index in instruction.destinations() {
            let Some(register) = function.operands[index].register() else { continue };
            self.registers[register.index()].definition_count += 1;
            let value = self.add(Definition::Instruction(id), register, block);
            self.operand_values[index] = value;
            let (defined_in, previous) = std::mem::replace(&mut latest[register.index()], (block, value));
            if instruction.is_guarded && defined_in == block {
                self.link(Reader::Guarded(value), previous);
            } else if instruction.is_guarded {
                exposed.push(Exposed { register, block, reader: Reader::Guarded(value) });
            }
        }
    }

    #[inline(always)]
    fn link_operand(
        &mut self,
        operands: &[Operand],
        index: usize,
        block: BlockId,
        latest: &[(BlockId, ValueId)],
        exposed: &mut Vec<Exposed>,
    ) {
        let Some(register) = operands[index].register() else { return };
        match (latest[register.index()], Reader::Operand(index as u32)) {
            ((defined_in, value), reader) if defined_in == block => self.link(reader, value),
            (_, reader) => exposed.push(Exposed { register, block, reader }),
        }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, definition: Definition, register: RegisterId, block: BlockId) -> ValueId {
        let summary = &mut self.registers[register.index()];
        summary.value_count += 1;
        let width = summary.width;
        self.values.push(Value { definition, register, block, overwritten: ValueId::NONE, use_count: 0, width });
        ValueId::new(self.values.len() - 1)
    }

    #[inline]
    pub(super) fn link(&mut self, reader: Reader, value: ValueId) {
        self[value].use_count += 1;
        match reader {
            Reader::Operand(index) => self.operand_values[index as usize] = value,
            Reader::Guarded(guarded) => self[guarded].overwritten = value,
        }
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The values of [`Function::destinations`].
    pub fn destinations(&self, function: &Function, id: InstructionId) -> &[ValueId] {
        &self.operand_values[function[id].destinations()]
    }

    /// The values of [`Function::sources`].
    pub fn sources(&self, function: &Function, id: InstructionId) -> &[ValueId] {
        &self.operand_values[function[id].sources()]
    }

    pub fn guard(&self, function: &Function, id: InstructionId) -> Option<ValueId> {
        function[id].guard().map(|index| self.operand_values[index])
    }

    /// The values that merge at the start of a block.
    pub fn merges(&self, block: BlockId) -> &[ValueId] {
        self.merges.of(block.index())
    }

    /// A merge's value from each of [`Cfg::predecessors`]; `NONE` from an unreachable one. Other values have none.
    #[inline]
    pub fn merge_inputs(&self, cfg: &Cfg, value: ValueId) -> &[ValueId] {
        let Definition::Merge(start) = self[value].definition else { return &[] };
        &self.merge_inputs[start as usize..][..cfg.predecessors(self[value].block).len()]
    }

    pub(crate) fn all_merge_inputs(&self) -> &[ValueId] {
        &self.merge_inputs
    }

    /// Whether the value may be read where no chain shows it: by the caller, or through an untraced value.
    #[inline]
    pub fn escapes(&self, value: ValueId) -> bool {
        self.has_escapes && self.registers[self[value].register.index()].escapes
    }

    pub(crate) fn escaping(&self) -> impl Iterator<Item = ValueId> {
        let end = if self.has_escapes { self.values.len() } else { 0 };
        (1..end).map(ValueId::new).filter(|&value| self.escapes(value))
    }

    /// Whether the register holds different values at different times.
    #[inline]
    pub(crate) fn is_redefined(&self, register: RegisterId) -> bool {
        self.registers[register.index()].value_count > 1
    }

    pub(crate) fn has_one_definition(&self, register: RegisterId) -> bool {
        self.registers[register.index()].definition_count == 1
    }

    /// The chains in the other direction.
    pub fn users(&self, function: &Function, cfg: &Cfg) -> Users {
        let mut pairs = with_room(self.operand_values.len(), []);
        let mut note = |value: ValueId, user| {
            if value != ValueId::NONE {
                pairs.push((value.0, user));
            }
        };
        for (id, instruction) in function.instructions() {
            self.operand_values[instruction.reads()].iter().for_each(|&value| note(value, User::Instruction(id)));
        }
        for value in (0..self.values.len()).map(ValueId::new) {
            self.merge_inputs(cfg, value).iter().for_each(|&input| note(input, User::Value(value)));
            note(self[value].overwritten, User::Value(value));
        }
        Users(Groups::new(self.values.len(), &pairs))
    }
}

impl Index<ValueId> for DefUse {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}

impl IndexMut<ValueId> for DefUse {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.index()]
    }
}
