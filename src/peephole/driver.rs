//! Runs the rules to a fixed point.
//!
//! The first round visits every instruction in dominator order: it finds the facts of its results, and rewrites it
//! while a rule matches. What a rule sees before its root is then final. What it asked about later code may change,
//! and so may the bounds of a loop's phis. Those go back on the worklist, and so does all that a late rewrite feeds.

use std::ops::Range;

use smallvec::SmallVec;

use super::catalog::{Action, Catalog, FormEntry};
use super::context::Context;
use super::features::{FeatureTable, Features};
use super::index::{IndexKey, RuleIndex};
use super::matcher::{MatchOutcome, Scratch};
use super::use_queries::UseQueries;
use super::worklist::{Item, Reason, Worklist};
use crate::edit::RuleId;
use crate::ir::{Graph, InstructionId, User, ValueId};
use crate::isa::Effect;

/// Each round takes linear time. Real code needs fewer than ten.
const MAX_ROUNDS: usize = 40;
/// How many single items may be visited in all rounds together, for each instruction.
const STEPS_PER_INSTRUCTION: usize = 32;
/// How many rewrites in a row one instruction may go through.
const MAX_REWRITES: usize = 200;

/// There is no fixed point within linear time.
pub struct Stalled;

/// The ids that the next rewrite will use first.
#[derive(Clone, Copy)]
struct FirstNew {
    instruction: usize,
    value: usize,
}

impl FirstNew {
    fn of(graph: &Graph) -> Self {
        Self { instruction: graph.function.instruction_count(), value: graph.chains.value_count() }
    }
}

struct Driver<'d, 'a, 't> {
    context: &'d mut Context<'a, 't>,
    catalog: &'d Catalog,
    index: &'d mut RuleIndex,
    scratch: Scratch,
    worklist: Worklist,
    /// The results of instructions that a rewrite put elsewhere than at its root.
    displaced: Vec<(ValueId, Reason)>,
    steps_left: usize,
}

/// Applies the catalog's rules until none matches. That leaves the graph committed and the analyses current.
pub fn run(context: &mut Context, catalog: &Catalog, index: &mut RuleIndex) -> Result<(), Stalled> {
    let steps_left = STEPS_PER_INSTRUCTION * (context.graph.function.instruction_count() + 100);
    let (scratch, worklist, displaced) = (Scratch::default(), Worklist::everything(), Vec::new());
    let mut driver = Driver { context, catalog, index, scratch, worklist, displaced, steps_left };
    driver.start_afresh();
    for _ in 0..MAX_ROUNDS {
        driver.context.uses.prepare_for_edits(&driver.context.graph);
        match driver.worklist.take_tail() {
            Some(rank) => driver.visit_blocks_from(rank)?,
            None => driver.visit_items()?,
        }
        if driver.context.graph.is_edited() {
            driver.commit();
        }
        if driver.worklist.is_empty() {
            return Ok(());
        }
    }
    Err(Stalled)
}

impl<'d> Driver<'d, '_, '_> {
    fn start_afresh(&mut self) {
        let Context { graph, facts, contraction, uses, features, .. } = &mut *self.context;
        *features = FeatureTable::new(graph, contraction);
        *uses = UseQueries::new(graph);
        facts.reset(graph);
        self.worklist = Worklist::everything();
    }

    /// Puts the function in order, and queues what the round's rewrites may have enabled.
    fn commit(&mut self) {
        let displaced = std::mem::take(&mut self.displaced);
        let changed_uses = std::mem::take(&mut self.context.graph.changed_uses);
        self.scratch.siblings.clear();
        if !self.context.commit() {
            return self.start_afresh();
        }
        let Context { graph, uses, .. } = &mut *self.context;
        let has_reader = |value, shape| self.scratch.siblings.has_reader(graph, value, shape);
        let outdated =
            uses.take_outdated(graph, changed_uses, has_reader).into_iter().map(|asker| (asker, Reason::Retry));
        outdated.chain(displaced).for_each(|(value, reason)| self.worklist.push_definition(graph, value, reason));
    }

    fn visit_blocks_from(&mut self, first: u32) -> Result<(), Stalled> {
        self.context.facts.restart_at(first);
        for rank in first as usize..self.context.graph.cfg.order().len() {
            let Context { graph, facts, uses, .. } = &mut *self.context;
            let block = graph.cfg.order()[rank];
            if facts.enter(graph, block) {
                facts.define_phis(graph, block, |phi, values| uses.watch_definitions(phi, &values));
                self.context.block = block;
                self.visit(self.context.graph.cfg.span(block))?;
            }
            self.context.facts.leave(&self.context.graph, block);
        }
        Ok(())
    }

