//! The comparisons and branches that have not yet had every outcome, and mutations of trials that may give them one.

use std::rc::Rc;

use fastrand::Rng;
use smallvec::SmallVec;

use crate::isa::Opcode;
use crate::verify::interpreter::inputs::{Draw, Site, Trial};
use crate::verify::interpreter::program::{Action, Program, Step};
use crate::verify::interpreter::taint::{CHANGE, Decision, Dependence, outcome};
use crate::verify::interpreter::values::{any_value, pick};

/// A trial that has been run.
pub struct Seed {
    pub trial: Trial,
    pub draws: Vec<Draw>,
    pub is_out_of_fuel: bool,
}

impl Seed {
    /// The trial, with what its pinned sites gave fixed by address, so that it holds for the version after too.
    pub fn trial_with_fixed_memory(&self) -> Trial {
        let mut trial = self.trial.clone();
        let pinned = self.draws.iter().filter(|draw| self.trial.pins.contains_key(&draw.site));
        pinned.filter_map(|draw| Some((draw.key?, draw.value))).for_each(|(key, value)| trial.pin_memory(key, value));
        trial
    }

    /// The trial, with each load giving all threads what it first gave this one.
    pub fn trial_with_fixed_sites(&self) -> Trial {
        let mut trial = self.trial.clone();
        self.draws.iter().for_each(|draw| trial.pin(draw, draw.value.bits));
        trial
    }
}

/// A trial that reaches a decision.
#[derive(Clone)]
struct Reach {
    seed: Rc<Seed>,
    dependence: Dependence,
}

pub struct BranchTargets<'a> {
    program: &'a Program<'a>,
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// By instruction, like the next three.
    seen: Vec<u64>,
    possible: Vec<u64>,
    reaches: Vec<Option<Reach>>,
    attempts: Vec<u32>,
    /// The decisions that stand before changed code that has not run.
    pub urgent: Vec<usize>,
    /// All that have been reached.
    reached: Vec<usize>,
}

impl<'a> BranchTargets<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let count = program.steps.len();
        Self {
            program,
            predecessors: program.predecessors(),
            seen: vec![0; count],
            possible: program.steps.iter().map(possible_outcomes).collect(),
            reaches: vec![None; count],
            attempts: vec![0; count],
            urgent: Vec::new(),
            reached: Vec::new(),
        }
    }

    /// Takes in a run, and returns whether a decision went a new way.
    pub fn learn(&mut self, rng: &mut Rng, seed: &Rc<Seed>, decisions: &[Decision]) -> bool {
        let mut is_new = false;
        for (at, decision) in decisions.iter().enumerate().filter(|(_, decision)| decision.outcomes != 0) {
            is_new |= decision.outcomes & !self.seen[at] & self.possible[at] != 0;
            self.seen[at] |= decision.outcomes;
            if self.possible[at] == 0 {
                continue;
            }
            let gap = |dependence: Dependence| dependence.compared[0].abs_diff(dependence.compared[1]);
            // The trial whose compared numbers are closer is the better start, but may be a dead end.
            let is_better = self.reaches[at].as_ref().is_none_or(|old| {
                (seed.is_out_of_fuel, gap(decision.dependence)) < (old.seed.is_out_of_fuel, gap(old.dependence))
                    || rng.u8(..6) == 0
            });
            if is_better
                && self.reaches[at].replace(Reach { seed: seed.clone(), dependence: decision.dependence }).is_none()
            {
                self.reached.push(at);
            }
        }
        is_new
    }

    /// Finds the decisions from which `is_pending` instructions can be reached through code that `has_run` not.
    pub fn aim_at(&mut self, is_pending: &[bool], has_run: &[bool]) {
        let mut is_visited = is_pending.to_vec();
        let mut stack: Vec<_> = (0..is_pending.len()).filter(|&at| is_pending[at]).collect();
        self.urgent.clear();
        while let Some(at) = stack.pop() {
            if self.reaches[at].is_some() && self.is_undecided(at, has_run) {
                self.urgent.push(at);
            }
            if !has_run[at] {
                let predecessors = self.predecessors[at].iter();
                stack.extend(predecessors.filter(|&&before| !std::mem::replace(&mut is_visited[before], true)));
            }
        }
    }

    /// An outcome does not count if its runs ended before anything was compared.
    fn is_undecided(&self, at: usize, has_run: &[bool]) -> bool {
        let step = &self.program.steps[at];
        let is_frontier = self.predecessors[at].iter().any(|&before| has_run[before]);
        let has_open_way = is_frontier
            && self.program.successors(at).any(|next| !has_run[next] && self.program.steps[next].guard.is_none());
        (has_open_way || self.possible[at] & !self.seen[at] != 0)
            && (step.guard.is_some() || step.action == Action::Branch)
    }

    /// A trial that may turn the decision tried least so far, among a few.
    pub fn attempt(&mut self, rng: &mut Rng, is_urgent: bool, constants: &[u64]) -> Option<Trial> {
        self.reached.retain(|&at| self.possible[at] & !self.seen[at] != 0);
        let candidates = if is_urgent && !self.urgent.is_empty() { &self.urgent } else { &self.reached };
        let sample = (0..candidates.len().min(3)).map(|_| pick(rng, candidates));
        let at = sample.min_by_key(|&at| self.attempts[at])?;
        self.attempts[at] += 1;
        let Reach { seed, dependence } = self.reaches[at].as_ref()?;
        let mut trial = seed.trial.clone();
        if seed.is_out_of_fuel {
            // No input shortens a loop with a fixed count.
            if dependence.origins & !CHANGE == 0 || rng.u8(..48) == 0 {
                trial.fuel *= 4;
                return Some(trial);
            }
            trial.fuel = trial.fuel.min(usual_fuel(self.program));
        }
        let mut causes: Vec<_> =
            seed.draws.iter().filter(|draw| draw.origin & dependence.origins != 0).copied().collect();
        // A bounds check is more often turned by changing the bound than the thread index.
        if rng.bool() && causes.last().is_some_and(|draw| !matches!(draw.site, Site::Geometry(_))) {
            causes.retain(|draw| !matches!(draw.site, Site::Geometry(_)));
        }
        for _ in 0..pick(rng, &[1, 1, 1, 2, 3]) {
            if causes.is_empty() || rng.u8(..8) == 0 {
                change_any_input(rng, &mut trial, &seed.draws, constants);
            } else {
                let draw = pick(rng, &causes);
                trial.pin(&draw, closer_value(rng, draw, *dependence, constants));
            }
        }
        Some(trial)
    }
}

