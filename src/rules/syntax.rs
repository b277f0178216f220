//! Parses the expressions of `where`, `let` and `${ }`.

use nom::bytes::complete::take_while1;
use nom::character::complete::{multispace0, one_of};
use nom::combinator::{opt, recognize};
use nom::{IResult, Parser};

use super::outline::{Fault, fault};
use super::{Expression, FloatFact, IgnoredFloatClass, MagicPart, Query, VariableId};
use crate::semantics::{BinaryOp, Comparison};

/// Bounds the depth of recursion, and what repeated `let`s can multiply.
const MAX_DEPTH: usize = 64;
const MAX_SIZE: usize = 1000;

/// A word, with its `%` or `$`, and the text after it.
pub fn word(text: &str) -> Option<(&str, &str)> {
    let word = recognize((opt(one_of("%$")), take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_')));
    let parsed: IResult<_, _, ()> = nom::sequence::preceded(multispace0, word).parse(text);
    parsed.ok().map(|(rest, word)| (word, rest))
}

/// Binary operators from the loosest to the tightest. Unlike in C, comparisons are looser than bit operators.
const OPERATORS: &[&[&str]] = &[
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*"],
];

pub struct ExpressionParser<'a, 'n> {
    pub rest: &'a str,
    /// The meaning of a variable, a `let` or a `for` value.
    names: &'n dyn Fn(&str) -> Option<Expression>,
    depth: usize,
}

impl<'a, 'n> ExpressionParser<'a, 'n> {
    pub fn new(text: &'a str, names: &'n dyn Fn(&str) -> Option<Expression>) -> Self {
        Self { rest: text, names, depth: 0 }
    }

    pub fn expression(&mut self) -> Result<Expression, Fault<'a>> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        Ok(choose(condition, then, self.nested(Self::expression)?))
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, symbol: &str) -> Result<(), Fault<'a>> {
        if self.eat(symbol) { Ok(()) } else { fault(self.rest, format!("expected `{symbol}`")) }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Expression, Fault<'a>>) -> Result<Expression, Fault<'a>> {
        self.depth += 1;
        let parsed =
            if self.depth > MAX_DEPTH { fault(self.rest, "this expression is nested too deeply") } else { parse(self) };
        self.depth -= 1;
        parsed.and_then(|expression| self.bounded(expression))
    }

    fn bounded(&self, expression: Expression) -> Result<Expression, Fault<'a>> {
        let mut size = 0;
        expression.walk(&mut |_| size += 1);
        if size > MAX_SIZE { fault(self.rest, "this expression is too large") } else { Ok(expression) }
    }

    /// The next operator and its level.
    fn operator(&mut self) -> Option<(usize, &'static str)> {
        self.rest = self.rest.trim_start();
        let first = *self.rest.as_bytes().first().filter(|byte| byte.is_ascii_punctuation())?;
        let all = OPERATORS
            .iter()
            .enumerate()
            .flat_map(|(level, symbols)| symbols.iter().map(move |&symbol| (level, symbol)));
        all.filter(|(_, symbol)| symbol.as_bytes()[0] == first && self.rest.starts_with(symbol))
            .max_by_key(|(_, symbol)| symbol.len())
    }

    fn binary(&mut self, loosest: usize) -> Result<Expression, Fault<'a>> {
        let mut left = self.nested(Self::unary)?;
        while let Some((level, symbol)) = self.operator().filter(|&(level, _)| level >= loosest) {
            self.eat(symbol);
            let right = self.binary(level + 1)?;
            left = self.bounded(operate(symbol, left, right))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression, Fault<'a>> {
        for (symbol, operator, left) in [("!", "==", 0), ("-", "-", 0), ("~", "^", u64::MAX)] {
            if self.eat(symbol) {
                return Ok(operate(operator, Expression::Number(left), self.nested(Self::unary)?));
            }
        }
        if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        let at = self.rest;
        let Some((name, rest)) = word(at) else { return fault(at, "expected a number, a name or `(`") };
        self.rest = rest;
        if self.eat("(") {
            let mut arguments = vec![self.expression()?];
            while self.eat(",") {
                arguments.push(self.expression()?);
            }
            self.expect(")")?;
            return call(name, arguments)
                .map_or_else(|| fault(at, format!("no function `{name}` takes these arguments")), Ok);
        }
        let meaning = number(name).map(Expression::Number).or_else(|| (self.names)(name)).or_else(|| query(name));
        meaning.map_or_else(|| fault(at, format!("`{name}` is not defined")), Ok)
    }
}

pub fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

fn query(name: &str) -> Option<Expression> {
    Some(Expression::Query(match name {
        "sm" => Query::Sm,
        "feeds_conversion" => Query::FeedsConversion,
        "nan_only_stored" => Query::NanOnlyStored,
        "demanded" => Query::Demanded,
        "subnormals_unseen" => Query::Unseen(IgnoredFloatClass::Subnormals),
        "zero_sign_unseen" => Query::Unseen(IgnoredFloatClass::ZeroSign),
        "nan_payload_unseen" => Query::Unseen(IgnoredFloatClass::NanPayload),
        _ => return None,
    }))
}

