//! nom's view of a token slice, and the smallest parsers over it.

use nom::Parser;

use super::{Kind, Span, Token, input_error, too_deep};
use crate::Error;

/// The tokens that remain. They always end with [`Kind::End`], which no parser consumes.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub source: &'a [u8],
    pub rest: &'a [Token],
}

impl<'a> Tokens<'a> {
    pub fn next(self) -> Token {
        self.rest[0]
    }

    pub fn kind(self) -> Kind {
        self.next().kind
    }

    pub fn kind_after_next(self) -> Kind {
        self.rest.get(1).map_or(Kind::End, |token| token.kind)
    }

    pub fn text(self) -> &'a [u8] {
        self.next().span.text(self.source)
    }

    pub fn advance(self) -> Self {
        Self { rest: &self.rest[1..], ..self }
    }

    /// Steps over the next token if it is of this kind.
    pub fn eat(&mut self, kind: Kind) -> bool {
        let found = self.kind() == kind;
        if found {
            *self = self.advance();
        }
        found
    }

    pub fn expected<T>(self, what: &'static str) -> Parsed<'a, T> {
        Err(nom::Err::Error(Mismatch { found: self.next(), problem: Problem::Expected(what) }))
    }

    pub fn fail<T>(self, problem: Problem) -> Parsed<'a, T> {
        Err(nom::Err::Failure(Mismatch { found: self.next(), problem }))
    }
}

#[derive(Clone, Copy)]
pub enum Problem {
    Expected(&'static str),
    Invalid(&'static str),
    TooDeep,
}

pub struct Mismatch {
    found: Token,
    problem: Problem,
}

impl nom::error::ParseError<Tokens<'_>> for Mismatch {
    fn from_error_kind(input: Tokens, _: nom::error::ErrorKind) -> Self {
        Self { found: input.next(), problem: Problem::Expected("something else") }
    }

    fn append(_: Tokens, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

pub type Parsed<'a, T> = nom::IResult<Tokens<'a>, T, Mismatch>;

#[cold]
pub fn explain(source: &[u8], error: nom::Err<Mismatch>) -> Error {
    let (nom::Err::Error(Mismatch { found, problem }) | nom::Err::Failure(Mismatch { found, problem })) = error else {
        unreachable!("no parser is streaming")
    };
    let cause = match problem {
        Problem::Expected(what) if found.kind != Kind::End => {
            format!("expected {what}, found {}", found.span.quote(source))
        }
        Problem::Expected(what) => format!("expected {what}, but the text ends; is the file truncated?"),
        Problem::Invalid(cause) => cause.into(),
        Problem::TooDeep => too_deep(),
    };
    input_error(source, found.span.start, cause)
}

/// One token of a kind; `what` names it in an error.
pub fn token<'a>(kind: Kind, what: &'static str) -> impl Fn(Tokens<'a>) -> Parsed<'a, Span> {
    move |input| if input.kind() == kind { Ok((input.advance(), input.next().span)) } else { input.expected(what) }
}

pub fn comma(input: Tokens) -> Parsed<Span> {
    token(Kind::Comma, "`,`")(input)
}

pub fn semicolon(input: Tokens) -> Parsed<Span> {
    token(Kind::Semicolon, "`;`")(input)
}

pub fn name(input: Tokens) -> Parsed<Span> {
    token(Kind::Name, "a name")(input)
}

/// One or more items with commas between them. Each goes to `keep`, so that callers choose the container.
pub fn comma_list<'a, T>(
    mut input: Tokens<'a>,
    mut item: impl Parser<Tokens<'a>, Output = T, Error = Mismatch>,
    mut keep: impl FnMut(T),
) -> Parsed<'a, ()> {
    loop {
        let (rest, value) = item.parse(input)?;
        keep(value);
        input = rest;
        if !input.eat(Kind::Comma) {
            return Ok((input, ()));
        }
    }
}

/// Steps over tokens, and the brackets among them, to the first at the outer level that `stops` accepts.
pub fn skip_balanced<'a>(mut input: Tokens<'a>, stops: impl Fn(Kind) -> bool, what: &'static str) -> Parsed<'a, ()> {
    let mut depth = 0usize;
    while depth > 0 || !stops(input.kind()) {
        match input.kind() {
            Kind::OpenBrace | Kind::OpenParen if depth == super::MAX_NESTING => return input.fail(Problem::TooDeep),
            Kind::OpenBrace | Kind::OpenParen => depth += 1,
            Kind::CloseBrace | Kind::CloseParen if depth > 0 => depth -= 1,
            Kind::CloseBrace | Kind::CloseParen | Kind::End => return input.expected(what),
            _ => {}
        }
        input = input.advance();
    }
    Ok((input, ()))
}
