//! Protects the backward slices of the values that ptxas must not come to see as constants.

use super::foldability::literal;
use super::forms::{is_contractible, is_unit, may_split_block, reads_bank};
use super::memory::Private;
use super::terms::cancelling_terms;
use super::{Contraction, FRAGILE, FROZEN, GUARDED, LOCKED, MASKS, Propagator, SENSITIVE, SEPARATES, TRACED, VARYING};
use crate::ir::{BlockId, Definition, InstructionId, ValueId};
use crate::isa::{Effect, Opcode, Type};

/// How many blocks back the branch that decides a phi is sought. Beyond that, all earlier branches count.
const MAX_BLOCKS_TO_BRANCH: usize = 64;

/// How much of a value must stay hidden from ptxas. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It is mixed with data that ptxas does not know before it matters, so it need only keep its inputs.
    Inputs,
    /// Whether it is a constant.
    Constant,
    /// Any of its bits, since an integer instruction may make a constant of those. No rule may rewrite it.
    Bits,
}

impl Level {
    fn flags(self) -> u16 {
        match self {
            Self::Inputs => FRAGILE | TRACED,
            Self::Constant => FRAGILE | TRACED | SENSITIVE,
            Self::Bits => FRAGILE | TRACED | SENSITIVE | GUARDED,
        }
    }
}

impl Propagator<'_, '_> {
    /// Hides the operands with which ptxas would compute otherwise if they were literals.
    pub(super) fn hide_float_operands(&mut self, sites: &[InstructionId]) {
        let graph = self.graph;
        for &id in sites {
            let form = graph[id].form;
            let multiplies = form.has_float && matches!(form.opcode, Opcode::Mul | Opcode::Div);
            let is_passed = matches!(form.opcode, Opcode::St | Opcode::Call)
                && self.memory.private(graph, id) == Some(Private::Call);
            if !multiplies && !is_passed && !form.is_approximate() {
                continue;
            }
            let (results, sources) = (graph.destinations(id), graph.sources(id));
            let is_paired = results.iter().any(|&result| self.result.has(result, LOCKED));
            if multiplies && is_paired {
                sources.iter().for_each(|&factor| self.hide_factors_of(factor));
                self.result.pins_all |= self.has_unsteady_factor(id);
            }
            for (index, &source) in sources.iter().enumerate() {
                let meets_product = || sources.len() == 2 && self.may_be_product(sources[1 - index]);
                if (!multiplies || form.is_approximate() || is_paired || meets_product()) && source != ValueId::NONE {
                    self.hide(source, Level::Constant);
                    self.keep_if_knowable(source);
                    // With `.ftz`, ptxas folds it in fewer cases.
                    if form.is_approximate() && sources.len() == 1 && self.foldability.may_be_float_constant(source) {
                        self.pin(id);
                    }
                    // A rule could copy a constant that it knows into the instruction itself.
                    if !self.foldability.is_opaque(source) {
                        results.iter().for_each(|&result| self.result.set(result, FRAGILE));
                    }
                }
            }
        }
    }

    /// Whether unrelated code decides if ptxas deals with a product's constant factor before it fuses: a 1 that it
    /// drops, or a computed one with which it fuses across blocks.
    fn has_unsteady_factor(&self, product: InstructionId) -> bool {
        let (graph, form) = (self.graph, self.graph[product].form);
        let spans_blocks = self.result.instructions[product.index()] & FROZEN != 0;
        let is_rounded = !is_contractible(form);
        let is_constant = |factor| self.foldability.is_knowable(factor) && self.foldability.is_foldable(factor);
        let is_unsteady = |(index, &factor): (usize, &ValueId)| match literal(graph, product, index) {
            Some(bits) => is_rounded && is_unit(bits, form.types[0]),
            None => (spans_blocks || is_rounded) && is_constant(factor),
        };
        graph.sources(product).iter().enumerate().any(is_unsteady)
    }

    /// The sum takes a factor of its product instead, if that is a product too and the other factor turns out to be 1.
    fn hide_factors_of(&mut self, value: ValueId) {
        let graph = self.graph;
        if self.may_be_product(value) {
            for id in Contraction::possible_products(graph, value) {
                graph.sources(id).iter().for_each(|&factor| self.hide(factor, Level::Constant));
            }
        }
    }

