//! Keeps the choices by which ptxas changes a float result: which `mul` and `add` it fuses, which approximate
//! instructions it folds or merges, and where it forgets NaNs.
//!
//! ptxas fuses an unrounded pair that it finds close enough, once it has inlined, unrolled, expanded and folded. So an
//! edit far from both instructions can change a result. Three kinds of protection follow:
//!
//! - A *locked* value is a product on its way to a sum, or the result of code that shapes the blocks between the two.
//!   The instructions that read or write it stay as they are.
//! - A *fragile* value keeps such code alive, or must not become a literal. It may be rewritten if it keeps its inputs.
//! - A *pinned* instruction may be part of a match, but not its root.
//!
//! `cuda::rounding` reads what ptxas did choose, and the tests hold this analysis against it.

mod callees;
mod dependents;
mod duplicates;
mod equalities;
mod foldability;
mod forms;
mod literals;
mod memory;
mod pairs;
mod ranges;
mod regions;
mod repetition;
mod screen;
mod selects;
mod separators;
mod shuffles;
mod slices;
mod squares;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::collections::BTreeSet;

use equalities::{EqualityTest, equality_tests};
use foldability::Foldability;
use forms::{ANY_FORMAT, F32, Formats, format, has_open_rounding, is_site, is_transparent, product_format};
pub use forms::{is_contractible, may_split_block};
use memory::{Memory, Private};
use pairs::own_formats;
use regions::Line;
use rustc_hash::FxHashSet;
use selects::is_float_select;
use slices::Level;

use super::{Facts, Transfers};
use crate::ir::{BlockId, Definition, Graph, InstructionId, User, ValueId, filled, gathered, with_room};
use crate::isa::{Effect, Form, Opcode, Type};

// Flags of a value. The bits below them are the formats of the unrounded sums that it may reach.
const LOCKED: u16 = 1 << 5;
/// A product whose only use is a sum.
const CLOSED: u16 = 1 << 6;
const FRAGILE: u16 = 1 << 7;
/// It depends on a locked value.
const DEPENDENT: u16 = 1 << 8;
/// One for each [`Level`].
const TRACED: u16 = 1 << 9;
const SENSITIVE: u16 = 1 << 10;
const GUARDED: u16 = 1 << 11;
/// It is one of two values that a dependent condition chooses between.
const DISTINCT: u16 = 1 << 12;
/// ptxas may know it, and compute a float operand from it.
const KEPT: u16 = 1 << 13;
/// Its range may decide what matters.
const RANGED: u16 = 1 << 14;
/// It may be what makes lanes differ in a shuffled product, or part before the shuffle, or what keeps a product
/// from being a square.
const VARYING: u16 = 1 << 15;

// Flags of an instruction.
/// It lies between a product and a sum.
const BETWEEN: u8 = 1;
const PINNED: u8 = 2;
const FROZEN: u8 = 4;
/// If ptxas folds its guard or its condition, a pair may fuse, or a float operand become a literal.
const SEPARATES: u8 = 8;
/// If ptxas folds any of its operands, another use of a product may die.
const MASKS: u8 = 16;

/// How many values a query looks through before it assumes the worst.
const SEARCH_BUDGET: u32 = 32;
/// How often one test for equality may lead to another before everything is pinned. Each round reads all of them.
const MAX_ROUNDS: usize = 8;

#[derive(Default)]
pub struct Contraction {
    /// Both are empty if the function has nothing that ptxas could fuse or fold.
    values: Vec<u16>,
    instructions: Vec<u8>,
    locked: Vec<ValueId>,
    /// Whether a callee's result must not become a literal, or a callee must go on using its arguments.
    pins_callees: bool,
    /// Whether every instruction is pinned.
    pins_all: bool,
    /// Whether some separators are not hidden, so that an edit may decide one.
    has_open_separators: bool,
    /// How many products ptxas will merge with another, where that decides what it fuses.
    duplicates: usize,
}

impl Contraction {
    pub fn new(graph: &Graph) -> Self {
        Self::with_facts(graph, &mut Facts::new(&mut Transfers::default()))
    }

    /// As [`new`](Self::new), for a caller that has `facts` to work in. It must reset them afterwards.
    pub fn with_facts(graph: &Graph, facts: &mut Facts) -> Self {
        let mut this = Self::propagate(graph);
        this.pins_all = this.pins_all || this.has_decidable_separator(graph, facts);
        this
    }

