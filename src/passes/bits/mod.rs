//! The passes that rebuild a word, or a test of one, from the origins of its bits.

mod synthesis;
mod trace;
mod tree;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Origin;
use crate::edit::RuleId;
use crate::ir::{InstructionId, ValueId, View};
use crate::isa::{Modifier, Opcode};
use crate::peephole::{Context, Features, Input, Plan, RootPass, moves_bits, widens_bf16};
use crate::rules::Argument::Literal;
use crate::semantics::mask;
use synthesis::{Goal, Parts, emit, emit_word};
use trace::{Sources, Tracer};
use tree::{Reading, Tree};

pub const SHUFFLE: RootPass = RootPass {
    name: "bits/shuffle",
    opcodes: &[
        Opcode::And,
        Opcode::Or,
        Opcode::Xor,
        Opcode::Add,
        Opcode::Shl,
        Opcode::Shr,
        Opcode::Prmt,
        Opcode::Bfi,
        Opcode::Cvt,
        Opcode::Mov,
    ],
    // Alone, an instruction other than a conversion can only turn out to be needless.
    accepts: |form| {
        moves_bits(form).then(|| Features::MOVES_BITS | Features::MOVED_BITS.only_if(form.opcode != Opcode::Cvt))
    },
    run: |context, root, rule| SHUFFLES.with_borrow_mut(|shuffles| shuffle(context, root, rule, shuffles)),
};

pub const TEST: RootPass = RootPass {
    name: "bits/test",
    opcodes: &[Opcode::Setp],
    accepts: |form| {
        (form.roles.len() == 3 && !form.has_float && form.types[0].bits() <= 32)
            .then_some(Features::MOVED_BITS | Features::CONSTANT_SOURCE)
    },
    run: |context, root, rule| SHUFFLES.with_borrow_mut(|shuffles| test(context, root, rule, &mut shuffles.reading)),
};

/// How many trees [`Shuffles`] holds at most.
const KEPT_TREES: usize = 1 << 13;

/// The better way to build each tree that was met, if there is one.
#[derive(Default)]
struct Shuffles {
    solutions: FxHashMap<Tree, Option<Rc<(Parts, Sources)>>>,
    /// Kept for its buffers.
    reading: Reading,
}

thread_local! {
    static SHUFFLES: RefCell<Shuffles> = RefCell::default();
}

impl Shuffles {
    /// Solves the tree that was read last.
    fn solve(&mut self) -> Option<Rc<(Parts, Sources)>> {
        let tree = &self.reading.tree;
        if let Some(solution) = self.solutions.get(tree) {
            return solution.clone();
        }
        if self.solutions.len() == KEPT_TREES {
            self.solutions.clear();
        }
        self.solutions.entry(tree.clone()).or_insert(solve(tree).map(Rc::new)).clone()
    }
}

fn solve(tree: &Tree) -> Option<(Parts, Sources)> {
    for is_deep in [true, false] {
        let mut tracer = Tracer::new(tree, is_deep);
        let goal = Goal { bits: tracer.step(0, tree.seen)?, seen: tree.seen, sources: &tracer.sources };
        if let Some(parts) = goal.solve(tracer.saved) {
            return Some((parts, tracer.sources));
        }
        if tracer.shared == 0 {
            break;
        }
    }
    None
}

fn shuffle(context: &mut Context, root: InstructionId, rule: RuleId, shuffles: &mut Shuffles) -> bool {
    let graph = &context.graph;
    let view @ View { results: &[result], .. } = graph.view(root) else { return false };
    let opcode = view.instruction.form.opcode;
    // A widened bf16 is as short as it gets, and rules for halves must still know it.
    let is_copy = opcode == Opcode::Mov && (view.sources.len() == 1 || widens_bf16(view));
    if result == ValueId::NONE || is_copy || !matches!(graph.width(result), 16 | 32) {
        return false;
    }
    if shuffles.reading.read_result(context, root).is_none() || shuffles.reading.tree.cost() == 0 {
        return false;
    }
    shuffles.reading.tree.seen = context.demanded(result).bits as u32;
    let (width, solution) = (graph.width(result), shuffles.solve());
    let Some((parts, sources)) = solution.as_deref() else { return false };
    let inputs: SmallVec<[Input; 4]> =
        sources.iter().map(|word| shuffles.reading.inputs[usize::from(word.input)]).collect();
    let mut plan = Plan::default();
    emit(parts, &inputs, width, &mut plan);
    plan.apply(context, root, rule, true)
}

