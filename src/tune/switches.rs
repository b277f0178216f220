//! The parts of the rule set that can be turned off, and an optimizer for each combination.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::edit::{Edit, RuleId};
use crate::{Error, Optimizer, Options};

/// How many optimizers are kept for reuse. Each has an index of its own.
const MOST_OPTIMIZERS: usize = 256;

pub type RuleSet = BTreeSet<RuleId>;

/// Rules that are turned off or on together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Switch {
    pub kind: SwitchKind,
    pub rules: RuleSet,
}

/// In the order in which they are worth trying.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SwitchKind {
    SpeculativeRule,
    /// The ordinary rules of a group.
    Group,
    Rule,
}

pub struct Switchboard {
    all_on: Optimizer,
    /// By rule. Rules that only tidy up after others have none.
    switches: Vec<Vec<Switch>>,
    speculative: RuleSet,
    optimizers: Mutex<FxHashMap<RuleSet, Arc<Optimizer>>>,
}

impl Switchboard {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let options = Options { speculative: true, ..options.clone() };
        let all_on = Optimizer::new(&options)?;
        let ids = || (0..all_on.rules().len() as u16).map(RuleId);
        let (speculative, ordinary): (RuleSet, RuleSet) =
            ids().filter(|&id| !all_on.rule(id).is_tidying()).partition(|&id| all_on.rule(id).is_speculative());
        let switches_of = |id: RuleId| {
            let alone = |kind| Switch { kind, rules: [id].into() };
            let group = ordinary.iter().copied().filter(|&other| all_on.rule(other).group() == all_on.rule(id).group());
            if ordinary.contains(&id) {
                vec![Switch { kind: SwitchKind::Group, rules: group.collect() }, alone(SwitchKind::Rule)]
            } else {
                Vec::from_iter(speculative.contains(&id).then(|| alone(SwitchKind::SpeculativeRule)))
            }
        };
        Ok(Self { switches: ids().map(switches_of).collect(), all_on, speculative, optimizers: Mutex::default() })
    }

    pub fn all_on(&self) -> &Optimizer {
        &self.all_on
    }

    /// What is off when ptx-opt runs without tuning.
    pub fn speculative(&self) -> &RuleSet {
        &self.speculative
    }

    pub fn names(&self, rules: &RuleSet) -> Vec<String> {
        rules.iter().map(|&rule| self.all_on.rule(rule).name().to_owned()).collect()
    }

    /// The switches behind `edits`, each with how often its rules fired.
    pub fn fired_in(&self, edits: &[Edit]) -> BTreeMap<&Switch, usize> {
        let mut fired = BTreeMap::new();
        for switch in edits.iter().flat_map(|edit| &edit.fired).flat_map(|rule| &self.switches[usize::from(rule.0)]) {
            *fired.entry(switch).or_default() += 1;
        }
        fired
    }

    pub fn optimizer(&self, off: &RuleSet) -> Arc<Optimizer> {
        let kept = || self.optimizers.lock().expect("no holder panics");
        if let Some(optimizer) = kept().get(off) {
            return optimizer.clone();
        }
        let optimizer = Arc::new(self.all_on.without(off.iter().copied()));
        let mut kept = kept();
        if kept.len() == MOST_OPTIMIZERS {
            kept.clear();
        }
        kept.insert(off.clone(), optimizer.clone());
        optimizer
    }
}