/// Enough for a few trips around each loop.
pub fn usual_fuel(program: &Program) -> u64 {
    3 * program.steps.len() as u64 + 500
}

fn possible_outcomes(step: &Step) -> u64 {
    let of_guard = if step.guard.is_some() { outcome::SKIPPED | outcome::RUN } else { 0 };
    of_guard
        | match step.form.opcode {
            Opcode::Brx => (0..step.targets.len() as u64).fold(0, |cases, index| cases | outcome::case(index)),
            Opcode::Setp => outcome::FALSE | outcome::TRUE | outcome::EQUAL,
            _ if step.action == Action::Compute && step.widths.first() == Some(&1) => outcome::FALSE | outcome::TRUE,
            _ => 0,
        }
}

/// A value for an input that may close the gap between the two compared numbers, if they follow it in proportion.
fn closer_value(rng: &mut Rng, draw: Draw, dependence: Dependence, constants: &[u64]) -> u64 {
    let ([a, b], old) = (dependence.compared, draw.value.word().signed());
    let gap = pick(rng, &[a.wrapping_sub(b), b.wrapping_sub(a)]);
    let nudge = pick(rng, &[0, 0, 1, -1]);
    let bit = 1 << rng.u32(..draw.value.width);
    let value = match rng.u8(..15) {
        0..=2 => old.wrapping_add(gap).wrapping_add(nudge),
        3 => old.wrapping_add(gap.wrapping_add(nudge) << rng.u32(..11)),
        4 => old.wrapping_add(gap >> rng.u32(..9)).wrapping_add(nudge),
        5 => pick(rng, &[a, b]).wrapping_add(nudge),
        6 => old ^ pick(rng, &[a ^ b, bit]),
        7 => pick(rng, &[old << 1, old << 3, old >> 1, old >> 3]),
        8 => rng.i64(0..5),
        9 => rng.i64(1 << 16..1 << 17) >> rng.u32(..16),
        10 | 11 => {
            let (has, wants) = pick(rng, &[(a, b), (b, a)]);
            (i128::from(old) * i128::from(wants.wrapping_add(nudge))).checked_div(has.into()).unwrap_or(1) as i64
        }
        _ => return any_value(rng, draw.usage, draw.value.width, constants),
    };
    value as u64
}

/// Gives another value to an input, most often to one that steers.
pub fn change_any_input(rng: &mut Rng, trial: &mut Trial, draws: &[Draw], constants: &[u64]) {
    let sample = [(); 4].map(|()| pick(rng, draws));
    let draw = sample.into_iter().find(|draw| draw.usage.steers).unwrap_or(sample[0]);
    let draw = if rng.u8(..4) == 0 { sample[3] } else { draw };
    trial.pin(&draw, any_value(rng, draw.usage, draw.value.width, constants));
}
