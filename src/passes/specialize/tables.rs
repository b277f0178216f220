//! Folds loads from the small tables of sizes and strides that a version knows.
//!
//! Each word is tested where the original loads it, and a miss starts the general code from the top. So only loads
//! before the thread's first effect fold, which takes peeling the loops round them. Threads may disagree on whether
//! they get to a test, so a kernel that synchronizes has none.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::guard::leave_unless_equal;
use super::peel::peel;
use super::restart::{before_effects, may_restart};
use super::source::source_of;
use super::version::Table;
use crate::analysis::LoopForest;
use crate::edit::RuleId;
use crate::ir::{Definition, Graph, InstructionId, Operand, RegisterId, ValueId};
use crate::isa::{Modifier, Opcode};
use crate::peephole::Context;
use crate::semantics::{Word, mask};

/// How many instructions lie between a pointer and its load, at most.
const DEPTH: u32 = 8;
/// Peeling stops at this size, and after so many trips in a row in which no load folded.
const MOST_INSTRUCTIONS: usize = 4000;
const MOST_IDLE_PEELS: u32 = 3;

pub struct TableFolder<'v> {
    tables: &'v [Table],
    /// The first register of each load that a test has been put after.
    tested: FxHashSet<RegisterId>,
    idle_peels: u32,
}

/// A load before the first effect.
struct Load {
    id: InstructionId,
    table: usize,
    /// In bytes, if it is a constant.
    offset: Option<u64>,
    is_tested: bool,
}

impl<'v> TableFolder<'v> {
    pub fn new(tables: &'v [Table]) -> Self {
        Self { tables, tested: FxHashSet::default(), idle_peels: 0 }
    }

    /// Folds the loads that it can, or else peels a loop that keeps one from folding.
    pub fn run(&mut self, context: &mut Context, rule: RuleId) {
        if self.tables.is_empty() || !may_restart(&context.graph) {
            return;
        }
        let loads = self.loads(context, false);
        for (index, load) in loads.iter().enumerate().filter(|(_, load)| !load.is_tested) {
            let Some(values) = self.contents(&context.graph, load) else { continue };
            let is_repeat = loads[..index].iter().any(|earlier| is_repeated_by(&context.graph, earlier, load));
            if context.graph.begin(load.id, rule) {
                self.fold(context, load.id, &values, is_repeat);
            }
        }
        if context.graph.is_edited() {
            self.idle_peels = 0;
        } else if self.idle_peels < MOST_IDLE_PEELS && context.graph.function.instruction_count() < MOST_INSTRUCTIONS {
            self.idle_peels += 1;
            self.peel_first_loop(context, rule);
        }
    }

    fn peel_first_loop(&self, context: &mut Context, rule: RuleId) -> Option<()> {
        let loops = LoopForest::new(&context.graph.cfg);
        let loads = self.loads(context, true);
        let graph = &context.graph;
        let could_fold =
            |load: &&Load| !load.is_tested && (load.offset.is_none() || self.contents(graph, load).is_some());
        let outermost = |load: &Load| Some((load.id, loops.loops_around(graph.cfg.block_of(load.id)).last()?));
        let (load, outermost) = loads.iter().filter(could_fold).find_map(outermost)?;
        context.graph.begin(load, rule).then(|| peel(&mut context.graph, &loops, outermost))?
    }

    fn loads(&self, context: &mut Context, first_trip: bool) -> Vec<Load> {
        let candidates = before_effects(&context.graph, first_trip);
        let load = |id: InstructionId| {
            context.seek(id).then_some(())?;
            let graph = &context.graph;
            let (view, form) = (graph.view(id), graph[id].form);
            let is_plain =
                form.opcode == Opcode::Ld && form.has(Modifier::Global) && !form.has_float && !graph[id].is_guarded;
            let is_register = |result: &Operand| result.register().is_some() && matches!(result.width, 16 | 32 | 64);
            if !is_plain || !context.is_open(id) || !view.written.iter().all(is_register) || view.read.len() != 1 {
                return None;
            }
            let (table, offset) = self.address(context, view.sources[0], DEPTH)?;
            let is_tested = self.tested.contains(&view.written[0].register()?);
            Some(Load { id, table, offset: offset.map(|offset| offset.wrapping_add(view.read[0].bits)), is_tested })
        };
        candidates.into_iter().filter_map(load).collect()
    }

