//! Lemmas about magic numbers, which follow from the side condition that [`crate::semantics::Magic::find`] checks.

use super::{LemmaSource, Lemmas};
use crate::semantics::BinaryOp::*;
use crate::semantics::symbolic::{Op, Term};
use crate::semantics::{Bits, Comparison, Derived, MagicPart, mask};

/// The parts of one magic number, at its own width.
struct Parts {
    /// It exists, and the divisor fits the width.
    is_valid: Term,
    divisor: Term,
    dividend_bits: Term,
    multiplier: Term,
    shift: Term,
    overflows: Term,
}

impl Lemmas<'_> {
    /// Relates each magic number to each division.
    pub(super) fn about_magic(&mut self, subjects: &[Term]) {
        for &shift in subjects {
            if self.terms[shift].op != Op::Magic(MagicPart::Shift) {
                continue;
            }
            let Some(parts) = self.parts(shift) else { continue };
            for &division in subjects {
                let Op::Binary(op @ (DivUnsigned | RemUnsigned | DivSigned | RemSigned)) = self.terms[division].op
                else {
                    continue;
                };
                let dividend = self.terms[division].operands[0];
                let is_signed = matches!(op, DivSigned | RemSigned);
                let dividend = self.terms.fit(dividend, self.terms[parts.divisor].width, is_signed);
                self.about_unsigned_magic(&parts, dividend);
                if is_signed {
                    self.about_signed_magic(&parts, dividend);
                }
            }
        }
    }

    fn parts(&mut self, shift: Term) -> Option<Parts> {
        let terms = &mut *self.terms;
        let arguments = terms[shift].operands.clone();
        let (divisor, dividend_bits) = (arguments[0], arguments[2]);
        let width = terms.known(arguments[1]).filter(|width| (2..=64).contains(width))? as u32;
        let [multiplier, overflows] =
            [MagicPart::Multiplier, MagicPart::Overflow].map(|part| terms.magic(part, &arguments));
        let mut is_within = |value, limit| {
            let exceeds = terms.exceeds(value, limit);
            terms.not(exceeds)
        };
        let (fits, is_narrow) = (is_within(divisor, mask(width)), is_within(multiplier, mask(width)));
        let (is_short, is_long) = (is_within(shift, width.into()), terms.exceeds(shift, 1));
        let (exists, is_above_two) = (terms.has_magic(&arguments), terms.exceeds(divisor, 2));
        let is_valid = terms.and(exists, fits);
        let [divisor, multiplier] = [divisor, multiplier].map(|value| terms.fit(value, width, false));
        self.state(LemmaSource::Magic, &[exists], is_narrow);
        self.state(LemmaSource::Magic, &[exists], is_above_two);
        self.state(LemmaSource::Magic, &[is_valid], is_short);
        self.state(LemmaSource::Magic, &[is_valid, overflows], is_long);
        Some(Parts { is_valid, divisor, dividend_bits, multiplier, shift, overflows })
    }

    /// The quotient is the high part of the product, shifted. An overflowing multiplier adds the dividend once more,
    /// and the sum is halved first so that it fits.
    fn about_unsigned_magic(&mut self, parts: &Parts, dividend: Term) {
        let terms = &mut *self.terms;
        let excess = terms.binary(ShiftRightUnsigned, dividend, parts.dividend_bits);
        let high = terms.binary(MulHighUnsigned, dividend, parts.multiplier);
        let gap = terms.binary(Sub, dividend, high);
        let half_gap = terms.shift(ShiftRightUnsigned, gap, 1);
        let (half_sum, rest) = (terms.binary(Add, half_gap, high), terms.with_constant(Sub, parts.shift, 1));
        let [long, short] = [(half_sum, rest), (high, parts.shift)]
            .map(|(value, count)| terms.binary(ShiftRightUnsigned, value, count));
        let (scaled, quotient) =
            (terms.select(parts.overflows, long, short), terms.total(DivUnsigned, dividend, parts.divisor));
        let (is_in_range, are_equal) = (terms.is_zero(excess), terms.equal(scaled, quotient));
        self.state(LemmaSource::Magic, &[parts.is_valid, is_in_range], are_equal);
    }

    /// Likewise with signs, and one more for a negative dividend. The multiplier never overflows here, but a signed
    /// product takes its top bit for a sign, which adding the dividend makes up for.
    fn about_signed_magic(&mut self, parts: &Parts, dividend: Term) {
        let terms = &mut *self.terms;
        let width = terms[dividend].width;
        let (excess, sign) = (
            terms.binary(ShiftRightSigned, dividend, parts.dividend_bits),
            terms.shift(ShiftRightSigned, dividend, width),
        );
        let premises = [
            parts.is_valid,
            terms.equal(excess, sign),
            terms.compare_with(Comparison::LessUnsigned, parts.dividend_bits, width.into()),
            terms.compare_with(Comparison::LessUnsigned, parts.divisor, 1 << (width - 1)),
        ];
        let (applies, fits) = (terms.all(premises), terms.not(parts.overflows));
        let (high, looks_negative) =
            (terms.binary(MulHighSigned, dividend, parts.multiplier), terms.is_negative(parts.multiplier));
        let cases = [(looks_negative, terms.binary(Add, high, dividend)), (terms.not(looks_negative), high)];
        self.state(LemmaSource::Magic, &[applies], fits);
        for (case, high) in cases {
            let terms = &mut *self.terms;
            let (floor, one_more) = (
                terms.binary(ShiftRightSigned, high, parts.shift),
                terms.shift(ShiftRightUnsigned, dividend, width - 1),
            );
            let (scaled, quotient) =
                (terms.binary(Add, floor, one_more), terms.total(DivSigned, dividend, parts.divisor));
            let are_equal = terms.equal(scaled, quotient);
            self.state(LemmaSource::Magic, &[applies, case], are_equal);
        }
    }
}
