//! Tries users' rules as they load, so that a typo cannot miscompile a library. It is no proof: see `prove`.

use super::{Counterexample, Instance, Obligation, Rule, Step};
use crate::Error;
use crate::isa::Effect;
use crate::semantics::symbolic::{Assignment, Trial};

/// Each round tries a batch of inputs.
const ROUNDS: usize = 60;

/// How many choices of its constants a rule across lanes is tried with, and the rounds spent on finding them.
const WARP_CHOICES: usize = 8;
const SEARCH_ROUNDS: usize = 1000;

impl Obligation {
    /// Looks for a counterexample among edge and random values.
    pub fn try_out(&self, rounds: usize) -> Trial {
        if !self.crosses_lanes {
            return self.claim.try_out(rounds);
        }
        // Among the many values of a warp the search would hardly get the constants right, so they come first.
        let mut passes = 0;
        for constants in self.choose_constants() {
            match self.claim.with_values(&constants).try_out(rounds) {
                Trial::Passed(more) => passes += more,
                Trial::Refuted(inputs) => return Trial::Refuted(inputs.into_iter().chain(constants).collect()),
            }
        }
        Trial::Passed(passes)
    }

    fn choose_constants(&self) -> Vec<Assignment> {
        let (terms, mut assumptions) = (&self.claim.terms, self.claim.assumptions.clone());
        assumptions.retain(|&assumption| terms.variables([assumption]).iter().all(|one| self.constants.contains(one)));
        let mut choices = Vec::new();
        terms.sample(&assumptions, &self.constants, SEARCH_ROUNDS, |batch, lane| {
            let choice = batch.assignment(lane);
            if !choices.contains(&choice) {
                choices.push(choice);
            }
            (choices.len() == WARP_CHOICES).then_some(())
        });
        choices
    }
}

impl Rule {
    /// What must be true for one of the instances to be right.
    pub fn obligation(&self, instance: usize) -> Result<Obligation, Error> {
        Obligation::of(&self.written_instance(instance)?)
            .map_err(|cause| self.error(format!("in rule {}: {cause}", self.name)))
    }

    /// Runs both sides of every instance on edge and random values, and fails with the first on which they differ.
    /// An approximate rule may differ.
    pub fn try_out(&self) -> Result<(), Error> {
        for instance in 0..self.instance_count() {
            let obligation = self.obligation(instance)?;
            if !self.is_approximate()
                && let Trial::Refuted(inputs) = obligation.try_out(ROUNDS)
            {
                return Err(self.error(format!("rule {} is false: {}", self.name, obligation.explain(&inputs))));
            }
            self.check_exchanges(&self.instance(instance)?)?;
        }
        Ok(())
    }

    /// Refuses a user's rule that changes which instructions the lanes of a warp meet at. A proof is about a full
    /// warp, and cannot see what the other code of the kernel or a partial warp makes of that.
    pub(crate) fn check_exchanges(&self, instance: &Instance) -> Result<(), Error> {
        let exchanges = |steps: &[Step]| -> Vec<_> {
            steps.iter().map(|step| step.form).filter(|form| form.effect == Effect::Warp).collect()
        };
        if self.is_built_in || exchanges(&instance.pattern) == exchanges(&instance.replacement) {
            return Ok(());
        }
        Err(self.error(format!("rule {} adds, drops or reorders an instruction across lanes", self.name)))
    }

    /// Looks among edge and random values for a NaN to which an exact rule gives other bits than a GPU gives the
    /// pattern's, without asking for `nan_only_stored`.
    pub fn find_changed_nan(&self) -> Option<Counterexample> {
        let has_floats = |instance: &Instance| instance.pattern.iter().any(|step| step.form.has_float);
        let instances = (0..self.instance_count()).filter_map(|index| self.instance(index).ok());
        instances.filter(|instance| has_floats(instance) && !self.is_approximate()).find_map(|instance| {
            let obligation = Obligation::with_gpu_nans(&instance).ok()?;
            let Trial::Refuted(inputs) = obligation.try_out(ROUNDS) else { return None };
            Some(obligation.explain(&inputs))
        })
    }
}
