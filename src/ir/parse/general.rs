//! The general parser: statements to an instruction list.

use std::cell::RefCell;

use super::check::{check_operand, check_operand_count, constant_bits, has_usual_layout, role_of};
use super::form_cache::FormCache;
use super::labels::Labels;
use super::scopes::{Resolved, Scopes};
use crate::Error;
use crate::ir::{
    Directive, DirectiveKind, Function, Instruction, InstructionId, Operand, OperandKind, Provenance, RegisterId,
    Symbol, SymbolId, with_room,
};
use crate::isa::{Access, Effect, Form, Opcode, Role, SpecialRegister, Takes, Type, Version};
use crate::syntax::{
    self, Atom, FunctionOutline, Module, Place, Space, Span, Statement, Statements, Term, input_error,
};

const MAX_TERMS: usize = 4096;

thread_local! {
    static FORM_CACHE: RefCell<FormCache> = RefCell::default();
}

pub(super) fn guard_operand(register: RegisterId, is_negated: bool) -> Operand {
    Operand { kind: OperandKind::Register(register), is_negated, ..Operand::CARRY }
}

impl<'a> Function<'a> {
    /// Parses a body, resolves its names and checks its operand types.
    pub fn parse(module: &'a Module<'a>, outline: &'a FunctionOutline) -> Result<Self, Error> {
        Self::parse_in(module, module.source, outline)
    }

    /// Takes the function from `source`, which need not be the module's own text.
    pub(crate) fn parse_in(module: &Module, source: &'a [u8], outline: &'a FunctionOutline) -> Result<Self, Error> {
        let size = outline.body.range().len();
        let mut builder = Builder {
            module,
            source,
            scopes: Scopes::new(source, size),
            labels: Labels::new(size),
            directives: with_room(size / 128, []),
            instructions: with_room(size / 40, []),
            operands: with_room(size / 12, []),
            first_source: 0,
            late_destinations: Vec::new(),
        };
        outline.returns.iter().for_each(|result| builder.scopes.declare(result, true));
        outline.parameters.iter().for_each(|parameter| builder.scopes.declare(parameter, false));
        FORM_CACHE.with_borrow_mut(|cache| builder.add_all(Statements::new(source, outline.body), cache))?;
        builder.resolve_labels()?;
        let Builder { mut scopes, labels, directives, instructions, operands, .. } = builder;
        scopes.hide_covered_names();
        let Scopes { registers, symbols, visibility, .. } = scopes;
        let platform = module.platform;
        Ok(Self {
            source,
            outline,
            platform,
            callees: module.callees(),
            may_be_described: module.has_sections,
            registers,
            symbols,
            directives,
            instructions,
            operands,
            labels: labels.labels,
            visibility,
        })
    }
}

pub(super) struct Builder<'a, 'm> {
    module: &'m Module<'m>,
    pub source: &'a [u8],
    pub scopes: Scopes<'a>,
    labels: Labels<'a>,
    directives: Vec<Directive>,
    instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// Where the sources of the instruction in hand start.
    pub first_source: usize,
    /// Its destinations that come after a source in the text.
    late_destinations: Vec<Operand>,
}