fn choose(condition: Expression, then: Expression, otherwise: Expression) -> Expression {
    Expression::Choose(Box::new([condition, then, otherwise]))
}

fn binary(op: BinaryOp, left: Expression, right: Expression) -> Expression {
    use crate::semantics::{Bits, Concrete, Word};
    match (&left, &right) {
        (&Expression::Number(left), &Expression::Number(right)) => {
            Expression::Number(Concrete::default().binary(op, Word::new(left, 64), Word::new(right, 64)).bits)
        }
        _ => Expression::Binary(op, Box::new([left, right])),
    }
}

fn compare(comparison: Comparison, is_inverted: bool, left: Expression, right: Expression) -> Expression {
    Expression::Compare { comparison, is_inverted, operands: Box::new([left, right]) }
}

fn operate(symbol: &str, left: Expression, right: Expression) -> Expression {
    use Comparison::*;
    use Expression::Number;
    let as_truth =
        |value| if let Expression::Compare { .. } = value { value } else { compare(Equal, true, value, Number(0)) };
    let op = match symbol {
        "||" => return choose(left, Number(1), as_truth(right)),
        "&&" => return choose(left, as_truth(right), Number(0)),
        "==" | "!=" => return compare(Equal, symbol == "!=", left, right),
        "<" | ">=" => return compare(LessUnsigned, symbol == ">=", left, right),
        ">" | "<=" => return compare(LessUnsigned, symbol == "<=", right, left),
        "|" => BinaryOp::Or,
        "^" => BinaryOp::Xor,
        "&" => BinaryOp::And,
        "<<" => BinaryOp::ShiftLeft,
        ">>" => BinaryOp::ShiftRightUnsigned,
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Sub,
        _ => BinaryOp::Mul,
    };
    binary(op, left, right)
}

/// Most functions are shorthands, and so need no meaning of their own.
fn call(name: &str, arguments: Vec<Expression>) -> Option<Expression> {
    use Expression::Number;
    let mask = |bits| operate("-", operate("<<", Number(1), bits), Number(1));
    let mut arguments = arguments.into_iter();
    Some(match (name, arguments.next()?, arguments.next(), arguments.next(), arguments.next()) {
        ("mask", bits, None, ..) => mask(bits),
        ("log2", value, None, ..) => Expression::Log2(Box::new(value)),
        ("is_pow2", value, None, ..) => {
            let below = operate("-", value.clone(), Number(1));
            operate(">", operate("^", value, below.clone()), below)
        }
        ("sext", Expression::Variable { id, .. }, None, ..) => Expression::Variable { id, is_signed: true },
        (_, Expression::Variable { id, is_signed: false }, None, ..) => Expression::Query(variable_query(name, id)?),
        ("min", left, Some(right), None, _) => binary(BinaryOp::MinUnsigned, left, right),
        ("max", left, Some(right), None, _) => binary(BinaryOp::MaxUnsigned, left, right),
        ("less_s", left, Some(right), None, _) => compare(Comparison::LessSigned, false, left, right),
        ("fits_u", value, Some(bits), None, _) => operate("<=", value, mask(bits)),
        ("fits_s", value, Some(bits), None, _) => {
            let half = operate("<<", Number(1), operate("-", bits.clone(), Number(1)));
            operate("<=", operate("+", value, half), mask(bits))
        }
        (_, divisor, Some(width), Some(bits), None) => {
            let part = match name {
                "magic" => MagicPart::Multiplier,
                "magic_shift" => MagicPart::Shift,
                "magic_overflows" => MagicPart::Overflow,
                _ => return None,
            };
            Expression::Magic(part, Box::new([divisor, width, bits]))
        }
        _ => return None,
    })
}

fn variable_query(name: &str, id: VariableId) -> Option<Query> {
    let fact = match name {
        "uses" => return Some(Query::Uses(id)),
        "crosses_loop" => return Some(Query::CrossesLoop(id)),
        "is_uniform" => return Some(Query::IsUniform(id)),
        "is_literal" => return Some(Query::IsLiteral(id)),
        "may_fold_to_minus_zero" => return Some(Query::MayFoldToMinusZero(id)),
        "never_nan" => FloatFact::NeverNan,
        "never_subnormal" => FloatFact::NeverSubnormal,
        "never_negative" => FloatFact::NeverNegative,
        "never_tiny" => FloatFact::NeverTiny,
        "exact_f16" => FloatFact::ExactF16,
        "exact_bf16" => FloatFact::ExactBf16,
        "unspecified_nan" => FloatFact::UnspecifiedNan,
        _ => return None,
    };
    Some(Query::Float(fact, id))
}
