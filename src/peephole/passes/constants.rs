//! Instructions whose result is a constant.

use smallvec::SmallVec;

use super::Pass;
use super::plan::Plan;
use crate::edit::RuleId;
use crate::ir::{InstructionId, OperandKind, ValueId};
use crate::isa::{Effect, Opcode};
use crate::peephole::apply::move_form;
use crate::peephole::signs::Signs;
use crate::peephole::sweep::{Halted, Sweep};
use crate::rules::Argument::Literal;
use crate::semantics::{Concrete, Word, evaluate};

pub const KNOWN_RESULT: Pass = {
    use Opcode::*;
    Pass {
        name: "fold/known-result",
        opcodes: &[
            Mov, Add, Sub, Mul, Mad, Div, Rem, Min, Max, Neg, Abs, And, Or, Xor, Not, Shl, Shr, Prmt, Bfe, Cvt, Setp,
            Selp, Lop3,
        ],
        accepts: |form| {
            (form.effect == Effect::Pure && !form.writes_carry && (form.opcode == Selp || !form.has_float))
                .then_some(Signs::CONSTANT_RESULT)
        },
        run: known_result,
    }
};

pub const MIN_MAX: Pass = Pass {
    name: "minmax/constants",
    opcodes: &[Opcode::Min, Opcode::Max],
    accepts: |form| (form.effect == Effect::Pure).then_some(Signs::CONSTANT_SOURCE),
    run: min_max,
};

fn known_result(sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Halted> {
    let &[result] = sweep.graph.destinations(root) else { return Ok(false) };
    let Some(bits) = sweep.facts.of_value(result).constant().filter(|_| result != ValueId::NONE) else {
        return Ok(false);
    };
    let sources = sweep.graph.function.sources(root);
    let is_copy = sweep.graph[root].form.opcode == Opcode::Mov && !matches!(sources[0].kind, OperandKind::Special(_));
    if is_copy || sweep.has_literal_sources(root) && !sweep.is_near_new(root) {
        return Ok(false);
    }
    become_constant(sweep, root, rule, bits)
}

fn min_max(sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Halted> {
    let known = (0..sweep.graph.sources(root).len()).map(|index| sweep.known(&sweep.input(root, index)));
    let words: Option<SmallVec<[Word; 4]>> =
        known.map(|known| Some(Word::new(known.constant()?, known.width))).collect();
    let form = sweep.graph[root].form;
    match words.and_then(|words| evaluate(&mut Concrete::default(), form, &words, &[form.types[0].bits()])) {
        Some(results) => become_constant(sweep, root, rule, results[0].bits),
        None => Ok(false),
    }
}

fn become_constant(sweep: &mut Sweep, root: InstructionId, rule: RuleId, bits: u64) -> Result<bool, Halted> {
    let result = sweep.graph.function.destinations(root)[0];
    if result.register().is_none() || !matches!(result.width, 1 | 16 | 32 | 64) {
        return Ok(false);
    }
    let mut plan = Plan::default();
    plan.step(&move_form(result.width).mnemonic, &[Literal(bits)]);
    let drops_input = !sweep.has_literal_sources(root);
    plan.apply(sweep, root, rule, drops_input)
}
