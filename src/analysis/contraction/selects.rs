//! Choices between f32 values whose bits depend on how ptxas compiles them.

use std::cell::LazyCell;

use super::Propagator;
use super::foldability::{copied_literal, literal};
use super::forms::{F32_SIGN, is_unit};
use super::slices::Level;
use crate::analysis::NanFlow;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Opcode, Type};

#[derive(Clone, Copy)]
struct Side {
    value: ValueId,
    literal: Option<u64>,
}

fn sides(graph: &Graph, id: InstructionId, result: ValueId) -> [Side; 2] {
    let source = |index: usize| Side { value: graph.sources(id)[index], literal: literal(graph, id, index) };
    let side = |value| Side { value, literal: copied_literal(graph, value) };
    let overwritten = side(graph.chains[result].overwritten);
    match (graph[id].form.opcode, graph.sources(id)) {
        (Opcode::Selp | Opcode::Slct, [_, _, ..]) => [source(0), source(1)],
        (Opcode::Mov, [_]) => [source(0), overwritten],
        _ => [side(result), overwritten],
    }
}

impl Propagator<'_, '_> {
    pub(super) fn keep_selects(&mut self, selects: &[InstructionId]) {
        let graph = self.graph;
        let nan_flow = LazyCell::new(|| NanFlow::new(graph));
        for &id in selects {
            let &[result] = graph.destinations(id) else { continue };
            let sides = sides(graph, id, result);
            if self.may_lose_minus_zero(sides) {
                sides.into_iter().for_each(|side| self.hide(side.value, Level::Constant));
                // It does so only if the condition is a plain comparison of f32.
                self.hide_conditions(id, Level::Bits);
            }
            // Merged into a select, these change only the sign of a NaN. Alone, they make another NaN.
            let shows_nan = |value| {
                graph.producer(value).is_some_and(|id| matches!(graph[id].form.opcode, Opcode::Neg | Opcode::Abs))
                    && !nan_flow.is_only_stored(graph, value)
            };
            if sides.iter().any(|side| shows_nan(graph.origin(side.value))) {
                self.pin(id);
                self.hide_choice_of(result);
            }
        }
    }

    /// Between the literals -0 and 1 or -1, ptxas gives +0 for the first.
    fn may_lose_minus_zero(&self, [one, other]: [Side; 2]) -> bool {
        let (graph, foldability) = (self.graph, &self.foldability);
        // What comes from a masked load counts only beside a literal.
        let may_fold = |Side { value, .. }, beside: Side| match beside.literal {
            _ if foldability.is_tested(value) => true,
            Some(_) => !foldability.is_unknown(value),
            None => !foldability.is_variable(value),
        };
        let is_pair = |zero: Side, unit: Side| {
            zero.literal.is_none_or(|bits| bits == F32_SIGN)
                && unit.literal.is_none_or(|bits| is_unit(bits, Type::F32))
                && (zero.literal.is_some() || may_fold(zero, unit) && foldability.may_be_minus_zero(zero.value))
                && (unit.literal.is_some() || may_fold(unit, zero))
        };
        let negates = |result: Side, source: Side| {
            let negation = graph.producer(result.value).filter(|&id| graph[id].form.opcode == Opcode::Neg);
            negation.is_some_and(|id| graph.sources(id) == [source.value])
        };
        (is_pair(one, other) || is_pair(other, one)) && !negates(one, other) && !negates(other, one)
    }
}
