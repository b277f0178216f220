//! Changes to a graph that keep its chains and use counts right. None changes the control flow.

use super::def_use::RegisterSummary;
use super::{Definition, Graph, Instruction, InstructionId, Operand, OperandKind, Register, RegisterId, ValueId};
use crate::isa::{Effect, Form, Type};
use crate::syntax::Span;

/// An operand and its value, which is `NONE` unless it is a register.
pub type Valued = (Operand, ValueId);

impl Graph<'_, '_> {
    /// A new register, as an operand like `like`, and a value for the one instruction that will write it.
    pub fn fresh(&mut self, like: Operand) -> Valued {
        let ty = Type::untyped(like.width.into()).expect("operands have the widths of types");
        let register = RegisterId::new(self.function.registers.len());
        self.function.registers.push(Register {
            ty,
            name: Span::default(),
            number: None,
            lane: None,
            is_result: false,
            binding: 0,
        });
        self.chains.registers.push(RegisterSummary {
            definition_count: 1,
            value_count: 0,
            escapes: false,
            width: like.width,
        });
        self.copied.push(ValueId::NONE);
        let value = self.chains.add(Definition::Entry, register, super::BlockId::ENTRY);
        (Operand { kind: OperandKind::Register(register), bits: 0, is_negated: false, ..like }, value)
    }

    /// Adds an unguarded instruction that writes [`fresh`](Self::fresh) values, or those of one to be removed.
    pub fn insert_before(
        &mut self,
        next: InstructionId,
        form: &'static Form,
        written: &[Valued],
        read: &[Valued],
    ) -> InstructionId {
        let (id, block) = (InstructionId::new(self.function.instruction_count()), self.cfg.block_of(next));
        let instruction = self.assemble(self[next].span, form, written, read, None);
        self.function.instructions.push(instruction);
        self.cfg.block_of.push(block);
        self.is_removed.push(false);
        let before = std::mem::replace(&mut self.previous[next.index()], id.0);
        self.previous.push(before);
        for &(_, value) in written.iter().filter(|(_, value)| *value != ValueId::NONE) {
            (self.chains[value].definition, self.chains[value].block) = (Definition::Instruction(id), block);
        }
        self.note_copy(id);
        id
    }

    /// Makes an instruction another that writes the same values under the same guard. The caller releases the
    /// old sources.
    pub fn replace(&mut self, id: InstructionId, form: &'static Form, written: &[Valued], read: &[Valued]) {
        let guard = self.function.guard(id).copied().zip(self.guard(id));
        self.function.instructions[id.index()] = self.assemble(self[id].span, form, written, read, guard);
        written.iter().for_each(|(_, value)| self.copied[value.index()] = ValueId::NONE);
        self.note_copy(id);
    }

    /// Removes an instruction whose results another now writes. The caller releases its sources.
    pub fn remove(&mut self, id: InstructionId) {
        self.is_removed[id.index()] = true;
    }

    fn assemble(
        &mut self,
        span: Span,
        form: &'static Form,
        written: &[Valued],
        read: &[Valued],
        guard: Option<Valued>,
    ) -> Instruction {
        let first_operand = self.function.operands.len() as u32;
        for &(operand, value) in written.iter().chain(read).chain(&guard) {
            self.function.operands.push(operand);
            self.chains.operand_values.push(value);
        }
        read.iter().for_each(|&(_, value)| self.retain(value));
        let (destination_count, source_count) = (written.len() as u16, read.len() as u16);
        Instruction {
            form,
            span,
            is_irregular: false,
            is_guarded: guard.is_some(),
            is_new: true,
            first_operand,
            destination_count,
            source_count,
        }
    }

    pub fn retain(&mut self, value: ValueId) {
        self.chains[value].use_count += 1;
    }

    /// Takes one use from each value, and removes the instructions that are dead for that, telling `removed` of
    /// each. One that is not pure stays, unless it is among `consumed`.
    pub fn release(
        &mut self,
        values: &mut Vec<ValueId>,
        consumed: &[InstructionId],
        mut removed: impl FnMut(&Instruction),
    ) {
        while let Some(value) = values.pop() {
            if value == ValueId::NONE {
                continue;
            }
            self.chains[value].use_count -= 1;
            if self.chains[value].use_count > 0 {
                continue;
            }
            match self.chains[value].definition {
                Definition::Instruction(id) if self.is_dead(id, consumed) => {
                    self.is_removed[id.index()] = true;
                    values.extend(&self.chains.operand_values[self[id].reads()]);
                    values.extend(self.destinations(id).iter().map(|&written| self.chains[written].overwritten));
                    removed(&self[id]);
                }
                _ => values.extend(self.chains.merge_inputs(&self.cfg, value)),
            }
        }
    }

    fn is_dead(&self, id: InstructionId, consumed: &[InstructionId]) -> bool {
        let reads_clock =
            |operand: &Operand| matches!(operand.kind, OperandKind::Special(special) if !special.is_constant());
        (self[id].form.effect == Effect::Pure || consumed.contains(&id))
            && self.destinations(id).iter().all(|&value| value == ValueId::NONE || self.chains[value].use_count == 0)
            && !self.is_volatile(id)
            && !self.function.sources(id).iter().any(reads_clock)
    }
}
