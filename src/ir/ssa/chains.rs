//! Values, and the chains between their definitions and their uses.

use std::ops::{Index, IndexMut, Range};

use crate::ir::groups::Groups;
use crate::ir::{BlockId, Cfg, Function, InstructionId, RegisterId, id};

id!(
    /// What a register holds from one definition on.
    ValueId
);

impl Default for ValueId {
    fn default() -> Self {
        Self::NONE
    }
}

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
    /// A phi: different values reach a join. [`DefUse::merge_inputs`] lists them.
    Merge(u32),
    /// Any of the register's values. This keeps the work linear where thousands of redefined registers each need
    /// phis with thousands of inputs.
    Untraced,
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub definition: Definition,
    pub register: RegisterId,
    pub block: BlockId,
    /// What a guarded instruction leaves in the register when it does not run.
    pub overwritten: ValueId,
    /// Counts operands, phis, guarded definitions, and one more if the value [escapes](DefUse::escapes).
    pub use_count: u32,
    /// That of the register.
    pub width: u8,
}

impl Value {
    pub fn is_phi(&self) -> bool {
        matches!(self.definition, Definition::Merge(_))
    }
}

/// A place that takes a value.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Operand(u32),
    /// A guarded definition, which keeps the old value when it does not run.
    Guarded(ValueId),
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
    pub(super) has_escapes: bool,
    pub(crate) phi_inputs: Vec<ValueId>,
    pub(super) phis: Groups<ValueId>,
}

impl DefUse {
    #[inline(always)]
    pub(crate) fn add(&mut self, definition: Definition, register: RegisterId, block: BlockId) -> ValueId {
        let summary = &mut self.registers[register.index()];
        summary.value_count += 1;
        let width = summary.width;
        self.values.push(Value { definition, register, block, overwritten: ValueId::NONE, use_count: 0, width });
        ValueId::new(self.values.len() - 1)
    }

    #[inline]
    pub(super) fn link(&mut self, reader: Use, value: ValueId) {
        self[value].use_count += 1;
        match reader {
            Use::Operand(index) => self.operand_values[index as usize] = value,
            Use::Guarded(guarded) => self[guarded].overwritten = value,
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

    /// The phis at the start of a block.
    pub fn phis(&self, block: BlockId) -> &[ValueId] {
        self.phis.of(block.index())
    }

    /// A phi's value from each of [`Cfg::predecessors`]; `NONE` from an unreachable one. Other values have none.
    #[inline]
    pub fn merge_inputs(&self, cfg: &Cfg, value: ValueId) -> &[ValueId] {
        &self.phi_inputs[self.phi_range(cfg, value)]
    }

    /// Where a value's inputs are in `phi_inputs`.
    #[inline]
    pub(crate) fn phi_range(&self, cfg: &Cfg, value: ValueId) -> Range<usize> {
        let Definition::Merge(start) = self[value].definition else { return 0..0 };
        start as usize..start as usize + cfg.predecessors(self[value].block).len()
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
