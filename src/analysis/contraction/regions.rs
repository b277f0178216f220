//! The stretches of code between products and their sums, and the loops that hold them.

use std::ops::Range;

use crate::ir::{BlockId, Definition, Graph, InstructionId, ValueId, filled};

/// The reachable instructions in one line, in which every path without a back edge runs forward.
pub struct Line {
    pub instructions: Vec<InstructionId>,
    /// By instruction.
    positions: Vec<u32>,
    /// By rank, the position of each block's first instruction. The end follows.
    starts: Vec<u32>,
    /// By rank, the ranks of the outermost loop around each block.
    loops: Vec<Range<u32>>,
}

impl Line {
    pub fn new(graph: &Graph) -> Self {
        let (cfg, count) = (&graph.cfg, graph.function.instruction_count());
        let (mut instructions, mut positions) = (Vec::with_capacity(count), filled(0, count));
        let (mut starts, mut loops) = (Vec::new(), Vec::new());
        let mut nest = 0..0;
        for (rank, &block) in (0..).zip(cfg.order()) {
            starts.push(instructions.len() as u32);
            let Range { start, end } = cfg.span(block);
            let own = positions[start as usize..end as usize].iter_mut().enumerate();
            own.for_each(|(offset, position)| *position = (instructions.len() + offset) as u32);
            instructions.extend((start..end).map(InstructionId));
            if rank >= nest.end {
                nest = rank..rank;
            }
            nest.end = cfg.latches(block).filter_map(|latch| Some(cfg.rank(latch)? + 1)).fold(nest.end, u32::max);
            loops.push(nest.clone());
        }
        starts.push(instructions.len() as u32);
        // An inner loop may have extended the nest after its first blocks were noted.
        for rank in (1..loops.len()).rev() {
            if loops[rank].start < rank as u32 {
                loops[rank - 1].end = loops[rank].end;
            }
        }
        Self { instructions, positions, starts, loops }
    }

    pub fn position(&self, id: InstructionId) -> u32 {
        self.positions[id.index()]
    }

    /// Where a value is defined.
    pub fn position_of(&self, graph: &Graph, value: ValueId) -> u32 {
        match graph.chains[value].definition {
            Definition::Instruction(id) => self.position(id),
            _ => self.starts[graph.cfg.rank(graph.chains[value].block).unwrap_or(0) as usize],
        }
    }

    /// The positions of the outermost loop around a block. They are empty if there is none.
    pub fn loop_around(&self, graph: &Graph, block: BlockId) -> Range<u32> {
        let ranks = graph.cfg.rank(block).map_or(0..0, |rank| self.loops[rank as usize].clone());
        self.starts[ranks.start as usize]..self.starts[ranks.end as usize]
    }
}

/// A union of ranges of positions.
#[derive(Default)]
pub struct Cover(Vec<Range<u32>>);

impl Cover {
    pub fn add(&mut self, range: Range<u32>) {
        self.0.push(range);
    }

    /// Each once, in order, and up to `limit`.
    pub fn positions(mut self, limit: usize) -> impl Iterator<Item = usize> {
        self.0.sort_unstable_by_key(|range| range.start);
        let mut next = 0;
        self.0.into_iter().flat_map(move |Range { start, end }| {
            let new = next.max(start as usize)..limit.min(end as usize);
            next = next.max(new.end);
            new
        })
    }
}
