//! Decides a claim, by trying the cheapest means first.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::lemmas::{Hardness, LemmaSource};
use super::query::SmtQuery;
use super::solver::{self, Answer, Inputs};
use crate::semantics::Bits;
use crate::semantics::symbolic::{Assignment, Claim, Op, Term, Trial};

/// Rounds of sampling, which finds most counterexamples before a solver has started.
const TRIAL_ROUNDS: usize = 100;
/// Trying every input is quicker than starting a solver up to this many bits, and feasible up to that many.
const FEW_BITS: u32 = 16;
const MOST_BITS: u32 = 32;
/// How the solver is asked, and for how many seconds. Every query gets one attempt before any gets the next.
const ATTEMPTS: [(Attempt, u64); 4] =
    [(SmtQuery::solve, 2), (SmtQuery::solve_by_cases, 30), (SmtQuery::solve, 15), (SmtQuery::solve, u64::MAX)];

type Attempt = fn(&SmtQuery, Instant) -> io::Result<Answer>;

/// Something that a proof rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// Both sides simplify to the same term.
    Simplification,
    Exhaustion,
    Smt,
    /// The solver was given algebraic facts in place of multipliers, dividers or adders.
    Lemmas,
    DoubleRounding,
    Magic,
    Manual,
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Simplification => "equal terms",
            Self::Exhaustion => "exhaustive",
            Self::Smt => "SMT",
            Self::Lemmas => "algebraic lemmas",
            Self::DoubleRounding => "side condition for double rounding",
            Self::Magic => "side condition for magic numbers",
            Self::Manual => "documented bounds of .approx",
        })
    }
}

impl From<LemmaSource> for Method {
    fn from(source: LemmaSource) -> Self {
        match source {
            LemmaSource::Algebra => Self::Lemmas,
            LemmaSource::DoubleRounding => Self::DoubleRounding,
            LemmaSource::Magic => Self::Magic,
            LemmaSource::Manual => Self::Manual,
        }
    }
}

#[derive(Debug)]
pub(super) enum Decision {
    Proved(BTreeSet<Method>),
    /// With approximate functions, these inputs may fail only on hardware that differs from our stand-ins.
    Refuted(Assignment),
    OutOfTime,
}

/// Looks for an input that meets the assumptions: a counterexample to the claim that none does.
pub(super) fn find_witness(claim: &Claim, deadline: Instant) -> io::Result<Answer> {
    let mut absurd = claim.clone();
    absurd.goal = absurd.terms.constant(0, 1);
    match absurd.try_out(TRIAL_ROUNDS) {
        Trial::Refuted(witness) => Ok(Answer::Fails(witness)),
        Trial::Passed(_) => solver::solve(&absurd, deadline),
    }
}

/// Decides a claim whose assumptions `witness` meets.
pub(super) fn decide(claim: &Claim, witness: Assignment, deadline: Instant) -> io::Result<Decision> {
    if let Trial::Refuted(inputs) = claim.try_out(TRIAL_ROUNDS) {
        return Ok(Decision::Refuted(inputs));
    }
    // An assumption that is a bare variable, such as the answer to a query, only says that it is 1.
    let is_variable = |term: &&Term| matches!(claim.terms[**term].op, Op::Variable(_));
    let claim = claim.with_values(&claim.assumptions.iter().filter(is_variable).map(|&term| (term, 1)).collect());
    // The lanes of a packed result, and several results, are easier one by one.
    let mut methods = BTreeSet::new();
    for goal in claim.terms.conjuncts(claim.goal) {
        match decide_part(&part(&claim, goal), deadline)? {
            Decision::Proved(more) => methods.extend(more),
            Decision::Refuted(inputs) => return Ok(Decision::Refuted(witness.into_iter().chain(inputs).collect())),
            Decision::OutOfTime => return Ok(Decision::OutOfTime),
        }
    }
    Ok(Decision::Proved(if methods.is_empty() { [Method::Simplification].into() } else { methods }))
}

/// A goal with the assumptions that bear on it: those linked to it by shared variables.
fn part(claim: &Claim, goal: Term) -> Claim {
    let (mut roots, mut rest) = (vec![goal], claim.assumptions.clone());
    loop {
        let variables = claim.terms.variables(roots.iter().copied());
        let is_linked = |term: &mut Term| claim.terms.variables([*term]).iter().any(|own| variables.contains(own));
        let linked: Vec<_> = rest.extract_if(.., is_linked).collect();
        if linked.is_empty() {
            return Claim::from_roots(claim.terms.clone(), roots);
        }
        roots.splice(..0, linked);
    }
}

fn decide_part(claim: &Claim, deadline: Instant) -> io::Result<Decision> {
    let is_opaque = |term| Hardness::of(claim.terms[term].op) == Hardness::Opaque;
    let bits = if claim.terms.reachable(claim.roots()).into_iter().any(is_opaque) {
        u32::MAX
    } else {
        Inputs::of(claim).bits()
    };
    let exhaust = || conclude(solver::exhaust(claim, deadline), [Method::Exhaustion].into());
    if bits <= FEW_BITS {
        return Ok(exhaust());
    }
    let mut queries = SmtQuery::all(claim);
    // The last attempt takes all the time that is left, which an exhaustive run would put to better use.
    for (attempt, seconds) in &ATTEMPTS[..ATTEMPTS.len() - usize::from(bits <= MOST_BITS)] {
        let mut undecided = Vec::new();
        let count = queries.len();
        for (index, query) in queries.into_iter().enumerate() {
            let share = deadline.saturating_duration_since(Instant::now()) / (count - index) as u32;
            match attempt(&query, Instant::now() + share.min(Duration::from_secs(*seconds)))? {
                Answer::OutOfTime => undecided.push(query),
                // The lemmas say too little, and the fault may be only there.
                Answer::Fails(inputs) if !query.is_exact && !claim.is_refuted_by(&inputs) => {}
                answer => return Ok(conclude(answer, query.methods)),
            }
        }
        queries = undecided;
    }
    Ok(if bits <= MOST_BITS { exhaust() } else { Decision::OutOfTime })
}

fn conclude(answer: Answer, methods: BTreeSet<Method>) -> Decision {
    match answer {
        Answer::Holds => Decision::Proved(methods),
        Answer::Fails(inputs) => Decision::Refuted(inputs),
        Answer::OutOfTime => Decision::OutOfTime,
    }
}
