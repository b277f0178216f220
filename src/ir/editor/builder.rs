//! Writes new code on registers rather than values, so it may hold labels, branches and several writes of one register.
//!
//! A label or a branch within a block splits it. The caller makes sure that each register it reads holds what it
//! needs there, and that a label is in the scope of its branches or in one around that.
//! The commit then links the whole function again, unless the code is a straight [expansion](Editor::expanding).

use smallvec::SmallVec;

use super::values::HeldValues;
use super::{Editor, Valued};
use crate::ir::{
    Directive, DirectiveKind, InstructionId, Label, LabelId, Operand, OperandKind, Provenance, Statement, ValueId,
    role_at,
};
use crate::isa::Form;
use crate::semantics::mask;
use crate::syntax::{Place, Span};

/// Adds statements in a row, before one that is there.
pub struct Builder<'e, 'a> {
    pub editor: &'e mut Editor<'a>,
    next: Statement,
    guard: Option<Operand>,
    /// `None` if the code is linked only by the commit.
    held: Option<HeldValues>,
}

impl<'a> Editor<'a> {
    /// Code that is built before an instruction comes after that instruction's labels.
    pub fn before(&mut self, next: impl Into<Statement>) -> Builder<'_, 'a> {
        self.needs_relinking = true;
        Builder { editor: self, next: next.into(), guard: None, held: None }
    }

    /// For code before an instruction that reads only that one's sources, and reads and writes new registers. It is
    /// linked as it is built, so [`replace`](Self::replace) can take its [results](Builder::valued). Unless it has a
    /// label or a branch, the commit keeps the blocks and chains.
    pub fn expanding(&mut self, id: InstructionId) -> Builder<'_, 'a> {
        let held = HeldValues::read_by(self.view(id));
        self.has_expansions = true;
        Builder { editor: self, next: id.into(), guard: None, held: Some(held) }
    }

    pub fn after(&mut self, previous: impl Into<Statement>) -> Builder<'_, 'a> {
        self.before(self.layout().next(previous.into()).expect("nothing is built after the body"))
    }

    /// Before the body's `}`.
    pub fn at_end(&mut self) -> Builder<'_, 'a> {
        self.before(self.layout().last())
    }

    /// A label that is yet to be [placed](Builder::place).
    pub fn new_label(&mut self) -> LabelId {
        let labels = &mut self.graph.function.labels;
        labels.push(Label { name: Span::default(), targets: SmallVec::new(), entries: Vec::new() });
        LabelId::new(labels.len() - 1)
    }
}

impl Builder<'_, '_> {
    /// Adds an instruction with one result, in a new register that it returns.
    pub fn compute(&mut self, mnemonic: &str, sources: &[Operand]) -> Operand {
        let form = Form::lookup(mnemonic.as_bytes(), sources.len() + 1);
        let width = form.roles[0].ty.expect("the form has a typed result").bits();
        let result = self.editor.new_register(Operand::constant(0, width));
        self.assign_form(result, form, sources);
        result
    }

    /// Adds an instruction with one result. Constants take the widths of their places.
    pub fn assign(&mut self, result: Operand, mnemonic: &str, sources: &[Operand]) {
        self.assign_form(result, Form::lookup(mnemonic.as_bytes(), sources.len() + 1), sources);
    }

    fn assign_form(&mut self, result: Operand, form: &'static Form, sources: &[Operand]) {
        let guard = self.guard.take();
        let mut read = SmallVec::<[Operand; 4]>::from_slice(sources);
        read.iter_mut().zip(1..).for_each(|(source, position)| *source = self.fitted(form, source.at(position)));
        let result = result.at(0);
        if self.editor.function.accepts(&result, form.roles[0]) {
            self.guard = guard;
            self.push(form, &[result], &read);
        } else {
            let untyped = self.editor.new_register(result);
            self.push(form, &[untyped], &read);
            self.guard = guard;
            self.copy(result, untyped);
        }
    }

    pub fn copy(&mut self, to: Operand, from: Operand) {
        self.push(Form::mov(to.width), &[to.at(0)], &[Operand { width: to.width, ..from.at(1) }]);
    }

    /// A source as its place takes it: by way of an untyped register, if need be.
    fn fitted(&mut self, form: &Form, mut source: Operand) -> Operand {
        let role = role_at(form, source.position.into(), source.place, || 1);
        if let (OperandKind::Constant, Some(ty)) = (source.kind, role.ty) {
            (source.bits, source.width) = (source.bits & mask(ty.bits()), ty.bits() as u8);
        }
        if self.editor.function.accepts(&source, role) {
            return source;
        }
        let untyped = self.editor.new_register(source);
        self.copy(untyped, source);
        untyped
    }

    /// Makes the next instruction run only where the predicate holds.
    pub fn when(&mut self, predicate: Operand) -> &mut Self {
        self.guard = Some(Operand { position: Operand::HIDDEN, place: Place::Alone, ..predicate });
        self
    }

    /// Adds an instruction whose operands are in their positions and places.
    pub fn push(&mut self, form: &'static Form, written: &[Operand], read: &[Operand]) -> InstructionId {
        let unlinked = |&operand: &Operand| (operand, ValueId::NONE);
        let guard = self.guard.take().as_ref().map(unlinked);
        let instruction =
            self.editor.assemble(self.next, form, written.iter().map(unlinked), read.iter().map(unlinked), guard);
        let id = self.editor.link_instruction(self.next, instruction);
        if let Some(held) = &mut self.held {
            self.editor.link_operands(id, held);
        }
        id
    }

    /// An operand with the value that it has after the code of an [expansion](Editor::expanding) so far.
    pub fn valued(&self, operand: Operand) -> Valued {
        (operand, self.held.as_ref().expect("only an expansion is linked").of(&operand))
    }

    pub fn branch(&mut self, label: LabelId) -> InstructionId {
        self.editor.needs_relinking = true;
        self.push(Form::lookup(b"bra", 1), &[], &[Operand::label(label)])
    }

    pub fn place(&mut self, label: LabelId) {
        self.editor.needs_relinking = true;
        let (span, anchor) = self.editor.place_of(self.next);
        let (kind, before) = (DirectiveKind::Label(label), InstructionId(0));
        self.editor.link_directive(self.next, Directive { kind, span, anchor, provenance: Provenance::New, before });
    }

    /// Places a new label.
    pub fn label(&mut self) -> LabelId {
        let label = self.editor.new_label();
        self.place(label);
        label
    }
}
