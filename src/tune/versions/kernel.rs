//! A kernel that may get copies.

use super::splice::{self, Copier};
use crate::edit::{Edit, Optimized};
use crate::ir::{Function, Graph};
use crate::passes::specialize::{Version, Word};
use crate::syntax::Module;

/// A fact must save this many instructions, and this share of them, beyond its test.
const LEAST_SAVING: (f64, f64) = (0.5, 0.003);

/// From the costs with and without a fact.
pub(super) fn saves_too_little(with: f64, without: f64) -> bool {
    without <= with + LEAST_SAVING.0.max(LEAST_SAVING.1 * with)
}

pub(super) struct Kernel<'k> {
    pub module: &'k Module<'k>,
    pub general: &'k Optimized<'k>,
    pub index: usize,
    /// What it reads of its launch.
    pub words: Vec<(Word, Option<Word>)>,
}

impl<'k> Kernel<'k> {
    fn parse(&self) -> Option<Function<'k>> {
        Function::parse(self.module, &self.module.functions[self.index]).ok()
    }

    pub fn written(&self) -> Option<Graph<'k>> {
        self.parse().map(Graph::new)
    }

    pub fn optimized(&self, copier: &Copier) -> Option<Graph<'k>> {
        let mut unlimited = u64::MAX;
        Some(Graph::new(copier.pipeline.run(self.parse()?, &mut unlimited, |_| {}).ok()??.0))
    }

    /// The copy alone. A miss runs off its end.
    pub fn specialized(&self, copier: &Copier, version: &Version) -> Option<Graph<'k>> {
        Some(Graph::new(copier.pipeline.specialize(self.parse()?, version, copier.rule).ok()??.0))
    }

    /// The kernel's edits, with these copies in order.
    pub fn edits(&self, copies: &[(&Copier, Version)]) -> Option<Vec<Edit>> {
        let mut edits = self.general.functions[self.index].edits.clone();
        if !copies.is_empty() {
            splice::keep_variables(&self.parse()?, &mut edits);
        }
        for (copier, version) in copies {
            let copy = splice::guarded_copy(copier, self.module, self.index, version)?;
            let place = edits.partition_point(|edit| edit.range.end <= copy.range.start);
            edits.insert(place, copy);
        }
        Some(edits)
    }
}
