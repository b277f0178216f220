//! The branches whose odds follow from what they test, or from where they lead.

use super::source::Body;
use crate::edit::COPY_MARK;
use crate::ir::{BlockId, DirectiveKind, Graph, InstructionId, OperandKind, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode};
use crate::passes::division::is_step;
use crate::passes::specialize::{fails_assertion, odds};
use crate::semantics::mask;

/// Far below any other weight, so that a loop is not taken to end by way of such a branch.
const NEVER: f64 = 1e-7;
/// That a loop is passed over, for code that does nothing.
const NO_TRIP: f64 = 0.001;

/// By block, the probability that its branch is taken, if that is known.
///
/// A launch is taken to pass the guard of a copy. Whoever makes the copy weighs the risk of a miss.
pub fn probabilities_of_jumps(body @ Body { graph, flow }: &Body) -> Vec<Option<f64>> {
    let (cfg, misses) = (&graph.cfg, ends_of_copies(graph));
    let is_avoided = |block: BlockId| {
        let start = cfg.instructions(block).next();
        let is_jump = start.is_some_and(|id| graph[id].form.opcode == Opcode::Bra && !graph[id].is_guarded);
        let target = if is_jump { cfg.successors(block)[0] } else { block };
        let is_miss = cfg.instructions(target).next().is_none_or(|first| misses.contains(&first));
        is_miss || cfg.instructions(target).any(|id| fails_assertion(graph, id))
    };
    let accesses = accesses_by_rank(body);
    // Whether the code that only this block leads to accesses memory at all, and whether it does so in a loop.
    let work = |block: BlockId| {
        let ranks = cfg.dominated_ranks(block);
        [0, 1].map(|kind| accesses[ranks.end as usize][kind] > accesses[ranks.start as usize][kind])
    };
    let skips_loop = |from: BlockId, skip: BlockId, enter: BlockId| {
        let is_arm = |block: BlockId| !flow.is_join(block.index());
        flow.loops_around(from.index()).next().is_none()
            && is_arm(skip)
            && is_arm(enter)
            && !work(skip)[0]
            && work(enter)[1]
    };
    let probability = |from: BlockId| {
        let (next, successors) = (BlockId(from.0 + 1), cfg.successors(from));
        let jump = *successors.iter().find(|&&to| to != next).filter(|_| successors.len() == 2)?;
        cfg.rank(from)?;
        let (condition, truth) = graph.edge_condition(from, jump)?;
        match (is_avoided(jump), is_avoided(next)) {
            (true, false) => Some(NEVER),
            (false, true) => Some(1.0 - NEVER),
            _ => (probability_of(graph, condition).map(|holds| if truth { holds } else { 1.0 - holds }))
                .or(skips_loop(from, jump, next).then_some(NO_TRIP))
                .or(skips_loop(from, next, jump).then_some(1.0 - NO_TRIP)),
        }
    };
    (0..cfg.block_count()).map(BlockId::new).map(probability).collect()
}

/// How many of the blocks before each rank access memory, and how many of those are in a loop.
fn accesses_by_rank(body: &Body) -> Vec<[u32; 2]> {
    let is_access = |form: &Form| matches!(form.effect, Effect::Load | Effect::Store) && !form.has(Modifier::Param);
    let mut counts = vec![[0; 2]];
    for block in body.graph.cfg.order().iter().map(|block| block.index()) {
        let accesses = body.instructions(block).any(|(_, instruction)| is_access(instruction.form));
        let ([all, in_loops], is_in_loop) = (counts[counts.len() - 1], body.flow.loops_around(block).next().is_some());
        counts.push([all + u32::from(accesses), in_loops + u32::from(accesses && is_in_loop)]);
    }
    counts
}

/// The first instruction after each guarded copy.
fn ends_of_copies(graph: &Graph) -> Vec<InstructionId> {
    let (source, mut scopes, mut ends) = (graph.function.source, Vec::new(), Vec::new());
    for directive in &graph.function.directives {
        match directive.kind {
            DirectiveKind::Open if scopes.len() == 1 => {
                let above =
                    source[..directive.span.start as usize].trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
                scopes.push(above.is_some_and(|line| line.trim_ascii_start().starts_with(COPY_MARK.as_bytes())));
            }
            DirectiveKind::Open => scopes.push(false),
            DirectiveKind::Close if scopes.pop() == Some(true) => ends.push(directive.before),
            _ => {}
        }
    }
    ends
}

/// For a test of a high word, or for a power of two.
fn probability_of(graph: &Graph, condition: ValueId) -> Option<f64> {
    let test = graph.producer(graph.origin(condition)).filter(|&id| graph[id].form.opcode == Opcode::Setp)?;
    let form = graph[test].form;
    let is_equality = !form.has_float && (form.has(Modifier::Eq) || form.has(Modifier::Ne));
    if !is_equality || graph.sources(test).len() != 2 || constant(graph, test, 1) != Some(0) {
        return None;
    }
    let tested = graph.sources(test)[0];
    let is_zero = match tested_for_power(graph, tested) {
        Some(divisor) if is_step(graph, divisor) => odds::ROUND_STEP,
        Some(_) => odds::ROUND_SIZE,
        None => is_high_word(graph, tested, 2).then_some(1.0 - NEVER)?,
    };
    Some(if form.has(Modifier::Eq) { is_zero } else { 1.0 - is_zero })
}

fn constant(graph: &Graph, id: InstructionId, index: usize) -> Option<u64> {
    graph.function.sources(id).get(index).filter(|operand| operand.kind == OperandKind::Constant).map(|one| one.bits)
}

/// The `y` of `y & (y - 1)`.
fn tested_for_power(graph: &Graph, value: ValueId) -> Option<ValueId> {
    let and = graph.producer(value).filter(|&id| graph[id].form.opcode == Opcode::And)?;
    let &[y, below] = graph.sources(and) else { return None };
    let add = graph.producer(below).filter(|&id| graph[id].form.opcode == Opcode::Add)?;
    (graph.sources(add)[0] == y && constant(graph, add, 1) == Some(mask(32))).then_some(y)
}

fn is_high_word(graph: &Graph, value: ValueId, depth: u32) -> bool {
    let value = graph.origin(value);
    graph.producer(value).is_some_and(|id| match (graph[id].form.opcode, graph.destinations(id)) {
        (Opcode::Mov, &[_, high]) => high == value && graph.width(value) == 32,
        (Opcode::And, _) => constant(graph, id, 1) == Some(!mask(32)),
        (Opcode::Or, _) => depth > 0 && graph.sources(id).iter().all(|&word| is_high_word(graph, word, depth - 1)),
        _ => false,
    })
}
