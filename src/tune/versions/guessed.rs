//! Guarded copies for a kernel whose launches are not known.
//!
//! One copy has the guesses that nearly always hold. Another may come before it, with bets that often fail.

use super::estimate;
use super::kernel::{Kernel, saves_too_little};
use super::splice::Copier;
use crate::passes::specialize::{Fact, Source, Version, Word, guesses, odds};
use crate::tune::candidates::{Candidate, REQUIRED_RATIO};

/// Each guess costs a trial or two.
const MOST_GUESSES: usize = 56;
/// A guess with lower odds is a bet.
const LEAST_SAFE: f64 = 0.9;
/// The sizes of one launch tend to be round together, so each bet after the first lowers the odds only by this.
const FURTHER_BET: f64 = 0.93;
/// What a miss costs, in instructions: for the branch, and for each test.
const MISS: (f64, f64) = (2.0, 1.5);

#[derive(Clone)]
enum Guess {
    /// An axis has size 1.
    Flat(Word),
    Fact(Fact),
}

/// Guesses with their odds.
#[derive(Clone)]
struct Plan(Vec<(Guess, f64)>);

impl Plan {
    fn version(&self) -> Version {
        let mut version = Version::default();
        for (guess, _) in &self.0 {
            match guess {
                &Guess::Flat(word) => _ = version.words.insert(word, 1),
                Guess::Fact(fact) => _ = version.facts.insert(fact.clone()),
            }
        }
        version
    }

    fn bets(&self) -> usize {
        self.0.iter().filter(|(_, odds)| *odds < LEAST_SAFE).count()
    }

    /// The mean cost, from that of a `hit` and that of the `next` code.
    fn expected(&self, hit: f64, next: f64) -> f64 {
        let least = self.0.iter().map(|&(_, odds)| odds).fold(1.0, f64::min);
        let odds = least * FURTHER_BET.powi(self.bets().saturating_sub(1) as i32);
        odds * hit + (1.0 - odds) * (next + MISS.0 + MISS.1 * self.0.len() as f64)
    }
}

/// A copy with its estimates.
struct Choice<'c> {
    copier: &'c Copier<'c>,
    plan: Plan,
    hit: f64,
    expected: f64,
}

/// `copiers` are the sets of rules that a copy may have.
pub(super) fn candidates(kernel: &Kernel, copiers: &[Copier]) -> Vec<Candidate> {
    let Some((written, optimized)) = kernel.written().zip(kernel.optimized(&copiers[0])) else { return Vec::new() };
    let is_minor_axis = |word: &Word| matches!(word.source, Source::Block(1..) | Source::Grid(1..));
    let flat = kernel.words.iter().map(|&(word, _)| word).filter(is_minor_axis);
    let facts = guesses(&written, &optimized);
    // The first are bounds on single parameters, which gain least.
    let surplus = facts.len().saturating_sub(MOST_GUESSES);
    let facts = facts.into_iter().skip(surplus).map(|(fact, odds)| (Guess::Fact(fact), odds));
    let mut all: Vec<_> = flat.map(|word| (Guess::Flat(word), odds::FLAT)).chain(facts).collect();
    // The least likely are given up first.
    all.sort_by(|(_, one), (_, other)| one.total_cmp(other));
    let safe = Plan(all.iter().filter(|(_, odds)| *odds >= LEAST_SAFE).cloned().collect());

    // The search tries these rules too, so what they gain is not the copy's.
    let others = copiers[1..].iter().filter_map(|copier| kernel.optimized(copier));
    let general = others.chain([optimized]).map(estimate::guessed).fold(f64::MAX, f64::min);
    let last = choose(kernel, copiers, safe, general);
    let next = last.as_ref().map_or(general, |last| last.expected);
    let first = Some(Plan(all)).filter(|all| all.bets() > 0).and_then(|all| choose(kernel, copiers, all, next));
    let choices: Vec<_> = first.filter(|first| first.plan.bets() > 0).into_iter().chain(last).collect();
    let copies: Vec<_> = choices.iter().map(|choice| (choice.copier, choice.plan.version())).collect();
    let from = |first: usize| {
        let Choice { hit, expected, .. } = choices[first];
        let edits = kernel.edits(&copies[first..])?;
        Some(Candidate { edits, risk: expected / hit, gain: general / expected })
    };
    (0..choices.len()).filter_map(from).collect()
}

/// Gives up each guess that does not pay. `None` unless the rest gain enough over the `next` code.
fn choose<'c>(kernel: &Kernel, copiers: &'c [Copier<'c>], plan: Plan, next: f64) -> Option<Choice<'c>> {
    let rate = |copier, plan: Plan| {
        let version = Some(plan.version()).filter(|_| !plan.0.is_empty())?;
        let hit = estimate::guessed(kernel.specialized(copier, &version)?);
        Some(Choice { copier, expected: plan.expected(hit, next), hit, plan })
    };
    let rated = copiers.iter().filter_map(|copier| rate(copier, plan.clone()));
    let mut best = rated.reduce(|best, other| if other.hit <= REQUIRED_RATIO * best.hit { other } else { best })?;
    // Giving up a guess saves no more than its test.
    if best.hit - MISS.1 * best.plan.0.len() as f64 > next {
        return None;
    }
    let mut place = 0;
    while place < best.plan.0.len() {
        let mut fewer = best.plan.clone();
        fewer.0.remove(place);
        match rate(best.copier, fewer).filter(|fewer| saves_too_little(best.expected, fewer.expected)) {
            Some(fewer) => best = fewer,
            None => place += 1,
        }
    }
    // The estimate is rough, so ptxas gets to judge any safe gain.
    let required = if best.plan.bets() > 0 { REQUIRED_RATIO } else { 1.0 };
    (best.expected <= required * next).then_some(best)
}
