//! Values of which PTX may leave some bits open: the payload of a computed NaN, a quotient by zero, a register
//! that nothing wrote.

use smallvec::SmallVec;

use super::values::mix;
use crate::semantics::{
    Approximation, BinaryOp, Bits, Comparison, Concrete, FloatOp, Floats, Format, Rounding, Word, mask,
};

const NAN_FORMATS: [Format; 4] = [Format::F16, Format::Bf16, Format::F32, Format::F64];

/// One value that PTX allows, and the bits in which another allowed value may differ from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partial {
    pub bits: u64,
    pub open: u64,
    pub width: u32,
}

impl Partial {
    #[inline]
    pub fn new(bits: u64, open: u64, width: u32) -> Self {
        Self { bits: bits & mask(width), open: open & mask(width), width }
    }

    #[inline]
    pub fn exact(bits: u64, width: u32) -> Self {
        Self::new(bits, 0, width)
    }

    #[inline]
    pub fn word(self) -> Word {
        Word { bits: self.bits, width: self.width }
    }

    /// The `width` bits from `offset` up.
    pub fn part(self, offset: u32, width: u32) -> Self {
        Self::new(self.bits >> offset, self.open >> offset, width)
    }

    /// A value that may be either of two.
    pub fn or_else(self, other: Self) -> Self {
        Self { open: self.open | other.open | (self.bits ^ other.bits), ..self }
    }

    /// Whether `other` is one of the allowed values.
    pub fn allows(self, other: Self) -> bool {
        (self.bits ^ other.bits) & !self.open & mask(other.width) == 0 && !self.loses_nan(other)
    }

    /// As [`allows`](Self::allows), but whatever looks like a NaN in some format may be any other NaN.
    pub fn allows_any_nan(self, other: Self) -> bool {
        let are_nans = |format: &Format| format.width() == self.width && self.is_nan(*format) && other.is_nan(*format);
        let half = self.width / 2;
        self.allows(other)
            || NAN_FORMATS.iter().any(are_nans)
            || half >= 16 && [0, half].iter().all(|&at| self.part(at, half).allows_any_nan(other.part(at, half)))
    }

    /// Whether this or a lane of it looks like a NaN in some format.
    pub fn may_hold_nan(self) -> bool {
        NAN_FORMATS.iter().any(|&format| self.lanes(format).any(|lane| lane.is_nan(format)))
    }

    /// Wider formats come first, since the upper half of an f32 NaN looks like a bf16 one but need not stay one.
    fn loses_nan(self, other: Self) -> bool {
        let is_computed_nan =
            |&format: &Format| format.width() == self.width && self.open == payload(format) && self.is_nan(format);
        let low = self.width.next_power_of_two() / 2;
        let in_part = |offset, width| self.part(offset, width).loses_nan(other.part(offset, width));
        match NAN_FORMATS.into_iter().find(is_computed_nan) {
            Some(format) => !other.is_nan(format),
            None => self.open != 0 && low >= 16 && (in_part(0, low) || in_part(low, self.width - low)),
        }
    }

    /// Fixes the top fraction bit of each NaN with an open payload, since no choice of payload makes it an infinity.
    pub fn keeping_nans(mut self, format: Format) -> Self {
        for (lane, value) in self.lanes(format).enumerate() {
            if value.is_nan(format) {
                let quiet = (value.open & quiet_bit(format)) << (lane as u32 * format.width());
                (self.bits, self.open) = (self.bits | quiet, self.open & !quiet);
            }
        }
        self
    }

    fn lanes(self, format: Format) -> impl Iterator<Item = Self> {
        (0..self.width / format.width()).map(move |lane| self.part(lane * format.width(), format.width()))
    }

    /// Whether this is a NaN, of which at most the payload is open.
    pub fn is_nan(self, format: Format) -> bool {
        self.open & !payload(format) == 0 && self.bits & !format.sign() > format.infinity()
    }

    fn least(self) -> u64 {
        self.bits & !self.open
    }

    fn greatest(self) -> u64 {
        self.bits | self.open
    }
}

/// The bits in which the NaNs of a format differ.
fn payload(format: Format) -> u64 {
    format.sign() | if format == Format::E4m3 { 0 } else { format.smallest_normal() - 1 }
}

fn quiet_bit(format: Format) -> u64 {
    format.smallest_normal() >> 1
}

/// The domain of [`Partial`] values.
pub struct Unspecified {
    pub noise: u64,
    pub nans: Nans,
}

/// The bits of a computed NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nans {
    /// Noise, so that code which relies on a payload shows.
    Noisy,
    /// Those that a GPU's arithmetic gives in f32 and the half formats, though others are allowed.
    Typical,
    /// Those, and no others.
    Canonical,
}

