//! Finds the instructions that read a value, for the steps of a pattern that do not feed its root.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::ir::{BlockId, Definition, Graph, InstructionId, ValueId};
use crate::isa::Shape;

/// How many instructions with the same operand are tried.
const LIMIT: usize = 4;

type Readers = SmallVec<[InstructionId; LIMIT]>;

/// For each shape that was asked for, within a block or anywhere, its instructions by their first source.
#[derive(Default)]
pub struct Siblings(FxHashMap<(Shape, Option<BlockId>), FxHashMap<ValueId, Readers>>);

impl Siblings {
    /// One whose result `is_read` must have run, and its register must still hold that. Any other is only a sign
    /// of profit, and must share the root's block.
    pub fn find(
        &mut self,
        context: &Context,
        root: InstructionId,
        shape: Shape,
        source: ValueId,
        is_read: bool,
    ) -> Readers {
        let graph = &context.graph;
        if !is_shared(context, source) {
            return Readers::new();
        }
        let is_usable = |&id: &InstructionId| {
            let (result, block) = (graph.destinations(id)[0], graph.cfg.block_of(id));
            let has_run = if block == context.block {
                graph.position(id) < graph.position(root)
            } else {
                graph.cfg.dominates(block, context.block)
            };
            id != root
                && graph.chains[result].definition == Definition::Instruction(id)
                && context.is_open(id)
                && context.has_run(id, root)
                && (!is_read || has_run && context.is_at_hand(result, root))
        };
        let readers = self.readers(context, shape, is_read).get(&graph.origin(source));
        readers.into_iter().flatten().copied().filter(is_usable).collect()
    }

    /// Whether [`find`](Self::find) is certain to find nothing for any source of the root.
    pub fn has_none(&mut self, context: &Context, root: InstructionId, shape: Shape, is_read: bool) -> bool {
        let graph = &context.graph;
        let mut shared = graph.sources(root).iter().filter(|&&source| is_shared(context, source));
        !shared.any(|&source| self.readers(context, shape, is_read).contains_key(&graph.origin(source)))
    }

    fn readers(&mut self, context: &Context, shape: Shape, is_read: bool) -> &FxHashMap<ValueId, Readers> {
        context.uses.retry_after_edits();
        let block = (!is_read).then_some(context.block);
        self.0.entry((shape, block)).or_insert_with(|| readers(&context.graph, shape, block))
    }

    /// For when the instructions are renumbered.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// Whether anything but the pattern may read a source.
fn is_shared(context: &Context, source: ValueId) -> bool {
    source != ValueId::NONE && (context.graph.origin(source) != source || !context.is_used_once(source))
}

fn readers(graph: &Graph, shape: Shape, block: Option<BlockId>) -> FxHashMap<ValueId, Readers> {
    let mut readers = FxHashMap::<_, Readers>::default();
    let ids = block.map_or(0..graph.function.instruction_count() as u32, |block| graph.cfg.span(block));
    for id in ids.map(InstructionId).filter(|&id| graph[id].form.shape == shape && !graph.is_removed(id)) {
        for &source in graph.sources(id).iter().take(1 + usize::from(graph[id].form.is_commutative)) {
            let readers = readers.entry(graph.origin(source)).or_default();
            readers.extend((readers.len() < LIMIT).then_some(id));
        }
    }
    readers
}
