//! What code must look like, roughly, for an instance to match. Most instances are ruled out by this alone, and so
//! are never parsed.

use crate::isa::{Shape, Shapes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sketch {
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
pub struct Line<'a> {
    pub shape: Shape,
    pub written: Vec<&'a str>,
    pub read: Vec<&'a str>,
}

impl Sketch {
    pub fn new(rule: usize, instance: usize, pattern: &[Line]) -> Self {
        let root = pattern.last().expect("a pattern is never empty");
        let near = || feeders(pattern, root);
        Self {
            rule: rule as u16,
            instance: instance as u16,
            root: root.shape,
            reads_constant: root.read.iter().any(|source| !source.starts_with('%')),
            feeders: near().map(|line| line.shape).collect(),
            behind: near().flat_map(|line| feeders(pattern, line)).map(|line| line.shape).collect(),
        }
    }
}

fn feeders<'p>(pattern: &'p [Line], reader: &'p Line) -> impl Iterator<Item = &'p Line<'p>> {
    pattern.iter().filter(|line| line.written.iter().any(|name| name.starts_with('%') && reader.read.contains(name)))
}
