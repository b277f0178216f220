//! Gives a new instruction a register that holds the value it needs. PTX registers may be overwritten, or hidden by a
//! scope, between the instruction that a pattern matched and its root.

use super::context::{Context, Input};
use crate::ir::{Definition, InstructionId, Operand, ValueId, Valued};
use crate::isa::{Form, Role};
use crate::syntax::Place;

/// How many instructions back the last mention of a register is sought.
const WINDOW: usize = 64;

/// The same operand and value, for another place in an instruction.
pub fn at(position: u8, place: Place, (operand, value): Valued) -> Valued {
    (Operand { position, place, ..operand }, value)
}

impl Context<'_, '_> {
    /// Whether the value's own register is visible just before an instruction, and is certain to hold it there.
    pub fn is_at_hand(&self, value: ValueId, id: InstructionId) -> bool {
        let (graph, register) = (&self.graph, self.graph.chains[value].register);
        let is_never_overwritten = match graph.chains[value].definition {
            Definition::Instruction(_) => graph.chains.has_one_definition(register),
            _ => graph.chains.registers[register.index()].definition_count == 0,
        };
        let is_visible = graph.function.is_visible(register, id);
        if is_visible && is_never_overwritten || graph.sources(id).contains(&value) {
            return true;
        }
        for (distance, earlier) in graph.predecessors_in_block(id).enumerate() {
            let mut mentioned = graph.destinations(earlier).iter().chain(graph.sources(earlier));
            let held = mentioned.find(|&&other| other != ValueId::NONE && graph.chains[other].register == register);
            match held.filter(|_| !graph.is_removed(earlier)) {
                Some(&held) => return held == value && (is_visible || graph[earlier].span == graph[id].span),
                None if distance == WINDOW => return false,
                None => {}
            }
        }
        is_visible && graph.chains[value].is_phi() && graph.chains[value].block == graph.cfg.block_of(id)
    }

    /// An operand that has the input's value at the root. If need be that is a copy, which ptxas removes.
    pub fn at_hand(&mut self, input: Input, root: InstructionId) -> Valued {
        let Input { operand, value, reader } = input;
        if value == ValueId::NONE || self.is_at_hand(value, root) {
            return (operand, value);
        }
        // A copy has the facts of the block that asked for it, which hold only in the blocks that it dominates.
        if let Some(&(block, saved)) = self.saved.get(&(reader, value))
            && self.graph.chains[saved.1].use_count > 0
            && self.graph.cfg.dominates(block, self.block)
        {
            return saved;
        }
        let copy = self.copy_before(reader, (operand, value));
        self.saved.insert((reader, value), (self.block, copy));
        copy
    }

    /// The operand itself if the role takes it, or else a copy in an untyped register.
    pub(super) fn fitted(&mut self, operand: Valued, role: Role, root: InstructionId) -> Valued {
        if self.graph.function.accepts(&operand.0, role) { operand } else { self.copy_before(root, operand) }
    }

    fn copy_before(&mut self, next: InstructionId, source: Valued) -> Valued {
        let copy = self.new_value(source.0, ValueId::NONE);
        let (written, read) = (at(0, Place::Alone, copy), at(1, Place::Alone, source));
        self.graph.insert_before(next, Form::mov(source.0.width), &[written], &[read]);
        copy
    }
}
