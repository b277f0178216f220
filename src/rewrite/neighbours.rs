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
    /// If so, all blocks count as the entry.
    spans_blocks: bool,
    readers: FxHashMap<(BlockId, ValueId), Readers>,
}

impl Sweep<'_, '_, '_, '_> {
    /// One whose result `is_read` must have run, and its register must still hold that. Any other is only a sign
    /// of profit, and must share the root's block.
    pub fn neighbours(&mut self, root: InstructionId, shape: Shape, source: ValueId, is_read: bool) -> Readers {
        self.outlook.note(Answer::Other);
        let known = self.neighbours.0.iter().position(|index| (index.shape, index.spans_blocks) == (shape, is_read));
        let index = known.unwrap_or_else(|| {
            self.neighbours.0.push(self.index(shape, is_read));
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
        let key = (if is_read { BlockId::ENTRY } else { self.block }, graph.origin(source));
        self.neighbours.0[index]
            .readers
            .get(&key)
            .map_or_else(Readers::new, |readers| readers.iter().copied().filter(is_usable).collect())
    }

    fn index(&self, shape: Shape, spans_blocks: bool) -> Index {
        let (graph, mut readers) = (&self.graph, FxHashMap::<_, Readers>::default());
        let alike = graph.function.instructions().filter(|(_, instruction)| instruction.form.shape == shape);
        for (id, instruction) in alike {
            let block = if spans_blocks { BlockId::ENTRY } else { graph.cfg.block_of(id) };
            let sources = graph.sources(id).iter().take(1 + usize::from(instruction.form.is_commutative));
            // The pattern reads the source too.
            let is_shared = |&&source: &&ValueId| {
                source != ValueId::NONE && (graph.chains[source].use_count > 1 || graph.origin(source) != source)
            };
            for &source in sources.filter(is_shared) {
                let readers = readers.entry((block, graph.origin(source))).or_default();
                readers.extend((readers.len() < LIMIT).then_some(id));
            }
        }
        Index { shape, spans_blocks, readers }
    }
}
