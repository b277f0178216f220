//! Finds the conditions and masks that keep a pair apart, or choose a literal, and that ptxas might decide.

use super::foldability::copied_literal;
use super::{Contraction, MASKS, SEPARATES};
use crate::analysis::Facts;
use crate::ir::{BlockId, Graph, InstructionId, ValueId};
use crate::isa::{Effect, Opcode};
use crate::semantics::involves_floats;

impl Contraction {
    /// Whether edits have decided one that is not hidden. `facts` must be current.
    pub fn has_lost_separator(&self, graph: &Graph, facts: &mut Facts) -> bool {
        let is_lost = |&block: &BlockId| {
            let mut separators = graph.cfg.instructions(block).filter(|&id| self.is_separator(id)).peekable();
            separators.peek().is_some() && facts.can_run(block) && {
                facts.seek(graph, block);
                separators.any(|id| self.reads_constant(graph, facts, id))
            }
        };
        self.has_open_separators && !self.pins_all && graph.cfg.order().iter().any(is_lost)
    }

    /// Whether one in the source reads a constant that is no literal there. ptxas may find that early or late, which
    /// depends on unrelated code anywhere in the function.
    pub(super) fn has_decidable_separator(&self, graph: &Graph, facts: &mut Facts) -> bool {
        let mut separators_left = self.instructions.iter().filter(|&flags| flags & (SEPARATES | MASKS) != 0).count();
        if separators_left == 0 {
            return false;
        }
        facts.reset(graph);
        for &block in graph.cfg.order() {
            if facts.enter(graph, block) {
                facts.define_phis(graph, block, |_, _| {});
                for id in graph.cfg.instructions(block) {
                    if self.is_separator(id) {
                        let is_decided = self.reads_constant(graph, facts, id);
                        separators_left -= 1;
                        if is_decided || separators_left == 0 {
                            return is_decided;
                        }
                    }
                    // Nothing is ever known of the bits that float arithmetic gives.
                    let form = graph[id].form;
                    if !involves_floats(form) || form.opcode == Opcode::Cvt || form.effect != Effect::Pure {
                        graph[id].unrolled(
                            #[inline(always)]
                            |instruction| facts.define(graph, graph.view_of(instruction)),
                        );
                    }
                }
            }
            facts.leave(graph, block);
        }
        false
    }

    fn is_separator(&self, id: InstructionId) -> bool {
        self.instructions[id.index()] & (SEPARATES | MASKS) != 0
    }

    fn reads_constant(&self, graph: &Graph, facts: &Facts, id: InstructionId) -> bool {
        let is_mask = self.instructions[id.index()] & MASKS != 0;
        !graph[id].is_new() && graph.reads(id).iter().any(|&read| is_decided(graph, facts, read, is_mask))
    }
}

fn is_decided(graph: &Graph, facts: &Facts, read: ValueId, is_mask: bool) -> bool {
    let is_move = |id: InstructionId| graph[id].form.opcode == Opcode::Mov && graph.sources(id) == [ValueId::NONE];
    let is_new = || graph.producer(graph.origin(read)).is_some_and(|id| graph[id].is_new());
    read != ValueId::NONE
        && facts.is_constant(read)
        && match graph.width(read) {
            1 => !graph.producer(read).is_some_and(is_move) || is_new(),
            _ => is_mask && (copied_literal(graph, read).is_none() || is_new()),
        }
}
