//! What the rule index knows of a pattern: the shapes of its root and of the two levels of producers before that.
//! Most instances are ruled out by this alone, and so are never parsed.

use crate::isa::{Shape, Shapes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatternSummary {
    pub rule: u16,
    pub instance: u16,
    pub root: Shape,
    /// Whether a source of the root must be a constant.
    pub reads_constant: bool,
    /// The instructions whose results the root reads.
    pub feeders: Shapes,
    /// Those whose results the feeders read.
    pub behind: Shapes,
}

/// An instruction of a pattern. Only the text of a register starts with `%`.
pub struct StepSummary<'a> {
    pub shape: Shape,
    pub written: Vec<&'a str>,
    pub read: Vec<&'a str>,
}

impl PatternSummary {
    pub fn new(rule: usize, instance: usize, pattern: &[StepSummary]) -> Self {
        let root = pattern.last().expect("a pattern is never empty");
        let near = || feeders(pattern, root);
        Self {
            rule: rule as u16,
            instance: instance as u16,
            root: root.shape,
            reads_constant: root.read.iter().any(|source| !source.starts_with('%')),
            feeders: near().map(|step| step.shape).collect(),
            behind: near().flat_map(|step| feeders(pattern, step)).map(|step| step.shape).collect(),
        }
    }
}

fn feeders<'p>(pattern: &'p [StepSummary], reader: &'p StepSummary) -> impl Iterator<Item = &'p StepSummary<'p>> {
    pattern.iter().filter(|step| step.written.iter().any(|name| name.starts_with('%') && reader.read.contains(name)))
}