    /// The table that an address may be in, and its offset there if that is certain.
    fn address(&self, context: &Context, value: ValueId, depth: u32) -> Option<(usize, Option<u64>)> {
        let (graph, value, depth) = (&context.graph, context.graph.origin(value), depth.checked_sub(1)?);
        let Definition::Instruction(id) = graph.chains[value].definition else {
            let from = graph.phi_inputs(value).iter().take(2).find_map(|&input| self.address(context, input, depth));
            return from.map(|(table, _)| (table, None));
        };
        if let (Some((source, ty)), [_]) = (source_of(graph, id), graph.destinations(id)) {
            return Some((self.tables.iter().position(|table| table.pointer == source && ty.bits() == 64)?, Some(0)));
        }
        let (view, form) = (graph.view(graph.producer(value)?), graph[id].form);
        match form.opcode {
            Opcode::Cvta if form.has(Modifier::Global) => self.address(context, view.sources[0], depth),
            Opcode::Add if form.modifiers.is_empty() && !form.has_float => (0..2).find_map(|side| {
                let (table, offset) = self.address(context, view.sources[side], depth)?;
                let step = context.facts.constant(&view.read[1 - side], view.sources[1 - side]);
                Some((table, offset.zip(step).map(|(offset, step)| offset.wrapping_add(step))))
            }),
            _ => None,
        }
    }

    /// What a load puts in each of its registers.
    fn contents(&self, graph: &Graph, load: &Load) -> Option<SmallVec<[u64; 4]>> {
        let ty = *graph[load.id].form.types.last().filter(|ty| ty.bits() <= 64)?;
        let bytes = self.tables[load.table].bytes.get(usize::try_from(load.offset?).ok()?..)?;
        let mut elements = bytes.chunks_exact(ty.bits() as usize / 8);
        let element = |result: &Operand| {
            let bits = elements.next()?.iter().rev().try_fold(0, |high, &byte| Some(high << 8 | u64::from(byte?)))?;
            let bits = if ty.is_signed() { Word::new(bits, ty.bits()).signed() as u64 } else { bits };
            Some(bits & mask(result.width.into()))
        };
        graph.function.destinations(load.id).iter().map(element).collect()
    }

    fn fold(&mut self, context: &mut Context, id: InstructionId, values: &[u64], is_repeat: bool) {
        let (form, editor) = (context.graph[id].form, &mut context.graph);
        let (results, address) = (editor.function.destinations(id).to_vec(), editor.function.sources(id)[0]);
        let miss = editor.at_end().label();
        let mut code = editor.before(id);
        if !is_repeat {
            let loaded: Vec<_> = results.iter().map(|&result| code.editor.new_register(result)).collect();
            self.tested.extend(loaded[0].register());
            code.push(form, &loaded, &[address]);
            leave_unless_equal(&mut code, &loaded.into_iter().zip(values.iter().copied()).collect::<Vec<_>>(), miss);
        }
        results.iter().zip(values).for_each(|(&result, &bits)| code.copy(result, Operand::constant(bits, 64)));
        editor.delete(id);
    }
}

/// Whether `earlier` has always read the same words, and so has been tested, when `later` runs.
fn is_repeated_by(graph: &Graph, earlier: &Load, later: &Load) -> bool {
    let [first, second] = [earlier, later].map(|load| graph.cfg.block_of(load.id));
    (earlier.table, earlier.offset, graph[earlier.id].form) == (later.table, later.offset, graph[later.id].form)
        && graph.cfg.dominates(first, second)
}
