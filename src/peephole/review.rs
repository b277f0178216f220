//! Tells whether another sweep would change nothing, at a fraction of its cost. It rewrites nothing itself.
//!
//! What a rule sees upstream of its root is final by the time the sweep gets there. So another sweep would differ in
//! three things only, which are checked here: the shape of the graph, the bounds of loops, which are drawn from code
//! not yet rewritten, and the answers of the [`Outlook`](super::outlook::Outlook).

use std::ops::Range;

use super::neighbours::Neighbours;
use super::outlook::Answer;
use super::survey::{Survey, first_signs};
use super::sweep::Sweep;
use crate::analysis::Contraction;
use crate::ir::{Definition, InstructionId, ValueId};

/// An instruction that no rule rewrote, though one might have with other answers.
pub struct Doubt {
    pub result: ValueId,
    pub survey: Survey,
    pub answers: Range<usize>,
}

enum Check {
    /// Something in the loop that starts here was rewritten.
    Loop,
    /// An answer has changed.
    Root(InstructionId, Survey),
}

impl Sweep<'_, '_, '_, '_> {
    /// Puts the function in order, and returns whether it is certain that no rule matches any more.
    pub fn review(mut self) -> bool {
        if !self.graph.settle() {
            return false;
        }
        let earlier = std::mem::replace(&mut self.contraction, Contraction::new(&self.graph));
        let mut outlook = std::mem::take(&mut self.outlook);
        self.neighbours = Neighbours::default();
        self.is_reviewing = true;
        if outlook.needs_rehearsal.get() || !earlier.locks_the_same(&self.contraction) {
            return self.rehearse();
        }
        let checks = self.checks(outlook.answers());
        checks.is_empty() || self.passes(&checks)
    }

    /// Sweeps the whole function, up to the first rule that would fire.
    fn rehearse(&mut self) -> bool {
        self.facts.reset(&self.graph);
        self.signs = first_signs(&self.graph, &self.contraction);
        self.run().is_ok()
    }

    /// Each with the rank of its block, in order.
    fn checks(&self, answers: &[Answer]) -> Vec<(u32, Check)> {
        let cfg = &self.graph.cfg;
        let rank = |block| cfg.rank(block).expect("the sweep was there");
        let mut checks = Vec::new();
        for head in self.facts.loop_heads(&self.graph) {
            let next_change =
                self.changed_ranks[self.changed_ranks.partition_point(|&changed| changed < rank(head))..].first();
            if next_change.is_some_and(|&changed| cfg.latches(head).any(|latch| rank(latch) >= changed)) {
                checks.push((rank(head), Check::Loop));
            }
        }
        for doubt in &self.doubts {
            if let Definition::Instruction(root) = self.graph.chains[doubt.result].definition
                && !answers[doubt.answers.clone()].iter().all(|&answer| self.outlook.still_gives(&self.graph, answer))
            {
                checks.push((rank(cfg.block_of(root)), Check::Root(root, doubt.survey)));
            }
        }
        checks.sort_by_key(|&(rank, _)| rank);
        checks
    }

    /// Replays the facts of the blocks that dominate a check, which are all that it can see.
    fn passes(&mut self, mut checks: &[(u32, Check)]) -> bool {
        let (record, mut rank) = (self.facts.rewind(&self.graph), 0);
        while let Some(&(next, _)) = checks.first() {
            self.block = self.graph.cfg.order()[rank as usize];
            let dominated = self.graph.cfg.dominated_ranks(self.block);
            if !dominated.contains(&next) {
                rank = dominated.end;
                continue;
            }
            self.facts.reenter(&self.graph, self.block, &record);
            if let [(_, Check::Loop), rest @ ..] = checks
                && next == rank
            {
                if !self.facts.bounds_hold(&self.graph, self.block, &record) {
                    return self.rehearse();
                }
                checks = rest;
            }
            self.facts.replay(&self.graph, self.block, &record);
            while let [(here, Check::Root(root, survey)), rest @ ..] = checks
                && *here == rank
            {
                if self.rewrite(*root, *survey).is_err() {
                    return false;
                }
                checks = rest;
            }
            rank += 1;
        }
        true
    }
}
