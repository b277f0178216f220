//! Literals and constant expressions, evaluated as they are parsed.

use nom::Parser;
use nom::sequence::{preceded, terminated};

use super::tokens::{Parsed, Problem, Tokens, token};
use super::{Kind, MAX_NESTING};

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

pub fn expression(input: Tokens) -> Parsed<Constant> {
    conditional(input, 0)
}

fn conditional(input: Tokens, depth: usize) -> Parsed<Constant> {
    let (mut rest, condition) = binary(input, 0, depth)?;
    if !rest.eat(Kind::Question) {
        return Ok((rest, condition));
    }
    let arm = |input| conditional(input, depth + 1);
    let (rest, (then, otherwise)) = (arm, preceded(token(Kind::Colon, "`:`"), arm)).parse(rest)?;
    let Some(condition) = condition.integer() else { return input.fail(BAD_OPERANDS) };
    Ok((rest, if condition != 0 { then } else { otherwise }))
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

fn binary(input: Tokens, tighter_than: u8, depth: usize) -> Parsed<Constant> {
    let (mut input, mut left) = unary(input, depth)?;
    while let Some(level) = precedence(input).filter(|&level| level > tighter_than) {
        let (rest, right) = binary(input.advance(), level, depth + 1)?;
        let result = match (left, right) {
            (Constant::Double(left), Constant::Double(right)) => apply_to_floats(input.text(), left, right),
            _ => apply_to_integers(input.text(), left, right),
        };
        let Some(result) = result else { return input.fail(BAD_OPERANDS) };
        (input, left) = (rest, result);
    }
    Ok((input, left))
}

fn unary(input: Tokens, depth: usize) -> Parsed<Constant> {
    if depth > MAX_NESTING {
        return input.fail(Problem::TooDeep);
    }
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
        Kind::OpenParen if input.kind_after_next() == Kind::Word => return cast(input.advance(), depth),
        Kind::OpenParen => {
            let inner = |input| conditional(input, depth + 1);
            return terminated(inner, token(Kind::CloseParen, "`)`")).parse(input.advance());
        }
        _ if matches!(text, b"+" | b"-" | b"!" | b"~") => {
            let (rest, operand) = unary(input.advance(), depth + 1)?;
            let result = match (text, operand, operand.integer()) {
                (b"+", ..) => operand,
                (b"-", Constant::Double(value), _) => Constant::Double(-value),
                (b"-", _, Some(bits)) => operand.with_bits(bits.wrapping_neg()),
                (b"!", _, Some(bits)) => Constant::truth(bits == 0),
                (b"~", _, Some(bits)) => Constant::Unsigned(!bits),
                _ => return input.fail(BAD_OPERANDS),
            };
            return Ok((rest, result));
        }
        _ => return input.expected("an operand"),
    };
    Ok((input.advance(), literal))
}

fn cast(input: Tokens, depth: usize) -> Parsed<Constant> {
    let operand = |input| unary(input, depth + 1);
    let (rest, operand) = preceded(token(Kind::CloseParen, "`)`"), operand).parse(input.advance())?;
    match (input.text(), operand.integer()) {
        (b".s64", Some(bits)) => Ok((rest, Constant::Signed(bits as i64))),
        (b".u64", Some(bits)) => Ok((rest, Constant::Unsigned(bits))),
        _ => input.fail(BAD_OPERANDS),
    }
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