/// One of the two values next to the true one, or the true one if the format has it.
///
/// That is within the bounds of every approximate instruction, and differs between any two of them and from the
/// correctly rounded result for half of all operands.
fn faithful(function: Approximation, format: Format, operands: &[Word], noise: u64) -> Word {
    let nearest = Concrete::default().approximate(function, format, operands);
    let key = operands.iter().fold(mix(noise, function as u64), |key, one| mix(key, one.bits & !format.sign()));
    let bits = if format == Format::F64 {
        // No wider format is at hand. A short result is taken to be exact.
        nearest.bits ^ (key & u64::from(nearest.bits as u32 != 0))
    } else {
        let wide: SmallVec<[_; 3]> =
            operands.iter().map(|one| Word::new(format.decode(one.bits).to_bits(), 64)).collect();
        let precise = f64::from_bits(Concrete::default().approximate(function, Format::F64, &wide).bits);
        format.encode(precise, if key & 1 == 0 { Rounding::Down } else { Rounding::Up })
    };
    let is_normal = |bits: u64| (format.smallest_normal()..format.infinity()).contains(&(bits & !format.sign()));
    if is_normal(bits) && is_normal(nearest.bits) { Word { bits, ..nearest } } else { nearest }
}

/// The result of a floating-point primitive, which a NaN among the operands decides alone.
#[inline]
fn float_result(result: Word, format: Format, operands: &[Partial]) -> Partial {
    let is_decided = operands.iter().all(|one| one.open == 0) || operands.iter().any(|one| one.is_nan(format));
    Partial::new(result.bits, if is_decided { 0 } else { u64::MAX }, result.width)
}

#[inline]
fn words(operands: &[Partial]) -> [Word; 3] {
    std::array::from_fn(|index| operands.get(index).unwrap_or(&operands[0]).word())
}

#[cold]
fn open_bits(op: BinaryOp, a: Partial, b: Partial) -> u64 {
    use BinaryOp::*;
    let either = a.open | b.open;
    match op {
        And => either & a.greatest() & b.greatest(),
        Or => either & !a.least() & !b.least(),
        Xor => either,
        Add => either | (a.least().wrapping_add(b.least()) ^ a.greatest().wrapping_add(b.greatest())),
        Sub => either | (a.least().wrapping_sub(b.greatest()) ^ a.greatest().wrapping_sub(b.least())),
        Mul => u64::MAX << either.trailing_zeros(),
        ShiftLeft | ShiftRightUnsigned | ShiftRightSigned if b.open == 0 => {
            Concrete::default().binary(op, Word::new(a.open, a.width), b.word()).bits
        }
        _ => u64::MAX,
    }
}

impl Bits for Unspecified {
    type Value = Partial;

    #[inline]
    fn constant(&mut self, bits: u64, width: u32) -> Partial {
        Partial::exact(bits, width)
    }

    #[inline]
    fn width(&self, value: Partial) -> u32 {
        value.width
    }

    #[inline]
    fn known(&self, value: Partial) -> Option<u64> {
        (value.open == 0).then_some(value.bits)
    }

    #[inline(always)]
    fn binary(&mut self, op: BinaryOp, left: Partial, right: Partial) -> Partial {
        let mut concrete = Concrete::default();
        let Word { bits, width } = concrete.binary(op, left.word(), right.word());
        let open = match left.open | right.open {
            _ if concrete.unspecified => mask(width),
            0 => 0,
            _ => open_bits(op, left, right) & mask(width),
        };
        Partial { bits, open, width }
    }

    #[inline]
    fn compare(&mut self, comparison: Comparison, left: Partial, right: Partial) -> Partial {
        let answer = Concrete::default().compare(comparison, left.word(), right.word());
        let either = left.open | right.open;
        let is_decided = either == 0
            || if comparison == Comparison::Equal {
                (left.bits ^ right.bits) & !either != 0
            } else {
                let bias = u64::from(comparison == Comparison::LessSigned) << (left.width - 1);
                let [a, b] = [left, right].map(|value| Partial { bits: value.bits ^ bias, ..value });
                a.greatest() < b.least() || a.least() >= b.greatest()
            };
        Partial { bits: answer.bits, open: (!is_decided).into(), width: 1 }
    }

    #[inline]
    fn select(&mut self, condition: Partial, then: Partial, otherwise: Partial) -> Partial {
        let (chosen, other) = if condition.bits != 0 { (then, otherwise) } else { (otherwise, then) };
        if condition.open == 0 { chosen } else { chosen.or_else(other) }
    }

    #[inline]
    fn resize(&mut self, value: Partial, width: u32, signed: bool) -> Partial {
        let resize = |bits| Concrete::default().resize(Word { bits, width: value.width }, width, signed).bits;
        Partial { bits: resize(value.bits), open: resize(value.open), width }
    }
}

