//! `ptx-opt PATH...`, the main job.

use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use crate::Optimizer;
use crate::cli::args::BatchArgs;
use crate::cli::cleaned::Cleaned;
use crate::cli::console::{self, Reader};
use crate::cli::files::{self, Durability};
use crate::cli::launches::Launches;
use crate::cli::log::Entry;
use crate::cli::options::{OptimizerArgs, Settings, Task};
use crate::cli::outputs::{Job, Mode, OutputArgs};
use crate::cli::panics::contain_panic;
use crate::cli::ptxas::{self, failure_in};
use crate::cli::report::{Formats, ModuleView, Part, Report, UnifiedDiff};
use crate::cli::reports::ReportArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::tally::{RuleCounts, Tally};
use crate::cli::{batch, build};
use crate::cuda::{Ptxas, Totals};
use crate::instrument::instrument;
use crate::tune::{Findings, Tuner};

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
    optimizer: OptimizerArgs,
    #[command(flatten)]
    reports: ReportArgs,
}

impl OptimizeArgs {
    pub fn starts_with_missing_file(&self) -> bool {
        self.batch.paths.first().is_some_and(|path| !path.exists())
    }

    fn mode(&self) -> Result<Mode<'_>, Failure> {
        let wants_report = self.stats || self.optimizer.has_log() || self.reports.paths().next().is_some();
        match (self.output.mode(&self.batch.paths, wants_report)?, self.reports.takes_stdout()) {
            (Mode::Stdout, true) => Ok(Mode::Discard),
            (Mode::Stdout, false) if self.reports.has_page() && !self.output.is_given() => Ok(Mode::Discard),
            (Mode::Diff, true) => Err(Failure("stdout cannot take both a report and the diff".into())),
            (mode, _) => Ok(mode),
        }
    }
}

pub fn run(args: &OptimizeArgs) -> Result<Status, Failure> {
    args.batch.threads.limit();
    let mode = args.mode()?;
    let settings = &args.optimizer.settings()?;
    let (tuner, launches) = match &settings.task {
        Task::Tune { budget, launches } => {
            (Some(build::tuner(&settings.options, settings.ptxas.find()?, *budget)?), &Launches::new(launches.clone()))
        }
        _ => (None, &Launches::default()),
    };
    let optimizer = match &tuner {
        Some(tuner) => tuner.optimizer(),
        None => &Optimizer::new(&settings.options)?,
    };
    let worker = Worker {
        settings,
        launches,
        optimizer,
        tuner: tuner.as_ref(),
        instrumenting_ptxas: (settings.task == Task::Instrument).then(|| settings.ptxas.find()).transpose()?,
        formats: args.reports.formats(optimizer.rules()),
        mode,
    };
    let mut reporter = Reporter::new(mode, args.batch.quiet);
    // A bar would be drawn across a module that goes to the terminal.
    let is_chatty = !args.batch.quiet && mode != Mode::Stdout;
    let jobs = mode.plan(&args.batch)?;
    args.reports.check(jobs.iter().flatten().flat_map(|job| [job.input.path.as_path(), &job.output]))?;
    let runs = || tuner.as_ref().map(|tuner| format!("{} ptxas runs, ", tuner.runs())).unwrap_or_default();
    let report = |result| reporter.report(result);
    if batch::run_with_detail(jobs, is_chatty, runs, |job| worker.process(job?), report).is_break() {
        return Ok(reporter.status);
    }
    launches.warn_of_unmatched();
    args.reports.write(&reporter.report, optimizer.rules())?;
    if args.stats {
        console::say(reporter.tally.table(optimizer));
    }
    if is_chatty {
        console::say(reporter.tally.summary(mode.writes_modules()));
        reporter.sass.iter().for_each(|totals| console::say(ptxas::summary(totals)));
    }
    Ok(reporter.status)
}

/// What is left to tell of a file, once its text and edits are dropped.
struct Outcome {
    path: PathBuf,
    is_changed: bool,
    counts: RuleCounts,
    diff: Vec<u8>,
    findings: Option<Findings>,
    warnings: Vec<String>,
    part: Option<Part>,
}

