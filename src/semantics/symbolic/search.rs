//! Finds inputs that meet conditions, among edge and random values.

use super::{Batch, Op, Term, Terms};
use crate::semantics::{Comparison, Sampler, mask};

impl Terms {
    /// Shows inputs that meet the conditions to `visit`, until it answers. The batch has values for `watched` too.
    ///
    /// Few random inputs meet a rule's conditions. So each lane walks: it changes some variables, and takes the change
    /// back if it is then further from meeting them.
    pub fn sample<T>(
        &self,
        conditions: &[Term],
        watched: &[Term],
        rounds: usize,
        mut visit: impl FnMut(&Batch, usize) -> Option<T>,
    ) -> Option<T> {
        let mut batch = Batch::new(self, conditions.iter().chain(watched).copied());
        let (variables, mut sampler) = (batch.variables(), Sampler::new(0));
        let mut best = [u32::MAX; Batch::LANES];
        for round in 0..rounds {
            let before: Vec<_> = variables.iter().map(|&variable| *batch.values(variable)).collect();
            // Small steps get past narrow conditions, and large ones get far.
            let odds = [1, variables.len(), 2, variables.len().div_ceil(2)][round % 4];
            for &variable in &variables {
                for lane in 0..Batch::LANES {
                    if sampler.index(odds) == 0 {
                        batch.inputs(variable)[lane] = propose(&batch, lane, self[variable].width, &mut sampler);
                    }
                }
            }
            batch.evaluate();
            for (lane, best) in best.iter_mut().enumerate() {
                let distance: u32 = conditions.iter().map(|&condition| self.distance(condition, &batch, lane)).sum();
                if distance == 0
                    && let Some(answer) = visit(&batch, lane)
                {
                    return Some(answer);
                }
                if distance > *best {
                    variables.iter().zip(&before).for_each(|(&variable, old)| batch.inputs(variable)[lane] = old[lane]);
                }
                *best = distance.min(*best);
            }
        }
        None
    }

    /// Zero if a condition is met. For an equation it shrinks as more bits agree.
    fn distance(&self, condition: Term, batch: &Batch, lane: usize) -> u32 {
        let value = |term| batch.values(term)[lane];
        match (self[condition].op, &self[condition].operands[..]) {
            (Op::Compare(Comparison::Equal), &[left, right]) => (value(left) ^ value(right)).count_ones(),
            _ if value(condition) == 1 => 0,
            _ => u64::BITS,
        }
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
