//! Invents input values: mostly plausible ones, which get through a kernel, and edge values among them.

use fastrand::Rng;

use super::usage::{Content, Usage};
use crate::semantics::{Format, Rounding, mask};

/// Hashes two numbers into one.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    Rng::with_seed(Rng::with_seed(a).u64(..) ^ b).u64(..)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

/// What all the values of one trial have in common.
#[derive(Clone, Copy, Debug)]
pub struct Mood {
    /// How many values in 64 are edge values.
    wildness: u8,
    /// Sizes are at most 2 to the power of this.
    scale: u32,
    /// Whether sizes are powers of two, and floats small multiples of a half, so that many are equal.
    is_round: bool,
    /// Other floats are about 2 to the power of this, with a few far greater.
    exponent: i32,
    /// The share of them that is negative.
    negatives: f64,
}

impl Mood {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        Self {
            wildness: pick(rng, &[0, 0, 0, 1, 4, 16, 40]),
            scale: pick(rng, &[1, 2, 3, 5, 6, 7, 8, 10, 12]),
            is_round: rng.u8(..4) == 0,
            exponent: pick(rng, &[-12, -5, -2, -1, 0, 0, 1, 2, 4, 8]),
            negatives: pick(rng, &[0.0, 0.5, 0.5, 0.9]),
        }
    }

    pub fn is_wild(self, rng: &mut Rng) -> bool {
        rng.u8(..64) < self.wildness
    }

    pub fn value(self, rng: &mut Rng, usage: Usage, width: u32, constants: &[u64]) -> u64 {
        match usage.content {
            Content::Float(format) => lanes(format, width, |format| match self.is_wild(rng) {
                true => edge_float(rng, format, constants),
                false => self.plain_float(rng, format),
            }),
            Content::Pointer if width == 64 => pointer(rng),
            _ if self.is_wild(rng) => edge_integer(rng, width, constants),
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
    let mood = Mood { wildness: 32, ..Mood::new(rng.u64(..)) };
    let is_pointer = usage.content == Content::Pointer;
    let usage = if is_pointer && rng.bool() { Usage { content: Content::Integer, ..usage } } else { usage };
    mood.value(rng, usage, width, constants)
}

/// Fills `width` bits with floats. Part of a wider float is its upper part.
fn lanes(format: Format, width: u32, mut float: impl FnMut(Format) -> u64) -> u64 {
    let format = if format == Format::Tf32 { Format::F32 } else { format };
    match width / format.width() {
        0 => float(format) >> (format.width() - width),
        count => (0..count).fold(0, |bits, lane| bits | float(format) << (lane * format.width())),
    }
}

/// Far from all others, and at times so close below a multiple of 2^32 that an offset carries into the upper word.
fn pointer(rng: &mut Rng) -> u64 {
    let low = if rng.u8(..4) == 0 { 0xffff_ff00 } else { rng.u64(..1 << 24) << 8 };
    rng.u64(0x1000..0x7000) << 32 | low
}

pub fn edge_integer(rng: &mut Rng, width: u32, constants: &[u64]) -> u64 {
    let nudge = pick(rng, &[0, 0, 0, 1, u64::MAX, u64::MAX, 2, u64::MAX - 1]);
    let value = match rng.u8(..12) {
        0 | 1 => 0,
        2 => 1 << (width - 1),
        3 | 4 => 1 << (pick(rng, &[7, 8, 15, 16, 31, 31, 32, 32]) % width),
        5 => 1 << rng.u32(..width),
        6 | 7 if !constants.is_empty() => pick(rng, constants),
        8 => rng.u64(..70),
        9 => (0..8).fold(0, |bits, _| bits << 8 | pick(rng, &[0, 1, 0x7f, 0x80, 0xff])),
        10 => rng.u64(..) & mask(rng.u32(1..=width)),
        _ => rng.u64(..),
    };
    if rng.u8(..6) == 0 { value.wrapping_neg() } else { value }.wrapping_add(nudge)
}

fn edge_float(rng: &mut Rng, format: Format, constants: &[u64]) -> u64 {
    let fraction = rng.u64(..) & mask(format.fraction_bits());
    let power = |exponent: i32| format.encode(f64::from(exponent).exp2(), Rounding::TowardZero);
    let nudge = pick(rng, &[0, 0, 1, u64::MAX]);
    let magnitude = match rng.u8(..14) {
        0 | 1 => 0,
        2 => format.infinity(),
        3 => format.nan(),
        4 => format.infinity() | fraction,
        5 => fraction >> pick(rng, &[0, 0, format.fraction_bits() - 1]),
        6 => pick(rng, &[format.smallest_normal(), format.largest_finite(), format.one()]).wrapping_add(nudge),
        7 | 8 if !constants.is_empty() => pick(rng, constants).wrapping_add(nudge),
        // The ends of the narrower formats and of the integers, and where ex2 leaves the normal range.
        9 => power(pick(rng, &[-149, -126, -25, -24, -14, -1, 7, 7, 8, 15, 16, 23, 31, 32, 63, 127])) | fraction >> 2,
        // Halfway between two values of a narrower format.
        10 => (power(rng.i32(-2..9)) | fraction | 1) >> 1 << 1 & !mask(rng.u32(..format.fraction_bits())),
        11 => power(rng.i32(-30..30)) | fraction,
        _ => rng.u64(..),
    };
    (magnitude ^ if rng.bool() { format.sign() } else { 0 }) & mask(format.width())
}
