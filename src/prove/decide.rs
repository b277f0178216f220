//! Decides a claim, by trying the cheapest means first.

use super::lemmas::{Hardness, Source};
use super::query::Query;
use super::solver::{self, Answer, Inputs};
use crate::semantics::Bits;
use crate::semantics::symbolic::{Assignment, Claim, Trial};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fmt, io};

/// Rounds of sampling, which finds most counterexamples before a solver has started.
const TRIAL_ROUNDS: usize = 100;
/// Trying every input is quicker than starting a solver up to this many bits, and feasible up to that many.
const FEW_BITS: u32 = 16;
const MOST_BITS: u32 = 32;
/// How the solver is asked, and for how many seconds. Every query gets one attempt before any gets the next.
const ATTEMPTS: [(Attempt, u64); 4] =
    [(Query::solve, 2), (Query::solve_by_cases, 30), (Query::solve, 15), (Query::solve, u64::MAX)];

type Attempt = fn(&Query, Instant) -> io::Result<Answer>;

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

impl From<Source> for Method {
    fn from(source: Source) -> Self {
        match source {
            Source::Algebra => Self::Lemmas,
            Source::DoubleRounding => Self::DoubleRounding,
            Source::Magic => Self::Magic,
            Source::Manual => Self::Manual,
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

/// Whether some input meets the assumptions, or `None` if time ran out.
pub(super) fn can_be_met(claim: &Claim, deadline: Instant) -> io::Result<Option<bool>> {
    let mut absurd = claim.clone();
    absurd.goal = absurd.terms.constant(0, 1);
    if let Trial::Refuted(_) = absurd.try_out(TRIAL_ROUNDS) {
        return Ok(Some(true));
    }
    Ok(match solver::solve(&absurd, deadline)? {
        Answer::Holds => Some(false),
        Answer::Fails(_) => Some(true),
        Answer::OutOfTime => None,
    })
}

/// Decides a claim whose assumptions can be met.
pub(super) fn decide(claim: &Claim, deadline: Instant) -> io::Result<Decision> {
    let goals = claim.terms.conjuncts(claim.goal);
    if goals.is_empty() {
        return Ok(Decision::Proved([Method::Simplification].into()));
    }
    if let Trial::Refuted(inputs) = claim.try_out(TRIAL_ROUNDS) {
        return Ok(Decision::Refuted(inputs));
    }
    // The lanes of a packed result, and several results, are easier one by one.
    let mut methods = BTreeSet::new();
    for goal in goals {
        match decide_part(&Claim { goal, ..claim.clone() }, deadline)? {
            Decision::Proved(more) => methods.extend(more),
            failure => return Ok(failure),
        }
    }
    Ok(Decision::Proved(methods))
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
    let mut queries = Query::all(claim);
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
