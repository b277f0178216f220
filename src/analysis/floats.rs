//! Classes of f32 values.

use crate::isa::{Form, Modifier, Opcode, Type};
use crate::semantics::{Format, Rounding};

/// A property of a 32-bit value, read as an f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFact {
    NeverNan,
    NeverSubnormal,
    /// A NaN, or a number whose sign is clear.
    NeverNegative,
    /// A NaN, or a number that f16 holds exactly.
    ExactF16,
    /// A NaN, or a number that bf16 holds exactly.
    ExactBf16,
    /// If it is a NaN, arithmetic made it, so PTX leaves its payload open.
    UnspecifiedNan,
    /// A NaN, or a number of at least 2^-70 in size. Whatever is added to it, even an unrounded product, the sum
    /// is no subnormal, and adding a subnormal does not change it.
    NeverTiny,
}

use FloatFact::*;

/// The facts that are certain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatFacts(u8);

impl FloatFacts {
    pub const ALL: Self = Self(u8::MAX);
    /// Of a word whose low half is zero.
    pub const WIDENED_BF16: Self = Self(1 << ExactBf16 as u8);
    const NONE: Self = Self(0);

    pub fn has(self, fact: FloatFact) -> bool {
        self.0 >> fact as u8 & 1 != 0
    }

    /// What holds of both.
    pub fn join(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn with(self, fact: FloatFact, holds: bool) -> Self {
        Self(self.0 & !(1 << fact as u8) | u8::from(holds) << fact as u8)
    }

    pub fn of_constant(bits: u32) -> Self {
        let value = f32::from_bits(bits);
        if value.is_nan() {
            return Self::ALL.with(NeverNan, false).with(UnspecifiedNan, false);
        }
        let as_half = || Format::F16.decode(Format::F16.encode(value.into(), Rounding::NearestEven));
        Self::ALL
            .with(NeverSubnormal, !value.is_subnormal())
            .with(NeverNegative, value.is_sign_positive())
            .with(ExactF16, bits == 0 || bits & 0x1fff == 0 && as_half() == f64::from(value))
            .with(ExactBf16, bits & 0xffff == 0)
            .with(NeverTiny, bits >> 23 & 0xff >= 127 - 70)
    }

    /// The facts of a result, from those of each source and whether the first two are one value.
    pub fn of_result(form: &Form, source: impl Fn(usize) -> Self, is_square: bool) -> Self {
        if form.types[0] != Type::F32 || form.has(Modifier::Other) {
            return Self::NONE;
        }
        let both = || source(0).join(source(1));
        let is_product_positive = || is_square || both().has(NeverNegative);
        let sum = |left: Self, right: Self| {
            let is_positive = left.join(right).has(NeverNegative);
            let is_anchored = left.has(NeverTiny) || right.has(NeverTiny);
            Self::NONE
                .with(NeverNegative, is_positive)
                .with(NeverSubnormal, is_anchored)
                .with(NeverTiny, is_positive && is_anchored)
        };
        let facts = match (form.opcode, &*form.types) {
            (Opcode::Cvt, &[_, from]) => converted(from),
            (_, &[_, _, ..]) => Self::NONE,
            (Opcode::Add, _) => sum(source(0), source(1)),
            (Opcode::Sub, _) => sum(source(0), source(1).with(NeverNegative, false)),
            (Opcode::Mul, _) => Self::NONE.with(NeverNegative, is_product_positive()),
            (Opcode::Fma, _) => sum(Self::NONE.with(NeverNegative, is_product_positive()), source(2)),
            (Opcode::Abs, _) => source(0).with(NeverNegative, true),
            (Opcode::Neg, _) => source(0).with(NeverNegative, false),
            (Opcode::Min | Opcode::Max, _) if form.roles.len() == 3 && !form.has(Modifier::Xorsign) => {
                // A maximum is no less than an operand that is a number.
                let floors = [source(0), source(1)].map(|facts| {
                    let is_floor = form.opcode == Opcode::Max && facts.has(NeverNan) && facts.has(NeverNegative);
                    if is_floor { facts } else { Self::NONE }
                });
                let holds = |fact| both().has(fact) || floors.iter().any(|floor| floor.has(fact));
                both().with(NeverNegative, holds(NeverNegative)).with(NeverTiny, holds(NeverTiny))
            }
            (Opcode::Ex2, _) => Self::NONE.with(NeverNegative, true),
            (
                Opcode::Rcp
                | Opcode::Div
                | Opcode::Sqrt
                | Opcode::Rsqrt
                | Opcode::Lg2
                | Opcode::Sin
                | Opcode::Cos
                | Opcode::Tanh,
                _,
            ) => Self::NONE,
            _ => return Self::NONE,
        };
        let facts =
            if form.has(Modifier::Sat) { Self::NONE.with(NeverNan, true).with(NeverNegative, true) } else { facts };
        let is_flushed = form.has(Modifier::Ftz) && form.opcode != Opcode::Cvt;
        // ptxas turns the others into copies of bits, and code may have come to rely on that.
        let is_computed = !matches!(form.opcode, Opcode::Cvt | Opcode::Abs | Opcode::Neg | Opcode::Min | Opcode::Max);
        facts
            .with(NeverSubnormal, facts.has(NeverSubnormal) || facts.has(NeverTiny) || is_flushed)
            .with(UnspecifiedNan, is_computed || facts.has(NeverNan) || facts.has(UnspecifiedNan))
    }
}

fn converted(from: Type) -> FloatFacts {
    let none = FloatFacts::NONE;
    match from {
        Type::F16 => none.with(ExactF16, true).with(NeverSubnormal, true).with(UnspecifiedNan, true),
        Type::Bf16 => FloatFacts::WIDENED_BF16,
        _ if from.is_float() => none,
        _ => none.with(NeverNan, true).with(NeverSubnormal, true).with(NeverNegative, !from.is_signed()),
    }
}
