//! A function with its analyses, as rules and passes see it.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::features::{FeatureTable, Features};
use super::use_queries::UseQueries;
use crate::Error;
use crate::analysis::{Contraction, Demanded, Facts, Invariants, Known, Transfers, may_be_packed_wrongly};
use crate::ir::{BlockId, Commit, Definition, Editor, InstructionId, Operand, ValueId, Valued};
use crate::isa::{Form, Opcode, Type};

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
        Self { operand: Operand::constant(bits, width), value: ValueId::NONE, reader: InstructionId(0) }
    }
}

pub struct Context<'a, 't> {
    pub graph: Editor<'a>,
    /// What holds in `block`.
    pub facts: Facts<'t>,
    pub block: BlockId,
    pub contraction: Contraction,
    /// Those of the source.
    invariants: Invariants,
    pub uses: UseQueries,
    pub(super) features: FeatureTable,
    has_packed_sums: OnceCell<bool>,
    /// The error for the first rule that matched and then failed its trial.
    pub false_rule: Option<Error>,
    /// The copies that save a value as an instruction reads it, each with the block that asked for it.
    pub(super) saved: FxHashMap<(InstructionId, ValueId), (BlockId, Valued)>,
}

impl<'a, 't> Context<'a, 't> {
    /// The other analyses than `contraction` are empty until the engine [runs](super::run).
    pub fn new(graph: Editor<'a>, transfers: &'t mut Transfers) -> Self {
        let mut facts = Facts::new(transfers);
        let contraction = Contraction::with_facts(&graph, &mut facts);
        let (uses, features, has_packed_sums, saved) = Default::default();
        Self {
            graph,
            facts,
            block: BlockId::ENTRY,
            invariants: contraction.invariants(),
            contraction,
            uses,
            features,
            has_packed_sums,
            false_rule: None,
            saved,
        }
    }

    /// Ends a batch of edits, and analyses the contractions again. Returns whether the other analyses still hold.
    pub fn commit(&mut self) -> bool {
        self.saved.clear();
        let commit = self.graph.commit();
        let contraction = self.contraction.after_edits(&self.graph);
        let earlier = std::mem::replace(&mut self.contraction, contraction);
        commit == Commit::InPlace && earlier.locks_the_same(&self.contraction)
    }

    /// Whether the edits have left ptxas the same choices and lead it into no known bug, as far as shows only afterwards.
    pub fn compiles_the_same(&mut self) -> bool {
        self.graph.changes().is_empty()
            || self.contraction.keeps(&self.invariants)
                && !self.contraction.protects_new_code(&self.graph)
                && !self.contraction.has_lost_separator(&self.graph, &mut self.facts)
                && !may_be_packed_wrongly(&self.graph)
    }

    /// Moves `facts` to the block of an instruction, and returns whether that can run.
    pub fn seek(&mut self, id: InstructionId) -> bool {
        let block = self.graph.cfg.block_of(id);
        let can_run = self.facts.can_run(block);
        if can_run {
            self.block = block;
            self.facts.seek(&self.graph, block);
        }
        can_run
    }

    #[inline]
    pub fn input(&self, reader: InstructionId, index: usize) -> Input {
        Input { operand: self.graph.function.sources(reader)[index], value: self.graph.sources(reader)[index], reader }
    }

    #[inline]
    pub fn known(&self, input: &Input) -> Known {
        self.facts.of_operand(&self.graph, &input.operand, input.value)
    }

    #[inline]
    pub fn is_used_once(&self, value: ValueId) -> bool {
        self.uses.is_used_once(&self.graph, value)
    }

    #[inline]
    pub fn demanded(&self, value: ValueId) -> Demanded {
        self.uses.demanded(&self.graph, value)
    }

    /// Whether a rule made the instruction, or one that it reads from.
    pub fn is_near_new(&self, id: InstructionId) -> bool {
        self.graph[id].is_new() || self.graph.sources(id).iter().any(|&value| self.features.has(value, Features::NEW))
    }

    /// The instruction that computes a value, if a rule at `root` may look into it.
    #[inline]
    pub fn producer(&self, value: ValueId, root: InstructionId) -> Option<InstructionId> {
        let Definition::Instruction(id) = self.graph.chains[value].definition else { return None };
        (self.features.has(value, Features::OPEN) && self.has_run(id, root)).then_some(id)
    }

    /// The [producer](Self::producer), if it is a copy or only moves bits.
    #[inline(always)]
    pub fn traceable_producer(&self, value: ValueId, root: InstructionId) -> Option<InstructionId> {
        self.features.has(value, Features::TRACEABLE).then(|| self.producer(value, root))?
    }

    /// Under the root's own guard, a producer has run whenever the root does.
    #[inline]
    pub fn has_run(&self, producer: InstructionId, root: InstructionId) -> bool {
        let graph = &self.graph;
        !graph[producer].is_guarded || graph.guard_condition(producer) == graph.guard_condition(root)
    }

    /// Whether a rule may look into an instruction, which may be ahead of the cursor.
    pub fn is_open(&self, id: InstructionId) -> bool {
        let view = self.graph.view(id);
        let is_closed = |&value: &ValueId| self.features.is_closed(value);
        !view.instruction.is_irregular && !view.sources.iter().chain(view.results).any(is_closed)
    }

    /// Whether the source adds or subtracts f32x2.
    pub fn has_packed_sums(&self) -> bool {
        let is_packed_sum =
            |form: &Form| matches!(form.opcode, Opcode::Add | Opcode::Sub) && form.types.contains(&Type::F32x2);
        let mut instructions = self.graph.function.instructions();
        *self.has_packed_sums.get_or_init(|| instructions.any(|(_, one)| is_packed_sum(one.form) && !one.is_new()))
    }

    /// A value for a new instruction to write. It stands with ptxas as `like` does.
    pub fn new_value(&mut self, operand: Operand, like: ValueId) -> Valued {
        let (operand, value) = self.graph.new_value(operand);
        self.facts.grow(&self.graph);
        self.features.grow(&self.graph);
        self.contraction.inherit(value, like);
        (operand, value)
    }
}
