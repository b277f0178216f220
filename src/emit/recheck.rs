//! Parses the text of every edit again, among its function's declarations, and holds it against what the engine
//! meant. Untouched instructions are left out, so this costs little.

use crate::edit::Edit;
use crate::ir::{Function, InstructionId, Operand, OperandKind, Structure, check_availability};
use crate::isa::Effect;
use crate::syntax::{FunctionOutline, Module, Span};
use crate::{Error, ErrorKind};

pub fn recheck(module: &Module, function: &Function, edits: &[Edit]) -> Result<(), Error> {
    let skeleton = Skeleton::new(function, edits);
    let outline = FunctionOutline { body: Span::new(0..skeleton.text.len()), ..FunctionOutline::default() };
    let checked = Function::parse_in(module, &skeleton.text, &outline)
        .and_then(|parsed| check_availability(&parsed).map(|()| parsed));
    let cause = match checked {
        Ok(parsed) if skeleton.agrees(&parsed, function) => return Ok(()),
        Ok(_) => "its text does not read back as it was meant".into(),
        Err(error) => error.message,
    };
    // An edit may keep an instruction that the module's target lacked all along.
    check_availability(&Function::parse(module, function.outline)?)?;
    let cause = format!("the rewritten {} fails its check: {cause}", function.outline.name.quote(function.source));
    Err(Error::new(ErrorKind::Internal, cause).at(function.source, function.outline.name.start as usize))
}

/// A body of parameters, declarations, blocks and edits.
#[derive(Default)]
struct Skeleton {
    text: Vec<u8>,
    /// Where each declaration starts in `text`, and where in the source. Retyping keeps lengths.
    declarations: Vec<(u32, u32)>,
}

impl Skeleton {
    fn new(function: &Function, edits: &[Edit]) -> Self {
        let source = function.source;
        let mut this = Self { text: b"{".into(), ..Self::default() };
        for formal in function.outline.returns.iter().chain(&function.outline.parameters) {
            this.declare(source, formal.span);
            this.text.push(b';');
        }
        let mut edits = edits.iter().peekable();
        // For each open block, the state before it, and how many edits were left.
        let mut blocks = Vec::new();
        for statement in &function.structure {
            let (Structure::Open(span) | Structure::Close(span) | Structure::Declaration { span, .. }) = *statement;
            while let Some(edit) = edits.next_if(|edit| edit.range.start <= span.start as usize) {
                this.text.extend(edit.text.as_bytes());
            }
            match statement {
                Structure::Open(_) => {
                    blocks.push((this.text.len(), this.declarations.len(), edits.len()));
                    this.text.push(b'{');
                }
                Structure::Close(_) => match blocks.pop() {
                    Some((length, declarations, left)) if left == edits.len() => {
                        this.text.truncate(length);
                        this.declarations.truncate(declarations);
                    }
                    _ => this.text.push(b'}'),
                },
                Structure::Declaration { .. } => {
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
        self.declarations.push((start as u32, span.start));
        self.text.extend(span.text(source));
        start
    }

    fn agrees(&self, parsed: &Function, meant: &Function) -> bool {
        let new = || meant.instructions().filter(|(_, instruction)| instruction.is_new).map(|(id, _)| id);
        let agrees = |(read, id): (InstructionId, InstructionId)| {
            let (found, wanted) = (operands(parsed, read), operands(meant, id));
            parsed[read].form == meant[id].form
                && parsed[read].form.effect != Effect::Unknown
                && !parsed[read].is_irregular
                && found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| self.is_same(parsed, found, meant, wanted))
        };
        parsed.instruction_count() == new().count() && parsed.instructions().map(|(id, _)| id).zip(new()).all(agrees)
    }

    fn is_same(&self, parsed: &Function, found: &Operand, meant: &Function, wanted: &Operand) -> bool {
        let is_same_kind = match (found.kind, wanted.kind) {
            (OperandKind::Register(found), OperandKind::Register(wanted)) => {
                let (found, wanted) = (&parsed[found], &meant[wanted]);
                let is_same_name =
                    wanted.name.range().is_empty() || self.source_offset(found.name.start) == Some(wanted.name.start);
                is_same_name && (found.ty, found.number, found.lane) == (wanted.ty, wanted.number, wanted.lane)
            }
            (OperandKind::Symbol(found), OperandKind::Symbol(wanted)) => {
                parsed.symbols[found.index()].name.text(parsed.source)
                    == meant.symbols[wanted.index()].name.text(meant.source)
            }
            (found, wanted) => found == wanted,
        };
        is_same_kind && (found.bits, found.is_negated, found.place) == (wanted.bits, wanted.is_negated, wanted.place)
    }

    fn source_offset(&self, offset: u32) -> Option<u32> {
        let index = self.declarations.partition_point(|&(start, _)| start <= offset).checked_sub(1)?;
        let (start, source_start) = self.declarations[index];
        Some(source_start + (offset - start))
    }
}

fn operands<'f>(function: &'f Function, id: InstructionId) -> &'f [Operand] {
    &function.operands[function[id].destinations().start..function[id].reads().end]
}
