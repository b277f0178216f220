//! A remainder is at most its dividend, though compilers write it as `x - q * y` and ranges alone cannot tell.
//!
//! They also give each 64-bit division a 32-bit bypass, so `q` is often a phi of two divisions.

use super::{Facts, Known};
use crate::ir::{Definition, Graph, ValueId, View};
use crate::isa::{Form, Modifier, Opcode, Type};

/// How many phis and conversions are looked through.
const DEPTH: u32 = 4;

impl Facts<'_> {
    /// A bound on the result of a subtraction, if that is a remainder.
    pub(super) fn remainder_bound(&self, graph: &Graph, subtraction: &Form, sources: &[ValueId]) -> Option<Known> {
        let &[dividend, product] = sources else { return None };
        let multiply = graph.view(graph.producer(graph.origin(product))?);
        let (form, &[a, b]) = (multiply.instruction.form, multiply.sources) else { return None };
        let is_exact = form.has(Modifier::Lo) || form.has(Modifier::Wide) && !form.types[0].is_signed();
        let is_plain = subtraction.modifiers.is_empty() && subtraction.types[0].lanes() == 1;
        if form.opcode != Opcode::Mul || !is_exact || !is_plain || [dividend, a, b].contains(&ValueId::NONE) {
            return None;
        }
        let is_remainder = [(a, b), (b, a)].into_iter().any(|(quotient, divisor)| {
            self.is_low_quotient(graph, quotient, [dividend, divisor].map(|value| self.number(graph, value)), DEPTH)
        });
        let dividend = self.of_value(dividend);
        is_remainder.then(|| Known::between(0, dividend.unsigned.1, dividend.width))
    }

    /// Whether `value` times the divisor is at most the dividend. Any value is, for a divisor of zero.
    fn is_low_quotient(&self, graph: &Graph, value: ValueId, operands: [ValueId; 2], depth: u32) -> bool {
        if value == ValueId::NONE || depth == 0 {
            return false;
        }
        let value = self.number(graph, value);
        if let Some(division) = graph.producer(value).map(|id| graph.view(id))
            && let (Opcode::Div, [ty], &[x, y]) =
                (division.instruction.form.opcode, &*division.instruction.form.types, division.sources)
        {
            return !ty.is_float() && !ty.is_signed() && [x, y].map(|source| self.number(graph, source)) == operands;
        }
        // Round a loop, the quotient would be that of an earlier dividend.
        let is_join = matches!(graph.chains[value].definition, Definition::Merge(_))
            && graph.cfg.latches(graph.chains[value].block).next().is_none();
        let inputs = graph.chains.phi_range(&graph.cfg, value);
        let is_low = |index: usize| {
            self.phi_inputs[index].is_none_or(|facts| self.sets[facts.known].constant() == Some(0))
                || self.is_low_quotient(graph, graph.chains.phi_inputs[index], operands, depth - 1)
        };
        is_join && inputs.into_iter().all(is_low)
    }

    /// The first value that is the same unsigned number, at whatever width.
    fn number(&self, graph: &Graph, mut value: ValueId) -> ValueId {
        for _ in 0..DEPTH {
            value = graph.origin(value);
            let Some(id) = graph.producer(value).filter(|_| self.values[value.index()].keeps_number) else { break };
            value = graph.sources(id)[0];
        }
        value
    }

    /// Whether a `cvt` is a zero extension, or a truncation that loses nothing.
    #[inline(always)]
    pub(super) fn keeps_number(&self, View { instruction, written, read, sources, .. }: View) -> bool {
        let is_plain = instruction.form.modifiers.is_empty() && sources[0] != ValueId::NONE;
        is_plain
            && match (&*instruction.form.types, written[0].width, read[0].width) {
                ([Type::U64, Type::U32], 64, 32) => true,
                ([Type::U32, Type::U64], 32, 64) => self.of_value(sources[0]).unsigned.1 <= u32::MAX.into(),
                _ => false,
            }
    }
}
