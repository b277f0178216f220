//! What a rule may conclude from the answers to its questions. The analyses promise exactly this.

use super::{
    Environment, Expression, FloatFact, IgnoredFloatClass, Instance, MagicPart, Query, VariableId, VariableKind,
};
use crate::isa::Type;
use crate::semantics::symbolic::{Op, Term, Terms};
use crate::semantics::{BinaryOp, Bits, Comparison, Derived, FloatBits, Floats, Format, Rounding};

/// The least number that is [`FloatFact::NeverTiny`]: two to the power of -70.
const LEAST_NOT_TINY: u64 = (127 - 70) << 23;

/// An instance's variables and the answers to its queries, as terms.
#[derive(Clone)]
pub(super) struct Answers {
    pub values: Vec<Term>,
    /// What the analyses said, which is the same for every lane.
    pub unknowns: Vec<(Query, Term)>,
    answers: Vec<(Query, Term)>,
    result_width: u32,
}

impl Answers {
    pub fn new(instance: &Instance, values: Vec<Term>) -> Self {
        let result = instance.variables.iter().find(|variable| variable.kind == VariableKind::Result);
        Self {
            values,
            unknowns: Vec::new(),
            answers: Vec::new(),
            result_width: result.map_or(1, |result| result.width),
        }
    }

    /// The answers that a counterexample should show.
    pub fn named(&self, instance: &Instance) -> impl Iterator<Item = (String, Term)> {
        self.answers.iter().filter_map(|&(query, answer)| match query {
            Query::Sm => Some(("sm".into(), answer)),
            Query::Demanded => Some(("demanded".into(), answer)),
            Query::Uses(id) => Some((format!("uses({})", instance.variables[id.index()].name), answer)),
            _ => None,
        })
    }

    pub fn value(&mut self, terms: &mut Terms, expression: &Expression) -> Term {
        expression.evaluate(terms, self).expect("terms answer every question")
    }

    pub fn truth(&mut self, terms: &mut Terms, expression: &Expression) -> Term {
        expression.truth(terms, self).expect("terms answer every question")
    }

    /// Whether every magic number that the engine comes to in an expression exists. If not, the rule does not apply.
    pub fn is_computable(&mut self, terms: &mut Terms, expression: &Expression) -> Term {
        let parts: Vec<_> = expression.parts().iter().map(|part| self.is_computable(terms, part)).collect();
        match expression {
            Expression::Choose(choice) => {
                let condition = self.truth(terms, &choice[0]);
                let taken = terms.select(condition, parts[1], parts[2]);
                terms.and(parts[0], taken)
            }
            Expression::Magic(_, arguments) => {
                let arguments = arguments.each_ref().map(|argument| self.value(terms, argument));
                let exists = terms.has_magic(&arguments);
                terms.all(parts.into_iter().chain([exists]))
            }
            _ => terms.all(parts),
        }
    }

    /// Whether `actual` may stand for `expected`, given what the rule asked about the result's uses.
    pub fn accepts(&self, terms: &mut Terms, result_type: Option<Type>, expected: Term, actual: Term) -> Term {
        let seen = find(&self.answers, Query::Demanded).map_or(actual, |demanded| {
            let difference = terms.binary(BinaryOp::Xor, expected, actual);
            let seen_difference = terms.and(difference, demanded);
            terms.binary(BinaryOp::Xor, expected, seen_difference)
        });
        let mut is_accepted = terms.allows(expected, seen);
        let [as_seen, actual_as_seen] = [expected, actual].map(|value| self.blur(terms, value));
        if as_seen != expected {
            let look_alike = terms.equal(as_seen, actual_as_seen);
            is_accepted = terms.or(is_accepted, look_alike);
        }
        if let Some(ty) = result_type.filter(|ty| ty.bits() == terms[expected].width && !terms.follows_nan_payloads()) {
            let (is_open, are_alike) =
                (self.has_open_nan(terms, expected), same_but_for_payloads(terms, ty, expected, actual));
            let is_excused = terms.and(is_open, are_alike);
            is_accepted = terms.or(is_accepted, is_excused);
        }
        is_accepted
    }

    /// Merges the f32 values that the result's uses cannot tell apart.
    fn blur(&self, terms: &mut Terms, value: Term) -> Term {
        let kinds = [IgnoredFloatClass::NanPayload, IgnoredFloatClass::Subnormals, IgnoredFloatClass::ZeroSign];
        kinds.into_iter().filter(|_| self.result_width == 32).fold(value, |value, blindness| {
            let Some(is_blind) = find(&self.answers, Query::Unseen(blindness)) else { return value };
            let blurred = match blindness {
                IgnoredFloatClass::NanPayload => terms.canonical(value, Format::F32),
                IgnoredFloatClass::Subnormals => terms.flush(value, Format::F32),
                IgnoredFloatClass::ZeroSign => {
                    let is_negative_zero = terms.compare_with(Comparison::Equal, value, Format::F32.sign());
                    terms.replace_if(is_negative_zero, 0, value)
                }
            };
            terms.select(is_blind, blurred, value)
        })
    }

