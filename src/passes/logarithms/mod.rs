//! One test for a group of logarithms.
//!
//! libdevice's `logf` spends seven instructions on subnormal, infinite, negative and zero arguments. A group is computed
//! twice instead: without those instructions if all arguments are positive and normal, and otherwise as before.

mod slice;

use rustc_hash::FxHashMap;

use super::Pass;
use super::group_test::any_outside;
use crate::analysis::is_contractible;
use crate::edit::RuleId;
use crate::ir::{BlockId, Definition, Editor, Graph, InstructionId, Operand};
use crate::isa::Opcode;
use crate::peephole::Context;
use slice::{Logarithm, NORMAL};

pub const TEST_LOGARITHMS: Pass = Pass { name: "float/log-group", run };

/// The test and its branches cost about as much as one logarithm saves.
const LEAST_MEMBERS: usize = 3;
/// A larger group would keep too many arguments live, and one rare argument would slow too many.
const MOST_MEMBERS: usize = 4;
/// How many instructions a logarithm may move.
const MOST_DISTANCE: u32 = 1024;

struct Group {
    /// The new code goes before this instruction.
    place: InstructionId,
    /// Each with an instruction, no later than `place`, at which its argument is at hand.
    members: Vec<(Logarithm, InstructionId)>,
}

fn run(context: &mut Context, rule: RuleId) {
    let selects = context.graph.with_opcodes([Opcode::Selp]);
    let mut logarithms: Vec<_> = selects.filter_map(|id| Logarithm::ending_at(context, id)).collect();
    if logarithms.len() < LEAST_MEMBERS {
        return;
    }
    logarithms.sort_by_key(|logarithm| logarithm.start);
    let (stretches, mut groups) = (Stretches::new(&context.graph, &logarithms), Vec::<Group>::new());
    logarithms.retain(|logarithm| stretches.of(logarithm.start) == stretches.of(logarithm.root));
    for logarithm in logarithms {
        let joined =
            groups.last_mut().and_then(|group| Some((group.place_with(context, &stretches, &logarithm)?, group)));
        match joined {
            Some((place, group)) => {
                group.place = place;
                group.members.push((logarithm, place));
            }
            None => {
                let place = logarithm.start;
                groups.push(Group { place, members: vec![(logarithm, place)] });
            }
        }
    }
    groups.retain(|group| group.members.len() >= LEAST_MEMBERS);

    // The contraction analysis cannot tell that no sum absorbs the product that scales a subnormal, and so protects
    // all of the logarithm. Once that product names its rounding, the analysis shows only the real hazards.
    let members = groups.iter().flat_map(|group| &group.members);
    let mut unrounded: Vec<_> = members.map(|(logarithm, _)| logarithm.scaling).collect();
    unrounded.retain(|&id| is_contractible(context.graph[id].form));
    unrounded.sort_unstable();
    unrounded.dedup();
    if !unrounded.is_empty() {
        return unrounded.into_iter().for_each(|id| name_rounding(&mut context.graph, id, rule));
    }
    groups.retain(|group| group.members.iter().all(|(logarithm, _)| logarithm.may_move(context)));
    for group in groups {
        if context.graph.begin(group.place, rule) {
            group.rewrite(&mut context.graph);
        }
    }
}

fn name_rounding(editor: &mut Editor, product: InstructionId, rule: RuleId) {
    if editor.begin(product, rule) {
        let (result, factors) = (editor.function.destinations(product)[0], editor.function.sources(product).to_vec());
        editor.before(product).assign(result, "mul.rn.f32", &factors);
        editor.delete(product);
    }
}

/// The runs of blocks that only the logarithms' own branches divide. A thread runs all of one, in order.
struct Stretches<'g, 'a> {
    graph: &'g Graph<'a>,
    /// The first block of each other block's stretch.
    leaders: FxHashMap<BlockId, BlockId>,
}

impl<'g, 'a> Stretches<'g, 'a> {
    fn new(graph: &'g Graph<'a>, logarithms: &[Logarithm]) -> Self {
        let mut branches: Vec<_> = logarithms.iter().filter_map(|logarithm| logarithm.branch).collect();
        branches.sort_unstable();
        let mut this = Self { graph, leaders: FxHashMap::default() };
        for branch in branches {
            this.leaders.insert(BlockId(graph.cfg.block_of(branch).0 + 2), this.of(branch));
        }
        this
    }

    fn of(&self, id: InstructionId) -> BlockId {
        self.of_block(self.graph.cfg.block_of(id))
    }

    fn of_block(&self, block: BlockId) -> BlockId {
        self.leaders.get(&block).copied().unwrap_or(block)
    }
}

impl Group {
    /// Where the group can be computed with one more member: after every argument, and before every result.
    fn place_with(&self, context: &Context, stretches: &Stretches, next: &Logarithm) -> Option<InstructionId> {
        let (stretch, argument) = (stretches.of(self.place), context.graph.chains[next.argument.value]);
        let is_near = stretches.of(next.start) == stretch && next.root.0 - self.members[0].1.0 <= MOST_DISTANCE;
        if !is_near || self.members.len() == MOST_MEMBERS {
            return None;
        }
        let is_computed = match argument.definition {
            Definition::Untraced => false,
            _ if stretches.of_block(argument.block) != stretch => true,
            Definition::Instruction(id) => id < self.place,
            Definition::Entry | Definition::Merge(_) => argument.block == stretch,
        };
        if is_computed && context.is_at_hand(next.argument.value, self.place) {
            return Some(self.place);
        }
        self.members.iter().all(|(member, _)| next.start < member.root).then_some(next.start)
    }

    fn rewrite(&self, editor: &mut Editor) {
        let save = |(member, place): &(Logarithm, InstructionId)| {
            editor.before(*place).compute("mov.b32", &[member.argument.operand])
        };
        let arguments: Vec<_> = self.members.iter().map(save).collect();
        let results: Vec<_> = arguments.iter().map(|_| editor.new_register(Operand::constant(0, 32))).collect();
        let [slow, done] = [(); 2].map(|()| editor.new_label());
        let mut code = editor.before(self.place);
        let members = || self.members.iter().zip(arguments.iter().zip(&results));
        let is_rare = any_outside(&mut code, &arguments, *NORMAL.start(), *NORMAL.end());
        code.when(is_rare).branch(slow);
        members().for_each(|((member, _), (&argument, &result))| member.emit(&mut code, argument, true, result));
        code.branch(done);
        code.place(slow);
        members().for_each(|((member, _), (&argument, &result))| member.emit(&mut code, argument, false, result));
        code.place(done);
        for ((member, _), (_, &result)) in members() {
            let written = editor.function.destinations(member.root)[0];
            editor.before(member.root).copy(written, result);
            editor.delete(member.root);
            member.branch.inspect(|&branch| editor.delete(branch));
        }
    }
}
