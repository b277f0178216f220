//! A word of cheap signs around an instruction, which rules out most rules before any is looked at.

use std::ops::{BitAnd, BitOr};

use crate::isa::Shapes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signs(u64);

impl Signs {
    pub const NONE: Self = Self(0);
    /// A rule made the instruction, or one that it reads from.
    pub const NEW: Self = Self::flag(0);
    pub const CONSTANT_SOURCE: Self = Self::flag(1);
    pub const CONSTANT_RESULT: Self = Self::flag(2);
    /// A source comes, perhaps through copies, from an instruction that only moves bits.
    pub const MOVED_BITS: Self = Self::flag(3);
    /// The instruction itself only moves bits, and is no copy.
    pub const MOVES_BITS: Self = Self::flag(4);
    /// A candidate may need any of the flags above.
    pub const FLAG_SETS: usize = 1 << 5;

    /// The register of a source or of a result holds other values at other times.
    pub const REDEFINED: Self = Self::flag(5);
    /// A source or a result is a product that ptxas may fuse, so the instruction must stay as it is.
    pub const LOCKED: Self = Self::flag(6);
    /// The register of a source or of a result may be in use at any time.
    pub const VOLATILE: Self = Self::flag(7);
    /// A value shows these three whichever instruction defines it.
    pub const LASTING: Self = Self(Self::REDEFINED.0 | Self::LOCKED.0 | Self::VOLATILE.0);

    /// Of one value: a rule may look into its instruction, if that has run.
    pub const OPEN: Self = Self::flag(8);
    /// Of one value: its instruction is open, and a copy or one that only moves bits.
    pub const TRACEABLE: Self = Self::flag(9);

    const fn flag(index: u32) -> Self {
        Self(1 << (Shapes::BITS + index))
    }

    /// Sources come from instructions of these shapes, or of ones with the same hashes.
    pub fn fed_by(shapes: Shapes) -> Self {
        Self(shapes.0)
    }

    pub fn feeders(self) -> Self {
        Self(self.0 % Self::flag(0).0)
    }

    /// A number below [`FLAG_SETS`](Self::FLAG_SETS).
    #[inline]
    pub fn flag_set(self) -> usize {
        (self.0 >> Shapes::BITS) as usize % Self::FLAG_SETS
    }

    /// The lowest bit alone.
    pub fn first(self) -> Self {
        Self(self.0 & self.0.wrapping_neg())
    }

    #[inline]
    pub fn only_if(self, holds: bool) -> Self {
        Self(if holds { self.0 } else { 0 })
    }

    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub fn include(self, needed: Self) -> bool {
        needed.0 & !self.0 == 0
    }
}

impl BitOr for Signs {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Signs {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
