//! The editor's state, its log, and the primitives that all edits share.

use std::cell::OnceCell;
use std::ops::Deref;

use crate::edit::RuleId;
use crate::ir::{
    Directive, DirectiveKind, Function, Graph, Instruction, InstructionId, Operand, OperandKind, Provenance, Register,
    RegisterId, RegisterSummary, Statement, ValueId, with_room,
};
use crate::isa::{Form, Type};
use crate::syntax::{Space, Span};

/// A rule's part in what is written at one statement of the source.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The `span` and `anchor` of the statement that was changed or added.
    pub span: Span,
    pub anchor: u32,
    pub rule: RuleId,
    /// Whether the rule fired here, rather than changing this statement for a rewrite elsewhere.
    pub has_fired: bool,
}

#[derive(Default)]
pub struct History {
    pub changes: Vec<Change>,
    /// Type words of declarations, with their new spelling.
    pub retyped: Vec<(Span, String, RuleId)>,
}

/// A graph that can be changed. It reads as the [`Graph`].
pub struct Editor<'a> {
    pub(super) graph: Graph<'a>,
    history: History,
    /// The rule whose rewrite is under way.
    rule: RuleId,
    /// How many more rewrites `--limit` allows.
    pub rewrites_left: u64,
    /// The values that have gained or lost a use. Whoever reads the list clears it.
    pub changed_uses: Vec<ValueId>,
    pub(super) is_edited: bool,
    /// Whether an edit has outdated the control-flow graph or the chains.
    pub(super) needs_relinking: bool,
    /// Whether there is an [expansion](Self::expanding), part of which may be unused.
    pub(super) has_expansions: bool,
    /// Whether a phi has lost some of its uses, which may leave it only those of other phis.
    pub(super) has_phi_lost_use: bool,
    /// Which directives are `.loc`s, once a copy has asked.
    pub(super) locations: OnceCell<Vec<usize>>,
}

impl<'a> Deref for Editor<'a> {
    type Target = Graph<'a>;

    #[inline]
    fn deref(&self) -> &Graph<'a> {
        &self.graph
    }
}

impl<'a> Editor<'a> {
    pub fn new(function: Function<'a>, rewrites_left: u64) -> Self {
        Self {
            graph: Graph::new(function),
            history: History { changes: with_room(256, []), retyped: Vec::new() },
            rule: RuleId(0),
            rewrites_left,
            changed_uses: with_room(256, []),
            is_edited: false,
            needs_relinking: false,
            has_expansions: false,
            has_phi_lost_use: false,
            locations: OnceCell::new(),
        }
    }

    pub fn finish(self) -> (Function<'a>, History) {
        debug_assert!(!self.is_edited, "the last edits were not committed");
        (self.graph.function, self.history)
    }

    /// Starts a rewrite of `root`, unless the limit forbids it. All edits until the next one are this rule's.
    #[must_use]
    pub fn begin(&mut self, root: InstructionId, rule: RuleId) -> bool {
        let Some(left) = self.rewrites_left.checked_sub(1) else { return false };
        let Instruction { span, anchor, .. } = self[root];
        (self.rewrites_left, self.rule) = (left, rule);
        self.history.changes.push(Change { span, anchor, rule, has_fired: true });
        true
    }

    /// For a caller that has made sure of these [limits](Graph::index_limits).
    pub fn limit_indices(&mut self, limits: [[u64; 3]; 2]) {
        self.graph.index_limits = limits;
    }

    /// For a caller that has tested [these bits](Graph::assumed_zeros) of `from`, a register with one definition.
    pub fn assume_zeros(&mut self, copy: Operand, from: Operand, zeros: u64) {
        self.graph.assumed_zeros.extend(copy.register().zip(from.register().map(|from| (from, zeros))));
    }

    pub fn changes(&self) -> &[Change] {
        &self.history.changes
    }

    /// Whether anything has changed since the last commit.
    pub fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// Gives the registers that the body declares as `from` the type `to`, whose name must be as long.
    pub fn retype(&mut self, from: Type, to: Type, rule: RuleId) {
        let Function { registers, directives, outline, .. } = &mut self.graph.function;
        let retyped_before = self.history.retyped.len();
        for directive in directives.iter() {
            let DirectiveKind::Declaration { space: Space::Register, ty: Some((ty, word)) } = directive.kind else {
                continue;
            };
            if ty == from && self.rewrites_left > 0 {
                self.rewrites_left -= 1;
                self.history.retyped.push((word, format!(".{}", to.name()), rule));
            } else if ty == from {
                return retype_before(registers, outline.body.start..word.start, from, to);
            }
        }
        if self.history.retyped.len() > retyped_before {
            retype_before(registers, outline.body.start..outline.body.end, from, to);
        }
    }

