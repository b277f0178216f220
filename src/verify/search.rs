//! Chooses trials until one shows a difference or the budget is spent.

use std::rc::Rc;

use fastrand::Rng;

use super::Settings;
use super::goals::{Goals, Parent, usual_fuel};
use super::inputs::Trial;
use super::pair::{Extent, Outcome, Pair};
use super::pool::Pool;
use super::program::Action;

/// The instructions run for each one in the function, within the bounds below.
const BUDGET_PER_INSTRUCTION: u64 = 2000;
const BUDGET: std::ops::RangeInclusive<u64> = 300_000..=900_000;
/// How many times the budget is spent while changed code has not run.
const PERSISTENCE: u64 = 4;

pub struct Search<'a> {
    pair: &'a Pair<'a>,
    pub changed: usize,
    pub executed: usize,
    /// The changed instructions of each version that have not run.
    is_pending: [Vec<bool>; 2],
    goals: Goals<'a>,
    rng: Rng,
    /// The instructions of the version before that have run.
    has_run: Vec<bool>,
    pool: Pool,
    has_exchanges: bool,
    budget: u64,
    spent: u64,
    spent_on_warps: u64,
}

impl<'a> Search<'a> {
    pub fn new(pair: &'a Pair<'a>, settings: Settings) -> Self {
        let size = pair.programs[0].steps.len();
        let budget = (size as u64 * BUDGET_PER_INSTRUCTION).clamp(*BUDGET.start(), *BUDGET.end());
        Self {
            pair,
            changed: pair.is_changed.iter().flatten().filter(|&&is_changed| is_changed).count(),
            executed: 0,
            is_pending: pair.is_changed.clone(),
            goals: Goals::new(&pair.programs[0]),
            rng: Rng::with_seed(settings.seed),
            has_run: vec![false; size],
            pool: Pool::new(size),
            has_exchanges: pair.programs.iter().flat_map(|one| &one.steps).any(|step| step.action == Action::Exchange),
            budget: (budget as f64 * settings.effort) as u64,
            spent: 0,
            spent_on_warps: 0,
        }
    }

    /// Returns the first difference, with the number of its trial.
    pub fn run(&mut self) -> Option<(u64, String)> {
        for number in 1.. {
            let trial = self.next_trial();
            if let Some(difference) = self.try_out(trial) {
                return Some((number, difference));
            }
            let is_covered = self.executed == self.changed;
            if self.spent >= self.budget.saturating_mul(if is_covered { 1 } else { PERSISTENCE }) {
                break;
            }
        }
        None
    }

    /// The line of the first changed instruction of the version before that has not run.
    pub fn first_unreached(&self) -> Option<usize> {
        self.is_pending[0].iter().position(|&is_pending| is_pending).map(|at| self.pair.programs[0].line(at))
    }

    fn next_trial(&mut self) -> Trial {
        let (rng, constants) = (&mut self.rng, &self.pair.constants);
        let is_urgent = !self.goals.urgent.is_empty() && (self.spent > self.budget || rng.u8(..3) != 0);
        let is_aimed = rng.u8(..8) < if is_urgent { 7 } else { 2 };
        let aimed = if is_aimed { self.goals.attempt(rng, is_urgent, constants) } else { None };
        let varied = aimed.or_else(|| self.pool.variation(rng, constants).filter(|_| rng.u8(..4) != 0));
        let mut trial = varied.unwrap_or_else(|| {
            let fuel = usual_fuel(&self.pair.programs[0]);
            Trial { control_seed: rng.u64(..), data_seed: rng.u64(..), pins: Default::default(), fuel }
        });
        trial.fuel = trial.fuel.min(self.budget.max(500));
        trial
    }

    fn try_out(&mut self, trial: Trial) -> Option<String> {
        let mut outcome = self.pair.compare(&trial, Extent::Thread);
        let executed = self.executed;
        let ran_changes = self.account(&outcome, Extent::Thread);
        if self.has_exchanges {
            // One thread can only guess at what its neighbours hold, so a whole warp has the last word.
            let share = if self.goals.urgent.is_empty() { 2 } else { 8 };
            let is_due = ran_changes && !outcome.is_out_of_fuel && share * self.spent_on_warps <= self.spent;
            if outcome.difference.is_some() || is_due {
                let warp = self.pair.compare(&trial, Extent::Warp);
                self.account(&warp, Extent::Warp);
                self.spent_on_warps += warp.cost;
                outcome.difference = warp.difference;
            }
        }
        let parent = Rc::new(Parent { trial, draws: outcome.draws, is_out_of_fuel: outcome.is_out_of_fuel });
        let clues = outcome.clues.expect("a single thread leaves clues");
        if self.goals.learn(&mut self.rng, &parent, &clues.sightings) || self.executed > executed {
            self.goals.aim_at(&self.is_pending[0], &self.has_run);
        }
        if ran_changes {
            self.pool.offer(&mut self.rng, parent, &clues, &self.pair.is_changed[0]);
        }
        outcome.difference
    }

    /// Returns whether any changed instruction ran.
    fn account(&mut self, outcome: &Outcome, extent: Extent) -> bool {
        self.spent += outcome.cost;
        outcome.coverage[0].observed().iter().for_each(|&at| self.has_run[at] = true);
        let mut ran_changes = self.changed == 0;
        for (side, coverage) in outcome.coverage.iter().enumerate() {
            for &at in coverage.observed() {
                ran_changes |= self.pair.is_changed[side][at];
                if extent == Extent::Warp || self.pair.programs[side].steps[at].action != Action::Exchange {
                    self.executed += usize::from(std::mem::take(&mut self.is_pending[side][at]));
                }
            }
        }
        ran_changes
    }
}
