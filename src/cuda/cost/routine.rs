//! The basic blocks of SASS.

use std::ops::Range;

use super::flow::{FlowGraph, Successors};
use crate::cuda::MachineCode;
use crate::cuda::sass::{self, Instruction, Kind, WIDTH};

/// A function's own code, or a subroutine that ptxas appended to it.
pub struct Routine {
    /// Whether it is ptxas's own, such as the slow path of a division, and so has no PTX.
    pub is_built_in: bool,
    /// The last is empty, and stands for leaving the routine. A branch's target is its block's first successor.
    pub blocks: Vec<Vec<Located>>,
    pub flow: FlowGraph,
}

#[derive(Clone, Copy)]
pub struct Located {
    pub instruction: Instruction,
    /// In the PTX.
    pub line: Option<u32>,
    /// The index of the routine that it calls.
    pub callee: Option<usize>,
}

impl Routine {
    /// The function's own code comes first.
    pub fn all(code: &MachineCode) -> Vec<Self> {
        let instructions: Vec<_> = sass::decode(&code.bytes).collect();
        let appended = code.subroutines.iter().map(|subroutine| subroutine.start / WIDTH);
        let bounds: Vec<_> = [0].into_iter().chain(appended).chain([instructions.len()]).collect();
        let locate = |(index, &instruction): (usize, &Instruction)| {
            let called = instruction.target(index, code.sm).filter(|_| instruction.kind() == Kind::Call);
            let callee = called.and_then(|target| bounds[..bounds.len() - 1].binary_search(&target).ok());
            Located { instruction, line: code.lines.line_at(index * WIDTH), callee }
        };
        let located: Vec<_> = instructions.iter().enumerate().map(locate).collect();
        let are_built_in = [false].into_iter().chain(code.subroutines.iter().map(|subroutine| subroutine.is_built_in));
        let routine =
            |(bounds, is_built_in): (&[usize], _)| Self::new(&located, bounds[0]..bounds[1], code.sm, is_built_in);
        bounds.windows(2).zip(are_built_in).map(routine).collect()
    }

    fn new(code: &[Located], range: Range<usize>, sm: u32, is_built_in: bool) -> Self {
        let jump = |index: usize| match code[index] {
            Located { callee: Some(_), .. } => None,
            Located { instruction, .. } if instruction.kind() == Kind::Leave => Some(range.end),
            Located { instruction, .. } => instruction.target(index, sm).filter(|target| range.contains(target)),
        };
        let is_indirect = |index: usize| code[index].instruction.kind() == Kind::IndirectBranch;
        let ends = range.clone().filter(|&index| jump(index).is_some() || is_indirect(index));
        let mut starts: Vec<_> = ends.flat_map(|index| [Some(index + 1), jump(index)]).flatten().collect();
        starts.extend([range.start, range.end]);
        starts.sort_unstable();
        starts.dedup();

        let block_at = |index| starts.partition_point(|&start| start < index);
        let follow = |&end: &usize| {
            let next = code[end - 1].instruction.falls_through().then_some(end);
            let mut successors: Successors = jump(end - 1).into_iter().chain(next).map(block_at).collect();
            successors.dedup();
            successors
        };
        let mut successors: Vec<_> = starts[1..].iter().map(follow).chain([Successors::new()]).collect();
        // A jump table is not in the code. Its targets are the blocks that nothing else leads to.
        let mut is_reached = vec![false; starts.len()];
        successors.iter().flatten().for_each(|&block| is_reached[block] = true);
        for block in (0..starts.len() - 1).filter(|&block| is_indirect(starts[block + 1] - 1)) {
            let is_case = |&case: &usize| !is_reached[case] && code[starts[case]].instruction.kind() != Kind::Nop;
            successors[block].extend((block + 1..starts.len() - 1).filter(is_case));
        }
        let blocks = starts.windows(2).map(|ends| code[ends[0]..ends[1]].to_vec()).chain([Vec::new()]).collect();
        Self { is_built_in, blocks, flow: FlowGraph::new(successors) }
    }
}
