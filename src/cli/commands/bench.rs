//! `ptx-opt bench`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::args::PairArgs;
use crate::cli::batch::Failures;
use crate::cli::bench::{self, LaunchResult, Results, Supervisor};
use crate::cli::launches::LaunchArgs;
use crate::cli::reports::ReportArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::{batch, console, inputs};

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(mut_arg("launches", |arg| arg.required(true)))]
#[command(mut_arg("json", |arg| arg.help("Write the results as JSON; - is stdout")))]
#[command(mut_arg("html", |arg| arg.help("Write the results as a page")))]
pub struct BenchArgs {
    #[command(flatten)]
    pair: PairArgs,
    #[command(flatten)]
    launches: LaunchArgs,
    /// Fill the buffers with other values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop a kernel that runs for longer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Show only the totals and the failures
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    reports: ReportArgs,
}

pub fn run(program: &Path, args: &BenchArgs) -> Result<Status, Failure> {
    args.pair.threads.limit();
    let launches = args.launches.load()?;
    let pairs = inputs::pairs_with_cubins(&args.pair, args.quiet)?;
    let modules = pairs.iter().flatten().flatten().map(|input| input.path.as_path());
    args.reports.check(modules.chain(args.launches.launches.as_deref()))?;

    let (mut planned, mut misfits) = (Vec::new(), Failures::default());
    let plan = |pair| bench::plan(&launches, &pair, args.seed);
    let mut failures = batch::run_all(pairs, false, plan, |found| {
        found.into_iter().for_each(|one| one.map_or_else(|misfit| misfits.report(misfit), |one| planned.push(one)));
    });
    failures.0.extend(misfits.0);
    let status = failures.status();
    if planned.is_empty() {
        launches.warn_of_unmatched();
        return if status == Status::Success { Err(Failure("there is no launch to run".into())) } else { Ok(status) };
    }
    let (mut supervisor, gpu) = Supervisor::start(program, Duration::from_secs(args.timeout.into()))?;
    if !args.quiet {
        launches.warn_of_unmatched();
    }

    let bar = progress_bar(planned.len(), args.quiet);
    let mut results = Vec::new();
    for launch in bar.wrap_iter(planned.into_iter()) {
        bar.set_message(launch.name.clone());
        let measured = supervisor.measure(&launch.job);
        let result = LaunchResult::new(launch, measured);
        bar.suspend(|| report(&result, args.quiet));
        results.push(result);
    }
    bar.finish_and_clear();

    let results = Results::new(gpu, results);
    if !args.reports.takes_stdout() {
        let table = if args.quiet { String::new() } else { bench::table(&results) };
        console::print_styled(format_args!("{table}{}\n", results.summary()))?;
    }
    args.reports.write_with(|out| results.write_json(out), |out| bench::write_page(&results, &failures.0, out))?;
    Ok(status.max(results.status()))
}

fn progress_bar(launches: usize, is_quiet: bool) -> ProgressBar {
    if is_quiet || !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} launches, {elapsed} {wide_msg}");
    let bar = ProgressBar::new(launches as u64).with_style(style.expect("a valid template"));
    bar.enable_steady_tick(REDRAW_INTERVAL);
    bar
}

/// Says at once what is amiss with a launch.
fn report(LaunchResult { name, status, detail, overruns, .. }: &LaunchResult, is_quiet: bool) {
    match (status, detail) {
        (Status::Error, Some(detail)) => console::error(format_args!("{name}: {detail}")),
        (Status::Finding, Some(detail)) => console::say(format_args!("{name}: {detail}")),
        (_, Some(detail)) if !is_quiet => console::say(format_args!("{name}: nondeterministic: {detail}")),
        _ => {}
    }
    for buffer in overruns.iter().filter(|_| !is_quiet) {
        console::warning(format_args!("{name}: BEFORE writes outside {buffer}; is that buffer too small?"));
    }
}