    pub(super) fn hide(&mut self, value: ValueId, level: Level) {
        if value != ValueId::NONE && self.result.values[value.index()] & level.flags() != level.flags() {
            self.result.set(value, level.flags());
            self.hidden.push((value, level));
        }
    }

    /// Hides what a hidden value is made from.
    pub(super) fn trace(&mut self, value: ValueId, level: Level) {
        let graph = self.graph;
        // Some bits even of opaque data are known, as the low ones of a widened bf16 are.
        if self.foldability.is_opaque(value) && level < Level::Bits {
            return;
        }
        if level > Level::Inputs && self.foldability.is_tested(value) {
            self.keep_if_knowable(value);
        }
        let block = graph.chains[value].block;
        self.hide(graph.chains[value].overwritten, level);
        match graph.chains[value].definition {
            Definition::Instruction(id) => self.trace_instruction(id, level),
            Definition::Merge(_) => {
                let inputs = graph.phi_inputs(value);
                inputs.iter().for_each(|&input| self.hide(input, level));
                if level > Level::Inputs && inputs.iter().any(|&input| self.is_special(input)) {
                    self.hide_choice_at(block);
                }
            }
            Definition::Entry | Definition::Untraced => {}
        }
    }

    /// Whether ptxas may do more with an input of a phi once it knows that the phi is that input.
    fn is_special(&self, input: ValueId) -> bool {
        let foldability = &self.foldability;
        foldability.is_foldable(input)
            || foldability.may_be_in_bank(input)
            || foldability.may_be_float_constant(input)
            || foldability.is_from_float(input) && self.graph.width(input) == 1
    }

    fn trace_instruction(&mut self, id: InstructionId, level: Level) {
        let graph = self.graph;
        let (form, sources) = (graph[id].form, graph.sources(id));
        graph.guard(id).inspect(|&guard| self.hide(guard, level.min(Level::Constant)));
        if form.effect != Effect::Pure {
            match self.memory.private(graph, id) {
                Some(Private::Local) if level > Level::Inputs => self.hide_locals(),
                Some(Private::Call) => self.result.pins_callees = true,
                None if form.opcode == Opcode::Shfl => {
                    // ptxas sees a literal through it if all lanes arrive together, which any branch may decide.
                    self.result.pins_all |= level > Level::Inputs && self.foldability.may_be_literal(sources[0]);
                    self.hide(sources[0], level);
                }
                None if reads_bank(form) => sources.iter().for_each(|&address| self.hide(address, level)),
                _ => {}
            }
            return;
        }
        if level == Level::Inputs {
            return sources.iter().for_each(|&source| self.hide(source, level));
        }
        let chooses = form.opcode == Opcode::Selp || graph[id].is_guarded;
        if chooses && graph.destinations(id).iter().any(|&it| self.foldability.is_foldable(it)) {
            self.result.instructions[id.index()] |= SEPARATES;
        }
        let is_in_bank = graph.destinations(id).iter().any(|&result| self.foldability.may_be_in_bank(result));
        if level == Level::Bits || is_in_bank || self.may_fold_otherwise(id) {
            self.pin(id);
        }
        if form.has_float {
            graph.destinations(id).iter().for_each(|&result| self.keep_if_knowable(result));
            self.keep_from_folding(id);
        }
        let is_unknown = |source: &ValueId| self.foldability.is_unknown(*source);
        let next = match (form.opcode, sources) {
            (Opcode::Mov | Opcode::Selp, _) => level,
            _ if is_in_bank => Level::Constant,
            _ if form.has_float && sources.iter().any(|it| is_unknown(it) && !self.foldability.is_knowable(*it)) => {
                Level::Inputs
            }
            _ if form.has_float => Level::Constant,
            (Opcode::Setp | Opcode::Add | Opcode::Sub | Opcode::Xor, &[one, other, ..]) => {
                let is_mixed = is_unknown(&one) || is_unknown(&other);
                self.hide_cancelling_terms(id);
                // What hides the other term may be a literal behind a test.
                for term in [one, other] {
                    if self.foldability.is_tested(term) {
                        self.keep_if_knowable(term);
                        if self.foldability.is_unknown(term) {
                            self.watch(id, MASKS);
                        }
                    }
                }
                if is_mixed { Level::Inputs } else { Level::Bits }
            }
            _ => Level::Bits,
        };
        sources.iter().for_each(|&source| self.hide(source, next));
    }

