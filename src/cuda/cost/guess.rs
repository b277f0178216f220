//! How often the PTX of a function runs where no launch tells: static branch prediction.

use rustc_hash::FxHashMap;

use super::flow::{BranchModel, Probabilities};
use super::foregone::probabilities_of_jumps;
use super::source::Body;
use super::trip_count::constant_trips;
use crate::ir::{Instruction, OperandKind};
use crate::isa::{Effect, Modifier, Opcode};
use crate::passes::specialize::GridLoop;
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
        let model = Heuristics::new(body);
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

impl Body<'_> {
    /// By block, how often it runs in one call.
    pub fn guessed_frequencies(&self) -> Vec<f64> {
        self.flow.frequencies(1.0, &Heuristics::new(self))
    }
}

struct Heuristics<'a> {
    body: &'a Body<'a>,
    /// By block: see [`probabilities_of_jumps`].
    jumps: Vec<Option<f64>>,
    /// The headers of the loops that step by the width of the grid, which mostly covers the data.
    grid_loops: Vec<usize>,
}

impl<'a> Heuristics<'a> {
    fn new(body: &'a Body<'a>) -> Self {
        let grid_loops = GridLoop::all(&body.graph).iter().map(|found| found.header.index()).collect();
        Self { body, jumps: probabilities_of_jumps(body), grid_loops }
    }

    fn trips(&self, header: usize) -> f64 {
        if self.grid_loops.contains(&header) { 1.0 } else { TRIPS }
    }

    fn probability_of_jump(&self, block: usize) -> f64 {
        let flow = &self.body.flow;
        let successors = flow.successors(block);
        let Some(jump) = successors.iter().position(|&to| to != block + 1) else { return 1.0 };
        let left = |to| flow.loops_around(block).next().filter(|&header| !flow.is_in_loop(to, header));
        match (self.jumps[block], left(successors[jump]), left(block + 1)) {
            (None, Some(header), None) => 1.0 / self.trips(header),
            (None, None, Some(header)) => 1.0 - 1.0 / self.trips(header),
            _ => self.probabilities(block, 1.0)[jump],
        }
    }

    /// How likely a branch is to choose this block, relative to its other successors.
    fn weight(&self, from: usize, block: usize) -> f64 {
        if let Some(jump) = self.jumps[from] {
            return if block == from + 1 { 1.0 - jump } else { jump };
        }
        let mut instructions = self.body.instructions(block).map(|(_, instruction)| instruction).peekable();
        let returns_at_once = instructions.peek().is_none_or(|first| first.form.effect == Effect::Exit);
        let is_join = self.body.flow.is_join(block);
        match () {
            () if returns_at_once && self.body.graph.function.outline.is_kernel => COLD,
            () if is_join => JOIN,
            () if instructions.any(is_slow_path) || self.handles_subnormals(from, block) => COLD,
            () => ARM,
        }
    }

    /// Whether a block keeps subnormals in an approximation that the other side of its branch makes with `.ftz`.
    fn handles_subnormals(&self, from: usize, block: usize) -> bool {
        let approximations = |block, flushes| {
            let forms = self.body.instructions(block).map(|(_, instruction)| instruction.form);
            forms.filter(move |form| form.has(Modifier::Approx) && form.has(Modifier::Ftz) == flushes)
        };
        let Some(kept) = approximations(block, false).next() else { return false };
        let mut others =
            self.body.flow.successors(from).iter().filter(|&&to| to != block && !self.body.flow.is_join(to));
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
        let weights: Probabilities =
            self.body.flow.successors(block).iter().map(|&to| self.weight(block, to)).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }

    fn iterations(&self, header: usize, entries: f64) -> f64 {
        entries * constant_trips(self.body, header).unwrap_or(self.trips(header))
    }

    fn exit_weight(&self, from: usize, to: usize) -> f64 {
        self.weight(from, to)
    }
}
