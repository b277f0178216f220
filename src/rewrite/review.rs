//! Tells whether another sweep would change nothing, at a fraction of its cost. It rewrites nothing itself.
//!
//! What a rule sees upstream of its root is final by the time the sweep gets there. So another sweep would differ in
//! three things only, which are checked here: the shape of the graph, the bounds of loops, which are drawn from code
//! not yet rewritten, and the answers of the [`Outlook`].

use std::ops::Range;

use super::neighbours::Neighbours;
use super::outlook::Outlook;
use super::survey::Survey;
use super::sweep::Sweep;
use crate::analysis::Contraction;
use crate::ir::{Definition, ValueId};

/// An instruction that no rule rewrote, though one might have with other answers.
pub struct Doubt {
    pub result: ValueId,
    pub survey: Survey,
    pub answers: Range<usize>,
}

impl Sweep<'_, '_, '_, '_> {
    /// Puts the function in order, and returns whether it is certain that no rule matches any more.
    pub fn review(mut self) -> bool {
        if !self.graph.settle() || self.outlook.is_lost.get() {
            return false;
        }
        let earlier = std::mem::replace(&mut self.contraction, Contraction::new(&self.graph));
        if !earlier.locks_the_same(&self.contraction) {
            return false;
        }
        let answers = std::mem::take(self.outlook.answers());
        self.outlook = Outlook::new(&self.graph);
        self.neighbours = Neighbours::default();
        self.is_reviewing = true;

        let is_open = |doubt: &Doubt| {
            !answers[doubt.answers.clone()].iter().all(|&answer| self.outlook.still_gives(&self.graph, answer))
        };
        let root = |doubt: &Doubt| match self.graph.chains[doubt.result].definition {
            Definition::Instruction(root) => Some((root, doubt.survey)),
            _ => None,
        };
        let roots: Vec<_> = self.doubts.iter().filter(|doubt| is_open(doubt)).filter_map(root).collect();
        let mut roots = roots.into_iter().peekable();

        if roots.peek().is_none() && !self.facts.has_loop_variables() {
            return true;
        }
        let mut record = self.facts.rewind(&self.graph);
        for rank in 0..self.graph.cfg.order().len() {
            self.block = self.graph.cfg.order()[rank];
            if !self.facts.replay(&self.graph, self.block, &mut record) {
                return false;
            }
            while let Some((root, survey)) = roots.next_if(|&(root, _)| self.graph.cfg.block_of(root) == self.block) {
                if self.rewrite(root, survey).is_err() {
                    return false;
                }
            }
        }
        true
    }
}
