//! Instructions. Operands are flattened into terms, each of which remembers where it stood.

use super::constant::{expression, integer};
use super::tokens::{Parsed, Problem, Tokens, name, token};
use super::{Constant, Kind, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Atom {
    /// A register, variable, label or function, plus an offset as in `%rd1+4`.
    Name {
        offset: i64,
    },
    Constant(Constant),
    /// `_`
    Sink,
}

/// What encloses a term within its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Alone,
    /// In `{ }`.
    Vector,
    /// In `[ ]`, at any depth.
    Address,
    /// In the `( )` of a call.
    List,
    /// After `|`.
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub atom: Atom,
    /// The term's first token: for a name, the name.
    pub span: Span,
    /// Which comma-separated operand this is part of.
    pub operand: u8,
    pub place: Place,
    /// `!p`, or `-r` in a video instruction.
    pub is_negated: bool,
}

/// An instruction. The parser reuses one, so that no statement allocates.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// From the guard to the `;`.
    pub span: Span,
    pub guard: Option<Term>,
    pub terms: Vec<Term>,
    pub operand_count: usize,
    /// Whether the terms leave out part of the text, such as `.unified` or the form `array[index]`.
    pub is_irregular: bool,
    mnemonic: Span,
    /// The mnemonic, if the source has gaps in it.
    joined: Vec<u8>,
}

impl Instruction {
    /// The opcode with its modifiers, without gaps.
    pub fn mnemonic<'a>(&'a self, source: &'a [u8]) -> &'a [u8] {
        if self.joined.is_empty() { self.mnemonic.text(source) } else { &self.joined }
    }

    pub(super) fn parse<'a>(&mut self, mut input: Tokens<'a>) -> Parsed<'a, ()> {
        self.terms.clear();
        self.joined.clear();
        (self.span, self.guard, self.operand_count, self.is_irregular) = (input.next().span, None, 0, false);
        if input.eat(Kind::At) {
            let is_negated = input.eat(Kind::Bang);
            let span;
            (input, span) = name(input)?;
            self.guard =
                Some(Term { atom: Atom::Name { offset: 0 }, span, operand: 0, place: Place::Alone, is_negated });
        }
        (input, self.mnemonic) = token(Kind::Name, "a statement")(input)?;
        while input.kind() == Kind::Word {
            if self.joined.is_empty() {
                self.joined.extend(self.mnemonic.text(input.source));
            }
            self.joined.extend(input.text());
            input = input.advance();
        }
        while input.kind() != Kind::Semicolon {
            if self.operand_count > 0 && !input.eat(Kind::Comma) {
                return input.expected("`,` or `;`");
            }
            if self.operand_count > u8::MAX.into() {
                return input.fail(Problem::Invalid("an instruction has more than 256 operands"));
            }
            // Most operands are one register.
            if input.kind() == Kind::Name
                && matches!(input.kind_after_next(), Kind::Comma | Kind::Semicolon)
                && is_name(input)
            {
                self.push(Atom::Name { offset: 0 }, input.next().span, Place::Alone, false);
                input = input.advance();
            } else {
                input = self.operand(input)?.0;
            }
            self.operand_count += 1;
        }
        self.span.end = input.next().span.end;
        Ok((input.advance(), ()))
    }

    fn push(&mut self, atom: Atom, span: Span, place: Place, is_negated: bool) {
        self.terms.push(Term { atom, span, operand: self.operand_count as u8, place, is_negated });
    }

    fn operand<'a>(&mut self, input: Tokens<'a>) -> Parsed<'a, ()> {
        let is_call = || self.mnemonic.text(input.source).split(|&byte| byte == b'.').next() == Some(b"call");
        let (mut input, ()) = match input.kind() {
            Kind::OpenBracket => self.group(input, Place::Address, Kind::CloseBracket, "`,` or `]`")?,
            Kind::OpenBrace => self.group(input, Place::Vector, Kind::CloseBrace, "`,` or `}`")?,
            Kind::OpenParen if is_call() => self.group(input, Place::List, Kind::CloseParen, "`,` or `)`")?,
            Kind::Name if input.kind_after_next() == Kind::OpenBracket => {
                self.is_irregular = true;
                let (input, ()) = self.term(input, Place::Address)?;
                self.group(input, Place::Address, Kind::CloseBracket, "`]`")?
            }
            _ => self.term(input, Place::Alone)?,
        };
        while input.eat(Kind::Word) {
            self.is_irregular = true;
        }
        if input.eat(Kind::Pipe) { self.term(input, Place::Second) } else { Ok((input, ())) }
    }

    fn group<'a>(&mut self, input: Tokens<'a>, place: Place, close: Kind, what: &'static str) -> Parsed<'a, ()> {
        let mut input = input.advance();
        if place == Place::List && input.eat(close) {
            return Ok((input, ()));
        }
        loop {
            (input, ()) = if close == Kind::CloseBracket && input.kind() == Kind::OpenBrace {
                self.is_irregular = true;
                self.group(input, place, Kind::CloseBrace, "`,` or `}`")?
            } else {
                self.term(input, place)?
            };
            while input.eat(Kind::Word) {
                self.is_irregular = true;
            }
            if input.eat(close) {
                return Ok((input, ()));
            }
            if !input.eat(Kind::Comma) {
                return input.expected(what);
            }
        }
    }

    fn term<'a>(&mut self, mut input: Tokens<'a>, place: Place) -> Parsed<'a, ()> {
        let is_negated = matches!(input.kind(), Kind::Bang | Kind::Minus) && is_name(input.advance());
        if is_negated {
            input = input.advance();
        }
        let span = input.next().span;
        let (rest, atom) = if input.kind() == Kind::Sink {
            (input.advance(), Atom::Sink)
        } else if is_name(input) {
            let rest = input.advance();
            let (rest, offset) =
                if matches!(rest.kind(), Kind::Plus | Kind::Minus) { integer(rest)? } else { (rest, 0) };
            (rest, Atom::Name { offset: offset as i64 })
        } else {
            expression(input).map(|(rest, constant)| (rest, Atom::Constant(constant)))?
        };
        self.push(atom, span, place, is_negated);
        Ok((rest, ()))
    }
}

fn is_name(input: Tokens) -> bool {
    input.kind() == Kind::Name && input.text() != b"WARP_SZ"
}
