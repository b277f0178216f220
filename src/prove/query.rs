//! The ways to put a claim to the solver.

use std::collections::BTreeSet;
use std::io;
use std::time::Instant;

use super::Method;
use super::lemmas::{self, Hardness};
use super::solver::{Answer, solve};
use crate::semantics::symbolic::{Claim, Op, Term};
use crate::semantics::{BinaryOp, Bits, Comparison, Derived};

/// A claim for the solver that implies the one to be decided.
pub(super) struct SmtQuery {
    claim: Claim,
    /// Whether it hides nothing that has a definition, so that no other query could prove what it does not.
    pub is_exact: bool,
    pub methods: BTreeSet<Method>,
    /// A shift count to take cases on, and the width of what it shifts.
    pivot: Option<(Term, u32)>,
}

impl SmtQuery {
    /// From the query that hides most to the one that hides least.
    pub fn all(claim: &Claim) -> Vec<Self> {
        let terms = &claim.terms;
        let levels: BTreeSet<_> =
            terms.reachable(claim.roots()).into_iter().map(|term| Hardness::of(terms[term].op)).collect();
        let plain = Self { claim: claim.clone(), is_exact: true, methods: [Method::Smt].into(), pivot: pivot(claim) };
        let mut queries: Vec<_> =
            levels.iter().filter(|&&level| level != Hardness::Easy).map(|&level| plain.hiding(level)).collect();
        queries.extend((!levels.contains(&Hardness::Opaque)).then_some(plain));
        queries
    }

    /// Puts variables and lemmas in place of the operations that are at least as hard as `level`.
    fn hiding(&self, level: Hardness) -> Self {
        let mut terms = self.claim.terms.clone();
        let lemmas = lemmas::about(&mut terms, &self.claim.roots());
        let facts = lemmas.iter().map(|lemma| lemma.fact);
        let mut roots: Vec<_> = facts.chain(self.claim.roots()).chain(self.pivot.map(|(count, _)| count)).collect();
        let mut hidden = terms.reachable(roots.iter().copied());
        hidden.retain(|&term| Hardness::of(terms[term].op) >= level);
        let swaps = hidden.into_iter().map(|term| (term, terms.variable(terms[term].width))).collect();
        terms.substitute(&mut roots, swaps);
        let pivot = self.pivot.and_then(|(_, width)| Some((roots.pop()?, width)));
        let methods = lemmas.iter().map(|lemma| lemma.source.into()).chain([Method::Smt]).collect();
        Self { claim: Claim::from_roots(terms, roots), is_exact: level == Hardness::Opaque, methods, pivot }
    }

    pub fn solve(&self, deadline: Instant) -> io::Result<Answer> {
        solve(&self.claim, deadline)
    }

    /// Solves once for each count of a shift, which turns a barrel shifter into wires.
    pub fn solve_by_cases(&self, deadline: Instant) -> io::Result<Answer> {
        let Some((count, width)) = self.pivot else { return Ok(Answer::OutOfTime) };
        for value in 0..=u64::from(width) {
            let is_exact = value < width.into();
            let mut case = if is_exact { self.claim.with_values(&[(count, value)].into()) } else { self.claim.clone() };
            let terms = &mut case.terms;
            case.assumptions.push(if is_exact {
                terms.compare_with(Comparison::Equal, count, value)
            } else {
                terms.exceeds(count, value - 1)
            });
            match solve(&case, deadline)? {
                Answer::Holds => {}
                answer => return Ok(answer),
            }
        }
        Ok(Answer::Holds)
    }
}

/// The simplest count of a shift in the goal. Its cases must fit its own width.
fn pivot(claim: &Claim) -> Option<(Term, u32)> {
    use BinaryOp::*;
    let terms = &claim.terms;
    let nodes = terms.reachable([claim.goal]).into_iter().map(|term| &terms[term]);
    let shifts = nodes.filter(|node| matches!(node.op, Op::Binary(ShiftLeft | ShiftRightUnsigned | ShiftRightSigned)));
    shifts.map(|node| (node.operands[1], node.width)).filter(|&(count, width)| terms.width(count) > width.ilog2()).min()
}
