//! The state that all protections share, and the loop that spreads them.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::equalities::EqualityTest;
use super::foldability::Foldability;
use super::memory::{Memory, Private};
use super::regions::Line;
use super::sites::Sites;
use super::slices::Level;
use super::{Contraction, FROZEN, LOCKED, PINNED};
use crate::analysis::LoopForest;
use crate::ir::{BlockId, Graph, InstructionId, User, ValueId, with_room};
use crate::isa::{Effect, Form};

/// How often one test for equality may lead to another before everything is pinned. Each round reads all of them.
const MAX_ROUNDS: usize = 8;

/// Runs two worklists to a fixed point. Each value enters each a bounded number of times.
pub struct Propagator<'g, 'a> {
    pub graph: &'g Graph<'a>,
    pub memory: Memory,
    /// Not needed in many kernels, whose products only feed `fma`.
    pub foldability: LazyCell<Foldability, Box<dyn FnOnce() -> Foldability + 'g>>,
    pub equality_tests: &'g [EqualityTest],
    /// Made when first needed, which it is not if nothing is locked.
    line: OnceCell<Line>,
    loops: OnceCell<LoopForest>,
    pub result: Contraction,
    /// Values whose uses are still to be kept alive.
    pub anchors: Vec<ValueId>,
    /// Hidden values whose inputs are still to be hidden.
    pub hidden: Vec<(ValueId, Level)>,
    /// The first positions of the frozen loops.
    frozen_loops: FxHashSet<u32>,
    pub seen_joins: FxHashSet<BlockId>,
    /// The branches of all blocks below this rank are hidden.
    pub hidden_branches: usize,
    /// The first and the last rank with a use of a locked value. The branches between them are hidden.
    pub live_ranks: Option<(u32, u32)>,
    /// The ranks that no branch on a dependent value controls, once there is such a branch.
    pub uncontrolled: Option<BTreeSet<u32>>,
    pub has_hidden_locals: bool,
    pub has_anchored_locals: bool,
    /// Whether a test for equality bears on a value that has become `KEPT` in this round.
    pub keeps_tested_value: bool,
}

impl<'g, 'a> Propagator<'g, 'a> {
    pub fn new(graph: &'g Graph<'a>, equality_tests: &'g [EqualityTest], result: Contraction) -> Self {
        Self {
            graph,
            memory: Memory::of(graph),
            foldability: LazyCell::new(Box::new(|| Foldability::new(graph, equality_tests))),
            equality_tests,
            line: OnceCell::new(),
            loops: OnceCell::new(),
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

    pub fn line(&self) -> &Line {
        self.line.get_or_init(|| Line::new(self.graph))
    }

    /// Whether a value is a loop's variable, or is defined in another loop than a block.
    pub fn crosses_loop(&self, value: ValueId, to: BlockId) -> bool {
        let (cfg, value) = (&self.graph.cfg, &self.graph.chains[value]);
        let innermost = |block| self.loops.get_or_init(|| LoopForest::new(cfg)).loops_around(block).next();
        value.is_phi() && cfg.latches(value.block).next().is_some()
            || value.block != to && innermost(value.block) != innermost(to)
    }

    pub fn keep_roundings(&mut self, sites: &Sites) {
        self.find_pairs(sites);
        self.hide_float_operands(&sites.arithmetic);
        self.keep_shuffles(&sites.shuffles);
        self.anchor_call_results();
        self.keep_calls(&sites.arithmetic);
    }

    pub fn finish(mut self) -> Contraction {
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
    pub fn freeze(&mut self, id: InstructionId) {
        let graph = self.graph;
        if self.result.instructions[id.index()] & FROZEN == 0 {
            self.result.instructions[id.index()] |= FROZEN | PINNED;
            let is_branch = matches!(graph[id].form.effect, Effect::Branch | Effect::Exit);
            let level = if is_branch { Level::Constant } else { Level::Inputs };
            graph.sources(id).iter().for_each(|&source| self.hide(source, level));
            graph.guard(id).inspect(|&guard| self.hide(guard, Level::Constant));
            self.lock_results(id);
            self.anchors.extend(graph.destinations(id).iter().filter(|&&result| result != ValueId::NONE));
        }
    }

    pub fn lock_results(&mut self, id: InstructionId) {
        for &result in self.graph.destinations(id).iter().filter(|&&result| result != ValueId::NONE) {
            self.result.set(result, LOCKED);
            self.result.locked.push(result);
        }
    }

    /// ptxas unrolls a loop by its size and its trip count.
    pub fn freeze_loop_around(&mut self, block: BlockId) {
        let positions = self.line().loop_around(self.graph, block);
        if !positions.is_empty() && self.frozen_loops.insert(positions.start) {
            positions.for_each(|position| self.freeze(self.line().instructions[position as usize]));
        }
    }

    pub fn pin(&mut self, id: InstructionId) {
        self.result.instructions[id.index()] |= PINNED;
    }

    /// Flags a separator or a mask whose operands it would cost much gain to hide. If edits make one a constant, they
    /// are all dropped.
    pub fn watch(&mut self, id: InstructionId, flags: u8) {
        self.result.instructions[id.index()] |= flags;
        self.result.has_open_separators = true;
    }

    pub fn pin_with_operands(&mut self, id: InstructionId) {
        let graph = self.graph;
        self.pin(id);
        graph.reads(id).iter().for_each(|&read| self.hide(read, Level::Constant));
    }

    /// The accesses to local arrays, and the calls that may make more.
    pub fn local_accesses(&self) -> Vec<InstructionId> {
        let (graph, memory) = (self.graph, self.memory);
        let may_access = |&id: &InstructionId| {
            memory.private(graph, id) == Some(Private::Local)
                || memory.has_locals() && graph[id].form.effect == Effect::Call
        };
        self.line().instructions.iter().copied().filter(may_access).collect()
    }

    /// Visits the values, and the [inputs](Graph::inputs) of each that `visit` accepts. It must accept none twice.
    #[inline(always)]
    pub fn walk_back(
        &mut self,
        values: &[ValueId],
        follows: fn(&Form) -> bool,
        mut visit: impl FnMut(&mut Self, ValueId) -> bool,
    ) {
        let mut pending = SmallVec::<[ValueId; 16]>::from_slice(values);
        while let Some(value) = pending.pop() {
            if visit(self, value) {
                pending.extend(self.graph.inputs(value, follows));
            }
        }
    }

    /// Flags what a user makes, and adds to `flagged` what lacked the flag.
    #[inline(always)]
    pub fn spread_to(&mut self, user: User, flag: u16, flagged: &mut Vec<ValueId>) {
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
