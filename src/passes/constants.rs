//! Instructions whose result is a constant.

use smallvec::SmallVec;

use crate::edit::RuleId;
use crate::ir::{InstructionId, ValueId};
use crate::isa::{Effect, Opcode};
use crate::peephole::{Context, Features, RootPass};
use crate::semantics::{Concrete, Word, evaluate};

pub const KNOWN_RESULT: RootPass = {
    use Opcode::*;
    RootPass {
        name: "fold/known-result",
        opcodes: &[
            Mov, Add, Sub, Mul, Mad, Div, Rem, Min, Max, Neg, Abs, And, Or, Xor, Not, Shl, Shr, Prmt, Bfe, Cvt, Setp,
            Selp, Lop3,
        ],
        accepts: |form| {
            (form.effect == Effect::Pure && !form.writes_carry && (form.opcode == Selp || !form.has_float))
                .then_some(Features::CONSTANT_RESULT)
        },
        run: known_result,
    }
};

pub const MIN_MAX: RootPass = RootPass {
    name: "minmax/constants",
    opcodes: &[Opcode::Min, Opcode::Max],
    accepts: |form| (form.effect == Effect::Pure).then_some(Features::CONSTANT_SOURCE),
    run: min_max,
};

fn known_result(context: &mut Context, root: InstructionId, rule: RuleId) -> bool {
    let &[result] = context.graph.destinations(root) else { return false };
    let Some(bits) = context.facts.of_value(result).constant().filter(|_| result != ValueId::NONE) else {
        return false;
    };
    if context.has_literal_sources(root) && !context.is_near_new(root) {
        return false;
    }
    become_constant(context, root, rule, bits)
}

fn min_max(context: &mut Context, root: InstructionId, rule: RuleId) -> bool {
    let known = (0..context.graph.sources(root).len()).map(|index| context.known(&context.input(root, index)));
    let words: Option<SmallVec<[Word; 4]>> =
        known.map(|known| Some(Word::new(known.constant()?, known.width))).collect();
    let form = context.graph[root].form;
    match words.and_then(|words| evaluate(&mut Concrete::default(), form, &words, &[form.types[0].bits()])) {
        Some(results) => become_constant(context, root, rule, results[0].bits),
        None => false,
    }
}

fn become_constant(context: &mut Context, root: InstructionId, rule: RuleId, bits: u64) -> bool {
    let result = context.graph.function.destinations(root)[0];
    if result.register().is_none() || !matches!(result.width, 1 | 16 | 32 | 64) {
        return false;
    }
    context.apply_constant(root, rule, bits)
}
