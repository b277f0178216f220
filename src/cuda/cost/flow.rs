//! Block frequencies from branch probabilities and loop counts, for PTX and SASS alike.

use std::iter;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use smallvec::{SmallVec, smallvec};

pub type Successors = SmallVec<[usize; 2]>;
/// One for each successor.
pub type Probabilities = SmallVec<[f64; 2]>;

/// What is known of how a warp moves through a [`FlowGraph`].
pub trait BranchModel {
    /// For a block with several successors, which runs `frequency` times. Where lanes diverge, they add up to over one.
    fn probabilities(&self, block: usize, frequency: f64) -> Probabilities;
    /// How often the header of a loop runs, if the loop is entered so many times.
    fn iterations(&self, header: usize, entries: f64) -> f64;
    /// The entries of a loop are divided among its exits in proportion to this.
    fn exit_weight(&self, from: usize, to: usize) -> f64;
}

/// A control-flow graph with its dominators and natural loops. Block 0 is the entry, and a loop goes by its header.
pub struct FlowGraph {
    successors: Vec<Successors>,
    predecessors: Vec<Successors>,
    /// The reachable blocks in reverse postorder.
    order: Vec<usize>,
    immediate_dominators: Vec<Option<usize>>,
    innermost_loops: Vec<Option<usize>>,
    parent_loops: Vec<Option<usize>>,
}

impl FlowGraph {
    pub fn new(successors: Vec<Successors>) -> Self {
        let (count, entry) = (successors.len(), NodeIndex::new(0));
        let mut graph = DiGraph::<(), (), usize>::default();
        (0..count).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges((0..count).flat_map(|from| successors[from].iter().map(move |&to| (from, to))));
        let mut order: Vec<_> = DfsPostOrder::new(&graph, entry).iter(&graph).map(NodeIndex::index).collect();
        order.reverse();
        let mut predecessors = vec![Successors::new(); count];
        order.iter().for_each(|&from| successors[from].iter().for_each(|&to| predecessors[to].push(from)));
        let dominators = simple_fast(&graph, entry);
        let immediate_dominators =
            graph.node_indices().map(|block| dominators.immediate_dominator(block).map(NodeIndex::index)).collect();
        let (innermost_loops, parent_loops) = (vec![None; count], vec![None; count]);
        let mut this = Self { successors, predecessors, order, immediate_dominators, innermost_loops, parent_loops };
        this.find_loops();
        this
    }

