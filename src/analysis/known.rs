//! Known bits with a signed and an unsigned range, as a domain of the one semantics. So only the primitives need
//! transfer functions, and every integer instruction follows from them.

use crate::semantics::{BinaryOp, Bits, Comparison, Concrete, Word, mask};

/// A set of values of one width: those that meet all three descriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    pub unsigned: (u64, u64),
    pub signed: (i64, i64),
    pub width: u32,
}

fn signed(bits: u64, width: u32) -> i64 {
    Word { bits, width }.signed()
}

impl Known {
    #[inline]
    pub const fn any(width: u32) -> Self {
        let largest = mask(width - 1) as i64;
        Self { zeros: 0, ones: 0, unsigned: (0, mask(width)), signed: (-largest - 1, largest), width }
    }

    #[inline]
    pub fn exactly(bits: u64, width: u32) -> Self {
        let bits = bits & mask(width);
        let as_signed = signed(bits, width);
        Self { zeros: !bits & mask(width), ones: bits, unsigned: (bits, bits), signed: (as_signed, as_signed), width }
    }

    pub fn between(least: u64, greatest: u64, width: u32) -> Self {
        Self { unsigned: (least, greatest), ..Self::any(width) }.tightened()
    }

    #[inline]
    pub fn constant(&self) -> Option<u64> {
        (self.unsigned.0 == self.unsigned.1).then_some(self.unsigned.0)
    }

    #[inline]
    pub fn is_any(&self) -> bool {
        *self == Self::any(self.width)
    }

