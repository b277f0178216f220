//! One round: visits each instruction in dominator order, rewrites it while a rule matches, and notes its facts.

use rustc_hash::FxHashMap;

use super::catalog::{Action, Candidate, Catalog, FormEntry};
use super::neighbours::Neighbours;
use super::passes::Shuffles;
use super::signs::Signs;
use super::{Event, MAX_REWRITES, Memory};
use crate::analysis::{Contraction, Demand, Facts, Known};
use crate::edit::RuleId;
use crate::ir::{BlockId, Definition, Function, Graph, InstructionId, Operand, OperandKind, Value, ValueId, Valued};
use crate::isa::Opcode;
use crate::rules::Shape;
use crate::syntax::Place;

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

#[derive(Clone, Copy, Default)]
struct Shown {
    own: Signs,
    /// What its producer's sources show in turn.
    behind: Signs,
}

pub struct Sweep<'s, 'f, 'a, 'c> {
    pub graph: Graph<'f, 'a>,
    pub catalog: &'c Catalog,
    pub facts: Facts<'s>,
    pub shuffles: &'s mut Shuffles,
    /// What each value shows to the instructions that read it.
    signs: Vec<Shown>,
    pub demand: Demand,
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
    events: &'s mut Vec<Event>,
    rewrites_left: usize,
}

pub fn sweep(
    function: &mut Function,
    catalog: &Catalog,
    memory: &mut Memory,
    events: &mut Vec<Event>,
) -> Result<(), Endless> {
    let (count, event_count) = (function.instruction_count(), events.len());
    let graph = Graph::new(function);
    let mut sweep = Sweep {
        facts: Facts::new(&graph, &mut memory.transfers),
        shuffles: &mut memory.shuffles,
        signs: first_signs(&graph),
        demand: Demand::new(&graph),
        contraction: Contraction::new(&graph),
        neighbours: Neighbours::default(),
        bindings: Vec::new(),
        block: BlockId::ENTRY,

        held: vec![(BlockId::ENTRY, ValueId::NONE); graph.function.registers.len()],
        saved: FxHashMap::default(),
        has_packed_sums: None,
        rewrites_left: 0,
        graph,
        catalog,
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

fn first_signs(graph: &Graph) -> Vec<Shown> {
    let shown = |value: &Value| Shown {
        own: Signs::REDEFINED.only_if(graph.chains.is_redefined(value.register)),
        ..Shown::default()
    };
    let mut signs: Vec<_> = graph.chains.values.iter().map(shown).collect();
    signs[ValueId::NONE.index()].own = Signs::CONSTANT_SOURCE;
    signs
}

impl<'c> Sweep<'_, '_, '_, 'c> {
    #[inline]
    pub fn visit(&mut self, id: InstructionId) -> Result<(), Endless> {
        if self.graph.is_removed(id) {
            return Ok(());
        }
        loop {
            let (entry, signs) = self.define(id);
            let has_redefined = signs.include(Signs::REDEFINED);
            if has_redefined {
                self.note_held(self.graph[id].sources());
            }
            if !self.rewrite(id, entry, signs)? {
                if has_redefined {
                    self.note_held(self.graph[id].destinations());
                }
                return Ok(());
            }
        }
    }

    /// Notes the facts and signs of an instruction's results, and returns the signs around it.
    #[inline(always)]
    pub fn define(&mut self, id: InstructionId) -> (&'c FormEntry, Signs) {
        let view = self.graph.view(id);
        let entry = self.catalog.get(view.instruction.form);
        self.facts.define(&self.graph, view);
        let is_new = Signs::NEW.only_if(view.instruction.is_new);
        let mut around = view.sources.iter().fold(is_new, |signs, source| {
            signs | self.signs[source.index()].own | Signs::CONSTANT_SOURCE.only_if(self.facts.is_constant(*source))
        });
        let mut shown = Shown { own: entry.signs, behind: around };
        if let (Opcode::Mov, &[result]) = (entry.shape.opcode, view.results) {
            if let source @ ValueId(1..) = self.graph.copied(result) {
                shown = self.signs[source.index()];
                shown.own = shown.own.without(Signs::NEW | Signs::REDEFINED);
            } else if view.sources.len() == 2 && self.widened_bf16(id).is_some() {
                shown.own = shown.own | Signs::fed_by(Shape::WIDEN_BF16);
            }
        }
        for &result in view.results.iter().filter(|&&result| result != ValueId::NONE) {
            let signs = &mut self.signs[result.index()];
            let is_redefined = signs.own & Signs::REDEFINED;
            *signs = Shown { own: shown.own | is_new | is_redefined, ..shown };
            around = around | is_redefined | Signs::CONSTANT_RESULT.only_if(self.facts.is_constant(result));
        }
        (entry, around)
    }

    #[inline]
    pub fn shows(&self, value: ValueId, signs: Signs) -> bool {
        self.signs[value.index()].own.include(signs)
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
    #[inline(always)]
    fn rewrite(&mut self, root: InstructionId, entry: &FormEntry, signs: Signs) -> Result<bool, Endless> {
        for &(_, index) in entry.entrants.iter().filter(|&&(needs, _)| signs.include(needs)) {
            if self.try_candidate(root, &self.catalog.candidates(entry.shape.opcode)[index], signs)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn try_candidate(&mut self, root: InstructionId, candidate: &Candidate, signs: Signs) -> Result<bool, Endless> {
        let is_open = || !self.graph[root].is_irregular && !self.contraction.is_locked(&self.graph, root);
        match &candidate.action {
            Action::Pass(pass) => Ok(is_open() && (pass.run)(self, root, candidate.rule)?),
            Action::Match { instance, matcher, .. } => {
                let matcher = self.catalog.matcher(candidate.rule, *instance, matcher);
                let behind = || {
                    self.graph
                        .sources(root)
                        .iter()
                        .fold(Signs::NONE, |all, source| all | self.signs[source.index()].behind)
                };
                Ok(signs.include(matcher.needs)
                    && (matcher.needs_behind == Signs::NONE || behind().include(matcher.needs_behind))
                    && matcher.is_available(self.graph.function.platform)
                    && is_open()
                    && matcher.try_at(self, root, candidate.rule)?)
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
