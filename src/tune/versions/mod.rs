//! Guarded copies of a kernel, for the launches that name it.
//!
//! A copy starts from all that its launches have in common, and then gives up each fact that does not pay for its test.
//! That takes many trials, so they go by an [`estimate`] from the PTX. ptxas only judges the result.

mod estimate;
mod known;
mod splice;

use rayon::prelude::*;
use splice::Copier;

use super::candidates::Candidates;
use crate::Optimizer;
use crate::edit::{Edit, Optimized, RuleId};
use crate::ir::{Function, Graph};
use crate::launch::{Binding, KernelLaunch};
use crate::passes::specialize::{GUARDED_COPY, Version, Word, words_read};
use crate::syntax::{FunctionOutline, Module};

const MOST_COPIES: usize = 3;
/// Of a kernel's launches, the most frequent count.
const MOST_LAUNCHES: usize = 8;
/// Launches share a copy if it keeps this much of what their own would save. It then also serves sizes yet to come.
const SHARED_GAIN: f64 = 0.7;
/// A fact must save this many instructions, and this share of them, beyond its test.
const LEAST_SAVING: (f64, f64) = (0.5, 0.003);

/// For each kernel that a launch names, its edits in `general` together with copies.
/// `default` made those, and `all_on` tells whether copies are wanted.
pub fn guarded_copies(
    [default, all_on]: [&Optimizer; 2],
    module: &Module,
    general: &Optimized,
    launches: &[KernelLaunch],
) -> Candidates {
    let rule = all_on.rules().iter().position(|rule| rule.name() == GUARDED_COPY).expect("the pass has a rule");
    let copier = &Copier { pipeline: &default.pipeline, rule: RuleId(rule as u16) };
    if !all_on.is_enabled(copier.rule) || all_on.limit.is_some() {
        return Candidates::new();
    }
    let of_kernel = |(index, outline): (usize, &FunctionOutline)| {
        let is_own = |launch: &&KernelLaunch| launch.kernel.as_bytes() == outline.name.text(module.source);
        let mut bindings: Vec<_> = launches.iter().filter(is_own).map(|launch| &launch.binding).collect();
        bindings.sort_by_key(|binding| std::cmp::Reverse(binding.launch.count));
        bindings.truncate(MOST_LAUNCHES);
        let function = bindings
            .first()
            .filter(|_| default.admits(outline.name.text(module.source)))
            .and_then(|_| Function::parse(module, outline).ok())?;
        let words = words_read(&Graph::new(function));
        Some((index, Kernel { copier, module, general, index, words }.candidates(&bindings)?))
    };
    module.functions.par_iter().enumerate().filter_map(of_kernel).collect()
}

struct Kernel<'k> {
    copier: &'k Copier<'k>,
    module: &'k Module<'k>,
    general: &'k Optimized<'k>,
    index: usize,
    /// What it reads of its launch.
    words: Vec<(Word, Option<Word>)>,
}

/// Launches that take one copy.
#[derive(Clone)]
struct Group<'b> {
    launches: Vec<&'b Binding<'b>>,
    version: Version,
    /// The logarithm of how many times fewer instructions run, summed over the launches.
    gain: f64,
}

impl Kernel<'_> {
    fn candidates<'b>(&self, launches: &[&'b Binding<'b>]) -> Option<Vec<Vec<Edit>>> {
        let mut groups: Vec<Group> = Vec::new();
        for &launch in launches {
            let Some(alone) = self.group(vec![launch], known::about(launch, &self.words)) else { continue };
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
        let lean = groups.iter().map(|group| self.without_idle_facts(group, &groups)).filter(|group| group.gain > 0.0);
        let lean: Vec<_> = lean.map(|group| group.version).collect();
        let full: Vec<_> = groups.into_iter().filter(|group| group.gain > 0.0).map(|group| group.version).collect();
        // The estimate cannot see all that ptxas makes of a constant, so it gets to try both.
        let mut layouts = vec![lean, full];
        let known: Vec<_> = launches.iter().map(|launch| known::about(launch, &self.words)).collect();
        for version in layouts.iter_mut().flatten() {
            let misses = |(word, value): (&Word, &u64)| {
                known.iter().filter(|other| other.words.get(word) != Some(value)).count()
            };
            let telling =
                version.words.iter().filter(|&fact| misses(fact) > 0).max_by_key(|&fact| (misses(fact), fact.1));
            version.telling = telling.map(|(&word, _)| word);
        }
        layouts.dedup();
        let edits: Vec<_> =
            layouts.iter().filter(|copies| !copies.is_empty()).filter_map(|copies| self.edits(copies)).collect();
        (!edits.is_empty()).then_some(edits)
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
                && cost <= least + LEAST_SAVING.0.max(LEAST_SAVING.1 * least)
            {
                (best, least) = (fewer, cost);
            }
        };
        group
            .version
            .tables
            .iter()
            .for_each(|table| try_without(&|version| version.tables.retain(|other| other != table)));
        for &(low, high) in &self.words {
            try_without(&|version| version.words.retain(|&word, _| word != low && Some(word) != high));
            // A 64-bit argument may be worth knowing to fit 32 bits.
            try_without(&|version| version.words.retain(|&word, _| word != low));
        }
        let gain = group.gain + (first / least).ln() * group.launches.len() as f64;
        let is_empty = best == Version::default();
        Group { launches: group.launches.clone(), version: best, gain: if is_empty { 0.0 } else { gain } }
    }

    /// The kernel's edits, with a copy for each version.
    fn edits(&self, versions: &[Version]) -> Option<Vec<Edit>> {
        let mut edits = self.general.functions[self.index].edits.clone();
        for version in versions {
            let copy = splice::guarded_copy(self.copier, self.module, self.index, version)?;
            let place = edits.partition_point(|edit| edit.range.end <= copy.range.start);
            edits.insert(place, copy);
        }
        Some(edits)
    }

    /// The geometric mean of the estimates for some launches.
    fn cost(&self, versions: &[Version], launches: &[&Binding]) -> Option<f64> {
        let mut function = self.general.functions[self.index].clone();
        function.edits = self.edits(versions)?;
        let text =
            Optimized { source: self.general.source, header: self.general.header.clone(), functions: vec![function] }
                .to_vec();
        let costs = estimate::executed(&text, self.index, launches)?;
        Some((costs.iter().map(|cost| cost.max(1.0).ln()).sum::<f64>() / costs.len() as f64).exp())
    }
}
