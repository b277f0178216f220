//! One round: visits each instruction in dominator order, rewrites it while a rule matches, and notes its facts.

use rustc_hash::FxHashMap;

use super::catalog::{Action, Candidate, Catalog};
use super::gates::{bit_of, members};
use super::matcher::Outcome;
use super::memo::{Memo, Refuted};
use super::neighbours::Neighbours;
use super::outlook::{Answer, Outlook};
use super::passes::Shuffles;
use super::review::Doubt;
use super::signs::Signs;
use super::survey::{Shown, Survey, first_signs};
use super::{Event, MAX_REWRITES};
use crate::analysis::{Contraction, Facts, Known};
use crate::edit::RuleId;
use crate::ir::{
    BlockId, Definition, Function, Graph, InstructionId, Operand, OperandKind, ValueId, Valued, filled, with_room,
};
use crate::isa::Opcode;
use crate::syntax::Place;

/// A rule has matched that may not fire: its statement has used up its rewrites, or this is a review.
pub struct Halted;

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
    pub catalog: &'c Catalog,
    pub facts: Facts<'s>,
    pub shuffles: &'s mut Shuffles,
    /// What each value shows to the instructions that read it.
    pub signs: Vec<Shown>,
    pub refuted: &'s mut Refuted,
    pub outlook: Outlook,
    pub doubts: Vec<Doubt>,
    /// The ranks of the blocks in which a rule fired.
    pub changed_ranks: Vec<u32>,
    pub contraction: Contraction,
    pub neighbours: Neighbours,
    /// The bindings of the last match that was tried, kept for their buffer.
    pub bindings: Vec<Input>,
    pub block: BlockId,
    /// For each register, the value that it last held, and the block in which it did.
    pub held: Vec<(BlockId, ValueId)>,
    /// The copies that save a value as an instruction reads it.
    pub saved: FxHashMap<(InstructionId, ValueId), (BlockId, Valued)>,
    /// Whether the source adds f32x2, once that has been asked.
    pub has_packed_sums: Option<bool>,
    pub events: &'s mut Vec<Event>,
    rewrites_left: usize,
    /// A review stops short of any rewrite, so it may suppose that each register holds what a rule needs.
    pub is_reviewing: bool,
}

impl<'s, 'f, 'a, 'c> Sweep<'s, 'f, 'a, 'c> {
    pub fn new(
        function: &'f mut Function<'a>,
        catalog: &'c Catalog,
        memo: &'s mut Memo,
        events: &'s mut Vec<Event>,
    ) -> Self {
        memo.prepare(catalog, function.platform);
        let graph = Graph::new(function);
        let contraction = Contraction::new(&graph);
        Self {
            facts: Facts::new(&graph, &mut memo.transfers),
            shuffles: &mut memo.shuffles,
            signs: first_signs(&graph, &contraction),
            refuted: &mut memo.refuted,
            outlook: Outlook::new(&graph),
            doubts: with_room(graph.function.instruction_count() / 4, []),
            changed_ranks: Vec::new(),
            contraction,
            neighbours: Neighbours::default(),
            bindings: Vec::new(),
            block: BlockId::ENTRY,
            held: filled((BlockId::ENTRY, ValueId::NONE), graph.function.registers.len()),
            saved: FxHashMap::default(),
            has_packed_sums: None,
            rewrites_left: 0,
            is_reviewing: false,
            graph,
            catalog,
            events,
        }
    }

