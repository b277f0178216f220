//! Finds the instructions that read a value, for the steps of a pattern that do not feed its root.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::outlook::Answer;
use super::sweep::Sweep;
use crate::ir::{BlockId, Definition, InstructionId, ValueId};
use crate::isa::Shape;

/// How many instructions with the same operand are tried.
const LIMIT: usize = 4;

type Readers = SmallVec<[InstructionId; LIMIT]>;

/// An index for each kind of neighbour that was asked for.
#[derive(Default)]
pub struct Neighbours(Vec<Index>);

/// The instructions of one shape by their first source.
struct Index {
    shape: Shape,
    /// `None` for the whole function.
    block: Option<BlockId>,
    readers: FxHashMap<ValueId, Readers>,
}

impl Sweep<'_, '_, '_, '_> {
    /// One whose result `is_read` must have run, and its register must still hold that. Any other is only a sign
    /// of profit, and must share the root's block.
    pub fn neighbours(&mut self, root: InstructionId, shape: Shape, source: ValueId, is_read: bool) -> Readers {
        // The pattern reads the source too.
        if source == ValueId::NONE
            || self.graph.origin(source) == source && self.outlook.is_used_once(&self.graph, source)
        {
            return Readers::new();
        }
        self.outlook.note(Answer::Other);
        let block = (!is_read).then_some(self.block);
        self.neighbours.0.retain(|index| index.block.is_none_or(|block| block == self.block));
        let known = self.neighbours.0.iter().position(|index| (index.shape, index.block) == (shape, block));
        let index = known.unwrap_or_else(|| {
            self.neighbours.0.push(self.index(shape, block));
            self.neighbours.0.len() - 1
        });
        let graph = &self.graph;
        let is_usable = |&id: &InstructionId| {
            let (result, block) = (graph.destinations(id)[0], graph.cfg.block_of(id));
            let has_run = if block == self.block {
                graph[id].span.start < graph[root].span.start
            } else {
                graph.cfg.dominates(block, self.block)
            };
            id != root
                && !graph.is_removed(id)
                && graph.chains[result].definition == Definition::Instruction(id)
                && self.is_open(id)
                && self.has_run(id, root)
                && (!is_read || has_run && self.is_at_hand(result, root))
        };

        self.neighbours.0[index]
            .readers
            .get(&graph.origin(source))
            .map_or_else(Readers::new, |readers| readers.iter().copied().filter(is_usable).collect())
    }

    fn index(&self, shape: Shape, block: Option<BlockId>) -> Index {
        let (graph, mut readers) = (&self.graph, FxHashMap::<_, Readers>::default());
        let ids = block.map_or(0..graph.function.instruction_count() as u32, |block| graph.cfg.span(block));
        for id in ids.map(InstructionId).filter(|&id| graph[id].form.shape == shape) {
            for &source in graph.sources(id).iter().take(1 + usize::from(graph[id].form.is_commutative)) {
                let readers = readers.entry(graph.origin(source)).or_default();
                readers.extend((readers.len() < LIMIT).then_some(id));
            }
        }
        Index { shape, block, readers }
    }
}