fn test(context: &mut Context, root: InstructionId, rule: RuleId, reading: &mut Reading) -> bool {
    let form = context.graph[root].form;
    let (&[_], Some(bound)) = (context.graph.destinations(root), context.known(&context.input(root, 1)).constant())
    else {
        return false;
    };
    let width = form.types[0].bits();
    let (is_signed, sign) = (form.types[0].is_signed(), 1 << (width - 1));
    // The comparison is `value & seen == expected`, or its opposite.
    let (seen, expected, is_equal) = match bound {
        _ if form.has(Modifier::Eq) || form.has(Modifier::Ne) => (mask(width), bound, form.has(Modifier::Eq)),
        0 if is_signed && (form.has(Modifier::Lt) || form.has(Modifier::Ge)) => (sign, 0, form.has(Modifier::Ge)),
        _ if is_signed && bound == mask(width) && form.has(Modifier::Gt) => (sign, 0, true),
        _ => return false,
    };
    // A mask and a test for zero are one machine instruction, so only longer ways gain, and those that narrow a word.
    let is_longer = |cost, is_from_word| cost > 1 || width == 16 && is_from_word;
    if reading.read_source(context, root).is_none() || !is_longer(reading.tree.cost(), reading.tree.has_word()) {
        return false;
    }
    let mut tracer = Tracer::new(&reading.tree, true);
    let Some(bits) = tracer.word(0) else { return false };
    let input = |source: usize| reading.inputs[usize::from(tracer.sources[source].input)];
    let (mut source, mut tested, mut set) = (None, 0u32, 0u32);
    for place in (0..width).filter(|place| seen >> place & 1 != 0) {
        match bits.bits[place as usize].source() {
            None if bits.bits[place as usize] == Origin::constant(expected, place) => {}
            Some((from, bit)) if *source.get_or_insert(from) == from && (tested >> bit & 1 == 0 || expected == 0) => {
                (tested, set) = (tested | 1 << bit, set | ((expected >> place & 1) as u32) << bit);
            }
            _ => return false,
        }
    }
    let is_zero_test = set == 0 || tested.is_power_of_two();
    let gains = |source: usize| is_longer(tracer.saved + tracer.shared, tracer.sources[source].width == 32);
    let is_done =
        |source: usize| width == 32 && is_direct_mask(context, context.graph.sources(root)[0], input(source).value);
    let Some(source) = source.filter(|&source| is_zero_test && gains(source) && !is_done(source)) else { return false };
    let mut plan = Plan::default();
    let word = emit_word(input(source), &mut plan);
    let masked = plan.step("and.b32", &[word, Literal(tested.into())]);

    plan.step(if is_equal == (set == 0) { "setp.eq.b32" } else { "setp.ne.b32" }, &[masked, Literal(0)]);
    plan.apply(context, root, rule, true)
}

/// Whether a value is a mask of the source, or of its zero extension.
fn is_direct_mask(context: &Context, value: ValueId, source: ValueId) -> bool {
    let graph = &context.graph;
    let operand_of = |value, opcode| {
        graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == opcode).map(|id| graph.sources(id)[0])
    };
    let masked = operand_of(value, Opcode::And).unwrap_or(value);
    [Some(masked), operand_of(masked, Opcode::Cvt)]
        .into_iter()
        .flatten()
        .any(|value| graph.origin(value) == graph.origin(source))
}
