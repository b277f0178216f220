//! Loads users' rule files beside the built-in rules.

use rustc_hash::FxHashSet;

use super::trial::Effort;
use super::{PatternSummary, Rule, RuleFile, built_in};
use crate::Error;

/// With more instances than this, loading tries each only quickly. The engine makes the full trial before it first
/// applies one, so a large file costs little more than the rules that fire.
const FEW_INSTANCES: usize = 32;

pub(crate) struct LoadedRules {
    /// The built-in ones and then the user's, which take precedence.
    pub rules: Vec<Rule>,
    /// Those of the user's rules, sorted by root.
    pub summaries: Vec<PatternSummary>,
}

impl LoadedRules {
    /// Parses each instance once. Fails on a rule that is malformed, is found false, or has the name of another.
    pub fn load(files: &[RuleFile]) -> Result<Self, Error> {
        let mut rules = built_in();
        let first_of_user = rules.len();
        for file in files {
            rules.extend(file.cut()?);
        }
        if let Some(rule) = rules.get(usize::from(u16::MAX)) {
            return Err(rule.error("there are too many rules"));
        }
        let mut names = FxHashSet::default();
        if let Some(rule) = rules.iter().find(|rule| !files.is_empty() && !names.insert(rule.name())) {
            return Err(rule.error(format!("there already is a rule named {}", rule.name())));
        }
        let count: usize = rules[first_of_user..].iter().map(Rule::instance_count).sum();
        let effort = if count > FEW_INSTANCES { Effort::Quick } else { Effort::Full };
        let mut summaries = Vec::with_capacity(count);
        for (id, rule) in rules.iter().enumerate().skip(first_of_user) {
            for (index, instance) in rule.instances().enumerate() {
                let instance = instance?;
                rule.try_instance(&instance, effort)?;
                summaries.push(PatternSummary::new(id, index, &instance.step_summaries()));
            }
        }
        summaries.sort_by_key(|summary| summary.root);
        Ok(Self { rules, summaries })
    }
}
