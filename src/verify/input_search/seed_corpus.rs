//! The trials worth varying: those in which a fault in the changed code could have shown.

use std::rc::Rc;

use fastrand::Rng;

use super::branch_targets::{Seed, change_any_input};
use crate::verify::interpreter::inputs::Trial;
use crate::verify::interpreter::taint::{CHANGE, Taint};

pub struct SeedCorpus {
    seeds: Vec<Rc<Seed>>,
    /// Trials that were steered to code which no other had run.
    rare: Vec<Rc<Seed>>,
    /// Until the output of some trial depends on changed code, any that ran such code will do.
    has_sensitive: bool,
    /// By instruction, its outcomes in the trials kept.
    seen: Vec<u64>,
}

impl SeedCorpus {
    pub fn new(instruction_count: usize) -> Self {
        Self { seeds: Vec::new(), rare: Vec::new(), has_sensitive: false, seen: vec![0; instruction_count] }
    }

    /// Keeps a trial that ran changed code, above all if that code or a decision that depends on it went a new way.
    pub fn offer(&mut self, rng: &mut Rng, seed: Rc<Seed>, taint: &Taint, is_changed: &[bool]) {
        if taint.is_sensitive && !self.has_sensitive {
            *self = Self { has_sensitive: true, rare: std::mem::take(&mut self.rare), ..Self::new(self.seen.len()) };
        }
        if taint.is_sensitive != self.has_sensitive {
            return;
        }
        let (mut is_new, mut is_new_nearby) = (false, false);
        for (at, decision) in taint.decisions.iter().enumerate() {
            if decision.outcomes & !self.seen[at] != 0 {
                self.seen[at] |= decision.outcomes;
                is_new = true;
                is_new_nearby |= is_changed[at] || decision.dependence.origins & CHANGE != 0;
            }
        }
        if is_new_nearby || (is_new || seed.trial.pins.is_empty()) && rng.u8(..4) == 0 {
            self.seeds.push(seed);
        }
    }

    pub fn keep_rare(&mut self, seed: Rc<Seed>) {
        self.rare.push(seed);
    }

    pub fn any(&self, rng: &mut Rng) -> Option<Rc<Seed>> {
        let is_rare = self.seeds.is_empty() || !self.rare.is_empty() && rng.bool();
        rng.choice(if is_rare { &self.rare } else { &self.seeds }).cloned()
    }

    /// A kept trial with other data, and with a few inputs changed.
    pub fn variation(&self, rng: &mut Rng, constants: &[u64]) -> Option<Trial> {
        let seed = self.any(rng)?;
        let mut trial = Trial { data_seed: rng.u64(..), ..seed.trial.clone() };
        if rng.bool() {
            seed.draws.iter().filter(|draw| !draw.usage.steers).for_each(|draw| _ = trial.pins.remove(&draw.site));
        }
        (0..rng.u8(..3)).for_each(|_| change_any_input(rng, &mut trial, &seed.draws, constants));
        Some(trial)
    }
}
