//! The natural loops of a function, and how they nest. A cycle with several entries is no loop here.

use crate::ir::{BlockId, Cfg, filled};

/// Inner loops have lower numbers than those around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);

struct Loop {
    header: BlockId,
    parent: Option<LoopId>,
}

pub struct LoopForest {
    loops: Vec<Loop>,
    /// By block.
    innermost: Vec<Option<LoopId>>,
}

impl LoopForest {
    /// Walks back from the latches of each header, inner ones first, and steps over the loops that it has found.
    pub fn new(cfg: &Cfg) -> Self {
        let mut forest = Self { loops: Vec::new(), innermost: filled(None, cfg.block_count()) };
        // A union-find of the outermost loop found so far around each loop.
        let mut outermost: Vec<LoopId> = Vec::new();
        for &header in cfg.order().iter().rev() {
            let mut pending: Vec<_> = cfg.latches(header).filter(|&latch| cfg.dominates(header, latch)).collect();
            if pending.is_empty() {
                continue;
            }
            let id = LoopId(forest.loops.len() as u32);
            forest.loops.push(Loop { header, parent: None });
            forest.innermost[header.index()] = Some(id);
            outermost.push(id);
            while let Some(block) = pending.pop() {
                let entered = match forest.innermost[block.index()].map(|inner| find(&mut outermost, inner)) {
                    Some(found) if found == id => continue,
                    Some(inner) => {
                        (outermost[inner.index()], forest.loops[inner.index()].parent) = (id, Some(id));
                        forest.header(inner)
                    }
                    None => {
                        forest.innermost[block.index()] = Some(id);
                        block
                    }
                };
                pending.extend(cfg.predecessors(entered).iter().filter(|&&from| cfg.rank(from).is_some()));
            }
        }
        forest
    }

    pub fn header(&self, id: LoopId) -> BlockId {
        self.loops[id.index()].header
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block.index()], |inner| self.loops[inner.index()].parent)
    }
}

impl LoopId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

fn find(outermost: &mut [LoopId], mut id: LoopId) -> LoopId {
    while outermost[id.index()] != id {
        outermost[id.index()] = outermost[outermost[id.index()].index()];
        id = outermost[id.index()];
    }
    id
}
