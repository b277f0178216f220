//! Chooses trials until one shows a difference or the budget is spent.

mod branch_targets;
mod directed;
mod launches;
mod seed_corpus;
mod solver;

use std::rc::Rc;

use fastrand::Rng;

use super::compare::{Extent, Outcome, Pair};
use super::interpreter::inputs::Trial;
use super::interpreter::program::Action;
use super::interpreter::values::pick;
use crate::launch::Binding;
use branch_targets::{BranchTargets, Seed, usual_fuel};
use directed::Routes;
use seed_corpus::SeedCorpus;

/// The instructions run for each one in the function, within the bounds below.
const BUDGET_PER_INSTRUCTION: u64 = 2000;
const BUDGET: std::ops::RangeInclusive<u64> = 300_000..=900_000;
/// How many times the budget is spent while changed code has not run.
const PERSISTENCE: u64 = 4;

pub struct InputSearch<'a> {
    pair: &'a Pair<'a>,
    seed: u64,
    effort: f64,
    pub changed: usize,
    pub executed: usize,
    /// The changed instructions of each version that have not run.
    is_pending: [Vec<bool>; 2],
    /// The instructions of the version before that have run.
    has_run: Vec<bool>,
    branch_targets: BranchTargets<'a>,
    routes: [Routes<'a>; 2],
    seed_corpus: SeedCorpus,
    /// A trial that the last one calls for.
    follow_up: Option<Trial>,
    changes_accesses: bool,
    rng: Rng,
    trials: u64,
    budget: u64,
    spent: u64,
    /// The parts of `spent` that went to whole warps, and to solving for routes and for overlaps.
    spent_on_warps: u64,
    spent_on_routes: u64,
    spent_on_overlaps: u64,
}

impl<'a> InputSearch<'a> {
    pub fn new(pair: &'a Pair<'a>, seed: u64, effort: f64) -> Self {
        let size = pair.programs[0].steps.len();
        let budget = (size as u64 * BUDGET_PER_INSTRUCTION).clamp(*BUDGET.start(), *BUDGET.end());
        let mut new_steps = pair.programs[1].steps.iter().zip(&pair.is_changed[1]);
        Self {
            pair,
            seed,
            effort,
            changed: pair.is_changed.iter().flatten().filter(|&&is_changed| is_changed).count(),
            executed: 0,
            is_pending: pair.is_changed.clone(),
            has_run: vec![false; size],
            branch_targets: BranchTargets::new(&pair.programs[0]),
            routes: [0, 1].map(|side| Routes::new(pair, side)),
            seed_corpus: SeedCorpus::new(size),
            follow_up: None,
            changes_accesses: new_steps.any(|(step, &is_changed)| is_changed && step.address_index().is_some()),
            rng: Rng::with_seed(seed),
            trials: 0,
            budget: (budget as f64 * effort) as u64,
            spent: 0,
            spent_on_warps: 0,
            spent_on_routes: 0,
            spent_on_overlaps: 0,
        }
    }

    /// Runs `launches`, then invented ones. Returns the first difference, with the number of its trial.
    pub fn run(&mut self, launches: &[&Binding]) -> Option<(u64, String)> {
        for binding in launches {
            self.trials += 1;
            let (pair, seed, effort) = (self.pair, self.seed, self.effort);
            let account = |outcome: &Outcome| _ = self.note_coverage(outcome, Extent::Warp);
            if let Some(difference) = launches::run(pair, binding, seed, effort, account) {
                return Some((self.trials, difference));
            }
        }
        loop {
            self.trials += 1;
            let directed = self.follow_up.is_none().then(|| self.directed_trial()).flatten();
            let is_directed = directed.is_some();
            let trial = directed.or_else(|| self.follow_up.take()).unwrap_or_else(|| self.next_trial());
            if let Some(difference) = self.try_out(trial, is_directed) {
                return Some((self.trials, difference));
            }
            let is_covered = self.executed == self.changed;
            if self.spent >= self.budget.saturating_mul(if is_covered { 1 } else { PERSISTENCE }) {
                return None;
            }
        }
    }

    /// The line of the first changed instruction of a version that has not run.
    pub fn first_unreached(&self, side: usize) -> Option<usize> {
        self.is_pending[side].iter().position(|&is_pending| is_pending).map(|at| self.pair.programs[side].line(at))
    }

    fn fresh_trial(&mut self) -> Trial {
        Trial::new(self.rng.u64(..), self.rng.u64(..), usual_fuel(&self.pair.programs[0]))
    }

