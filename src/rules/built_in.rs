//! The rules of `rules/`, as the build script indexes them.

use std::sync::Arc;

use super::outline::{Kind, Outline};
use super::rule::Source;
use super::{Rule, Sketch};
use crate::isa::{Shape, Shapes};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The built-in rules. Where several match an instruction, the first wins.
pub fn built_in() -> Vec<Rule> {
    let sources = FILES.map(|(name, text)| Arc::new(Source { name: name.into(), text: text.into() }));
    let rule = |&(file, name, ref outline): &(usize, &'static str, Outline)| Rule {
        source: sources[file].clone(),
        name: name.into(),
        outline: outline.clone(),
        is_built_in: true,
        changes_nans: false,
    };
    RULES.iter().map(rule).collect()
}

/// Their instances, sorted by root.
pub(crate) fn built_in_sketches() -> &'static [Sketch] {
    SKETCHES
}

#[cfg(test)]
mod tests {
    use super::{SKETCHES, built_in};

    #[test]
    fn the_build_script_reads_each_pattern_as_the_parser_does() {
        let rules = built_in();
        let mut parsed: Vec<_> = rules.iter().enumerate().flat_map(|(id, rule)| rule.sketches(id)).collect();
        parsed.sort_by_key(|sketch| sketch.root);
        assert_eq!(parsed.len(), SKETCHES.len());
        for (parsed, indexed) in parsed.iter().zip(SKETCHES) {
            assert_eq!(parsed, indexed, "{}", rules[usize::from(parsed.rule)].name());
        }
    }
}
