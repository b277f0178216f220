//! Unpacks low-bit weights several at a time.
//!
//! A value that depends on at most four adjacent bits of a word is a table with those bits as its index, whatever
//! code computes it. `prmt` looks up four bytes at once, and small integers become halves without a conversion.
//!
//! | File | Job |
//! |---|---|
//! | `roots` | Which instructions gather such values into a word |
//! | `recipe` | The new code, with its shared steps and its cost |
//! | `field` | Finds the field that a value depends on, and tabulates the value with the shared semantics |

mod field;
mod recipe;
mod roots;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Pass;
use crate::edit::RuleId;
use crate::ir::{Definition, Graph, InstructionId, ValueId, gathered};
use crate::isa::{Effect, Opcode};
use crate::peephole::Context;
use field::Fields;
use recipe::Recipe;
use roots::Root;

pub const TABLE: Pass = Pass { name: "bits/table", run };

fn run(context: &mut Context, rule: RuleId) {
    let graph = &context.graph;
    let candidates = graph.function.instructions().filter(|&(id, it)| roots::is_candidate(context, id, it));
    let candidates = gathered(0, candidates.map(|(id, _)| id));
    let blocks: Vec<_> = candidates.chunk_by(|&a, &b| graph.cfg.block_of(a) == graph.cfg.block_of(b)).collect();
    let groups: Vec<_> = blocks.into_iter().flat_map(|candidates| groups_among(context, candidates)).collect();
    let rewrites: Vec<_> = groups.iter().filter_map(|group| Rewrite::of(&context.graph, group)).collect();
    // One group may come to read a load that only another used.
    let read: FxHashSet<_> = rewrites.iter().flat_map(|rewrite| rewrite.recipe.values_read()).collect();
    for Rewrite { recipe, mut loads, first } in rewrites {
        loads.retain(|&load| !context.graph.destinations(load).iter().any(|result| read.contains(result)));
        if context.graph.begin(first, rule) {
            recipe.emit(&mut context.graph);
            loads.into_iter().for_each(|load| context.graph.delete(load));
        }
    }
}

/// The roots of one block, in order, and grouped by the word that they unpack.
fn groups_among(context: &mut Context, candidates: &[InstructionId]) -> Vec<Vec<Root>> {
    if !context.seek(candidates[0]) {
        return Vec::new();
    }
    let mut fields = Fields::new(context);
    // From the end, so that a tree is met at its top.
    let roots: Vec<_> = candidates.iter().rev().filter_map(|&id| Root::at(&mut fields, id)).collect();
    let (mut groups, mut places) = (Vec::<Vec<Root>>::new(), FxHashMap::default());
    for root in roots.into_iter().rev() {
        let place = *places.entry(root.bytes[0].0.source.value).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(root);
    }
    groups
}

struct Rewrite {
    first: InstructionId,
    recipe: Recipe,
    /// The loads from tables that are no longer needed.
    loads: Vec<InstructionId>,
}

impl Rewrite {
    /// `None` unless the new code is clearly shorter. ptxas merges up to a quarter of a tree's selects.
    fn of(graph: &Graph, group: &[Root]) -> Option<Self> {
        let mut recipe = Recipe::new(graph.function.platform);
        group.iter().for_each(|root| recipe.add(graph, root));
        let dying = dying(graph, group, &recipe);
        let saved: u32 = distinct(graph, &dying).map(|id| cost(graph, id)).sum();
        let loads = dying.into_iter().filter(|&id| graph[id].form.effect == Effect::Load).collect();
        (3 * saved > 4 * recipe.cost()?).then_some(Self { first: group[0].id, recipe, loads })
    }
}

/// The roots, and what only they need.
fn dying(graph: &Graph, group: &[Root], recipe: &Recipe) -> Vec<InstructionId> {
    let mut dying: Vec<_> = group.iter().map(|root| root.id).collect();
    let mut seen: FxHashSet<_> = dying.iter().copied().collect();
    let (mut lost_uses, mut next) = (FxHashMap::<ValueId, u32>::default(), 0);
    while let Some(&id) = dying.get(next) {
        next += 1;
        for &value in graph.sources(id).iter().filter(|&&value| value != ValueId::NONE && !recipe.reads(value)) {
            *lost_uses.entry(value).or_default() += 1;
            let Definition::Instruction(producer) = graph.chains[value].definition else { continue };
            let is_unused = |&result: &ValueId| {
                result == ValueId::NONE || graph.chains[result].use_count == lost_uses.get(&result).map_or(0, |&n| n)
            };
            let may_go =
                graph.producer(value).is_some() || group.iter().any(|root| root.loads().any(|it| it == producer));
            if may_go && graph.destinations(producer).iter().all(is_unused) && seen.insert(producer) {
                dying.push(producer);
            }
        }
    }
    dying
}

/// Those of the instructions that are left once ptxas has merged the equal ones.
fn distinct(graph: &Graph, ids: &[InstructionId]) -> impl Iterator<Item = InstructionId> {
    let (mut firsts, mut leaders) = (FxHashMap::default(), FxHashMap::<ValueId, ValueId>::default());
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.into_iter().filter(move |&id| {
        let view = graph.view(id);
        let leader = |&value: &ValueId| leaders.get(&graph.origin(value)).copied().unwrap_or(graph.origin(value));
        let sources: Vec<_> = view.sources.iter().map(leader).zip(view.read.iter().map(|it| it.bits)).collect();
        let first = *firsts.entry((view.instruction.form.id, sources)).or_insert(id);
        leaders.extend(view.results.iter().copied().zip(graph.destinations(first).iter().copied()));
        leaders.remove(&ValueId::NONE);
        first == id
    })
}

/// About how many machine instructions ptxas spends on one.
fn cost(graph: &Graph, id: InstructionId) -> u32 {
    let (form, sources) = (graph[id].form, graph.sources(id));
    let follows = |opcodes: &[Opcode]| {
        let mut producers = sources.iter().filter_map(|&source| graph.producer(source));
        producers.any(|id| opcodes.contains(&graph[id].form.opcode))
    };
    match form.opcode {
        // These merge with a shift, and a constant's address with its load.
        Opcode::Or | Opcode::Add => u32::from(!follows(&[Opcode::Shl, Opcode::Shr]) && form.types[0].bits() < 64),
        Opcode::Mov => u32::from(sources.len() > 1),
        Opcode::Cvt => u32::from(form.has_float),
        Opcode::Setp => u32::from(!follows(&[Opcode::And])),
        _ => 1,
    }
}
