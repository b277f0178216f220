//! Advances the searches of all functions together, so that their variants share ptxas runs.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::candidates::{Candidate, Candidates, Shortlist};
use super::runs::{OVERHEAD, Runs, WHOLE, name_of};
use super::search::{HillClimb, TrialId, Variant};
use super::switches::{RuleSet, Switch, Switchboard};
use crate::cuda::rounding::Cause;
use crate::cuda::{AssemblyError, KernelStats};
use crate::edit::{Edit, Optimized};
use crate::syntax::Module;

/// The runs of a round, which go in parallel. With more, each function would learn less from the one before.
const RUNS_PER_ROUND: usize = 2;
/// The most that a candidate counts for, in kernels. Its text grows far more than ptxas's work, as divisions are
/// written out and copies keep the labels and comments of their dead code.
const MOST_GROWTH: f64 = 2.5;
/// How often a failed run may be split in two, to find the variant at fault and save the others.
const SPLITS: u32 = 12;

/// A function with code of its own.
struct Subject<'a> {
    index: usize,
    name: &'a str,
    is_kernel: bool,
    /// What it adds to the cost of a run.
    cost: f64,
    original: KernelStats,
    search: HillClimb<'a>,
    shortlist: Shortlist,
    notes: Vec<String>,
}

impl Subject<'_> {
    fn edits(&self, variant: VariantId) -> &[Edit] {
        match variant {
            VariantId::Trial(trial) => &self.search.variant(trial).edits,
            VariantId::Candidate(place) => &self.shortlist.get(place).expect("it was entered").edits,
        }
    }

    /// Many variants share the rewrite at fault, so each cause is noted once.
    fn note_dropped(&mut self, cause: Cause) {
        let note = format!("dropped a variant of `{}`: {cause}", self.name);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// A subject's position, and its variant in some run.
type Entry = (usize, VariantId);

#[derive(Clone, Copy)]
enum VariantId {
    Trial(TrialId),
    /// Its place in the shortlist.
    Candidate(usize),
}

struct Rounds<'a> {
    switchboard: &'a Switchboard,
    module: &'a Module<'a>,
    /// The module with every subject as it came.
    background: &'a Optimized<'a>,
    /// The cheapest first, since those go on longest when the budget runs low.
    subjects: Vec<Subject<'a>>,
    /// How often flipping each switch has helped and been tried. A module's kernels tend to be alike.
    lessons: FxHashMap<&'a Switch, (u32, u32)>,
    splits: u32,
}

/// Gives each function with code of its own its best edits. Returns the rules that each one does without.
pub fn search_all(
    switchboard: &Switchboard,
    module: &Module,
    tuned: &mut Optimized,
    candidates: Candidates,
    runs: &mut Runs,
) -> BTreeMap<String, Vec<String>> {
    let background = tuned.clone();
    let subjects = subjects(&background, runs, switchboard.speculative(), candidates);
    // The winner of a lone function has been assembled as a whole module already.
    let final_check = if subjects.len() > 1 { WHOLE } else { 0.0 };
    let mut rounds = Rounds {
        switchboard,
        module,
        background: &background,
        subjects,
        lessons: FxHashMap::default(),
        splits: SPLITS,
    };
    runs.budget -= final_check;
    rounds.try_candidates(runs);
    while rounds.play(runs) {}
    let settle = |subject: Subject| {
        let (edits, stats, mut left_out) = subject.search.finish();
        let edits = subject.shortlist.winner(&subject.original, &stats).unwrap_or(edits);
        edits.iter().flat_map(Edit::rules).for_each(|rule| _ = left_out.remove(&rule));
        tuned.functions[subject.index].edits = edits;
        runs.notes.extend(subject.notes);
        (subject.name.to_owned(), switchboard.names(&left_out))
    };
    rounds.subjects.into_iter().map(settle).collect()
}

fn subjects<'a>(
    module: &Optimized<'a>,
    runs: &Runs,
    speculative: &'a RuleSet,
    mut candidates: Candidates,
) -> Vec<Subject<'a>> {
    let total: f64 = runs.originals().values().map(|stats| f64::from(stats.instructions)).sum();
    let subject = |(index, function)| {
        let original = runs.original(module.source, function)?;
        Some(Subject {
            index,
            name: name_of(module.source, function),
            is_kernel: function.is_kernel,
            cost: (WHOLE - OVERHEAD) * f64::from(original.instructions) / total,
            original,
            shortlist: Shortlist::new(candidates.remove(&index).unwrap_or_default()),
            search: HillClimb::new(original, speculative),
            notes: Vec::new(),
        })
    };
    let mut subjects: Vec<_> = module.functions.iter().enumerate().filter_map(subject).collect();
    subjects.sort_by(|one, other| one.cost.total_cmp(&other.cost));
    subjects
}

impl<'a> Rounds<'a> {
    /// Assembles the first candidate of every subject, then the second, and so on. Leaves the searches two whole runs,
    /// or half of a smaller budget.
    fn try_candidates(&mut self, runs: &mut Runs) {
        let reserve = f64::min(2.0 * WHOLE, runs.budget / 2.0);
        let mut batches = Vec::new();
        for place in 0.. {
            let (mut batch, mut cost) = (Vec::new(), OVERHEAD);
            let subjects = self.subjects.iter().enumerate();
            let mut entrants: Vec<_> =
                subjects.filter_map(|(at, one)| Some((at, one, one.shortlist.get(place)?))).collect();
            entrants.sort_by(|(.., one), (.., other)| other.gain.total_cmp(&one.gain));
            for (at, subject, Candidate { edits, .. }) in entrants {
                let length = self.background.functions[subject.index].body.len();
                let edited = edits.iter().fold(length, |length, edit| length + edit.text.len() - edit.range.len());
                let own = subject.cost * (edited as f64 / length as f64).min(MOST_GROWTH);
                // If it wins, the final check assembles its copies once more.
                let own = if place == 0 && self.subjects.len() > 1 { 2.0 * own - subject.cost } else { own };
                if cost + own <= runs.budget - reserve {
                    cost += own;
                    batch.push((at, VariantId::Candidate(place)));
                }
            }
            if batch.is_empty() {
                break;
            }
            runs.budget -= cost;
            batches.push(batch);
        }
        for ((at, variant), stats) in self.measure(batches, runs) {
            if let VariantId::Candidate(place) = variant {
                self.subjects[at].shortlist.record(place, stats);
            }
        }
    }

