//! How often each line of PTX runs.

use std::ops::RangeInclusive;

use super::source::{Body, Source};
use crate::isa::{Effect, Form, Opcode};
use crate::verify::execution_counts::InstructionCounts;

/// A PTX instruction, with counts for the average warp.
pub struct Sample {
    lines: RangeInclusive<u32>,
    form: &'static Form,
    is_guarded: bool,
    pub counts: InstructionCounts,
    /// Names its basic block within the module.
    pub block: usize,
    /// How often the innermost loop round it is entered, or outside loops how often it runs.
    pub entries: f64,
}

impl Sample {
    /// For a conditional branch, how often some lane takes it and how often some lane does not.
    pub fn directions(&self) -> Option<[f64; 2]> {
        let is_choice = self.is_guarded && matches!(self.form.effect, Effect::Branch | Effect::Exit);
        is_choice.then_some([self.counts.taken, self.counts.executed - self.counts.taken + self.counts.diverged])
    }

    /// Whether each copy of it usually becomes one machine instruction.
    pub fn has_one_instruction(&self) -> bool {
        use Opcode::*;
        match self.form.opcode {
            Ld | St | Shfl | Bra | Fma | Dp4a | Lop3 | Prmt => true,
            Add | Sub | Mul | Mad | Min | Max | And | Or | Xor | Shl | Shr | Selp | Setp => {
                self.form.types.iter().all(|ty| ty.bits() <= 32)
            }
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Profile {
    /// In the order of the source.
    samples: Vec<Sample>,
}

impl Profile {
    /// `counts` are in the order of the source.
    pub fn new(source: &Source, bodies: &[Body], counts: &[InstructionCounts]) -> Self {
        let mut samples = Vec::new();
        for body in bodies {
            let first = samples.len();
            for (id, instruction) in body.graph.function.instructions() {
                let offset = instruction.span.start as usize;
                let never = InstructionCounts { offset, executed: 0.0, taken: 0.0, diverged: 0.0 };
                let counts = counts.binary_search_by_key(&offset, |one| one.offset).map_or(never, |at| counts[at]);
                samples.push(Sample {
                    lines: source.lines(instruction),
                    form: instruction.form,
                    is_guarded: instruction.is_guarded,
                    counts,
                    block: body.graph.function.outline.body.start as usize + body.graph.cfg.block_of(id).index(),
                    entries: counts.executed,
                });
            }
            add_loop_entries(body, &mut samples[first..]);
        }
        samples.sort_by_key(|sample| sample.counts.offset);
        Self { samples }
    }

    /// The first instruction on a line.
    pub fn on_line(&self, line: u32) -> Option<&Sample> {
        let index = self.samples.partition_point(|sample| *sample.lines.end() < line);
        self.samples.get(index).filter(|sample| sample.lines.contains(&line))
    }
}

fn add_loop_entries(body: &Body, samples: &mut [Sample]) {
    for &block in body.flow.order() {
        let Some(header) = body.flow.loops_around(block).next() else { continue };
        let edge_count = |from: usize| {
            body.instructions(from).next_back().map_or(1.0, |(last, _)| {
                let last = &samples[last.index()];
                last.directions().map_or(last.counts.executed, |counts| counts[usize::from(header == from + 1)])
            })
        };
        let entries = body.flow.forward_predecessors(header).map(edge_count).sum();
        body.instructions(block).for_each(|(id, _)| samples[id.index()].entries = entries);
    }
}
