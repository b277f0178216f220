//! Lemmas about correctly rounded arithmetic.

use super::{LemmaSource, Lemmas};
use crate::semantics::symbolic::{Node, Op, Term, Terms};
use crate::semantics::{BinaryOp, Bits, Comparison, Derived, FloatBits, FloatOp, Floats, Format, Rounding};

const NARROW_FORMATS: [Format; 4] = [Format::E5m2, Format::F16, Format::Bf16, Format::F32];

/// Whether an operation on numbers of a narrow format may be rounded to a wide one first, without changing the result.
///
/// To nearest, the bounds for sums, quotients and roots are those of the theorems `round_round_plus_FLT`,
/// `round_round_div_FLT` and `round_round_sqrt_FLT` of the Coq library Flocq.
fn may_round_twice(op: FloatOp, narrow: Format, wide: Format, rounding: Rounding) -> bool {
    let precision = |format: Format| format.fraction_bits() as i32 + 1;
    // The exponent of the least subnormal.
    let floor = |format: Format| 2 - format.bias() - precision(format);
    let (digits, spare_digits, spare_range) =
        (precision(narrow), precision(wide) - 2 * precision(narrow), floor(narrow) - floor(wide));
    wide.contains(narrow)
        && match (rounding, op) {
            (Rounding::TowardZero | Rounding::Down | Rounding::Up, _) | (_, FloatOp::RoundToIntegral) => true,
            (Rounding::NearestAway, _) | (_, FloatOp::Fma) => false,
            (_, FloatOp::Add | FloatOp::Sub) => spare_digits >= 1,
            // The wide product is exact, or else at most half of the least narrow subnormal, which gives zero.
            (_, FloatOp::Mul) => spare_digits >= 0 && spare_range >= 2 * digits,
            (_, FloatOp::Div) => spare_digits >= 0 && spare_range >= digits + 2,
            (_, FloatOp::Sqrt) => spare_digits >= 2 && spare_range >= digits + 2,
        }
}

fn sign_of(terms: &mut Terms, operands: &[Term], format: Format) -> Term {
    let signs = operands[1..].iter().fold(operands[0], |signs, &operand| terms.binary(BinaryOp::Xor, signs, operand));
    terms.with_constant(BinaryOp::And, signs, format.sign())
}

