//! Guarded copies of a kernel for the launches that name it. A copy starts from all that its launches have in common.

use super::kernel::{Kernel, saves_too_little};
use super::splice::Copier;
use super::{estimate, known};
use crate::edit::{Edit, Optimized};
use crate::launch::Binding;
use crate::passes::specialize::{Fact, Term, Version, Word, guesses};
use crate::tune::candidates::Candidate;

const MOST_COPIES: usize = 3;
/// Of a kernel's launches, the most frequent count.
const MOST_LAUNCHES: usize = 8;
/// Launches share a copy if it keeps this much of what their own would save. It then also serves sizes yet to come.
const SHARED_GAIN: f64 = 0.7;

pub(super) fn candidates(kernel: &Kernel, copier: &Copier, mut launches: Vec<&Binding>) -> Vec<Candidate> {
    launches.sort_by_key(|binding| std::cmp::Reverse(binding.launch.count));
    launches.truncate(MOST_LAUNCHES);
    let graphs = kernel.written().zip(kernel.optimized(copier));
    let guesses = graphs.map(|(written, optimized)| guesses(&written, &optimized).into_keys().collect());
    let all = Chooser { kernel, copier, guesses: guesses.unwrap_or_default() }.layouts(&launches);
    all.into_iter().map(|edits| Candidate { edits, risk: 1.0, gain: f64::MAX }).collect()
}

struct Chooser<'c> {
    kernel: &'c Kernel<'c>,
    copier: &'c Copier<'c>,
    /// The ranges, alignments and relations that may help where a value is not assumed.
    guesses: Vec<Fact>,
}

/// Launches that take one copy.
#[derive(Clone)]
struct Group<'b> {
    launches: Vec<&'b Binding<'b>>,
    version: Version,
    /// The logarithm of how many times fewer instructions run, summed over the launches.
    gain: f64,
}

