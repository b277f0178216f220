//! `ptx-opt verify`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::PairArgs;
use crate::cli::batch;
use crate::cli::console::{self, counted};
use crate::cli::inputs::{self, Input};
use crate::cli::launches::{LaunchArgs, Launches};
use crate::cli::status::{Failure, Status};
use crate::launch::Signature;
use crate::syntax::Module;
use crate::verify::{Finding, Invalid, Settings, Verdict, verify_launches};

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    pair: PairArgs,
    #[command(flatten)]
    launches: LaunchArgs,
    /// Try other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Search N times as long
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    effort: u16,
    /// List every changed function
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// Report only mismatches and errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Default)]
struct Totals {
    same: usize,
    partly_run: usize,
    inconclusive: usize,
    mismatched: usize,
    changed: usize,
    executed: usize,
}

pub fn run(args: &VerifyArgs) -> Result<Status, Failure> {
    args.pair.threads.limit();
    let mut totals = Totals::default();
    let launches = args.launches.load()?;
    let work = |pair| verify_file(args, &launches, pair);
    let failures = batch::run_all(inputs::pairs(&args.pair, args.quiet)?, !args.quiet, work, |(path, findings)| {
        findings.iter().for_each(|finding| totals.add(args, &path, finding));
    });
    if !args.quiet {
        launches.warn_of_unmatched();
        console::say(totals.summary());
    }
    Ok(failures.status().max(if totals.mismatched > 0 { Status::Finding } else { Status::Success }))
}

fn verify_file(
    args: &VerifyArgs,
    launches: &Launches,
    [before, after]: [Input; 2],
) -> Result<(PathBuf, Vec<Finding>), Failure> {
    let (old, new) = (before.read()?, after.read()?);
    let mut bound = Vec::new();
    if args.launches.launches.is_some() {
        let module = Module::parse(&old).map_err(|error| Failure::in_module(&before.path, &error))?;
        let path = Some(before.path.as_path()).filter(|_| before.resolved.is_some());
        bound = launches.bind(path, &Signature::all(&module)).into_iter().collect::<Result<_, _>>()?;
    }
    let bound: Vec<_> = bound.iter().map(|launch| (launch.kernel.as_str(), &launch.binding)).collect();
    match verify_launches(&old, &new, Settings { seed: args.seed, effort: args.effort.into() }, &bound) {
        Ok(findings) => Ok((after.path, findings)),
        Err(Invalid::Before(error)) => Err(Failure::in_module(&before.path, &error)),
        Err(Invalid::After(error)) => Err(Failure::in_module(&after.path, &error)),
    }
}

impl Totals {
    /// Counts a finding, and reports it if it is of note.
    fn add(&mut self, args: &VerifyArgs, path: &Path, finding: &Finding) {
        let Finding { name, changed, executed, first_unreached, first_unreached_after, verdict } = finding;
        let unreached = match (first_unreached, first_unreached_after) {
            (Some(line), _) => format!(", but not line {line} of BEFORE"),
            (None, Some(line)) => format!(", but not line {line} of AFTER"),
            (None, None) => String::new(),
        };
        self.changed += changed;
        self.executed += executed;
        let (count, is_shown, message) = match verdict {
            Verdict::Same => (&mut self.same, args.verbose, format!("same; {}{unreached}", share(*executed, *changed))),
            Verdict::PartlyRun => {
                (&mut self.partly_run, !args.quiet, format!("partly run; {}{unreached}", share(*executed, *changed)))
            }
            Verdict::Inconclusive => {
                (&mut self.inconclusive, !args.quiet, format!("inconclusive; {}{unreached}", share(0, *changed)))
            }
            Verdict::Mismatch { trial, difference } => {
                let found = trial.map_or(String::new(), |trial| format!(" with seed {}, trial {trial}", args.seed));
                (&mut self.mismatched, true, format!("mismatch{found}\n  {}", difference.replace('\n', "\n  ")))
            }
        };
        *count += 1;
        if is_shown {
            console::say(format_args!("{}: {name}: {message}", path.display()));
        }
    }

    fn summary(&self) -> String {
        let Self { same, partly_run, inconclusive, mismatched, changed, executed } = *self;
        format!(
            "{}: {same} same, {partly_run} partly run, {inconclusive} inconclusive, {mismatched} mismatched; {}",
            counted(same + partly_run + inconclusive + mismatched, "changed function"),
            share(executed, changed)
        )
    }
}

fn share(executed: usize, changed: usize) -> String {
    // Rounded down, so that 100% means all.
    match (1000 * executed).checked_div(changed) {
        Some(share) => {
            format!("{executed} of {} ran ({}.{}%)", counted(changed, "changed instruction"), share / 10, share % 10)
        }
        None => "no instruction changed".into(),
    }
}
