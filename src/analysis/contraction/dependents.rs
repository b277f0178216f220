//! Keeps the other uses of a product alive. ptxas fuses a product that only sums read, so no edit may let ptxas delete
//! what depends on one: by data, by control, or through a local array or a call.

use super::foldability::copied_literal;
use super::forms::{is_transparent, may_mask};
use super::memory::Private;
use super::slices::Level;
use super::{DEPENDENT, DISTINCT, FRAGILE, LOCKED, MASKS, Propagator, SEPARATES};
use crate::ir::{BlockId, Definition, InstructionId, OperandKind, User, ValueId, View};
use crate::isa::{Effect, Opcode};
use crate::syntax::Place;

impl Propagator<'_, '_> {
    /// A callee may compute what it returns, or leaves in a local array, from a product of its own.
    pub(super) fn anchor_call_results(&mut self) {
        let graph = self.graph;
        if !graph.has_calls() || !graph.function.callees.may_multiply {
            return;
        }
        let function = &graph.function;
        let is_of_call = |id: InstructionId| {
            let is_in_body = |kind| matches!(kind, OperandKind::Symbol(it) if function.symbols[it.index()].name.start > function.outline.body.start);
            graph[id].form.opcode == Opcode::Call || function.sources(id).iter().any(|it| is_in_body(it.kind))
        };
        for (id, _) in function.instructions() {
            if self.memory.private(graph, id) == Some(Private::Call) && is_of_call(id) {
                self.anchor_results(id);
            }
        }
        self.anchor_locals();
    }

    /// Keeps all that depends on the anchors in use, by hiding the guards, selects, masks and branches that decide it.
    pub(super) fn keep_alive(&mut self) {
        let mut dependents = std::mem::take(&mut self.anchors);
        dependents.retain(|&value| self.result.mark(value, DEPENDENT));
        let mut next = 0;
        while let Some(&value) = dependents.get(next) {
            next += 1;
            self.result.set(value, FRAGILE);
            self.keep_definition(value);
            for user in self.graph.users(value) {
                self.spread_to(user, DEPENDENT, &mut dependents);
                if let User::Instruction(id) = user {
                    self.keep_use(value, id);
                }
            }
        }
    }

    /// A choice between two equal values needs no condition, so the alternatives keep their inputs too.
    fn keep_definition(&mut self, value: ValueId) {
        let (graph, block) = (self.graph, self.graph.chains[value].block);
        self.hide_branches_to(block);
        graph.inputs(value, |_| false).for_each(|alternative| self.hide(alternative, Level::Inputs));
        match graph.chains[value].definition {
            Definition::Instruction(id) => _ = graph.guard(id).inspect(|&guard| self.hide(guard, Level::Inputs)),
            _ => {
                for latch in graph.cfg.latches(block) {
                    self.hide_branches_to(latch);
                    self.hide_branch(latch);
                }
            }
        }
    }

    fn keep_use(&mut self, value: ValueId, id: InstructionId) {
        let (graph, form) = (self.graph, self.graph[id].form);
        self.hide_branches_to(graph.cfg.block_of(id));
        // What decides a use of the product itself matters most.
        let is_direct = self.result.has(value, LOCKED) && self.may_be_product(value);
        if is_direct && (graph[id].is_guarded || form.opcode == Opcode::Selp) {
            self.result.instructions[id.index()] |= SEPARATES;
        }
        graph.guard(id).inspect(|&guard| self.hide(guard, Level::Constant));
        let level = match form.opcode {
            _ if may_mask(form) => Some(Level::Bits),
            _ if is_transparent(form) && is_direct => Some(Level::Constant),
            _ if is_transparent(form) => Some(Level::Inputs),
            // A comparison of integers is a mask.
            Opcode::Setp | Opcode::Set => Some(Level::Inputs),
            _ => None,
        };
        if let Some(level) = level {
            graph.sources(id).iter().filter(|&&other| other != value).for_each(|&other| self.hide(other, level));
        }
        if !form.has_float && matches!(form.opcode, Opcode::Setp | Opcode::Set | Opcode::Sub | Opcode::Xor) {
            self.hide_cancelling_terms(id);
        }
        // Rewritten, a mask may show bits that decide the next one, as `bfe` of four bits does for `< 16`.
        if may_mask(form) {
            self.pin(id);
            self.note_mask(id, value);
        } else if form.has_float {
            self.keep_from_folding(id);
        }
        match (form.opcode, graph.sources(id)) {
            (Opcode::Selp | Opcode::Slct, &[one, other, condition]) if condition == value => {
                [one, other].into_iter().for_each(|alternative| self.keep_distinct(alternative))
            }
            (Opcode::Selp, &[.., condition]) => self.hide(condition, Level::Constant),
            _ => {}
        }
        if graph.guard(id) == Some(value) {
            self.keep_outputs_distinct(id, |_| true);
        }
        match form.effect {
            Effect::Pure => {}
            Effect::Branch | Effect::Exit => self.keep_controlled(graph.cfg.block_of(id)),
            _ => self.keep_readers_of_store(id),
        }
    }

    fn keep_readers_of_store(&mut self, id: InstructionId) {
        match self.memory.private(self.graph, id).filter(|_| self.graph[id].form.opcode != Opcode::Ld) {
            Some(Private::Local) => {
                self.result.pins_callees = true;
                self.anchor_locals();
            }
            Some(Private::Call) => self.result.pins_callees = true,
            None => {}
        }
    }

