//! A thread that has had no effect yet can leave a copy, and start the general code from the top.

use crate::analysis::Contraction;
use crate::ir::{BlockId, Editor, Graph, InstructionId, Operand, OperandKind};
use crate::isa::{Effect, Opcode};

/// Threads may disagree on whether they leave, so none may wait for another.
pub(super) fn may_restart(graph: &Graph) -> bool {
    graph.function.instructions().all(|(id, _)| !synchronizes(graph, id) || fails_assertion(graph, id))
}

pub(super) fn has_rare_path(graph: &Graph) -> bool {
    may_restart(graph) && graph.cfg.order().iter().any(|&block| is_rare(graph, block))
}

/// Sends the rare paths to the end of the copy. An assertion's code may lie before another such path, so this repeats.
pub(super) fn leave_on_rare_paths(editor: &mut Editor) {
    loop {
        let starts = rare_paths(editor, &Contraction::new(editor));
        if starts.is_empty() {
            return;
        }
        let miss = editor.at_end().label();
        for start in starts {
            editor.before(start).branch(miss);
            editor.cfg.instructions(editor.cfg.block_of(start)).for_each(|id| editor.delete(id));
        }
        editor.commit();
    }
}

/// The first instruction of each rare block that no effect precedes.
pub(super) fn rare_paths(graph: &Graph, contraction: &Contraction) -> Vec<InstructionId> {
    let blocks = if may_restart(graph) { blocks_before_effects(graph, false) } else { Vec::new() };
    let starts = blocks.into_iter().filter(|&block| is_rare(graph, block));
    starts.filter_map(|block| graph.cfg.instructions(block).next()).filter(|&id| contraction.may_reshape(id)).collect()
}

/// Whether a block reports a failed assertion, or has the 64-bit division that compilers put beside a 32-bit one.
fn is_rare(graph: &Graph, block: BlockId) -> bool {
    let cfg = &graph.cfg;
    let divides = |block, bits| {
        cfg.instructions(block).map(|id| graph[id].form).any(|form| {
            matches!(form.opcode, Opcode::Div | Opcode::Rem) && !form.has_float && form.types[0].bits() == bits
        })
    };
    let has_short_side =
        |&join: &BlockId| cfg.predecessors(join).iter().any(|&side| side != block && divides(side, 32));
    cfg.instructions(block).any(|id| fails_assertion(graph, id))
        || divides(block, 64) && matches!(cfg.successors(block), [join] if has_short_side(join))
}

/// Whether this is the call that CUDA's `assert` ends in.
pub fn fails_assertion(graph: &Graph, id: InstructionId) -> bool {
    let function = &graph.function;
    let is_handler = |operand: &Operand| {
        let OperandKind::Symbol(symbol) = operand.kind else { return false };
        function.symbols[symbol.index()].name.text(function.source) == b"__assertfail"
    };
    graph[id].form.effect == Effect::Call && !graph[id].is_guarded && function.sources(id).iter().any(is_handler)
}

fn synchronizes(graph: &Graph, id: InstructionId) -> bool {
    let form = graph[id].form;
    match form.effect {
        Effect::Pure | Effect::Load | Effect::Branch | Effect::Exit => false,
        Effect::Store => !matches!(form.opcode, Opcode::St | Opcode::Atom | Opcode::Red),
        _ => true,
    }
}

fn has_effect(graph: &Graph, id: InstructionId) -> bool {
    let reads_clock =
        |operand: &Operand| matches!(operand.kind, OperandKind::Special(special) if !special.is_constant());
    matches!(graph[id].form.effect, Effect::Store | Effect::Call) || graph.function.sources(id).iter().any(reads_clock)
}

/// The instructions that no effect precedes on any path, in dominator order. With `first_trip`, back edges do not count.
pub(super) fn before_effects(graph: &Graph, first_trip: bool) -> Vec<InstructionId> {
    let blocks = blocks_before_effects(graph, first_trip).into_iter();
    blocks.flat_map(|block| graph.cfg.instructions(block).take_while(|&id| !has_effect(graph, id))).collect()
}

fn blocks_before_effects(graph: &Graph, first_trip: bool) -> Vec<BlockId> {
    let cfg = &graph.cfg;
    let mut is_after_effect = vec![false; cfg.block_count()];
    let passes_effect_on = |&block: &BlockId| cfg.instructions(block).any(|id| has_effect(graph, id));
    let mut pending: Vec<_> = cfg.order().iter().copied().filter(passes_effect_on).collect();
    while let Some(block) = pending.pop() {
        for &next in cfg.successors(block).iter().filter(|&&next| !first_trip || cfg.rank(next) > cfg.rank(block)) {
            pending.extend((!std::mem::replace(&mut is_after_effect[next.index()], true)).then_some(next));
        }
    }
    cfg.order().iter().copied().filter(|block| !is_after_effect[block.index()]).collect()
}
