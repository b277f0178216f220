//! Ends a batch of edits. After a change of control flow it deletes unreachable and dead code.

use super::Editor;
use crate::ir::{BlockId, Cfg, Definition, Instruction, InstructionId, Provenance, Statement, Value, filled, validate};
use crate::isa::{Effect, Opcode};

/// What a commit did to the graph. Instructions are renumbered either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Blocks and values keep their numbers, so analyses of them still hold.
    InPlace,
    Relinked,
}

impl Editor<'_> {
    pub fn commit(&mut self) -> Commit {
        if std::mem::take(&mut self.has_expansions) && !self.needs_relinking {
            self.remove_dead_code(|instruction| !instruction.is_new());
        }
        self.changed_uses.clear();
        self.locations.take();
        let mut commit = Commit::InPlace;
        if std::mem::take(&mut self.needs_relinking) {
            self.relink_and_clean();
            commit = Commit::Relinked;
        }
        if self.is_edited && !self.compact_in_place() {
            self.graph.relink(Cfg::new(&self.function));
            commit = Commit::Relinked;
        }
        self.graph.recheck_locals();
        if cfg!(debug_assertions) {
            validate(&self.graph);
        }
        commit
    }

    fn relink_and_clean(&mut self) {
        // Code that was dead in the source is not this edit's to remove.
        let was_dead = self.dead_code().into_iter().filter(|&id| self[id].provenance == Provenance::Source);
        let mut spared: Vec<_> = was_dead.map(|id| self[id].anchor).collect();
        spared.sort_unstable();

        self.compact();
        let mut cfg = Cfg::new(&self.function);
        self.delete_unreachable(&cfg);
        self.delete_idle_branches();
        if self.is_edited {
            self.compact();
            cfg = Cfg::new(&self.function);
        }
        self.drop_unused_directives();
        self.graph.relink(cfg);
        self.remove_dead_code(|it| it.provenance == Provenance::Source && spared.binary_search(&it.anchor).is_ok());
        self.changed_uses.clear();
    }

    fn remove_dead_code(&mut self, is_spared: impl Fn(&Instruction) -> bool) {
        for id in self.dead_code() {
            if !is_spared(&self[id]) && !self.is_removed(id) {
                self.remove(id);
            }
        }
    }

    /// The pure instructions that write registers, none of which is used.
    fn dead_code(&self) -> Vec<InstructionId> {
        let dead_producer = |value: &Value| match value.definition {
            Definition::Instruction(id) if self.is_dead(id) => Some(id),
            _ => None,
        };
        self.chains.values.iter().filter(|value| value.use_count == 0).filter_map(dead_producer).collect()
    }

    fn delete_unreachable(&mut self, cfg: &Cfg) {
        let function = &self.function;
        let takes_address = |(id, instruction): (_, &Instruction)| {
            instruction.form.effect != Effect::Branch && function.labels_of(id).next().is_some()
        };
        let unreachable = (0..cfg.block_count()).map(BlockId::new).filter(|&block| cfg.rank(block).is_none());
        let unreachable: Vec<_> = unreachable.flat_map(|block| cfg.instructions(block)).collect();
        if unreachable.is_empty() || function.instructions().any(takes_address) {
            return;
        }
        let mut is_unreachable = filled(false, function.instruction_count() + 1);
        for id in unreachable {
            is_unreachable[id.index()] = true;
            self.mark_removed(id);
        }
        // A `.pragma` would otherwise pass to the next loop.
        for index in 0..self.function.directives.len() {
            let (directive, statement) = (self.function.directives[index], Statement::Directive(index as u32));
            if directive.is_pragma(self.function.source) && is_unreachable[directive.before.index()] {
                self.touch(statement);
                self.graph.layout_mut().unlink(statement);
            }
        }
    }

    /// Deletes each new branch that leads to the next instruction.
    fn delete_idle_branches(&mut self) {
        let mut next = InstructionId::new(self.function.instruction_count());
        for id in (0..next.0).rev().map(InstructionId) {
            let leads_to_next = || {
                let target = self.function.labels_of(id).next().map(|label| self.function.targets(label)[0]);
                target.is_some_and(|target| id < target && target <= next)
            };
            if self.is_removed(id) {
                continue;
            }
            if self[id].is_new() && self[id].form.opcode == Opcode::Bra && leads_to_next() {
                self.mark_removed(id);
            } else {
                next = id;
            }
        }
    }
}
