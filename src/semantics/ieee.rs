//! IEEE 754 arithmetic on concrete bit patterns.
//!
//! Formats up to f32 are computed in the host's f64, *rounded to odd*: an inexact result gets its last bit set, which
//! keeps what a second rounding, to any narrower format and in any direction, needs to know.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::{FloatOp, Format, Rounding, mask};

/// Two to the power of `exponent`, which must be in the normal range.
#[inline]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + Format::F64.bias()) as u64) << Format::F64.fraction_bits())
}

impl Format {
    /// The number that a bit pattern stands for.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = bits & !self.sign();
        let value = if magnitude > self.largest_finite() {
            if magnitude > self.infinity() { f64::NAN } else { f64::INFINITY }
        } else if magnitude < self.smallest_normal() {
            magnitude as i64 as f64 * power_of_two(1 - self.bias() - self.fraction_bits() as i32)
        } else {
            f64::from_bits((magnitude << (52 - self.fraction_bits())) + power_of_two(-self.bias()).to_bits())
        };
        if bits == magnitude { value } else { -value }
    }

    /// The bit pattern of a number, rounded.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            _ if value.is_nan() => self.nan(),
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::NearestEven) => (value as f32).to_bits().into(),
            _ => {
                let sign = if value.is_sign_negative() { self.sign() } else { 0 };
                sign | if value.is_infinite() { self.infinity() } else { self.round_magnitude(value, rounding) }
            }
        }
    }

    #[inline]
    fn round_magnitude(self, value: f64, rounding: Rounding) -> u64 {
        let bits = value.abs().to_bits();
        let significand = bits & mask(52) | u64::from(bits > mask(52)) << 52;
        // The biased exponent less one, since the significand's leading bit adds that one back.
        let exponent = (bits >> 52) as i32 - Self::F64.bias() + self.bias() - 1;
        let dropped = (52 - self.fraction_bits() + (-exponent).max(0) as u32).min(60);
        let is_outward = rounding == if value.is_sign_negative() { Rounding::Down } else { Rounding::Up };
        let (increment, limit) = match rounding {
            Rounding::NearestEven => (mask(dropped - 1) + (significand >> dropped & 1), self.infinity()),
            Rounding::NearestAway => (1 << (dropped - 1), self.infinity()),
            _ if is_outward => (mask(dropped), self.infinity()),
            _ => (0, self.largest_finite()),
        };
        (((exponent.max(0) as u64) << self.fraction_bits()) + ((significand + increment) >> dropped)).min(limit)
    }
}

#[inline]
pub(super) fn convert(bits: u64, from: Format, to: Format, rounding: Rounding) -> u64 {
    to.encode(from.decode(bits), rounding)
}

/// Applies an operation to as many of the operands as it takes.
#[inline]
pub(super) fn arithmetic(op: FloatOp, format: Format, rounding: Rounding, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| format.decode(bits));
    let result = match op {
        FloatOp::RoundToIntegral => round_to_integral(a, rounding),
        _ if format == Format::F64 && rounding != Rounding::NearestEven => directed_double(op, rounding, a, b, c),
        FloatOp::Add if format == Format::F64 => a + b,
        FloatOp::Sub if format == Format::F64 => a - b,
        FloatOp::Fma if format == Format::F64 => a.mul_add(b, c),
        FloatOp::Add => sum_to_odd(a, b, rounding),
        FloatOp::Sub => sum_to_odd(a, -b, rounding),
        // The product of two narrow floats is exact.
        FloatOp::Fma => sum_to_odd(a * b, c, rounding),
        FloatOp::Mul => a * b,
        // An inexact quotient or root of narrow floats is too far from any narrow tie for f64 to round onto it.
        FloatOp::Div => a / b,
        FloatOp::Sqrt => a.sqrt(),
    };
    format.encode(result, rounding)
}

#[inline]
fn sum_to_odd(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    // Knuth's two-sum gives the exact error.
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    let truncated = sum.to_bits() - u64::from(error.is_sign_negative() != sum.is_sign_negative());
    f64::from_bits(truncated | 1)
}

fn round_to_integral(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

fn software_rounding(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

#[cold]
fn directed_double(op: FloatOp, rounding: Rounding, a: f64, b: f64, c: f64) -> f64 {
    let [x, y, z] = [a, b, c].map(|value| Double::from_bits(value.to_bits().into()));
    let round = software_rounding(rounding);
    let result = match op {
        FloatOp::Add => x.add_r(y, round),
        FloatOp::Sub => x.sub_r(y, round),
        FloatOp::Mul => x.mul_r(y, round),
        FloatOp::Div => x.div_r(y, round),
        FloatOp::Fma => x.mul_add_r(y, z, round),
        FloatOp::RoundToIntegral => x.round_to_integral(round),
        FloatOp::Sqrt => return directed_root(a, rounding),
    };
    f64::from_bits(result.value.to_bits() as u64)
}

fn directed_root(value: f64, rounding: Rounding) -> f64 {
    // Scaling keeps the residual of a tiny value from underflowing.
    let scale = if value < 1.0 { power_of_two(200) } else { 1.0 };
    let scaled = value * scale * scale;
    let root = scaled.sqrt();
    let excess = root.mul_add(root, -scaled);
    let rounded = match rounding {
        Rounding::Up if excess < 0.0 => root.next_up(),
        Rounding::Down | Rounding::TowardZero if excess > 0.0 => root.next_down(),
        _ => root,
    };
    rounded / scale
}

pub(super) fn from_integer(value: i128, to: Format, rounding: Rounding) -> u64 {
    if to == Format::F64 {
        return Double::from_i128_r(value, software_rounding(rounding)).value.to_bits() as u64;
    }
    let (high, low) = ((value >> 32) as i64 as f64 * power_of_two(32), f64::from(value as u32));
    to.encode(sum_to_odd(high, low, Rounding::NearestEven), rounding)
}