    /// Assembles the batches in parallel, and notes the entries that give no figures.
    fn measure(&mut self, mut batches: Vec<Vec<Entry>>, runs: &Runs) -> Vec<(Entry, KernelStats)> {
        let mut measured = Vec::new();
        while !batches.is_empty() {
            let outcomes: Vec<_> = batches.par_iter().map(|batch| self.assemble(batch, runs)).collect();
            for (batch, outcome) in std::mem::take(&mut batches).into_iter().zip(outcomes) {
                match outcome {
                    Ok(all) => {
                        for (&entry, one) in batch.iter().zip(all) {
                            match one {
                                Ok(stats) => measured.push((entry, stats)),
                                Err(cause) => self.subjects[entry.0].note_dropped(cause),
                            }
                        }
                    }
                    Err(failure) => batches.extend(self.split_or_drop(&batch, &failure)),
                }
            }
        }
        measured
    }

    /// Plays a round of the searches. Returns whether there was anything left to try, and budget for it.
    fn play(&mut self, runs: &mut Runs) -> bool {
        let batches: Vec<_> = (0..RUNS_PER_ROUND).map_while(|_| self.next_batch(&mut runs.budget)).collect();
        let has_played = !batches.is_empty();
        let mut results = BTreeMap::<usize, Vec<(TrialId, KernelStats)>>::new();
        for ((at, variant), stats) in self.measure(batches, runs) {
            if let VariantId::Trial(trial) = variant {
                results.entry(at).or_default().push((trial, stats));
            }
        }
        for (switch, helped) in results.iter().flat_map(|(&at, results)| self.subjects[at].search.record(results)) {
            let (wins, tries) = self.lessons.entry(switch).or_default();
            (*wins, *tries) = (*wins + u32::from(helped), *tries + 1);
        }
        has_played
    }

    /// Starts the next trial of as many subjects as can be paid for.
    fn next_batch(&mut self, budget: &mut f64) -> Option<Vec<Entry>> {
        let (switchboard, module, lessons) = (self.switchboard, self.module, &self.lessons);
        let promise =
            |switch: &Switch| lessons.get(switch).map_or(500, |(wins, tries)| 1000 * (wins + 1) / (tries + 2));
        let start_trial = |subject: &mut Subject<'a>| {
            subject.search.next(promise, |off| {
                match switchboard.optimizer(&off).optimize_function(module, subject.index) {
                    Ok(function) => {
                        Some(Variant { off, fired: switchboard.fired_in(&function.edits), edits: function.edits })
                    }
                    Err(error) => {
                        subject.notes.push(format!("dropped a variant of `{}`: {error}", subject.name));
                        None
                    }
                }
            })
        };
        let trials: Vec<_> = self.subjects.par_iter_mut().map(start_trial).collect();
        let mut cost = OVERHEAD;
        let entries = trials.into_iter().enumerate().filter_map(|(at, trial)| Some((at, VariantId::Trial(trial?))));
        let affordable = entries.take_while(|&(at, _)| {
            cost += self.subjects[at].cost;
            cost <= *budget + 1e-9
        });
        let batch: Vec<_> = affordable.collect();
        *budget -= if batch.is_empty() { 0.0 } else { cost };
        (!batch.is_empty()).then_some(batch)
    }

    /// The figures of each entry, unless it may round otherwise than the original.
    fn assemble(&self, batch: &[Entry], runs: &Runs) -> Result<Vec<Result<KernelStats, Cause>>, AssemblyError> {
        let subjects = || batch.iter().map(|&(at, _)| &self.subjects[at]);
        let mut module = self.background.clone();
        for (subject, &(_, variant)) in subjects().zip(batch) {
            module.functions[subject.index].edits = subject.edits(variant).to_vec();
        }
        let is_partial = batch.len() < self.subjects.len() && subjects().all(|subject| subject.is_kernel);
        let kernels: Vec<_> = subjects().map(|subject| subject.name).filter(|_| is_partial).collect();
        let outcome = runs.assemble(&module, &kernels)?;
        let measure = |&Subject { name, .. }| {
            let stats = *outcome.assembly.get(name).ok_or_else(|| AssemblyError::MissingKernel(name.to_owned()))?;
            Ok(outcome.rounding_difference(name).map_or(Ok(stats), Err))
        };
        subjects().map(measure).collect()
    }

    /// The batches to try in place of one that failed.
    fn split_or_drop(&mut self, batch: &[Entry], failure: &AssemblyError) -> Vec<Vec<Entry>> {
        if batch.len() > 1 && self.splits > 0 {
            self.splits -= 1;
            return batch.chunks(batch.len().div_ceil(2)).map(<[_]>::to_vec).collect();
        }
        let subject = &mut self.subjects[batch[0].0];
        let others = if batch.len() > 1 { format!(" and of {} more", batch.len() - 1) } else { String::new() };
        subject.notes.push(format!("dropped a variant of `{}`{others}: {failure}", subject.name));
        Vec::new()
    }
}
