//! `ptx-opt PATH...`, the main job.

use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use super::args::{BatchArgs, RuleArgs};
use super::batch;
use super::console::{self, Reader};
use super::outputs::{Job, Mode, OutputArgs};
use super::status::{Failure, Status};
use super::tally::{RuleCounts, Tally};
use crate::cleaned::{Cleaned, contain_panic};
use crate::isa::Target;
use crate::report::diff::UnifiedDiff;
use crate::{Optimizer, Options, files};

#[derive(Args)]
pub struct OptimizeArgs {
    #[command(flatten)]
    batch: BatchArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Count how often each rule fired
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    rules: RuleArgs,
    /// Raise .target, and .version as far as needed
    #[arg(long, value_name = "sm_XX")]
    target: Option<Target>,
}

pub fn run(args: &OptimizeArgs) -> Result<Status, Failure> {
    batch::limit_threads(args.batch.jobs);
    let mode = args.output.mode(&args.batch.paths, args.stats)?;
    let optimizer = Optimizer::new(&Options { target: args.target, ..args.rules.options()? })?;
    let worker = Worker { optimizer: &optimizer, mode };
    let mut reporter = Reporter { mode, status: Status::Success, tally: Tally::default() };
    // A bar would be drawn across a module that goes to the terminal.
    let is_chatty = !args.batch.quiet && mode != Mode::Stdout;
    let jobs = mode.plan(&args.batch)?;
    if batch::run(jobs, is_chatty, |job| worker.process(job?), |result| reporter.report(result)).is_break() {
        return Ok(reporter.status);
    }
    if args.stats {
        console::say(reporter.tally.table(&optimizer));
    }
    if is_chatty {
        console::say(reporter.tally.summary(mode.writes_modules()));
    }
    Ok(reporter.status)
}

/// What is left to tell of a file, once its text and edits are dropped.
struct Outcome {
    path: PathBuf,
    is_changed: bool,
    counts: RuleCounts,
    diff: Vec<u8>,
}

/// Does what can be done for each file in parallel.
struct Worker<'a> {
    optimizer: &'a Optimizer,
    mode: Mode<'a>,
}

impl Worker<'_> {
    fn process(&self, Job { input, output }: Job) -> Result<Outcome, Failure> {
        let source = input.read()?;
        let module = Cleaned::new(&source, |source| contain_panic(|| self.optimizer.optimize(source)))
            .map_err(|error| Failure::in_module(&input.path, &error))?;
        let mut diff = Vec::new();
        match self.mode {
            Mode::Check | Mode::Discard => {}
            // An untouched file keeps its time stamp, and so sets off no rebuild.
            Mode::InPlace if !module.is_changed() => {}
            Mode::InPlace | Mode::File(_) | Mode::Folder(_) => {
                files::write(&output, |out| module.write_to(out)).map_err(|error| Failure::writing(&output, error))?;
            }
            Mode::Stdout => _ = console::print_with(|out| module.write_to(out))?,
            Mode::Diff => UnifiedDiff { optimizer: self.optimizer, is_coloured: console::is_stdout_coloured() }
                .write(&mut diff, &output, &source, module.edits())
                .expect("a Vec accepts every write"),
        }
        Ok(Outcome {
            path: input.path,
            is_changed: module.is_changed(),
            counts: RuleCounts::of(&module.optimized),
            diff,
        })
    }
}

/// Tells of each file in turn.
struct Reporter<'a> {
    mode: Mode<'a>,
    status: Status,
    tally: Tally,
}

impl Reporter<'_> {
    /// Breaks once stdout takes no more.
    fn report(&mut self, result: Result<Outcome, Failure>) -> ControlFlow<()> {
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(failure) => {
                self.tally.add_failure();
                self.status = failure.report();
                return ControlFlow::Continue(());
            }
        };
        self.tally.add(outcome.is_changed, &outcome.counts);
        if outcome.is_changed && matches!(self.mode, Mode::Check | Mode::Diff) {
            self.status = self.status.max(Status::Finding);
            return self.show_finding(&outcome);
        }
        ControlFlow::Continue(())
    }

    fn show_finding(&mut self, outcome: &Outcome) -> ControlFlow<()> {
        if self.mode == Mode::Check {
            console::say(format_args!("would change {}", outcome.path.display()));
            return ControlFlow::Continue(());
        }
        match console::print(&outcome.diff) {
            Ok(Reader::Present) => return ControlFlow::Continue(()),
            Ok(Reader::Gone) => {}
            Err(failure) => self.status = failure.report(),
        }
        ControlFlow::Break(())
    }
}