    /// Visits single items, always the earliest. So a rewrite that enables an earlier one is followed at once.
    fn visit_items(&mut self) -> Result<(), Stalled> {
        while let Some((rank, item, reason)) = self.worklist.pop() {
            let Context { graph, facts, block, uses, .. } = &mut *self.context;
            *block = graph.cfg.order()[rank as usize];
            if !facts.can_run(*block) {
                continue;
            }
            self.steps_left = self.steps_left.checked_sub(1 + facts.seek(graph, *block)).ok_or(Stalled)?;
            match item {
                Item::LoopPhi((.., phi)) => {
                    let before = facts.snapshot(phi);
                    uses.watch_definitions(phi, &facts.define_loop_phi(graph, phi));
                    if facts.snapshot(phi) != before {
                        self.queue_dependents(phi);
                    }
                }
                Item::Instructions(position) => {
                    let inserted =
                        graph.predecessors_in_block(position).take_while(|&id| graph.position(id) == position);
                    let ids: SmallVec<[InstructionId; 8]> = [position].into_iter().chain(inserted).collect();
                    ids.into_iter().rev().try_for_each(|id| self.revisit(id, reason))?;
                }
                Item::Exit => unreachable!("the worklist starts its tail there"),
            }
        }
        Ok(())
    }

    fn revisit(&mut self, id: InstructionId, reason: Reason) -> Result<(), Stalled> {
        if self.context.graph.is_removed(id) {
            return Ok(());
        }
        let results = SmallVec::<[ValueId; 2]>::from_slice(self.context.graph.destinations(id));
        let snapshot = |Context { facts, features, .. }: &Context| -> SmallVec<[_; 2]> {
            results.iter().map(|&result| (facts.snapshot(result), features.of(result))).collect()
        };
        let before = snapshot(self.context);
        let is_rewritten = self.visit(id.0..id.0 + 1)?;
        if is_rewritten || reason == Reason::InputChanged || snapshot(self.context) != before {
            results.iter().filter(|&&result| result != ValueId::NONE).for_each(|&result| self.queue_dependents(result));
            let graph = &self.context.graph;
            if matches!(graph[id].form.effect, Effect::Branch | Effect::Exit) {
                self.worklist.push(graph.cfg.rank(self.context.block), Item::Exit, reason);
            }
        }
        if is_rewritten {
            let Context { graph, uses, .. } = &mut *self.context;
            uses.forget_analyses();
            let askers = std::mem::take(&mut graph.changed_uses).into_iter().flat_map(|value| uses.take_askers(value));
            let queued = askers.map(|asker| (asker, Reason::Retry)).chain(self.displaced.drain(..));
            queued.for_each(|(value, reason)| self.worklist.push_definition(graph, value, reason));
        }
        Ok(())
    }

    /// Queues all that uses a value, and the phis whose bounds rest on it.
    fn queue_dependents(&mut self, value: ValueId) {
        let Context { graph, uses, .. } = &mut *self.context;
        let (cfg, worklist) = (&graph.cfg, &mut self.worklist);
        uses.take_askers(value).into_iter().for_each(|asker| worklist.push_definition(graph, asker, Reason::Retry));
        for user in graph.users(value) {
            self.steps_left = self.steps_left.saturating_sub(1);
            match user {
                User::Instruction(id) => worklist.push_instruction(graph, id, Reason::InputChanged),
                User::Value(guarded) if !graph.chains[guarded].is_phi() => {
                    worklist.push_definition(graph, guarded, Reason::InputChanged)
                }
                User::Value(phi) => {
                    // A phi may have too many edges to search, but none that carries the value starts earlier.
                    let join = graph.chains[phi].block;
                    let earliest = cfg.rank(cfg.immediate_dominator(join)).max(cfg.rank(graph.chains[value].block));
                    worklist.push(earliest.filter(|_| earliest < cfg.rank(join)), Item::Exit, Reason::InputChanged);
                }
            }
        }
    }

    /// Defines the results of the instructions with these ids, and rewrites each and its replacements while a rule
    /// matches. Returns whether one did.
    fn visit(&mut self, mut ids: Range<u32>) -> Result<bool, Stalled> {
        let mut is_rewritten = false;
        while let Some((root, first_new)) = self.rewrite_next(&mut ids) {
            self.visit_replacement(root, first_new)?;
            is_rewritten = true;
        }
        Ok(is_rewritten)
    }

    /// Goes on after a rewrite of `root`.
    #[inline(never)]
    fn visit_replacement(&mut self, root: InstructionId, first_new: FirstNew) -> Result<(), Stalled> {
        let (mut pending, mut rewrites) = (SmallVec::<[InstructionId; 16]>::new(), 0);
        self.schedule(root, first_new, &mut pending);
        while let Some(id) = pending.pop() {
            self.context.forward_copies(id);
            if let Some((_, first_new)) = self.rewrite_next(&mut (id.0..id.0 + 1)) {
                rewrites += 1;
                self.schedule(id, first_new, &mut pending);
            }
            if rewrites > MAX_REWRITES {
                return Err(Stalled);
            }
        }
        Ok(())
    }

