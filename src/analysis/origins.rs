//! Where each bit of a word comes from, as a domain of the one semantics.

use crate::semantics::{BinaryOp, Bits, Comparison, Concrete, Word, mask};

/// A constant, a bit of one of a few source words, or a mixture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(u8);

impl Origin {
    pub const MAX_SOURCES: usize = 7;
    pub const ZERO: Self = Self(0xe0);
    pub const ONE: Self = Self(0xe1);
    pub const MIXED: Self = Self(0xff);

    pub const fn of(source: usize, bit: u32) -> Self {
        Self((source as u8) << 5 | bit as u8)
    }

    pub const fn constant(bits: u64, bit: u32) -> Self {
        Self(Self::ZERO.0 | (bits >> bit & 1) as u8)
    }

    /// The source and its bit, unless this is a constant or a mixture.
    pub fn source(self) -> Option<(usize, u32)> {
        (self.0 < Self::ZERO.0).then_some((usize::from(self.0 >> 5), u32::from(self.0 & 31)))
    }
}

/// The origins of up to 32 bits, lowest first. Those above `width` are zero, and a wider value is all mixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traced {
    pub bits: [Origin; 32],
    pub width: u32,
}

impl Traced {
    #[inline]
    pub fn new(width: u32, mut origin: impl FnMut(u32) -> Origin) -> Self {
        let bit = |index: usize| {
            if width > 32 {
                Origin::MIXED
            } else if (index as u32) < width {
                origin(index as u32)
            } else {
                Origin::ZERO
            }
        };
        Self { bits: std::array::from_fn(bit), width }
    }

    /// The bits that have this origin, as a mask.
    #[inline]
    pub fn mask_of(&self, origin: Origin) -> u32 {
        self.bits.iter().enumerate().fold(0, |found, (index, &bit)| found | u32::from(bit == origin) << index)
    }

    #[inline]
    fn zip(&self, other: &Self, combine: impl Fn(Origin, Origin) -> Origin) -> Self {
        Self { bits: std::array::from_fn(|index| combine(self.bits[index], other.bits[index])), width: self.width }
    }

    /// The 32 origins from `offset` on, with zeros below bit 0 and `fill` from the width up, cut to `width`.
    #[inline]
    fn window(&self, offset: i64, fill: Origin, width: u32) -> Self {
        let mut padded = [Origin::ZERO; 96];
        padded[32..64].copy_from_slice(&self.bits);
        padded[32 + self.width.min(32) as usize..][..32].fill(fill);
        let start = (32 + offset.clamp(-32, self.width.min(32).into())) as usize;
        let window: &[Origin; 32] = padded[start..].first_chunk().expect("the padding covers every offset");
        if self.width > 32 { Self::new(width, |_| Origin::MIXED) } else { Self::new(width, |bit| window[bit as usize]) }
    }

    fn sign(&self) -> Origin {
        self.bits[self.width.min(32) as usize - 1]
    }

    /// A sum is traced only if no place has two bits that may be set.
    fn disjoint_sum(&self, other: &Self) -> Self {
        let is_disjoint = self.mask_of(Origin::ZERO) | other.mask_of(Origin::ZERO) == u32::MAX;
        if is_disjoint {
            self.zip(other, |a, b| if a == Origin::ZERO { b } else { a })
        } else {
            Self::new(self.width, |_| Origin::MIXED)
        }
    }
}

/// The domain whose values are [`Traced`] words.
pub struct Origins;

impl Bits for Origins {
    type Value = Traced;

    #[inline]
    fn constant(&mut self, bits: u64, width: u32) -> Traced {
        Traced::new(width, |bit| Origin::constant(bits, bit))
    }

    #[inline]
    fn width(&self, value: Traced) -> u32 {
        value.width
    }

    #[inline]
    fn known(&self, value: Traced) -> Option<u64> {
        let ones = value.mask_of(Origin::ONE);
        (ones | value.mask_of(Origin::ZERO) == u32::MAX).then_some(ones.into())
    }

    #[inline]
    fn binary(&mut self, op: BinaryOp, a: Traced, b: Traced) -> Traced {
        use BinaryOp::*;
        let (width, zero, one) = (a.width, Origin::ZERO, Origin::ONE);
        let absorb = |neutral, absorbing| {
            move |x, y| {
                if x == neutral || y == absorbing {
                    y
                } else if y == neutral || x == absorbing || x == y {
                    x
                } else {
                    Origin::MIXED
                }
            }
        };
        match (op, matches!(op, And | Or | Xor | Add).then_some(0).or_else(|| self.known(b))) {
            (And, _) => a.zip(&b, absorb(one, zero)),
            (Or, _) => a.zip(&b, absorb(zero, one)),
            (Xor, _) => a.zip(&b, |x, y| {
                if x == zero {
                    y
                } else if y == zero {
                    x
                } else {
                    Origin::MIXED
                }
            }),
            (Add, _) => a.disjoint_sum(&b),
            (ShiftLeft, Some(count)) => a.window(-(count as i64), zero, width),
            (ShiftRightUnsigned, Some(count)) => a.window(count as i64, zero, width),
            (ShiftRightSigned, Some(count)) => a.window(count as i64, a.sign(), width),
            (Mul, Some(factor)) if factor.count_ones() <= 8 => {
                let shifts = (0..32).filter(|shift| factor & mask(width) & 1 << shift != 0);
                shifts.fold(self.constant(0, width), |sum, shift| sum.disjoint_sum(&a.window(-shift, zero, width)))
            }
            // The counts of `szext` and `bfe` are computed.
            (Sub | MinUnsigned, Some(right)) if let Some(left) = self.known(a) => {
                let result = Concrete::default().binary(op, Word::new(left, width), Word::new(right, width));
                self.constant(result.bits, width)
            }
            _ => Traced::new(width, |_| Origin::MIXED),
        }
    }

    fn compare(&mut self, _: Comparison, _: Traced, _: Traced) -> Traced {
        Traced::new(1, |_| Origin::MIXED)
    }

    fn select(&mut self, _: Traced, then: Traced, otherwise: Traced) -> Traced {
        then.zip(&otherwise, |x, y| if x == y { x } else { Origin::MIXED })
    }

    #[inline]
    fn resize(&mut self, value: Traced, width: u32, signed: bool) -> Traced {
        value.window(0, if signed { value.sign() } else { Origin::ZERO }, width)
    }
}
