//! Finds the instructions that read a value, for the steps of a pattern that do not feed its root.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::ir::{BlockId, Definition, Graph, InstructionId, User, ValueId};
use crate::isa::{Opcode, Shape};

/// How many instructions with the same operand are tried.
const LIMIT: usize = 4;
/// How many users of a value are looked at, before it is quicker to list all instructions of a shape.
const SEARCHED_USERS: u32 = 24;

type Readers = SmallVec<[InstructionId; LIMIT]>;

type BySource = FxHashMap<ValueId, Readers>;

#[derive(Default)]
pub struct Siblings {
    /// The shapes that were asked for. Elsewhere they go by their index here.
    shapes: Vec<Shape>,
    /// For each, within a block or anywhere, its instructions by their first source.
    readers: FxHashMap<(u32, Option<BlockId>), BySource>,
}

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
        context.uses.retry_after_edits();
        let shape = self.index_of(shape);
        let readers = self.readers(graph, shape, (!is_read).then_some(context.block)).get(&graph.origin(source));
        readers.into_iter().flatten().copied().filter(is_usable).collect()
    }

    /// Whether [`find`](Self::find) is certain to find nothing for any source of the root.
    pub fn has_none(&mut self, context: &Context, root: InstructionId, shape: Shape, is_read: bool) -> bool {
        let (graph, shape) = (&context.graph, self.index_of(shape));
        graph.sources(root).iter().filter(|&&source| is_shared(context, source)).all(|&source| {
            let source = graph.origin(source);
            context.uses.watch_readers(source, shape);
            !self.has_reader_in(graph, source, shape, (!is_read).then_some(context.block))
        })
    }

    /// Whether a value is the first source of any instruction of the shape with this index.
    pub fn has_reader(&mut self, graph: &Graph, value: ValueId, shape: u32) -> bool {
        self.has_reader_in(graph, value, shape, None)
    }

    fn has_reader_in(&mut self, graph: &Graph, value: ValueId, shape: u32, block: Option<BlockId>) -> bool {
        may_have_user(graph, value, self.shapes[shape as usize], &mut { SEARCHED_USERS })
            && self.readers(graph, shape, block).contains_key(&value)
    }

    fn index_of(&mut self, shape: Shape) -> u32 {
        let known = self.shapes.iter().position(|&known| known == shape);
        known.unwrap_or_else(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        }) as u32
    }

    fn readers(&mut self, graph: &Graph, shape: u32, block: Option<BlockId>) -> &BySource {
        self.readers.entry((shape, block)).or_insert_with(|| readers(graph, self.shapes[shape as usize], block))
    }

    /// For when the instructions are renumbered.
    pub fn clear(&mut self) {
        self.readers.clear();
    }
}

/// Whether anything but the pattern may read a source.
fn is_shared(context: &Context, source: ValueId) -> bool {
    source != ValueId::NONE && (context.graph.origin(source) != source || !context.is_used_once(source))
}

/// False only if no instruction of the shape reads the value, or a copy of it.
fn may_have_user(graph: &Graph, value: ValueId, shape: Shape, budget: &mut u32) -> bool {
    graph.users(value).any(|user| {
        *budget = budget.saturating_sub(1);
        let User::Instruction(id) = user else { return *budget == 0 };
        let form = graph[id].form;
        *budget == 0
            || form.shape == shape
            || form.opcode == Opcode::Mov
                && graph
                    .destinations(id)
                    .iter()
                    .any(|&copy| graph.copied(copy) == value && may_have_user(graph, copy, shape, budget))
    })
}

fn readers(graph: &Graph, shape: Shape, block: Option<BlockId>) -> BySource {
    let ids = block.map_or(0..graph.function.instruction_count() as u32, |block| graph.cfg.span(block));
    let all = ids.clone().map(InstructionId).zip(&graph.function.instructions[ids.start as usize..ids.end as usize]);
    let ids = all.filter(|(id, instruction)| instruction.form.shape == shape && !graph.is_removed(*id));
    let mut found = SmallVec::<[InstructionId; 32]>::new();
    ids.for_each(|(id, _)| found.push(id));
    let mut readers = BySource::with_capacity_and_hasher(2 * found.len(), Default::default());
    for id in found {
        for &source in graph.sources(id).iter().take(1 + usize::from(graph[id].form.is_commutative)) {
            let readers = readers.entry(graph.origin(source)).or_default();
            readers.extend((readers.len() < LIMIT).then_some(id));
        }
    }
    readers
}
