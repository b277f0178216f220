//! Finds the candidates of a form that have the signs they need, without looking at each.

use super::signs::Signs;

/// Some of a form's candidates: a bit for each, but the last bit stands for all that are left.
pub type Candidates = u64;

pub const SHARED_BIT: Candidates = 1 << 63;

pub fn bit_of(candidate: usize) -> Candidates {
    1 << candidate.min(63)
}

/// Their indices in order, of `count` in all.
#[inline]
pub fn members(candidates: Candidates, count: usize) -> impl Iterator<Item = usize> {
    let from = move |index: usize| {
        let left = candidates >> index.min(63);
        Some(index + left.trailing_zeros() as usize).filter(|&index| left != 0 && index < count)
    };
    std::iter::successors(from(0), move |index| from(index + 1))
}

#[derive(Default)]
pub struct Gates {
    /// Those that need no feeder.
    unfed: Candidates,
    /// One sign of each set of feeders.
    clues: Signs,
    by_feeders: Vec<(Signs, Candidates)>,
    by_flags: [Candidates; Signs::FLAG_SETS],
}

impl Gates {
    pub fn new(needs: impl Iterator<Item = Signs>) -> Self {
        let mut gates = Self::default();
        for (index, needs) in needs.enumerate() {
            let (bit, feeders) = (bit_of(index), needs.feeders());
            for (flags, admitted) in gates.by_flags.iter_mut().enumerate() {
                *admitted |= if needs.flag_set() & !flags == 0 { bit } else { 0 };
            }
            gates.clues = gates.clues | feeders.first();
            match gates.by_feeders.iter_mut().find(|(known, _)| *known == feeders) {
                _ if feeders == Signs::NONE => gates.unfed |= bit,
                Some((_, members)) => *members |= bit,
                None => gates.by_feeders.push((feeders, bit)),
            }
        }
        gates
    }

    #[inline(always)]
    pub fn admit(&self, signs: Signs) -> Candidates {
        let fed = if signs & self.clues == Signs::NONE { 0 } else { self.fed(signs) };
        self.by_flags[signs.flag_set()] & (self.unfed | fed)
    }

    #[inline(never)]
    fn fed(&self, signs: Signs) -> Candidates {
        self.by_feeders.iter().filter(|&&(needs, _)| signs.include(needs)).fold(0, |all, (_, members)| all | members)
    }
}
