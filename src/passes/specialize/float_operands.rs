//! Keeps facts about a launch away from float instructions. ptxas computes with a constant in other arithmetic than
//! the GPU does, so an integer that is converted to a float must still come from its parameter.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::reads::{Assumed, Read};
use crate::ir::{Definition, Editor, Graph, InstructionId, Operand, OperandKind, ValueId, Valued};
use crate::isa::{Effect, Opcode};

/// How many instructions may be repeated for one operand.
const MOST_REPEATED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Constancy {
    /// ptxas sees a constant in the general code too.
    Literal,
    /// It would be a constant in the copy alone.
    Assumed,
    Unknown,
}

/// Gives each float instruction that would get a new constant a computation of its own, from reads that stay.
/// Where that is not possible, returns the reads that must stay instead.
pub(super) fn reread(editor: &mut Editor, reads: &[Read]) -> FxHashSet<InstructionId> {
    let constancy = constancy(editor, reads);
    let is_assumed = |value: ValueId| constancy.get(value.index()) == Some(&Constancy::Assumed);
    let mut kept = FxHashSet::default();
    for id in (0..editor.function.instruction_count()).map(InstructionId::new) {
        let form = editor[id].form;
        let computes = form.has_float && !matches!(form.opcode, Opcode::Mov | Opcode::Selp | Opcode::Ld | Opcode::St);
        if !computes || !editor.sources(id).iter().any(|&source| is_assumed(source)) {
            continue;
        }
        let mut slice = Vec::new();
        editor
            .sources(id)
            .iter()
            .filter(|&&source| is_assumed(source))
            .for_each(|&source| add_slice(editor, source, &mut slice));
        let can_repeat = |&step: &InstructionId| {
            let is_visible = |operand: &Operand| {
                !matches!(operand.kind, OperandKind::Symbol(_)) || editor[step].form.opcode == Opcode::Ld
            };
            editor.destinations(step).len() == 1 && editor.function.sources(step).iter().all(is_visible)
        };
        if slice.len() > MOST_REPEATED
            || !slice.iter().all(can_repeat)
            || editor[id].is_irregular
            || form.effect != Effect::Pure
        {
            kept.extend(slice);
            continue;
        }
        let sources = valued(editor.function.sources(id), editor.sources(id)).into_iter();
        let read: SmallVec<[Operand; 4]> =
            sources.map(|source| if is_assumed(source.1) { repeat(editor, source, id) } else { source.0 }).collect();
        let written = SmallVec::<[Operand; 2]>::from_slice(editor.function.destinations(id));
        let guard = editor.function.guard(id).copied();
        let mut code = editor.before(id);
        guard.inspect(|&guard| _ = code.when(guard));
        code.push(form, &written, &read);
        editor.delete(id);
    }
    kept
}

fn valued(operands: &[Operand], values: &[ValueId]) -> SmallVec<[Valued; 4]> {
    operands.iter().copied().zip(values.iter().copied()).collect()
}

/// By value. A phi counts as unknown: if it becomes a constant, that is for the rounding check to judge.
fn constancy(graph: &Graph, reads: &[Read]) -> Vec<Constancy> {
    let mut constancy = vec![Constancy::Unknown; graph.chains.value_count()];
    for read in reads {
        for (result, assumed) in graph.destinations(read.id).iter().zip(&read.results) {
            if let Some(Assumed::Constant(_)) = assumed {
                constancy[result.index()] = Constancy::Assumed;
            }
        }
    }
    for id in graph.cfg.order().iter().flat_map(|&block| graph.cfg.instructions(block)) {
        let view = graph.view(id);
        let of_source = |(operand, source): (&Operand, &ValueId)| match operand.kind {
            OperandKind::Constant => Constancy::Literal,
            _ => constancy[source.index()],
        };
        let worst = view.read.iter().zip(view.sources).map(of_source).fold(Constancy::Literal, Ord::max);
        let form = view.instruction.form;
        let passes_on = !form.has_float || matches!(form.opcode, Opcode::Mov | Opcode::Selp);
        for &result in view
            .results
            .iter()
            .filter(|&&result| passes_on && worst != Constancy::Unknown && graph.producer(result).is_some())
        {
            constancy[result.index()] = worst;
        }
    }
    constancy
}

/// Adds the instructions that compute a value, back to the reads of the launch.
fn add_slice(graph: &Graph, value: ValueId, slice: &mut Vec<InstructionId>) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if let Definition::Instruction(id) = graph.chains[value].definition
            && !slice.contains(&id)
        {
            slice.push(id);
            pending.extend(graph.sources(id));
        }
    }
}

/// Computes a value once more before `next`, in new registers.
fn repeat(editor: &mut Editor, (operand, value): Valued, next: InstructionId) -> Operand {
    let Definition::Instruction(id) = editor.chains[value].definition else { return operand };
    let sources = valued(editor.function.sources(id), editor.sources(id));
    let read: SmallVec<[Operand; 4]> = sources.into_iter().map(|source| repeat(editor, source, next)).collect();
    let (form, result) = (editor[id].form, editor.new_register(editor.function.destinations(id)[0]));
    editor.before(next).push(form, &[result], &read);
    Operand { kind: result.kind, ..operand }
}
