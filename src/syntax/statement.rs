//! The statements of a function body, one at a time.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::preceded;

use super::constant::integer_literal;
use super::declaration::declaration;
use super::tokens::{Parsed, Tokens, comma, comma_list, explain, name, semicolon, skip_balanced, token};
use super::{Cursor, Declaration, Instruction, Kind, Span, Token, tokenize};
use crate::Error;

#[derive(Debug)]
pub enum Statement<'a> {
    Instruction(&'a Instruction),
    Declaration(Declaration),
    Label(Span),
    /// `name: .branchtargets a, b;`. An entry `a<3>` has its count.
    BranchTargets {
        name: Span,
        targets: Vec<(Span, Option<u64>)>,
    },
    /// A name for a `.callprototype` or for `.calltargets`.
    CallSignature {
        name: Span,
        span: Span,
    },
    Open(Span),
    Close(Span),
    /// `.loc`
    Location(Span),
    /// `.pragma` and the like, which change no result.
    Note(Span),
}

/// Parses a body.
pub struct Statements<'a> {
    cursor: Cursor<'a>,
    /// Text before the cursor that is still to be parsed.
    tokens: Vec<Token>,
    next_token: usize,
    instruction: Instruction,
}

impl<'a> Statements<'a> {
    pub fn new(source: &'a [u8], within: Span) -> Self {
        let cursor = Cursor::new(&source[..within.end as usize], within.start as usize);
        Self { cursor, tokens: Vec::with_capacity(128), next_token: 0, instruction: Instruction::default() }
    }

    /// The next statement, or `None` at the end.
    pub fn advance(&mut self) -> Result<Option<Statement<'_>>, Error> {
        if let Some(cursor) = self.cursor() {
            cursor.skip_space_and_comments();
            let start = cursor.at();
            if let Some(statement) = cursor.simple_statement() {
                return Ok(Some(statement));
            }
            self.tokenize_from(start)?;
        }
        self.parse_tokens()
    }

    /// Lets the caller take the next statements itself, unless they are tokens already.
    pub(crate) fn cursor(&mut self) -> Option<&mut Cursor<'a>> {
        (self.next_token + 1 >= self.tokens.len()).then_some(&mut self.cursor)
    }

    /// Stops after a `;` outside any brackets, which is certain to end a statement.
    fn tokenize_from(&mut self, start: usize) -> Result<(), Error> {
        let (source, mut depth) = (self.cursor.source, 0u32);
        self.tokens.clear();
        self.next_token = 0;
        tokenize(source, Span::new(start..source.len()), &mut self.tokens, |kind| {
            match kind {
                Kind::OpenBrace | Kind::OpenParen => depth += 1,
                Kind::CloseBrace | Kind::CloseParen => depth = depth.saturating_sub(1),
                _ => {}
            }
            kind == Kind::Semicolon && depth == 0
        })?;
        self.cursor = Cursor::new(source, self.tokens[self.tokens.len() - 1].span.end as usize);
        Ok(())
    }

    fn parse_tokens(&mut self) -> Result<Option<Statement<'_>>, Error> {
        let input = Tokens { source: self.cursor.source, rest: &self.tokens[self.next_token..] };
        let parsed = match input.kind() {
            Kind::End => return Ok(None),
            Kind::OpenBrace => Ok((input.advance(), Statement::Open(input.next().span))),
            Kind::CloseBrace => Ok((input.advance(), Statement::Close(input.next().span))),
            Kind::Word => directive(input),
            Kind::Name if input.kind_after_next() == Kind::Colon => {
                labelled(input.next().span, input.advance().advance())
            }
            _ => self.instruction.parse(input).map(|(rest, ())| (rest, Statement::Instruction(&self.instruction))),
        };
        let (rest, statement) = parsed.map_err(|error| explain(input.source, error))?;
        self.next_token = self.tokens.len() - rest.rest.len();
        Ok(Some(statement))
    }
}

fn directive<'s>(input: Tokens) -> Parsed<Statement<'s>> {
    let (rest, ()) = match input.text() {
        b".loc" | b".loc_intermediate" => {
            let (rest, ()) = location(input.advance())?;
            return Ok((rest, Statement::Location(span_between(input, rest))));
        }
        b".file" => file(input.advance())?,
        b".target" => comma_list(input.advance(), name, drop)?,
        b".reg" | b".param" | b".local" | b".shared" | b".global" | b".const" | b".extern" | b".align" => {
            return declaration.map(Statement::Declaration).parse(input);
        }
        _ => through_semicolon(input)?,
    };
    Ok((rest, Statement::Note(span_between(input, rest))))
}

/// The tokens that a parser took from `input` to leave `rest`.
fn span_between(input: Tokens, rest: Tokens) -> Span {
    let last = input.rest[(input.rest.len() - rest.rest.len()).saturating_sub(1)];
    Span { start: input.next().span.start, end: last.span.end }
}

fn labelled<'s>(label: Span, input: Tokens) -> Parsed<Statement<'s>> {
    match input.text() {
        b".branchtargets" => {
            let mut targets = Vec::new();
            let count = preceded(token(Kind::Less, "`<`"), (integer_literal, token(Kind::Greater, "`>`")));
            let target = (name, opt(count.map(|(count, _)| count)));
            let (rest, ()) = comma_list(input.advance(), target, |target| targets.push(target))?;
            Ok((semicolon(rest)?.0, Statement::BranchTargets { name: label, targets }))
        }
        b".callprototype" | b".calltargets" => {
            let (rest, ()) = through_semicolon(input)?;
            let span = Span { start: label.start, ..span_between(input, rest) };
            Ok((rest, Statement::CallSignature { name: label, span }))
        }
        _ => Ok((input, Statement::Label(label))),
    }
}

pub(super) fn through_semicolon(input: Tokens) -> Parsed<()> {
    let (rest, ()) = skip_balanced(input, |kind| kind == Kind::Semicolon, "`;`")?;
    Ok((rest.advance(), ()))
}

/// What follows `.loc`: `file line column [, function_name label[+n], inlined_at file line column]`.
fn location(input: Tokens) -> Parsed<()> {
    let number = || token(Kind::Integer, "a number");
    let (mut input, _) = (number(), number(), opt(number())).parse(input)?;
    if input.eat(Kind::Comma) {
        let label = token(Kind::Word, "a label").or(name);
        let offset = opt((token(Kind::Plus, "`+`"), number()));
        input = (name, label, offset, comma, name, number(), number(), number()).parse(input)?.0;
    }
    Ok((input, ()))
}

/// What follows `.file`: `index "name" [, timestamp, size]`.
pub(super) fn file(input: Tokens) -> Parsed<()> {
    let detail = || opt((comma, integer_literal));
    let string = || token(Kind::String, "a file name");
    (integer_literal, string(), opt(string()), detail(), detail()).map(drop).parse(input)
}
