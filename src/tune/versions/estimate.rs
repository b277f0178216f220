//! A quick guess, from the PTX alone, at how many machine instructions a warp executes. It ranks the facts of one kernel.

use crate::ir::{Function, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Modifier, Opcode};
use crate::launch::Binding;
use crate::syntax::Module;
use crate::verify::execution_counts::ExecutionCounts;

/// For the kernel at `index` of a module, and for each launch. Callees are left out.
pub fn executed(text: &[u8], index: usize, launches: &[&Binding]) -> Option<Vec<f64>> {
    let module = Module::parse(text).ok()?;
    let graph = Graph::new(Function::parse(&module, &module.functions[index]).ok()?);
    let mut is_constant = vec![false; graph.chains.value_count()];
    let mut weights = vec![0.0; graph.function.instruction_count()];
    for id in graph.cfg.order().iter().flat_map(|&block| graph.cfg.instructions(block)) {
        let view = graph.view(id);
        let is_literal = |(operand, value): (&Operand, &ValueId)| {
            operand.kind == OperandKind::Constant || is_constant[value.index()]
        };
        let literals = view.read.iter().zip(view.sources).map(is_literal).filter(|&is_literal| is_literal).count();
        let is_folded =
            literals == view.read.len() && view.results.first().is_some_and(|&result| graph.producer(result).is_some());
        view.results
            .iter()
            .filter(|&&result| result != ValueId::NONE)
            .for_each(|result| is_constant[result.index()] = is_folded);
        let is_dead = matches!(view.instruction.form.effect, Effect::Pure | Effect::Load)
            && view.results.iter().all(|&result| graph.chains[result].use_count == 0);
        weights[id.index()] = if is_folded || is_dead { 0.0 } else { weight(&graph, id, literals > 0) };
    }
    let starts: Vec<_> =
        graph.function.instructions().map(|(_, instruction)| instruction.span.start as usize).collect();
    let total = |launch: &&Binding| {
        let counts = ExecutionCounts::measure(&module, &module.functions[index], launch).ok()?;
        let weighed = counts
            .instructions
            .iter()
            .filter_map(|one| Some(one.executed * weights[starts.binary_search(&one.offset).ok()?]));
        Some(weighed.sum())
    };
    launches.iter().map(total).collect()
}

/// Roughly what ptxas makes of an instruction on sm_80 and later.
fn weight(graph: &Graph, id: InstructionId, has_literal: bool) -> f64 {
    let (form, sources) = (graph[id].form, graph.function.sources(id));
    let is_wide = !form.has_float && form.types.last().is_some_and(|ty| ty.bits() == 64);
    let reads_special = sources.iter().any(|operand| matches!(operand.kind, OperandKind::Special(_)));
    match form.opcode {
        Opcode::Mov => f64::from(reads_special),
        Opcode::Cvta => 0.0,
        Opcode::Cvt if !form.has_float => {
            f64::from(form.types[1].is_signed() && form.types[0].bits() > form.types[1].bits())
        }
        // Some instructions read a parameter directly, and one load may fetch two.
        Opcode::Ld if form.has(Modifier::Param) => 0.7,
        Opcode::Bra if !graph[id].is_guarded => 0.2,
        Opcode::Div | Opcode::Rem if is_wide => 70.0,
        Opcode::Div | Opcode::Rem if !form.has_float => 18.0,
        Opcode::Mul | Opcode::Mad if is_wide => {
            if has_literal {
                2.0
            } else {
                3.5
            }
        }
        _ if is_wide && form.effect == Effect::Pure => 2.0,
        _ => 1.0,
    }
}