impl Lemmas<'_> {
    pub(super) fn about_float(&mut self, term: Term) {
        let Node { op, operands, .. } = self.terms[term].clone();
        if let Op::Arithmetic(_, format, _) | Op::Approximate(_, format) = op {
            let nan = self.terms.constant(format.nan(), format.width());
            for &value in operands.iter().chain([&term]) {
                let is_nan = self.terms.is_nan(value, format);
                self.state_equal(&[is_nan], term, nan);
            }
        }
        match (op, &operands[..]) {
            (Op::Arithmetic(FloatOp::Fma, format, rounding), &[a, b, c]) => {
                self.about_fma(term, format, rounding, [a, b, c])
            }
            (Op::Arithmetic(FloatOp::Div, format, rounding), &[a, b]) => {
                self.about_division(term, format, rounding, a, b)
            }
            (Op::Arithmetic(FloatOp::Mul, format, _), &[a, b]) => {
                self.about_float_factor(term, format, a, b);
                self.about_float_factor(term, format, b, a);
            }
            (Op::Convert { from, to, rounding }, &[wide]) if NARROW_FORMATS.contains(&to) && from.contains(to) => {
                for source in self.terms.reachable([wide]) {
                    self.about_double_rounding(source, from, to, rounding);
                }
            }
            _ => {}
        }
    }

    /// Times zero, a finite number is zero and any other value a NaN. Times one, a number keeps its magnitude.
    fn about_float_factor(&mut self, product: Term, format: Format, value: Term, factor: Term) {
        let terms = &mut *self.terms;
        let [size, scale] = [value, factor].map(|term| terms.magnitude(term, format));
        let (sign, is_special) =
            (sign_of(terms, &[value, factor], format), terms.exceeds(size, format.largest_finite()));
        let (by_zero, signed) = (terms.replace_if(is_special, format.nan(), sign), terms.or(size, sign));
        for (bits, result) in [(0, by_zero), (format.one(), terms.canonical(signed, format))] {
            let is_that_scale = self.terms.compare_with(Comparison::Equal, scale, bits);
            self.state_equal(&[is_that_scale], product, result);
        }
    }

    /// With a factor of 1 or -1 it is a sum, and with the zero that changes nothing it is a product.
    fn about_fma(&mut self, term: Term, format: Format, rounding: Rounding, [a, b, c]: [Term; 3]) {
        let terms = &mut *self.terms;
        let neutral = if rounding == Rounding::Down { 0 } else { format.sign() };
        let adds_nothing = terms.compare_with(Comparison::Equal, c, neutral);
        if terms.known(adds_nothing) != Some(0) {
            let product = terms.arithmetic(FloatOp::Mul, format, rounding, &[a, b]);
            self.state_equal(&[adds_nothing], term, product);
        }
        for (value, factor) in [(a, b), (b, a)] {
            let terms = &mut *self.terms;
            let (magnitude, sign) = (terms.magnitude(factor, format), sign_of(terms, &[factor], format));
            let (is_unit, addend) = (
                terms.compare_with(Comparison::Equal, magnitude, format.one()),
                terms.binary(BinaryOp::Xor, value, sign),
            );
            let sum = terms.arithmetic(FloatOp::Add, format, rounding, &[addend, c]);
            self.state_equal(&[is_unit], term, sum);
        }
    }

    /// Dividing by a power of two is multiplying by its reciprocal, if both are normal.
    fn about_division(&mut self, term: Term, format: Format, rounding: Rounding, a: Term, b: Term) {
        let terms = &mut *self.terms;
        let (magnitude, fraction) = (terms.magnitude(b, format), terms.slice(b, 0, format.fraction_bits()));
        let premises = [
            terms.is_zero(fraction),
            terms.exceeds(magnitude, 0),
            terms.compare_with(Comparison::LessUnsigned, magnitude, 2 * format.one()),
        ];
        let mirror = terms.constant_like(b, 2 * format.one());
        let reciprocal = terms.binary(BinaryOp::Sub, mirror, b);
        let product = terms.arithmetic(FloatOp::Mul, format, rounding, &[a, reciprocal]);
        self.state_equal(&premises, term, product);
    }

    fn about_double_rounding(&mut self, term: Term, wide: Format, narrow: Format, rounding: Rounding) {
        let terms = &mut *self.terms;
        let Node { op: Op::Arithmetic(op, format, first_rounding), operands, .. } = terms[term].clone() else { return };
        if (format, first_rounding) != (wide, rounding) || !may_round_twice(op, narrow, wide, rounding) {
            return;
        }
        let narrowed: Vec<_> = operands.iter().map(|&operand| terms.convert(operand, wide, narrow, rounding)).collect();
        let mut premises = Vec::new();
        for (&operand, &narrowed) in operands.iter().zip(&narrowed) {
            let (restored, operand) = (terms.convert(narrowed, narrow, wide, rounding), terms.canonical(operand, wide));
            premises.push(terms.equal(restored, operand));
        }
        let (twice, once) =
            (terms.convert(term, wide, narrow, rounding), terms.arithmetic(op, narrow, rounding, &narrowed));
        let conclusion = terms.equal(twice, once);
        self.state(LemmaSource::DoubleRounding, &premises, conclusion);
    }

    /// Equal operands give equal results, and for a product or a quotient the signs may move.
    pub(super) fn relate_floats(&mut self, first: Term, second: Term) {
        let (Node { op, operands: mut left, .. }, Node { op: other_op, operands: mut right, .. }) =
            (self.terms[first].clone(), self.terms[second].clone());
        let Some(format) = op.operand_format().filter(|_| op == other_op) else { return };
        let Op::Arithmetic(FloatOp::Mul | FloatOp::Div, _, rounding) = op else {
            let are_same = self.same_operands(op, &left, &right);
            return self.state_equal(&[are_same], first, second);
        };
        let terms = &mut *self.terms;
        let signs = [&left, &right].map(|operands| sign_of(terms, operands, format));
        let flip = terms.binary(BinaryOp::Xor, signs[0], signs[1]);
        let flipped = terms.binary(BinaryOp::Xor, second, flip);
        let expected = terms.canonical(flipped, format);
        let mut premises =
            Vec::from_iter(matches!(rounding, Rounding::Down | Rounding::Up).then(|| terms.is_zero(flip)));
        left.iter_mut().chain(&mut right).for_each(|operand| *operand = terms.magnitude(*operand, format));
        premises.push(self.same_operands(op, &left, &right));
        self.state_equal(&premises, first, expected);
    }
}
