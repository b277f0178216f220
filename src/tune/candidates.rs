//! Variants that the caller makes, such as a guarded copy of a kernel. They are tried as they are, with no search.

use std::collections::BTreeMap;

use super::search::is_acceptable;
use crate::cuda::KernelStats;
use crate::edit::Edit;

/// A candidate adds code, and a branch that other launches pay for, so it must execute at most this share.
const REQUIRED_RATIO: f64 = 0.97;

/// By a function's place in its module, lists of edits that each stand for all of its edits. Those that come first are
/// tried first, as far as the budget goes. Their rules are those of [`Tuner::optimizer`](super::Tuner::optimizer).
pub type Candidates = BTreeMap<usize, Vec<Vec<Edit>>>;

/// One function's candidates.
pub struct Shortlist {
    lists: Vec<Vec<Edit>>,
    /// The candidates that have been assembled, by their place.
    results: BTreeMap<usize, KernelStats>,
}

impl Shortlist {
    pub fn new(lists: Vec<Vec<Edit>>) -> Self {
        Self { lists, results: BTreeMap::new() }
    }

    pub fn get(&self, place: usize) -> Option<&[Edit]> {
        self.lists.get(place).map(Vec::as_slice)
    }

    pub fn record(&mut self, place: usize, stats: KernelStats) {
        self.results.insert(place, stats);
    }

    /// The best candidate, if it gains enough over `rival`, the best variant of the rules.
    pub fn winner(mut self, original: &KernelStats, rival: &KernelStats) -> Option<Vec<Edit>> {
        let gains = |stats: &KernelStats| stats.executed <= REQUIRED_RATIO * rival.executed;
        let fit = self.results.iter().filter(|(_, stats)| is_acceptable(stats, original) && gains(stats));
        let (&place, _) = fit.min_by(|(_, one), (_, other)| one.executed.total_cmp(&other.executed))?;
        Some(self.lists.swap_remove(place))
    }
}