    /// Pushes a rewritten root and the instructions inserted at it, last first. Those inserted further back get
    /// their facts now, and their rules later.
    fn schedule(&mut self, root: InstructionId, first_new: FirstNew, pending: &mut SmallVec<[InstructionId; 16]>) {
        let Context { graph, uses, .. } = &mut *self.context;
        uses.note_redefined(graph.destinations(root));
        let (start, new) = (pending.len(), first_new.instruction..graph.function.instruction_count());
        pending.push(root);
        if !new.is_empty() {
            pending.extend(graph.predecessors_in_block(root).take_while(|id| new.contains(&id.index())));
        }
        for id in new.map(InstructionId::new).filter(|id| !pending[start..].contains(id)) {
            self.define(id);
            let Context { graph, uses, .. } = &mut *self.context;
            uses.note_redefined(graph.destinations(id));
            for &result in graph.destinations(id).iter().filter(|&&result| result != ValueId::NONE) {
                let has_older_users = result.index() < first_new.value;
                self.displaced.push((result, if has_older_users { Reason::InputChanged } else { Reason::Retry }));
            }
        }
    }

    /// Finds the facts and features of an instruction's results. Returns its key and its form's entry, if any rule
    /// may have it as its root.
    #[inline(always)]
    fn define(&mut self, id: InstructionId) -> Option<(IndexKey, &'d FormEntry)> {
        let Context { graph, facts, features, .. } = &mut *self.context;
        graph[id].unrolled(
            #[inline(always)]
            |instruction| {
                let (view, entry) = (graph.view_of(instruction), self.catalog.get(instruction.form));
                let transfer = facts.define(graph, view);
                let around = features.define(graph, facts, view, entry.features);
                let is_root =
                    !entry.candidates.is_empty() && !instruction.is_irregular && !around.near.include(Features::LOCKED);
                is_root.then(|| (IndexKey::new(instruction.form, transfer, entry, around), entry))
            },
        )
    }

    /// Takes instructions and defines them, until a rule matches at one. Applies that rule, and returns the root.
    #[inline(never)]
    fn rewrite_next(&mut self, ids: &mut Range<u32>) -> Option<(InstructionId, FirstNew)> {
        let first_new = FirstNew::of(&self.context.graph);
        for root in ids.clone().map(InstructionId) {
            if !self.context.graph.is_removed(root)
                && let Some((key, entry)) = self.define(root)
                && let Some(first) = self.index.find(key, entry, 0)
                && self.try_candidates(root, key, entry, first)
            {
                ids.start = root.0 + 1;
                return Some((root, first_new));
            }
        }
        None
    }

    #[inline(never)]
    fn try_candidates(&mut self, root: InstructionId, key: IndexKey, entry: &FormEntry, first: usize) -> bool {
        let Context { graph, uses, contraction, .. } = &mut *self.context;
        uses.asker =
            graph.destinations(root).iter().copied().find(|&result| result != ValueId::NONE).unwrap_or_default();
        if !contraction.may_rewrite(graph.position(root)) {
            uses.retry_after_edits();
            return false;
        }
        let (mark, mut next) = (uses.mark(), Some(first));
        while let Some(place) = next {
            let candidate = &entry.candidates[place];
            let outcome = match candidate.action {
                Action::Pass(pass) => (pass.run)(self.context, root, candidate.rule).into(),
                Action::Match { instance, matcher } => self.try_instance(root, candidate.rule, instance, matcher),
            };
            match outcome {
                MatchOutcome::Rewritten => {
                    self.context.uses.rewind(mark);
                    return true;
                }
                MatchOutcome::NeverMatches => self.index.rule_out(key, place),
                MatchOutcome::Failed => {}
            }
            next = self.index.find(key, entry, place + 1);
        }
        false
    }

    #[inline(always)]
    fn try_instance(&mut self, root: InstructionId, rule: RuleId, instance: usize, index: usize) -> MatchOutcome {
        let matcher = self.catalog.matcher(rule, instance, index);
        let consumed = match matcher.find(self.context, &mut self.scratch, root, &mut ()) {
            Ok(consumed) => consumed,
            Err(outcome) => return outcome,
        };
        if let Err(error) = self.catalog.try_out(rule, instance, index) {
            self.context.false_rule.get_or_insert(error);
            return MatchOutcome::Failed;
        }
        let rewrite = matcher.rewrite(self.context, &self.scratch, root, rule, &consumed);
        self.context.apply(rewrite).into()
    }
}
