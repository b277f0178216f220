//! One round: visits each instruction in dominator order, rewrites it while a rule matches, and notes its facts.

use rustc_hash::FxHashMap;

use super::catalog::{Action, Forms};
use super::matcher::Neighbours;
use super::{Event, MAX_REWRITES};
use crate::analysis::{Contraction, Demand, Facts, Known};
use crate::edit::RuleId;
use crate::ir::{BlockId, Definition, Function, Graph, InstructionId, Operand, OperandKind, ValueId, Valued};
use crate::isa::Opcode;
use crate::rules::Shape;
use crate::syntax::Place;

/// How many instructions on constants are looked through to tell that ptxas sees a constant.
const LITERAL_DEPTH: u32 = 3;

/// One statement has used up its rewrites.
pub struct Endless;

/// An operand of a matched instruction.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub operand: Operand,
    pub value: ValueId,
    /// An instruction just before which the operand's register is visible and holds the value.
    pub reader: InstructionId,
}

impl Input {
    pub const fn constant(bits: u64, width: u32) -> Self {
        let operand = Operand {
            kind: OperandKind::Constant,
            bits,
            width: width as u8,
            position: 0,
            place: Place::Alone,
            is_negated: false,
        };
        Self { operand, value: ValueId::NONE, reader: InstructionId(0) }
    }
}

pub struct Sweep<'s, 'f, 'a, 'c> {
    pub graph: Graph<'f, 'a>,
    pub forms: &'s mut Forms<'c>,
    pub facts: Facts,
    pub demand: Demand,
    pub contraction: Contraction,
    pub neighbours: Neighbours,
    pub block: BlockId,
    /// For each register, the value that it last held, and the block in which it did.
    pub held: Vec<(BlockId, ValueId)>,
    /// The copies that save a value as an instruction reads it.
    pub saved: FxHashMap<(InstructionId, ValueId), Valued>,
    events: &'s mut Vec<Event>,
    rewrites_left: usize,
}

pub fn sweep(function: &mut Function, forms: &mut Forms, events: &mut Vec<Event>) -> Result<(), Endless> {
    let (count, event_count) = (function.instruction_count(), events.len());
    let graph = Graph::new(function);
    let mut sweep = Sweep {
        facts: Facts::new(&graph),
        demand: Demand::new(&graph),
        contraction: Contraction::new(&graph),
        neighbours: Neighbours::default(),
        block: BlockId::ENTRY,

        held: vec![(BlockId::ENTRY, ValueId::NONE); graph.function.registers.len()],
        saved: FxHashMap::default(),
        rewrites_left: 0,
        graph,
        forms,
        events,
    };

    for rank in 0..sweep.graph.cfg.order().len() {
        let block = sweep.graph.cfg.order()[rank];
        sweep.block = block;
        if sweep.facts.enter(&sweep.graph, block) {
            for id in sweep.graph.cfg.instructions(block) {
                sweep.rewrites_left = MAX_REWRITES;
                sweep.visit(id)?;
            }
            sweep.facts.leave(&sweep.graph, block);
        }
    }
    if sweep.events.len() > event_count {
        sweep.graph.finish(count);
    }
    Ok(())
}

impl Sweep<'_, '_, '_, '_> {
    #[inline]
    pub fn visit(&mut self, id: InstructionId) -> Result<(), Endless> {
        if self.graph.is_removed(id) {
            return Ok(());
        }
        self.note_held(self.graph[id].reads());
        self.facts.define(&self.graph, id);
        while self.rewrite(id)? {
            self.facts.define(&self.graph, id);
        }
        self.note_held(self.graph[id].destinations());
        Ok(())
    }

    #[inline]
    fn note_held(&mut self, operands: std::ops::Range<usize>) {
        for index in operands {
            if let Some(held) =
                self.graph.function.operands[index].register().and_then(|register| self.held.get_mut(register.index()))
            {
                *held = (self.block, self.graph.chains.operand_values[index]);
            }
        }
    }

