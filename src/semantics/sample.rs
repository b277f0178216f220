//! Random values that favour the edges where arithmetic goes wrong.

use fastrand::Rng;

use super::{Format, Rounding, mask};

/// A seeded source of bit patterns: often a boundary of some integer or floating-point type, or next to one.
pub struct Sampler(Rng);

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// A uniform index below `count`.
    pub fn index(&mut self, count: usize) -> usize {
        self.0.u64(..count as u64) as usize
    }

    pub fn bits(&mut self, width: u32) -> u64 {
        let power = 1u64 << self.0.u32(..width);
        let bits = match self.0.u32(..12) {
            0 => self.0.u64(..3).wrapping_sub(1),
            1 => self.0.u64(..=u64::from(2 * width)),
            2 => power,
            3 => self.nudge(power),
            4 => self.nudge(power).wrapping_neg(),
            5 => (power - 1) << self.0.u32(..width),
            6 => (self.0.i64(..) >> self.0.u32(64 - width..64)) as u64,
            7 if width >= 16 => self.bits(width / 2) | self.bits(width / 2) << (width / 2),
            8..=10 => self.float_of_width(width),
            _ => self.0.u64(..),
        };
        bits & mask(width)
    }

    /// The value, or one next to it.
    pub fn nudge(&mut self, bits: u64) -> u64 {
        bits.wrapping_add_signed(self.0.i64(-1..=1))
    }

    pub fn float(&mut self, format: Format) -> u64 {
        let narrower = [Format::E4m3, Format::E5m2, Format::F16, Format::Bf16, Format::F32][self.index(5)];
        let edges = [0, 0, format.smallest_normal(), format.one(), format.infinity(), format.nan()];
        let magnitude = match self.0.u32(..8) {
            0 | 1 => edges[self.index(edges.len())],
            2 => {
                let edge = edges[self.index(edges.len())];
                self.nudge(edge)
            }
            3 => format.encode(f64::from(self.0.u32(..600)) / 2.0, Rounding::NearestEven),
            // A value of a narrower format, or a tie between two of them, or next to either.
            4 | 5 if narrower != format && format.contains(narrower) => {
                let low = self.float(narrower) & !narrower.sign();
                let high = (low + self.0.u64(..2)).min(narrower.nan());
                let middle = format.encode((narrower.decode(low) + narrower.decode(high)) / 2.0, Rounding::NearestEven);
                if self.0.bool() { middle } else { self.nudge(middle) }
            }
            4..=6 => {
                let exponent = (format.bias() + self.0.i32(-30..66)) as u64;
                exponent << format.fraction_bits() | self.bits(format.fraction_bits())
            }
            _ => self.0.u64(..),
        };
        magnitude & mask(format.width() - 1) | if self.0.bool() { format.sign() } else { 0 }
    }

    fn float_of_width(&mut self, width: u32) -> u64 {
        let is_first = self.0.bool();
        match width {
            8 => self.float(if is_first { Format::E4m3 } else { Format::E5m2 }),
            16 => self.float(if is_first { Format::F16 } else { Format::Bf16 }),
            32 => self.float(Format::F32),
            64 => self.float(Format::F64),
            _ => self.0.u64(..),
        }
    }
}
