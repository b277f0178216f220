//! The cost model: how many SASS instructions the average warp executes, those with a false guard included.
//!
//! A [`profile`] says how often each line of PTX runs. It comes from running a launch in the interpreter, or else from a
//! [`guess`]. The cubin's line table leads from each block of a [`routine`] back to those lines, which give the odds of
//! its [`branches`] and, after [`unrolling`], the iterations of its loops. [`flow`] turns both into block frequencies.

mod branches;
mod flow;
mod foregone;
mod guess;
mod profile;
mod routine;
mod source;
mod trip_count;
mod unrolling;

use rayon::prelude::*;

use super::sass::Kind;
use super::{Assembly, LaunchCost, MachineCode};
use crate::Error;
use crate::launch::KernelLaunch;
use crate::verify::execution_counts::ExecutionCounts;
use branches::ProfiledBranches;
use guess::guess_counts;
use profile::Profile;
use routine::Routine;
pub(crate) use source::Body;
use source::Source;

impl Assembly {
    /// Fills in what each function executes. `ptx` is the text that was assembled, with
    /// [`LineTable::FLAG`](super::LineTable::FLAG). Launches of kernels that were not assembled are passed over.
    pub fn estimate_costs(&mut self, ptx: &[u8], launches: &[KernelLaunch]) -> Result<(), Error> {
        let source = Source::new(ptx)?;
        let estimate = |(name, code): (&String, &std::sync::Arc<MachineCode>)| {
            let own: Vec<_> = launches.iter().filter(|launch| launch.kernel == *name).collect();
            estimate_function(&source, name, code, &own)
        };
        let estimates: Vec<_> = self.code.par_iter().map(estimate).collect::<Result<_, _>>()?;
        for (stats, (guessed, launches)) in self.stats.values_mut().zip(estimates) {
            let measured = weighted_mean(&launches);
            (stats.executed, stats.guessed, stats.is_launched) =
                (measured.unwrap_or(guessed), guessed, measured.is_some());
            self.launches.extend(launches);
        }
        Ok(())
    }
}

/// The cost by the guess, and that of each launch.
fn estimate_function(
    source: &Source,
    name: &str,
    code: &MachineCode,
    launches: &[&KernelLaunch],
) -> Result<(f64, Vec<LaunchCost>), Error> {
    let routines = Routine::all(code);
    let Some(outline) = source.function(name.as_bytes()) else {
        return Ok((executed(&routines, &Profile::default()), Vec::new()));
    };
    let bodies = source.bodies(outline)?;
    let cost = |counts: &[_]| executed(&routines, &Profile::new(source, &bodies, counts));
    let run = |KernelLaunch { index, binding, .. }: &KernelLaunch| {
        let (counts, launch) = (ExecutionCounts::measure(&source.module, outline, binding)?, binding.launch);
        Ok(LaunchCost {
            index: *index,
            name: launch.label().to_owned(),
            kernel: name.to_owned(),
            warps: launch.count as f64 * launch.blocks() as f64 * launch.threads_per_block().div_ceil(32) as f64,
            executed: counts.is_complete.then(|| cost(&counts.instructions)),
        })
    };
    Ok((cost(&guess_counts(&bodies)), launches.iter().copied().map(run).collect::<Result<_, Error>>()?))
}

/// Over all the warps of the launches, if there are some and each ran to its end.
fn weighted_mean(launches: &[LaunchCost]) -> Option<f64> {
    let total: f64 = launches.iter().map(|launch| Some(launch.executed? * launch.warps)).sum::<Option<_>>()?;
    let warps: f64 = launches.iter().map(|launch| launch.warps).sum();
    (warps > 0.0).then(|| rounded(total / warps))
}

fn executed(routines: &[Routine], profile: &Profile) -> f64 {
    let no_lines = Profile::default();
    // What each routine executes in all, or for ptxas's own in one call. Those call no others on their usual path.
    let cost = |routine: &Routine, costs_of_calls: &[f64]| -> f64 {
        let model = ProfiledBranches::new(routine, routines, if routine.is_built_in { &no_lines } else { profile });
        let is_entered_once = routine.is_built_in || std::ptr::eq(routine, &routines[0]);
        let calls = if is_entered_once { 1.0 } else { model.count(0).unwrap_or(1.0) };
        let blocks = routine.blocks.iter().map(|block| -> f64 {
            let issued = block.iter().filter(|located| located.instruction.kind() != Kind::Nop);
            let calls = block.iter().filter(|located| !located.instruction.is_guarded());
            issued.count() as f64 + calls.filter_map(|located| costs_of_calls.get(located.callee?)).sum::<f64>()
        });
        blocks.zip(routine.flow.frequencies(calls, &model)).map(|(length, frequency)| length * frequency).sum()
    };
    let costs_of_calls: Vec<_> = routines.iter().map(|it| if it.is_built_in { cost(it, &[]) } else { 0.0 }).collect();
    rounded(routines.iter().filter(|it| !it.is_built_in).map(|it| cost(it, &costs_of_calls)).sum())
}

/// So that the order of a sum cannot decide a comparison.
fn rounded(count: f64) -> f64 {
    (count * 100.0).round() / 100.0
}
