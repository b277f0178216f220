//! A function in SSA form, with what the analyses know of each value.

use std::fmt::Write;

use super::context::Context;
use super::features::Features;
use crate::analysis::{FloatFact, Known, LoopForest, Scope, Uniformity};
use crate::ir::{BlockId, Definition, InstructionId, Operand, OperandKind, ValueId};
use crate::semantics::mask;

/// As the rule language spells them.
const FLOAT_FACTS: [(FloatFact, &str); 7] = [
    (FloatFact::NeverNan, "never_nan"),
    (FloatFact::NeverSubnormal, "never_subnormal"),
    (FloatFact::NeverNegative, "never_negative"),
    (FloatFact::NeverTiny, "never_tiny"),
    (FloatFact::ExactF16, "exact_f16"),
    (FloatFact::ExactBf16, "exact_bf16"),
    (FloatFact::UnspecifiedNan, "unspecified_nan"),
];

/// Appends the function. `line_of` gives the line of an offset in the source.
pub fn dump(context: &mut Context, line_of: impl Fn(u32) -> usize, out: &mut String) {
    let (loops, uniformity) = (LoopForest::new(&context.graph.cfg), Uniformity::new(&context.graph, Scope::Warp));
    let mut line = |number: String, code: String, notes: Vec<String>| {
        let text = if notes.is_empty() { code } else { format!("{code:44} // {}", notes.join("; ")) };
        writeln!(out, "{number:>5} {text}").expect("a String accepts every write");
    };
    for block in (1..context.graph.cfg.block_count()).map(BlockId::new) {
        let cfg = &context.graph.cfg;
        let (first, can_run) = (cfg.instructions(block).next(), context.facts.can_run(block));
        if first.is_none() && cfg.predecessors(block).is_empty() {
            continue;
        }
        let mut notes = vec![format!("from {}", blocks(cfg.predecessors(block)))];
        notes.push(format!("to {}", blocks(cfg.successors(block))));
        notes.extend(loops.loops_around(block).next().map(|id| format!("in the loop at block{}", loops.header(id).0)));
        notes.extend((!can_run).then(|| "never runs".into()));
        line(String::new(), format!("block{}:", block.0), notes);
        if can_run {
            context.facts.seek(&context.graph, block);
        }

        let graph = &context.graph;
        let notes = |&value: &ValueId| {
            let name = graph.function.register_name(graph.chains[value].register);
            let facts = if can_run { all_facts(context, &uniformity, value) } else { Vec::new() };
            [vec![name], facts].concat().join(", ")
        };
        for phi in graph.chains.phis(block) {
            let inputs: Vec<_> = graph.phi_inputs(*phi).iter().map(|&input| value_name(context, input)).collect();
            line(String::new(), format!("  v{} = phi {}", phi.0, inputs.join(", ")), vec![notes(phi)]);
        }
        for id in graph.cfg.instructions(block) {
            let results = graph.destinations(id).iter().filter(|&&result| result != ValueId::NONE);
            let mut notes: Vec<_> = results.map(notes).collect();
            notes.extend((!context.contraction.may_rewrite(id)).then(|| "pinned".into()));
            let number = format!("{}{}", if graph[id].is_new() { "*" } else { "" }, line_of(graph[id].span.start));
            line(number, format!("  {}", in_ssa_form(context, id)), notes);
        }
    }
}

fn blocks(list: &[BlockId]) -> String {
    let name = |block: &BlockId| if *block == BlockId::ENTRY { "entry".into() } else { format!("block{}", block.0) };
    if list.is_empty() { "none".into() } else { list.iter().map(name).collect::<Vec<String>>().join(", ") }
}

/// A value that no line defines goes by the name of its register.
fn value_name(Context { graph, .. }: &Context, value: ValueId) -> String {
    match graph.chains[value].definition {
        _ if value == ValueId::NONE => "_".into(),
        Definition::Entry | Definition::Untraced => graph.function.register_name(graph.chains[value].register),
        _ => format!("v{}", value.0),
    }
}

fn in_ssa_form(context: &Context, id: InstructionId) -> String {
    let (graph, view) = (&context.graph, context.graph.view(id));
    let operand = |(operand, &value): (&Operand, &ValueId)| match operand.kind {
        OperandKind::Constant => number(operand.bits),
        OperandKind::Register(_) => {
            let offset = if operand.bits == 0 { String::new() } else { format!("{:+}", operand.bits as i64) };
            format!("{}{}{offset}", if operand.is_negated { "!" } else { "" }, value_name(context, value))
        }
        _ => graph.function.name_of(id, operand),
    };
    let list = |operands: &[Operand], values| operands.iter().zip(values).map(operand).collect::<Vec<_>>().join(", ");
    let guard = graph.function.guard(id).zip(graph.guard(id));
    let guard = guard.map_or(String::new(), |(guard, value)| format!("@{} ", operand((guard, &value))));
    let results = if view.written.is_empty() { String::new() } else { list(view.written, view.results) + " = " };
    format!("{guard}{results}{} {}", view.instruction.form.mnemonic, list(view.read, view.sources)).trim_end().into()
}

fn all_facts(context: &Context, uniformity: &Uniformity, value: ValueId) -> Vec<String> {
    let (graph, width) = (&context.graph, context.graph.width(value));
    let operand = Operand { kind: OperandKind::Register(graph.chains[value].register), ..Operand::constant(0, width) };
    let mut facts = facts_of(context, &operand, value);
    let (demanded, all) = (context.demanded(value).bits, mask(width.min(64)));
    facts.extend((demanded & all != all).then(|| format!("demanded {:#x}", demanded & all)));
    facts.push(format!("uses {}", graph.chains[value].use_count));
    facts.extend(uniformity.is_uniform(value).then(|| "uniform".into()));
    facts.extend(context.features.has(value, Features::LOCKED).then(|| "locked".into()));
    facts
}

/// The ranges, known bits and float classes of an operand, in the block that the facts are at.
pub(super) fn facts_of(context: &Context, operand: &Operand, value: ValueId) -> Vec<String> {
    let known = context.facts.of_operand(&context.graph, operand, value);
    if let Some(bits) = known.constant() {
        return vec![format!("always {}", number(bits))];
    }
    let (mut facts, any, (least, greatest)) = (Vec::new(), Known::any(known.width), known.unsigned);
    if known.unsigned != any.unsigned {
        facts.push(format!("{}..={}", number(least), number(greatest)));
    } else if known.signed != any.signed {
        facts.push(format!("signed {}..={}", known.signed.0, known.signed.1));
    }
    let implied = Known::between(least, greatest, known.width);
    facts.extend((known.zeros != implied.zeros).then(|| format!("zeros {:#x}", known.zeros)));
    facts.extend((known.ones != implied.ones).then(|| format!("ones {:#x}", known.ones)));
    let floats = context.facts.floats(operand, value);
    facts.extend(FLOAT_FACTS.iter().filter(|&&(fact, _)| floats.has(fact)).map(|&(_, name)| name.into()));
    facts
}

pub(super) fn number(bits: u64) -> String {
    if bits <= 4096 { bits.to_string() } else { format!("{bits:#x}") }
}
