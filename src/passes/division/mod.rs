//! 32-bit division by a value that is known only at run time.
//!
//! ptxas spends some twenty instructions on each, and computes a remainder anew from the quotient. Written out, a
//! division is shorter and keeps its remainder, and ptxas still shares and hoists what depends on the divisor alone.

mod reciprocal;

use smallvec::SmallVec;

use super::Pass;
use crate::edit::RuleId;
use crate::ir::{Builder, Graph, InstructionId, LabelId, Operand, OperandKind, User, ValueId};
use crate::isa::{Form, Modifier, Opcode, Type};
use crate::peephole::Context;

pub const TEST_STEP: Pass = Pass { name: "divide/test-step", run: |context, rule| run(context, rule, Bet::OnSteps) };
pub const TEST_ANY: Pass = Pass { name: "divide/test-divisor", run: |context, rule| run(context, rule, Bet::Always) };
pub const RECIPROCAL: Pass = Pass { name: "divide/reciprocal", run: |context, rule| run(context, rule, Bet::Never) };

/// Earlier targets have no 32-bit multiplier, so the costs differ.
const FIRST_TARGET: u32 = 70;
/// How many users of a value are searched.
const MOST_USERS: usize = 32;

/// When a test for a power of two is worth its instructions.
#[derive(Clone, Copy, PartialEq)]
enum Bet {
    Never,
    /// Where the divisor is a block size, or the step of a loop, which mostly is one.
    OnSteps,
    Always,
}

struct Division {
    id: InstructionId,
    /// The subtractions that take the quotient times the divisor from the dividend.
    remainders: SmallVec<[InstructionId; 2]>,
    /// For the dividend and the divisor.
    may_be_negative: [bool; 2],
    /// The greatest size of the dividend.
    bound: u64,
}

fn run(context: &mut Context, rule: RuleId, bet: Bet) {
    if context.graph.function.platform.target.number() < FIRST_TARGET {
        return;
    }
    let graph = &context.graph;
    let is_of_words =
        |&id: &InstructionId| matches!(*graph[id].form.types, [Type::U32 | Type::S32]) && !graph[id].is_irregular;
    let divisions: Vec<_> = graph.with_opcodes([Opcode::Div, Opcode::Rem]).filter(is_of_words).collect();
    let divisions: Vec<_> = divisions.into_iter().filter_map(|id| Division::at(context, id, bet)).collect();
    for division in divisions {
        if context.graph.begin(division.id, rule) {
            division.expand(context, bet != Bet::Never);
        }
    }
}

impl Division {
    fn at(context: &mut Context, id: InstructionId, bet: Bet) -> Option<Self> {
        let (graph, form) = (&context.graph, context.graph[id].form);
        let result = graph.destinations(id)[0];
        let is_unused = result == ValueId::NONE || graph.chains[result].use_count == 0;
        let is_wanted = bet != Bet::OnSteps || is_step(graph, graph.sources(id)[1]);
        if is_unused || !is_wanted || !context.is_open(id) || !context.contraction.may_reshape(id) || !context.seek(id)
        {
            return None;
        }
        let [dividend, divisor] = [0, 1].map(|index| context.known(&context.input(id, index)));
        let may_be_negative = [dividend, divisor].map(|known| form.types[0].is_signed() && known.signed.0 < 0);
        let (least, greatest) = dividend.signed;
        let bound = if form.types[0].is_signed() {
            least.unsigned_abs().max(greatest.unsigned_abs())
        } else {
            dividend.unsigned.1
        };
        // A small dividend's division is as short as the test.
        let is_worthwhile = divisor.constant().is_none() && (bet == Bet::Never || bound > reciprocal::SMALL);
        let is_free =
            |&remainder: &InstructionId| context.is_open(remainder) && context.contraction.may_reshape(remainder);
        let remainders = remainders(&context.graph, id).filter(is_free).collect();
        is_worthwhile.then_some(Self { id, remainders, may_be_negative, bound })
    }

