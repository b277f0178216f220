//! Divides the iterations of each PTX loop among the copies that ptxas made of it.
//!
//! One loop may become a loop over 16 iterations, straight code for 8, a loop over 4 and a loop over 1.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::profile::{Profile, Sample};
use super::routine::Routine;

/// Each copy of a loop keeps its memory accesses and float arithmetic, so these get more votes than the rest.
const WORK_VOTES: usize = 3;

/// A SASS loop or block that does the work of a PTX block `factor` times over.
struct Replica<'p> {
    /// The SASS block, or the loop's header.
    block: usize,
    is_loop: bool,
    factor: usize,
    /// An instruction of the PTX block.
    sample: &'p Sample,
    /// How many of that block's instructions have code here.
    coverage: usize,
}

/// By SASS block, how often it runs, if it is a loop's header or was peeled off a loop.
pub fn iterations(routine: &Routine, profile: &Profile) -> Vec<Option<f64>> {
    let flow = &routine.flow;
    let mut groups = BTreeMap::<usize, Vec<Replica>>::new();
    let (headers, others): (Vec<_>, Vec<_>) = flow.order().iter().partition(|&&block| flow.is_header(block));
    for replica in headers.into_iter().filter_map(|header| replica(routine, profile, header, flow.spine(header))) {
        groups.entry(replica.sample.block).or_default().push(replica);
    }
    for peeled in others.into_iter().filter_map(|block| replica(routine, profile, block, [block].into_iter())) {
        let Some(group) = groups.get_mut(&peeled.sample.block) else { continue };
        // A preheader has only the few instructions that were hoisted.
        let is_whole = 3 * peeled.coverage >= 2 * group[0].coverage;
        if is_whole && !group.iter().any(|other| flow.is_in_loop(peeled.block, other.block)) {
            group.push(peeled);
        }
    }
    let mut iterations = vec![None; routine.blocks.len()];
    groups.into_values().for_each(|group| divide(group, &mut iterations));
    iterations
}

/// The PTX block and the factor that most instructions of `blocks` agree on. ptxas merges the steps of a counter and
/// some loads, so not all do.
fn replica<'p>(
    routine: &Routine,
    profile: &'p Profile,
    block: usize,
    blocks: impl Iterator<Item = usize>,
) -> Option<Replica<'p>> {
    let mut copies = BTreeMap::<(u32, bool), usize>::new();
    for located in blocks.flat_map(|block| &routine.blocks[block]).filter(|it| it.instruction.follows_its_line()) {
        let is_work = located.instruction.is_access_or_float();
        located.line.into_iter().for_each(|line| *copies.entry((line, is_work)).or_default() += 1);
    }
    let samples =
        copies.into_iter().filter_map(|((line, is_work), copies)| Some((profile.on_line(line)?, copies, is_work)));
    let samples: Vec<_> = samples.filter(|(sample, ..)| sample.has_one_instruction()).collect();
    let mut votes = BTreeMap::new();
    for &(sample, factor, is_work) in &samples {
        votes.entry((sample.block, factor)).or_insert((sample, 0)).1 += if is_work { WORK_VOTES } else { 1 };
    }
    // One instruction with a long expansion must not outvote the rest.
    let support = |factor: usize, votes: usize| votes * factor.min(votes);
    // The blocks of a loop have the same count and factor, or those of a loop within it a multiple of both.
    let runs = |sample: &Sample, factor: usize| ((sample.counts.executed / factor as f64) as f32).to_bits();
    let mut pooled = BTreeMap::<u32, usize>::new();
    for (&(_, factor), &(sample, votes)) in &votes {
        *pooled.entry(runs(sample, factor)).or_default() += support(factor, votes);
    }
    let ((_, factor), (sample, _)) = votes.into_iter().max_by_key(|&((_, factor), (sample, votes))| {
        (pooled[&runs(sample, factor)], support(factor, votes), Reverse(factor))
    })?;
    let coverage = samples.iter().filter(|(other, ..)| other.block == sample.block).count();
    Some(Replica { block, is_loop: routine.flow.is_header(block), factor, sample, coverage })
}

/// The most unrolled replicas take as many iterations as they can.
fn divide(mut group: Vec<Replica>, iterations: &mut [Option<f64>]) {
    let &Sample { counts, entries, .. } = group[0].sample;
    let mut left = counts.executed;
    group.sort_by_key(|replica| (Reverse(replica.factor), replica.is_loop));
    let mut tiers = group.chunk_by(|one, other| one.is_loop && other.is_loop && one.factor == other.factor).peekable();
    while let Some(tier) = tiers.next() {
        let factor = tier[0].factor as f64;
        let mut runs = left / factor;
        let takes_the_rest = tiers.peek().is_none() && (tier[0].is_loop || factor == 1.0);
        if !takes_the_rest && entries > 0.0 {
            runs = (runs / entries + 1e-6).floor() * entries;
        }
        if !tier[0].is_loop {
            runs = runs.min(entries);
        }
        left = (left - runs * factor).max(0.0);
        tier.iter().for_each(|replica| iterations[replica.block] = Some(runs / tier.len() as f64));
    }
}