    pub(super) fn hide_cancelling_terms(&mut self, id: InstructionId) {
        for term in cancelling_terms(self.graph, id).into_iter().flatten() {
            self.hide(term, Level::Bits);
            self.hide_choice_of(term);
        }
    }

    /// Whether ptxas may see a constant in only one of an instruction and what a rule makes of it. It sees through no
    /// division, and through only some conversions.
    fn may_fold_otherwise(&self, id: InstructionId) -> bool {
        let (graph, form) = (self.graph, self.graph[id].form);
        may_split_block(form) && (form.has_float || !self.foldability.is_unknown(graph.sources(id)[1]))
            || *form.types == [Type::F32, Type::F64]
            || graph.destinations(id).iter().any(|&result| self.foldability.may_be_float_constant(result))
    }

    /// Keeps all that may make some values differ, from each other or between lanes.
    pub(super) fn keep_varying(&mut self, values: &[ValueId]) {
        self.walk_back(values, |_| true, Self::keep_varying_step);
    }

    fn keep_varying_step(&mut self, value: ValueId) -> bool {
        let graph = self.graph;
        if !self.result.mark(value, VARYING) {
            return false;
        }
        self.result.set(value, FRAGILE);
        self.hide_choice_of(value);
        match graph.chains[value].definition {
            Definition::Instruction(id) if graph[id].form.opcode == Opcode::Shfl => self.freeze(id),
            Definition::Instruction(id) if !graph[id].form.has_float || may_split_block(graph[id].form) => self.pin(id),
            _ => {}
        }
        true
    }

    /// Keeps ptxas from learning which of its alternatives a value is. A loop may change its size.
    pub(super) fn hide_choice_of(&mut self, value: ValueId) {
        let (graph, block) = (self.graph, self.graph.chains[value].block);
        match graph.chains[value].definition {
            Definition::Instruction(id) => self.hide_conditions(id, Level::Constant),
            Definition::Merge(_) if graph.cfg.predecessors(block).len() == graph.cfg.latches(block).count() + 1 => {
                graph.cfg.latches(block).for_each(|latch| self.hide_branch(latch))
            }
            Definition::Merge(_) => self.hide_choice_at(block),
            Definition::Entry | Definition::Untraced => {}
        }
    }

    /// Hides an instruction's guard, and the condition of a select.
    pub(super) fn hide_conditions(&mut self, id: InstructionId, level: Level) {
        let graph = self.graph;
        let condition = graph.sources(id).get(2).filter(|_| graph[id].form.opcode == Opcode::Selp);
        graph.guard(id).iter().chain(condition).for_each(|&it| self.hide(it, level));
    }

    /// Keeps ptxas from learning by which edge control enters a block.
    pub(super) fn hide_choice_at(&mut self, block: BlockId) {
        let cfg = &self.graph.cfg;
        let Some(rank) = cfg.rank(block).filter(|_| self.seen_joins.insert(block)) else { return };
        if let latches @ 1.. = cfg.latches(block).count() {
            self.freeze_loop_around(block);
            if cfg.predecessors(block).len() <= latches + 1 {
                return;
            }
        }
        let earlier = &cfg.order()[..rank as usize];
        let start = match earlier.iter().rev().take(MAX_BLOCKS_TO_BRANCH).position(|&it| cfg.dominates(it, block)) {
            Some(distance) => earlier.len() - distance - 1,
            None => self.hidden_branches.min(earlier.len()),
        };
        if start <= self.hidden_branches {
            self.hidden_branches = self.hidden_branches.max(earlier.len());
        }
        for &block in &earlier[start..] {
            self.hide_branch(block);
            if let Some(last) = cfg.instructions(block).next_back().filter(|&last| self.graph[last].is_guarded) {
                self.result.instructions[last.index()] |= SEPARATES;
            }
        }
    }

    /// Keeps the way out of a block undecided.
    pub(super) fn hide_branch(&mut self, block: BlockId) {
        let graph = self.graph;
        let is_branch = |&last: &InstructionId| matches!(graph[last].form.effect, Effect::Branch | Effect::Exit);
        if let Some(branch) = graph.cfg.instructions(block).next_back().filter(is_branch) {
            self.pin_with_operands(branch);
        }
    }

    /// What a local array holds is known once its addresses are, which unrolling can bring about.
    pub(super) fn hide_locals(&mut self) {
        if !std::mem::replace(&mut self.has_hidden_locals, true) {
            for id in self.local_accesses() {
                self.pin_with_operands(id);
            }
        }
    }
}