    /// The analysis of an edited function. Edits add nothing to protect where there was nothing. Only the source is
    /// searched for decidable separators, though an edit may make one.
    pub fn after_edits(&self, graph: &Graph) -> Self {
        let mut edited = if self.values.is_empty() { Self::default() } else { Self::propagate(graph) };
        edited.pins_all |= self.pins_all;
        edited
    }

    fn propagate(graph: &Graph) -> Self {
        let mut result = Self::default();
        let sites = graph.function.instructions().filter(|(_, it)| is_site(it.form) || is_float_select(it));
        let sites = gathered(graph.function.instruction_count() / 4, sites.map(|(id, _)| id));
        // A caller without floats still carries products and literals from one callee to another.
        let may_carry = graph.has_calls() && graph.function.callees_may_round;
        let may_round = may_carry || sites.iter().any(|&id| has_open_rounding(graph[id].form));
        // No other exact instruction starts a range that may hold a NaN.
        let may_bound = |form: &Form| matches!(form.opcode, Opcode::Abs | Opcode::Min);
        if !may_round && !sites.iter().any(|&id| may_bound(graph[id].form) || is_float_select(&graph[id])) {
            return result;
        }
        result.values = filled(0, graph.chains.value_count());
        result.instructions = filled(0, graph.function.instruction_count());
        let equality_tests = equality_tests(graph, &sites);
        let mut propagator = Propagator::new(graph, &equality_tests, result);
        if may_round {
            propagator.keep_roundings(&sites);
        }
        propagator.keep_nan_tests(&sites);
        propagator.keep_selects(&sites);
        propagator.finish()
    }

    /// What no edit may change: how many products ptxas will merge, and whether the function needs all protection.
    pub fn invariants(&self) -> (usize, bool) {
        (self.duplicates, self.pins_all)
    }

    /// An instruction that reads or writes one of these must stay as it is, with no rule looking into it.
    pub fn locked(&self) -> &[ValueId] {
        &self.locked
    }

    pub fn locks_the_same(&self, other: &Self) -> bool {
        self.locked.iter().chain(&other.locked).all(|&value| self.has(value, LOCKED) && other.has(value, LOCKED))
    }

    /// Whether an instruction may be the root of a rewrite.
    #[inline]
    pub fn may_rewrite(&self, id: InstructionId) -> bool {
        !self.pins_all && self.instructions.get(id.index()).is_none_or(|flags| flags & PINNED == 0)
    }

    /// Whether the control flow and the size of the code at an instruction may change, without changing what ptxas
    /// fuses or folds. For a branch, that is whether it may be decided.
    pub fn may_reshape(&self, id: InstructionId) -> bool {
        !self.pins_all && self.instructions.get(id.index()).is_none_or(|&flags| flags == 0)
    }

    /// Whether an instruction lies between a product and its sum, or in a loop whose size decides what ptxas fuses.
    pub fn is_within_pair(&self, id: InstructionId) -> bool {
        self.instructions.get(id.index()).is_some_and(|flags| flags & (BETWEEN | FROZEN) != 0)
    }

    /// Whether a rewrite of the value must keep reading every input, and must not show ptxas that it is a constant.
    pub fn is_fragile(&self, value: ValueId) -> bool {
        self.has(value, FRAGILE)
    }

    /// Whether the replacement of `root` may have an instruction of `form` that reads `inputs`.
    pub fn may_insert(
        &self,
        graph: &Graph,
        root: InstructionId,
        form: &Form,
        mut inputs: impl Iterator<Item = ValueId>,
    ) -> bool {
        if self.values.is_empty() {
            return true;
        }
        let reached = graph.destinations(root).iter().fold(0, |all, &result| all | self.reached_formats(result));
        let would_join = |input: ValueId| {
            let formats = match form.opcode {
                // The other factor might be one that ptxas merges into the product.
                Opcode::Mul if format(form) == F32 && !graph.sources(root).contains(&input) => F32,
                _ if is_transparent(form) => reached,
                _ => 0,
            };
            formats != 0 && {
                let memory = Memory::of(graph);
                may_come_from(graph, input, |value| own_formats(graph, memory, value) & formats != 0)
            }
        };
        (!may_split_block(form) || self.may_reshape(root)) && !inputs.any(would_join)
    }

