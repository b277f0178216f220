//! Proves rules for all inputs. `docs/proofs.md` says what that covers and what it assumes.
//!
//! Each instance of a rule gives a claim about terms ([`crate::rules::Obligation`]). `decide` settles it by sampling,
//! by trying every input, or by asking z3, which `lemmas` spares the arithmetic that it is slow on.

mod decide;
mod deviation;
mod lemmas;
mod query;
mod smt;
mod solver;

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::rules::{Counterexample, Rule};
use crate::semantics::symbolic::Trial;
use crate::{Error, ErrorKind};
pub use decide::Method;
use decide::{Decision, decide, find_witness};
pub use deviation::Deviation;
use solver::Answer;

/// Each round tries a batch of warps.
const WARP_ROUNDS: usize = 60;

/// What is known of a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Right for all inputs, by these methods.
    Proved(BTreeSet<Method>),
    /// A rule across lanes, which was right on this many sampled warps.
    Tested(usize),
    /// A pass in Rust, of which there is no pattern to prove.
    Pass,
    Approximate(Deviation),
    Refuted(Counterexample),
    /// Holds the `for` values of the instance that took too long.
    TimedOut(String),
    /// No input meets the conditions.
    NeverApplies,
}

impl Verdict {
    /// Whether the rule needs its author's attention.
    pub fn is_finding(&self) -> bool {
        matches!(self, Self::Refuted(_) | Self::TimedOut(_) | Self::NeverApplies)
    }

    /// The verdict on two instances together.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::NeverApplies, verdict) | (verdict, Self::NeverApplies) => verdict,
            (Self::Proved(first), Self::Proved(second)) => Self::Proved(&first | &second),
            (Self::Tested(first), Self::Tested(second)) => Self::Tested(first + second),
            (Self::Approximate(first), Self::Approximate(second)) => Self::Approximate(first.max(second)),
            (Self::Proved(_), verdict) => verdict,
            (verdict, _) => verdict,
        }
    }
}

/// A word such as `proved`, and the method or the cause.
impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Proved(methods) => {
                write!(out, "proved       {}", methods.iter().map(Method::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Tested(warps) => write!(out, "tested       across lanes, on {warps} sampled warps"),
            Self::Pass => {
                out.write_str("tested       a pass in Rust, checked by the test suite and by `ptx-opt verify`")
            }
            Self::Approximate(deviation) => write!(out, "approximate  {deviation}"),
            Self::Refuted(counterexample) => write!(out, "refuted      {counterexample}"),
            Self::TimedOut(instance) if instance.is_empty() => out.write_str("timed out    neither proved nor refuted"),
            Self::TimedOut(instance) => write!(out, "timed out    neither proved nor refuted with {instance}"),
            Self::NeverApplies => out.write_str("unusable     it can never apply: no input meets its conditions"),
        }
    }
}

/// Judges every instance of a rule, in parallel, giving each at most `limit`.
///
/// Fails if the rule is malformed, or if it needs the solver and there is no `z3` on the `PATH`.
pub fn prove(rule: &Rule, limit: Duration) -> Result<Verdict, Error> {
    if rule.is_pass() {
        return Ok(Verdict::Pass);
    }
    // The first error or failure ends the work. It is the first in order, however the threads run.
    let verdicts = std::sync::Mutex::new(Vec::new());
    let failure = (0..rule.instance_count()).into_par_iter().find_map_first(|index| match judge(rule, index, limit) {
        failure @ (Err(_) | Ok(Verdict::Refuted(_) | Verdict::TimedOut(_))) => Some(failure),
        Ok(verdict) => {
            verdicts.lock().expect("no thread panics with the lock").push(verdict);
            None
        }
    });
    let verdicts = verdicts.into_inner().expect("no thread panics with the lock");
    failure.unwrap_or_else(|| Ok(verdicts.into_iter().fold(Verdict::NeverApplies, Verdict::and)))
}

fn judge(rule: &Rule, index: usize, limit: Duration) -> Result<Verdict, Error> {
    let (instance, obligation) = (rule.instance(index)?, rule.obligation(index)?);
    let (claim, deadline) = (&obligation.claim, Instant::now() + limit);
    let without_solver =
        |cause| Error::new(ErrorKind::Options, format!("cannot run z3 (`pip install z3-solver` provides it): {cause}"));
    if obligation.crosses_lanes && !rule.is_approximate() {
        match obligation.try_out(WARP_ROUNDS) {
            Trial::Refuted(inputs) => return Ok(Verdict::Refuted(obligation.explain(&inputs))),
            Trial::Passed(0) => {}
            Trial::Passed(warps) => return rule.check_exchanges(&instance).map(|()| Verdict::Tested(warps)),
        }
    }
    rule.check_exchanges(&instance)?;
    let witness = match find_witness(claim, deadline).map_err(without_solver)? {
        Answer::Fails(witness) => witness,
        Answer::Holds => return Ok(Verdict::NeverApplies),
        Answer::OutOfTime => return Ok(Verdict::TimedOut(instance.label)),
    };
    if rule.is_approximate() {
        return Ok(Verdict::Approximate(Deviation::measure(&instance, &obligation)));
    }
    Ok(match decide(claim, witness, deadline).map_err(without_solver)? {
        Decision::Proved(methods) => Verdict::Proved(methods),
        Decision::Refuted(inputs) => Verdict::Refuted(obligation.explain(&inputs)),
        Decision::OutOfTime => Verdict::TimedOut(instance.label),
    })
}
