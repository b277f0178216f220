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
mod propagator;
mod ranges;
mod regions;
mod repetition;
mod screen;
mod selects;
mod separators;
mod shuffles;
mod sites;
mod slices;
mod squares;
mod terms;

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use equalities::equality_tests;
use forms::{ANY_FORMAT, F32, Formats, format, is_transparent, product_format};
pub use forms::{is_contractible, may_split_block};
use memory::Memory;
use pairs::own_formats;
use propagator::Propagator;
use sites::Sites;

use super::{Facts, Transfers};
use crate::ir::{Definition, Graph, InstructionId, ValueId, View, filled};
use crate::isa::{Form, Opcode, Type};

// Flags of a value. The bits below them are the formats of the unrounded sums that it may reach.
const LOCKED: u16 = 1 << 5;
/// A product whose only use is a sum.
const CLOSED: u16 = 1 << 6;
const FRAGILE: u16 = 1 << 7;
/// It depends on a locked value.
const DEPENDENT: u16 = 1 << 8;
/// One for each [`Level`](slices::Level).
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
    /// The source offsets of the instructions that ptxas may fold on a range, where that matters.
    folds: FxHashSet<u32>,
}

/// What the edited function's [`Contraction`] must [keep](Contraction::keeps) of the source's.
pub struct Invariants {
    duplicates: usize,
    folds: FxHashSet<u32>,
    pins_all: bool,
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

    /// The analysis of an edited function. Edits add nothing to protect where there was nothing. A separator that an
    /// edit decides is left to [`has_lost_separator`](Self::has_lost_separator).
    pub fn after_edits(&self, graph: &Graph) -> Self {
        let mut edited = if self.values.is_empty() { Self::default() } else { Self::propagate(graph) };
        edited.pins_all |= self.pins_all;
        edited
    }

    fn propagate(graph: &Graph) -> Self {
        let mut result = Self::default();
        let sites = Sites::new(graph);
        // A caller without floats still carries products and literals from one callee to another.
        let may_round = sites.may_round || graph.has_calls() && graph.function.callees.may_round;
        if !may_round && !sites.may_bound && sites.selects.is_empty() {
            return result;
        }
        result.values = filled(0, graph.chains.value_count());
        result.instructions = filled(0, graph.function.instruction_count());
        let equality_tests = equality_tests(graph, &sites.equality_tests);
        let mut propagator = Propagator::new(graph, &equality_tests, result);
        if may_round {
            propagator.keep_roundings(&sites);
        }
        propagator.keep_nan_tests(&sites);
        propagator.keep_selects(&sites.selects);
        propagator.finish()
    }

    pub fn invariants(&self) -> Invariants {
        Invariants { duplicates: self.duplicates, folds: self.folds.clone(), pins_all: self.pins_all }
    }

    pub fn keeps(&self, source: &Invariants) -> bool {
        (self.duplicates, self.pins_all) == (source.duplicates, source.pins_all) && self.folds.is_subset(&source.folds)
    }

    /// Whether a rule has made an instruction that turns out to need protection: one with a locked value, or a hidden
    /// literal. The source's analysis may have stopped short of it, at a conversion that a rule has since dropped, or at
    /// a masked load, which counts as data until its guard is decided.
    pub fn protects_new_code(&self, graph: &Graph) -> bool {
        let is_protected = |id: InstructionId| {
            let View { instruction, results, sources, .. } = graph.view(id);
            let is_literal = instruction.form.opcode == Opcode::Mov && sources == [ValueId::NONE];
            results.iter().chain(sources).any(|&value| self.has(value, LOCKED))
                || is_literal && results.iter().any(|&result| self.has(result, SENSITIVE))
        };
        !self.values.is_empty() && graph.function.instructions().any(|(id, it)| it.is_new() && is_protected(id))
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
