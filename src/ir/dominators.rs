//! The dominator tree, by Georgiadis's Semi-NCA algorithm: the simpler iterative one is quadratic on deep loop nests.

use super::groups::Groups;
use super::{BlockId, filled, with_room};

const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub struct Dominators {
    /// The tree in preorder, with siblings in reverse postorder of the graph.
    pub order: Vec<BlockId>,
    /// For each block, the range of `order` that it dominates.
    pub spans: Vec<(u32, u32)>,
    /// Each reachable block's parent in the tree.
    pub parents: Vec<BlockId>,
}

/// A depth-first search. Nodes go by their number in it.
struct DepthFirst {
    blocks: Vec<BlockId>,
    numbers: Vec<u32>,
    parents: Vec<u32>,
    postorder: Vec<u32>,
}

impl Dominators {
    pub fn new(block_count: usize, successors: &Groups<BlockId>, predecessors: &Groups<BlockId>) -> Self {
        let search = DepthFirst::new(block_count, successors);
        let immediate = search.immediate_dominators(predecessors);
        let mut sizes = filled(1u32, immediate.len());
        for node in (1..immediate.len()).rev() {
            sizes[immediate[node] as usize] += sizes[node];
        }
        let mut order = filled(BlockId::ENTRY, immediate.len());
        let mut spans = filled((NONE, NONE), block_count);
        let mut parents = filled(BlockId::ENTRY, block_count);
        let mut next_rank = filled(0u32, immediate.len());
        for &node in search.postorder.iter().rev() {
            let (node, parent) = (node as usize, immediate[node as usize] as usize);
            let rank = next_rank[parent];
            next_rank[parent] += sizes[node];
            next_rank[node] = rank + 1;
            order[rank as usize] = search.blocks[node];
            spans[search.blocks[node].index()] = (rank, rank + sizes[node]);
            parents[search.blocks[node].index()] = search.blocks[parent];
        }
        Self { order, spans, parents }
    }
}

impl DepthFirst {
    fn new(block_count: usize, successors: &Groups<BlockId>) -> Self {
        let mut search = Self {
            blocks: with_room(block_count, [BlockId::ENTRY]),
            numbers: filled(NONE, block_count),
            parents: with_room(block_count, [0]),
            postorder: with_room(block_count, []),
        };
        search.numbers[0] = 0;
        let mut stack = with_room(0, [(0, successors.of(0).iter())]);
        while let Some((node, unvisited)) = stack.last_mut() {
            // Later blocks first, so that reverse postorder follows the source.
            match unvisited.rfind(|block| search.numbers[block.index()] == NONE) {
                Some(&block) => {
                    let number = search.blocks.len() as u32;
                    search.numbers[block.index()] = number;
                    search.blocks.push(block);
                    search.parents.push(*node);
                    stack.push((number, successors.of(block.index()).iter()));
                }
                None => search.postorder.extend(stack.pop().map(|(node, _)| node)),
            }
        }
        search
    }

    fn immediate_dominators(&self, predecessors: &Groups<BlockId>) -> Vec<u32> {
        let count = self.blocks.len() as u32;
        let mut semi: Vec<u32> = (0..count).collect();
        // The least semidominator on the compressed path from each node up to its ancestor.
        let (mut least, mut ancestors, mut path) = (semi.clone(), self.parents.clone(), Vec::new());
        for node in (1..count).rev() {
            let numbers =
                predecessors.of(self.blocks[node as usize].index()).iter().map(|block| self.numbers[block.index()]);
            for from in numbers.filter(|&from| from != NONE) {
                let mut top = from as usize;
                while top as u32 > node && ancestors[top] > node {
                    path.push(top);
                    top = ancestors[top] as usize;
                }
                while let Some(below) = path.pop() {
                    (least[below], ancestors[below]) = (least[below].min(least[top]), ancestors[top]);
                    top = below;
                }
                semi[node as usize] = semi[node as usize].min(least[from as usize]);
            }
            least[node as usize] = semi[node as usize];
        }
        let mut immediate = self.parents.clone();
        for node in 1..count as usize {
            while immediate[node] > semi[node] {
                immediate[node] = immediate[immediate[node] as usize];
            }
        }
        immediate
    }
}
