//! The identities that terms are simplified by as they are built.

use smallvec::SmallVec;

use super::{Node, Op, Term, Terms};
use crate::semantics::BinaryOp::{self, *};
use crate::semantics::{Bits, Comparison, Derived, FloatBits, FloatOp, Floats, Format, Rounding, Word, mask};

impl Terms {
    /// A term equal to the given node.
    pub fn make(&mut self, op: Op, operands: &[Term], width: u32) -> Term {
        let mut operands = SmallVec::<[Term; 3]>::from(operands);
        if let Some(format) = op.operand_format() {
            operands.iter_mut().for_each(|operand| *operand = self.ignoring_payload(*operand, format));
        }
        if op.is_commutative() {
            operands[..2].sort_by_key(|&operand| (self.known(operand).is_some(), operand));
        }
        self.fold(op, &operands, width)
            .or_else(|| self.simplify(op, &operands, width))
            .unwrap_or_else(|| self.intern(op, &operands, width))
    }

    fn fold(&mut self, op: Op, operands: &[Term], width: u32) -> Option<Term> {
        if matches!(op, Op::Variable(_) | Op::Approximate(..)) {
            return None;
        }
        let words: Option<SmallVec<[Word; 3]>> =
            operands.iter().map(|&term| Some(Word::new(self.known(term)?, self[term].width))).collect();
        Some(self.constant(op.apply(&words?, width).bits, width))
    }

    fn simplify(&mut self, op: Op, operands: &[Term], width: u32) -> Option<Term> {
        match (op, operands) {
            (Op::Binary(op), &[a, b]) => self.simplify_binary(op, a, b),
            (Op::Compare(comparison), &[a, b]) if a == b => {
                Some(self.constant((comparison == Comparison::Equal).into(), 1))
            }
            (Op::Compare(Comparison::Equal), &[a, b]) if self.known(b) == Some(0) => self.simplify_zero_test(a),
            (Op::Select | Op::AnyIf, &[condition, then, otherwise]) => match self.known(condition) {
                Some(0) => Some(otherwise),
                _ if then == otherwise => Some(then),
                _ if op == Op::AnyIf => None,
                Some(_) => Some(then),
                None if width == 1 && self.known(otherwise) == Some(0) => Some(self.and(condition, then)),
                None => None,
            },
            (Op::Extract(offset), &[a]) => Some(self.slice(a, offset, width)),
            (Op::Join, _) => Some(self.concatenate(operands)),
            (Op::SignExtend, &[a]) if self[a].width == width => Some(a),
            (Op::SignExtend, &[a]) if self[a].op == op => Some(self.resize(self[a].operands[0], width, true)),
            (Op::Arithmetic(FloatOp::Sub, format, rounding), &[a, b]) => {
                let negated = self.with_constant(Xor, b, format.sign());
                Some(self.arithmetic(FloatOp::Add, format, rounding, &[a, negated]))
            }
            (Op::Convert { from, to, rounding }, &[a]) => self.simplify_conversion(a, from, to, rounding),
            (Op::AnyNan(format), &[a, _]) => {
                let is_nan = self.is_nan(a, format);
                (self.known(is_nan) == Some(0) || matches!(self[a].op, Op::IntegerToFloat { .. })).then_some(a)
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let width = self[a].width;
        match (op, self.known(b)) {
            (Add | Sub | Or | Xor, Some(0)) | (Mul, Some(1)) => Some(a),
            (And | Mul, Some(0)) => Some(b),
            (And, Some(bits)) => Some(self.keep_bits(a, bits)),
            (Or, Some(bits)) if bits == mask(width) => Some(b),
            (And | Or, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(self.constant(0, width)),
            (Mul, Some(bits)) if bits.is_power_of_two() => Some(self.shift(ShiftLeft, a, bits.ilog2())),
            (ShiftLeft | ShiftRightUnsigned | ShiftRightSigned, Some(count)) => {
                Some(self.shift_by(op, a, count.min(width.into()) as u32))
            }
            (ShiftLeft | ShiftRightUnsigned | ShiftRightSigned, None) => {
                self.before_zero_extension(b).map(|count| self.binary(op, a, count))
            }
            (Xor, Some(_)) if self[a].op == Op::Binary(Xor) && self[a].operands[1] == b => Some(self[a].operands[0]),
            (Or | Xor | Add, None) => self.merge_disjoint(a, b),
            _ => None,
        }
    }

    fn simplify_zero_test(&mut self, value: Term) -> Option<Term> {
        if self[value].width == 1 {
            return Some(self.not(value));
        }
        self.before_zero_extension(value).map(|value| self.is_zero(value))
    }

    fn before_zero_extension(&self, term: Term) -> Option<Term> {
        match (self[term].op, &self[term].operands[..]) {
            (Op::Join, &[value, top]) if self.known(top) == Some(0) => Some(value),
            _ => None,
        }
    }

    fn simplify_conversion(&mut self, value: Term, from: Format, to: Format, rounding: Rounding) -> Option<Term> {
        if from == to {
            return Some(self.canonical(value, to));
        }
        if (from, to) == (Format::Bf16, Format::F32) {
            let zeros = self.constant(0, 16);
            let widened = self.concatenate(&[zeros, value]);
            return Some(self.canonical(widened, to));
        }
        if let Some((narrow, format)) = self.before_widening(value, from) {
            return Some(self.convert(narrow, format, to, rounding));
        }
        // An exact conversion is the same in every direction.
        let usual = Rounding::NearestEven;
        (to.contains(from) && rounding != usual).then(|| self.convert(value, from, to, usual))
    }

    /// The float of a narrower format that a term is the exact conversion of.
    fn before_widening(&mut self, term: Term, format: Format) -> Option<(Term, Format)> {
        match self[term].op {
            Op::Convert { from, to, .. } if to == format && to.contains(from) => Some((self[term].operands[0], from)),
            Op::Join if format == Format::F32 => {
                let low = self.slice(term, 0, 16);
                (self.known(low) == Some(0)).then(|| (self.slice(term, 16, 16), Format::Bf16))
            }
            _ => None,
        }
    }

    /// A simpler term for the same number, whose NaNs may be other NaNs.
    pub fn ignoring_payload(&mut self, term: Term, format: Format) -> Term {
        let Node { op, operands, .. } = self[term].clone();
        let inner = match (op, &operands[..]) {
            (Op::AnyNan(own), &[value, _]) if own == format => value,
            (Op::Select, &[condition, nan, value])
                if self.known(nan) == Some(format.nan()) && condition == self.is_nan(value, format) =>
            {
                value
            }
            _ => return term,
        };
        self.ignoring_payload(inner, format)
    }
}