    /// A trial that is steered to a changed instruction, best to one that has not run, if such trials are due.
    fn directed_trial(&mut self) -> Option<Trial> {
        let is_covered = self.executed == self.changed;
        if self.spent_on_routes * if is_covered { 12 } else { 3 } >= self.spent {
            return None;
        }
        let marks = if is_covered { &self.pair.is_changed } else { &self.is_pending };
        let targets = marks
            .iter()
            .enumerate()
            .flat_map(|(side, marks)| (0..marks.len()).filter(|&at| marks[at]).map(move |at| (side, at)));
        let (side, target) = self.rng.choice(targets.collect::<Vec<_>>())?;
        let seed = self.seed_corpus.any(&mut self.rng).filter(|_| !is_covered && self.rng.bool());
        let mut trial = seed.map_or_else(|| self.fresh_trial(), |seed| seed.trial_with_fixed_memory());
        let cost = self.routes[side].steer(&mut self.rng, &mut trial, target);
        trial.fuel = (trial.fuel * pick(&mut self.rng, &[1, 1, 4])).min(self.budget.max(500));
        self.spent += cost;
        self.spent_on_routes += cost;
        Some(trial)
    }

    fn next_trial(&mut self) -> Trial {
        let (rng, constants) = (&mut self.rng, &self.pair.constants);
        let is_urgent = !self.branch_targets.urgent.is_empty() && (self.spent > self.budget || rng.u8(..3) != 0);
        let is_aimed = rng.u8(..8) < if is_urgent { 7 } else { 2 };
        let aimed = if is_aimed { self.branch_targets.attempt(rng, is_urgent, constants) } else { None };
        let varied = aimed.or_else(|| self.seed_corpus.variation(rng, constants).filter(|_| rng.u8(..4) != 0));
        let mut trial = varied.unwrap_or_else(|| self.fresh_trial());
        trial.fuel = trial.fuel.min(self.budget.max(500));
        if self.changes_accesses && !is_aimed && self.rng.u8(..6) == 0 {
            (trial.skew, trial.must_be_aligned) = (1 << self.rng.u32(..5), true);
        }
        trial
    }

    fn try_out(&mut self, trial: Trial, is_directed: bool) -> Option<String> {
        let mut outcome = self.pair.compare(&trial, Extent::Thread);
        let executed = self.executed;
        self.spent += outcome.cost;
        self.spent_on_routes += if is_directed { outcome.cost } else { 0 };
        let ran_changes = self.note_coverage(&outcome, Extent::Thread);
        let seed = Rc::new(Seed { trial, draws: outcome.draws, is_out_of_fuel: outcome.is_out_of_fuel });
        let share = if self.branch_targets.urgent.is_empty() { 2 } else { 8 };
        let is_warp_due = (self.pair.has_exchanges || self.pair.may_regroup)
            && ran_changes
            && !outcome.is_out_of_fuel
            && (share * self.spent_on_warps <= self.spent || is_directed && self.executed > executed);
        if outcome.difference.is_some() && self.pair.has_exchanges {
            // One thread can only guess at what its neighbours hold, so a whole warp decides. If that shows nothing,
            // all lanes get this thread's inputs.
            outcome.difference = self.try_warp(&seed.trial).or_else(|| self.try_warp(&seed.trial_with_fixed_sites()));
        } else if outcome.difference.is_none() && is_warp_due {
            outcome.difference = self.try_warp(&seed.trial);
        }
        if seed.trial.must_be_aligned {
            return outcome.difference;
        }
        if !outcome.moved_accesses.is_empty() && 4 * self.spent_on_overlaps <= self.spent {
            let mut trial = seed.trial.clone();
            let cost = directed::make_overlap(&mut self.rng, self.pair, &mut trial, &outcome.moved_accesses);
            self.spent += cost;
            self.spent_on_overlaps += cost + outcome.cost;
            self.follow_up = trial.must_be_aligned.then_some(trial);
        }
        let taint = outcome.taint.expect("a single thread tracks taint");
        if self.branch_targets.learn(&mut self.rng, &seed, &taint.decisions) || self.executed > executed {
            self.branch_targets.aim_at(&self.is_pending[0], &self.has_run);
        }
        if is_directed && self.executed > executed {
            self.seed_corpus.keep_rare(seed);
        } else if ran_changes {
            self.seed_corpus.offer(&mut self.rng, seed, &taint, &self.pair.is_changed[0]);
        }
        outcome.difference
    }

    fn try_warp(&mut self, trial: &Trial) -> Option<String> {
        let outcome = self.pair.compare(trial, Extent::Warp);
        self.note_coverage(&outcome, Extent::Warp);
        self.spent += outcome.cost;
        self.spent_on_warps += outcome.cost;
        outcome.difference
    }

    /// Returns whether any changed instruction ran.
    fn note_coverage(&mut self, outcome: &Outcome, extent: Extent) -> bool {
        outcome.observed[0].iter().for_each(|&at| self.has_run[at] = true);
        let mut ran_changes = self.changed == 0;
        for (side, observed) in outcome.observed.iter().enumerate() {
            for &at in observed {
                ran_changes |= self.pair.is_changed[side][at];
                if extent == Extent::Warp || self.pair.programs[side].steps[at].action != Action::Exchange {
                    self.executed += usize::from(std::mem::take(&mut self.is_pending[side][at]));
                }
            }
        }
        ran_changes
    }
}
