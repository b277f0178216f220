//! `--tune` with a build's own ptxas.

use std::path::{self, Path};

use super::ptxas::PtxasCommand;
use crate::cuda::{AssemblyError, Baseline, Ptxas};
use crate::edit::Optimized;
use crate::launch::{KernelLaunch, LaunchFile, Match, Signature};
use crate::syntax::Module;
use crate::tune::Tuner;
use crate::{Error, Optimizer, Options};

/// A tuner that assumes nothing which the flags of `ptxas` override.
pub fn tuner(options: &Options, ptxas: Ptxas, budget: u32) -> Result<Tuner, Error> {
    let command = PtxasCommand::new("ptxas".into(), ptxas.flags.iter().map(Into::into).collect(), |_| false);
    let ignore_maxntid = options.ignore_maxntid || command.overrides_directives();
    Tuner::new(&Options { ignore_maxntid, ..options.clone() }, ptxas, budget)
}

/// Tunes for the first of `all_ptxas`. A kernel that fares badly under another loses its edits.
pub(super) fn tune<'a>(
    source: &'a [u8],
    launches: Option<&[KernelLaunch]>,
    (options, budget): (&Options, u32),
    all_ptxas: &[Ptxas],
    notes: &mut Vec<String>,
) -> Result<Optimized<'a>, AssemblyError> {
    let tuner = tuner(options, all_ptxas[0].clone(), budget)?;
    let (mut tuned, findings) = tuner.tune(source, launches)?;
    notes.extend(findings.notes);
    for ptxas in &all_ptxas[1..] {
        revert_losses(&mut tuned, tuner.optimizer(), &ptxas.clone().with_line_tables(), notes)?;
    }
    Ok(tuned)
}

fn revert_losses(
    tuned: &mut Optimized,
    optimizer: &Optimizer,
    ptxas: &Ptxas,
    notes: &mut Vec<String>,
) -> Result<(), AssemblyError> {
    let baseline = Baseline::new(ptxas, tuned)?;
    while tuned.functions.iter().any(|function| !function.edits.is_empty()) {
        let (assembly, differences) =
            baseline.check(tuned, |edit| !edit.rules().any(|rule| optimizer.rule(rule).is_approximate()))?;
        let larger = assembly.iter().filter(|(name, stats)| {
            baseline.assembly.get(*name).is_some_and(|original| stats.takes_more_room_than(original))
        });
        let losers: Vec<_> = larger.map(|(name, _)| name).chain(differences.iter().map(|one| &one.function)).collect();
        if losers.is_empty() {
            break;
        }
        notes
            .extend(losers.iter().map(|name| format!("`{name}` loses its edits under another of the build's targets")));
        let is_loser = |name: &[u8]| losers.iter().any(|loser| loser.as_bytes() == name);
        let source = tuned.source;
        let (own, others): (Vec<_>, Vec<_>) =
            tuned.functions.iter_mut().partition(|one| !one.edits.is_empty() && is_loser(&source[one.name.clone()]));
        // If the losers have no edits left, those of the functions that they call are to blame.
        if own.is_empty() { others } else { own }.into_iter().for_each(|function| function.edits.clear());
    }
    Ok(())
}

/// The launches that fit a module's kernels. One name may stand for many kernels in a build, so a misfit is only noted.
pub(super) fn fitting_launches<'f>(
    file: &'f LaunchFile,
    source: &[u8],
    origin: Option<&Path>,
    notes: &mut Vec<String>,
) -> Result<Vec<KernelLaunch<'f>>, Error> {
    let kernels = Signature::all(&Module::parse(source)?);
    // A launch's `file` names PTX, and what a compiler generates has no lasting name.
    let path = origin.filter(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    let path = path.and_then(|path| path::absolute(path).ok());
    let mut launches = Vec::new();
    for Match { index, launch, kernel } in file.matches(path.as_deref(), &kernels) {
        match kernel.and_then(|kernel| Ok((kernel.name.clone(), launch.bind(kernel)?))) {
            Ok((kernel, binding)) => launches.push(KernelLaunch { index, kernel, binding }),
            Err(misfit) => notes.push(format!("{misfit}; the launch is ignored")),
        }
    }
    Ok(launches)
}
