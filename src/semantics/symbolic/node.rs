//! The nodes of a graph of terms, and what each means.

use smallvec::SmallVec;

use crate::semantics::{Approximation, BinaryOp, Comparison, FloatOp, Format, Magic, MagicPart, Rounding};
use crate::semantics::{Bits, Concrete, Derived, FloatBits, Floats, Word};

/// A node in [`super::Terms`]. A term is greater than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub width: u32,
    pub operands: SmallVec<[Term; 3]>,
}

/// A primitive of [`Floats`], or an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An unknown. The number only tells it from the others.
    Variable(u32),
    Constant(u64),
    Binary(BinaryOp),
    Compare(Comparison),
    Select,
    /// The bits from an offset up.
    Extract(u32),
    /// All operands side by side, the first lowest.
    Join,
    SignExtend,
    Arithmetic(FloatOp, Format, Rounding),
    Approximate(Approximation, Format),
    Convert {
        from: Format,
        to: Format,
        rounding: Rounding,
    },
    IntegerToFloat {
        signed: bool,
        to: Format,
        rounding: Rounding,
    },
    FloatToInteger {
        from: Format,
        signed: bool,
    },
    /// A `Select` whose second operand is the hardware's choice of a value that PTX leaves unspecified.
    AnyIf,
    /// The first operand; but if both are NaNs the second, which is the hardware's choice.
    AnyNan(Format),
    /// A part of what [`Magic::find`] makes of the three operands, or all ones if it finds none.
    Magic(MagicPart),
}

impl Op {
    /// Computes the operation. A variable has no value of its own, and gives zero.
    #[inline(always)]
    pub fn apply(self, operands: &[Word], width: u32) -> Word {
        let d = &mut Concrete::default();
        match self {
            Self::Variable(_) => d.constant(0, width),
            Self::Constant(bits) => d.constant(bits, width),
            Self::Binary(op) => d.binary(op, operands[0], operands[1]),
            Self::Compare(comparison) => d.compare(comparison, operands[0], operands[1]),
            Self::Select | Self::AnyIf => d.select(operands[0], operands[1], operands[2]),
            Self::Extract(offset) => d.extract(operands[0], offset, width),
            Self::Join => operands[1..].iter().fold(operands[0], |low, &high| d.join(low, high)),
            Self::SignExtend => d.resize(operands[0], width, true),
            Self::Arithmetic(op, format, rounding) => d.arithmetic(op, format, rounding, operands),
            Self::Approximate(function, format) => d.approximate(function, format, operands),
            Self::Convert { from, to, rounding } => d.convert(operands[0], from, to, rounding),
            Self::IntegerToFloat { signed, to, rounding } => d.integer_to_float(operands[0], signed, to, rounding),
            Self::FloatToInteger { from, signed } => d.float_to_integer(operands[0], from, width, signed),
            Self::Magic(part) => {
                let [bits, dividend_bits] = [1, 2].map(|index| operands[index].bits.try_into().unwrap_or(u32::MAX));
                let magic = Magic::find(operands[0].bits, bits, dividend_bits);
                d.constant(magic.map_or(u64::MAX, |magic| magic.part(part, bits)), width)
            }
            Self::AnyNan(format) => {
                let (is_open, is_allowed) = (d.is_nan(operands[0], format), d.is_nan(operands[1], format));
                let is_chosen = d.and(is_open, is_allowed);
                d.select(is_chosen, operands[1], operands[0])
            }
        }
    }

    /// The format of the operands, if they are floats.
    pub fn operand_format(self) -> Option<Format> {
        match self {
            Self::Arithmetic(_, format, _) | Self::Approximate(_, format) => Some(format),
            Self::Convert { from, .. } | Self::FloatToInteger { from, .. } => Some(from),
            _ => None,
        }
    }

    /// Whether the first two operands can swap places.
    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        match self {
            Self::Binary(Add | Mul | MulHighUnsigned | MulHighSigned | And | Or | Xor) => true,
            Self::Binary(MinUnsigned | MinSigned | MaxUnsigned | MaxSigned) => true,
            Self::Arithmetic(op, ..) => matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma),
            _ => self == Self::Compare(Comparison::Equal),
        }
    }
}
