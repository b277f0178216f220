//! Times BEFORE, AFTER and BEFORE again, in turns.
//!
//! Each run starts from the initial memory, since a kernel that works in place would drift to other data, and after a
//! write that is several times as large as the L2 cache. That write also keeps the GPU busy while the host queues the
//! launch and its two events, so no time that the host takes lies between them.

use std::iter;

use super::protocol::Stage;
use super::setup::{Setup, Version};
use super::statistics::Times;
use crate::cuda::driver::{Allocation, DeviceMemory, DriverError, Event, Gpu};

/// Writing this takes about 100 µs on the fastest GPUs, where queueing a run takes about 10.
const LEAST_FLUSH_BYTES: usize = 256 << 20;
const FLUSH_MICROSECONDS: f64 = 100.0;
/// Long enough for an idle GPU to raise its clocks.
const WARM_UP_MICROSECONDS: f64 = 100e3;
const SAMPLING_MICROSECONDS: f64 = 500e3;
/// Events tick about once a microsecond, so a sample is the mean of runs that together take this long.
const SAMPLE_MICROSECONDS: f64 = 100.0;
const MAX_RUNS_PER_SAMPLE: usize = 16;

/// Each version comes first, and follows each other one, equally often.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0], [1, 0, 2], [0, 2, 1]];
const MAX_PASSES: usize = 5;

/// `written` says which parts of [`Setup::memory`] BEFORE and AFTER change.
pub fn time(setup: &Setup, written: &[Vec<bool>; 2]) -> Result<Times, DriverError> {
    let mut timer = Timer::new(setup, written)?;
    let pilot = timer.round(ORDERS[0], 1)?;
    let times_within = |budget: f64, each: f64, most: usize| ((budget / each) as usize).clamp(1, most);
    let runs = times_within(SAMPLE_MICROSECONDS, pilot.into_iter().fold(0.0, f64::max), MAX_RUNS_PER_SAMPLE);
    let per_round = runs as f64 * (pilot.iter().sum::<f64>() + 3.0 * FLUSH_MICROSECONDS);

    for &order in ORDERS.iter().cycle().take((WARM_UP_MICROSECONDS / per_round) as usize) {
        timer.round(order, runs)?;
    }
    let passes = times_within(SAMPLING_MICROSECONDS, per_round * ORDERS.len() as f64, MAX_PASSES);
    let rounds = ORDERS.repeat(passes).into_iter().map(|order| timer.round(order, runs));
    let rounds: Vec<_> = rounds.collect::<Result<_, _>>()?;
    let [before, after, control] =
        [0, 1, 2].map(|version| rounds.iter().map(|round| round[version]).collect::<Vec<_>>());
    Ok(Times::of(&before, &after, &control))
}

/// Memory that a kernel changes, and a copy of its initial contents on the GPU.
struct Backup<'a> {
    memory: &'a DeviceMemory<'a>,
    initial: Allocation<'a>,
}

struct Timer<'a> {
    setup: &'a Setup<'a>,
    versions: [&'a Version<'a>; 3],
    backups: Vec<Backup<'a>>,
    flush: Allocation<'a>,
    /// The start and the end of each run of a round.
    events: Vec<[Event<'a>; 2]>,
}

impl<'a> Timer<'a> {
    fn new(setup: &'a Setup, written: &[Vec<bool>; 2]) -> Result<Self, DriverError> {
        let (gpu, versions) = (setup.gpu, [&setup.before, &setup.after, &setup.control]);
        let mut backups: Vec<Backup> = Vec::new();
        for (version, written) in iter::zip(versions, [&written[0], &written[1], &written[0]]) {
            for ((memory, initial), _) in setup.memory(version).zip(written).filter(|(_, is_written)| **is_written) {
                if backups.iter().all(|backup| backup.memory.address() != memory.address()) {
                    backups.push(Backup::new(gpu, memory, initial)?);
                }
            }
        }
        let flush = gpu.allocate(LEAST_FLUSH_BYTES.max(4 * gpu.info.l2_bytes))?;
        Ok(Self { setup, versions, backups, flush, events: Vec::new() })
    }

    /// The mean time of `runs` runs of each version, in microseconds.
    fn round(&mut self, order: [usize; 3], runs: usize) -> Result<[f64; 3], DriverError> {
        let gpu = self.setup.gpu;
        while self.events.len() < order.len() * runs {
            self.events.push([gpu.event()?, gpu.event()?]);
        }
        let turns = || iter::zip(order.repeat(runs), &self.events);
        Stage::Timing.during(|| {
            // The queue is empty here, so the host gets a longer lead.
            self.flush.fill(0)?;
            turns().try_for_each(|(version, events)| self.queue_run(self.versions[version], events))?;
            gpu.synchronize()
        })?;
        let mut means = [0.0; 3];
        for (version, [start, end]) in turns() {
            means[version] += end.microseconds_since(start)? / runs as f64;
        }
        Ok(means)
    }

    fn queue_run(&self, version: &Version, [start, end]: &[Event; 2]) -> Result<(), DriverError> {
        self.backups.iter().try_for_each(|backup| backup.memory.copy_from(&backup.initial))?;
        self.flush.fill(0)?;
        start.record()?;
        self.setup.launch(version)?;
        end.record()
    }
}

impl<'a> Backup<'a> {
    fn new(gpu: &'a Gpu, memory: &'a DeviceMemory, contents: &[u8]) -> Result<Self, DriverError> {
        let initial = gpu.allocate(contents.len())?;
        initial.upload(contents)?;
        Ok(Self { memory, initial })
    }
}
