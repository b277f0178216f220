//! Multipliers that stand in for division by a constant.

/// `x / divisor == (x * multiplier) >> (width + shift)` for every `x` up to `2^dividend_bits`, exclusive. For
/// `-2^dividend_bits <= x < 0`, the quotient toward zero is one more than that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Magic {
    /// At most one bit wider than `width`.
    pub multiplier: u128,
    pub shift: u32,
}

/// What a rule can ask of a [`Magic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MagicPart {
    /// The low `width` bits of the multiplier.
    Multiplier,
    Shift,
    /// The bit of the multiplier above those.
    Overflow,
}

impl Magic {
    /// The least shift that meets the side condition. A power of two has none, nor has a divisor of over 63 bits.
    ///
    /// Let `m * d = 2^p + e` with `0 < e` and `e * 2^k <= 2^p`. Then `x * m / 2^p` is `x / d` plus an error of
    /// `x * e / (d * 2^p)`, which is below `1 / d` in size and so never reaches the next integer.
    pub fn find(divisor: u64, width: u32, dividend_bits: u32) -> Option<Self> {
        if divisor < 3 || divisor.is_power_of_two() || divisor >> 63 != 0 || width > 64 || dividend_bits > width {
            return None;
        }
        (0..=divisor.ilog2() + 1).find_map(|shift| {
            let power = 1u128 << (width + shift);
            let multiplier = power.div_ceil(divisor.into());
            let error = multiplier * u128::from(divisor) - power;
            (error << dividend_bits <= power && multiplier >> width <= 1).then_some(Self { multiplier, shift })
        })
    }

    pub fn part(self, part: MagicPart, width: u32) -> u64 {
        match part {
            MagicPart::Multiplier => self.multiplier as u64 & super::mask(width),
            MagicPart::Shift => self.shift.into(),
            MagicPart::Overflow => (self.multiplier >> width) as u64,
        }
    }
}
