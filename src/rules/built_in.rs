//! The rules of `rules/`, as the build script indexes them.

use std::sync::Arc;

use super::outline::{RuleKind, RuleOutline};
use super::rule::RuleText;
use super::{PatternSummary, Rule};
use crate::isa::{Shape, Shapes};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The built-in rules. Where several match an instruction, the first wins.
pub fn built_in() -> Vec<Rule> {
    let sources = FILES.map(|(name, text)| Arc::new(RuleText { name: name.into(), text: text.into() }));
    let rule = |&(file, name, ref outline): &(usize, &'static str, RuleOutline)| Rule {
        source: sources[file].clone(),
        name: name.into(),
        outline: outline.clone(),
        is_built_in: true,
        changes_nans: false.into(),
    };
    RULES.iter().map(rule).collect()
}

/// Their instances, sorted by root.
pub(crate) fn built_in_summaries() -> &'static [PatternSummary] {
    SUMMARIES
}

#[cfg(test)]
mod tests {
    use super::{PatternSummary, SUMMARIES, built_in};

    #[test]
    fn the_build_script_reads_each_pattern_as_the_parser_does() {
        let rules = built_in();
        let mut parsed = Vec::new();
        for (id, rule) in rules.iter().enumerate() {
            let instances = rule.instances().map(Result::unwrap).enumerate();
            parsed.extend(instances.map(|(index, one)| PatternSummary::new(id, index, &one.step_summaries())));
        }
        parsed.sort_by_key(|summary| summary.root);
        assert_eq!(parsed.len(), SUMMARIES.len());
        for (parsed, indexed) in parsed.iter().zip(SUMMARIES) {
            assert_eq!(parsed, indexed, "{}", rules[usize::from(parsed.rule)].name());
        }
    }
}
