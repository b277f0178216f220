//! The statements of a function, in order and with every name resolved.

use std::ops::{Index, Range};

use smallvec::SmallVec;

use super::id;
use crate::isa::{Effect, Form, Platform, SpecialRegister, Type};
use crate::syntax::{Callees, FunctionOutline, Place, Space, Span};

id!(
    /// An instruction's place in its function.
    InstructionId
);
id!(
    /// One register. Two declarations of one name give two registers, and so do two elements of a vector.
    RegisterId
);
id!(SymbolId);
id!(
    /// A label, or a `.branchtargets` list.
    LabelId
);

impl RegisterId {
    /// The hidden flag of `add.cc` and `addc`.
    pub const CARRY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub ty: Type,
    /// The declared name: `%r` for `%r7` of `%r<9>`. Empty for the carry flag and for fresh registers.
    pub name: Span,
    /// The 7 of `%r7`.
    pub number: Option<u32>,
    /// Which element of a vector register this is.
    pub lane: Option<u8>,
    /// Whether the caller reads it: a `.reg` result of a `.func`.
    pub is_result: bool,
    /// The declaration, as an index into `Function::visibility`.
    pub(crate) binding: u32,
}

/// A variable, a parameter, a function or a call signature.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// The name where it is declared, or for a name at module scope where it is used.
    pub name: Span,
    /// The 7 of `tile7`, if it is declared as `tile<9>`.
    pub number: Option<u32>,
    pub space: Space,
    /// The size in bytes of a variable at module scope that is aligned to 16 of them. Otherwise 0.
    pub(crate) aligned_size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Register(RegisterId),
    Constant,
    Special(SpecialRegister),
    Symbol(SymbolId),
    Targets(LabelId),
    Sink,
}

/// One register, constant or name. A vector or an address gives one for each of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub kind: OperandKind,
    /// A constant's bits, or the offset after a name.
    pub bits: u64,
    /// The width of the register, or of the type that the instruction gives any other operand.
    pub width: u8,
    /// Which comma-separated operand this is part of; `HIDDEN` if it is not written out.
    pub position: u8,
    pub place: Place,
    pub is_negated: bool,
}

impl Operand {
    pub const HIDDEN: u8 = u8::MAX;
    pub(crate) const CARRY: Self =
        Self { kind: OperandKind::Register(RegisterId::CARRY), position: Self::HIDDEN, ..Self::constant(0, 1) };

    pub(crate) const fn constant(bits: u64, width: u32) -> Self {
        Self {
            kind: OperandKind::Constant,
            bits,
            width: width as u8,
            position: 0,
            place: Place::Alone,
            is_negated: false,
        }
    }

    pub(crate) const fn label(label: LabelId) -> Self {
        Self { kind: OperandKind::Targets(label), ..Self::constant(0, 64) }
    }

    /// The same operand, alone at another position.
    pub(crate) fn at(self, position: u8) -> Self {
        Self { position, place: Place::Alone, ..self }
    }

    /// The bits of a constant.
    pub(crate) fn literal(&self) -> Option<u64> {
        (self.kind == OperandKind::Constant).then_some(self.bits)
    }

    pub fn register(&self) -> Option<RegisterId> {
        if let OperandKind::Register(register) = self.kind { Some(register) } else { None }
    }
}

/// Where a statement's text comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// It stands in the source, untouched.
    Source,
    /// It repeats the text of its span elsewhere.
    Copy,
    /// A rule made it, so it is printed.
    New,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub form: &'static Form,
    /// The statement of the source that this is, copies, replaces, or was inserted at.
    pub span: Span,
    /// The start of the statement of the source in whose place, or before which, it is written out.
    pub(crate) anchor: u32,
    pub(crate) provenance: Provenance,
    /// Whether the operands say more than `semantics` can take: `%r1+4`, `%r1.b0`, an oddly typed constant.
    pub is_irregular: bool,
    pub is_guarded: bool,
    pub(crate) first_operand: u32,
    pub(crate) destination_count: u16,
    pub(crate) source_count: u16,
}

impl Instruction {
    /// Calls `work` with this instruction. Once inlined, `work` has a copy for each common number of operands, in
    /// which its short loops are unrolled.
    #[inline(always)]
    pub(crate) fn unrolled<R>(self, work: impl FnOnce(&Self) -> R) -> R {
        match (self.destination_count, self.source_count) {
            (1, 1) => work(&Self { destination_count: 1, source_count: 1, ..self }),
            (1, 2) => work(&Self { destination_count: 1, source_count: 2, ..self }),
            (1, 3) => work(&Self { destination_count: 1, source_count: 3, ..self }),
            (0, _) => work(&Self { destination_count: 0, ..self }),
            _ => work(&self),
        }
    }

