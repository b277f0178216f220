//! The results of a run of `bench`. They serialize as its JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::measurement::{BitComparison, Measurement, Mismatch};
use super::plan::Planned;
use super::protocol::Stage;
use super::statistics::{Speed, Times};
use super::supervisor::Loss;
use crate::cli::status::Status;
use crate::cuda::driver::GpuInfo;

const SCHEMA: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Outcome {
    Same,
    Nondeterministic,
    Mismatch,
    Fault,
    Hang,
    /// The launch could not be run at all.
    Error,
}

impl From<Outcome> for &str {
    fn from(outcome: Outcome) -> Self {
        ["same", "nondeterministic", "mismatch", "fault", "hang", "error"][outcome as usize]
    }
}

#[derive(Serialize)]
pub struct LaunchResult {
    #[serde(skip)]
    index: usize,
    #[serde(skip)]
    pub status: Status,
    pub name: String,
    pub(super) file: String,
    pub(super) kernel: String,
    pub(super) outcome: Outcome,
    /// What there is to say of an outcome other than `same`.
    pub detail: Option<String>,
    mismatch: Option<Mismatch>,
    pub overruns: Vec<String>,
    #[serde(flatten, serialize_with = "times_or_nulls")]
    pub(super) times: Option<Times>,
}

/// Every key is present, also for a launch that was not timed.
fn times_or_nulls<S: serde::Serializer>(times: &Option<Times>, out: S) -> Result<S::Ok, S::Error> {
    match times {
        Some(times) => times.serialize(out),
        None => out.collect_map(["microseconds", "spread", "noise", "speed", "samples"].map(|key| (key, ()))),
    }
}

impl LaunchResult {
    pub fn new(Planned { index, name, file, job }: Planned, result: Result<Measurement, Loss>) -> Self {
        let (outcome, status, detail) = match &result {
            Ok(measurement) => judge_bits(&measurement.bits),
            Err(loss) => judge_loss(loss),
        };
        let (mismatch, overruns, times) = match result {
            Ok(Measurement { bits: BitComparison::Mismatch(at), overruns, times }) => (Some(at), overruns, Some(times)),
            Ok(Measurement { overruns, times, .. }) => (None, overruns, Some(times)),
            Err(_) => Default::default(),
        };
        let file = file.display().to_string();
        Self { index, status, name, file, kernel: job.kernel, outcome, detail, mismatch, overruns, times }
    }
}

fn judge_bits(bits: &BitComparison) -> (Outcome, Status, Option<String>) {
    match bits {
        BitComparison::Same => (Outcome::Same, Status::Success, None),
        BitComparison::Nondeterministic(buffers) => {
            let detail = format!("BEFORE differs from itself in {}", buffers.join(" and "));
            (Outcome::Nondeterministic, Status::Success, Some(detail))
        }
        BitComparison::Mismatch(at) => (Outcome::Mismatch, Status::Finding, Some(format!("mismatch in {at}"))),
    }
}

/// If only AFTER fails, that is a finding about it. Otherwise the launch itself is in doubt.
fn judge_loss(Loss { stage, is_hang, cause }: &Loss) -> (Outcome, Status, Option<String>) {
    let (who, status) = match stage {
        Stage::Preparing => return (Outcome::Error, Status::Error, Some(cause.clone())),
        Stage::Before => ("BEFORE", Status::Error),
        Stage::After => ("AFTER", Status::Finding),
        Stage::Timing => ("a timed run", Status::Error),
    };
    let (outcome, verb) = if *is_hang { (Outcome::Hang, "hangs") } else { (Outcome::Fault, "fails") };
    (outcome, status, Some(format!("{who} {verb}: {cause}")))
}

#[derive(Serialize)]
pub struct Results {
    schema: u32,
    version: &'static str,
    pub(super) gpu: GpuInfo,
    /// The geometric mean of after over before, among the launches that were timed and did not mismatch.
    ratio: Option<f64>,
    pub(super) launches: Vec<LaunchResult>,
}

impl Results {
    pub fn new(gpu: GpuInfo, mut launches: Vec<LaunchResult>) -> Self {
        launches.sort_by_key(|launch| launch.index);
        let logs: Vec<_> = sound_times(&launches).map(|times| times.ratio().ln()).collect();
        let ratio = (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp());
        Self { schema: SCHEMA, version: env!("CARGO_PKG_VERSION"), gpu, ratio, launches }
    }

    pub fn status(&self) -> Status {
        self.launches.iter().map(|launch| launch.status).fold(Status::Success, Status::max)
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    pub(super) fn device(&self) -> String {
        format!("{} (sm_{}, driver for CUDA {})", self.gpu.name, self.gpu.sm, self.gpu.cuda)
    }

    /// As in `3 launches: 2 same, 1 mismatch; 1 faster, 0 slower, 1 within noise; time ratio 0.950`.
    pub fn summary(&self) -> String {
        use Outcome::*;
        let outcomes = [Same, Nondeterministic, Mismatch, Fault, Hang, Error].into_iter().filter_map(|outcome| {
            let count = self.launches.iter().filter(|launch| launch.outcome == outcome).count();
            (count > 0).then(|| format!("{count} {}", <&str>::from(outcome)))
        });
        let speeds = [Speed::Faster, Speed::Slower, Speed::WithinNoise].map(|speed| {
            format!("{} {}", sound_times(&self.launches).filter(|times| times.speed == speed).count(), speed.name())
        });
        let times = self.ratio.map_or(String::new(), |ratio| format!("; {}; time ratio {ratio:.3}", speeds.join(", ")));
        let (count, plural) = (self.launches.len(), if self.launches.len() == 1 { "" } else { "es" });
        format!("{count} launch{plural}: {}{times}", outcomes.collect::<Vec<_>>().join(", "))
    }
}

/// The speed of a kernel that computes something else says nothing.
fn sound_times(launches: &[LaunchResult]) -> impl Iterator<Item = Times> {
    launches.iter().filter(|launch| launch.outcome != Outcome::Mismatch).filter_map(|launch| launch.times)
}
