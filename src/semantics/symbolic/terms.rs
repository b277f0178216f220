//! A graph of terms, as a domain of values.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::{Node, Op, Term};
use crate::semantics::{
    Approximation, BinaryOp, Bits, Comparison, Derived, FloatOp, Floats, Format, MagicPart, Rounding, mask,
};

/// Terms, each stored once. What PTX leaves unspecified becomes a new variable each time.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    nodes: Vec<Node>,
    terms: FxHashMap<Node, Term>,
    relu_keeps_negative_zero: Option<Term>,
    has_gpu_nans: bool,
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }
}

impl Terms {
    /// Terms in which a computed NaN has the bits that a GPU gives it, where PTX would leave them open.
    pub fn with_gpu_nans() -> Self {
        Self { has_gpu_nans: true, ..Self::default() }
    }

    pub fn variable(&mut self, width: u32) -> Term {
        self.intern(Op::Variable(self.nodes.len() as u32), &[], width)
    }

    /// The term for exactly this node, without simplifying it.
    pub(crate) fn intern(&mut self, op: Op, operands: &[Term], width: u32) -> Term {
        *self.terms.entry(Node { op, width, operands: operands.into() }).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Term(self.nodes.len() as u32 - 1)
        })
    }

    /// The terms that the roots depend on, themselves included, each after its operands.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut is_reached = vec![false; self.nodes.len()];
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(term) = pending.pop() {
            if !std::mem::replace(&mut is_reached[term.index()], true) {
                pending.extend(&self[term].operands);
            }
        }
        (0..self.nodes.len() as u32).map(Term).filter(|term| is_reached[term.index()]).collect()
    }

    /// The variables that the roots depend on.
    pub fn variables(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        self.reachable(roots).into_iter().filter(|&term| matches!(self[term].op, Op::Variable(_))).collect()
    }

    /// Rebuilds the roots with some terms swapped for others.
    pub fn substitute(&mut self, roots: &mut [Term], mut swaps: FxHashMap<Term, Term>) {
        for term in self.reachable(roots.iter().copied()) {
            let Node { op, width, mut operands } = self[term].clone();
            if !swaps.contains_key(&term) && operands.iter().any(|operand| swaps.contains_key(operand)) {
                operands.iter_mut().for_each(|operand| *operand = swaps.get(operand).copied().unwrap_or(*operand));
                swaps.insert(term, self.make(op, &operands, width));
            }
        }
        roots.iter_mut().for_each(|root| *root = swaps.get(root).copied().unwrap_or(*root));
    }

    /// A binary operation with the result that [`crate::semantics::Concrete`] gives, even where PTX gives none.
    pub fn total(&mut self, op: BinaryOp, left: Term, right: Term) -> Term {
        self.make(Op::Binary(op), &[left, right], self[left].width)
    }

    /// Whether PTX leaves the result of a division unspecified.
    pub fn is_bad_division(&mut self, signed: bool, dividend: Term, divisor: Term) -> Term {
        let is_by_zero = self.is_zero(divisor);
        if !signed {
            return is_by_zero;
        }
        let is_least = self.compare_with(Comparison::Equal, dividend, 1 << (self[dividend].width - 1));
        let is_by_minus_one = self.compare_with(Comparison::Equal, divisor, u64::MAX);
        let overflows = self.and(is_least, is_by_minus_one);
        self.or(is_by_zero, overflows)
    }

    /// A part of the magic number for a divisor, a width and the dividend's bits, in no more bits than it needs.
    pub fn magic(&mut self, part: MagicPart, arguments: &[Term]) -> Term {
        let width = match part {
            MagicPart::Multiplier => 64,
            MagicPart::Shift => 8,
            MagicPart::Overflow => 1,
        };
        self.make(Op::Magic(part), arguments, width)
    }

    pub fn has_magic(&mut self, arguments: &[Term]) -> Term {
        let shift = self.magic(MagicPart::Shift, arguments);
        self.compare_with(Comparison::LessUnsigned, shift, u64::MAX)
    }

    pub fn equal(&mut self, left: Term, right: Term) -> Term {
        self.compare(Comparison::Equal, left, right)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Term>) -> Term {
        let truth = self.constant(1, 1);
        conditions.into_iter().fold(truth, |all, condition| self.and(all, condition))
    }

    pub fn implies(&mut self, premise: Term, conclusion: Term) -> Term {
        let is_vacuous = self.not(premise);
        self.or(is_vacuous, conclusion)
    }

    /// The conditions that a condition is the conjunction of.
    pub fn conjuncts(&self, condition: Term) -> Vec<Term> {
        match self[condition].op {
            Op::Constant(1) => Vec::new(),
            Op::Binary(BinaryOp::And) => {
                self[condition].operands.iter().flat_map(|&term| self.conjuncts(term)).collect()
            }
            _ => vec![condition],
        }
    }
}

