//! A guess at what each register holds, so that inputs can be invented to suit. A wrong guess only wastes trials.

use super::program::{Action, Step};
use crate::isa::{Opcode, Type};
use crate::semantics::Format;
use crate::syntax::Place;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Integer,
    Pointer,
    Float(Format),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub content: Content,
    /// Whether the value reaches a guard or an address, as a size or a stride does.
    pub steers: bool,
}

/// Propagates how each value is used back to the registers that it is computed from. The second pass follows values around loops.
pub fn usages(steps: &[Step], register_count: usize) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); register_count];
    for step in steps.iter().rev().chain(steps.iter().rev()) {
        if let Some(guard) = step.guard.and_then(|guard| guard.register()) {
            usages[guard.index()].steers = true;
        }
        let result_steers = step.written().any(|register| usages[register].steers);
        let result = step.written().map(|register| usages[register].content).find(|&one| one != Content::Integer);
        for operand in step.sources {
            let Some(register) = operand.register() else { continue };
            let is_address = operand.place == Place::Address;
            let content = match (step.form.opcode, step.type_of(operand)) {
                _ if is_address => Some(Content::Pointer),
                (Opcode::Cvta, _) => Some(Content::Pointer),
                (_, Some(ty)) if ty.is_float() => Format::of(ty).map(Content::Float),
                (Opcode::Mov | Opcode::Selp | Opcode::Shfl, _) => result,
                // Halves are taken out of a word by integer instructions.
                (Opcode::Prmt | Opcode::Shr | Opcode::Cvt, _) if !step.form.types.iter().any(|ty| ty.is_float()) => {
                    result.filter(|content| matches!(content, Content::Float(_)))
                }
                (Opcode::Add, Some(Type::S64 | Type::U64)) if operand.position == 1 => result,
                (Opcode::Mad, _) if operand.position == 3 && !step.form.has_float => result,
                _ => None,
            };
            let usage = &mut usages[register.index()];
            usage.content = content.unwrap_or(usage.content);
            usage.steers |= result_steers || is_address || step.action == Action::Branch;
        }
    }
    usages
}
