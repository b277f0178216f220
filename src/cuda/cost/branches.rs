//! Which way the branches of SASS go, judged by how often the PTX behind their successors runs.
//!
//! ptxas inverts, merges and copies branches, so their own counts do not carry over. A ratio of counts does, even in a
//! copy.

use std::collections::BTreeMap;

use smallvec::smallvec;

use super::flow::{BranchModel, Probabilities};
use super::profile::{Profile, Sample};
use super::routine::{Located, Routine};
use super::unrolling;
use crate::cuda::sass::Kind;

/// For a loop whose lines tell nothing.
const UNKNOWN_TRIPS: f64 = 2.0;

pub struct ProfiledBranches<'a> {
    routine: &'a Routine,
    all: &'a [Routine],
    profile: &'a Profile,
    /// By block: see [`unrolling::iterations`].
    iterations: Vec<Option<f64>>,
}

impl<'a> ProfiledBranches<'a> {
    pub fn new(routine: &'a Routine, all: &'a [Routine], profile: &'a Profile) -> Self {
        Self { routine, all, profile, iterations: unrolling::iterations(routine, profile) }
    }

    fn sample(&self, located: &Located) -> Option<&'a Sample> {
        self.profile.on_line(located.line?)
    }

    /// The conditional branch of the PTX that a block ends in. `BRA.U` and ptxas's own branches have other lines.
    fn branch(&self, block: usize) -> Option<(&'a Sample, [f64; 2])> {
        let last = self.routine.blocks[block].last().filter(|_| self.routine.flow.successors(block).len() > 1)?;
        self.sample(last).and_then(|sample| Some((sample, sample.directions()?)))
    }

    /// How often the test at the end of a block is made, here and in its copies.
    fn test_count(&self, block: usize, frequency: f64) -> f64 {
        let witnesses = self.routine.blocks[block].iter().filter(|it| it.instruction.follows_its_line());
        let counts = witnesses.filter_map(|it| Some(self.sample(it)?.counts.executed));
        let least = || counts.filter(|&count| count >= 0.99 * frequency).reduce(f64::min);
        // The branch may be the second of two that ptxas merged, which runs less often than the block.
        self.branch(block).map(|(branch, _)| branch.counts.executed).or_else(least).unwrap_or(0.0).max(frequency)
    }

    /// How often the PTX runs that a block stands for. ptxas moves arithmetic between blocks, and guards what it takes
    /// from others, so memory accesses and branches are the better witnesses.
    pub fn count(&self, block: usize) -> Option<f64> {
        let median = |is_witness: fn(Kind) -> bool| {
            let mut copies = BTreeMap::<u32, f64>::new();
            for Located { instruction, line, .. } in &self.routine.blocks[block] {
                let is_witness = instruction.follows_its_line() && is_witness(instruction.kind());
                line.filter(|_| is_witness).into_iter().for_each(|line| *copies.entry(line).or_default() += 1.0);
            }
            let count = |(line, copies): (u32, f64)| {
                let sample = self.profile.on_line(line)?;
                Some(sample.counts.executed / if is_witness(Kind::Other) { 1.0 } else { copies })
            };
            let mut counts: Vec<_> = copies.into_iter().filter_map(count).collect();
            counts.sort_by(f64::total_cmp);
            counts.get(counts.len() / 2).copied()
        };
        let branch = || self.branch(block).map(|(branch, _)| branch.counts.executed);
        median(|kind| kind == Kind::Access).or_else(branch).or_else(|| median(|_| true))
    }

    /// Whether ptxas added this edge for a rare case: operands that need a subroutine, or a warp that is apart at a
    /// shuffle.
    fn is_slow_path(&self, from: usize, to: usize) -> bool {
        let Routine { blocks, flow, .. } = self.routine;
        let Some(branch) = blocks[from].last() else { return false };
        let calls_for_it =
            |it: &Located| it.line == branch.line && it.callee.is_some_and(|at| self.all[at].is_built_in);
        branch.instruction.tests_divergence() && to == flow.successors(from)[0]
            || !flow.is_join(to) && blocks[to].iter().any(calls_for_it)
    }

    /// The probability of an edge, if the block at its end tells.
    fn probability(&self, from: usize, to: usize, frequency: f64) -> Option<f64> {
        let flow = &self.routine.flow;
        if self.is_slow_path(from, to) {
            return Some(0.0);
        }
        if flow.is_join(to) || flow.is_in_loop(from, to) {
            return None;
        }
        // A preheader tells little of its own.
        let header =
            flow.successors(to).iter().copied().find(|&next| flow.successors(to).len() == 1 && flow.is_header(next));
        let is_only_entry = |&header: &usize| !flow.is_join(header) && !flow.is_in_loop(to, header);
        let header = header.filter(is_only_entry).or(flow.is_header(to).then_some(to));
        let (count, out_of) = match (self.iterations[to], header.and_then(|header| self.iterations[header])) {
            (_, Some(0.0)) => (0.0, frequency),
            (Some(iterations), _) if !flow.is_header(to) => (iterations, frequency),
            _ => (self.count(to).or_else(|| self.count(header?))?, self.test_count(from, frequency)),
        };
        Some((count / out_of).min(1.0))
    }

    /// For two successors that are both joins: the PTX branch's own counts, the way round that fits theirs.
    fn directions(&self, block: usize) -> Option<Probabilities> {
        let &[first, second] = self.routine.flow.successors(block) else { return None };
        let (branch, [taken, untaken]) = self.branch(block).filter(|(branch, _)| branch.counts.executed > 0.0)?;
        let excess = |to: usize, flow: f64| self.count(to).map_or(0.0, |count| (flow - count).max(0.0));
        let is_inverted =
            excess(first, untaken) + excess(second, taken) < excess(first, taken) + excess(second, untaken);
        let counts = if is_inverted { [untaken, taken] } else { [taken, untaken] };
        Some(counts.iter().map(|count| count / branch.counts.executed).collect())
    }
}

