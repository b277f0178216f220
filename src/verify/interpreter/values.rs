//! Invents input values: mostly plausible ones, which get through a kernel, and edge values among them.

use fastrand::Rng;

use super::usage::{Content, Usage};
use crate::semantics::{Format, Rounding, Sampler, mask};

/// Hashes two numbers into one.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    Rng::with_seed(Rng::with_seed(a).u64(..) ^ b).u64(..)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

/// How the values of one trial are distributed.
#[derive(Clone, Copy, Debug)]
pub struct Distribution {
    /// How many values in 64 are edge values.
    edge_share: u8,
    /// Sizes are at most 2 to the power of this.
    scale: u32,
    /// Whether sizes are powers of two, and floats small multiples of a half, so that many are equal.
    is_round: bool,
    /// Other floats are about 2 to the power of this, with a few far greater.
    exponent: i32,
    /// The share of them that is negative.
    negatives: f64,
}

impl Distribution {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        Self {
            edge_share: pick(rng, &[0, 0, 0, 1, 4, 16, 40]),
            scale: pick(rng, &[1, 2, 3, 5, 6, 7, 8, 10, 12]),
            is_round: rng.u8(..4) == 0,
            exponent: pick(rng, &[-12, -5, -2, -1, 0, 0, 1, 2, 4, 8]),
            negatives: pick(rng, &[0.0, 0.5, 0.5, 0.9]),
        }
    }

    pub fn wants_edge(self, rng: &mut Rng) -> bool {
        rng.u8(..64) < self.edge_share
    }

    pub fn value(self, rng: &mut Rng, usage: Usage, width: u32, constants: &[u64]) -> u64 {
        match usage.content {
            Content::Float(format) => lanes(format, width, |format| match self.wants_edge(rng) {
                true => edge_float(rng, format, constants),
                false => self.plain_float(rng, format),
            }),
            Content::Pointer if width == 64 => pointer(rng),
            _ if self.wants_edge(rng) => edge_integer(rng, width, constants),
            _ if usage.steers => self.size(rng),
            _ if self.is_round => self.size(rng).wrapping_mul(pick(rng, &[0, 1, 1, 1, u64::MAX])),
            _ => rng.u64(..),
        }
    }

    pub fn size(self, rng: &mut Rng) -> u64 {
        if self.is_round { 1 << rng.u32(..=self.scale) } else { rng.u64(1..=1 << self.scale) }
    }

    fn plain_float(self, rng: &mut Rng, format: Format) -> u64 {
        let value = match self.is_round {
            true => f64::from(rng.i8(-4..=6)) / 2.0,
            false => {
                (rng.f64() - self.negatives) * f64::from(self.exponent + rng.i32(..).leading_zeros() as i32).exp2()
            }
        };
        format.encode(value, Rounding::NearestEven)
    }
}

/// Any value that suits, be it plain or an edge value.
pub fn any_value(rng: &mut Rng, usage: Usage, width: u32, constants: &[u64]) -> u64 {
    let distribution = Distribution { edge_share: 32, ..Distribution::new(rng.u64(..)) };
    let is_pointer = usage.content == Content::Pointer;
    let usage = if is_pointer && rng.bool() { Usage { content: Content::Integer, ..usage } } else { usage };
    distribution.value(rng, usage, width, constants)
}

/// Fills `width` bits with floats. Part of a wider float is its upper part.
fn lanes(format: Format, width: u32, mut float: impl FnMut(Format) -> u64) -> u64 {
    let format = if format == Format::Tf32 { Format::F32 } else { format };
    match width / format.width() {
        0 => float(format) >> (format.width() - width),
        count => {
            (0..count).fold(0, |bits, lane| bits | (float(format) & mask(format.width())) << (lane * format.width()))
        }
    }
}

/// Far from all others, and at times so close below a multiple of 2^32 that an offset carries into the upper word.
fn pointer(rng: &mut Rng) -> u64 {
    let low = if rng.u8(..4) == 0 { 0xffff_ff00 } else { rng.u64(..1 << 24) << 8 };
    rng.u64(0x1000..0x7000) << 32 | low
}

/// To the sampler's values this adds the code's own constants, and more of the bounds that narrowing depends on.
pub fn edge_integer(rng: &mut Rng, width: u32, constants: &[u64]) -> u64 {
    let mut sampler = Sampler::new(rng.u64(..));
    match rng.u8(..8) {
        0 | 1 => sampler.nudge(pick(rng, &[0, 1 << (width - 1), 1 << 31, 1 << 32, u64::MAX << 31])),
        2 if !constants.is_empty() => sampler.nudge(pick(rng, constants)),
        _ => sampler.bits(width),
    }
}

fn edge_float(rng: &mut Rng, format: Format, constants: &[u64]) -> u64 {
    let mut sampler = Sampler::new(rng.u64(..));
    match rng.u8(..6) {
        0 if !constants.is_empty() => sampler.nudge(pick(rng, constants)) ^ pick(rng, &[0, format.sign()]),
        _ => sampler.float(format),
    }
}
