//! Lemmas about integer products and quotients.

use std::collections::BTreeMap;

use super::{LemmaSource, Lemmas};
use crate::semantics::BinaryOp::{self, *};
use crate::semantics::symbolic::{Op, Term, Terms};
use crate::semantics::{Bits, Comparison, Derived};

/// Whether a term is a power of two, and if so its logarithm.
fn logarithm(terms: &mut Terms, value: Term) -> (Term, Term) {
    let width = terms[value].width;
    let digits = terms.join_lanes(width.ilog2() + 1, |terms, digit| {
        let positions = (0..width).filter(|position| position >> digit & 1 == 1);
        let hits = terms.with_constant(And, value, positions.map(|position| 1 << position).sum());
        Some(terms.exceeds(hits, 0))
    });
    let (digits, one) = (digits.expect("every digit has a value"), terms.constant(1, width));
    let power = terms.binary(ShiftLeft, one, digits);
    let (is_that_power, is_positive) = (terms.equal(power, value), terms.exceeds(value, 0));
    (terms.and(is_that_power, is_positive), digits)
}

fn negate_if(terms: &mut Terms, condition: Term, value: Term) -> Term {
    let negated = terms.negate(value);
    terms.select(condition, negated, value)
}

fn binary_parts(terms: &Terms, term: Term) -> Option<(BinaryOp, Term, Term)> {
    let Op::Binary(op) = terms[term].op else { return None };
    Some((op, terms[term].operands[0], terms[term].operands[1]))
}

