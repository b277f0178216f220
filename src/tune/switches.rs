//! The parts of the rule set that can be turned off one by one, and an optimizer for each combination.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::edit::{Edit, RuleId};
use crate::{Error, Optimizer, Options, Rule};

/// A set of switches, one bit each.
pub type Switches = u64;

/// The members of a set, each as a set of its own.
pub fn each(set: Switches) -> impl Iterator<Item = Switches> {
    (0..Switches::BITS).map(|bit| 1 << bit).filter(move |switch| set & switch != 0)
}

/// A switch stands for the ordinary rules of a group, or for one speculative rule.
pub struct Switchboard {
    options: Options,
    all_on: Optimizer,
    names: Vec<String>,
    /// By rule. It is empty for those that the user's options disable, and for those that only tidy up.
    switch_of: Vec<Switches>,
    speculative: Switches,
    optimizers: Mutex<FxHashMap<Switches, Arc<Optimizer>>>,
}

impl Switchboard {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let options = Options { speculative: true, ..options.clone() };
        let all_on = Optimizer::new(&options)?;
        let (mut names, mut speculative) = (Vec::<String>::new(), 0);
        let mut switch_of = vec![0; all_on.rules().len()];
        let has_switch = |&(id, rule): &(usize, &Rule)| all_on.is_enabled(RuleId(id as u16)) && !rule.is_tidying();
        for (id, rule) in all_on.rules().iter().enumerate().filter(has_switch) {
            let name = if rule.is_speculative() { rule.name() } else { rule.group() };
            let index = names.iter().position(|known| known == name).unwrap_or(names.len());
            names.extend((index == names.len()).then(|| name.to_owned()));
            // Groups past the width of a set stay on.
            switch_of[id] = Switches::checked_shl(1, index as u32).unwrap_or(0);
            speculative |= if rule.is_speculative() { switch_of[id] } else { 0 };
        }
        Ok(Self { options, all_on, names, switch_of, speculative, optimizers: Mutex::default() })
    }

    pub fn all_on(&self) -> &Optimizer {
        &self.all_on
    }

    /// What is off when ptx-opt runs without tuning.
    pub fn speculative(&self) -> Switches {
        self.speculative
    }

    pub fn names(&self, set: Switches) -> Vec<String> {
        each(set).map(|switch| self.names[switch.trailing_zeros() as usize].clone()).collect()
    }

    pub fn fired_in(&self, edits: &[Edit]) -> Switches {
        edits.iter().flat_map(Edit::rules).fold(0, |set, rule| set | self.switch_of[usize::from(rule.0)])
    }

    pub fn optimizer(&self, off: Switches) -> Arc<Optimizer> {
        let make = || {
            let mut options = self.options.clone();
            let ignored = self.all_on.rules().iter().zip(&self.switch_of).filter(|&(_, switch)| switch & off != 0);
            options.ignore.extend(ignored.map(|(rule, _)| rule.name().to_owned()));
            Arc::new(Optimizer::new(&options).expect("these options were accepted with more rules on"))
        };
        self.optimizers.lock().expect("making an optimizer does not panic").entry(off).or_insert_with(make).clone()
    }
}
