//! The trials worth varying: those in which a fault in the changed code could have shown.

use std::rc::Rc;

use fastrand::Rng;

use super::clues::{CHANGE, Clues};
use super::goals::{Parent, change_any_input};
use super::inputs::Trial;

pub struct Pool {
    parents: Vec<Rc<Parent>>,
    /// Until a telling trial turns up, any that ran changed code will do.
    has_telling: bool,
    /// By instruction, its outcomes in the trials kept.
    seen: Vec<u64>,
}

impl Pool {
    pub fn new(instruction_count: usize) -> Self {
        Self { parents: Vec::new(), has_telling: false, seen: vec![0; instruction_count] }
    }

    /// Keeps a trial that ran changed code, above all if that code or a decision that hangs on it went a new way.
    pub fn offer(&mut self, rng: &mut Rng, parent: Rc<Parent>, clues: &Clues, is_changed: &[bool]) {
        if clues.is_telling && !self.has_telling {
            *self = Self { has_telling: true, ..Self::new(self.seen.len()) };
        }
        if clues.is_telling != self.has_telling {
            return;
        }
        let (mut is_new, mut is_new_nearby) = (false, false);
        for (at, sighting) in clues.sightings.iter().enumerate() {
            if sighting.outcomes & !self.seen[at] != 0 {
                self.seen[at] |= sighting.outcomes;
                is_new = true;
                is_new_nearby |= is_changed[at] || sighting.clue.origins & CHANGE != 0;
            }
        }
        if is_new_nearby || (is_new || parent.trial.pins.is_empty()) && rng.u8(..4) == 0 {
            self.parents.push(parent);
        }
    }

    /// A kept trial with other data, and with a few inputs changed.
    pub fn variation(&self, rng: &mut Rng, constants: &[u64]) -> Option<Trial> {
        let parent = self.parents.get(rng.u32(..self.parents.len().max(1) as u32) as usize)?;
        let mut trial = Trial { data_seed: rng.u64(..), ..parent.trial.clone() };
        if rng.bool() {
            parent.draws.iter().filter(|draw| !draw.usage.steers).for_each(|draw| _ = trial.pins.remove(&draw.site));
        }
        (0..rng.u8(..3)).for_each(|_| change_any_input(rng, &mut trial, &parent.draws, constants));
        Some(trial)
    }
}
