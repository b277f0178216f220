//! Declarations of registers, parameters and variables.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::opt;
use nom::sequence::terminated;
use smallvec::SmallVec;

use super::constant::{Constant, expression, integer, integer_literal};
use super::tokens::{Parsed, Tokens, comma_list, name, skip_balanced, token};
use super::{Kind, Span, tokenize};
use crate::isa::Type;

/// Where a declared name lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Register,
    Parameter,
    Global,
    Shared,
    Local,
    Constant,
    /// Textures, and whatever a later PTX adds.
    Other,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub span: Span,
    pub space: Space,
    /// The element type and where its word stands, unless it is opaque.
    pub ty: Option<(Type, Span)>,
    /// 2 for `.v2`, and so on; 1 for a scalar.
    pub vector: u8,
    pub alignment: Option<u64>,
    pub declarators: SmallVec<[Declarator; 1]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Declarator {
    pub name: Span,
    /// `N` in `%r<N>`.
    pub count: Option<u64>,
    /// The product of the array dimensions: 1 for none, 0 if one is left open.
    pub elements: u64,
}

impl Declaration {
    /// The numbers in a declarator's initializer, in order. `None` if there is no initializer, if it holds an address,
    /// or if an inner list may be short.
    pub(crate) fn initial_values(&self, source: &[u8], of: Declarator) -> Option<Vec<Constant>> {
        let mut tokens = Vec::new();
        tokenize(source, Span { start: of.name.start, end: self.span.end }, &mut tokens, |_| false).ok()?;
        let (mut input, _) = declarator(Tokens { source, rest: &tokens }).ok()?;
        input.eat(Kind::Assign).then_some(())?;
        let (mut values, mut depth, mut is_nested) = (Vec::new(), 0_u32, false);
        loop {
            while input.eat(Kind::OpenBrace) {
                depth += 1;
                is_nested |= depth > 1;
            }
            let (rest, value) = expression(input).ok()?;
            values.push(value);
            input = rest;
            while depth > 0 && input.eat(Kind::CloseBrace) {
                depth -= 1;
            }
            if depth == 0 {
                let is_full = values.len() as u64 == of.elements.saturating_mul(self.vector.into());
                return (is_full || !is_nested).then_some(values);
            }
            input.eat(Kind::Comma).then_some(())?;
        }
    }
}

/// The words and one declarator, as in a parameter list.
pub fn parameter(input: Tokens) -> Parsed<Declaration> {
    if input.kind() == Kind::Word && !matches!(input.text(), b".param" | b".reg" | b".align") {
        return input.expected("`.param` or `.reg`");
    }
    let (rest, (mut declaration, declarator)) = (attributes, declarator).parse(input)?;
    declaration.declarators.push(declarator);
    declaration.span.end = declarator.name.end;
    Ok((rest, declaration))
}

/// A declaration up to its `;`.
pub fn declaration(input: Tokens) -> Parsed<Declaration> {
    let (rest, mut declaration) = attributes(input)?;
    let (rest, ()) = comma_list(rest, terminated(declarator, initializer), |one| declaration.declarators.push(one))?;
    let (rest, end) = super::tokens::semicolon(rest)?;
    declaration.span.end = end.end;
    Ok((rest, declaration))
}

fn attributes(mut input: Tokens) -> Parsed<Declaration> {
    let (_, span) = token(Kind::Word, "a declaration")(input)?;
    let declarators = SmallVec::new();
    let mut declaration = Declaration { span, space: Space::Other, ty: None, vector: 1, alignment: None, declarators };
    while input.kind() == Kind::Word {
        let (word, span) = (&input.text()[1..], input.next().span);
        input = input.advance();
        // The first space is the name's own; a later one tells where a `.ptr` points.
        let mut declare_in = |space| {
            if declaration.space == Space::Other {
                declaration.space = space;
            }
        };
        match word {
            b"reg" => declare_in(Space::Register),
            b"param" => declare_in(Space::Parameter),
            b"global" => declare_in(Space::Global),
            b"shared" => declare_in(Space::Shared),
            b"local" => declare_in(Space::Local),
            b"const" => declare_in(Space::Constant),
            [b'v', lanes @ (b'2' | b'4' | b'8')] => declaration.vector = lanes - b'0',
            b"align" => (input, declaration.alignment) = integer_literal.map(Some).parse(input)?,
            b"attribute" => input = parenthesized(input)?.0,
            _ => {
                declaration.ty = str::from_utf8(word).ok().and_then(Type::parse).map(|ty| (ty, span)).or(declaration.ty)
            }
        }
    }
    Ok((input, declaration))
}

/// Steps over `( ... )`.
pub fn parenthesized(input: Tokens) -> Parsed<()> {
    let (input, _) = token(Kind::OpenParen, "`(`")(input)?;
    let (input, ()) = skip_balanced(input, |kind| kind == Kind::CloseParen, "`)`")?;
    Ok((input.advance(), ()))
}

fn declarator(input: Tokens) -> Parsed<Declarator> {
    let (mut input, name) = alt((token(Kind::Sink, "a name"), name)).parse(input)?;
    let mut declarator = Declarator { name, count: None, elements: 1 };
    if input.eat(Kind::Less) {
        (input, declarator.count) = terminated(integer_literal, token(Kind::Greater, "`>`")).map(Some).parse(input)?;
    }
    while input.eat(Kind::OpenBracket) {
        let (rest, size) = terminated(opt(integer), token(Kind::CloseBracket, "`]`")).parse(input)?;
        declarator.elements = declarator.elements.saturating_mul(size.unwrap_or(0));
        input = rest;
    }
    Ok((input, declarator))
}

fn initializer(mut input: Tokens) -> Parsed<()> {
    if !input.eat(Kind::Assign) {
        return Ok((input, ()));
    }
    skip_balanced(input, |kind| matches!(kind, Kind::Comma | Kind::Semicolon), "`;`")
}