    /// Whether the result is computed from a NaN whose payload PTX leaves unspecified.
    fn has_open_nan(&self, terms: &mut Terms, result: Term) -> Term {
        let mut is_open = terms.constant(0, 1);
        for term in terms.reachable([result]) {
            let asked = self.answers.iter().find(|(query, _)| {
                matches!(query, Query::Float(FloatFact::UnspecifiedNan, id) if self.values[id.index()] == term)
            });
            let (format, is_unspecified) = match (terms[term].op, asked) {
                (Op::AnyNan(format), _) => (format, terms.constant(1, 1)),
                (_, Some(&(_, answer))) => (Format::F32, answer),
                _ => continue,
            };
            let is_nan = terms.is_nan(term, format);
            let is_open_nan = terms.and(is_unspecified, is_nan);
            is_open = terms.or(is_open, is_open_nan);
        }
        is_open
    }
}

fn find(answers: &[(Query, Term)], query: Query) -> Option<Term> {
    answers.iter().find(|(asked, _)| *asked == query).map(|&(_, answer)| answer)
}

fn same_but_for_payloads(terms: &mut Terms, ty: Type, expected: Term, actual: Term) -> Term {
    let format = Format::of(ty).expect("`as` takes a float type");
    let [expected, actual] = [expected, actual].map(|value| {
        terms.join_lanes(ty.lanes(), |terms, lane| {
            let value = terms.slice(value, (lane + 1) * ty.bits() / ty.lanes() - format.width(), format.width());
            Some(terms.canonical(value, format))
        })
    });
    terms.equal(expected.expect("every lane has a value"), actual.expect("every lane has a value"))
}

impl Environment<Terms> for Answers {
    fn variable(&mut self, _: &mut Terms, id: VariableId) -> Term {
        self.values[id.index()]
    }

    fn query(&mut self, terms: &mut Terms, query: Query) -> Term {
        if let Some(answer) = find(&self.answers, query) {
            return answer;
        }
        let width = match query {
            Query::Sm | Query::Uses(_) => 32,
            Query::Demanded => self.result_width,
            Query::IsLiteral(_)
            | Query::IsUniform(_)
            | Query::CrossesLoop(_)
            | Query::MayFoldToMinusZero(_)
            | Query::FeedsConversion
            | Query::Unseen(_)
            | Query::NanOnlyStored
            | Query::Float(..) => 1,
        };
        let said = find(&self.unknowns, query).unwrap_or_else(|| terms.variable(width));
        self.unknowns.push((query, said));
        let answer = match query {
            Query::Unseen(_) if self.result_width != 32 => terms.constant(0, 1),
            Query::NanOnlyStored if terms.follows_nan_payloads() => terms.constant(0, 1),
            // A fact may hold without being known.
            Query::Float(fact, id) => {
                let holds = holds(terms, fact, self.values[id.index()]);
                terms.and(said, holds)
            }
            _ => said,
        };
        self.answers.push((query, answer));
        answer
    }

    fn magic(&mut self, terms: &mut Terms, part: MagicPart, arguments: [Term; 3]) -> Option<Term> {
        let value = terms.magic(part, &arguments);
        Some(terms.fit(value, 64, false))
    }
}

fn holds(terms: &mut Terms, fact: FloatFact, value: Term) -> Term {
    const F32: Format = Format::F32;
    let is_nan = terms.is_nan(value, F32);
    let is_inexact_in = |terms: &mut Terms, format| {
        let narrowed = terms.convert(value, F32, format, Rounding::TowardZero);
        let restored = terms.convert(narrowed, format, F32, Rounding::TowardZero);
        let is_exact = terms.equal(restored, value);
        terms.not(is_exact)
    };
    let number_fails = match fact {
        FloatFact::NeverNan => return terms.not(is_nan),
        FloatFact::UnspecifiedNan if terms.follows_nan_payloads() => {
            let is_canonical = terms.compare_with(Comparison::Equal, value, F32.nan());
            return terms.implies(is_nan, is_canonical);
        }
        FloatFact::UnspecifiedNan => terms.constant(0, 1),
        FloatFact::NeverSubnormal => terms.is_subnormal(value, F32),
        FloatFact::NeverNegative => terms.is_negative(value),
        FloatFact::ExactF16 => is_inexact_in(terms, Format::F16),
        FloatFact::ExactBf16 => is_inexact_in(terms, Format::Bf16),
        FloatFact::NeverTiny => {
            let magnitude = terms.magnitude(value, F32);
            terms.compare_with(Comparison::LessUnsigned, magnitude, LEAST_NOT_TINY)
        }
    };
    terms.implies(number_fails, is_nan)
}
