//! The primitives that every instruction's meaning is built from.

/// An operation on two values of one width, giving that width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    MulHighUnsigned,
    MulHighSigned,
    /// A zero divisor gives an unspecified result, here and in the next three.
    DivUnsigned,
    DivSigned,
    RemUnsigned,
    RemSigned,
    MinUnsigned,
    MinSigned,
    MaxUnsigned,
    MaxSigned,
    And,
    Or,
    Xor,
    /// The count of a shift is unsigned, has any width, and is clamped to the width of the value.
    ShiftLeft,
    ShiftRightUnsigned,
    ShiftRightSigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    LessUnsigned,
    LessSigned,
}

/// Bit vectors of 1 to 64 bits: concrete bits, solver terms, or what an analysis knows. A predicate has one bit.
pub trait Bits {
    type Value: Copy;

    /// The low `width` bits of `bits`.
    fn constant(&mut self, bits: u64, width: u32) -> Self::Value;
    fn width(&self, value: Self::Value) -> u32;
    /// The value's bits, if the domain knows them all. Only a shortcut: `None` is always allowed.
    fn known(&self, value: Self::Value) -> Option<u64>;
    fn binary(&mut self, op: BinaryOp, left: Self::Value, right: Self::Value) -> Self::Value;
    fn compare(&mut self, comparison: Comparison, left: Self::Value, right: Self::Value) -> Self::Value;
    fn select(&mut self, condition: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value;
    /// Truncates, or extends with the sign or with zeros.
    fn resize(&mut self, value: Self::Value, width: u32, signed: bool) -> Self::Value;
}
