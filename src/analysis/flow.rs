//! Moves the cursor of [`Facts`] between blocks: branch conditions, reachability and the inputs of phis.

use smallvec::SmallVec;

use super::Facts;
use super::facts::ValueFacts;
use super::loop_bounds::{LoopValues, phi_order};
use crate::ir::{BlockId, Graph, ValueId};

impl Facts<'_> {
    /// Prepares to enter all blocks from this rank on, in order.
    pub fn restart_at(&mut self, rank: u32) {
        self.reached_from.iter_mut().filter(|from| **from >= rank).for_each(|from| *from = u32::MAX);
    }

    /// Goes to the next block in dominator order, and returns whether it can run. If so, define its phis and its
    /// instructions. Either way, [leave](Self::leave) it.
    pub fn enter(&mut self, graph: &Graph, block: BlockId) -> bool {
        let (cfg, parent) = (&graph.cfg, graph.cfg.immediate_dominator(block));
        let is_reached = || self.reached_from[block.index()] != u32::MAX || cfg.is_irreducible(block);
        let can_run = if block == BlockId::ENTRY {
            self.restore(0);
            self.path.clear();
            self.path.push((block, 0));
            true
        } else if self.can_run[parent.index()] && is_reached() {
            self.seek(graph, parent);
            self.descend(graph, block)
        } else {
            false
        };
        self.can_run[block.index()] = can_run;
        can_run
    }

    /// Whether a block could run when it was last entered.
    pub fn can_run(&self, block: BlockId) -> bool {
        self.can_run[block.index()]
    }

    /// The predicate that guards a block's last instruction, if it is known there.
    pub fn final_guard(&self, block: BlockId) -> Option<bool> {
        self.guards[block.index()].map(|truth| truth != 0)
    }

    /// Goes to a block that can run, and returns how many steps down the dominator tree that took.
    pub fn seek(&mut self, graph: &Graph, block: BlockId) -> usize {
        while let Some((_, length)) = self.path.pop_if(|(outer, _)| !graph.cfg.dominates(*outer, block)) {
            self.restore(length);
        }
        let (innermost, _) = *self.path.last().expect("the entry dominates every block");
        if innermost == block {
            return 0;
        }
        let ancestors = std::iter::successors(Some(block), |&inner| Some(graph.cfg.immediate_dominator(inner)));
        let steps: SmallVec<[BlockId; 16]> = ancestors.take_while(|&ancestor| ancestor != innermost).collect();
        steps.iter().rev().for_each(|&step| _ = self.descend(graph, step));
        steps.len()
    }

    /// Assumes the condition of the way into a block, if it has just one. Returns false if that cannot hold.
    fn descend(&mut self, graph: &Graph, block: BlockId) -> bool {
        let cfg = &graph.cfg;
        self.path.push((block, self.mark()));
        if let &[from] = cfg.predecessors(block) {
            return self.assume_edge(graph, from, block);
        }
        let is_forward = |&&from: &&BlockId| cfg.rank(from).is_some() && cfg.rank(from) < cfg.rank(block);
        let mut entries = cfg.predecessors(block).iter().filter(is_forward);
        if let (Some(&from), None) = (entries.next(), entries.next())
            && !cfg.is_irreducible(block)
        {
            self.assume_edge(graph, from, block);
        }
        true
    }

    /// Passes the block's values on to the phis that follow it.
    pub fn leave(&mut self, graph: &Graph, block: BlockId) {
        let (cfg, rank) = (&graph.cfg, graph.cfg.rank(block).expect("the block was entered"));
        let guard =
            cfg.instructions(block).next_back().and_then(|last| graph.guard(last)).filter(|_| self.can_run(block));
        self.guards[block.index()] = guard.and_then(|guard| self.of_value(guard).constant());
        for &next in cfg.successors(block).iter().filter(|&&next| cfg.rank(next) > Some(rank)) {
            let (length, phis) = (self.mark(), graph.chains.phis(next));
            // A block with one way in tests that itself.
            let needs_no_test =
                cfg.predecessors(next).len() == 1 || phis.is_empty() && self.reached_from[next.index()] != u32::MAX;
            let is_taken = self.can_run(block) && (needs_no_test || self.assume_edge(graph, block, next));
            if is_taken {
                self.reached_from[next.index()] = self.reached_from[next.index()].min(rank);
            }
            let edge = if phis.is_empty() { 0 } else { cfg.edge_index(block, next) };
            for &phi in phis {
                let index = graph.chains.phi_range(cfg, phi).start + edge;
                self.phi_inputs[index] = is_taken.then(|| self.values[graph.chains.phi_inputs[index].index()]);
            }
            self.restore(length);
        }
    }

    /// Defines the phis of the cursor's block. `watch` gets each of a loop, with the values that its bound rests on.
    #[inline]
    pub fn define_phis(&mut self, graph: &Graph, block: BlockId, mut watch: impl FnMut(ValueId, LoopValues)) {
        let phis = graph.chains.phis(block);
        if phis.is_empty() || graph.cfg.latches(block).next().is_none() {
            return phis.iter().for_each(|&phi| self.define_phi(graph, phi));
        }
        let mut phis = SmallVec::<[ValueId; 8]>::from_slice(phis);
        phis.sort_unstable_by_key(|&phi| phi_order(graph, phi));
        phis.into_iter().for_each(|phi| watch(phi, self.define_loop_phi(graph, phi)));
    }

    /// Defines a phi that heads no loop.
    fn define_phi(&mut self, graph: &Graph, phi: ValueId) {
        let unknown = ValueFacts::unknown(graph.width(phi));
        self.values[phi.index()] = self.join_of_inputs(graph, phi).unwrap_or(unknown);
    }

    /// What a phi receives along forward edges.
    pub(super) fn join_of_inputs(&mut self, graph: &Graph, phi: ValueId) -> Option<ValueFacts> {
        let mut all = None;
        for index in graph.chains.phi_range(&graph.cfg, phi) {
            if let Some(input) = self.phi_inputs[index] {
                all = Some(self.join(input, all.unwrap_or(input)));
            }
        }
        all
    }
}
