//! A word of cheap signs around an instruction, which rules out most rules before any is looked at.

use std::hash::BuildHasher;
use std::ops::{BitAnd, BitOr};

use crate::rules::Shape;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signs(u64);

impl Signs {
    pub const NONE: Self = Self(0);
    /// A rule made the instruction, or one that it reads from.
    pub const NEW: Self = Self(1 << 63);
    pub const CONSTANT_SOURCE: Self = Self(1 << 62);
    pub const CONSTANT_RESULT: Self = Self(1 << 61);
    /// A source comes from an instruction that only moves bits.
    pub const MOVED_BITS: Self = Self(1 << 60);
    /// The register of a source or of a result holds other values at other times.
    pub const REDEFINED: Self = Self(1 << 59);
    const SHAPES: u64 = 59;

    /// A source comes from an instruction of this shape, or of one with the same hash.
    pub fn fed_by(shape: Shape) -> Self {
        let hash = rustc_hash::FxBuildHasher.hash_one(shape);
        Self(1 << (hash % Self::SHAPES) | 1 << (hash / Self::SHAPES % Self::SHAPES))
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