    /// Inner loops come first, so an outer one steps over them from header to header.
    fn find_loops(&mut self) {
        let mut is_later = vec![false; self.successors.len()];
        for &header in self.order.iter().rev() {
            is_later[header] = true;
            let retreating = self.predecessors[header].iter().copied().filter(|&from| is_later[from]);
            let mut worklist: Vec<_> =
                retreating.filter(|&from| self.dominators(from).any(|it| it == header)).collect();
            if !worklist.is_empty() {
                self.innermost_loops[header] = Some(header);
            }
            while let Some(block) = worklist.pop() {
                match self.loops_around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(inner) => {
                        self.parent_loops[inner] = Some(header);
                        worklist.extend(&self.predecessors[inner]);
                    }
                    None => {
                        self.innermost_loops[block] = Some(header);
                        worklist.extend(&self.predecessors[block]);
                    }
                }
            }
        }
    }

    /// The reachable blocks, each after those that lead to it other than by a back edge.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        &self.successors[block]
    }

    /// The predecessors, but for the latches of a loop that starts here.
    pub fn forward_predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.predecessors[block].iter().copied().filter(move |&from| !self.is_in_loop(from, block))
    }

    pub fn is_join(&self, block: usize) -> bool {
        self.forward_predecessors(block).nth(1).is_some()
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.innermost_loops[block] == Some(block)
    }

    /// From the innermost outwards.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.innermost_loops[block], |&inner| self.parent_loops[inner])
    }

    pub fn is_in_loop(&self, block: usize, header: usize) -> bool {
        self.loops_around(block).any(|around| around == header)
    }

    /// The blocks that run once in each iteration of a loop that goes round by its last latch.
    pub fn spine(&self, header: usize) -> impl Iterator<Item = usize> {
        let above = self.predecessors[header].last().into_iter().flat_map(|&latch| self.dominators(latch));
        above
            .take_while(move |&block| self.is_in_loop(block, header))
            .filter(move |&block| self.innermost_loops[block] == Some(header))
    }

    /// From the block itself up to the entry.
    fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(block), |&block| self.immediate_dominators[block])
    }

    fn loops_left(&self, from: usize, to: usize) -> impl Iterator<Item = usize> {
        self.loops_around(from).take_while(move |&header| !self.is_in_loop(to, header))
    }

    /// How often each block runs if the graph is entered `calls` times.
    pub fn frequencies(&self, calls: f64, model: &impl BranchModel) -> Vec<f64> {
        let zeros = || vec![0.0; self.successors.len()];
        let (mut arrivals, mut entries, mut frequencies, mut exit_weights) = (zeros(), zeros(), zeros(), zeros());
        let exit_weight = |from, to| model.exit_weight(from, to).max(f64::EPSILON);
        for (from, to) in self.order.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (from, to))) {
            self.loops_left(from, to).for_each(|header| exit_weights[header] += exit_weight(from, to));
        }
        arrivals[0] = calls;
        for &block in &self.order {
            // Lanes that diverged meet again, so a block is entered no more often than its dominator runs.
            let ceiling = self.immediate_dominators[block].map_or(f64::INFINITY, |above| {
                self.loops_left(above, block).last().map_or(frequencies[above], |header| entries[header])
            });
            entries[block] = f64::min(arrivals[block], ceiling);
            let frequency =
                if self.is_header(block) { model.iterations(block, entries[block]) } else { entries[block] };
            frequencies[block] = frequency;

            let successors = &self.successors[block];
            let exit_flow = |&to: &usize| {
                let through = |header: usize| entries[header] * exit_weight(block, to) / exit_weights[header];
                self.loops_left(block, to).map(through).reduce(f64::min)
            };
            let exits: SmallVec<[_; 2]> = successors.iter().map(exit_flow).collect();
            let staying = (frequency - exits.iter().flatten().sum::<f64>()).max(0.0);
            let probabilities = match exits.iter().filter(|exit| exit.is_none()).count() {
                0 | 1 => smallvec![1.0; successors.len()],
                _ => model.probabilities(block, frequency),
            };
            for ((&to, exit), probability) in successors.iter().zip(exits).zip(probabilities) {
                arrivals[to] += exit.unwrap_or(staying * probability);
            }
        }
        frequencies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every loop makes ten trips, and lanes go both ways at every other branch.
    struct Divergent;

    impl BranchModel for Divergent {
        fn probabilities(&self, _: usize, _: f64) -> Probabilities {
            smallvec![1.0, 1.0]
        }

        fn iterations(&self, _: usize, entries: f64) -> f64 {
            10.0 * entries
        }

        fn exit_weight(&self, _: usize, _: usize) -> f64 {
            1.0
        }
    }

    fn frequencies(successors: &[&[usize]]) -> Vec<f64> {
        FlowGraph::new(successors.iter().map(|&all| all.into()).collect()).frequencies(1.0, &Divergent)
    }

    #[test]
    fn lanes_that_diverge_meet_again() {
        assert_eq!(frequencies(&[&[1, 2], &[3], &[3], &[], &[3]]), [1.0, 1.0, 1.0, 1.0, 0.0]);
    }

    #[test]
    fn nested_loops_multiply_and_are_left_as_often_as_they_are_entered() {
        assert_eq!(frequencies(&[&[1], &[2], &[2, 3], &[1, 4], &[]]), [1.0, 10.0, 100.0, 10.0, 1.0]);
        assert_eq!(frequencies(&[&[1], &[2, 3], &[1, 4], &[], &[]]), [1.0, 10.0, 9.5, 0.5, 0.5]);
    }
}
