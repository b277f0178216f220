//! Edits of the instructions that are there, which change the control flow or the chains.

use smallvec::SmallVec;

use super::{Editor, Valued};
use crate::ir::{InstructionId, LabelId, Operand, Statement};
use crate::isa::Form;

impl Editor<'_> {
    /// Deletes an instruction of any kind. What it wrote must be unused, or be written by other code.
    pub fn delete(&mut self, id: InstructionId) {
        self.needs_relinking = true;
        self.mark_removed(id);
    }

    /// Deletes a declaration, by its place among the directives. No code may be left that needs it.
    pub fn delete_declaration(&mut self, index: usize) {
        let statement = Statement::Directive(index as u32);
        self.needs_relinking = true;
        self.touch(statement);
        self.graph.layout_mut().unlink(statement);
    }

    /// Makes a guarded branch or exit unconditional.
    pub fn unguard(&mut self, id: InstructionId) {
        let sources = self.function.sources(id).iter().copied().zip(self.sources(id).iter().copied());
        self.rewrite_branch(id, self[id].form, &sources.collect::<SmallVec<[Valued; 2]>>(), None);
    }

    /// Sends a `bra` to another label, under the same guard.
    pub fn redirect(&mut self, id: InstructionId, label: LabelId) {
        let guard = self.function.guard(id).copied().zip(self.guard(id));
        self.rewrite_branch(id, self[id].form, &[(Operand::label(label), self.sources(id)[0])], guard);
    }

    fn rewrite_branch(&mut self, id: InstructionId, form: &'static Form, read: &[Valued], guard: Option<Valued>) {
        debug_assert!(self.destinations(id).is_empty());
        self.needs_relinking = true;
        self.graph.function.instructions[id.index()] =
            self.assemble(id.into(), form, [].into_iter(), read.iter().copied(), guard);
    }
}
