//! Tries users' rules as they load, so that a typo cannot miscompile a library. It is no proof: see `prove`.

use super::{Obligation, Rule};
use crate::Error;
use crate::semantics::symbolic::Trial;

/// Each round tries a batch of inputs.
const ROUNDS: usize = 60;

impl Rule {
    /// What must be true for one of the instances to be right.
    pub fn obligation(&self, instance: usize) -> Result<Obligation, Error> {
        Obligation::of(&self.instance(instance)?).map_err(|cause| self.error(format!("in rule {}: {cause}", self.name)))
    }

    /// Runs both sides of every instance on edge and random values, and fails with the first on which they differ.
    /// An approximate rule may differ.
    pub fn try_out(&self) -> Result<(), Error> {
        for instance in 0..self.instance_count() {
            let obligation = self.obligation(instance)?;
            if !self.is_approximate()
                && let Trial::Refuted(inputs) = obligation.claim.try_out(ROUNDS)
            {
                return Err(self.error(format!("rule {} is false: {}", self.name, obligation.explain(&inputs))));
            }
        }
        Ok(())
    }
}