impl Chooser<'_> {
    fn layouts<'b>(&self, launches: &[&'b Binding<'b>]) -> Vec<Vec<Edit>> {
        let mut groups: Vec<Group> = Vec::new();
        for &launch in launches {
            let Some(alone) = self.group(vec![launch], known::about(launch, &self.kernel.words)) else { continue };
            let joined = groups.iter().enumerate().find_map(|(place, group)| {
                let both =
                    self.group([&group.launches[..], &[launch]].concat(), group.version.shared_with(&alone.version))?;
                (both.gain >= SHARED_GAIN * (group.gain + alone.gain)).then_some((place, both))
            });
            match joined {
                Some((place, both)) => groups[place] = both,
                None if groups.len() < MOST_COPIES => groups.push(alone),
                None => {}
            }
        }
        let lean = groups.iter().map(|group| self.with_looser_facts(self.without_idle_facts(group, &groups)));
        let lean = lean.filter(|group| group.gain > 0.0);
        let lean: Vec<_> = lean.map(|group| group.version).collect();
        let full: Vec<_> = groups.into_iter().filter(|group| group.gain > 0.0).map(|group| group.version).collect();
        // The estimate cannot see all that ptxas makes of a constant, so it gets to try both.
        let mut layouts = vec![lean, full];
        let known: Vec<_> = launches.iter().map(|launch| known::about(launch, &self.kernel.words)).collect();
        for version in layouts.iter_mut().flatten() {
            let misses = |(word, value): (&Word, &u64)| {
                known.iter().filter(|other| other.words.get(word) != Some(value)).count()
            };
            let telling =
                version.words.iter().filter(|&fact| misses(fact) > 0).max_by_key(|&fact| (misses(fact), fact.1));
            version.telling = telling.map(|(&word, _)| word);
        }
        layouts.dedup();
        layouts.iter().filter(|copies| !copies.is_empty()).filter_map(|copies| self.edits(copies)).collect()
    }

    fn group<'b>(&self, launches: Vec<&'b Binding<'b>>, version: Version) -> Option<Group<'b>> {
        let gain = (self.cost(&[], &launches)? / self.cost(std::slice::from_ref(&version), &launches)?).ln();
        Some(Group { gain: gain * launches.len() as f64, launches, version })
    }

    fn without_idle_facts<'b>(&self, group: &Group<'b>, all: &[Group]) -> Group<'b> {
        let cost = |version: &Version| self.cost(std::slice::from_ref(version), &group.launches).unwrap_or(f64::MAX);
        // Another group's launches must still miss this copy.
        let admits = |version: &Version, other: &Group| {
            version.words.iter().all(|(word, value)| other.version.words.get(word) == Some(value))
        };
        let is_distinct = |version: &Version| {
            all.iter().all(|other| {
                std::ptr::addr_eq(other, group) || admits(&group.version, other) || !admits(version, other)
            })
        };
        let (mut best, mut least) = (group.version.clone(), cost(&group.version));
        let first = least;
        let mut try_without = |drop: &dyn Fn(&mut Version)| {
            let mut fewer = best.clone();
            drop(&mut fewer);
            if let Some(cost) = (fewer != best && is_distinct(&fewer)).then(|| cost(&fewer))
                && saves_too_little(least, cost)
            {
                (best, least) = (fewer, cost);
            }
        };
        group
            .version
            .tables
            .iter()
            .for_each(|table| try_without(&|version| version.tables.retain(|other| other != table)));
        for &(low, high) in &self.kernel.words {
            try_without(&|version| version.words.retain(|&word, _| word != low && Some(word) != high));
            // A 64-bit argument may be worth knowing to fit 32 bits.
            try_without(&|version| version.words.retain(|&word, _| word != low));
        }
        let gain = group.gain + (first / least).ln() * group.launches.len() as f64;
        Group { launches: group.launches.clone(), version: best, gain }
    }

    /// Adds the guesses that the launches bear out, where they pay. Other values of the same kind then pass too.
    fn with_looser_facts<'b>(&self, group: Group<'b>) -> Group<'b> {
        let cost = |version: &Version| self.cost(std::slice::from_ref(version), &group.launches).unwrap_or(f64::MAX);
        let is_new =
            |fact: &&Fact| **fact == Fact::NoRarePath || !fact.follows_from(&|term: &Term| group.version.exact(term));
        let holds = |fact: &&Fact| group.launches.iter().all(|launch| known::bears_out(launch, fact));
        let mut best = group.version.clone();
        best.facts.extend(self.guesses.iter().filter(is_new).filter(holds).cloned());
        let (first, mut least) = (cost(&group.version), cost(&best));
        for fact in best.facts.clone() {
            let mut fewer = best.clone();
            fewer.facts.remove(&fact);
            if let Some(cost) = Some(cost(&fewer)).filter(|&cost| saves_too_little(least, cost)) {
                (best, least) = (fewer, cost);
            }
        }
        let (version, least) = if least < first { (best, least) } else { (group.version, first) };
        let gain = group.gain + (first / least).ln() * group.launches.len() as f64;
        Group { gain: if version == Version::default() { 0.0 } else { gain }, launches: group.launches, version }
    }

    fn edits(&self, versions: &[Version]) -> Option<Vec<Edit>> {
        self.kernel.edits(&versions.iter().map(|version| (self.copier, version.clone())).collect::<Vec<_>>())
    }

    /// The geometric mean of the estimates for some launches.
    fn cost(&self, versions: &[Version], launches: &[&Binding]) -> Option<f64> {
        let mut function = self.kernel.general.functions[self.kernel.index].clone();
        function.edits = self.edits(versions)?;
        let text = Optimized {
            source: self.kernel.general.source,
            header: self.kernel.general.header.clone(),
            functions: vec![function],
        }
        .to_vec();
        let costs = estimate::executed(&text, self.kernel.index, launches)?;
        Some((costs.iter().map(|cost| cost.max(1.0).ln()).sum::<f64>() / costs.len() as f64).exp())
    }
}
