//! Follows the bits of a tree's root back to a few source words, and counts what the code in between costs.

use smallvec::SmallVec;

use super::tree::{Node, Step, Tree, Word};
use crate::analysis::{Origin, Origins, Traced};
use crate::semantics::{Bits, evaluate_integer};

pub type Sources = SmallVec<[Word; 4]>;

pub struct Tracer<'t> {
    nodes: &'t [Node],
    /// Whether to look into instructions that have other uses too, and so will stay.
    is_deep: bool,
    /// The words whose bits are not traced further.
    pub sources: Sources,
    /// The machine instructions that go if the root reads the sources directly.
    pub saved: u32,
    /// The machine instructions that were looked into though they stay.
    pub shared: u32,
}

impl<'t> Tracer<'t> {
    pub fn new(tree: &'t Tree, is_deep: bool) -> Self {
        Self { nodes: &tree.nodes, is_deep, sources: SmallVec::new(), saved: 0, shared: 0 }
    }

    /// The origins of what a node's instruction computes. `None` if any of the `seen` bits mixes others.
    pub fn step(&mut self, node: usize, seen: u32) -> Option<Traced> {
        let Step { form, result, result_count, cost, dies, end } = self.nodes[node].step?;
        let (mut sources, mut next) = (SmallVec::<[Traced; 4]>::new(), node + 1);
        while next < usize::from(end) {
            sources.push(self.word(next)?);
            next = self.nodes[next].step.map_or(next + 1, |step| step.end.into());
        }
        let widths: SmallVec<[u32; 4]> = smallvec::smallvec![self.nodes[node].word.width.into(); result_count.into()];
        let traced = *evaluate_integer(&mut Origins, form, &sources, &widths)?.get(usize::from(result))?;
        *if dies { &mut self.saved } else { &mut self.shared } += u32::from(cost);
        (traced.mask_of(Origin::MIXED) & seen == 0).then_some(traced)
    }

    /// The origins of a node's word, which becomes a source if its instruction cannot be traced.
    pub fn word(&mut self, node: usize) -> Option<Traced> {
        let Node { word, step } = self.nodes[node];
        if word.is_constant() {
            return Some(Origins.constant(word.ones.into(), word.width.into()));
        }
        if step.is_some_and(|step| step.dies || self.is_deep || step.cost == 0) {
            let before = (self.sources.len(), self.saved, self.shared);
            if let Some(traced) = self.step(node, u32::MAX) {
                return Some(traced);
            }
            self.sources.truncate(before.0);
            (_, self.saved, self.shared) = before;
        }
        let index = self.sources.iter().position(|source| source.input == word.input).unwrap_or(self.sources.len());
        if index == self.sources.len() {
            self.sources.push(word);
        }
        (index < Origin::MAX_SOURCES).then(|| Traced::new(word.width.into(), |bit| origin_in(&word, index, bit)))
    }
}

/// A bit of the source at `index`, or the constant that it is known to be.
#[inline]
pub fn origin_in(word: &Word, index: usize, bit: u32) -> Origin {
    if (word.zeros | word.ones) >> bit & 1 != 0 {
        Origin::constant(word.ones.into(), bit)
    } else {
        Origin::of(index, bit)
    }
}
