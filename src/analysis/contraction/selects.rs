//! Choices between f32 values whose bits depend on how ptxas compiles them.

use std::cell::LazyCell;

use super::Propagator;
use super::foldability::{copied_literal, literal};
use super::slices::Level;
use crate::analysis::NanFlow;
use crate::ir::{Instruction, InstructionId, ValueId};
use crate::isa::{Opcode, Type};

const SIGN: u64 = 1 << 31;

/// A `selp.f32`, or a guarded `mov.f32`.
#[inline]
pub fn is_float_select(Instruction { form, is_guarded, .. }: &Instruction) -> bool {
    form.has_float
        && (form.opcode == Opcode::Selp || form.opcode == Opcode::Mov && *is_guarded)
        && *form.types == [Type::F32]
}

impl Propagator<'_, '_> {
    pub(super) fn keep_selects(&mut self, sites: &[InstructionId]) {
        let graph = self.graph;
        let nan_flow = LazyCell::new(|| NanFlow::new(graph));
        for &id in sites.iter().filter(|&&id| is_float_select(&graph[id])) {
            let (&[result], &[first, ref rest @ ..]) = (graph.destinations(id), graph.sources(id)) else { continue };
            let overwritten = graph.chains[result].overwritten;
            let alternatives = match rest {
                [second, ..] => [(first, literal(graph, id, 0)), (*second, literal(graph, id, 1))],
                [] => [(first, literal(graph, id, 0)), (overwritten, copied_literal(graph, overwritten))],
            };
            if self.may_lose_minus_zero(alternatives) {
                alternatives.into_iter().for_each(|(value, _)| self.hide(value, Level::Constant));
            }
            // Merged into a select, these change only the sign of a NaN. Alone, they make another NaN.
            let shows_nan = |value| {
                graph.producer(value).is_some_and(|id| matches!(graph[id].form.opcode, Opcode::Neg | Opcode::Abs))
                    && !nan_flow.is_only_stored(graph, value)
            };
            if alternatives.iter().any(|&(value, _)| shows_nan(graph.origin(value))) {
                self.pin(id);
                self.hide_choice_of(result);
            }
        }
    }

    /// Between the literals -0 and 1 or -1, ptxas gives +0 for the first.
    fn may_lose_minus_zero(&self, [one, other]: [(ValueId, Option<u64>); 2]) -> bool {
        let may_be_minus_zero = |(value, bits): (_, Option<u64>)| {
            bits.map_or(self.foldability.may_be_minus_zero(value), |bits| bits == SIGN)
        };
        let may_be_unit = |(value, bits): (_, Option<u64>)| {
            bits.map_or(!self.foldability.is_unknown(value), |bits| bits & !SIGN == u64::from(1f32.to_bits()))
        };
        let graph = self.graph;
        let negates = |(result, _), (source, _)| {
            graph
                .producer(result)
                .is_some_and(|id| graph[id].form.opcode == Opcode::Neg && graph.sources(id) == [source])
        };
        (may_be_minus_zero(one) && may_be_unit(other) || may_be_minus_zero(other) && may_be_unit(one))
            && !(negates(one, other) || negates(other, one))
    }
}
