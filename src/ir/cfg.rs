//! Basic blocks and the edges between them.

use super::dominators::Dominators;
use super::groups::Groups;
use super::{Function, InstructionId, LabelId, filled, id, with_room};
use crate::isa::Effect;

id!(BlockId);

impl BlockId {
    /// An empty block before the first instruction, which no branch can reach.
    pub const ENTRY: Self = Self(0);
}

/// A control-flow graph. Blocks are numbered in the order of their instructions.
///
/// A `.branchtargets` list that several branches share is an empty block at the end, so edges stay linear in number.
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
        let (mut starts, mut branch_counts) = (with_room(count / 8, [0]), filled(0u32, function.labels.len()));
        for (id, instruction) in function.instructions() {
            if ends_block(function, id, instruction.form.effect) {
                starts.push(id.0 + 1);
                function.labels_of(id).for_each(|label| branch_counts[label.index()] += 1);
            }
        }
        let used = || (0..branch_counts.len()).map(LabelId::new).filter(|label| branch_counts[label.index()] > 0);
        starts.extend(used().flat_map(|label| function.targets(label)).map(|target| target.0));
        starts.sort();
        starts.dedup();
        // The entry is empty.
        starts.insert(0, 0);
        let is_shared = |label: &LabelId| branch_counts[label.index()] > 1 && function.targets(*label).len() > 1;
        let shared_lists: Vec<_> = used().filter(is_shared).collect();

        let (first_list, block_count) = (starts.len(), starts.len() + shared_lists.len());
        starts.resize(block_count + 1, count as u32);
        let block_of = blocks_of(&starts);
        let blocks_at = |label| {
            let block = |target: &InstructionId| block_of.get(target.index()).copied();
            function.targets(label).iter().map(move |target| block(target).unwrap_or(BlockId::new(first_list - 1)))
        };

        let mut edges = with_room(2 * block_count, [(0, BlockId(1))]);
        for block in 1..block_count {
            let (first_edge, edge_to) = (edges.len(), |to| (block as u32, to));
            if block >= first_list {
                edges.extend(blocks_at(shared_lists[block - first_list]).map(edge_to));
            } else if starts[block] < starts[block + 1] {
                let last = InstructionId(starts[block + 1] - 1);
                for label in function.labels_of(last).filter(|_| ends_block(function, last, function[last].form.effect))
                {
                    match shared_lists.binary_search(&label) {
                        Ok(list) => edges.push(edge_to(BlockId::new(first_list + list))),
                        Err(_) => edges.extend(blocks_at(label).map(edge_to)),
                    }
                }
                if function[last].falls_through() && block + 1 < first_list {
                    edges.push(edge_to(BlockId::new(block + 1)));
                }
            }
            edges[first_edge..].sort_unstable();
        }
        edges.dedup();
        let successors = Groups::new(block_count, &edges);
        let reversed: Vec<_> = edges.iter().map(|&(from, to)| (to.0, BlockId(from))).collect();
        let predecessors = Groups::new(block_count, &reversed);
        let dominators = Dominators::new(block_count, &successors, &predecessors);
        Self { starts, block_of, successors, predecessors, dominators }
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// How many there were when the function was last in order.
    pub(super) fn instruction_count(&self) -> usize {
        self.starts[self.block_count()] as usize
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

    pub(crate) fn immediate_dominator(&self, block: BlockId) -> BlockId {
        self.dominators.parents[block.index()]
    }

    /// For each block, the joins at which its dominance ends. `None` if there are more than `limit` in all.
    pub(super) fn dominance_frontiers(&self, limit: usize) -> Option<Groups<BlockId>> {
        let (mut pairs, mut latest) = (with_room(self.block_count(), []), filled(BlockId::ENTRY, self.block_count()));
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
        Effect::Unknown => function.labels_of(id).next().is_some(),
        _ => false,
    }
}