    /// A new register of the operand's width, as an operand in the same place.
    pub fn new_register(&mut self, like: Operand) -> Operand {
        let Graph { function, chains, .. } = &mut self.graph;
        let ty = Type::untyped(like.width.into()).expect("operands have the widths of types");
        let register = RegisterId::new(function.registers.len());
        let name = Span::default();
        function.registers.push(Register { ty, name, number: None, lane: None, is_result: false, binding: 0 });
        chains.registers.push(RegisterSummary { definition_count: 1, width: like.width, ..Default::default() });
        Operand { kind: OperandKind::Register(register), bits: 0, is_negated: false, ..like }
    }

    /// Logs that the text at a statement changes.
    pub(super) fn touch(&mut self, statement: Statement) {
        let (span, anchor) = self.place_of(statement);
        self.is_edited = true;
        if self.history.changes.last().is_none_or(|last| (last.span, last.anchor) != (span, anchor)) {
            self.history.changes.push(Change { span, anchor, rule: self.rule, has_fired: false });
        }
    }

    /// The span and anchor of a statement, which those inserted before it share.
    pub(super) fn place_of(&self, statement: Statement) -> (Span, u32) {
        match statement {
            Statement::Instruction(id) => (self[id].span, self[id].anchor),
            Statement::Directive(index) => {
                let directive = &self.function.directives[index as usize];
                (directive.span, directive.anchor)
            }
        }
    }

    /// Appends the operands of a new instruction that stands at `place`.
    pub(super) fn assemble(
        &mut self,
        place: Statement,
        form: &'static Form,
        written: impl ExactSizeIterator<Item = (Operand, ValueId)>,
        read: impl ExactSizeIterator<Item = (Operand, ValueId)>,
        guard: Option<(Operand, ValueId)>,
    ) -> Instruction {
        self.touch(place);
        let (span, anchor) = self.place_of(place);
        let first_operand = self.function.operands.len() as u32;
        self.graph.has_opcode[form.opcode as usize] = true;
        let (destination_count, source_count) = (written.len() as u16, read.len() as u16);
        written.chain(read).chain(guard).for_each(|(operand, value)| {
            self.graph.function.operands.push(operand);
            self.graph.chains.operand_values.push(value);
        });
        Instruction {
            form,
            span,
            anchor,
            provenance: Provenance::New,
            is_irregular: false,
            is_guarded: guard.is_some(),
            first_operand,
            destination_count,
            source_count,
        }
    }

    pub(super) fn link_instruction(&mut self, next: Statement, instruction: Instruction) -> InstructionId {
        let id = InstructionId::new(self.function.instruction_count());
        let position = match next {
            Statement::Instruction(next) => self.position(next),
            Statement::Directive(index) => self.function.directives[index as usize].before,
        };
        let graph = &mut self.graph;
        graph.layout_mut().insert_before(next, id.into());
        graph.function.instructions.push(instruction);
        graph.cfg.block_of.push(graph.cfg.block_of.get(position.index()).copied().unwrap_or(graph.cfg.order()[0]));
        graph.inserted_at.push(position);
        graph.is_removed.push(false);
        id
    }

    pub(super) fn link_directive(&mut self, next: Statement, directive: Directive) -> Statement {
        self.touch(next);
        let new = Statement::Directive(self.function.directives.len() as u32);
        let anchor = self.place_of(next).1;
        self.graph.layout_mut().insert_before(next, new);
        self.graph.function.directives.push(Directive { anchor, ..directive });
        new
    }

    pub(super) fn mark_removed(&mut self, id: InstructionId) {
        self.touch(id.into());
        self.graph.is_removed[id.index()] = true;
    }
}

fn retype_before(registers: &mut [Register], declared: std::ops::Range<u32>, from: Type, to: Type) {
    let is_retyped = |register: &&mut Register| register.ty == from && declared.contains(&register.name.start);
    registers.iter_mut().filter(is_retyped).for_each(|register| register.ty = to);
}
