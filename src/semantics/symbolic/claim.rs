//! Statements about terms, and a quick search for inputs that contradict them.

use super::{Assignment, Node, Op, Term, Terms};
use crate::semantics::{Bits, Derived, FloatBits};

/// The statement that the goal is true for all values of the variables that make the assumptions true.
#[derive(Clone, Debug)]
pub struct Claim {
    pub terms: Terms,
    pub assumptions: Vec<Term>,
    pub goal: Term,
}

/// What trying a claim on sampled inputs showed.
#[derive(Debug)]
pub enum Trial {
    Refuted(Assignment),
    /// The goal held for this many inputs that met the assumptions.
    Passed(usize),
}

impl Terms {
    /// Whether `actual` is a result that PTX allows where it computes `expected`.
    ///
    /// What the hardware chose for `expected` may differ in `actual`, but only where the choice reaches the result
    /// bit for bit. Any other choice must not matter, which is stricter than needed and therefore safe.
    pub fn allows(&mut self, expected: Term, actual: Term) -> Term {
        let is_open = |term: &Term| matches!(self[*term].op, Op::AnyNan(_) | Op::AnyIf);
        if expected == actual || !self.reachable([expected]).iter().any(is_open) {
            return self.equal(expected, actual);
        }
        let Node { op, operands, .. } = self[expected].clone();
        match (op, &operands[..]) {
            (Op::AnyNan(format), _) => {
                let [expected, actual] = [expected, actual].map(|term| self.ignoring_payload(term, format));
                let nans = [expected, actual].map(|term| self.is_nan(term, format));
                let (are_nans, are_equal) = (self.all(nans), self.equal(expected, actual));
                self.or(are_nans, are_equal)
            }
            (Op::AnyIf, &[is_open, _, value]) => {
                let is_allowed = self.allows(value, actual);
                self.or(is_open, is_allowed)
            }
            (Op::Select, &[condition, then, otherwise]) => {
                let (then, otherwise) = (self.allows(then, actual), self.allows(otherwise, actual));
                self.select(condition, then, otherwise)
            }
            (Op::Join, _) => self.pieces(expected).into_iter().fold(self.constant(1, 1), |all, (offset, piece)| {
                let actual = self.slice(actual, offset, self[piece].width);
                let is_allowed = self.allows(piece, actual);
                self.and(all, is_allowed)
            }),
            _ => self.equal(expected, actual),
        }
    }
}

impl Claim {
    /// The assumptions, and last the goal.
    pub fn roots(&self) -> Vec<Term> {
        self.assumptions.iter().copied().chain([self.goal]).collect()
    }

    /// The inverse of [`Self::roots`].
    pub fn from_roots(terms: Terms, mut roots: Vec<Term>) -> Self {
        let goal = roots.pop().expect("the last root is the goal");
        Self { terms, assumptions: roots, goal }
    }

    /// The claim with some variables fixed.
    pub fn with_values(&self, values: &Assignment) -> Self {
        let (mut terms, mut roots) = (self.terms.clone(), self.roots());
        let swaps = values.iter().map(|(&term, &bits)| (term, terms.constant_like(term, bits))).collect();
        terms.substitute(&mut roots, swaps);
        Self::from_roots(terms, roots)
    }

    pub fn is_refuted_by(&self, inputs: &Assignment) -> bool {
        let values = self.terms.values(&self.roots(), inputs);
        values.iter().position(|&value| value == 0) == Some(self.assumptions.len())
    }

    /// Looks for a counterexample among edge and random values.
    pub fn try_out(&self, rounds: usize) -> Trial {
        self.try_out_until(rounds, usize::MAX)
    }

    /// The same, but it stops once the goal has held for `enough` inputs.
    pub fn try_out_until(&self, rounds: usize, enough: usize) -> Trial {
        let mut passes = 0;
        let counterexample = self.terms.sample(&self.assumptions, &[self.goal], rounds, |batch, lane| {
            passes += 1;
            let counterexample = (batch.values(self.goal)[lane] == 0).then(|| batch.assignment(lane));
            (counterexample.is_some() || passes == enough).then_some(counterexample)
        });
        counterexample.flatten().map_or(Trial::Passed(passes), Trial::Refuted)
    }
}
