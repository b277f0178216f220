//! Finds the code on which ptxas 13.5 packs two scalar instructions on halves wrongly.
//!
//! In `p = a * b; s = j ? a : c; q = s * b`, it makes the select a guarded write of `a`'s register, and then computes
//! both products in one instruction after that. So `p` is `c * b` where `j` is false.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::{Definition, Graph, InstructionId, ValueId};
use crate::isa::{Effect, Form, Opcode, Type};

/// How many values are followed back from one operand.
const MOST_VALUES: usize = 24;

/// Whether an instruction on halves reads a value, a choice may then replace that, and another reads the choice.
pub fn may_be_packed_wrongly(graph: &Graph) -> bool {
    let mut readers = FxHashMap::<ValueId, SmallVec<[InstructionId; 2]>>::default();
    graph.function.instructions().filter(|(_, instruction)| may_be_packed(instruction.form)).any(|(id, _)| {
        let ways: SmallVec<[_; 3]> = graph.sources(id).iter().map(|&source| way_back(graph, source)).collect();
        let steps = || ways.iter().flatten();
        // Two instructions of which one feeds the other cannot be packed.
        let feeds = |earlier| steps().any(|step| graph.destinations(earlier).contains(&step.value));
        let is_overtaken = |step: &Step| {
            let earlier = readers.get(&step.value).into_iter().flatten();
            earlier.take_while(|&&reader| Some(reader) < step.choice).any(|&reader| !feeds(reader))
        };
        let is_hazard = steps().any(is_overtaken);
        steps().for_each(|step| readers.entry(step.value).or_default().push(id));
        is_hazard
    })
}

#[inline]
fn may_be_packed(form: &Form) -> bool {
    use Opcode::*;
    form.has_float
        && matches!(*form.types, [Type::F16 | Type::Bf16])
        && matches!(form.opcode, Add | Sub | Mul | Fma | Min | Max)
}

#[derive(Clone, Copy)]
struct Step {
    value: ValueId,
    /// The last select or guarded instruction between the value and the operand.
    choice: Option<InstructionId>,
}

/// The values whose register an operand may share. A join shares none this early in ptxas.
fn way_back(graph: &Graph, operand: ValueId) -> SmallVec<[Step; 8]> {
    let mut steps: SmallVec<[Step; 8]> = smallvec![Step { value: operand, choice: None }];
    for next in 0..MOST_VALUES {
        let Some(&Step { value, choice }) = steps.get(next) else { break };
        let Definition::Instruction(id) = graph.chains[value].definition else { continue };
        let (form, is_select) = (graph[id].form, matches!(graph[id].form.opcode, Opcode::Selp | Opcode::Slct));
        let sources = match graph.sources(id) {
            sources if is_select => &sources[..2],
            sources if form.effect == Effect::Pure && (!form.has_float || form.opcode == Opcode::Mov) => sources,
            _ => &[],
        };
        let choice = choice.or((is_select || graph[id].is_guarded).then_some(id));
        let inputs = sources.iter().chain([&graph.chains[value].overwritten]);
        steps.extend(inputs.filter(|&&value| value != ValueId::NONE).map(|&value| Step { value, choice }));
    }
    steps.retain(|step| step.value != ValueId::NONE);
    steps
}
