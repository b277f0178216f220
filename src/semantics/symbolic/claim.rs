//! Statements about terms, and a quick search for inputs that contradict them.

use super::{Batch, Node, Op, Term, Terms};
use crate::semantics::{Bits, Derived, FloatBits, Sampler, mask};
use rustc_hash::FxHashMap;

/// Values for variables. Those that it lacks are zero.
pub type Assignment = FxHashMap<Term, u64>;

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

    /// The values of terms under an assignment.
    pub fn values(&self, roots: &[Term], assignment: &Assignment) -> Vec<u64> {
        let mut batch = Batch::new(self, roots.iter().copied());
        for variable in batch.variables() {
            batch.inputs(variable)[0] = assignment.get(&variable).copied().unwrap_or(0);
        }
        batch.evaluate();
        roots.iter().map(|&root| batch.values(root)[0]).collect()
    }
}

impl Batch<'_> {
    /// The values of the variables in one lane.
    pub fn assignment(&self, lane: usize) -> Assignment {
        self.variables().into_iter().map(|variable| (variable, self.values(variable)[lane])).collect()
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

    pub fn is_refuted_by(&self, inputs: &Assignment) -> bool {
        let values = self.terms.values(&self.roots(), inputs);
        values.iter().position(|&value| value == 0) == Some(self.assumptions.len())
    }

    /// Looks for a counterexample among edge and random values.
    pub fn try_out(&self, rounds: usize) -> Trial {
        let mut passes = 0;
        let counterexample = self.sample(rounds, &[], |batch, lane| {
            passes += 1;
            (batch.values(self.goal)[lane] == 0).then(|| batch.assignment(lane))
        });
        counterexample.map_or(Trial::Passed(passes), Trial::Refuted)
    }

    /// Shows inputs that meet the assumptions to `visit`, until it answers. The batch has values for `watched` too.
    ///
    /// Few random inputs meet a rule's conditions. So each lane walks: it changes some variables, and takes the change
    /// back if it then meets fewer assumptions.
    pub fn sample<T>(
        &self,
        rounds: usize,
        watched: &[Term],
        mut visit: impl FnMut(&Batch, usize) -> Option<T>,
    ) -> Option<T> {
        let mut batch = Batch::new(&self.terms, self.roots().into_iter().chain(watched.iter().copied()));
        let (variables, mut sampler) = (batch.variables(), Sampler::new(0));
        let mut best = [0; Batch::LANES];
        for round in 0..rounds {
            let before: Vec<_> = variables.iter().map(|&variable| *batch.values(variable)).collect();
            for &variable in &variables {
                for lane in 0..Batch::LANES {
                    if round == 0 || sampler.index(variables.len().min(3)) == 0 {
                        batch.inputs(variable)[lane] = propose(&batch, lane, self.terms[variable].width, &mut sampler);
                    }
                }
            }
            batch.evaluate();
            for (lane, best) in best.iter_mut().enumerate() {
                let met = self.assumptions.iter().filter(|&&assumption| batch.values(assumption)[lane] == 1).count();
                if met == self.assumptions.len()
                    && let Some(answer) = visit(&batch, lane)
                {
                    return Some(answer);
                }
                if met < *best {
                    variables.iter().zip(&before).for_each(|(&variable, old)| batch.inputs(variable)[lane] = old[lane]);
                }
                *best = met.max(*best);
            }
        }
        None
    }
}

/// A sampled value, or one near the value of some term, since conditions compare variables with such.
fn propose(batch: &Batch, lane: usize, width: u32, sampler: &mut Sampler) -> u64 {
    if sampler.index(4) != 0 {
        return sampler.bits(width);
    }
    let term = batch.terms()[sampler.index(batch.terms().len())];
    sampler.nudge(batch.values(term)[lane]) & mask(width)
}
