//! Which variant of one function to try next. This is a hill climb from the default: flip one switch of the best
//! variant so far, so that the flips that help add up.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::switches::{Switches, each};
use crate::edit::Edit;
use crate::toolchain::{Figures, Verdict};

pub fn is_acceptable(after: &Figures, before: &Figures) -> bool {
    after.versus(before) != Verdict::Worse && !after.is_less_unrolled_than(before)
}

/// A function's edits with some switches off.
pub struct Variant {
    pub off: Switches,
    pub fired: Switches,
    pub edits: Vec<Edit>,
}

struct Trial {
    variant: Variant,
    /// The switches in which it differs from the variant that it was derived from.
    flipped: Switches,
    /// `None` until it is assembled, and if that fails.
    figures: Option<Figures>,
    /// Whether it beat the variant that it was derived from.
    helped: bool,
}

/// Names a trial within its search.
#[derive(Clone, Copy)]
pub struct TrialId(usize);

pub struct Search {
    original: Figures,
    speculative: Switches,
    /// No two have the same text.
    trials: Vec<Trial>,
    /// The trial that the next ones derive from. It may still be worse than the original.
    base: usize,
    /// Every setting that was turned into text, whether or not that was new.
    asked: FxHashSet<Switches>,
    flipped: Switches,
}

impl Search {
    pub fn new(original: Figures, speculative: Switches) -> Self {
        Self { original, speculative, trials: Vec::new(), base: 0, asked: FxHashSet::default(), flipped: 0 }
    }

    /// Starts a trial of the most promising setting whose text is new. `promise` rates the flip of a switch.
    pub fn next(
        &mut self,
        promise: impl Fn(Switches) -> u32,
        mut make: impl FnMut(Switches) -> Option<Variant>,
    ) -> Option<TrialId> {
        loop {
            let (off, flipped) = self.candidates(&promise).find(|(off, _)| !self.asked.contains(off))?;
            self.asked.insert(off);
            self.flipped |= if flipped.is_power_of_two() { flipped } else { 0 };
            let Some(variant) = make(off) else { continue };
            if !self.trials.iter().any(|trial| is_same_text(&trial.variant.edits, &variant.edits)) {
                // A variant with no edits is the original, and needs no run.
                let figures = variant.edits.is_empty().then_some(self.original);
                self.trials.push(Trial { variant, flipped, figures, helped: false });
                if figures.is_none() {
                    return Some(TrialId(self.trials.len() - 1));
                }
            }
        }
    }

    /// Settings in the order of their promise, each with the switches flipped to get it.
    fn candidates(&self, promise: impl Fn(Switches) -> u32) -> impl Iterator<Item = (Switches, Switches)> {
        let (off, fired) = self.trials.get(self.base).map_or((0, 0), |base| (base.variant.off, base.variant.fired));
        let helpful = self.trials.iter().filter(|trial| trial.helped);
        let combined = helpful.map(move |trial| (off & !trial.flipped | trial.variant.off & trial.flipped, 0));
        let mut flips: Vec<_> = each(fired | off & self.fired()).collect();
        flips.sort_by_key(|&switch| (self.flipped & switch != 0, Reverse(promise(switch))));
        let openings = [(self.speculative, 0), (0, 0)];
        openings.into_iter().chain(combined).chain(flips.into_iter().map(move |switch| (off ^ switch, switch)))
    }

    pub fn variant(&self, trial: TrialId) -> &Variant {
        &self.trials[trial.0].variant
    }

    /// Takes in the results of trials that were started together. Returns each one's flip, and whether it helped.
    pub fn record(&mut self, results: &[(TrialId, Figures)]) -> Vec<(Switches, bool)> {
        let old_best = self.rank(self.trials[self.base].figures);
        let mut lessons = Vec::new();
        for &(TrialId(index), figures) in results {
            let rank = self.rank(Some(figures));
            self.trials[index].figures = Some(figures);
            self.trials[index].helped = rank < old_best;
            lessons.push((self.trials[index].flipped, rank < old_best));
            if rank < self.rank(self.trials[self.base].figures) {
                self.base = index;
            }
        }
        lessons
    }

    /// Lower is better.
    fn rank(&self, figures: Option<Figures>) -> impl Ord + use<> {
        let key = |it: Figures| {
            (!is_acceptable(&it, &self.original), it.instructions, it.spills, Reverse(it.warps), it.in_loops, it.slow)
        };
        (figures.is_none(), figures.map(key))
    }

    fn fired(&self) -> Switches {
        self.trials.iter().fold(0, |set, trial| set | trial.variant.fired)
    }

    /// The winner's edits, and the switches that fired in some variant and are off in this one.
    pub fn finish(mut self) -> (Vec<Edit>, Switches) {
        let fired = self.fired();
        let best = (0..self.trials.len()).min_by_key(|&index| self.rank(self.trials[index].figures));
        match best.filter(|&index| self.rank(self.trials[index].figures) <= self.rank(Some(self.original))) {
            Some(index) => {
                let winner = self.trials.swap_remove(index).variant;
                (winner.edits, winner.off & fired)
            }
            None => (Vec::new(), fired),
        }
    }
}

fn is_same_text(one: &[Edit], other: &[Edit]) -> bool {
    one.iter().map(|edit| (&edit.range, &edit.text)).eq(other.iter().map(|edit| (&edit.range, &edit.text)))
}