    fn expand(&self, context: &mut Context, tests_divisor: bool) {
        let (editor, id) = (&mut context.graph, self.id);
        let is_quotient = editor[id].form.opcode == Opcode::Div;
        let result = editor.function.destinations(id)[0];
        let signed = [0, 1].map(|index| editor.function.sources(id)[index]);
        let mut code = editor.expanding(id);
        let [x, y] = [0, 1].map(|index| match self.may_be_negative[index] {
            true => code.compute("abs.s32", &[signed[index]]),
            false => signed[index],
        });
        let [quotient, remainder] = [x, y].map(|_| code.editor.new_register(result));
        let done = tests_divisor.then(|| shift_if_power_of_two(&mut code, x, y, quotient, remainder));
        reciprocal::divide(&mut code, x, y, self.bound, quotient, remainder);
        done.inspect(|&label| code.place(label));

        match self.may_be_negative {
            [false, false] => {}
            [true, true] => {
                let signs = code.compute("xor.b32", &signed);
                negate_if_negative(&mut code, quotient, signs);
            }
            [is_dividend, _] => negate_if_negative(&mut code, quotient, signed[usize::from(!is_dividend)]),
        }
        if self.may_be_negative[0] {
            negate_if_negative(&mut code, remainder, signed[0]);
        }
        let [quotient, remainder] = [quotient, remainder].map(|register| code.valued(register.at(1)));
        let subtractions = self.remainders.iter().map(|&subtraction| (subtraction, remainder));
        for (id, source) in [(id, if is_quotient { quotient } else { remainder })].into_iter().chain(subtractions) {
            let result = (editor.function.destinations(id)[0], editor.destinations(id)[0]);
            editor.replace(id, Form::mov(32), &[result], &[source]);
        }
    }
}

/// Computes both results for a power of two, and branches to the returned label if the divisor is one, or is zero.
fn shift_if_power_of_two(code: &mut Builder, x: Operand, y: Operand, quotient: Operand, remainder: Operand) -> LabelId {
    let done = code.editor.new_label();
    let mask = code.compute("add.s32", &[y, Operand::constant(u64::MAX, 32)]);
    let count = code.compute("popc.b32", &[mask]);
    code.assign(quotient, "shr.u32", &[x, count]);
    code.assign(remainder, "and.b32", &[x, mask]);
    let other_bits = code.compute("and.b32", &[y, mask]);
    let is_power = code.compute("setp.eq.b32", &[other_bits, Operand::constant(0, 32)]);
    code.when(is_power).branch(done);
    done
}

fn negate_if_negative(code: &mut Builder, value: Operand, sign: Operand) {
    let is_negative = code.compute("setp.lt.s32", &[sign, Operand::constant(0, 32)]);
    code.when(is_negative).assign(value, "neg.s32", &[value]);
}

/// The unguarded instructions that use a value.
fn readers<'g>(graph: &'g Graph, value: ValueId, opcode: Opcode) -> impl Iterator<Item = InstructionId> + 'g {
    graph.users(value).take(MOST_USERS).filter_map(move |user| match user {
        User::Instruction(id) if graph[id].form.opcode == opcode && !graph[id].is_guarded => Some(id),
        _ => None,
    })
}

/// Finds each `x - q * y` for the division `q = x / y`.
fn remainders<'g>(graph: &'g Graph, division: InstructionId) -> impl Iterator<Item = InstructionId> + 'g {
    let origins = |id| [0, 1].map(|index| graph.origin(graph.sources(id)[index]));
    let ([x, y], quotient) = (origins(division), graph.destinations(division)[0]);
    let is_quotient = graph[division].form.opcode == Opcode::Div && !graph[division].is_guarded && x != ValueId::NONE;
    let is_word =
        |id: InstructionId| matches!(*graph[id].form.types, [Type::U32 | Type::S32]) && !graph[id].is_irregular;
    let is_product = move |&id: &InstructionId| {
        is_quotient
            && is_word(id)
            && graph[id].form.has(Modifier::Lo)
            && [[quotient, y], [y, quotient]].contains(&origins(id))
    };
    readers(graph, quotient, Opcode::Mul).filter(is_product).flat_map(move |product| {
        let product = graph.destinations(product)[0];
        readers(graph, product, Opcode::Sub)
            .filter(move |&id| is_word(id) && graph[id].form.modifiers.is_empty() && origins(id) == [x, product])
    })
}

/// Whether a value is a dimension of the block, or is added to a variable of a loop.
pub fn is_step(graph: &Graph, value: ValueId) -> bool {
    let value = graph.origin(value);
    let is_block_size = |operand: &Operand| matches!(operand.kind, OperandKind::Special(special) if special.name().starts_with("%ntid"));
    let is_loop_variable = |&source: &ValueId| {
        let source = graph.chains[graph.origin(source)];
        source.is_phi() && graph.cfg.latches(source.block).next().is_some()
    };
    value != ValueId::NONE
        && (graph
            .producer(value)
            .is_some_and(|id| graph[id].form.opcode == Opcode::Mov && is_block_size(&graph.function.sources(id)[0]))
            || readers(graph, value, Opcode::Add).any(|add| {
                graph.sources(add).iter().any(|source| graph.origin(*source) != value && is_loop_variable(source))
            }))
}
