//! Parses the text of every edit again, among its function's declarations, and holds it against what the engine
//! meant. Untouched instructions are left out, so this costs little.

use crate::edit::Edit;
use crate::ir::{
    DirectiveKind, Function, InstructionId, Operand, OperandKind, Provenance, Register, check_availability, filled,
    with_room,
};
use crate::isa::Effect;
use crate::syntax::{FunctionOutline, Module, Space, Span};
use crate::{Error, ErrorKind};

/// `written` are the instructions that the edits hold.
pub fn recheck(
    module: &Module,
    function: &Function,
    written: &[InstructionId],
    edits: &[Edit],
    prefix: &str,
) -> Result<(), Error> {
    let skeleton = Skeleton::new(function, written, edits, prefix);
    let outline = FunctionOutline { body: Span::new(0..skeleton.text.len()), ..FunctionOutline::default() };
    let checked = Function::parse_in(module, &skeleton.text, &outline)
        .and_then(|parsed| check_availability(&parsed).map(|()| parsed));
    let cause = match checked {
        Ok(parsed) if skeleton.agrees(&parsed, function, written) => return Ok(()),
        Ok(_) => "its text does not read back as it was meant".into(),
        Err(error) => error.message,
    };
    // An edit may keep an instruction that the module's target lacked all along.
    check_availability(&Function::parse(module, function.outline)?)?;
    let cause = format!("the rewritten {} fails its check: {cause}", function.outline.name.quote(function.source));
    Err(Error::new(ErrorKind::Internal, cause).at(function.source, function.outline.name.start as usize))
}

/// A body of parameters, declarations, scopes, labels and edits.
#[derive(Default)]
struct Skeleton {
    text: Vec<u8>,
    /// Where each declaration stands in `text`, and where it starts in the source. Retyping keeps lengths.
    declarations: Vec<(Span, u32)>,
    prefix: String,
}

impl Skeleton {
    fn new(function: &Function, written: &[InstructionId], edits: &[Edit], prefix: &str) -> Self {
        let source = function.source;
        let size = edits.iter().map(|edit| edit.text.len() + 1).sum::<usize>() + 1024;
        let mut this = Self { text: with_room(size, *b"{"), prefix: prefix.into(), ..Self::default() };
        // Parameters have long names, and few edits read one.
        let is_symbol = |operand: &Operand| matches!(operand.kind, OperandKind::Symbol(_));
        let has_symbols = written.iter().any(|&id| operands(function, id).iter().any(is_symbol));
        let formals = function.outline.returns.iter().chain(&function.outline.parameters);
        for formal in formals.filter(|formal| has_symbols || formal.space == Space::Register) {
            this.declare(source, formal.span);
            this.text.push(b';');
        }
        let mut edits = edits.iter().peekable();
        // For each open block, the state before it, and how many edits were left.
        let mut blocks = Vec::new();
        let needs_labels =
            written.iter().any(|&id| function[id].is_new() && function[id].form.effect == Effect::Branch);
        for directive in function.directives.iter().filter(|directive| directive.provenance == Provenance::Source) {
            let span = directive.span;
            while let Some(edit) = edits.next_if(|edit| edit.range.start <= span.start as usize) {
                this.text.extend(edit.text.as_bytes());
                this.text.push(b'\n');
            }
            match directive.kind {
                DirectiveKind::Open => {
                    blocks.push((this.text.len(), this.declarations.len(), edits.len()));
                    this.text.push(b'{');
                }
                DirectiveKind::Close => match blocks.pop() {
                    Some((length, declarations, left)) if left == edits.len() => {
                        this.text.truncate(length);
                        this.declarations.truncate(declarations);
                    }
                    _ => this.text.push(b'}'),
                },
                DirectiveKind::Label(_) if needs_labels => {
                    this.declare(source, span);
                    this.text.push(b':');
                }
                DirectiveKind::CallSignature => _ = this.declare(source, span),
                DirectiveKind::Label(_) | DirectiveKind::Location | DirectiveKind::Note => {}
                DirectiveKind::Declaration { .. } => {
                    let start = this.declare(source, span);
                    if let Some(edit) = edits.next_if(|edit| edit.range.start < span.end as usize) {
                        let word = start + edit.range.start - span.start as usize;
                        this.text.splice(word..word + edit.range.len(), edit.text.bytes());
                    }
                }
            }
        }
        this.text.push(b'}');
        this
    }

