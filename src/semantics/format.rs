//! Floating-point formats, and the primitives that work on their bit patterns.

use super::{BinaryOp, Bits, Comparison, Derived, mask};
use crate::isa::{Form, Modifier, Type};

/// A binary floating-point format. A `Tf32` has 19 bits here; instructions keep them at the top of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Has no infinity, and one NaN of each sign.
    E4m3,
    E5m2,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

impl Format {
    /// The format of each lane of a floating-point type.
    #[inline]
    pub const fn of(ty: Type) -> Option<Self> {
        Some(match ty {
            Type::E4m3x2 => Self::E4m3,
            Type::E5m2x2 => Self::E5m2,
            Type::F16 | Type::F16x2 => Self::F16,
            Type::Bf16 | Type::Bf16x2 => Self::Bf16,
            Type::Tf32 => Self::Tf32,
            Type::F32 | Type::F32x2 => Self::F32,
            Type::F64 => Self::F64,
            _ => return None,
        })
    }

    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        match self {
            Self::E4m3 => 4,
            Self::E5m2 | Self::F16 => 5,
            Self::Bf16 | Self::Tf32 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::E5m2 => 2,
            Self::E4m3 => 3,
            Self::Bf16 => 7,
            Self::F16 | Self::Tf32 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    #[inline]
    pub const fn width(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    #[inline]
    pub const fn bias(self) -> i32 {
        mask(self.exponent_bits() - 1) as i32
    }

    #[inline]
    pub const fn sign(self) -> u64 {
        1 << (self.width() - 1)
    }

    #[inline]
    pub const fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    #[inline]
    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits()
    }

    /// The greatest magnitude that is no NaN, which in `E4m3` is finite.
    #[inline]
    pub const fn infinity(self) -> u64 {
        if matches!(self, Self::E4m3) { self.nan() - 1 } else { self.sign() - self.smallest_normal() }
    }

    #[inline]
    pub const fn largest_finite(self) -> u64 {
        self.infinity() - !matches!(self, Self::E4m3) as u64
    }

    /// The canonical NaN.
    #[inline]
    pub const fn nan(self) -> u64 {
        self.sign() - 1
    }

    #[inline]
    pub const fn quiet_bit(self) -> u64 {
        self.smallest_normal() >> 1
    }

    /// Whether every value of `other` is a value of this format.
    pub const fn contains(self, other: Self) -> bool {
        self.exponent_bits() >= other.exponent_bits() && self.fraction_bits() >= other.fraction_bits()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    /// A form's rounding, to a float or to an integer.
    #[inline]
    pub fn of(form: &Form) -> Self {
        use Modifier::*;
        match () {
            _ if form.has(Rz) || form.has(Rzi) => Self::TowardZero,
            _ if form.has(Rm) || form.has(Rmi) => Self::Down,
            _ if form.has(Rp) || form.has(Rpi) => Self::Up,
            _ if form.has(Rna) => Self::NearestAway,
            _ => Self::NearestEven,
        }
    }
}

/// A correctly rounded operation of IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Sqrt,
    RoundToIntegral,
}

/// A function that PTX defines only up to an error bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approximation {
    Div,
    DivFull,
    Rcp,
    Sqrt,
    Rsqrt,
    /// `rsqrt.approx.ftz.f64`, which unlike the plain form reads and computes only an upper word.
    CoarseRsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
}

/// Floating-point primitives on bit patterns. Whenever one makes a NaN, it is the canonical one.
pub trait Floats: Bits {
    fn arithmetic(&mut self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Self::Value]) -> Self::Value;
    fn approximate(&mut self, function: Approximation, format: Format, operands: &[Self::Value]) -> Self::Value;
    /// The value must lie in the range of an `E4m3` destination, or be a NaN.
    fn convert(&mut self, value: Self::Value, from: Format, to: Format, rounding: Rounding) -> Self::Value;
    fn integer_to_float(&mut self, value: Self::Value, signed: bool, to: Format, rounding: Rounding) -> Self::Value;
    /// Truncates and saturates. A NaN gives zero.
    fn float_to_integer(&mut self, value: Self::Value, from: Format, width: u32, signed: bool) -> Self::Value;
    /// The value, except that PTX allows any NaN in place of a NaN.
    fn any_nan(&mut self, value: Self::Value, format: Format) -> Self::Value;
    /// Whether an f64 NaN keeps its sign and payload, as on a GPU. A domain that says no leaves them open.
    fn follows_nan_payloads(&self) -> bool {
        true
    }
    /// Whether `.relu` leaves -0 alone, which the manual does not say.
    fn relu_keeps_negative_zero(&mut self) -> Self::Value;
}

/// What can be told of a float, or done to it, by its bits alone.
pub trait FloatBits: Bits {
    #[inline]
    fn magnitude(&mut self, value: Self::Value, format: Format) -> Self::Value {
        self.with_constant(BinaryOp::And, value, !format.sign())
    }

    #[inline]
    fn is_nan(&mut self, value: Self::Value, format: Format) -> Self::Value {
        let magnitude = self.magnitude(value, format);
        self.exceeds(magnitude, format.infinity())
    }

    #[inline]
    fn is_subnormal(&mut self, value: Self::Value, format: Format) -> Self::Value {
        let magnitude = self.magnitude(value, format);
        let predecessor = self.with_constant(BinaryOp::Sub, magnitude, 1);
        self.compare_with(Comparison::LessUnsigned, predecessor, format.smallest_normal() - 1)
    }

    /// Turns a subnormal into the zero of its sign.
    #[inline]
    fn flush(&mut self, value: Self::Value, format: Format) -> Self::Value {
        let is_subnormal = self.is_subnormal(value, format);
        let zero = self.with_constant(BinaryOp::And, value, format.sign());
        self.select(is_subnormal, zero, value)
    }

    /// Turns every NaN into the canonical one.
    #[inline]
    fn canonical(&mut self, value: Self::Value, format: Format) -> Self::Value {
        let is_nan = self.is_nan(value, format);
        self.replace_if(is_nan, format.nan(), value)
    }

    /// One lane of an operand, flushed if asked.
    #[inline]
    fn float_operand(&mut self, source: Self::Value, format: Format, lane: u32, flushes: bool) -> Self::Value {
        let value = self.extract(source, lane * format.width(), format.width());
        if flushes { self.flush(value, format) } else { value }
    }
}

impl<D: Bits + ?Sized> FloatBits for D {}
