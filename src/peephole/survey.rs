//! What is done for every instruction: its facts and signs are noted, and the rules narrowed down to those worth a try.

use super::gates::Candidates;
use super::passes::keeps_bits_apart;
use super::signs::Signs;
use super::sweep::Sweep;
use crate::analysis::{Contraction, TransferId};
use crate::ir::{Graph, Instruction, InstructionId, Value, ValueId, with_room};
use crate::isa::{Opcode, Shape};

/// What a value shows to the instructions that read it.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    own: Signs,
    /// What its producer's sources show in turn.
    pub behind: Signs,
}

#[derive(Clone, Copy)]
pub struct Survey {
    pub signs: Signs,
    pub transfer: TransferId,
    pub candidates: Candidates,
}

pub fn first_signs(graph: &Graph, contraction: &Contraction) -> Vec<Shown> {
    let by_register = |value: &Value| {
        Signs::REDEFINED.only_if(graph.chains.is_redefined(value.register))
            | Signs::VOLATILE.only_if(graph.is_volatile_register(value.register))
    };
    let shown = |value| Shown { own: by_register(value), ..Shown::default() };
    let mut signs = with_room(graph.chains.value_count(), graph.chains.values.iter().map(shown));
    for value in contraction.locked() {
        signs[value.index()].own = signs[value.index()].own | Signs::LOCKED;
    }
    signs[ValueId::NONE.index()].own = Signs::CONSTANT_SOURCE;
    signs
}

impl Sweep<'_, '_, '_, '_> {
    /// Notes the facts and signs of an instruction's results.
    #[inline(never)]
    pub fn define(&mut self, id: InstructionId) -> Survey {
        self.graph[id].unrolled(
            #[inline(always)]
            |instruction| self.survey(id, instruction),
        )
    }

    #[inline(always)]
    fn survey(&mut self, id: InstructionId, instruction: &Instruction) -> Survey {
        let view = self.graph.view_of(instruction);
        let entry = self.catalog.get(instruction.form);
        let transfer = self.facts.define(&self.graph, view);
        let is_new = Signs::NEW.only_if(instruction.is_new);
        let mut around = is_new;
        for &source in view.sources {
            around = around | self.signs[source.index()].own;
            around = around | Signs::CONSTANT_SOURCE.only_if(self.facts.is_constant(source));
        }
        let mut shown = Shown { own: entry.signs, behind: around };
        for &result in view.results.iter().filter(|&&result| result != ValueId::NONE) {
            around = around | self.signs[result.index()].own & Signs::LASTING;
            around = around | Signs::CONSTANT_RESULT.only_if(self.facts.is_constant(result));
        }

        let is_open = !instruction.is_irregular && around & (Signs::LOCKED | Signs::VOLATILE) == Signs::NONE;
        let is_move = instruction.form.opcode == Opcode::Mov && view.results.len() == 1;
        let copied = if is_move { self.graph.copied(view.results[0]) } else { ValueId::NONE };
        if copied != ValueId::NONE {
            shown = self.signs[copied.index()];
            shown.own = shown.own.without(Signs::NEW | Signs::LASTING | Signs::OPEN | Signs::TRACEABLE);
            shown.own = shown.own | Signs::TRACEABLE.only_if(is_open);
        } else if entry.moves_bits && !instruction.is_irregular && keeps_bits_apart(&self.facts, view) {
            around = around | Signs::MOVES_BITS;
            shown.own = shown.own | (Signs::MOVED_BITS | Signs::TRACEABLE).only_if(is_open);
        }
        if is_move && view.sources.len() == 2 && self.widened_bf16(id).is_some() {
            shown.own = shown.own | Signs::fed_by(Shape::WIDEN_BF16.into());
        }
        shown.own = shown.own | is_new | Signs::OPEN.only_if(is_open);
        for &result in view.results.iter().filter(|&&result| result != ValueId::NONE) {
            let signs = &mut self.signs[result.index()];
            *signs = Shown { own: shown.own | signs.own & Signs::LASTING, ..shown };
        }
        let admitted = entry.gates.admit(around);
        Survey {
            signs: around,
            transfer,
            candidates: if admitted == 0 { 0 } else { admitted & !self.refuted.at(transfer) },
        }
    }

    /// Whether a rule may look into an instruction. Unlike [`Signs::OPEN`], this also knows those ahead of the sweep.
    pub fn is_open(&self, id: InstructionId) -> bool {
        let view = self.graph.view(id);
        let is_closed = |&value: &ValueId| self.shows(value, Signs::LOCKED) || self.shows(value, Signs::VOLATILE);
        !view.instruction.is_irregular && !view.sources.iter().chain(view.results).any(is_closed)
    }

    #[inline]
    pub fn shows(&self, value: ValueId, signs: Signs) -> bool {
        self.signs[value.index()].own.include(signs)
    }
}
