//! How often the PTX of a function runs where no launch tells: static branch prediction.

use rustc_hash::FxHashMap;

use super::flow::{BranchModel, Probabilities};
use super::source::Body;
use super::trip_count::constant_trips;
use crate::ir::{Instruction, OperandKind};
use crate::isa::{Effect, Modifier, Opcode};
use crate::verify::execution_counts::InstructionCounts;

/// For a loop whose bounds are not constants. Most threads handle a few elements.
const TRIPS: f64 = 4.0;
/// The weights of a branch's successors: a rare case, a join, and code that only this branch leads to.
const COLD: f64 = 0.001;
const JOIN: f64 = 1.0;
const ARM: f64 = 3.0;

/// `bodies` starts with the function, which is called once. The counts are in the order of the source.
pub fn guess_counts(bodies: &[Body]) -> Vec<InstructionCounts> {
    let mut calls = FxHashMap::<&[u8], f64>::default();
    let mut counts = Vec::new();
    for (index, body) in bodies.iter().enumerate() {
        let (function, flow) = (&body.graph.function, &body.flow);
        let name = function.outline.name.text(function.source);
        let entries = if index == 0 { 1.0 } else { calls.get(name).copied().unwrap_or(0.0) };
        let model = Heuristics(body);
        for (block, executed) in flow.frequencies(entries, &model).into_iter().enumerate() {
            for (id, instruction) in body.instructions(block) {
                let is_choice = instruction.form.effect == Effect::Branch && instruction.is_guarded;
                let taken = if is_choice { executed * model.probability_of_jump(block) } else { executed };
                counts.push(InstructionCounts {
                    offset: instruction.span.start as usize,
                    executed,
                    taken,
                    diverged: 0.0,
                });
                for operand in function.sources(id).iter().filter(|_| instruction.form.effect == Effect::Call) {
                    if let OperandKind::Symbol(symbol) = operand.kind {
                        *calls.entry(function.symbols[symbol.index()].name.text(function.source)).or_default() +=
                            executed;
                    }
                }
            }
        }
    }
    counts.sort_by_key(|instruction| instruction.offset);
    counts
}

struct Heuristics<'a>(&'a Body<'a>);

impl Heuristics<'_> {
    fn probability_of_jump(&self, block: usize) -> f64 {
        let flow = &self.0.flow;
        let successors = flow.successors(block);
        let Some(jump) = successors.iter().position(|&to| to != block + 1) else { return 1.0 };
        let leaves = |to| flow.loops_around(block).next().is_some_and(|header| !flow.is_in_loop(to, header));
        match (leaves(successors[jump]), leaves(block + 1)) {
            (true, false) => 1.0 / TRIPS,
            (false, true) => 1.0 - 1.0 / TRIPS,
            _ => self.probabilities(block, 1.0)[jump],
        }
    }

    /// How likely a branch is to choose this block, relative to its other successors.
    fn weight(&self, from: usize, block: usize) -> f64 {
        let mut instructions = self.0.instructions(block).map(|(_, instruction)| instruction).peekable();
        let returns_at_once = instructions.peek().is_none_or(|first| first.form.effect == Effect::Exit);
        let is_join = self.0.flow.is_join(block);
        match () {
            () if returns_at_once && self.0.graph.function.outline.is_kernel => COLD,
            () if is_join => JOIN,
            () if instructions.any(is_slow_path) || self.handles_subnormals(from, block) => COLD,
            () => ARM,
        }
    }

    /// Whether a block keeps subnormals in an approximation that the other side of its branch makes with `.ftz`.
    fn handles_subnormals(&self, from: usize, block: usize) -> bool {
        let approximations = |block, flushes| {
            let forms = self.0.instructions(block).map(|(_, instruction)| instruction.form);
            forms.filter(move |form| form.has(Modifier::Approx) && form.has(Modifier::Ftz) == flushes)
        };
        let Some(kept) = approximations(block, false).next() else { return false };
        let mut others = self.0.flow.successors(from).iter().filter(|&&to| to != block && !self.0.flow.is_join(to));
        others.any(|&other| approximations(other, true).any(|flushed| flushed.opcode == kept.opcode))
    }
}

/// Compilers branch round a 64-bit division where the operands fit 32 bits, as they nearly always do.
fn is_slow_path(Instruction { form, .. }: &Instruction) -> bool {
    let is_wide = !form.has_float && form.types.iter().any(|ty| ty.bits() == 64);
    form.opcode == Opcode::Trap || matches!(form.opcode, Opcode::Div | Opcode::Rem) && is_wide
}

impl BranchModel for Heuristics<'_> {
    fn probabilities(&self, block: usize, _: f64) -> Probabilities {
        let weights: Probabilities = self.0.flow.successors(block).iter().map(|&to| self.weight(block, to)).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }

    fn iterations(&self, header: usize, entries: f64) -> f64 {
        entries * constant_trips(self.0, header).unwrap_or(TRIPS)
    }

    fn exit_weight(&self, from: usize, to: usize) -> f64 {
        self.weight(from, to)
    }
}
