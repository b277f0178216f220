//! Keeps bits that only travel in one normal form: a join of slices, in which no two neighbours could be one.

use super::{Node, Op, Term, Terms};
use crate::semantics::{BinaryOp, Bits, Derived, mask};

/// A mask with more runs of equal bits than this is left as an `and`.
const MAX_RUNS: u32 = 8;

impl Terms {
    /// The `width` bits of a term from `offset` up.
    pub fn slice(&mut self, term: Term, offset: u32, width: u32) -> Term {
        let Node { op, operands, width: whole } = self[term].clone();
        match (op, &operands[..]) {
            _ if width == whole => term,
            (Op::Constant(bits), _) => self.constant(bits >> offset, width),
            (Op::Extract(inner), &[source]) => self.slice(source, inner + offset, width),
            (Op::SignExtend, &[source]) if offset + width <= self[source].width => self.slice(source, offset, width),
            (Op::SignExtend, &[source]) if offset == 0 => self.resize(source, width, true),
            (Op::AnyIf, &[condition, choice, value]) => {
                let operands = [condition, self.slice(choice, offset, width), self.slice(value, offset, width)];
                self.make(op, &operands, width)
            }
            (Op::Join, _) => {
                let mut overlaps = Vec::new();
                for (start, piece) in self.pieces(term) {
                    let (from, to) = (start.max(offset), (start + self[piece].width).min(offset + width));
                    if from < to {
                        overlaps.push(self.slice(piece, from - start, to - from));
                    }
                }
                self.concatenate(&overlaps)
            }
            _ => self.intern(Op::Extract(offset), &[term], width),
        }
    }

    /// The parts that a term is joined from, with their offsets.
    pub fn pieces(&self, term: Term) -> Vec<(u32, Term)> {
        let parts = if self[term].op == Op::Join { &self[term].operands[..] } else { &[term] };
        let place =
            |offset: &mut u32, &part: &Term| Some((std::mem::replace(offset, *offset + self[part].width), part));
        parts.iter().scan(0, place).collect()
    }

    /// The terms side by side, the first lowest.
    pub(super) fn concatenate(&mut self, parts: &[Term]) -> Term {
        let pieces: Vec<_> = parts.iter().flat_map(|&part| self.pieces(part)).collect();
        let mut joined: Vec<Term> = Vec::new();
        for (_, piece) in pieces {
            match joined.last().and_then(|&low| self.fuse(low, piece)) {
                Some(both) => *joined.last_mut().expect("it was just fused") = both,
                None => joined.push(piece),
            }
        }
        let width = joined.iter().map(|&piece| self[piece].width).sum();
        if let [whole] = joined[..] { whole } else { self.intern(Op::Join, &joined, width) }
    }

    fn fuse(&mut self, low: Term, high: Term) -> Option<Term> {
        let (first, second) = (&self[low], &self[high]);
        let width = first.width + second.width;
        match (first.op, second.op) {
            (Op::Constant(low), Op::Constant(high)) => Some(self.constant(low | high << first.width, width)),
            (Op::Extract(start), Op::Extract(next))
                if first.operands == second.operands && start + first.width == next =>
            {
                Some(self.slice(first.operands[0], start, width))
            }
            _ => None,
        }
    }

    /// `term & bits`
    pub(super) fn keep_bits(&mut self, term: Term, bits: u64) -> Term {
        let width = self[term].width;
        if ((bits ^ bits >> 1) & mask(width - 1)).count_ones() >= MAX_RUNS {
            let bits = self.constant(bits, width);
            return self.intern(Op::Binary(BinaryOp::And), &[term, bits], width);
        }
        let (mut runs, mut offset) = (Vec::new(), 0);
        while offset < width {
            let rest = bits >> offset;
            let length = rest.trailing_ones().max(rest.trailing_zeros()).min(width - offset);
            runs.push(if rest & 1 == 1 { self.slice(term, offset, length) } else { self.constant(0, length) });
            offset += length;
        }
        self.concatenate(&runs)
    }

    /// Shifts by a count that is at most the width.
    pub(super) fn shift_by(&mut self, op: BinaryOp, term: Term, count: u32) -> Term {
        let width = self[term].width;
        let count = if op == BinaryOp::ShiftRightSigned { count.min(width - 1) } else { count };
        match op {
            _ if count == 0 => term,
            _ if count == width => self.constant(0, width),
            BinaryOp::ShiftLeft => {
                let parts = [self.constant(0, count), self.slice(term, 0, width - count)];
                self.concatenate(&parts)
            }
            _ => {
                let kept = self.slice(term, count, width - count);
                self.fit(kept, width, op == BinaryOp::ShiftRightSigned)
            }
        }
    }

    /// The union of two terms, if at each position one of them has a constant zero.
    pub(super) fn merge_disjoint(&mut self, a: Term, b: Term) -> Option<Term> {
        let mut parts = Vec::new();
        for (offset, piece) in self.pieces(a) {
            let other = self.slice(b, offset, self[piece].width);
            parts.push(match (self.known(piece), self.known(other)) {
                (Some(0), _) => other,
                (_, Some(0)) => piece,
                _ => return None,
            });
        }
        Some(self.concatenate(&parts))
    }
}
