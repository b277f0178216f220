//! Turns a carry that is found by a comparison into the carry flag.

use std::ops::RangeInclusive;

use super::Pass;
use crate::edit::RuleId;
use crate::ir::{Definition, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode, Type};
use crate::peephole::Context;

pub const CARRY: Pass = Pass { name: "integer/carry", run };

/// How many instructions may lie between the two adds.
const MOST_DISTANCE: u32 = 64;

/// `high = rest + (low < a)`, where `low = a + b`.
struct Chain {
    low: InstructionId,
    high: InstructionId,
    /// The place of `rest` among the sources of `high`.
    rest: usize,
}

fn run(context: &mut Context, rule: RuleId) {
    let graph = &context.graph;
    let is_candidate =
        |&id: &InstructionId| graph.function.sources(id).iter().map(Operand::literal).eq([Some(1), Some(0), None]);
    let selects = graph.with_opcodes([Opcode::Selp]).filter(is_candidate);
    let chains: Vec<_> = selects.filter_map(|select| Chain::around(context, select)).collect();
    let Some(mut in_use) = (!chains.is_empty()).then(|| flag_in_use(graph)).flatten() else { return };
    for chain in chains {
        let span = &mut in_use[chain.span()];
        if !span.contains(&true) && context.graph.begin(chain.high, rule) {
            span.fill(true);
            chain.rewrite(context);
        }
    }
}

/// For each instruction, whether the carry flag is live there or may be written. `None` if it lives across blocks.
fn flag_in_use(graph: &Graph) -> Option<Vec<bool>> {
    let mut in_use = vec![false; graph.function.instruction_count()];
    for (id, instruction) in graph.function.instructions() {
        let form = instruction.form;
        in_use[id.index()] = form.writes_carry || form.effect == Effect::Call;
        if form.reads_carry {
            let Definition::Instruction(writer) = graph.chains[*graph.sources(id).last()?].definition else {
                return None;
            };
            (graph.cfg.block_of(writer) == graph.cfg.block_of(id) && !graph[writer].is_guarded).then_some(())?;
            in_use[writer.index()..=id.index()].fill(true);
        }
        (form.effect != Effect::Unknown).then_some(())?;
    }
    Some(in_use)
}

impl Chain {
    /// From the `selp` that makes 1 or 0 of the comparison.
    fn around(context: &Context, select: InstructionId) -> Option<Self> {
        let graph = &context.graph;
        let test = graph.producer(graph.sources(select)[2]).filter(|&id| graph[id].form.opcode == Opcode::Setp)?;
        let (form, &[left, right], &[truth]) = (graph[test].form, graph.sources(test), graph.destinations(test)) else {
            return None;
        };
        let (sum, addend) = match *form.types {
            [Type::U64] if form.has(Modifier::Lt) => (left, right),
            [Type::U64] if form.has(Modifier::Gt) => (right, left),
            _ => return None,
        };
        let low = graph.producer(graph.origin(sum)).filter(|&id| is_wide_add(context, id))?;
        let (mut carry, mut high) = only_reader(graph, select)?;
        if matches!(&*graph[high].form.mnemonic, "cvt.u64.u32" | "cvt.u64.u16") {
            (carry, high) = only_reader(graph, high)?;
        }
        let is_carry = addend != ValueId::NONE
            && graph.sources(low).iter().any(|&source| graph.origin(source) == graph.origin(addend))
            && !graph.function.sources(select)[2].is_negated
            && graph.chains[truth].use_count == 1;
        let is_near =
            graph.cfg.block_of(low) == graph.cfg.block_of(high) && high.0.wrapping_sub(low.0) <= MOST_DISTANCE;
        let rest = graph.sources(high).iter().position(|&source| source != carry)?;
        let is_free = is_wide_add(context, high)
            && with_carry("addc.u64").is_available(graph.function.platform)
            && !context.contraction.is_fragile(carry);
        (is_carry && is_near && is_free).then_some(Self { low, high, rest })
    }

    fn span(&self) -> RangeInclusive<usize> {
        self.low.index()..=self.high.index()
    }

    fn rewrite(&self, context: &mut Context) {
        let Self { low, high, rest } = *self;
        let graph = &context.graph;
        let operands = |id| [0, 1].map(|place| graph.function.sources(id)[place]);
        let [low_result, high_result] = [low, high].map(|id| graph.function.destinations(id)[0]);
        let (addends, rest_value) = (operands(low), graph.sources(high)[rest]);
        let alone = [operands(high)[rest], Operand::constant(0, 64)];
        let is_spare = |&id: &InstructionId| {
            id != low && !graph.is_removed(id) && is_wide_add(context, id) && graph.chains[rest_value].use_count == 1
        };
        let inner = graph.producer(rest_value).filter(is_spare).map(|id| (id, operands(id)));

        let editor = &mut context.graph;
        // Copies, as the registers may be overwritten by the time of `high`.
        let terms = inner.map_or(alone, |(id, terms)| terms.map(|term| editor.before(id).compute("mov.b64", &[term])));
        let [a, b] = addends;
        editor.before(low).push(with_carry("add.cc.u64"), &[low_result, Operand::CARRY], &[a, b]);
        let [a, b] = terms;
        editor.before(high).push(with_carry("addc.u64"), &[high_result], &[a.at(1), b.at(2), Operand::CARRY]);
        editor.delete(low);
        editor.delete(high);
    }
}

fn with_carry(mnemonic: &str) -> &'static Form {
    Form::lookup(mnemonic.as_bytes(), 3)
}

fn is_wide_add(context: &Context, id: InstructionId) -> bool {
    let (graph, form) = (&context.graph, context.graph[id].form);
    let is_number = |operand: &Operand| matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant);
    matches!(&*form.mnemonic, "add.s64" | "add.u64")
        && !graph[id].is_guarded
        && graph.function.sources(id).iter().all(is_number)
        && context.is_open(id)
        && context.contraction.may_reshape(id)
}

/// An unguarded instruction's result, if one instruction soon after reads it and nothing else does.
fn only_reader(graph: &Graph, id: InstructionId) -> Option<(ValueId, InstructionId)> {
    let value = graph.destinations(id)[0];
    (graph.producer(value).is_some() && graph.chains[value].use_count == 1).then_some(())?;
    let mut later =
        (id.index() + 1..graph.function.instruction_count()).take(MOST_DISTANCE as usize).map(InstructionId::new);
    later.find(|&reader| graph.sources(reader).contains(&value)).map(|reader| (value, reader))
}
