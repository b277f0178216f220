//! Finds operands that may come to cancel out, as in `(n + x) - n`, or in `(p ? n : x) < n` once `p` is decided.

use smallvec::{SmallVec, smallvec};

use super::foldability::copied_literal;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Form, Opcode};

/// How many terms of an operand are taken apart, and into how many each.
const MOST_TERMS: usize = 8;

pub type Terms = SmallVec<[ValueId; 2 * MOST_TERMS]>;

/// The terms of an instruction's first two sources, if they have one in common.
pub fn cancelling_terms(graph: &Graph, id: InstructionId) -> Option<Terms> {
    let &[one, other, ..] = graph.sources(id) else { return None };
    if one == ValueId::NONE || other == ValueId::NONE {
        return None;
    }
    let (ones, others) = (terms(graph, one), terms(graph, other));
    let is_common = |term: &ValueId| others.contains(term) && copied_literal(graph, *term).is_none();
    ones.iter().any(is_common).then(|| ones.iter().chain(&others).copied().collect())
}

/// A sum or a choice, what it adds up or chooses from, and the same of those in turn.
fn terms(graph: &Graph, value: ValueId) -> Terms {
    use Opcode::*;
    let combines = |form: &Form| match form.opcode {
        Add | Sub => !form.has_float,
        opcode => matches!(opcode, Xor | Or | Shl | Shr | Neg | Not | Abs | Selp | Min | Max | Mov | Cvt),
    };
    let (mut terms, mut next): (Terms, _) = (smallvec![graph.origin(value)], 0);
    while next < MOST_TERMS.min(terms.len()) {
        let parts = graph.inputs(terms[next], combines).filter(|&part| part != ValueId::NONE && graph.width(part) > 1);
        terms.extend(parts.take(MOST_TERMS).map(|part| graph.origin(part)));
        next += 1;
    }
    terms
}
