//! Basic blocks and the edges between them.

use super::dominators::Dominators;
use super::groups::Groups;
use super::{Function, InstructionId, OperandKind, filled, id, with_room};
use crate::isa::Effect;

id!(BlockId);

impl BlockId {
    /// An empty block before the first instruction, which no branch can reach.
    pub const ENTRY: Self = Self(0);
}

/// A control-flow graph. Blocks are numbered in the order of the source.
#[derive(Debug)]
pub struct Cfg {
    /// Each block's first instruction, then the end of the last block.
    pub(super) starts: Vec<u32>,
    pub(super) block_of: Vec<BlockId>,
    successors: Groups<BlockId>,
    predecessors: Groups<BlockId>,
    dominators: Dominators,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.instruction_count();
        let mut starts_block = filled(false, count + 1);
        starts_block[0] = true;
        function.targets.iter().flatten().for_each(|target| starts_block[target.index()] = true);
        for ((id, instruction), next) in function.instructions().zip(&mut starts_block[1..]) {
            *next |= ends_block(function, id, instruction.form.effect);
        }
        let starts = starts_block.iter().enumerate().filter(|(_, starts)| **starts).map(|(index, _)| index as u32);
        let mut starts: Vec<_> = std::iter::once(0).chain(starts).collect();
        let block_count = starts.len();
        starts.push(count as u32);
        let mut block_of = blocks_of(&starts);
        block_of.push(BlockId::new(block_count - 1));

        let mut edges = with_room(block_count, [(0, BlockId(1))]);
        for block in (1..block_count).filter(|&block| starts[block] < starts[block + 1]) {
            let last = InstructionId(starts[block + 1] - 1);
            let first_edge = edges.len();
            branch_targets(function, last).for_each(|target| edges.push((block as u32, block_of[target.index()])));
            let always_leaves =
                matches!(function[last].form.effect, Effect::Branch | Effect::Exit) && !function[last].is_guarded;
            if !always_leaves && block + 1 < block_count {
                edges.push((block as u32, BlockId::new(block + 1)));
            }
            edges[first_edge..].sort_unstable();
        }
        edges.dedup();
        block_of.truncate(count);
        let successors = Groups::new(block_count, &edges);
        let reversed: Vec<_> = edges.iter().map(|&(from, to)| (to.0, BlockId(from))).collect();
        let predecessors = Groups::new(block_count, &reversed);
        let dominators = Dominators::new(block_count, &successors, &predecessors);
        Self { starts, block_of, successors, predecessors, dominators }
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn instructions(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstructionId> + use<> {
        self.span(block).map(InstructionId)
    }

    pub(crate) fn span(&self, block: BlockId) -> std::ops::Range<u32> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    pub fn block_of(&self, instruction: InstructionId) -> BlockId {
        self.block_of[instruction.index()]
    }

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.successors.of(block.index())
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        self.predecessors.of(block.index())
    }

    /// The place of `from` among the predecessors of `to`.
    pub(crate) fn edge_index(&self, from: BlockId, to: BlockId) -> usize {
        self.predecessors(to).binary_search(&from).expect("`from` is a predecessor")
    }

    /// The reachable blocks, each directly before all that it dominates, and after all its predecessors but
    /// those that close a loop.
    pub fn order(&self) -> &[BlockId] {
        &self.dominators.order
    }

    /// The block's index in [`order`](Self::order), unless it is unreachable.
    pub fn rank(&self, block: BlockId) -> Option<u32> {
        Some(self.dominators.spans[block.index()].0).filter(|&rank| rank != u32::MAX)
    }

    /// The predecessors that close a loop.
    pub(crate) fn latches(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors(block).iter().copied().filter(move |&from| self.rank(from) >= self.rank(block))
    }

    /// Whether the block heads a loop that can also be entered elsewhere.
    pub(crate) fn is_irreducible(&self, block: BlockId) -> bool {
        self.latches(block).any(|latch| !self.dominates(block, latch))
    }

    /// Whether every path to `block` passes `dominator`. A reachable block dominates itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.dominated_ranks(dominator).contains(&self.dominators.spans[block.index()].0)
    }

    pub(crate) fn dominated_ranks(&self, block: BlockId) -> std::ops::Range<u32> {
        let (start, end) = self.dominators.spans[block.index()];
        start..end
    }

    pub(super) fn immediate_dominator(&self, block: BlockId) -> BlockId {
        self.dominators.parents[block.index()]
    }

    /// For each block, the joins at which its dominance ends. `None` if there are more than `limit` in all.
    pub(super) fn dominance_frontiers(&self, limit: usize) -> Option<Groups<BlockId>> {
        let (mut pairs, mut latest) = (Vec::new(), filled(BlockId::ENTRY, self.block_count()));
        for &join in self.order().iter().filter(|&&block| self.predecessors(block).len() > 1) {
            for mut block in self.predecessors(join).iter().copied().filter(|&from| self.rank(from).is_some()) {
                while block != self.immediate_dominator(join)
                    && std::mem::replace(&mut latest[block.index()], join) != join
                {
                    pairs.push((block.0, join));
                    block = self.immediate_dominator(block);
                }
            }
            if pairs.len() > limit {
                return None;
            }
        }
        Some(Groups::new(self.block_count(), &pairs))
    }
}

/// The block of each instruction, from where each block starts.
pub(super) fn blocks_of(starts: &[u32]) -> Vec<BlockId> {
    let mut blocks = with_room(starts[starts.len() - 1] as usize, []);
    starts[1..].iter().zip(0..).for_each(|(&end, block)| blocks.resize(end as usize, BlockId(block)));
    blocks
}

fn ends_block(function: &Function, id: InstructionId, effect: Effect) -> bool {
    match effect {
        Effect::Branch | Effect::Exit => true,
        Effect::Unknown => branch_targets(function, id).next().is_some(),
        _ => false,
    }
}

fn branch_targets<'f>(function: &'f Function, id: InstructionId) -> impl Iterator<Item = InstructionId> + 'f {
    let targets = |operand: &super::Operand| match operand.kind {
        OperandKind::Targets(targets) => function.targets(targets),
        _ => &[],
    };
    function.sources(id).iter().flat_map(targets).copied()
}
