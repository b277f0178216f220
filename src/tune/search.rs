//! Which variant of one function to try next. This is a hill climb from the default: flip one switch of the best
//! variant so far, so that the flips that help add up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::switches::{RuleSet, Switch, SwitchKind};
use crate::cuda::{CostChange, KernelStats};
use crate::edit::Edit;

pub fn is_acceptable(after: &KernelStats, before: &KernelStats) -> bool {
    let is_comparable = after.is_launched || !before.is_launched;
    is_comparable && after.versus(before) != CostChange::Worse
}

/// A function's edits with some rules off.
pub struct Variant<'s> {
    pub off: RuleSet,
    /// How often the rules of each switch fired.
    pub fired: BTreeMap<&'s Switch, usize>,
    pub edits: Vec<Edit>,
}

struct Trial<'s> {
    variant: Variant<'s>,
    /// What sets it apart from the variant that it was derived from.
    flip: Option<&'s Switch>,
    /// `None` until it is assembled, and if that fails.
    stats: Option<KernelStats>,
    /// Whether its flip beat the best variant so far.
    helped: bool,
}

/// Names a trial within its search.
#[derive(Clone, Copy)]
pub struct TrialId(usize);

pub struct HillClimb<'s> {
    original: KernelStats,
    speculative: &'s RuleSet,
    /// No two have the same text, and none that of the original.
    trials: Vec<Trial<'s>>,
    /// Every setting that was turned into text, whether or not that was new.
    asked: FxHashSet<RuleSet>,
    /// The switches that fired in any variant, and how often at most.
    fired: BTreeMap<&'s Switch, usize>,
}

impl<'s> HillClimb<'s> {
    pub fn new(original: KernelStats, speculative: &'s RuleSet) -> Self {
        Self { original, speculative, trials: Vec::new(), asked: FxHashSet::default(), fired: BTreeMap::new() }
    }

    /// Starts a trial of the most promising setting whose text is new. `promise` rates the flip of a switch.
    pub fn next(
        &mut self,
        promise: impl Fn(&Switch) -> u32,
        mut make: impl FnMut(RuleSet) -> Option<Variant<'s>>,
    ) -> Option<TrialId> {
        loop {
            let (off, flip) = self.candidates(&promise).find(|(off, _)| !self.asked.contains(off))?;
            self.asked.insert(off.clone());
            let Some(variant) = make(off).filter(|variant| self.is_new(&variant.edits)) else { continue };
            for (&switch, &count) in &variant.fired {
                self.fired.entry(switch).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
            self.trials.push(Trial { variant, flip, stats: None, helped: false });
            return Some(TrialId(self.trials.len() - 1));
        }
    }

    fn is_new(&self, edits: &[Edit]) -> bool {
        fn text(edits: &[Edit]) -> impl Iterator<Item = impl PartialEq> {
            edits.iter().map(|edit| (&edit.range, &edit.text))
        }
        !edits.is_empty() && !self.trials.iter().any(|trial| text(&trial.variant.edits).eq(text(edits)))
    }

    /// Settings in the order of their promise, each with the switch that was flipped to get it.
    fn candidates(&self, promise: &impl Fn(&Switch) -> u32) -> impl Iterator<Item = (RuleSet, Option<&'s Switch>)> {
        let mut bases: Vec<_> = self.trials.iter().collect();
        bases.sort_by_key(|trial| self.rank(trial.stats));
        // While every variant loses, it may take several flips to get off a cliff.
        if bases.first().and_then(|best| best.stats).is_some_and(|best| is_acceptable(&best, &self.original)) {
            bases.truncate(1);
        }
        let openings = [(self.speculative.clone(), None), (RuleSet::new(), None)];
        openings.into_iter().chain(bases.into_iter().flat_map(move |base| self.neighbours(&base.variant, promise)))
    }

    /// `base` with the flips that helped elsewhere, and then with each flip that can change its text.
    fn neighbours(&self, base: &Variant<'s>, promise: &impl Fn(&Switch) -> u32) -> Vec<(RuleSet, Option<&'s Switch>)> {
        let is_off = |variant: &Variant, switch: &Switch| switch.rules.is_subset(&variant.off);
        let flipped =
            |switch: &Switch| if is_off(base, switch) { &base.off - &switch.rules } else { &base.off | &switch.rules };
        let helpful = self.trials.iter().filter(|trial| trial.helped);
        let to_adopt = helpful
            .filter_map(|trial| trial.flip.filter(|switch| is_off(&trial.variant, switch) != is_off(base, switch)));
        let mut flips: Vec<_> =
            self.fired.iter().filter(|(switch, _)| base.fired.contains_key(*switch) || is_off(base, switch)).collect();
        flips.sort_by_key(|&(&switch, &count)| {
            let is_tried = self.trials.iter().any(|trial| trial.flip == Some(switch));
            (is_tried, Reverse(promise(switch)), switch.kind, Reverse(count))
        });
        let flips = flips.into_iter().map(|(&switch, _)| (flipped(switch), Some(switch)));
        to_adopt.map(|switch| (flipped(switch), None)).chain(flips).collect()
    }

    pub fn variant(&self, trial: TrialId) -> &Variant<'s> {
        &self.trials[trial.0].variant
    }

    /// Takes in the results of a round. Returns the switches flipped in it, and whether each helped.
    pub fn record(&mut self, results: &[(TrialId, KernelStats)]) -> Vec<(&'s Switch, bool)> {
        // The first round has a flip beside the variant that it was derived from, so that one is taken in first.
        let (flips, others): (Vec<_>, Vec<&(TrialId, KernelStats)>) =
            results.iter().partition(|(id, _)| self.trials[id.0].flip.is_some());
        others.into_iter().for_each(|&(id, stats)| self.trials[id.0].stats = Some(stats));
        let best = self.trials.iter().map(|trial| self.rank(trial.stats)).min();
        let take_in = |&(id, stats): &(TrialId, KernelStats)| {
            let helped = Some(self.rank(Some(stats))) < best;
            let trial = &mut self.trials[id.0];
            (trial.stats, trial.helped) = (Some(stats), helped);
            Some((trial.flip?, helped))
        };
        flips.into_iter().filter_map(take_in).collect()
    }

    /// Lower is better.
    fn rank(&self, stats: Option<KernelStats>) -> impl Ord + use<> {
        let key = |it: KernelStats| {
            // Counts are not negative, so their bits are in the same order.
            let executed = if self.original.is_launched { it.executed } else { it.guessed }.to_bits();
            (!is_acceptable(&it, &self.original), executed, it.spills, Reverse(it.warps), it.instructions, it.slow)
        };
        (stats.is_none(), stats.map(key))
    }

    /// The winner's edits and figures, and the rules that fired in some variant and are off in this one. A tie with the original
    /// goes to the variant.
    pub fn finish(self) -> (Vec<Edit>, KernelStats, RuleSet) {
        let single = self.fired.keys().filter(|switch| switch.kind != SwitchKind::Group);
        let fired: RuleSet = single.flat_map(|switch| &switch.rules).copied().collect();
        let best = self.trials.iter().min_by_key(|trial| self.rank(trial.stats));
        match best.filter(|best| self.rank(best.stats) <= self.rank(Some(self.original))) {
            Some(Trial { variant, stats: Some(stats), .. }) => (variant.edits.clone(), *stats, &variant.off & &fired),
            _ => (Vec::new(), self.original, fired),
        }
    }
}
