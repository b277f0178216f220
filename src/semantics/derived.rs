//! Shorthands that every domain gets from the primitives of [`Bits`].

use super::{BinaryOp, Bits, Comparison};

/// The low `width` bits set, for any `width`.
#[inline]
pub const fn mask(width: u32) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}

/// Operations made of the primitives of [`Bits`].
pub trait Derived: Bits {
    /// A constant as wide as `like`.
    #[inline]
    fn constant_like(&mut self, like: Self::Value, bits: u64) -> Self::Value {
        self.constant(bits, self.width(like))
    }

    /// `value op bits`.
    #[inline]
    fn with_constant(&mut self, op: BinaryOp, value: Self::Value, bits: u64) -> Self::Value {
        let right = self.constant_like(value, bits);
        self.binary(op, value, right)
    }

    /// `value comparison bits`.
    #[inline]
    fn compare_with(&mut self, comparison: Comparison, value: Self::Value, bits: u64) -> Self::Value {
        let right = self.constant_like(value, bits);
        self.compare(comparison, value, right)
    }

    /// Whether `value` is greater than `bits`, both unsigned.
    #[inline]
    fn exceeds(&mut self, value: Self::Value, bits: u64) -> Self::Value {
        let limit = self.constant_like(value, bits);
        self.compare(Comparison::LessUnsigned, limit, value)
    }

    #[inline]
    fn and(&mut self, left: Self::Value, right: Self::Value) -> Self::Value {
        self.binary(BinaryOp::And, left, right)
    }

    #[inline]
    fn or(&mut self, left: Self::Value, right: Self::Value) -> Self::Value {
        self.binary(BinaryOp::Or, left, right)
    }

    #[inline]
    fn not(&mut self, value: Self::Value) -> Self::Value {
        self.with_constant(BinaryOp::Xor, value, u64::MAX)
    }

    #[inline]
    fn negate(&mut self, value: Self::Value) -> Self::Value {
        let zero = self.constant_like(value, 0);
        self.binary(BinaryOp::Sub, zero, value)
    }

    #[inline]
    fn is_zero(&mut self, value: Self::Value) -> Self::Value {
        self.compare_with(Comparison::Equal, value, 0)
    }

    /// Whether the top bit is set.
    #[inline]
    fn is_negative(&mut self, value: Self::Value) -> Self::Value {
        self.compare_with(Comparison::LessSigned, value, 0)
    }

    /// `bits` if the condition holds, and otherwise the value.
    #[inline]
    fn replace_if(&mut self, condition: Self::Value, bits: u64, value: Self::Value) -> Self::Value {
        let replacement = self.constant_like(value, bits);
        self.select(condition, replacement, value)
    }

    /// Shifts by a fixed count.
    #[inline]
    fn shift(&mut self, op: BinaryOp, value: Self::Value, count: u32) -> Self::Value {
        if count == 0 {
            return value;
        }
        let count = self.constant(count.into(), 32);
        self.binary(op, value, count)
    }

    /// [`Bits::resize`], skipped where the width is right already.
    #[inline]
    fn fit(&mut self, value: Self::Value, width: u32, signed: bool) -> Self::Value {
        if self.width(value) == width { value } else { self.resize(value, width, signed) }
    }

    /// The `width` bits from `offset` up, as a value of that width.
    #[inline]
    fn extract(&mut self, value: Self::Value, offset: u32, width: u32) -> Self::Value {
        let shifted = self.shift(BinaryOp::ShiftRightUnsigned, value, offset);
        self.fit(shifted, width, false)
    }

    /// The two values side by side, which must fit 64 bits.
    #[inline]
    fn join(&mut self, low: Self::Value, high: Self::Value) -> Self::Value {
        let offset = self.width(low);
        let width = offset + self.width(high);
        let (low, high) = (self.resize(low, width, false), self.resize(high, width, false));
        let high = self.shift(BinaryOp::ShiftLeft, high, offset);
        self.or(low, high)
    }

    /// Joins the values of `count` lanes, lane 0 lowest.
    #[inline]
    fn join_lanes(
        &mut self,
        count: u32,
        mut lane: impl FnMut(&mut Self, u32) -> Option<Self::Value>,
    ) -> Option<Self::Value> {
        let first = lane(self, 0)?;
        (1..count).try_fold(first, |low, index| {
            let high = lane(self, index)?;
            Some(self.join(low, high))
        })
    }

    /// Limits a value to the range of an integer of `width` bits, keeping its own width.
    #[inline]
    fn clamp(&mut self, value: Self::Value, is_signed: bool, width: u32, to_signed: bool) -> Self::Value {
        let own_width = self.width(value);
        let (digits, own_digits) = (width - u32::from(to_signed), own_width - u32::from(is_signed));
        let mut value = value;
        if is_signed && (!to_signed || width < own_width) {
            value = self.with_constant(BinaryOp::MaxSigned, value, if to_signed { !mask(digits) } else { 0 });
        }
        if digits < own_digits {
            let min = if is_signed { BinaryOp::MinSigned } else { BinaryOp::MinUnsigned };
            value = self.with_constant(min, value, mask(digits));
        }
        value
    }
}

impl<D: Bits + ?Sized> Derived for D {}