impl<'a> Builder<'a, '_> {
    fn add_all(&mut self, mut statements: Statements<'a>, cache: &mut FormCache) -> Result<(), Error> {
        // The cache is shared with modules in which the same text means something else.
        let may_use_cache = !self.module.has_registers && self.module.platform.target.has_ieee_floats();
        loop {
            let miss = statements.cursor().filter(|_| may_use_cache).and_then(|cursor| self.add_cached(cursor, cache));
            let Some(statement) = statements.advance()? else { return Ok(()) };
            let uncached =
                if let Statement::Instruction(instruction) = statement { miss.zip(Some(instruction)) } else { None };
            self.add(statement)?;
            if let Some((miss, instruction)) = uncached {
                cache.insert(miss, instruction, &self.instructions[self.instructions.len() - 1], self.source);
            }
        }
    }

    fn add(&mut self, statement: Statement) -> Result<(), Error> {
        let source = self.source;
        let before = InstructionId::new(self.instructions.len());
        let (kind, span) = match statement {
            Statement::Instruction(instruction) => return self.add_instruction(instruction),
            Statement::Label(name) => {
                self.scopes.hide(name.text(source));
                (DirectiveKind::Label(self.labels.define_place(source, name, before)?), name)
            }
            Statement::BranchTargets { name, targets } => {
                self.scopes.hide(name.text(source));
                return self.labels.define_table(source, name, targets);
            }
            Statement::CallSignature { name, span } => {
                self.scopes.hide(name.text(source));
                self.labels.define(source, name, None)?;
                (DirectiveKind::CallSignature, span)
            }
            Statement::Declaration(declaration) => {
                self.scopes.declare(&declaration, false);
                (DirectiveKind::Declaration { space: declaration.space, ty: declaration.ty }, declaration.span)
            }
            Statement::Open(span) => {
                self.scopes.open();
                self.labels.open();
                (DirectiveKind::Open, span)
            }
            Statement::Close(span) => {
                self.scopes.close(span.start);
                self.labels.close();
                (DirectiveKind::Close, span)
            }
            Statement::Location(span) => (DirectiveKind::Location, span),
            Statement::Note(span) => (DirectiveKind::Note, span),
        };
        self.directives.push(Directive { kind, span, anchor: span.start, provenance: Provenance::Source, before });
        Ok(())
    }

    fn add_instruction(&mut self, syntax: &syntax::Instruction) -> Result<(), Error> {
        let (mnemonic, first_operand) = (syntax.mnemonic(self.source), self.operands.len());
        let mut form = Form::lookup(mnemonic, syntax.operand_count);
        if form.effect == Effect::Unknown {
            check_operand_count(mnemonic, syntax.operand_count).map_err(|cause| self.error(syntax.span, cause))?;
        }
        // Any function may read and write a register at module scope, so no chain can track it.
        if self.module.has_registers
            && syntax.terms.iter().chain(&syntax.guard).any(|term| self.is_module_register(term))
        {
            form = Form::unknown();
        }
        let mut is_irregular = syntax.is_irregular || form.has_float && !self.module.platform.target.has_ieee_floats();
        self.first_source = first_operand;
        for term in &syntax.terms {
            is_irregular |= !self.add_term(form, &syntax.terms, term)?;
        }
        if self.late_destinations.len() + self.operands.len() - first_operand > MAX_TERMS {
            return Err(self.error(syntax.span, format!("an instruction has more than {MAX_TERMS} operands")));
        }
        if form.effect == Effect::Pure {
            let (written, read) = self.operands[first_operand..].split_at(self.first_source - first_operand);
            is_irregular |= !has_usual_layout(form, written, read);
        }
        let guard = syntax.guard.as_ref().filter(|guard| !self.is_module_register(guard));
        let guard = guard.map(|guard| self.resolve_guard(guard)).transpose()?;
        self.finish_instruction(form, syntax.span, first_operand, guard, is_irregular);
        Ok(())
    }

    fn is_module_register(&mut self, term: &Term) -> bool {
        let name = term.span.text(self.source).split(|&byte| byte == b'.').next().unwrap_or_default();
        matches!(term.atom, Atom::Name { .. })
            && self.module.declares_register(name)
            && self.scopes.resolve(name).is_none()
    }

    fn resolve_guard(&mut self, guard: &Term) -> Result<Operand, Error> {
        match self.scopes.resolve(guard.span.text(self.source)) {
            Some(Resolved::Registers { first, lanes: 1, ty: Type::Pred }) => Ok(guard_operand(first, guard.is_negated)),
            _ => Err(self.error(guard.span, format!("{} is not a declared predicate", guard.span.quote(self.source)))),
        }
    }

    /// Makes an instruction of the operands from `first_operand` on.
    #[inline(always)]
    pub fn finish_instruction(
        &mut self,
        form: &'static Form,
        span: Span,
        first_operand: usize,
        guard: Option<Operand>,
        is_irregular: bool,
    ) {
        if form.writes_carry || form.effect == Effect::Call {
            self.late_destinations.push(Operand::CARRY);
        }
        if !self.late_destinations.is_empty() {
            let at = self.first_source;
            self.first_source += self.late_destinations.len();
            self.operands.splice(at..at, self.late_destinations.drain(..));
        }
        if form.reads_carry {
            self.operands.push(Operand::CARRY);
        }
        self.instructions.push(Instruction {
            form,
            span,
            is_irregular,
            is_guarded: guard.is_some(),
            anchor: span.start,
            provenance: Provenance::Source,
            first_operand: first_operand as u32,
            destination_count: (self.first_source - first_operand) as u16,
            source_count: (self.operands.len() - self.first_source) as u16,
        });
        if let Some(guard) = guard {
            self.operands.push(guard);
        }
    }

    /// Adds the operands of one term, and returns whether they say all that it does.
    fn add_term(&mut self, form: &Form, terms: &[Term], term: &Term) -> Result<bool, Error> {
        let role = role_of(form, terms, term);
        let Term { operand: position, place, is_negated, .. } = *term;
        let width = role.ty.map_or(64, Type::bits) as u8;
        let mut operand = Operand { kind: OperandKind::Sink, bits: 0, width, position, place, is_negated };
        let (mut is_regular, mut register_type) = (true, None);
        match term.atom {
            Atom::Sink => {}
            Atom::Constant(constant) => {
                operand.kind = OperandKind::Constant;
                (operand.bits, is_regular) = constant_bits(constant, role.ty, place);
            }
            Atom::Name { offset } => {
                operand.bits = offset as u64;
                let resolved;
                (resolved, is_regular) = if role.takes == Takes::Label {
                    (None, true)
                } else {
                    self.scopes
                        .resolve(term.span.text(self.source))
                        .map_or_else(|| self.resolve_part(term.span), |whole| (Some(whole), true))
                };
                match resolved {
                    Some(Resolved::Registers { first, lanes: 1, ty }) => {
                        (operand.kind, operand.width, register_type) =
                            (OperandKind::Register(first), ty.bits() as u8, Some(ty));
                        is_regular &= (offset == 0 || place == Place::Address) && (!is_negated || ty == Type::Pred);
                    }
                    Some(Resolved::Registers { first, lanes, ty }) => {
                        self.push_lanes(Operand { width: ty.bits() as u8, ..operand }, first, lanes, role);
                        return Ok(true);
                    }
                    Some(Resolved::Symbol(symbol)) => operand.kind = OperandKind::Symbol(symbol),
                    None => operand.kind = self.resolve_outside(term.span, form, role),
                }
            }
        }
        if let Err(cause) = check_operand(role, term, register_type) {
            return Err(
                self.error(term.span, format!("{} {cause} in `{}`", term.span.quote(self.source), form.mnemonic))
            );
        }
        self.push(operand, role);
        Ok(is_regular)
    }

    fn push(&mut self, operand: Operand, role: Role) {
        match role.access {
            Access::Read => self.operands.push(operand),
            Access::Write if self.first_source == self.operands.len() => {
                self.operands.push(operand);
                self.first_source += 1;
            }
            Access::Write => self.late_destinations.push(operand),
            Access::ReadWrite => {
                self.operands.push(operand);
                self.late_destinations
                    .extend(operand.register().map(|_| Operand { position: Operand::HIDDEN, ..operand }));
            }
        }
    }

    #[cold]
    fn push_lanes(&mut self, operand: Operand, first: RegisterId, lanes: u8, role: Role) {
        let place = if operand.place == Place::Alone { Place::Vector } else { operand.place };
        for lane in 0..u32::from(lanes) {
            self.push(Operand { kind: OperandKind::Register(RegisterId(first.0 + lane)), place, ..operand }, role);
        }
    }

    /// Resolves `v.x` to an element, and `%r1.b0` to its register, which is then not read as a whole.
    pub fn resolve_part(&mut self, span: Span) -> (Option<Resolved>, bool) {
        let name = span.text(self.source);
        let Some(dot) = memchr::memchr(b'.', name) else { return (None, true) };
        let lane = match name[dot + 1..] {
            [letter] => b"xyzwrgba".iter().position(|&each| each == letter).map(|index| index as u32 % 4),
            _ => None,
        };
        match (self.scopes.resolve(&name[..dot]), lane) {
            (Some(Resolved::Registers { first, lanes: lanes @ 2.., ty }), Some(lane)) if lane < lanes.into() => {
                (Some(Resolved::Registers { first: RegisterId(first.0 + lane), lanes: 1, ty }), true)
            }
            (None, _) => (None, true),
            (whole, _) => (whole, false),
        }
    }

    /// Resolves a name that no block declares: a special register, a name at module scope, or a label.
    pub fn resolve_outside(&mut self, name: Span, form: &Form, role: Role) -> OperandKind {
        let text = name.text(self.source);
        if role.takes != Takes::Label {
            if let Some(special) = SpecialRegister::lookup(text) {
                return OperandKind::Special(special);
            }
            if let Some(&space) = self.module.names.get(text) {
                return self.new_symbol(name, space);
            }
        }
        // A later PTX may add special registers, which `mov` and `cvt` read.
        let may_be_special = matches!(form.opcode, Opcode::Mov | Opcode::Cvt)
            && role.access == Access::Read
            && self.module.platform.version > Version::NEWEST;
        // OptiX resolves these itself, before it assembles.
        let is_optix_call = form.effect == Effect::Call && (text.starts_with(b"_optix_") || text.starts_with(b"_rt_"));
        let may_be_undeclared = may_be_special || is_optix_call || form.effect == Effect::Unknown;
        OperandKind::Targets(self.labels.refer(name, InstructionId::new(self.instructions.len()), may_be_undeclared))
    }

    fn new_symbol(&mut self, name: Span, space: Space) -> OperandKind {
        let aligned_size = self.module.aligned_sizes.get(name.text(self.source)).copied().unwrap_or(0);
        self.scopes.symbols.push(Symbol { name, number: None, space, aligned_size });
        OperandKind::Symbol(SymbolId::new(self.scopes.symbols.len() - 1))
    }

    /// Replaces each stand-in for a label by the label, or by a symbol if the name is no code's.
    fn resolve_labels(&mut self) -> Result<(), Error> {
        self.labels.resolve_tables(self.source)?;
        let references = std::mem::take(&mut self.labels.references);
        for in_one_instruction in references.chunk_by(|a, b| a.instruction == b.instruction) {
            let instruction = self.instructions[in_one_instruction[0].instruction.index()];
            for index in instruction.operands() {
                let OperandKind::Targets(stand_in) = self.operands[index].kind else { continue };
                let reference = &references[stand_in.index()];
                self.operands[index].kind = match self.labels.resolve(self.source, reference)? {
                    Some(label) => OperandKind::Targets(label),
                    None => self.new_symbol(reference.name, Space::Other),
                };
            }
        }
        Ok(())
    }

    #[cold]
    fn error(&self, at: Span, cause: String) -> Error {
        input_error(self.source, at.start, cause)
    }
}