    fn declare(&mut self, source: &[u8], span: Span) -> usize {
        let start = self.text.len();
        self.declarations.push((Span::new(start..start + span.range().len()), span.start));
        self.text.extend(span.text(source));
        start
    }

    fn agrees(&self, parsed: &Function, meant: &Function, written: &[InstructionId]) -> bool {
        // By register that was read back, the one that it has been found to be.
        let mut matched = filled(None, parsed.registers.len());
        let mut is_same = |(found, wanted): (&Operand, &Operand)| {
            let is_same_kind = match found.register().zip(wanted.register()) {
                Some((found, wanted)) => {
                    matched[found.index()].replace(wanted) == Some(wanted)
                        || self.is_same_register(parsed, &parsed[found], meant, &meant[wanted])
                }
                None => self.is_same_kind(parsed, found.kind, meant, wanted.kind),
            };
            is_same_kind
                && (found.bits, found.is_negated, found.place) == (wanted.bits, wanted.is_negated, wanted.place)
        };
        let agrees = |(read, &id): (InstructionId, &InstructionId)| {
            let (found, wanted) = (operands(parsed, read), operands(meant, id));
            parsed[read].form == meant[id].form
                && parsed[read].is_irregular == meant[id].is_irregular
                && (parsed[read].form.effect != Effect::Unknown || !meant[id].is_new())
                && found.len() == wanted.len()
                && found.iter().zip(wanted).all(&mut is_same)
        };
        parsed.instruction_count() == written.len() && (0..).map(InstructionId).zip(written).all(agrees)
    }

    fn is_same_register(&self, parsed: &Function, found: &Register, meant: &Function, wanted: &Register) -> bool {
        self.is_same_name(parsed, found.name, meant, wanted.name)
            && (found.ty, found.number, found.lane) == (wanted.ty, wanted.number, wanted.lane)
    }

    fn is_same_kind(&self, parsed: &Function, found: OperandKind, meant: &Function, wanted: OperandKind) -> bool {
        match (found, wanted) {
            (OperandKind::Symbol(found), OperandKind::Symbol(wanted)) => {
                parsed.symbols[found.index()].name.text(parsed.source)
                    == meant.symbols[wanted.index()].name.text(meant.source)
            }
            (OperandKind::Targets(found), OperandKind::Targets(wanted)) => {
                let (name, mut printed) = (parsed.labels[found.index()].name, String::new());
                meant.print_label(wanted, &self.prefix, &mut printed);
                name.text(parsed.source) == printed.as_bytes()
                    && self.is_same_name(parsed, name, meant, meant.labels[wanted.index()].name)
            }
            (found, wanted) => found == wanted,
        }
    }

    /// Whether a name was bound to the declaration that was meant, or to a copy of it in an edit.
    fn is_same_name(&self, parsed: &Function, found: Span, meant: &Function, wanted: Span) -> bool {
        let earlier = &self.declarations[..self.declarations.partition_point(|(span, _)| span.start <= found.start)];
        match earlier.last().filter(|(span, _)| found.start < span.end) {
            Some((span, source_start)) => source_start + (found.start - span.start) == wanted.start,
            None => wanted.range().is_empty() || found.text(parsed.source) == wanted.text(meant.source),
        }
    }
}

fn operands<'f>(function: &'f Function, id: InstructionId) -> &'f [Operand] {
    &function.operands[function[id].operands()]
}
