//! What is left to visit, in dominator order: some single items, and then every block from some rank on.

use std::collections::BTreeMap;

use crate::analysis::phi_order;
use crate::ir::{Definition, Graph, InstructionId, ValueId};

/// In the order of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    /// A phi at the head of a loop, by its [`phi_order`].
    LoopPhi((u32, Option<u32>, Option<u8>, ValueId)),
    /// The instructions at one [position](Graph::position).
    Instructions(InstructionId),
    /// The block's branch, and what it passes to phis. All later blocks may depend on those.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// An answer that its rules got may have changed.
    Retry,
    /// Something that it is computed from has changed, so its users must be visited too.
    InputChanged,
}

pub struct Worklist {
    /// By the rank of their blocks.
    items: BTreeMap<(u32, Item), Reason>,
    /// The rank from which all blocks are to be visited.
    tail: Option<u32>,
}

impl Worklist {
    pub fn everything() -> Self {
        Self { items: BTreeMap::new(), tail: Some(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.tail.is_none()
    }

    pub fn push(&mut self, rank: Option<u32>, item: Item, reason: Reason) {
        if let Some(rank) = rank.filter(|&rank| self.tail.is_none_or(|tail| rank < tail)) {
            let queued = self.items.entry((rank, item)).or_insert(reason);
            *queued = reason.max(*queued);
        }
    }

    pub fn push_instruction(&mut self, graph: &Graph, id: InstructionId, reason: Reason) {
        self.push(graph.cfg.rank(graph.cfg.block_of(id)), Item::Instructions(graph.position(id)), reason);
    }

    /// Queues the instruction or loop phi that defines a value, if it is still there.
    pub fn push_definition(&mut self, graph: &Graph, value: ValueId, reason: Reason) {
        match graph.chains[value].definition {
            Definition::Instruction(id) => self.push_instruction(graph, id, reason),
            _ if graph.chains[value].is_phi() => {
                self.push(graph.cfg.rank(graph.chains[value].block), Item::LoopPhi(phi_order(graph, value)), reason)
            }
            _ => {}
        }
    }

    /// The earliest single item, with the rank of its block. An [`Item::Exit`] starts the tail instead.
    pub fn pop(&mut self) -> Option<(u32, Item, Reason)> {
        let ((rank, item), reason) = self.items.pop_first()?;
        if item == Item::Exit {
            self.items.clear();
            self.tail = Some(rank);
            return None;
        }
        Some((rank, item, reason))
    }

    /// The first rank of the tail, if no single item comes before it.
    pub fn take_tail(&mut self) -> Option<u32> {
        self.tail.take_if(|_| self.items.is_empty())
    }
}
