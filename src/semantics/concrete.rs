//! The domain of actual bits.

use super::{Approximation, BinaryOp, Bits, Comparison, FloatOp, Floats, Format, Rounding, ieee, mask};

/// A value of 1 to 64 bits. The bits above its width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    pub bits: u64,
    pub width: u32,
}

impl Word {
    /// The low `width` bits of `bits`.
    #[inline]
    pub const fn new(bits: u64, width: u32) -> Self {
        Self { bits: bits & mask(width), width }
    }

    #[inline]
    pub const fn signed(self) -> i64 {
        (self.bits << (64 - self.width)) as i64 >> (64 - self.width)
    }
}

/// Computes with actual bits. Where PTX leaves a result open it picks one, and says so in a flag that it never clears.
#[derive(Clone, Copy, Debug, Default)]
pub struct Concrete {
    /// There was a division by zero, or of the least integer by -1.
    pub unspecified: bool,
    /// There was an approximate instruction, for which the correctly rounded function stood in. Do not fold that.
    pub approximated: bool,
}

impl Concrete {
    fn divide(&mut self, op: BinaryOp, left: Word, right: Word) -> u64 {
        let is_signed = matches!(op, BinaryOp::DivSigned | BinaryOp::RemSigned);
        self.unspecified |= right.bits == 0 || is_signed && right.signed() == -1 && left.bits == 1 << (left.width - 1);
        match op {
            _ if right.bits == 0 => u64::MAX,
            BinaryOp::DivSigned => left.signed().wrapping_div(right.signed()) as u64,
            BinaryOp::RemSigned => left.signed().wrapping_rem(right.signed()) as u64,
            BinaryOp::DivUnsigned => left.bits / right.bits,
            _ => left.bits % right.bits,
        }
    }
}

impl Bits for Concrete {
    type Value = Word;

    #[inline]
    fn constant(&mut self, bits: u64, width: u32) -> Word {
        Word::new(bits, width)
    }

    #[inline]
    fn width(&self, value: Word) -> u32 {
        value.width
    }

    #[inline]
    fn known(&self, value: Word) -> Option<u64> {
        Some(value.bits)
    }

    #[inline(always)]
    fn binary(&mut self, op: BinaryOp, left: Word, right: Word) -> Word {
        use BinaryOp::*;
        let (a, b, width) = (left.bits, right.bits, left.width);
        let bits = match op {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> width) as u64,
            MulHighSigned => ((i128::from(left.signed()) * i128::from(right.signed())) >> width) as u64,
            DivUnsigned | DivSigned | RemUnsigned | RemSigned => self.divide(op, left, right),
            MinUnsigned => a.min(b),
            MinSigned => left.signed().min(right.signed()) as u64,
            MaxUnsigned => a.max(b),
            MaxSigned => left.signed().max(right.signed()) as u64,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            ShiftLeft | ShiftRightUnsigned if b >= 64 => 0,
            ShiftLeft => a << b,
            ShiftRightUnsigned => a >> b,
            ShiftRightSigned => (left.signed() >> b.min(63)) as u64,
        };
        Word::new(bits, width)
    }

    #[inline]
    fn compare(&mut self, comparison: Comparison, left: Word, right: Word) -> Word {
        let holds = match comparison {
            Comparison::Equal => left.bits == right.bits,
            Comparison::LessUnsigned => left.bits < right.bits,
            Comparison::LessSigned => left.signed() < right.signed(),
        };
        Word::new(holds.into(), 1)
    }

    #[inline]
    fn select(&mut self, condition: Word, then: Word, otherwise: Word) -> Word {
        if condition.bits != 0 { then } else { otherwise }
    }

    #[inline]
    fn resize(&mut self, value: Word, width: u32, signed: bool) -> Word {
        Word::new(if signed { value.signed() as u64 } else { value.bits }, width)
    }
}

impl Floats for Concrete {
    #[inline]
    fn arithmetic(&mut self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Word]) -> Word {
        let operands = std::array::from_fn(|index| operands.get(index).map_or(0, |operand| operand.bits));
        Word::new(ieee::arithmetic(op, format, rounding, operands), format.width())
    }

    fn approximate(&mut self, function: Approximation, format: Format, operands: &[Word]) -> Word {
        self.approximated = true;
        let operand = |index: usize| operands.get(index).map_or(f64::NAN, |operand| format.decode(operand.bits));
        let x = operand(0);
        let result = match function {
            Approximation::Div | Approximation::DivFull => x / operand(1),
            Approximation::Rcp => x.recip(),
            Approximation::Sqrt => x.sqrt(),
            Approximation::Rsqrt | Approximation::CoarseRsqrt => x.sqrt().recip(),
            Approximation::Sin => x.sin(),
            Approximation::Cos => x.cos(),
            Approximation::Lg2 => x.log2(),
            Approximation::Ex2 => x.exp2(),
            Approximation::Tanh => x.tanh(),
        };
        Word::new(format.encode(result, Rounding::NearestEven), format.width())
    }

    #[inline]
    fn convert(&mut self, value: Word, from: Format, to: Format, rounding: Rounding) -> Word {
        Word::new(ieee::convert(value.bits, from, to, rounding), to.width())
    }

    fn integer_to_float(&mut self, value: Word, signed: bool, to: Format, rounding: Rounding) -> Word {
        let value = if signed { value.signed().into() } else { value.bits.into() };
        Word::new(ieee::from_integer(value, to, rounding), to.width())
    }

    fn float_to_integer(&mut self, value: Word, from: Format, width: u32, signed: bool) -> Word {
        let largest = i128::from(mask(width - u32::from(signed)));
        let least = if signed { -largest - 1 } else { 0 };
        Word::new((from.decode(value.bits) as i128).clamp(least, largest) as u64, width)
    }

    #[inline]
    fn any_nan(&mut self, value: Word, _: Format) -> Word {
        value
    }

    #[inline]
    fn relu_keeps_negative_zero(&mut self) -> Word {
        Word::new(0, 1)
    }
}
