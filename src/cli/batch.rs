//! Works on many files at once, yet reports on them in order.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::status::{Failure, Status};

/// Shorter runs never show a progress bar.
const PATIENCE: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Threads {
    /// Use N threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Threads {
    /// Honours `-j`. Without it, rayon starts its threads on first use, so one small file starts none.
    pub fn limit(&self) {
        if let Some(jobs) = self.jobs {
            // This fails if the process has its pool already, and that one serves as well.
            let _ = ThreadPoolBuilder::new().num_threads(jobs.get()).use_current_thread().build_global();
        }
    }
}

/// The errors that a run has reported, for a report to repeat.
#[derive(Default)]
pub struct Failures(pub Vec<Failure>);

impl Failures {
    pub fn report(&mut self, failure: Failure) {
        failure.report();
        self.0.push(failure);
    }

    pub fn status(&self) -> Status {
        if self.0.is_empty() { Status::Success } else { Status::Error }
    }
}

/// As [`run`], to the end: each failure is reported, and each other result goes to `accept`.
pub fn run_all<T: Send, R: Send>(
    items: Vec<Result<T, Failure>>,
    wants_progress: bool,
    work: impl Fn(T) -> Result<R, Failure> + Sync,
    mut accept: impl FnMut(R) + Send,
) -> Failures {
    let mut failures = Failures::default();
    let report = |result: Result<R, Failure>| {
        result.map_or_else(|failure| failures.report(failure), &mut accept);
        ControlFlow::Continue(())
    };
    let _ = run(items, wants_progress, |item| work(item?), report);
    failures
}

/// Runs `work` on each item, and hands the results to `report` in the order of the items until it breaks.
///
/// A thread takes one item at a time, so memory follows the number of threads and not that of files.
pub fn run<T: Send, R: Send>(
    items: Vec<T>,
    wants_progress: bool,
    work: impl Fn(T) -> R + Sync,
    report: impl FnMut(R) -> ControlFlow<()> + Send,
) -> ControlFlow<()> {
    run_with_detail(items, wants_progress, String::new, work, report)
}

/// As [`run`], for items that take long. The bar also shows the latest `detail`.
pub fn run_with_detail<T: Send, R: Send>(
    items: Vec<T>,
    wants_progress: bool,
    detail: impl Fn() -> String + Send,
    work: impl Fn(T) -> R + Sync,
    mut report: impl FnMut(R) -> ControlFlow<()> + Send,
) -> ControlFlow<()> {
    if !wants_progress || !io::stderr().is_terminal() {
        return in_order(items, work, report);
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {msg}{elapsed}").expect("a valid template");
    let bar = ProgressBar::with_draw_target(Some(items.len() as u64), ProgressDrawTarget::hidden()).with_style(style);
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        scope.spawn(|| draw_until(ended, &bar, detail));
        let work_and_count = |item| {
            let result = work(item);
            bar.inc(1);
            result
        };
        in_order(items, work_and_count, |result| bar.suspend(|| report(result)))
    })
}

/// Draws the bar from the time that the run counts as long until the sender of `ended` is dropped.
fn draw_until(ended: Receiver<()>, bar: &ProgressBar, detail: impl Fn() -> String) {
    let is_running_after = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if is_running_after(PATIENCE) {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while is_running_after(REDRAW_INTERVAL) {
            bar.set_message(detail());
        }
    }
    bar.finish_and_clear();
}

fn in_order<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync,
    report: impl FnMut(R) -> ControlFlow<()> + Send,
) -> ControlFlow<()> {
    let is_parallel = items.len() > 1;
    let queue = Mutex::new(Queue { next: 0, early: BTreeMap::new(), report });
    let finish = |(index, item)| {
        let result = work(item);
        queue.lock().expect("reporting does not panic").push(index, result)
    };
    let mut items = items.into_iter().enumerate();
    if is_parallel { items.par_bridge().try_for_each(finish) } else { items.try_for_each(finish) }
}

/// Holds results back until all earlier ones are reported.
struct Queue<R, F> {
    next: usize,
    early: BTreeMap<usize, R>,
    report: F,
}

impl<R, F: FnMut(R) -> ControlFlow<()>> Queue<R, F> {
    /// After a break, `next` stays on a result that is gone, so nothing more is reported.
    fn push(&mut self, index: usize, result: R) -> ControlFlow<()> {
        self.early.insert(index, result);
        while let Some(result) = self.early.remove(&self.next) {
            (self.report)(result)?;
            self.next += 1;
        }
        ControlFlow::Continue(())
    }
}
