//! Facts about the operations that solvers are slow on or know nothing of.
//!
//! A solver cannot see in any useful time that two multipliers with equal inputs have equal outputs. So the prover
//! hides such operations behind fresh variables, and states as lemmas what it needs of them. A lemma is an ordinary
//! term that is true for all inputs, so the tests check lemmas by evaluating them.

mod approximate;
mod float;
mod integer;
mod magic;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use crate::semantics::symbolic::{Op, Term, Terms};
use crate::semantics::{BinaryOp, Derived, FloatOp};

/// How hard an operation is for a solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hardness {
    Easy,
    /// A floating-point sum.
    Costly,
    /// A product, a quotient or a root.
    Nonlinear,
    /// An approximate function or a magic number, of which a solver has no definition.
    Opaque,
}

impl Hardness {
    pub(super) fn of(op: Op) -> Self {
        use BinaryOp::*;
        match op {
            Op::Approximate(..) | Op::Magic(_) => Self::Opaque,
            Op::Arithmetic(FloatOp::Add | FloatOp::Sub | FloatOp::RoundToIntegral, ..) => Self::Costly,
            Op::Arithmetic(..) | Op::Binary(Mul | MulHighUnsigned | MulHighSigned) => Self::Nonlinear,
            Op::Binary(DivUnsigned | DivSigned | RemUnsigned | RemSigned) => Self::Nonlinear,
            _ => Self::Easy,
        }
    }
}

/// Where a lemma comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LemmaSource {
    /// It follows from the definitions in a line or two.
    Algebra,
    /// Rounding twice equals rounding once, if the first format is wide enough.
    DoubleRounding,
    /// The side condition of a magic number implies it.
    Magic,
    /// The manual says it of an approximate instruction.
    Manual,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lemma {
    pub(super) fact: Term,
    pub(super) source: LemmaSource,
}

/// The lemmas about everything that the roots depend on, and about what those lemmas mention.
pub(super) fn about(terms: &mut Terms, roots: &[Term]) -> Vec<Lemma> {
    let mut lemmas = Lemmas { terms, found: Vec::new() };
    lemmas.about_magic(&lemmas.terms.reachable(roots.iter().copied()));
    let mut seen = FxHashSet::default();
    let mut subjects = Vec::new();
    loop {
        let mut fresh =
            lemmas.terms.reachable(roots.iter().copied().chain(lemmas.found.iter().map(|lemma| lemma.fact)));
        fresh.retain(|&term| seen.insert(term));
        if fresh.is_empty() {
            break;
        }
        for term in fresh {
            lemmas.about_integer(term);
            lemmas.about_float(term);
            lemmas.about_approximation(term);
            subjects.extend((Hardness::of(lemmas.terms[term].op) != Hardness::Easy).then_some(term));
        }
    }
    for (index, &first) in subjects.iter().enumerate() {
        for &second in &subjects[..index] {
            lemmas.relate_integers(first, second);
            lemmas.relate_floats(first, second);
        }
    }
    lemmas.distribute(&subjects);
    lemmas.found
}

struct Lemmas<'a> {
    terms: &'a mut Terms,
    found: Vec<Lemma>,
}

impl Lemmas<'_> {
    fn state(&mut self, source: LemmaSource, premises: &[Term], conclusion: Term) {
        let premise = self.terms.all(premises.iter().copied());
        self.found.push(Lemma { fact: self.terms.implies(premise, conclusion), source });
    }

    fn state_equal(&mut self, premises: &[Term], left: Term, right: Term) {
        let conclusion = self.terms.equal(left, right);
        self.state(LemmaSource::Algebra, premises, conclusion);
    }

    /// Whether the operands are pairwise equal, in some order that the operation allows.
    fn same_operands(&mut self, op: Op, left: &[Term], right: &[Term]) -> Term {
        let mut in_order = |right: &[Term]| {
            let pairs: Vec<_> = left.iter().zip(right).map(|(&left, &right)| self.terms.equal(left, right)).collect();
            self.terms.all(pairs)
        };
        let straight = in_order(right);
        if !op.is_commutative() {
            return straight;
        }
        let mut swapped = right.to_vec();
        swapped.swap(0, 1);
        let crossed = in_order(&swapped);
        self.terms.or(straight, crossed)
    }
}