    /// Whether control may go on to the next instruction.
    pub(crate) fn falls_through(&self) -> bool {
        self.is_guarded || !matches!(self.form.effect, Effect::Branch | Effect::Exit)
    }

    pub(crate) fn is_new(&self) -> bool {
        self.provenance == Provenance::New
    }

    /// The destinations, the sources and the guard.
    pub(crate) fn operands(&self) -> Range<usize> {
        self.first_operand as usize..self.reads().end
    }

    pub(crate) fn destinations(&self) -> Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.destination_count)
    }

    pub(crate) fn sources(&self) -> Range<usize> {
        let start = self.destinations().end;
        start..start + usize::from(self.source_count)
    }

    pub(crate) fn guard(&self) -> Option<usize> {
        self.is_guarded.then(|| self.sources().end)
    }

    /// The sources and the guard.
    pub(crate) fn reads(&self) -> Range<usize> {
        self.sources().start..self.sources().end + usize::from(self.is_guarded)
    }
}

/// A statement that is no instruction. Its `span`, `anchor` and `provenance` are as in [`Instruction`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Directive {
    pub kind: DirectiveKind,
    pub span: Span,
    pub anchor: u32,
    pub provenance: Provenance,
    /// The next instruction, or the id after the last one's.
    pub before: InstructionId,
}

impl Directive {
    pub fn is_pragma(&self, source: &[u8]) -> bool {
        self.kind == DirectiveKind::Note && self.span.text(source).starts_with(b".pragma")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DirectiveKind {
    Open,
    Close,
    /// `ty` is the type, and where its word stands.
    Declaration {
        space: Space,
        ty: Option<(Type, Span)>,
    },
    /// `.callprototype` or `.calltargets`
    CallSignature,
    Label(LabelId),
    /// `.loc`
    Location,
    /// `.pragma` and the like
    Note,
}

/// A label, or a `.branchtargets` list.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    /// Empty for a new label.
    pub name: Span,
    /// The instruction after the label, or after each entry.
    pub targets: SmallVec<[InstructionId; 2]>,
    /// Empty unless it is a list.
    pub entries: Vec<LabelId>,
}

/// A function definition.
#[derive(Debug)]
pub struct Function<'a> {
    pub source: &'a [u8],
    pub outline: &'a FunctionOutline,
    pub platform: Platform,
    pub(crate) callees: Callees,
    /// Whether debug information may name its variables.
    pub(crate) may_be_described: bool,
    pub registers: Vec<Register>,
    pub symbols: Vec<Symbol>,
    /// From the body's `{` to its `}`.
    pub(crate) directives: Vec<Directive>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) labels: Vec<Label>,
    /// For each declaration, where in the source its names are certain to mean it. Empty if it is ever hidden.
    pub(crate) visibility: Vec<Span>,
}

impl Function<'_> {
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = (InstructionId, &Instruction)> {
        self.instructions.iter().enumerate().map(|(index, instruction)| (InstructionId::new(index), instruction))
    }

    /// What the instruction writes, sinks included, then the carry flag. An unknown one may write all its registers.
    pub fn destinations(&self, id: InstructionId) -> &[Operand] {
        &self.operands[self[id].destinations()]
    }

    /// What the instruction reads, then the carry flag. An operand that is also written is here too.
    pub fn sources(&self, id: InstructionId) -> &[Operand] {
        &self.operands[self[id].sources()]
    }

    pub fn guard(&self, id: InstructionId) -> Option<&Operand> {
        self[id].guard().map(|index| &self.operands[index])
    }

    /// Where a branch may go. The end of the body is the id after the last instruction's.
    pub fn targets(&self, id: LabelId) -> &[InstructionId] {
        &self.labels[id.index()].targets
    }

    /// The labels that an instruction names.
    pub(crate) fn labels_of(&self, id: InstructionId) -> impl Iterator<Item = LabelId> {
        let label = |operand: &Operand| if let OperandKind::Targets(label) = operand.kind { Some(label) } else { None };
        self.sources(id).iter().filter_map(label)
    }

    /// The instruction's statement in the source.
    pub fn text(&self, id: InstructionId) -> &[u8] {
        self[id].span.text(self.source)
    }

    /// Whether a rule made the register.
    pub(crate) fn is_new_register(&self, register: RegisterId) -> bool {
        register != RegisterId::CARRY && self[register].name.range().is_empty()
    }

    /// Whether the register's name is certain to mean it at an instruction.
    pub(crate) fn is_visible(&self, register: RegisterId, at: InstructionId) -> bool {
        let Span { start, end } = self.visibility[self[register].binding as usize];
        (start..end).contains(&self[at].span.start)
    }
}

impl Index<InstructionId> for Function<'_> {
    type Output = Instruction;

    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id.index()]
    }
}

impl Index<RegisterId> for Function<'_> {
    type Output = Register;

    fn index(&self, id: RegisterId) -> &Register {
        &self.registers[id.index()]
    }
}
