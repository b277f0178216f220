//! One test for a group of `ex2`.
//!
//! Without `.ftz`, ptxas spends three more instructions on each, to scale an argument whose result would be subnormal.
//! One test of all arguments costs one or two for each, and nearly always leads to the bare instructions.

use smallvec::SmallVec;

use super::Pass;
use super::group_test::any_outside;
use crate::edit::RuleId;
use crate::ir::{Builder, Graph, InstructionId, Operand, User, ValueId};
use crate::isa::{Effect, Modifier, Opcode, Type};
use crate::peephole::Context;

pub const TEST_GROUP: Pass = Pass { name: "ftz/ex2-group", run };

/// A larger group would keep too many arguments live, and one rare argument would slow too many.
const MOST_MEMBERS: usize = 16;
/// How many instructions an `ex2` may move down to join its group.
const MOST_DISTANCE: u32 = 128;
/// From here up, a result is normal even with the instruction's error.
const LEAST_SAFE: f32 = -125.0;

type Group = SmallVec<[InstructionId; MOST_MEMBERS]>;

fn run(context: &mut Context, rule: RuleId) {
    let graph = &context.graph;
    // The branches cost five instructions. Only these targets add and take a maximum in one.
    let least_members = if matches!(graph.function.platform.target.number(), 90 | 100 | 103) { 6 } else { 12 };

    let scaling = graph.with_opcodes([Opcode::Ex2]).filter(|&id| is_ex2(graph, id, false));
    let scaling: Vec<_> = scaling.collect();
    if scaling.len() < least_members {
        return;
    }
    let mut groups = Vec::<Group>::new();
    for id in scaling.into_iter().filter(|&id| may_guard(context, id)) {
        match groups.last_mut().filter(|group| may_join(context, group, id)) {
            Some(group) => group.push(id),
            None => groups.push([id][..].into()),
        }
    }
    for group in groups.iter().filter(|group| group.len() >= least_members) {
        if context.graph.begin(group[0], rule) {
            rewrite(context, group);
        }
    }
}

fn is_ex2(graph: &Graph, id: InstructionId, flushes: bool) -> bool {
    let form = graph[id].form;
    form.opcode == Opcode::Ex2 && *form.types == [Type::F32] && form.has(Modifier::Ftz) == flushes
}

fn may_guard(context: &Context, id: InstructionId) -> bool {
    let (graph, argument) = (&context.graph, context.input(id, 0));
    let is_fast_side = |user| matches!(user, User::Instruction(id) if is_ex2(graph, id, true));
    graph.producer(graph.destinations(id)[0]).is_some()
        && argument.value != ValueId::NONE
        // A copy of the argument would hide the fast side from the last test.
        && graph.function.accepts(&argument.operand, graph[id].form.roles[1])
        && context.is_open(id)
        && context.contraction.may_reshape(id)
        && !context.is_literal(&argument)
        && !graph.users(argument.value).any(is_fast_side)
}

/// Whether the members of a group can move down to `next`, and the block be split there.
fn may_join(context: &Context, group: &Group, next: InstructionId) -> bool {
    let (graph, last) = (&context.graph, group[group.len() - 1]);
    let is_near = graph.cfg.block_of(last) == graph.cfg.block_of(next) && next.0 - group[0].0 <= MOST_DISTANCE;
    let registers = |operands: &[Operand]| operands.iter().filter_map(Operand::register).collect::<SmallVec<[_; 4]>>();
    let function = &graph.function;
    let may_pass = |member: InstructionId, other: InstructionId| {
        let (result, argument) = (registers(function.destinations(member)), registers(function.sources(member)));
        let (written, read) = (registers(function.destinations(other)), registers(function.sources(other)));
        // Members keep their order, and each argument is tested before any of them writes.
        !written.contains(&result[0]) && !written.contains(&argument[0]) && !read.contains(&result[0])
    };
    let is_visible = |member: InstructionId| {
        let mut operands = function.destinations(member).iter().chain(function.sources(member));
        operands.all(|operand| operand.register().is_some_and(|register| function.is_visible(register, next)))
    };
    is_near
        && group.len() < MOST_MEMBERS
        && group.iter().all(|&member| is_visible(member))
        && (last.0 + 1..=next.0).map(InstructionId).all(|other| {
            graph[other].form.effect == Effect::Pure && group.iter().all(|&member| may_pass(member, other))
        })
}

fn rewrite(context: &mut Context, group: &Group) {
    let (editor, last) = (&mut context.graph, group[group.len() - 1]);
    let members = group.iter().map(|&id| (editor.function.destinations(id)[0], editor.function.sources(id)[0]));
    let (results, arguments): (Vec<_>, Vec<_>) = members.unzip();
    let [slow, done] = [(); 2].map(|()| editor.new_label());
    let mut code = editor.before(last);
    let compute_all = |code: &mut Builder, mnemonic| {
        results.iter().zip(&arguments).for_each(|(&result, &argument)| code.assign(result, mnemonic, &[argument]));
    };
    // Masked scores are -inf, which gives 0 on either side.
    let is_rare = any_outside(&mut code, &arguments, f32::NEG_INFINITY.to_bits(), LEAST_SAFE.to_bits());
    code.when(is_rare).branch(slow);
    compute_all(&mut code, "ex2.approx.ftz.f32");
    code.branch(done);
    code.place(slow);
    compute_all(&mut code, "ex2.approx.f32");
    code.place(done);
    group.iter().for_each(|&id| editor.delete(id));
}
