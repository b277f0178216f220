//! A quick guess, from the PTX alone, at how many machine instructions a warp executes. It ranks the facts of one kernel.

use crate::cuda::Body;
use crate::ir::{BlockId, Function, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Modifier, Opcode};
use crate::launch::Binding;
use crate::syntax::Module;
use crate::verify::execution_counts::ExecutionCounts;

/// How many warps of a block stand for it.
const WARPS: u64 = 2;
/// What it costs that lanes meet again after a branch, where ptxas does not guard both sides instead.
const REJOINING: f64 = 1.5;

/// How a value varies within a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    None,
    ByThread,
    ByTrip,
}

/// For the kernel at `index` of a module, and for each launch. Callees are left out.
pub fn executed(text: &[u8], index: usize, launches: &[&Binding]) -> Option<Vec<f64>> {
    let module = Module::parse(text).ok()?;
    let graph = Graph::new(Function::parse(&module, &module.functions[index]).ok()?);
    let weights = weights(&graph);
    let starts: Vec<_> =
        graph.function.instructions().map(|(_, instruction)| instruction.span.start as usize).collect();
    let total = |launch: &&Binding| {
        let counts = ExecutionCounts::sample(&module, &module.functions[index], launch, WARPS).ok()?;
        let weighed = counts
            .instructions
            .iter()
            .filter_map(|one| Some(one.executed * weights[starts.binary_search(&one.offset).ok()?]));
        Some(weighed.sum())
    };
    launches.iter().map(total).collect()
}

/// By the odds that the cost model guesses for the branches.
pub fn guessed(graph: Graph) -> f64 {
    let body = Body::new(graph);
    let (graph, frequencies) = (&body.graph, body.guessed_frequencies());
    let (cfg, weights, variations) = (&graph.cfg, weights(graph), variations(graph));
    let cost = |id: InstructionId| {
        let block = cfg.block_of(id);
        let may_diverge = graph.guard(id).is_some_and(|guard| variations[guard.index()] != Variation::None);
        let is_arm = |&next: &BlockId| cfg.rank(next) > cfg.rank(block) && cfg.successors(next).len() == 1;
        let rejoins = graph[id].form.opcode == Opcode::Bra && may_diverge && cfg.successors(block).iter().any(is_arm);
        // ptxas takes out of loops what no trip changes.
        let is_hoisted = graph
            .destinations(id)
            .iter()
            .any(|one| variations[one.index()] != Variation::ByTrip && *one != ValueId::NONE);
        let frequency = frequencies[block.index()].min(if is_hoisted { 1.0 } else { f64::MAX });
        (weights[id.index()] + if rejoins { REJOINING } else { 0.0 }) * frequency
    };
    cfg.order().iter().flat_map(|&block| cfg.instructions(block)).map(cost).sum()
}

/// By value.
fn variations(graph: &Graph) -> Vec<Variation> {
    let mut variations = vec![Variation::ByTrip; graph.chains.value_count()];
    for id in graph.cfg.order().iter().flat_map(|&block| graph.cfg.instructions(block)) {
        let (view, form) = (graph.view(id), graph[id].form);
        let of_source = |(operand, source): (&Operand, &ValueId)| match operand.kind {
            OperandKind::Register(_) => variations[source.index()],
            OperandKind::Special(special) if special.name().starts_with("%tid") => Variation::ByThread,
            _ => Variation::None,
        };
        let is_pure = form.effect == Effect::Pure || form.opcode == Opcode::Ld && form.has(Modifier::Param);
        if is_pure && !graph[id].is_guarded {
            let most = view.read.iter().zip(view.sources).map(of_source).fold(Variation::None, Ord::max);
            view.results.iter().for_each(|result| variations[result.index()] = most);
        }
    }
    variations
}

fn weights(graph: &Graph) -> Vec<f64> {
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
        weights[id.index()] = if is_folded || is_dead { 0.0 } else { weight(graph, id, literals > 0) };
        // A masked load's registers need their defaults.
        let is_masked = graph.guard(id).is_some_and(|guard| !is_constant[guard.index()]);
        if is_masked && !is_dead && view.instruction.form.opcode == Opcode::Ld {
            weights[id.index()] += 0.6 * view.results.len() as f64;
        }
    }
    weights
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
        // Narrow lanes must be taken apart.
        Opcode::Ld if graph.destinations(id).len() > 1 && form.types[0].bits() < 32 => {
            1.0 + 0.5 * graph.destinations(id).len() as f64
        }
        // A store of a half mostly follows a conversion, of which ptxas makes one for each pair.
        Opcode::St if sources.len() == 2 && form.types[0].bits() == 16 => 1.5,
        Opcode::St if sources.len() > 2 && form.types[0].bits() == 8 => 0.75 * sources.len() as f64,
        // One instruction combines three words.
        Opcode::Or if !is_wide && !has_literal => 0.6,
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
