//! Goes through the facts of a sweep again, without evaluating any instruction but to bound a loop anew.

use super::Facts;
use super::facts::ValueFacts;
use crate::ir::{BlockId, Graph, ValueId, with_room};

pub struct Record {
    /// Each value's facts where it is defined.
    defined: Vec<ValueFacts>,
    /// What the merges of loops got from outside, in the order of the sweep.
    arrivals: Vec<(ValueId, ValueFacts)>,
}

impl Facts<'_> {
    /// The heads of the loops with variables, in the order of the sweep.
    pub fn loop_heads(&self, graph: &Graph) -> Vec<BlockId> {
        let mut heads: Vec<_> = self.arrivals.iter().map(|&(merge, _)| graph.chains[merge].block).collect();
        heads.dedup();
        heads
    }

    /// Goes back to the start of the function.
    pub fn rewind(&mut self, graph: &Graph) -> Record {
        self.restore(0);
        self.scopes.clear();
        let defined = std::mem::replace(&mut self.values, with_room(graph.chains.value_count(), []));
        self.grow(graph);
        Record { defined, arrivals: std::mem::take(&mut self.arrivals) }
    }

    /// Goes to the start of a block that the sweep entered. All that dominate it must have been replayed.
    pub fn reenter(&mut self, graph: &Graph, block: BlockId, record: &Record) {
        self.assume_entry(graph, block);
        self.recall(graph.chains.merges(block), record);
    }

    /// Whether the variables of the loop just entered get the bounds that they had.
    pub fn bounds_hold(&mut self, graph: &Graph, head: BlockId, record: &Record) -> bool {
        let block = |&(merge, _): &(ValueId, _)| graph.chains[merge].block;
        let first = record.arrivals.partition_point(|arrival| graph.cfg.rank(block(arrival)) < graph.cfg.rank(head));
        for &(merge, facts) in record.arrivals[first..].iter().take_while(|arrival| block(arrival) == head) {
            self.values[merge.index()] = facts;
        }
        self.bound_loop_variables(graph, head);
        self.arrivals.drain(..).all(|(merge, _)| self.values[merge.index()] == record.defined[merge.index()])
    }

    /// Goes to the end of the block just entered.
    pub fn replay(&mut self, graph: &Graph, block: BlockId, record: &Record) {
        graph.cfg.instructions(block).for_each(|id| self.recall(graph.destinations(id), record));
    }

    #[inline(always)]
    fn recall(&mut self, values: &[ValueId], record: &Record) {
        values.iter().for_each(|value| self.values[value.index()] = record.defined[value.index()]);
    }
}