    pub fn run(&mut self) -> Result<(), Halted> {
        for rank in 0..self.graph.cfg.order().len() {
            self.block = self.graph.cfg.order()[rank];
            if self.facts.enter(&self.graph, self.block) {
                let event_count = self.events.len();
                for id in self.graph.cfg.instructions(self.block) {
                    self.rewrites_left = MAX_REWRITES;
                    self.visit(id)?;
                }
                self.changed_ranks.extend((self.events.len() > event_count).then_some(rank as u32));
                self.facts.leave(&self.graph, self.block);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn visit(&mut self, id: InstructionId) -> Result<(), Halted> {
        if self.graph.is_removed(id) {
            return Ok(());
        }
        loop {
            let survey = self.define(id);
            let has_redefined = survey.signs.include(Signs::REDEFINED);
            if has_redefined {
                self.note_held(self.graph[id].sources());
            }
            if survey.candidates == 0 || !self.rewrite(id, survey)? {
                if has_redefined {
                    self.note_held(self.graph[id].destinations());
                }
                return Ok(());
            }
        }
    }

    /// Makes room for the values that rewriting has added.
    pub fn grow(&mut self) {
        self.facts.grow(&self.graph);
        self.signs.resize(self.graph.chains.value_count(), Shown::default());
    }

    fn note_held(&mut self, operands: std::ops::Range<usize>) {
        for &value in &self.graph.chains.operand_values[operands] {
            if let Some(held) =
                self.held.get_mut(self.graph.chains[value].register.index()).filter(|_| value != ValueId::NONE)
            {
                *held = (self.block, value);
            }
        }
    }

    /// Applies the first rule that matches, and returns whether one did.
    #[inline(never)]
    pub fn rewrite(&mut self, root: InstructionId, survey: Survey) -> Result<bool, Halted> {
        let Survey { signs, transfer, candidates } = survey;
        if self.graph[root].is_irregular || signs.include(Signs::LOCKED) {
            return Ok(false);
        }
        let first_answer = self.outlook.answers().len();
        let sources = self.graph.sources(root).iter();
        let behind = sources.fold(Signs::NONE, |all, source| all | self.signs[source.index()].behind);
        let all = &self.catalog.get(self.graph[root].form).candidates;
        for index in members(candidates, all.len()) {
            let candidate = &all[index];
            if behind.include(candidate.needs_behind) && signs.include(candidate.needs) {
                match self.try_candidate(root, candidate)? {
                    Outcome::Rewritten => return Ok(true),
                    Outcome::Refuted => self.refuted.add(transfer, bit_of(index)),
                    Outcome::Failed => {}
                }
            }
        }
        let answers = first_answer..self.outlook.answers().len();
        if !answers.is_empty() {
            match self.graph.destinations(root).iter().find(|&&result| result != ValueId::NONE) {
                Some(&result) => self.doubts.push(Doubt { result, survey, answers }),
                None => self.outlook.needs_rehearsal.set(true),
            }
        }
        Ok(false)
    }

    fn try_candidate(&mut self, root: InstructionId, candidate: &Candidate) -> Result<Outcome, Halted> {
        if !self.contraction.may_rewrite(root) {
            self.outlook.note(Answer::Other);
            return Ok(Outcome::Failed);
        }
        match &candidate.action {
            Action::Pass(pass) => (pass.run)(self, root, candidate.rule).map(Outcome::from),
            Action::Match { instance, matcher } => {
                self.catalog.matcher(candidate.rule, *instance, matcher).try_at(self, root, candidate.rule)
            }
        }
    }

    #[inline]
    pub fn input(&self, reader: InstructionId, index: usize) -> Input {
        Input { operand: self.graph.function.sources(reader)[index], value: self.graph.sources(reader)[index], reader }
    }

    #[inline]
    pub fn known(&self, input: &Input) -> Known {
        self.facts.of_operand(&self.graph, &input.operand, input.value)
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
        (self.shows(value, Signs::OPEN) && self.has_run(id, root)).then_some(id)
    }

    /// Under the root's own guard, a producer has run whenever the root does.
    #[inline]
    pub fn has_run(&self, producer: InstructionId, root: InstructionId) -> bool {
        let graph = &self.graph;
        let guard = |id| graph.guard(id).zip(graph.function.guard(id).map(|operand| operand.is_negated));
        !graph[producer].is_guarded || guard(producer) == guard(root)
    }

    /// Notes that a rule fires at `root`.
    pub fn fire(&mut self, root: InstructionId, rule: RuleId) -> Result<(), Halted> {
        self.rewrites_left = self.rewrites_left.checked_sub(1).filter(|_| !self.is_reviewing).ok_or(Halted)?;
        self.events.push(Event { span: self.graph[root].span, rule, has_fired: true });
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
