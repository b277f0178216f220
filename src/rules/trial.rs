//! Tries users' rules on sampled inputs, so that a typo cannot miscompile a library. It is no proof: see `prove`.

use super::{Counterexample, Instance, Obligation, Rule, Step};
use crate::Error;
use crate::isa::Effect;
use crate::semantics::symbolic::{Assignment, Trial};

/// Each round tries a batch of inputs.
const ROUNDS: usize = 60;
/// A quick trial ends once so many inputs have met the rule's conditions.
const QUICK_INPUTS: usize = 128;

/// How many choices of its constants a rule across lanes is tried with, and the rounds spent on finding them.
const WARP_CHOICES: usize = 8;
const SEARCH_ROUNDS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    Quick,
    Full,
}

impl Obligation {
    /// Looks for a counterexample among edge and random values.
    pub fn try_out(&self, rounds: usize) -> Trial {
        self.try_out_until(rounds, usize::MAX)
    }

    fn try_out_until(&self, rounds: usize, enough: usize) -> Trial {
        if !self.crosses_lanes {
            return self.claim.try_out_until(rounds, enough);
        }
        // Among the many values of a warp the search would hardly get the constants right, so they come first.
        let mut passes = 0;
        for constants in self.choose_constants() {
            match self.claim.with_values(&constants).try_out_until(rounds, enough) {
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
    #[doc(hidden)]
    pub fn obligation(&self, instance: usize) -> Result<Obligation, Error> {
        self.obligation_of(&self.written_instance(instance)?)
    }

    fn obligation_of(&self, instance: &Instance) -> Result<Obligation, Error> {
        Obligation::of(instance).map_err(|cause| self.error(format!("in rule {}: {cause}", self.name)))
    }

    /// Runs both sides of every instance on edge and random values, and fails with the first on which they differ.
    /// An approximate rule may differ.
    pub fn try_out(&self) -> Result<(), Error> {
        self.instances().try_for_each(|instance| self.try_instance(&instance?, Effort::Full))
    }

    /// The full trial of one instance.
    pub(crate) fn try_out_instance(&self, index: usize) -> Result<(), Error> {
        self.try_instance(&self.written_instance(index)?, Effort::Full)
    }

    pub(super) fn try_instance(&self, instance: &Instance, effort: Effort) -> Result<(), Error> {
        let obligation = self.obligation_of(instance)?;
        let enough = if effort == Effort::Quick { QUICK_INPUTS } else { usize::MAX };
        if !self.is_approximate()
            && let Trial::Refuted(inputs) = obligation.try_out_until(ROUNDS, enough)
        {
            return Err(self.error(format!("rule {} is false: {}", self.name, obligation.explain(&inputs))));
        }
        self.check_exchanges(instance)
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
        self.find_changed_nan_in((0..self.instance_count()).map(|index| self.instance(index)))
    }

    /// The same for the rule as it is written.
    pub(super) fn sample_nans(&self) -> Option<Counterexample> {
        self.find_changed_nan_in(self.instances())
    }

    fn find_changed_nan_in(&self, instances: impl Iterator<Item = Result<Instance, Error>>) -> Option<Counterexample> {
        let has_floats = |instance: &Instance| instance.pattern.iter().any(|step| step.form.has_float);
        instances.flatten().filter(|instance| has_floats(instance) && !self.is_approximate()).find_map(|instance| {
            let obligation = Obligation::with_gpu_nans(&instance).ok()?;
            let Trial::Refuted(inputs) = obligation.try_out(ROUNDS) else { return None };
            Some(obligation.explain(&inputs))
        })
    }
}
