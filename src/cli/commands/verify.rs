//! `ptx-opt verify`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::cli::args::PairArgs;
use crate::cli::batch;
use crate::cli::console::{self, counted};
use crate::cli::inputs::{self, Input};
use crate::cli::status::{Failure, Status};
use crate::verify::{Finding, Invalid, Settings, Verdict, verify};

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    pair: PairArgs,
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
    inconclusive: usize,
    mismatched: usize,
    changed: usize,
    executed: usize,
}

pub fn run(args: &VerifyArgs) -> Result<Status, Failure> {
    args.pair.threads.limit();
    let mut totals = Totals::default();
    let work = |pair| verify_file(args, pair);
    let status = batch::run_all(inputs::pairs(&args.pair, args.quiet)?, !args.quiet, work, |(path, findings)| {
        findings.iter().for_each(|finding| totals.add(args, &path, finding));
    });
    if !args.quiet {
        console::say(totals.summary());
    }
    Ok(status.max(if totals.mismatched > 0 { Status::Finding } else { Status::Success }))
}

fn verify_file(args: &VerifyArgs, [before, after]: [Input; 2]) -> Result<(PathBuf, Vec<Finding>), Failure> {
    match verify(&before.read()?, &after.read()?, Settings { seed: args.seed, effort: args.effort.into() }) {
        Ok(findings) => Ok((after.path, findings)),
        Err(Invalid::Before(error)) => Err(Failure::in_module(&before.path, &error)),
        Err(Invalid::After(error)) => Err(Failure::in_module(&after.path, &error)),
    }
}

impl Totals {
    /// Counts a finding, and reports it if it is of note.
    fn add(&mut self, args: &VerifyArgs, path: &Path, finding: &Finding) {
        let Finding { name, changed, executed, first_unreached, verdict } = finding;
        let unreached = first_unreached.map_or(String::new(), |line| format!(", but not line {line} of BEFORE"));
        self.changed += changed;
        self.executed += executed;
        let (count, is_shown, message) = match verdict {
            Verdict::Same => (&mut self.same, args.verbose, format!("same; {}{unreached}", share(*executed, *changed))),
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
        let Self { same, inconclusive, mismatched, changed, executed } = *self;
        format!(
            "{}: {same} same, {inconclusive} inconclusive, {mismatched} mismatched; {}",
            counted(same + inconclusive + mismatched, "changed function"),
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