impl Lemmas<'_> {
    pub(super) fn about_integer(&mut self, term: Term) {
        let Some((op, a, b)) = binary_parts(self.terms, term) else { return };
        match op {
            Mul => {
                self.about_factor(term, a, b);
                self.about_factor(term, b, a);
            }
            MulHighUnsigned | MulHighSigned if self.terms[term].width <= 32 => {
                let width = self.terms[term].width;
                let [a, b] = [a, b].map(|factor| self.terms.resize(factor, 2 * width, op == MulHighSigned));
                let product = self.terms.binary(Mul, a, b);
                let high = self.terms.slice(product, width, width);
                self.state_equal(&[], term, high);
            }
            ShiftLeft => {
                if let Some((Mul, left, right)) = binary_parts(self.terms, a) {
                    self.about_scaled_product(term, left, right, b);
                    self.about_scaled_product(term, right, left, b);
                }
            }
            DivUnsigned => self.about_quotient(term, a, b),
            DivSigned => self.about_signed(term, DivUnsigned, a, b),
            RemUnsigned => self.about_remainder(term, DivUnsigned, a, b),
            RemSigned => {
                self.about_remainder(term, DivSigned, a, b);
                self.about_signed(term, RemUnsigned, a, b);
            }
            _ => {}
        }
    }

    /// Multiplying by zero or by a power of two, or by its negative, is shifting.
    fn about_factor(&mut self, product: Term, value: Term, factor: Term) {
        let is_zero = self.terms.is_zero(factor);
        self.state_equal(&[is_zero], product, factor);
        for (value, factor) in [(value, factor), (self.terms.negate(value), self.terms.negate(factor))] {
            let (is_power, count) = logarithm(self.terms, factor);
            let shifted = self.terms.binary(ShiftLeft, value, count);
            self.state_equal(&[is_power], product, shifted);
        }
    }

    /// Shifting a product is shifting a factor.
    fn about_scaled_product(&mut self, scaled: Term, value: Term, factor: Term, count: Term) {
        let factor = self.terms.binary(ShiftLeft, factor, count);
        let product = self.terms.binary(Mul, value, factor);
        self.state_equal(&[], scaled, product);
    }

    /// Products that share a factor add up as their other factors do.
    pub(super) fn distribute(&mut self, subjects: &[Term]) {
        let mut by_factor = BTreeMap::<Term, Vec<_>>::new();
        for &product in subjects {
            if let Some((Mul, a, b)) = binary_parts(self.terms, product) {
                by_factor.entry(a).or_default().push((b, product));
                by_factor.entry(b).or_default().push((a, product));
            }
        }
        for products in by_factor.values() {
            let pairs =
                products.iter().enumerate().flat_map(|(index, a)| products[..index].iter().map(move |b| (a, b)));
            for (a, b) in pairs {
                for whole in products.iter().filter(|&whole| whole != a && whole != b) {
                    let (factor, sum) = (self.terms.binary(Add, a.0, b.0), self.terms.binary(Add, a.1, b.1));
                    let adds_up = self.terms.equal(factor, whole.0);
                    self.state_equal(&[adds_up], sum, whole.1);
                }
            }
        }
    }

    fn about_quotient(&mut self, quotient: Term, dividend: Term, divisor: Term) {
        let terms = &mut *self.terms;
        let (is_defined, (is_power, count)) = (terms.exceeds(divisor, 0), logarithm(terms, divisor));
        let shifted = terms.binary(ShiftRightUnsigned, dividend, count);
        let (is_small, is_zero) = (terms.compare(Comparison::LessUnsigned, dividend, divisor), terms.is_zero(quotient));
        let smaller = terms.binary(MinUnsigned, quotient, dividend);
        self.state_equal(&[is_power], quotient, shifted);
        self.state_equal(&[], is_small, is_zero);
        self.state_equal(&[is_defined], quotient, smaller);
    }

    /// A remainder is what the quotient leaves, and an unsigned one is less than the divisor.
    fn about_remainder(&mut self, remainder: Term, division: BinaryOp, dividend: Term, divisor: Term) {
        let terms = &mut *self.terms;
        let (is_defined, quotient) = (terms.exceeds(divisor, 0), terms.total(division, dividend, divisor));
        let covered = terms.binary(Mul, quotient, divisor);
        let rest = terms.binary(Sub, dividend, covered);
        self.state_equal(&[is_defined], remainder, rest);
        if division == DivUnsigned {
            let is_less = self.terms.compare(Comparison::LessUnsigned, remainder, divisor);
            self.state(LemmaSource::Algebra, &[is_defined], is_less);
        }
    }

    /// Signed division works on the magnitudes.
    fn about_signed(&mut self, result: Term, unsigned: BinaryOp, dividend: Term, divisor: Term) {
        let terms = &mut *self.terms;
        let (is_defined, signs) = (terms.exceeds(divisor, 0), [dividend, divisor].map(|term| terms.is_negative(term)));
        let (dividend, divisor) = (negate_if(terms, signs[0], dividend), negate_if(terms, signs[1], divisor));
        let magnitude = terms.total(unsigned, dividend, divisor);
        let is_negative = if unsigned == DivUnsigned { terms.binary(Xor, signs[0], signs[1]) } else { signs[0] };
        let signed = negate_if(terms, is_negative, magnitude);
        self.state_equal(&[is_defined], result, signed);
    }

    /// Equal operands give equal results: in the low bits for products, and as numbers for quotients.
    pub(super) fn relate_integers(&mut self, first: Term, second: Term) {
        let (Some((op, a, b)), Some((other_op, c, d))) =
            (binary_parts(self.terms, first), binary_parts(self.terms, second))
        else {
            return;
        };
        let widths = (self.terms[first].width, self.terms[second].width);
        let width = match op {
            _ if op != other_op => return,
            Mul => widths.0.min(widths.1),
            DivUnsigned | RemUnsigned => widths.0.max(widths.1),
            MulHighUnsigned | MulHighSigned if widths.0 == widths.1 => widths.0,
            _ => return,
        };
        let [a, b, c, d, first, second] = [a, b, c, d, first, second].map(|term| self.terms.fit(term, width, false));
        let mut premises = vec![self.same_operands(Op::Binary(op), &[a, b], &[c, d])];
        premises.extend(matches!(op, DivUnsigned | RemUnsigned).then(|| self.terms.exceeds(b, 0)));
        self.state_equal(&premises, first, second);
        if op == Mul {
            let [minus_c, minus_d, minus_second] = [c, d, second].map(|term| self.terms.negate(term));
            for opposite in [[minus_c, d], [c, minus_d]] {
                let is_opposite = self.same_operands(Op::Binary(op), &[a, b], &opposite);
                self.state_equal(&[is_opposite], first, minus_second);
            }
        }
    }
}