/// Does what can be done for each file in parallel.
struct Worker<'a> {
    settings: &'a Settings,
    launches: &'a Launches,
    optimizer: &'a Optimizer,
    tuner: Option<&'a Tuner>,
    instrumenting_ptxas: Option<Ptxas>,
    formats: Formats<'a>,
    mode: Mode<'a>,
}

impl Worker<'_> {
    fn process(&self, Job { input, output }: Job) -> Result<Outcome, Failure> {
        let source = input.read()?;
        let launches = self.launches.of_module(&input, &source)?;
        let launches = (!self.launches.file.launches.is_empty()).then_some(&launches[..]);
        let (mut findings, mut warnings) = (None, Vec::new());
        let mut optimize = |source| match (self.tuner, &self.instrumenting_ptxas) {
            (Some(tuner), _) => tuner.tune(source, launches).map(|(tuned, found)| {
                warnings = found.notes.clone();
                findings = Some(found);
                tuned
            }),
            (_, Some(ptxas)) => instrument(source, self.optimizer, vec![ptxas.clone()]).map(|(module, skipped)| {
                warnings = skipped;
                module
            }),
            _ => Ok(self.optimizer.optimize(source)?),
        };
        let module = Cleaned::new(&source, |source| contain_panic(|| optimize(source)));
        let origin = input.resolved.as_ref().map(|_| input.path.as_path());
        self.settings.keep_in_log(&Entry {
            origin,
            source: &source,
            result: module.as_ref().ok(),
            ptxas: &[],
            notes: &warnings,
        })?;
        let module = module.map_err(|failure| failure_in(&input.path, failure))?;
        let mut diff = Vec::new();
        let unwritten = |error| Failure::writing(&output, error);
        let length = || Some(module.optimized.text_length());
        match self.mode {
            Mode::Check | Mode::Discard => {}
            // An untouched file keeps its time stamp, and so sets off no rebuild.
            Mode::InPlace if !module.is_changed() => {}
            Mode::InPlace => {
                files::replace(&output, Durability::Synced, length(), |out| module.write_to(out)).map_err(unwritten)?
            }
            Mode::File(_) | Mode::Folder(_) => {
                let durability = if input.may_be(&output) { Durability::Synced } else { Durability::Buffered };
                files::write(&output, durability, length(), |out| module.write_to(out)).map_err(unwritten)?;
            }
            Mode::Stdout => _ = console::print_with(|out| module.write_to(out))?,
            Mode::Diff => {
                let writer = UnifiedDiff { optimizer: self.optimizer, is_coloured: console::is_stdout_coloured() };
                writer
                    .explain_copies(&mut diff, &module.optimized)
                    .and_then(|()| writer.write(&mut diff, &output, &source, module.edits()))
                    .expect("a Vec accepts every write");
            }
        }
        Ok(Outcome {
            part: self.formats.part(|| ModuleView::optimized(&input.path, &module.optimized, findings.as_ref())),
            findings,
            warnings,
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
    is_quiet: bool,
    /// What tuning gained.
    sass: Option<Totals>,
    report: Report,
}

impl<'a> Reporter<'a> {
    fn new(mode: Mode<'a>, is_quiet: bool) -> Self {
        Self { mode, status: Status::Success, tally: Tally::default(), is_quiet, sass: None, report: Report::default() }
    }

    /// Breaks once stdout takes no more.
    fn report(&mut self, result: Result<Outcome, Failure>) -> ControlFlow<()> {
        let mut outcome = match result {
            Ok(outcome) => outcome,
            Err(failure) => {
                self.tally.add_failure();
                self.status = failure.report();
                self.report.add_failure(failure);
                return ControlFlow::Continue(());
            }
        };
        self.tally.add(outcome.is_changed, &outcome.counts);
        outcome.part.take().into_iter().for_each(|part| self.report.add(part));
        if let Some(Findings { comparison, .. }) = &outcome.findings {
            self.sass.get_or_insert_default().add(comparison);
        }
        for warning in outcome.warnings.iter().filter(|_| !self.is_quiet) {
            console::warning(format_args!("{}: {warning}", outcome.path.display()));
        }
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
