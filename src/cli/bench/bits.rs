//! Runs both versions from the same memory, and compares every byte.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::ops::Range;

use super::measurement::{BitComparison, Mismatch};
use super::protocol::Stage;
use super::setup::{GuardedBuffer, Setup, Variable, Version};
use crate::cuda::driver::DriverError;
use crate::launch::ScalarType;

/// How often BEFORE runs again to show that a difference is its own.
const RERUNS: usize = 8;

/// What is left in [`Setup::memory`] after a run.
type Snapshot = Vec<Vec<u8>>;

/// Where two runs differ. The key numbers the margins, buffers and variables, each of which is judged by itself.
type Differences = BTreeMap<usize, Mismatch>;

pub struct Compared {
    pub bits: BitComparison,
    pub overruns: Vec<String>,
    /// For BEFORE and for AFTER, which parts of [`Setup::memory`] the kernel changes.
    pub written: [Vec<bool>; 2],
}

pub fn compare(setup: &Setup) -> Result<Compared, DriverError> {
    let reference = run(setup, &setup.before, Stage::Before)?;
    let rerun =
        || run(setup, &setup.before, Stage::Before).map(|again| differences(setup, &reference, &setup.before, &again));
    let mut unstable = rerun()?;
    let after = run(setup, &setup.after, Stage::After)?;
    let mut suspects = differences(setup, &reference, &setup.after, &after);
    for _ in 0..RERUNS {
        if suspects.keys().all(|key| unstable.contains_key(key)) {
            break;
        }
        unstable.extend(rerun()?);
    }
    suspects.retain(|key, _| !unstable.contains_key(key));

    let unstable: BTreeSet<_> = unstable.into_values().map(|difference| difference.buffer).collect();
    let bits = match suspects.pop_first() {
        Some((_, mismatch)) => BitComparison::Mismatch(mismatch),
        None if unstable.is_empty() => BitComparison::Same,
        None => BitComparison::Nondeterministic(unstable.into_iter().collect()),
    };
    let is_overrun = |(buffer, bytes): &(&GuardedBuffer, &Vec<u8>)| {
        let [below, _, above] = segments(buffer);
        [below, above].into_iter().any(|margin| bytes[margin.clone()] != buffer.initial[margin])
    };
    let overruns = iter::zip(&setup.buffers, &reference).filter(is_overrun).map(|(buffer, _)| buffer.name.clone());
    let written = [(&setup.before, &reference), (&setup.after, &after)].map(|(version, snapshot)| {
        iter::zip(setup.memory(version), snapshot).map(|((_, initial), bytes)| initial != bytes).collect()
    });
    Ok(Compared { bits, overruns: overruns.collect(), written })
}

fn run(setup: &Setup, version: &Version, stage: Stage) -> Result<Snapshot, DriverError> {
    setup.memory(version).try_for_each(|(memory, initial)| memory.upload(initial))?;
    stage.during(|| setup.launch(version).and_then(|()| setup.gpu.synchronize()))?;
    setup.memory(version).map(|(memory, _)| memory.download()).collect()
}

/// The margin below, the buffer, and the margin above.
fn segments(buffer: &GuardedBuffer) -> [Range<usize>; 3] {
    [0..buffer.inside.start, buffer.inside.clone(), buffer.inside.end..buffer.initial.len()]
}

/// Compares a run of `version` with the `reference` run of BEFORE.
fn differences(setup: &Setup, reference: &Snapshot, version: &Version, other: &Snapshot) -> Differences {
    let count = setup.buffers.len();
    let in_buffers = setup.buffers.iter().enumerate().flat_map(|(index, buffer)| {
        segments(buffer).map(|segment| in_segment(buffer, segment, [&reference[index], &other[index]]))
    });
    let in_variables = iter::zip(&setup.before.variables, &reference[count..]).map(|(variable, bytes)| {
        let mut others = iter::zip(&version.variables, &other[count..]);
        let (twin, twin_bytes) = others.find(|(twin, _)| twin.name == variable.name)?;
        in_variable([variable, twin], [bytes, twin_bytes])
    });
    in_buffers.chain(in_variables).enumerate().filter_map(|(key, mismatch)| Some((key, mismatch?))).collect()
}

fn in_segment(buffer: &GuardedBuffer, segment: Range<usize>, runs: [&[u8]; 2]) -> Option<Mismatch> {
    if runs[0][segment.clone()] == runs[1][segment.clone()] {
        return None;
    }
    let is_outside = segment != buffer.inside;
    let mut differing = segment.filter(|&at| runs[0][at] != runs[1][at]);
    let offset = differing.next()? as i64 - buffer.inside.start as i64;
    let (ty, offset) = match is_outside {
        true => (ScalarType::U8, offset),
        false => {
            let (ty, start) = buffer.buffer.element_at(offset as u64);
            (ty, start as i64)
        }
    };
    let [before, after] = runs.map(|bytes| show(ty, &bytes[(buffer.inside.start as i64 + offset) as usize..]));
    Some(Mismatch { buffer: buffer.name.clone(), offset, is_outside, before, after, bytes: differing.count() + 1 })
}

/// A variable may start out with an address in its own module, so only the bytes that a run changes count.
fn in_variable(variables: [&Variable; 2], runs: [&[u8]; 2]) -> Option<Mismatch> {
    let is_changed = |at: usize| iter::zip(variables, runs).any(|(variable, run)| variable.initial[at] != run[at]);
    let mut differing =
        (0..runs[0].len().min(runs[1].len())).filter(|&at| runs[0][at] != runs[1][at] && is_changed(at));
    let first = differing.next()?;
    let [before, after] = runs.map(|bytes| show(ScalarType::U8, &bytes[first..]));
    let buffer = format!("variable {}", variables[0].name);
    Some(Mismatch { buffer, offset: first as i64, is_outside: false, before, after, bytes: differing.count() + 1 })
}

/// The value at the start of `bytes`, as in `1.5 (0x3fc00000)`.
fn show(ty: ScalarType, bytes: &[u8]) -> String {
    let bits = bytes[..ty.size()].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    format!("{} (0x{bits:0digits$x})", ty.show(bits), digits = 2 * ty.size())
}
