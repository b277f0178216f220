//! The trips of a loop that counts from one constant to another. ptxas may unroll such a loop in full, so a guess
//! would favour the version that it does not.

use super::source::Body;
use crate::ir::{BlockId, Graph, InstructionId, OperandKind, ValueId};
use crate::isa::Opcode;

/// How many instructions may lie between a counter and its test.
const REACH: u32 = 6;
/// A loop that seems longer has another way out.
const MOST_TRIPS: f64 = 1e6;

/// A constant, or a phi plus a constant.
#[derive(Clone, Copy)]
struct Affine {
    phi: Option<ValueId>,
    offset: f64,
}

/// May be off by one, since it does not ask how the test compares.
pub fn constant_trips(Body { graph, flow }: &Body, header: usize) -> Option<f64> {
    let trips_until = |block: usize| {
        let &exit = flow.successors(block).iter().find(|&&to| !flow.is_in_loop(to, header))?;
        let (condition, _) = graph.edge_condition(BlockId::new(block), BlockId::new(exit))?;
        let test = graph.producer(condition).filter(|&test| graph[test].form.opcode == Opcode::Setp)?;
        let [left, right] = [0, 1].map(|at| progression(graph, operand(graph, test, at, REACH)?, header));
        let ([left_start, left_step], [right_start, right_step]) = (left?, right?);
        let steps = (right_start - left_start) / (left_step - right_step);
        (0.0..MOST_TRIPS).contains(&steps).then_some(steps.ceil() + 1.0)
    };
    flow.spine(header).filter_map(trips_until).reduce(f64::min)
}

/// The value in the first iteration, and what each adds.
fn progression(graph: &Graph, value: Affine, header: usize) -> Option<[f64; 2]> {
    let Some(phi) = value.phi else { return Some([value.offset, 0.0]) };
    let &[one, other] = graph.phi_inputs(phi) else { return None };
    let inputs = [affine(graph, one, REACH)?, affine(graph, other, REACH)?];
    let (start, next) = (inputs.iter().find(|it| it.phi.is_none())?, inputs.iter().find(|it| it.phi == Some(phi))?);
    (graph.chains[phi].block.index() == header).then_some([start.offset + value.offset, next.offset])
}

fn affine(graph: &Graph, value: ValueId, reach: u32) -> Option<Affine> {
    if value == ValueId::NONE || reach == 0 {
        return None;
    }
    if graph.chains[value].is_phi() {
        return Some(Affine { phi: Some(value), offset: 0.0 });
    }
    let id = graph.producer(value).filter(|&id| !graph[id].form.has_float)?;
    let source = |at| operand(graph, id, at, reach - 1);
    match graph[id].form.opcode {
        Opcode::Mov | Opcode::Cvt => source(0),
        opcode @ (Opcode::Add | Opcode::Sub) => {
            let (left, right) = (source(0)?, source(1).filter(|right| right.phi.is_none())?);
            let sign = if opcode == Opcode::Add { 1.0 } else { -1.0 };
            Some(Affine { offset: left.offset + sign * right.offset, ..left })
        }
        _ => None,
    }
}

fn operand(graph: &Graph, id: InstructionId, at: usize, reach: u32) -> Option<Affine> {
    let operand = graph.function.sources(id).get(at)?;
    let unused = 64 - u32::from(operand.width).clamp(1, 64);
    match operand.kind {
        OperandKind::Constant => Some(Affine { phi: None, offset: ((operand.bits << unused) as i64 >> unused) as f64 }),
        _ => affine(graph, graph.sources(id)[at], reach),
    }
}
