//! What a branch condition tells about the values that it was computed from.

use super::transfers::{KnownId, Narrowed};
use super::{Abstract, Facts, Known};
use crate::ir::{BlockId, Graph, ValueId, View};
use crate::isa::Opcode;
use crate::semantics::{Derived, mask};

/// How many producers back a condition is followed.
const DEPTH: u32 = 6;

impl Facts<'_> {
    /// Narrows facts to what holds along an edge, and returns whether the edge can be taken.
    pub(super) fn assume_edge(&mut self, graph: &Graph, from: BlockId, to: BlockId) -> bool {
        let condition = graph.edge_condition(from, to);
        condition.is_none_or(|(value, truth)| self.narrow(graph, value, KnownId::truth(truth), DEPTH).is_some())
    }

    /// `None` means that the value cannot be within `bound`.
    #[inline]
    fn narrow(&mut self, graph: &Graph, value: ValueId, bound: KnownId, depth: u32) -> Option<()> {
        let old = self.id_of(value);
        let new = self.sets.meet(old, bound)?;
        if new == old { Some(()) } else { self.narrow_to(graph, value, new, depth) }
    }

    /// As [`narrow`](Self::narrow), for a set that is within what is known of the value.
    fn narrow_to(&mut self, graph: &Graph, value: ValueId, new: KnownId, depth: u32) -> Option<()> {
        self.assume(value, new);
        let Some(producer) = graph.producer(value).filter(|_| depth > 0 && self.is_defined(value)) else {
            return Some(());
        };
        graph[producer].unrolled(
            #[inline(always)]
            |instruction| self.narrow_sources(graph, graph.view_of(instruction), value, new, depth - 1),
        )
    }

    #[inline(always)]
    fn narrow_sources(&mut self, graph: &Graph, view: View, value: ValueId, result: KnownId, depth: u32) -> Option<()> {
        match (view.results, view.sources) {
            ([_], [_] | [_, _]) => {
                let Some(transfer) = self.transfer(graph, view) else { return Some(()) };
                let narrowed = self.sets.narrow_sources(view.instruction.form, transfer, result);
                let start = self.mark();
                for (index, &source) in view.sources.iter().enumerate() {
                    match narrowed[index] {
                        _ if source == ValueId::NONE => {}
                        Narrowed::Same => {}
                        Narrowed::Empty => return None,
                        Narrowed::To(set) if view.read[index].is_negated => {
                            let bound = self.negated(set);
                            self.narrow(graph, source, bound, depth)?;
                        }
                        // Narrowing the first source may have told something of this one.
                        Narrowed::To(set) if self.mark() != start => self.narrow(graph, source, set, depth)?,
                        Narrowed::To(set) => self.narrow_to(graph, source, set, depth)?,
                    }
                }
                Some(())
            }
            (&[_, high], &[whole])
                if high == value && whole != ValueId::NONE && view.instruction.form.opcode == Opcode::Mov =>
            {
                let Known { unsigned: (least, greatest), width: width @ ..=32, .. } = self.sets[result] else {
                    return Some(());
                };
                let bound =
                    self.sets.intern(Known::between(least << width, greatest << width | mask(width), 2 * width));
                self.narrow(graph, whole, bound, depth)
            }
            _ => Some(()),
        }
    }

    #[cold]
    fn negated(&mut self, set: KnownId) -> KnownId {
        self.sets.intern(Abstract.not(self.sets[set]))
    }
}