impl Floats for Unspecified {
    #[inline]
    fn arithmetic(&mut self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Partial]) -> Partial {
        let result = Concrete::default().arithmetic(op, format, rounding, &words(operands)[..operands.len()]);
        float_result(result, format, operands)
    }

    fn approximate(&mut self, function: Approximation, format: Format, operands: &[Partial]) -> Partial {
        let result = faithful(function, format, &words(operands)[..operands.len()], self.noise);
        float_result(result, format, operands)
    }

    #[inline]
    fn convert(&mut self, value: Partial, from: Format, to: Format, rounding: Rounding) -> Partial {
        float_result(Concrete::default().convert(value.word(), from, to, rounding), from, &[value])
    }

    fn integer_to_float(&mut self, value: Partial, signed: bool, to: Format, rounding: Rounding) -> Partial {
        let result = Concrete::default().integer_to_float(value.word(), signed, to, rounding);
        Partial::new(result.bits, if value.open == 0 { 0 } else { u64::MAX }, result.width)
    }

    fn float_to_integer(&mut self, value: Partial, from: Format, width: u32, signed: bool) -> Partial {
        float_result(Concrete::default().float_to_integer(value.word(), from, width, signed), from, &[value])
    }

    #[inline]
    fn any_nan(&mut self, value: Partial, format: Format) -> Partial {
        if value.greatest() & !format.sign() <= format.infinity() {
            return value;
        }
        let is_nan = value.bits & !format.sign() > format.infinity();
        if is_nan && self.nans != Nans::Noisy && format != Format::F64 {
            let open =
                if self.nans == Nans::Canonical && value.is_nan(format) { 0 } else { value.open | payload(format) };
            return Partial::new(format.nan(), open, value.width);
        }
        let bits = if is_nan { format.nan() & !payload(format) | self.noise & payload(format) } else { value.bits };
        Partial::new(bits | if is_nan { quiet_bit(format) } else { 0 }, value.open | payload(format), value.width)
    }

    fn relu_keeps_negative_zero(&mut self) -> Partial {
        Partial::new(self.noise, 1, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: u32 = 3;

    fn domain() -> Unspecified {
        Unspecified { noise: 0, nans: Nans::Noisy }
    }

    /// Every value of three bits, with every set of open bits, beside the values that it allows.
    fn values() -> Vec<(Partial, Vec<Word>)> {
        let all = || (0..1 << WIDTH).map(|bits| Word::new(bits, WIDTH));
        let partials = all().flat_map(|value| all().map(move |open| Partial::new(value.bits, open.bits, WIDTH)));
        partials.map(|one| (one, all().filter(|word| (word.bits ^ one.bits) & !one.open == 0).collect())).collect()
    }

    fn check(partial: impl Fn(Partial, Partial) -> Partial, concrete: impl Fn(Word, Word) -> Word) {
        let values = values();
        for ((a, lefts), (b, rights)) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let result = partial(*a, *b);
            for (&left, &right) in lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right))) {
                let Word { bits, width } = concrete(left, right);
                assert!(result.allows(Partial::exact(bits, width)), "{a:?} and {b:?} give {result:?}, not {bits}");
            }
        }
    }

    #[test]
    fn a_result_allows_whatever_its_operands_allow() {
        use BinaryOp::*;
        for op in [Add, Sub, Mul, DivSigned, MinSigned, And, Or, Xor, ShiftLeft, ShiftRightUnsigned, ShiftRightSigned] {
            check(|a, b| domain().binary(op, a, b), |a, b| Concrete::default().binary(op, a, b));
        }
        for how in [Comparison::Equal, Comparison::LessSigned, Comparison::LessUnsigned] {
            check(|a, b| domain().compare(how, a, b), |a, b| Concrete::default().compare(how, a, b));
        }
    }

    #[test]
    fn a_computed_nan_allows_every_nan_and_nothing_else() {
        let nan = domain().any_nan(Partial::exact(Format::F16.nan(), 16), Format::F16);
        for bits in 0..1 << 16 {
            assert_eq!(nan.allows(Partial::exact(bits, 16)), Format::F16.decode(bits).is_nan(), "{bits:#x}");
        }
    }

    #[test]
    fn each_lane_keeps_a_nan_of_its_own_format() {
        let nan = |format: Format| domain().any_nan(Partial::exact(format.nan(), format.width()), format);
        let pair = |one: Partial| Partial::new(one.bits << one.width, one.open << one.width, 2 * one.width);
        for (value, bits, is_allowed) in [
            (nan(Format::F32), 0x7f80_0001, true),
            (nan(Format::F32), 0x7f80_0000, false),
            (pair(nan(Format::F32)), 0x7f80_0001 << 32, true),
            (pair(nan(Format::F32)), 0x7f80_0000 << 32, false),
            (pair(nan(Format::Bf16)), 0x7f81_0000, true),
            (pair(nan(Format::Bf16)), 0x7f80_0000, false),
        ] {
            assert_eq!(value.allows(Partial::exact(bits, value.width)), is_allowed, "{value:x?} and {bits:#x}");
        }
    }
}
