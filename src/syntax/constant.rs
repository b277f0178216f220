//! Literals and constant expressions, evaluated as they are parsed.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::tokens::{Parsed, Problem, Tokens, token};
use super::{Kind, MAX_NESTING, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The bits of an `0f` literal, which is never converted.
    Single(u32),
    Double(f64),
}

impl Constant {
    /// The bits, if this is an integer.
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            _ => None,
        }
    }

    fn truth(holds: bool) -> Self {
        Self::Signed(holds.into())
    }

    fn with_bits(self, bits: u64) -> Self {
        if matches!(self, Self::Unsigned(_)) { Self::Unsigned(bits) } else { Self::Signed(bits as i64) }
    }
}

const BAD_OPERANDS: Problem = Problem::Invalid("this operator cannot take these constants");

pub fn integer(input: Tokens) -> Parsed<u64> {
    let (rest, value) = expression(input)?;
    value.integer().map_or_else(|| input.expected("an integer"), |bits| Ok((rest, bits)))
}

/// An integer literal alone, for where `>` or a second number may follow.
pub fn integer_literal(input: Tokens) -> Parsed<u64> {
    let (rest, _) = token(Kind::Integer, "a number")(input)?;
    Ok((rest, integer_bits(input.text())))
}

/// What waits for the operand in hand. Each operator is the input at its token.
#[derive(Clone, Copy)]
enum Pending<'a> {
    Parenthesis,
    /// A sign, `!`, `~` or the type of a cast.
    Prefix(Tokens<'a>),
    /// With its left operand.
    Binary(Tokens<'a>, Constant),
    /// A `?` with its condition, and then with its first arm too.
    Then(Tokens<'a>, Constant),
    Otherwise(Tokens<'a>, Constant, Constant),
}

/// Parses by operator precedence. It keeps its own stack, as a thread's may be too small for the deepest nesting.
pub fn expression(mut input: Tokens) -> Parsed<Constant> {
    let mut pending = SmallVec::<[Pending; 4]>::new();
    loop {
        if pending.len() > MAX_NESTING {
            return input.fail(Problem::TooDeep);
        }
        let next = match input.kind() {
            Kind::OpenParen if input.kind_after_next() == Kind::Word => {
                let ty = input.advance();
                input = ty.advance();
                close_parenthesis(input)?;
                Pending::Prefix(ty)
            }
            Kind::OpenParen => Pending::Parenthesis,
            _ if matches!(input.text(), b"+" | b"-" | b"!" | b"~") => Pending::Prefix(input),
            _ => {
                let (operand, next);
                (input, operand) = literal(input)?;
                (input, next) = reduce(input, operand, &mut pending)?;
                match next {
                    ControlFlow::Continue(operator) => operator,
                    ControlFlow::Break(value) => return Ok((input, value)),
                }
            }
        };
        pending.push(next);
        input = input.advance();
    }
}

/// Applies what binds tighter than the next token. Gives that token's operator, or else the whole expression's value.
fn reduce<'a>(
    mut input: Tokens<'a>,
    mut value: Constant,
    pending: &mut SmallVec<[Pending<'a>; 4]>,
) -> Parsed<'a, ControlFlow<Constant, Pending<'a>>> {
    let next = loop {
        let (operator, result) = match pending.last().copied() {
            Some(Pending::Prefix(operator)) => (operator, apply_prefix(operator.text(), value)),
            Some(Pending::Binary(operator, left)) if precedence(operator) >= precedence(input) => match (left, value) {
                (Constant::Double(left), Constant::Double(right)) => {
                    (operator, apply_to_floats(operator.text(), left, right))
                }
                _ => (operator, apply_to_integers(operator.text(), left, value)),
            },
            _ if precedence(input).is_some() => break Pending::Binary(input, value),
            _ if input.kind() == Kind::Question => break Pending::Then(input, value),
            Some(Pending::Then(operator, condition)) => {
                token(Kind::Colon, "`:`")(input)?;
                pending.pop();
                break Pending::Otherwise(operator, condition, value);
            }
            Some(Pending::Otherwise(operator, condition, then)) => {
                (operator, condition.integer().map(|truth| if truth != 0 { then } else { value }))
            }
            Some(_) => {
                input = close_parenthesis(input)?.0;
                (input, Some(value))
            }
            None => return Ok((input, ControlFlow::Break(value))),
        };
        let Some(result) = result else { return operator.fail(BAD_OPERANDS) };
        value = result;
        pending.pop();
    };
    Ok((input, ControlFlow::Continue(next)))
}

fn close_parenthesis(input: Tokens) -> Parsed<Span> {
    token(Kind::CloseParen, "`)`")(input)
}

fn precedence(input: Tokens) -> Option<u8> {
    use Kind::*;
    if !matches!(input.kind(), Operator | Plus | Minus | Pipe | Less | Greater) {
        return None;
    }
    Some(match input.text() {
        b"||" => 1,
        b"&&" => 2,
        b"|" => 3,
        b"^" => 4,
        b"&" => 5,
        b"==" | b"!=" => 6,
        b"<" | b">" | b"<=" | b">=" => 7,
        b"<<" | b">>" => 8,
        b"+" | b"-" => 9,
        b"*" | b"/" | b"%" => 10,
        _ => return None,
    })
}

fn literal(input: Tokens) -> Parsed<Constant> {
    let text = input.text();
    let literal = match input.kind() {
        Kind::Integer => {
            let bits = integer_bits(text);
            let is_unsigned = text.ends_with(b"U") || bits > i64::MAX as u64;
            if is_unsigned { Constant::Unsigned(bits) } else { Constant::Signed(bits as i64) }
        }
        Kind::ExactSingle => Constant::Single(digits(&text[2..], 16) as u32),
        Kind::ExactDouble => Constant::Double(f64::from_bits(digits(&text[2..], 16))),
        Kind::Decimal => Constant::Double(String::from_utf8_lossy(text).parse().expect("the lexer matched a float")),
        Kind::Name if text == b"WARP_SZ" => Constant::Signed(32),
        _ => return input.expected("an operand"),
    };
    Ok((input.advance(), literal))
}

fn apply_prefix(operator: &[u8], operand: Constant) -> Option<Constant> {
    Some(match (operator, operand, operand.integer()) {
        (b"+", ..) => operand,
        (b"-", Constant::Double(value), _) => Constant::Double(-value),
        (b"-", _, Some(bits)) => operand.with_bits(bits.wrapping_neg()),
        (b"!", _, Some(bits)) => Constant::truth(bits == 0),
        (b"~", _, Some(bits)) => Constant::Unsigned(!bits),
        (b".s64", _, Some(bits)) => Constant::Signed(bits as i64),
        (b".u64", _, Some(bits)) => Constant::Unsigned(bits),
        _ => return None,
    })
}

fn integer_bits(text: &[u8]) -> u64 {
    match text.strip_suffix(b"U").unwrap_or(text) {
        [b'0', b'x' | b'X', hex @ ..] => digits(hex, 16),
        [b'0', b'b' | b'B', binary @ ..] => digits(binary, 2),
        [b'0', octal @ ..] => digits(octal, 8),
        decimal => digits(decimal, 10),
    }
}

/// Wraps around on overflow, as ptxas does.
fn digits(text: &[u8], radix: u64) -> u64 {
    let digit = |byte: u8| u64::from(char::from(byte).to_digit(16).unwrap_or(0));
    text.iter().fold(0, |value: u64, &byte| value.wrapping_mul(radix).wrapping_add(digit(byte)))
}

fn compare(operator: &[u8], order: Option<std::cmp::Ordering>) -> Option<Constant> {
    use std::cmp::Ordering::*;
    Some(Constant::truth(match operator {
        b"==" => order == Some(Equal),
        b"!=" => order != Some(Equal),
        b"<" => order == Some(Less),
        b">" => order == Some(Greater),
        b"<=" => matches!(order, Some(Less | Equal)),
        b">=" => matches!(order, Some(Greater | Equal)),
        _ => return None,
    }))
}

fn apply_to_floats(operator: &[u8], left: f64, right: f64) -> Option<Constant> {
    Some(Constant::Double(match operator {
        b"+" => left + right,
        b"-" => left - right,
        b"*" => left * right,
        b"/" => left / right,
        _ => return compare(operator, left.partial_cmp(&right)),
    }))
}

fn apply_to_integers(operator: &[u8], left: Constant, right: Constant) -> Option<Constant> {
    let (a, b) = (left.integer()?, right.integer()?);
    let common = if matches!(right, Constant::Unsigned(_)) { right } else { left };
    let widen =
        |bits: u64, like| if matches!(like, Constant::Signed(_)) { i128::from(bits as i64) } else { bits.into() };
    Some(match operator {
        b"+" => common.with_bits(a.wrapping_add(b)),
        b"-" => common.with_bits(a.wrapping_sub(b)),
        b"*" => common.with_bits(a.wrapping_mul(b)),
        b"/" => common.with_bits(widen(a, common).checked_div(widen(b, common))? as u64),
        b"%" => Constant::Unsigned(a.checked_rem(b)?),
        b"<<" => left.with_bits(a.wrapping_shl(b as u32)),
        b">>" => left.with_bits((widen(a, left) >> (b % 64)) as u64),
        b"&" => common.with_bits(a & b),
        b"|" => common.with_bits(a | b),
        b"^" => common.with_bits(a ^ b),
        b"&&" => Constant::truth(a != 0 && b != 0),
        b"||" => Constant::truth(a != 0 || b != 0),
        _ => return compare(operator, Some(widen(a, common).cmp(&widen(b, common)))),
    })
}
