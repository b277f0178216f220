//! Conditions and computed constants. They evaluate in any [`Bits`] domain, so what the prover assumes of a rule
//! is exactly what the optimizer has established from its analyses.

use super::{Magic, MagicPart, VariableId};
use crate::analysis::{FloatFact, IgnoredFloatClass};
use crate::semantics::{BinaryOp, Bits, Comparison, Derived};

/// An expression over 64-bit numbers. Truth is 1 or 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(u64),
    Variable {
        id: VariableId,
        is_signed: bool,
    },
    Query(Query),
    Binary(BinaryOp, Box<[Expression; 2]>),
    Compare {
        comparison: Comparison,
        is_inverted: bool,
        operands: Box<[Expression; 2]>,
    },
    /// `condition ? then : otherwise`, which also spells `&&` and `||`.
    Choose(Box<[Expression; 3]>),
    /// The index of the highest set bit, and 0 for 0.
    Log2(Box<Expression>),
    /// Of a divisor, a width and the dividend's bits. The rule does not apply where [`Magic::find`] finds none.
    Magic(MagicPart, Box<[Expression; 3]>),
}

/// A question about the code around a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// The target's number. It steers profit only: a proof must hold for any answer.
    Sm,
    /// How many uses a value has. It steers profit only.
    Uses(VariableId),
    /// Whether a variable is a constant that ptxas sees too. It steers profit only.
    IsLiteral(VariableId),
    /// Whether a variable is plainly the same in all threads of a block. It steers profit only.
    IsUniform(VariableId),
    /// Whether a whole loop lies between a variable's definition and the root. It steers profit only.
    CrossesLoop(VariableId),
    /// Whether ptxas may find a constant f32 -0 in a lane on some path. A proof must hold for any answer.
    MayFoldToMinusZero(VariableId),
    /// Whether the result is converted to a float. It steers profit only.
    FeedsConversion,
    /// The bits of the result that its uses can see. The replacement may change the others.
    Demanded,
    /// Whether the result's uses are blind to something, which the replacement may then change.
    Unseen(IgnoredFloatClass),
    /// Whether a NaN in the result, which is no f64, reaches only float instructions and stores. Only then may the
    /// replacement give another NaN than a GPU makes of the pattern.
    NanOnlyStored,
    /// Whether a 32-bit value, read as an f32, is certain to have a property. Only its truth may be relied on.
    Float(FloatFact, VariableId),
}

/// Gives an expression its variables and answers.
pub trait Environment<D: Bits> {
    /// At the variable's own width.
    fn variable(&mut self, domain: &mut D, id: VariableId) -> D::Value;

    /// At any width.
    fn query(&mut self, domain: &mut D, query: Query) -> D::Value;

    fn magic(&mut self, domain: &mut D, part: MagicPart, arguments: [D::Value; 3]) -> Option<D::Value> {
        let [divisor, width, dividend_bits] = arguments.map(|argument| domain.known(argument));
        let (width, dividend_bits) = (u32::try_from(width?).ok()?, u32::try_from(dividend_bits?).ok()?);
        Some(domain.constant(Magic::find(divisor?, width, dividend_bits)?.part(part, width), 64))
    }
}

impl Expression {
    /// The value, at 64 bits.
    pub fn evaluate<D: Bits>(&self, domain: &mut D, environment: &mut impl Environment<D>) -> Option<D::Value> {
        let (value, is_signed) = match self {
            Self::Number(number) => return Some(domain.constant(*number, 64)),
            Self::Variable { id, is_signed } => (environment.variable(domain, *id), *is_signed),
            Self::Query(query) => (environment.query(domain, *query), false),
            Self::Compare { .. } => (self.truth(domain, environment)?, false),
            Self::Binary(op, operands) => {
                let left = operands[0].evaluate(domain, environment)?;
                let right = operands[1].evaluate(domain, environment)?;
                return Some(domain.binary(*op, left, right));
            }
            Self::Choose(parts) => return choose(parts, domain, environment, Self::evaluate),
            Self::Log2(operand) => return operand.evaluate(domain, environment).map(|value| log2(domain, value)),
            Self::Magic(part, arguments) => {
                let [divisor, width, bits] = arguments.each_ref().map(|one| one.evaluate(domain, environment));
                return environment.magic(domain, *part, [divisor?, width?, bits?]);
            }
        };
        Some(domain.fit(value, 64, is_signed))
    }

    /// Whether the value is other than zero, as one bit.
    pub fn truth<D: Bits>(&self, domain: &mut D, environment: &mut impl Environment<D>) -> Option<D::Value> {
        let (answer, is_inverted) = match self {
            Self::Number(number) => return Some(domain.constant((*number != 0).into(), 1)),
            Self::Choose(parts) => return choose(parts, domain, environment, Self::truth),
            Self::Compare { comparison, is_inverted, operands } => {
                let left = operands[0].evaluate(domain, environment)?;
                let right = operands[1].evaluate(domain, environment)?;
                (domain.compare(*comparison, left, right), *is_inverted)
            }
            _ => (self.evaluate(domain, environment).map(|value| domain.is_zero(value))?, true),
        };
        Some(if is_inverted { domain.not(answer) } else { answer })
    }

    /// The parts that `&&` joins.
    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::Choose(parts) if parts[2] == Self::Number(0) => {
                let [left, right, _] = *parts;
                [left, right].into_iter().flat_map(Self::conjuncts).collect()
            }
            other => vec![other],
        }
    }

    /// Calls `visit` on this expression and on all within it.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }

    pub(super) fn parts(&self) -> &[Self] {
        match self {
            Self::Binary(_, operands) | Self::Compare { operands, .. } => &operands[..],
            Self::Choose(parts) | Self::Magic(_, parts) => &parts[..],
            Self::Log2(operand) => std::slice::from_ref(operand),
            _ => &[],
        }
    }
}

fn choose<D: Bits, E: Environment<D>>(
    [condition, then, otherwise]: &[Expression; 3],
    domain: &mut D,
    environment: &mut E,
    arm: fn(&Expression, &mut D, &mut E) -> Option<D::Value>,
) -> Option<D::Value> {
    let condition = condition.truth(domain, environment)?;
    if let Some(truth) = domain.known(condition) {
        return arm(if truth != 0 { then } else { otherwise }, domain, environment);
    }
    let (then, otherwise) = (arm(then, domain, environment)?, arm(otherwise, domain, environment)?);
    Some(domain.select(condition, then, otherwise))
}

fn log2<D: Bits>(domain: &mut D, value: D::Value) -> D::Value {
    if let Some(value) = domain.known(value) {
        return domain.constant(value.checked_ilog2().unwrap_or(0).into(), 64);
    }
    let zero = domain.constant(0, 64);
    (1..64).fold(zero, |below, bit| {
        let reaches = domain.exceeds(value, (1 << bit) - 1);
        domain.replace_if(reaches, bit, below)
    })
}
