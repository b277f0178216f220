//! Goes through the facts of a sweep again, without evaluating any instruction outside the bounds of loops.

use super::Facts;
use super::facts::ValueFacts;
use crate::ir::{BlockId, Graph, ValueId};

pub struct Record {
    /// Each value's facts where it is defined.
    defined: Vec<ValueFacts>,
    /// What the merges of the loops that are still to come get from outside, the next one last.
    arrivals: Vec<(ValueId, ValueFacts)>,
}

impl Facts<'_> {
    pub fn has_loop_variables(&self) -> bool {
        !self.arrivals.is_empty()
    }

    /// Goes back to the start of the function.
    pub fn rewind(&mut self, graph: &Graph) -> Record {
        self.restore(0);
        self.scopes.clear();
        let mut record = Record {
            defined: std::mem::replace(&mut self.values, Vec::with_capacity(graph.chains.value_count())),
            arrivals: std::mem::take(&mut self.arrivals),
        };
        record.arrivals.reverse();
        self.grow(graph);
        record
    }

    /// Takes the facts to the end of the next block. Returns whether its merges came out as they did before.
    pub fn replay(&mut self, graph: &Graph, block: BlockId, record: &mut Record) -> bool {
        let (Record { defined, arrivals }, merges) = (record, graph.chains.merges(block));
        merges.iter().for_each(|merge| self.values[merge.index()] = defined[merge.index()]);
        while let Some((merge, facts)) = arrivals.pop_if(|(merge, _)| graph.chains[*merge].block == block) {
            self.values[merge.index()] = facts;
        }
        if self.enter(graph, block) {
            for id in graph.cfg.instructions(block) {
                graph.destinations(id).iter().for_each(|value| self.values[value.index()] = defined[value.index()]);
            }
        }
        merges
            .iter()
            .all(|&merge| self.values[merge.index()] == defined[merge.index()] || graph.chains[merge].use_count == 0)
    }
}