    /// The unrounded multiplies that ptxas may merge into a sum, by themselves or through one more multiply.
    #[cfg(feature = "cli")]
    pub fn absorbable_multiplies(graph: &Graph) -> FxHashSet<InstructionId> {
        let multiplies_before = |id: InstructionId| {
            let producers = graph.sources(id).iter().flat_map(|&source| Self::possible_products(graph, source));
            producers.filter(|&id| graph[id].form.opcode == Opcode::Mul)
        };
        let sums = graph.function.instructions().filter(|(_, instruction)| instruction.form.is_float_sum());
        sums.flat_map(|(sum, _)| multiplies_before(sum)).flat_map(|id| multiplies_before(id).chain([id])).collect()
    }

    /// The instructions that may give a value as an unrounded product.
    pub fn possible_products(graph: &Graph, value: ValueId) -> Vec<InstructionId> {
        let products = RefCell::new(Vec::new());
        may_come_from(graph, value, |value| {
            if let Definition::Instruction(id) = graph.chains[value].definition
                && product_format(graph[id].form) != 0
            {
                products.borrow_mut().push(id);
            }
            false
        });
        products.into_inner()
    }

    /// Gives a new value the standing of the one that it helps to compute.
    pub fn inherit(&mut self, new: ValueId, from: ValueId) {
        if !self.values.is_empty() {
            self.values.resize(self.values.len().max(new.index() + 1), 0);
            self.values[new.index()] = self.values[from.index()];
        }
    }

    fn has(&self, value: ValueId, flag: u16) -> bool {
        self.values.get(value.index()).is_some_and(|flags| flags & flag != 0)
    }

    fn set(&mut self, value: ValueId, flags: u16) {
        if value != ValueId::NONE {
            self.values[value.index()] |= flags;
        }
    }

    /// Sets a flag, and returns whether the value lacked it.
    #[inline]
    fn mark(&mut self, value: ValueId, flag: u16) -> bool {
        let is_new = value != ValueId::NONE && self.values[value.index()] & flag == 0;
        if is_new {
            self.values[value.index()] |= flag;
        }
        is_new
    }

    fn reached_formats(&self, value: ValueId) -> Formats {
        self.values.get(value.index()).map_or(0, |&flags| flags as Formats & ANY_FORMAT)
    }
}

/// Whether ptxas may see through to an instruction that `accepts`, or to code outside the function.
pub fn may_be_made_by(graph: &Graph, value: ValueId, accepts: impl Fn(InstructionId) -> bool) -> bool {
    let memory = Memory::of(graph);
    may_come_from(graph, value, |value| {
        own_formats(graph, memory, value) == ANY_FORMAT
            || matches!(graph.chains[value].definition, Definition::Instruction(id) if accepts(id))
    })
}

fn may_come_from(graph: &Graph, value: ValueId, is_source: impl Fn(ValueId) -> bool) -> bool {
    fn search(graph: &Graph, value: ValueId, is_source: &impl Fn(ValueId) -> bool, budget: &mut u32) -> bool {
        if value == ValueId::NONE || graph.width(value) == Type::Pred.bits() {
            return false;
        }
        *budget = budget.saturating_sub(1);
        *budget == 0
            || is_source(value)
            || graph.inputs(value, is_transparent).any(|input| search(graph, input, is_source, budget))
    }
    search(graph, value, &is_source, &mut { SEARCH_BUDGET })
}

/// Runs two worklists to a fixed point. Each value enters each a bounded number of times.
struct Propagator<'g, 'a> {
    graph: &'g Graph<'a>,
    memory: Memory,
    /// Not needed in many kernels, whose products only feed `fma`.
    foldability: LazyCell<Foldability, Box<dyn FnOnce() -> Foldability + 'g>>,
    equality_tests: &'g [EqualityTest],
    /// Made when first needed, which it is not if nothing is locked.
    line: OnceCell<Line>,
    result: Contraction,
    /// Values whose uses are still to be kept alive.
    anchors: Vec<ValueId>,
    /// Hidden values whose inputs are still to be hidden.
    hidden: Vec<(ValueId, Level)>,
    /// The first positions of the frozen loops.
    frozen_loops: FxHashSet<u32>,
    seen_joins: FxHashSet<BlockId>,
    /// The branches of all blocks below this rank are hidden.
    hidden_branches: usize,
    /// The first and the last rank with a use of a locked value. The branches between them are hidden.
    live_ranks: Option<(u32, u32)>,
    /// The ranks that no branch on a dependent value controls, once there is such a branch.
    uncontrolled: Option<BTreeSet<u32>>,
    has_hidden_locals: bool,
    has_anchored_locals: bool,
    /// Whether a test for equality bears on a value that has become `KEPT` in this round.
    keeps_tested_value: bool,
}

