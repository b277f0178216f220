//! The little that proofs may know about approximate instructions: their special cases, and what follows from their
//! error bounds. Beyond that, each is some function of its operands.

use super::{LemmaSource, Lemmas};
use crate::semantics::symbolic::{Op, Term};
use crate::semantics::{Approximation, Comparison, Derived, FloatBits, Format, Rounding};

impl Lemmas<'_> {
    pub(super) fn about_approximation(&mut self, result: Term) {
        let Op::Approximate(function, format @ Format::F32) = self.terms[result].op else { return };
        let terms = &mut *self.terms;
        let operand = terms[result].operands[0];
        let magnitude = terms.magnitude(operand, format);
        let mut is_below = |value, limit: f64| {
            terms.compare_with(Comparison::LessUnsigned, value, format.encode(limit, Rounding::NearestEven))
        };
        // Where the result is too far from zero for the error to make it subnormal.
        let premise = match function {
            Approximation::Sqrt | Approximation::Rsqrt | Approximation::Lg2 => None,
            Approximation::Ex2 => Some(is_below(operand, -125.0)),
            Approximation::Rcp => Some(is_below(magnitude, 2f64.powi(125))),
            _ => return,
        };
        let is_subnormal = terms.is_subnormal(result, format);
        let is_not_subnormal = terms.not(is_subnormal);
        self.state(LemmaSource::Manual, premise.as_slice(), is_not_subnormal);
        if function == Approximation::Ex2 {
            self.about_exponential(result, operand, format);
        }
    }

    /// Two to the power of a number lies from +0 to infinity, and is 1 for a zero or a subnormal.
    fn about_exponential(&mut self, result: Term, operand: Term, format: Format) {
        let terms = &mut *self.terms;
        let magnitude = terms.magnitude(operand, format);
        let mut is_below = |value, limit| terms.compare_with(Comparison::LessUnsigned, value, limit);
        let (is_tiny, is_number) =
            (is_below(magnitude, format.smallest_normal()), is_below(magnitude, format.infinity() + 1));
        let is_in_range = is_below(result, format.infinity() + 1);
        let is_one = terms.compare_with(Comparison::Equal, result, format.one());
        self.state(LemmaSource::Manual, &[is_tiny], is_one);
        self.state(LemmaSource::Manual, &[is_number], is_in_range);
    }
}
