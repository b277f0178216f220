//! The variants of a kernel with guarded copies. They are tried as they are, with no search.

use std::collections::BTreeMap;

use super::search::is_acceptable;
use crate::cuda::KernelStats;
use crate::edit::Edit;

/// A candidate adds code, and a branch that other launches pay for, so it must execute at most this share.
pub const REQUIRED_RATIO: f64 = 0.97;

/// By a function's place in its module. Those that come first are tried first, as far as the budget goes.
pub type Candidates = BTreeMap<usize, Vec<Candidate>>;

pub struct Candidate {
    /// All of the function's.
    pub edits: Vec<Edit>,
    /// How many times more the mean launch executes than one that passes the first guard.
    pub risk: f64,
    /// How many times less it is expected to execute than the general code.
    pub gain: f64,
}

/// One function's candidates.
pub struct Shortlist {
    lists: Vec<Candidate>,
    /// The candidates that have been assembled, by their place.
    results: BTreeMap<usize, KernelStats>,
}

impl Shortlist {
    pub fn new(lists: Vec<Candidate>) -> Self {
        Self { lists, results: BTreeMap::new() }
    }

    pub fn get(&self, place: usize) -> Option<&Candidate> {
        self.lists.get(place)
    }

    pub fn record(&mut self, place: usize, stats: KernelStats) {
        self.results.insert(place, stats);
    }

    /// The best candidate, if it gains enough over `rival`, the best variant of the rules.
    pub fn winner(mut self, original: &KernelStats, rival: &KernelStats) -> Option<Vec<Edit>> {
        let fit = self.results.iter().filter(|(_, stats)| is_acceptable(stats, original));
        let expected = fit.map(|(&place, stats)| (place, stats.executed * self.lists[place].risk));
        let (place, least) = expected.min_by(|(_, one), (_, other)| one.total_cmp(other))?;
        (least <= REQUIRED_RATIO * rival.executed).then(|| self.lists.swap_remove(place).edits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_candidate_wins_only_if_it_gains_after_its_risk_and_needs_no_more_room() {
        let original = KernelStats { executed: 100.0, guessed: 100.0, warps: 48, ..KernelStats::default() };
        let wins = |executed, risk, warps, spills| {
            let mut shortlist = Shortlist::new(vec![Candidate { edits: Vec::new(), risk, gain: 1.0 }]);
            shortlist.record(0, KernelStats { executed, guessed: executed, warps, spills, ..original });
            shortlist.winner(&original, &original).is_some()
        };
        assert!(wins(96.0, 1.0, 48, 0) && wins(80.0, 1.2, 48, 0));
        assert!(!wins(98.0, 1.0, 48, 0) && !wins(90.0, 1.1, 48, 0));
        assert!(!wins(50.0, 1.0, 40, 0) && !wins(50.0, 1.0, 48, 4));
    }
}
