//! Statements to an instruction list.

use smallvec::SmallVec;

use super::check::{check_operand, check_operand_count, constant_bits, role_of};
use super::labels::{Label, Labels};
use super::scopes::{Resolved, Scopes};
use super::{Function, Instruction, InstructionId, Operand, OperandKind, RegisterId, Structure, Symbol, SymbolId};
use crate::Error;
use crate::isa::{Access, Effect, Form, Opcode, Role, SpecialRegister, Takes, Type, Version};
use crate::syntax::{
    self, Atom, FunctionOutline, Module, Place, Space, Span, Statement, Statements, Term, input_error, tokenize,
};

const MAX_TERMS: usize = 4096;
const CARRY: Operand = Operand {
    kind: OperandKind::Register(RegisterId::CARRY),
    bits: 0,
    width: 1,
    position: Operand::HIDDEN,
    place: Place::Alone,
    is_negated: false,
};

impl<'a> Function<'a> {
    /// Parses a body, resolves its names and checks its operand types.
    pub fn parse(module: &'a Module<'a>, outline: &'a FunctionOutline) -> Result<Self, Error> {
        Self::parse_in(module, module.source, outline)
    }

    /// Takes the function from `source`, which need not be the module's own text.
    pub(crate) fn parse_in(module: &Module, source: &'a [u8], outline: &'a FunctionOutline) -> Result<Self, Error> {
        let size = outline.body.range().len();
        let mut tokens = Vec::with_capacity(size / 4 + 8);
        tokenize(source, outline.body, &mut tokens, |_| false)?;
        let mut builder = Builder {
            module,
            source,
            scopes: Scopes::new(source, size),
            labels: Labels::default(),
            structure: Vec::new(),
            instructions: Vec::with_capacity(tokens.len() / 7),
            operands: Vec::with_capacity(tokens.len() / 2),
            sources: Vec::new(),
        };
        outline.returns.iter().for_each(|result| builder.scopes.declare(result, true));
        outline.parameters.iter().for_each(|parameter| builder.scopes.declare(parameter, false));
        let mut statements = Statements::new(source, &tokens);
        while let Some(statement) = statements.advance()? {
            builder.add(statement)?;
        }
        let targets = builder.resolve_labels()?;
        let Builder { mut scopes, structure, instructions, operands, .. } = builder;
        scopes.hide_covered_names();
        let Scopes { registers, symbols, visibility, .. } = scopes;
        let platform = module.platform;
        Ok(Self {
            source,
            outline,
            platform,
            registers,
            symbols,
            structure,
            instructions,
            operands,
            targets,
            visibility,
        })
    }
}