    /// ptxas deletes a branch whose arms do nothing, so what they do depends on its condition. They are the blocks that
    /// its edges pass over in the dominator order, and those that their edges pass over in turn.
    fn keep_controlled(&mut self, branch: BlockId) {
        let (graph, cfg) = (self.graph, &self.graph.cfg);
        let end = cfg.order().len() as u32;
        let mut uncontrolled = self.uncontrolled.take().unwrap_or_else(|| (0..end).collect());
        let mut pending = Vec::from_iter(cfg.rank(branch));
        while let Some(rank) = pending.pop() {
            let block = cfg.order()[rank as usize];
            self.hide_branch(block);
            let exits = cfg.instructions(block).next_back().is_none_or(|last| graph[last].form.effect == Effect::Exit);
            let targets = cfg.successors(block).iter().filter_map(|&next| cfg.rank(next)).chain(exits.then_some(end));
            for passed in targets.map(|target| if target > rank { rank + 1..target } else { target..rank + 1 }) {
                while let Some(&rank) = uncontrolled.range(passed.clone()).next() {
                    uncontrolled.remove(&rank);
                    pending.push(rank);
                    cfg.instructions(cfg.order()[rank as usize]).for_each(|id| self.keep_effect(id));
                }
            }
        }
        self.uncontrolled = Some(uncontrolled);
    }

    /// Keeps an instruction in an arm from doing nothing, or the same as one in the other arm.
    fn keep_effect(&mut self, id: InstructionId) {
        let graph = self.graph;
        graph.reads(id).iter().for_each(|&read| self.hide(read, Level::Inputs));
        self.anchor_results(id);
        self.keep_readers_of_store(id);
        // The first value of a loop's variable is no alternative to anything.
        let (cfg, block) = (&graph.cfg, graph.cfg.block_of(id));
        let starts_loop = |head| cfg.rank(head) > cfg.rank(block) && cfg.latches(head).next().is_some();
        let is_choice = |user| matches!(user, User::Value(choice) if !starts_loop(graph.chains[choice].block));
        self.keep_outputs_distinct(id, |result| graph.users(result).any(is_choice));
    }

    /// For an instruction that runs under a condition: what it stores, and those of its results that are `chosen`.
    fn keep_outputs_distinct(&mut self, id: InstructionId, is_chosen: impl Fn(ValueId) -> bool) {
        let View { instruction, read, results, sources, .. } = self.graph.view(id);
        if instruction.form.effect == Effect::Store {
            let data = read.iter().zip(sources).filter(|(operand, _)| operand.place != Place::Address);
            data.for_each(|(_, &value)| self.keep_distinct(value));
        }
        results.iter().filter(|&&result| is_chosen(result)).for_each(|&result| self.keep_distinct(result));
    }

    /// Keeps an alternative from becoming a copy of the other, as `x + 0` is of `x`.
    fn keep_distinct(&mut self, mut value: ValueId) {
        let graph = self.graph;
        while self.result.mark(value, DISTINCT)
            && let Definition::Instruction(id) = graph.chains[value].definition
            && is_transparent(graph[id].form)
        {
            self.pin_with_operands(id);
            self.hide_cancelling_terms(id);
            self.note_mask(id, ValueId::NONE);
            // With literals alone beside its source, ptxas may see a copy here already.
            let is_variable = |&&source: &&ValueId| source != ValueId::NONE && !self.foldability.is_foldable(source);
            let mut variables = graph.sources(id).iter().filter(is_variable);
            let (Some(&source), None) = (variables.next(), variables.next()) else { return };
            value = source;
        }
    }

    /// Marks an instruction if a source other than `masked` may be a constant in disguise.
    fn note_mask(&mut self, id: InstructionId, masked: ValueId) {
        let may_be_disguised = |&source: &ValueId| {
            ![masked, ValueId::NONE].contains(&source)
                && !self.foldability.is_variable(source)
                && copied_literal(self.graph, source).is_none()
        };
        if self.graph.sources(id).iter().any(may_be_disguised) {
            self.result.instructions[id.index()] |= MASKS;
        }
    }

    fn anchor_results(&mut self, id: InstructionId) {
        for &result in self.graph.destinations(id) {
            if result != ValueId::NONE && !self.result.has(result, DEPENDENT) {
                self.anchors.push(result);
            }
        }
    }

    fn anchor_locals(&mut self) {
        if !std::mem::replace(&mut self.has_anchored_locals, true) {
            self.local_accesses().into_iter().for_each(|id| self.anchor_results(id));
            // Once ptxas knows the addresses, it deletes the stores that no load reads.
            self.hide_locals();
        }
    }

    /// Extends the ranks that hold the uses of locked values to a block, and hides the branches among them.
    #[inline]
    pub(super) fn hide_branches_to(&mut self, block: BlockId) {
        let cfg = &self.graph.cfg;
        let Some(rank) = cfg.rank(block) else { return };
        let (first, last) = *self.live_ranks.get_or_insert((rank, rank));
        if rank < first || rank > last {
            self.live_ranks = Some((first.min(rank), last.max(rank)));
            (rank..first).chain(last..rank).for_each(|rank| self.hide_branch(cfg.order()[rank as usize]));
        }
    }
}