impl BranchModel for ProfiledBranches<'_> {
    fn probabilities(&self, block: usize, frequency: f64) -> Probabilities {
        let successors = self.routine.flow.successors(block);
        let even = || smallvec![1.0 / successors.len() as f64; successors.len()];
        if frequency == 0.0 {
            return even();
        }
        let mut known: Vec<_> = successors.iter().map(|&to| self.probability(block, to, frequency)).collect();
        // A slow path says all, whatever line the other side has.
        if let (Some(slow), 2) = (successors.iter().position(|&to| self.is_slow_path(block, to)), known.len()) {
            known[1 - slow] = None;
        }
        let unknown = known.iter().filter(|probability| probability.is_none()).count();
        let total: f64 = known.iter().flatten().sum();
        if unknown == known.len() || unknown == 0 && total == 0.0 {
            return self.directions(block).unwrap_or_else(even);
        }
        let counts = self.branch(block).map(|(branch, _)| branch.counts).filter(|counts| counts.executed > 0.0);
        let most = 1.0 + counts.map_or(0.0, |counts| counts.diverged / counts.executed);
        let scale = if unknown == 0 { total.clamp(1.0, most) / total } else { (most / total).min(1.0) };
        let rest = ((most - total) / unknown as f64).clamp(0.0, 1.0);
        known.into_iter().map(|probability| probability.map_or(rest, |probability| probability * scale)).collect()
    }

    fn iterations(&self, header: usize, entries: f64) -> f64 {
        self.iterations[header].or_else(|| self.count(header)).unwrap_or(entries * UNKNOWN_TRIPS)
    }

    fn exit_weight(&self, from: usize, to: usize) -> f64 {
        if self.is_slow_path(from, to) || !self.routine.flow.is_join(to) && self.count(to) == Some(0.0) {
            return 0.0;
        }
        let Some((branch, [taken, untaken])) = self.branch(from) else { return 1.0 };
        let never_stays = self.routine.flow.successors(from).iter().any(|&it| it != to && self.count(it) == Some(0.0));
        // A latch that never goes back is the way out if there is no other.
        if never_stays { branch.counts.executed } else { taken.min(untaken).max(1e-6 * branch.counts.executed) }
    }
}
