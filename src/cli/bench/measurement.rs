//! What running a launch shows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::statistics::Times;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub bits: BitComparison,
    /// The buffers whose margins BEFORE wrote to.
    pub overruns: Vec<String>,
    pub times: Times,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BitComparison {
    Same,
    /// BEFORE differs from itself in these buffers, and AFTER agrees with it in all others.
    Nondeterministic(Vec<String>),
    Mismatch(Mismatch),
}

/// The first value that differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    /// `argument 2`, or a variable's name.
    pub buffer: String,
    /// In bytes from the buffer's start. In the margin before it, negative.
    pub offset: i64,
    pub is_outside: bool,
    pub before: String,
    pub after: String,
    /// How many bytes of the buffer, or of the margin, differ.
    pub bytes: usize,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buffer, offset, is_outside, before, after, bytes } = self;
        let outside = if *is_outside { ", outside the buffer" } else { "" };
        write!(out, "{buffer}, offset {offset}{outside}: {before} before, {after} after; differing bytes: {bytes}")
    }
}