    /// Applies the first rule that matches, and returns whether one did.
    #[inline]
    fn rewrite(&mut self, root: InstructionId) -> Result<bool, Endless> {
        let instruction = self.graph[root];
        let entry = self.forms.get(instruction.form);
        if entry.candidates.is_empty() || instruction.is_irregular {
            return Ok(false);
        }
        let candidates = entry.candidates.clone();
        if self.contraction.is_locked(&self.graph, root) {
            return Ok(false);
        }
        let feeders = self.feeders(root);
        for candidate in candidates.iter() {
            if candidate.feeder & !feeders != 0 || candidate.is_tidying && !self.is_near_new(root) {
                continue;
            }
            let has_fired = match &candidate.action {
                Action::Pass(pass) => (pass.run)(self, root, candidate.rule)?,
                Action::Match { instance, matcher, .. } => {
                    let matcher = self.forms.catalog.matcher(candidate.rule, *instance, matcher);
                    matcher.try_at(self, root, candidate.rule)?
                }
            };
            if has_fired {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The shape bits of the instructions that the root reads from.
    #[inline]
    fn feeders(&mut self, root: InstructionId) -> u64 {
        let mut bits = 0;
        for &source in self.graph.sources(root) {
            if let Definition::Instruction(id) = self.graph.chains[self.graph.origin(source)].definition {
                bits |= self.forms.get(self.graph[id].form).bit
                    | self.widened_bf16(id).map_or(0, |_| Shape::WIDEN_BF16.bit());
            }
        }
        bits
    }

    #[inline]
    pub fn input(&self, reader: InstructionId, index: usize) -> Input {
        Input { operand: self.graph.function.sources(reader)[index], value: self.graph.sources(reader)[index], reader }
    }

    #[inline]
    pub fn known(&self, input: &Input) -> Known {
        self.facts.of_operand(&self.graph, &input.operand, input.value)
    }

    /// Whether ptxas too sees a constant here.
    pub fn is_literal(&self, input: &Input) -> bool {
        self.is_literal_within(input, LITERAL_DEPTH)
    }

    pub fn has_literal_sources(&self, id: InstructionId) -> bool {
        self.has_literal_sources_within(id, LITERAL_DEPTH)
    }

    fn is_literal_within(&self, input: &Input, depth: u32) -> bool {
        let producer = || self.graph.producer(self.graph.origin(input.value)).filter(|_| depth > 0);
        input.operand.kind == OperandKind::Constant
            || producer().is_some_and(|id| self.has_literal_sources_within(id, depth - 1))
    }

    fn has_literal_sources_within(&self, id: InstructionId, depth: u32) -> bool {
        (0..self.graph.sources(id).len()).all(|index| self.is_literal_within(&self.input(id, index), depth))
    }

    /// Whether a rule made the instruction, or one that it reads from.
    pub fn is_near_new(&self, id: InstructionId) -> bool {
        let is_new = |&value: &ValueId| matches!(self.graph.chains[value].definition, Definition::Instruction(id) if self.graph[id].is_new);
        self.graph[id].is_new || self.graph.sources(id).iter().any(is_new)
    }

    /// The half that `mov.b32 d, {0, h}` widens as a bf16.
    pub fn widened_bf16(&self, id: InstructionId) -> Option<Input> {
        let [Operand { kind: OperandKind::Constant, bits: 0, width: 16, .. }, _] = self.graph.function.sources(id)
        else {
            return None;
        };
        (self.graph[id].form.opcode == Opcode::Mov && self.graph.destinations(id).len() == 1).then(|| self.input(id, 1))
    }

    /// The instruction that computes a value, if a rule at `root` may look into it.
    #[inline]
    pub fn producer(&self, value: ValueId, root: InstructionId) -> Option<InstructionId> {
        let graph = &self.graph;
        let Definition::Instruction(id) = graph.chains[value].definition else { return None };
        let guard = |id| graph.guard(id).zip(graph.function.guard(id).map(|operand| operand.is_negated));
        // Under the root's own guard, a producer has run whenever the root does.
        let has_run = !graph[id].is_guarded || guard(id) == guard(root);
        (has_run && !graph[id].is_irregular && !graph.is_volatile(id) && !self.contraction.is_locked(graph, id))
            .then_some(id)
    }

    /// Notes that a rule fires at `root`.
    pub fn fire(&mut self, root: InstructionId, rule: RuleId) -> Result<(), Endless> {
        self.events.push(Event { span: self.graph[root].span, rule, has_fired: true });
        self.rewrites_left = self.rewrites_left.checked_sub(1).ok_or(Endless)?;
        Ok(())
    }

    /// Notes that a rule that fires elsewhere changes the statement of `id`.
    pub fn touch(&mut self, id: InstructionId, rule: RuleId) {
        self.events.push(Event { span: self.graph[id].span, rule, has_fired: false });
    }

    /// Takes one use from each value, and removes what dies.
    pub fn release(&mut self, values: &mut Vec<ValueId>, consumed: &[InstructionId], rule: RuleId) {
        self.graph.release(values, consumed, |removed| {
            self.events.push(Event { span: removed.span, rule, has_fired: false })
        });
    }
}