struct Builder<'a, 'm> {
    module: &'m Module<'m>,
    source: &'a [u8],
    scopes: Scopes<'a>,
    labels: Labels<'a>,
    structure: Vec<Structure>,
    instructions: Vec<Instruction>,
    operands: Vec<Operand>,
    /// The sources of the instruction in hand, which go after its destinations.
    sources: Vec<Operand>,
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, statement: Statement) -> Result<(), Error> {
        let source = self.source;
        let (name, label) = match statement {
            Statement::Instruction(instruction) => return self.add_instruction(instruction),
            Statement::Label(name) => (name, Label::Place(InstructionId::new(self.instructions.len()))),
            Statement::BranchTargets { name, targets } => (name, Label::List(targets)),
            Statement::CallSignature(name) => (name, Label::Signature),
            Statement::Declaration(declaration) => {
                self.scopes.declare(&declaration, false);
                let register_type = declaration.ty.filter(|_| declaration.space == Space::Register);
                self.structure.push(Structure::Declaration { span: declaration.span, register_type });
                return Ok(());
            }
            Statement::Open(span) => {
                self.scopes.open();
                self.labels.open();
                self.structure.push(Structure::Open(span));
                return Ok(());
            }
            Statement::Close(span) => {
                self.scopes.close(span.start);
                self.labels.close();
                self.structure.push(Structure::Close(span));
                return Ok(());
            }
            Statement::Note => return Ok(()),
        };
        self.scopes.hide(name.text(source));
        self.labels.define(source, name, label)
    }

    fn add_instruction(&mut self, syntax: &syntax::Instruction) -> Result<(), Error> {
        let mnemonic = syntax.mnemonic(self.source);
        let form = Form::lookup(mnemonic, syntax.operand_count);
        if form.effect == Effect::Unknown {
            check_operand_count(mnemonic, syntax.operand_count).map_err(|cause| self.error(syntax.span, cause))?;
        }
        let first_operand = self.operands.len();
        let mut is_irregular = syntax.is_irregular;
        self.sources.clear();
        for term in &syntax.terms {
            is_irregular |= !self.add_term(form, &syntax.terms, term)?;
            if self.sources.len() + self.operands.len() - first_operand > MAX_TERMS {
                return Err(self.error(syntax.span, format!("an instruction has more than {MAX_TERMS} operands")));
            }
        }
        let is_unknown = form.effect == Effect::Unknown;
        if form.writes_carry || is_unknown || form.effect == Effect::Call {
            self.operands.push(CARRY);
        }
        if form.reads_carry || is_unknown {
            self.sources.push(CARRY);
        }
        self.instructions.push(Instruction {
            form,
            span: syntax.span,
            is_irregular,
            is_guarded: syntax.guard.is_some(),
            is_new: false,
            first_operand: first_operand as u32,
            destination_count: (self.operands.len() - first_operand) as u16,
            source_count: self.sources.len() as u16,
        });
        self.operands.extend_from_slice(&self.sources);
        if let Some(guard) = &syntax.guard {
            match self.scopes.resolve(guard.span.text(self.source)) {
                Some(Resolved::Registers { first, lanes: 1 })
                    if self.scopes.registers[first.index()].ty == Type::Pred =>
                {
                    self.operands.push(Operand {
                        kind: OperandKind::Register(first),
                        is_negated: guard.is_negated,
                        ..CARRY
                    });
                }
                _ => {
                    return Err(self
                        .error(guard.span, format!("{} is not a declared predicate", guard.span.quote(self.source))));
                }
            }
        }
        Ok(())
    }

    /// Adds the operands of one term, and returns whether they say all that it does.
    #[inline]
    fn add_term(&mut self, form: &Form, terms: &[Term], term: &Term) -> Result<bool, Error> {
        let role = role_of(form, terms, term);
        let width = role.ty.map_or(64, Type::bits) as u8;
        let Term { operand: position, place, is_negated, .. } = *term;
        let mut operand = Operand { kind: OperandKind::Sink, bits: 0, width, position, place, is_negated };
        let mut is_regular = true;
        match term.atom {
            Atom::Sink => {}
            Atom::Constant(constant) => {
                operand.kind = OperandKind::Constant;
                (operand.bits, is_regular) = constant_bits(constant, role.ty, place);
            }
            Atom::Name { offset } => {
                operand.bits = offset as u64;
                let name = term.span.text(self.source);
                let resolved = if role.takes == Takes::Label { None } else { self.scopes.resolve(name) };
                let (resolved, is_whole) =
                    resolved.map_or_else(|| self.resolve_part(name, role), |whole| (Some(whole), true));
                is_regular = is_whole;
                match resolved {
                    Some(Resolved::Registers { first, lanes: 1 }) => {
                        operand.kind = OperandKind::Register(first);
                        operand.width = self.scopes.registers[first.index()].ty.bits() as u8;
                        is_regular &= (offset == 0 || place == Place::Address) && (!is_negated || operand.width == 1);
                    }
                    Some(Resolved::Registers { first, lanes }) => {
                        operand.width = self.scopes.registers[first.index()].ty.bits() as u8;
                        operand.place = if place == Place::Alone { Place::Vector } else { place };
                        for lane in 0..u32::from(lanes) {
                            self.push(
                                Operand { kind: OperandKind::Register(RegisterId(first.0 + lane)), ..operand },
                                role,
                            );
                        }
                        return Ok(true);
                    }
                    Some(Resolved::Symbol(symbol)) => operand.kind = OperandKind::Symbol(symbol),
                    None => operand.kind = self.resolve_outside(term.span, form, role),
                }
            }
        }
        let register_type = operand.register().map(|register| self.scopes.registers[register.index()].ty);
        if let Err(cause) = check_operand(role, term, register_type) {
            return Err(
                self.error(term.span, format!("{} {cause} in `{}`", term.span.quote(self.source), form.mnemonic))
            );
        }
        self.push(operand, role);
        Ok(is_regular)
    }

    #[inline]
    fn push(&mut self, operand: Operand, role: Role) {
        match role.access {
            Access::Read => self.sources.push(operand),
            Access::Write => self.operands.push(operand),
            Access::ReadWrite => {
                self.sources.push(operand);
                self.operands.extend(operand.register().map(|_| Operand { position: Operand::HIDDEN, ..operand }));
            }
        }
    }

    /// Resolves `v.x` to an element, and `%r1.b0` to its register, which is then not read as a whole.
    fn resolve_part(&mut self, name: &[u8], role: Role) -> (Option<Resolved>, bool) {
        let Some(dot) = memchr::memchr(b'.', name).filter(|_| role.takes != Takes::Label) else { return (None, true) };
        let lane = match name[dot + 1..] {
            [letter] => b"xyzwrgba".iter().position(|&each| each == letter).map(|index| index as u32 % 4),
            _ => None,
        };
        match (self.scopes.resolve(&name[..dot]), lane) {
            (Some(Resolved::Registers { first, lanes: lanes @ 2.. }), Some(lane)) if lane < lanes.into() => {
                (Some(Resolved::Registers { first: RegisterId(first.0 + lane), lanes: 1 }), true)
            }
            (None, _) => (None, true),
            (whole, _) => (whole, false),
        }
    }

    /// Resolves a name that no block declares: a special register, a name at module scope, or a label.
    fn resolve_outside(&mut self, name: Span, form: &Form, role: Role) -> OperandKind {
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
        OperandKind::Targets(self.labels.refer(name, may_be_special || form.effect == Effect::Unknown))
    }

    fn new_symbol(&mut self, name: Span, space: Space) -> OperandKind {
        self.scopes.symbols.push(Symbol { name, number: None, space });
        OperandKind::Symbol(SymbolId::new(self.scopes.symbols.len() - 1))
    }

    fn resolve_labels(&mut self) -> Result<Vec<SmallVec<[InstructionId; 2]>>, Error> {
        let resolved = self.labels.resolve(self.source)?;
        if resolved.iter().any(|(_, targets)| targets.is_empty()) {
            for index in 0..self.operands.len() {
                if let OperandKind::Targets(id) = self.operands[index].kind
                    && let (name, targets) = &resolved[id.index()]
                    && targets.is_empty()
                {
                    self.operands[index].kind = self.new_symbol(*name, Space::Other);
                }
            }
        }
        Ok(resolved.into_iter().map(|(_, targets)| targets).collect())
    }

    #[cold]
    fn error(&self, at: Span, cause: String) -> Error {
        input_error(self.source, at.start, cause)
    }
}