impl Bits for Terms {
    type Value = Term;

    fn constant(&mut self, bits: u64, width: u32) -> Term {
        self.intern(Op::Constant(bits & mask(width)), &[], width)
    }

    fn width(&self, value: Term) -> u32 {
        self[value].width
    }

    fn known(&self, value: Term) -> Option<u64> {
        if let Op::Constant(bits) = self[value].op { Some(bits) } else { None }
    }

    fn binary(&mut self, op: BinaryOp, left: Term, right: Term) -> Term {
        let result = self.total(op, left, right);
        let is_open = match op {
            BinaryOp::DivSigned | BinaryOp::RemSigned => self.is_bad_division(true, left, right),
            BinaryOp::DivUnsigned | BinaryOp::RemUnsigned => self.is_bad_division(false, left, right),
            _ => return result,
        };
        let choice = self.variable(self[left].width);
        self.make(Op::AnyIf, &[is_open, choice, result], self[left].width)
    }

    fn compare(&mut self, comparison: Comparison, left: Term, right: Term) -> Term {
        self.make(Op::Compare(comparison), &[left, right], 1)
    }

    fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        self.make(Op::Select, &[condition, then, otherwise], self[then].width)
    }

    fn resize(&mut self, value: Term, width: u32, signed: bool) -> Term {
        match width.saturating_sub(self[value].width) {
            0 => self.slice(value, 0, width),
            _ if signed => self.make(Op::SignExtend, &[value], width),
            extra => {
                let zeros = self.constant(0, extra);
                self.concatenate(&[value, zeros])
            }
        }
    }
}

impl Floats for Terms {
    fn arithmetic(&mut self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Term]) -> Term {
        self.make(Op::Arithmetic(op, format, rounding), operands, format.width())
    }

    fn approximate(&mut self, function: Approximation, format: Format, operands: &[Term]) -> Term {
        self.make(Op::Approximate(function, format), operands, format.width())
    }

    fn convert(&mut self, value: Term, from: Format, to: Format, rounding: Rounding) -> Term {
        self.make(Op::Convert { from, to, rounding }, &[value], to.width())
    }

    fn integer_to_float(&mut self, value: Term, signed: bool, to: Format, rounding: Rounding) -> Term {
        self.make(Op::IntegerToFloat { signed, to, rounding }, &[value], to.width())
    }

    fn float_to_integer(&mut self, value: Term, from: Format, width: u32, signed: bool) -> Term {
        self.make(Op::FloatToInteger { from, signed }, &[value], width)
    }

    fn any_nan(&mut self, value: Term, format: Format) -> Term {
        if self.has_gpu_nans {
            return value;
        }
        let choice = self.variable(format.width());
        self.make(Op::AnyNan(format), &[value, choice], format.width())
    }

    fn follows_nan_payloads(&self) -> bool {
        self.has_gpu_nans
    }

    fn relu_keeps_negative_zero(&mut self) -> Term {
        let answer = self.relu_keeps_negative_zero.unwrap_or_else(|| self.variable(1));
        *self.relu_keeps_negative_zero.insert(answer)
    }
}
