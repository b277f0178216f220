//! Folds the branches whose conditions are known. The editor then deletes the code that they alone led to.

use super::Pass;
use crate::edit::RuleId;
use crate::ir::InstructionId;
use crate::isa::{Effect, Opcode};
use crate::peephole::Context;

pub const FOLD_BRANCHES: Pass = Pass { name: "fold/branch", run: fold_branches };

fn fold_branches(context: &mut Context, rule: RuleId) {
    for rank in 0..context.graph.cfg.order().len() {
        let block = context.graph.cfg.order()[rank];
        let Some(branch) = context.graph.cfg.instructions(block).next_back() else { continue };
        let Some(is_taken) = decision(context, branch) else { continue };
        if !context.graph.begin(branch, rule) {
            return;
        }
        if is_taken { context.graph.unguard(branch) } else { context.graph.delete(branch) }
    }
}

/// Whether a guarded branch or exit is always taken, or never.
fn decision(context: &Context, id: InstructionId) -> Option<bool> {
    let (graph, form) = (&context.graph, context.graph[id].form);
    let truth = context.facts.final_guard(graph.cfg.block_of(id))?;
    let guard = graph.function.guard(id)?;
    let is_plain = (form.opcode == Opcode::Bra || form.effect == Effect::Exit) && !graph[id].is_irregular;
    (is_plain && context.contraction.may_reshape(id)).then_some(truth != guard.is_negated)
}