impl<'g, 'a> Propagator<'g, 'a> {
    fn new(graph: &'g Graph<'a>, equality_tests: &'g [EqualityTest], result: Contraction) -> Self {
        Self {
            graph,
            memory: Memory::of(graph),
            foldability: LazyCell::new(Box::new(|| Foldability::new(graph, equality_tests))),
            equality_tests,
            line: OnceCell::new(),
            result,
            anchors: with_room(256, []),
            hidden: with_room(256, []),
            frozen_loops: FxHashSet::default(),
            seen_joins: FxHashSet::default(),
            hidden_branches: 0,
            live_ranks: None,
            uncontrolled: None,
            has_hidden_locals: false,
            has_anchored_locals: false,
            keeps_tested_value: false,
        }
    }

    fn line(&self) -> &Line {
        self.line.get_or_init(|| Line::new(self.graph))
    }

    /// `sites` are the instructions that [`is_site`] accepts.
    fn keep_roundings(&mut self, sites: &[InstructionId]) {
        self.find_pairs(sites);
        self.hide_float_operands(sites);
        self.keep_shuffles(sites);
        self.anchor_call_results();
        self.keep_calls(sites);
    }

    fn finish(mut self) -> Contraction {
        for _ in 0..MAX_ROUNDS {
            self.settle();
            if !std::mem::take(&mut self.keeps_tested_value) {
                return self.result;
            }
            self.keep_equality_tests();
        }
        Contraction { pins_all: true, pins_callees: true, ..self.result }
    }

    fn settle(&mut self) {
        while !self.anchors.is_empty() || !self.hidden.is_empty() {
            self.keep_alive();
            while let Some((value, level)) = self.hidden.pop() {
                self.trace(value, level);
            }
        }
    }

    /// Keeps an instruction in the machine code as it is: no rule rewrites it, and ptxas neither folds nor deletes it.
    fn freeze(&mut self, id: InstructionId) {
        let graph = self.graph;
        if self.result.instructions[id.index()] & FROZEN == 0 {
            self.result.instructions[id.index()] |= FROZEN | PINNED;
            let is_branch = matches!(graph[id].form.effect, Effect::Branch | Effect::Exit);
            let level = if is_branch { Level::Constant } else { Level::Inputs };
            graph.sources(id).iter().for_each(|&source| self.hide(source, level));
            graph.guard(id).inspect(|&guard| self.hide(guard, Level::Constant));
            for &result in graph.destinations(id).iter().filter(|&&result| result != ValueId::NONE) {
                self.result.set(result, LOCKED);
                self.result.locked.push(result);
                self.anchors.push(result);
            }
        }
    }

    /// ptxas unrolls a loop by its size and its trip count.
    fn freeze_loop_around(&mut self, block: BlockId) {
        let positions = self.line().loop_around(self.graph, block);
        if !positions.is_empty() && self.frozen_loops.insert(positions.start) {
            positions.for_each(|position| self.freeze(self.line().instructions[position as usize]));
        }
    }

    fn pin(&mut self, id: InstructionId) {
        self.result.instructions[id.index()] |= PINNED;
    }

    /// Flags a separator or a mask whose operands it would cost much gain to hide. If edits make one a constant, they
    /// are all dropped.
    fn watch(&mut self, id: InstructionId, flags: u8) {
        self.result.instructions[id.index()] |= flags;
        self.result.has_open_separators = true;
    }

    fn pin_with_operands(&mut self, id: InstructionId) {
        let graph = self.graph;
        self.pin(id);
        graph.reads(id).iter().for_each(|&read| self.hide(read, Level::Constant));
    }

    /// The accesses to local arrays, and the calls that may make more.
    fn local_accesses(&self) -> Vec<InstructionId> {
        let (graph, memory) = (self.graph, self.memory);
        let may_access = |&id: &InstructionId| {
            memory.private(graph, id) == Some(Private::Local)
                || memory.has_locals() && graph[id].form.effect == Effect::Call
        };
        self.line().instructions.iter().copied().filter(may_access).collect()
    }

    /// Flags what a user makes, and adds to `flagged` what lacked the flag.
    #[inline(always)]
    fn spread_to(&mut self, user: User, flag: u16, flagged: &mut Vec<ValueId>) {
        let results = match &user {
            User::Instruction(id) => self.graph.destinations(*id),
            User::Value(phi) => std::slice::from_ref(phi),
        };
        for &result in results {
            if self.result.mark(result, flag) {
                flagged.push(result);
            }
        }
    }
}
