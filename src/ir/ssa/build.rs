//! Links each use to its definition: within blocks at once, and across them by way of phis.

use super::chains::{DefUse, Definition, RegisterSummary, Use, ValueId};
use super::phis::{Exposed, place_phis};
use crate::ir::groups::Groups;
use crate::ir::{BlockId, Cfg, Function, Instruction, InstructionId, Operand, Register, RegisterId, filled, with_room};

impl DefUse {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let summary = |register: &Register| RegisterSummary {
            definition_count: 0,
            value_count: 0,
            escapes: register.is_result,
            width: register.ty.bits() as u8,
        };
        let mut chains = Self {
            values: with_room(function.instruction_count(), []),
            operand_values: filled(ValueId::NONE, function.operands.len()),
            registers: with_room(function.registers.len(), function.registers.iter().map(summary)),
            has_escapes: !function.outline.returns.is_empty() && function.registers.iter().any(|it| it.is_result),
            phi_inputs: Vec::new(),
            phis: Groups::new(0, &[]),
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
        let mut unresolved = with_room(exposed.len() / 4, []);
        for read @ Exposed { register, block, reader } in exposed {
            let (defined_in, value) = latest[register.index()];
            if defined_in != block && chains.has_one_definition(register) && cfg.dominates(defined_in, block) {
                chains.link(reader, value);
            } else {
                unresolved.push(read);
            }
        }
        place_phis(&mut chains, cfg, unresolved);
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
                self.link(Use::Guarded(value), previous);
            } else if instruction.is_guarded {
                exposed.push(Exposed { register, block, reader: Use::Guarded(value) });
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
        match (latest[register.index()], Use::Operand(index as u32)) {
            ((defined_in, value), reader) if defined_in == block => self.link(reader, value),
            (_, reader) => exposed.push(Exposed { register, block, reader }),
        }
    }
}