    /// The values of either.
    #[inline]
    pub fn join(&self, other: &Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
            width: self.width,
        }
    }

    /// The values of both, or `None` if there is certainly none.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        let both = Self {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
            width: self.width,
        };
        let is_possible =
            |set: &Self| set.zeros & set.ones == 0 && set.unsigned.0 <= set.unsigned.1 && set.signed.0 <= set.signed.1;
        Some(both).filter(is_possible).map(Self::tightened).filter(is_possible)
    }

    /// Lets each description narrow the others.
    #[inline]
    fn tightened(self) -> Self {
        let Self { zeros, ones, unsigned: (mut low, mut high), signed: (mut least, mut greatest), width } = self;
        let (all, sign) = (mask(width), 1 << (width - 1));
        (low, high) = (low.max(ones), high.min(all & !zeros));
        least = least.max(signed(ones | sign & !zeros, width));
        greatest = greatest.min(signed(all & !zeros & !(sign & !ones), width));
        if least >= 0 || greatest < 0 {
            (low, high) = (low.max(least as u64 & all), high.min(greatest as u64 & all));
        } else if high < least as u64 & all {
            high = high.min(greatest as u64);
        } else if low > greatest as u64 {
            low = low.max(least as u64 & all);
        }
        if (low ^ high) & sign == 0 {
            (least, greatest) = (least.max(signed(low, width)), greatest.min(signed(high, width)));
        }
        let common = all & !mask(64 - (low ^ high).leading_zeros());
        Self {
            zeros: zeros | !low & common,
            ones: ones | low & common,
            unsigned: (low, high),
            signed: (least, greatest),
            width,
        }
    }

    fn trailing_zeros(&self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Takes exact bounds, if they wrap around alike.
    #[inline]
    fn with_bounds(mut self, unsigned: (i128, i128), signed_bounds: (i128, i128)) -> Self {
        let (width, all) = (self.width, mask(self.width));
        if unsigned.0 >> width == unsigned.1 >> width {
            self.unsigned = (unsigned.0 as u64 & all, unsigned.1 as u64 & all);
        }
        let half = 1i128 << (width - 1);
        if (signed_bounds.0 + half) >> width == (signed_bounds.1 + half) >> width {
            self.signed = (signed(signed_bounds.0 as u64, width), signed(signed_bounds.1 as u64, width));
        }
        self
    }

    /// `self + other + carry`, bit by bit.
    #[inline]
    fn sum_bits(&self, zeros: u64, ones: u64, carry: u64) -> Self {
        let greatest = (!self.zeros).wrapping_add(!zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(ones).wrapping_add(carry);
        let known_carries = !(greatest ^ self.zeros ^ zeros) | (least ^ self.ones ^ ones);
        let known = (self.zeros | self.ones) & (zeros | ones) & known_carries;
        Self { zeros: !least & known, ones: least & known, ..Self::any(self.width) }
    }

    #[inline]
    fn add(&self, other: &Self) -> Self {
        let ((a, b), (c, d)) = (self.wide_bounds(), other.wide_bounds());
        self.sum_bits(other.zeros, other.ones, 0).with_bounds((a.0 + c.0, a.1 + c.1), (b.0 + d.0, b.1 + d.1))
    }

    fn subtract(&self, other: &Self) -> Self {
        let ((a, b), (c, d)) = (self.wide_bounds(), other.wide_bounds());
        self.sum_bits(other.ones, other.zeros, 1).with_bounds((a.0 - c.1, a.1 - c.0), (b.0 - d.1, b.1 - d.0))
    }

    #[inline]
    fn wide_bounds(&self) -> ((i128, i128), (i128, i128)) {
        ((self.unsigned.0.into(), self.unsigned.1.into()), (self.signed.0.into(), self.signed.1.into()))
    }

    fn signed_products(&self, other: &Self) -> (i128, i128) {
        let ((_, a), (_, b)) = (self.wide_bounds(), other.wide_bounds());
        let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
        corners
            .into_iter()
            .fold((i128::MAX, i128::MIN), |(least, greatest), corner| (least.min(corner), greatest.max(corner)))
    }

    fn multiply(&self, other: &Self) -> Self {
        let zeros = mask((self.trailing_zeros() + other.trailing_zeros()).min(self.width));
        let greatest = self.unsigned.1.checked_mul(other.unsigned.1);
        let unsigned =
            greatest.map_or((0, i128::MAX), |greatest| ((self.unsigned.0 * other.unsigned.0).into(), greatest.into()));
        Self { zeros, ..Self::any(self.width) }.with_bounds(unsigned, self.signed_products(other))
    }

    fn shift_left(&self, count: &Self) -> Self {
        let (width, all) = (self.width, mask(self.width));
        let (least, most) = (count.unsigned.0.min(width.into()) as u32, count.unsigned.1.min(width.into()) as u32);
        if least == width {
            return Self::exactly(0, width);
        }
        let bits = match count.constant() {
            Some(_) => Self {
                zeros: (self.zeros << least | mask(least)) & all,
                ones: self.ones << least & all,
                ..Self::any(width)
            },
            None => Self { zeros: mask((self.trailing_zeros() + least).min(width)), ..Self::any(width) },
        };
        if most == width {
            return bits;
        }
        let (unsigned, (low, high)) = self.wide_bounds();
        let signed_bounds = ((low << least).min(low << most), (high << least).max(high << most));
        bits.with_bounds((unsigned.0 << least, unsigned.1 << most), signed_bounds)
    }

    fn shift_right(&self, count: &Self, is_signed: bool) -> Self {
        let (width, all, any) = (self.width, mask(self.width), Self::any(self.width));
        let (least, most) = (count.unsigned.0.min(64) as u32, count.unsigned.1.min(64) as u32);
        let logical = |bits: u64, count| bits.checked_shr(count).unwrap_or(0);
        let arithmetic = |value: i64, count: u32| value >> count.min(63);
        let mut result = if is_signed {
            let (low, high) = self.signed;
            let bounds = (
                arithmetic(low, least).min(arithmetic(low, most)),
                arithmetic(high, least).max(arithmetic(high, most)),
            );
            Self { signed: bounds, ..any }
        } else {
            Self { unsigned: (logical(self.unsigned.0, most), logical(self.unsigned.1, least)), ..any }
        };
        if least == most {
            let shifted = |bits| {
                if is_signed { arithmetic(signed(bits, width), least) as u64 & all } else { logical(bits, least) }
            };
            (result.zeros, result.ones) = (shifted(self.zeros), shifted(self.ones));
        }
        result
    }

    /// A divisor that may be zero makes any result possible.
    fn divide(&self, other: &Self, op: BinaryOp) -> Self {
        let any = Self::any(self.width);
        let is_signed = matches!(op, BinaryOp::DivSigned | BinaryOp::RemSigned);
        let is_quotient = matches!(op, BinaryOp::DivSigned | BinaryOp::DivUnsigned);
        let (dividend, divisor) = (self.signed, other.signed);
        match (is_signed, is_quotient) {
            _ if other.unsigned.0 == 0 => any,
            (false, true) => {
                Self { unsigned: (self.unsigned.0 / other.unsigned.1, self.unsigned.1 / other.unsigned.0), ..any }
            }
            (false, false) => Self { unsigned: (0, self.unsigned.1.min(other.unsigned.1 - 1)), ..any },
            (true, true) if divisor.0 > 0 => {
                Self { signed: (dividend.0.min(0) / divisor.0, dividend.1.max(0) / divisor.0), ..any }
            }
            (true, false) if divisor.0 > 0 => {
                Self { signed: (dividend.0.clamp(1 - divisor.1, 0), dividend.1.clamp(0, divisor.1 - 1)), ..any }
            }
            // Only the least integer overflows, so other quotients are no larger than their dividends.
            _ if dividend.0 > any.signed.0 => {
                let size = if is_quotient {
                    (dividend.1.max(-dividend.0) as u64 / other.least_magnitude()) as i64
                } else {
                    dividend.1.max(-dividend.0)
                };
                Self { signed: (if is_quotient || dividend.0 < 0 { -size } else { 0 }, size), ..any }
            }
            _ => any,
        }
    }

    /// The least absolute value, of a set without zero.
    fn least_magnitude(&self) -> u64 {
        self.unsigned.0.min(mask(self.width) - self.unsigned.1 + 1)
    }
}

/// The domain whose values are [`Known`] sets.
pub struct Abstract;

impl Bits for Abstract {
    type Value = Known;

    #[inline]
    fn constant(&mut self, bits: u64, width: u32) -> Known {
        Known::exactly(bits, width)
    }

    #[inline]
    fn width(&self, value: Known) -> u32 {
        value.width
    }

    #[inline]
    fn known(&self, value: Known) -> Option<u64> {
        value.constant()
    }

    fn binary(&mut self, op: BinaryOp, a: Known, b: Known) -> Known {
        use BinaryOp::*;
        let (width, any) = (a.width, Known::any(a.width));
        if let (Some(left), Some(right)) = (a.constant(), b.constant()) {
            let mut concrete = Concrete::default();
            let result = concrete.binary(op, Word::new(left, width), Word::new(right, b.width));
            return if concrete.unspecified { any } else { Known::exactly(result.bits, width) };
        }
        let (u, v, s, t) = (a.unsigned, b.unsigned, a.signed, b.signed);
        let high_half = |left: u64, right: u64| ((u128::from(left) * u128::from(right)) >> width) as u64;
        let result = match op {
            Add => a.add(&b),
            Sub => a.subtract(&b),
            Mul => a.multiply(&b),
            MulHighUnsigned => Known { unsigned: (high_half(u.0, v.0), high_half(u.1, v.1)), ..any },
            MulHighSigned => {
                let (least, greatest) = a.signed_products(&b);
                Known { signed: ((least >> width) as i64, (greatest >> width) as i64), ..any }
            }
            DivUnsigned | DivSigned | RemUnsigned | RemSigned => a.divide(&b, op),
            MinUnsigned => Known { unsigned: (u.0.min(v.0), u.1.min(v.1)), ..a.join(&b) },
            MaxUnsigned => Known { unsigned: (u.0.max(v.0), u.1.max(v.1)), ..a.join(&b) },
            MinSigned => Known { signed: (s.0.min(t.0), s.1.min(t.1)), ..a.join(&b) },
            MaxSigned => Known { signed: (s.0.max(t.0), s.1.max(t.1)), ..a.join(&b) },
            And => Known { zeros: a.zeros | b.zeros, ones: a.ones & b.ones, unsigned: (0, u.1.min(v.1)), ..any },
            Or => {
                let unsigned = (u.0.max(v.0), u.1.saturating_add(v.1).min(any.unsigned.1));
                Known { zeros: a.zeros & b.zeros, ones: a.ones | b.ones, unsigned, ..any }
            }
            Xor if b.ones == any.unsigned.1 => Known {
                zeros: a.ones,
                ones: a.zeros,
                unsigned: (b.ones - u.1, b.ones - u.0),
                signed: (!s.1, !s.0),
                width,
            },
            Xor => {
                Known { zeros: a.zeros & b.zeros | a.ones & b.ones, ones: a.zeros & b.ones | a.ones & b.zeros, ..any }
            }
            ShiftLeft => a.shift_left(&b),
            ShiftRightUnsigned | ShiftRightSigned => a.shift_right(&b, op == ShiftRightSigned),
        };
        result.tightened()
    }

    #[inline]
    fn compare(&mut self, comparison: Comparison, a: Known, b: Known) -> Known {
        let (holds, fails) = match comparison {
            Comparison::LessUnsigned => (a.unsigned.1 < b.unsigned.0, a.unsigned.0 >= b.unsigned.1),
            Comparison::LessSigned => (a.signed.1 < b.signed.0, a.signed.0 >= b.signed.1),
            Comparison::Equal => {
                let is_apart = a.unsigned.1 < b.unsigned.0
                    || b.unsigned.1 < a.unsigned.0
                    || a.signed.1 < b.signed.0
                    || b.signed.1 < a.signed.0;
                (
                    a.constant().is_some() && a.unsigned == b.unsigned,
                    is_apart || a.zeros & b.ones | a.ones & b.zeros != 0,
                )
            }
        };
        if holds || fails { Known::exactly(holds.into(), 1) } else { Known::any(1) }
    }

    #[inline]
    fn select(&mut self, condition: Known, then: Known, otherwise: Known) -> Known {
        match condition.constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None => then.join(&otherwise),
        }
    }

    #[inline]
    fn resize(&mut self, value: Known, width: u32, is_signed: bool) -> Known {
        let (all, any) = (mask(width), Known::any(width));
        if width < value.width {
            let (unsigned, signed_bounds) = value.wide_bounds();
            return Known { zeros: value.zeros & all, ones: value.ones & all, ..any }
                .with_bounds(unsigned, signed_bounds)
                .tightened();
        }
        if is_signed {
            let extended = |bits| signed(bits, value.width) as u64 & all;
            let unsigned = (extended(value.unsigned.0), extended(value.unsigned.1));
            Known { zeros: extended(value.zeros), ones: extended(value.ones), unsigned, signed: value.signed, width }
        } else if width > value.width {
            let signed = (value.unsigned.0 as i64, value.unsigned.1 as i64);
            Known { zeros: value.zeros | all & !mask(value.width), signed, width, ..value }
        } else {
            value
        }
    }
}
