//! Finds a logarithm by how it scales a subnormal and what it makes of zero. All between is copied as it is.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{BlockId, Builder, Definition, Graph, InstructionId, Operand, OperandKind, User, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode, Type};
use crate::peephole::{Context, Input};
use crate::semantics::{Concrete, Word, evaluate};

/// The bits of the positive, normal floats.
pub const NORMAL: RangeInclusive<u32> = f32::MIN_POSITIVE.to_bits()..=f32::MAX.to_bits();
const SCALE: f32 = 8_388_608.0;
const MOST_VALUES: usize = 96;

/// A value of the slice. It names earlier ones by their places.
enum Node {
    Argument,
    Constant(Operand),
    Compute(&'static Form, SmallVec<[usize; 3]>),
    /// A select, a guarded instruction or a join.
    Choice {
        condition: usize,
        if_true: usize,
        if_false: usize,
    },
}

pub struct Logarithm {
    pub argument: Input,
    /// The test for a subnormal.
    pub start: InstructionId,
    /// The product that makes a subnormal normal.
    pub scaling: InstructionId,
    /// The branch round the code for infinity and NaN, if it takes one. That code serves the root alone.
    pub branch: Option<InstructionId>,
    /// The select of the result for zero.
    pub root: InstructionId,
    instructions: Vec<InstructionId>,
    /// The last is the result.
    nodes: Vec<Node>,
}

impl Logarithm {
    pub fn ending_at(context: &Context, root: InstructionId) -> Option<Self> {
        let graph = &context.graph;
        let is = |id, place: usize, float: f32| {
            let Operand { kind, bits, width, .. } = graph.function.sources(id)[place];
            (kind, bits, width) == (OperandKind::Constant, float.to_bits().into(), 32)
        };
        let source = |id, place: usize| graph.origin(graph.sources(id)[place]);
        let producer = |id, place, mnemonics: &[&str]| {
            graph.producer(source(id, place)).filter(|&id| mnemonics.contains(&&*graph[id].form.mnemonic))
        };
        graph.producer(graph.destinations(root)[0]).filter(|_| is(root, 0, f32::NEG_INFINITY))?;
        let zero_test = producer(root, 2, &["setp.eq.f32"]).filter(|&id| is(id, 1, 0.0))?;
        let scaled = producer(zero_test, 0, &["selp.f32", "selp.b32"])?;
        let start = producer(scaled, 2, &["setp.lt.f32"]).filter(|&id| is(id, 1, f32::MIN_POSITIVE))?;
        let scaling = producer(scaled, 0, &["mul.f32", "mul.rn.f32"]).filter(|&id| is(id, 1, SCALE))?;
        let (argument, origin) = (context.input(start, 0), source(start, 0));
        let is_used_once = |value| graph.chains[value].use_count == 1;
        let is_plain = origin != ValueId::NONE
            && [source(scaling, 0), source(scaled, 1)] == [origin; 2]
            && graph.sources(scaled)[0] == graph.destinations(scaling)[0]
            && is_used_once(graph.sources(scaled)[0])
            && graph.chains[graph.destinations(root)[0]].use_count > 0;
        if !is_plain || context.is_literal(&argument) || !context.contraction.may_rewrite(root) {
            return None;
        }
        let (instructions, nodes) = (Vec::new(), vec![Node::Argument]);
        let logarithm = Self { argument, start, scaling, branch: None, root, instructions, nodes };
        let mut tracer = Tracer { graph, logarithm, places: [(origin, 0)].into_iter().collect(), budget: MOST_VALUES };
        tracer.value(graph.destinations(root)[0])?;
        let Tracer { logarithm, .. } = tracer;
        (logarithm.has_own_arm(graph) && logarithm.needs_argument()).then_some(logarithm)
    }

    /// Whether its instructions may go, and new blocks take their place, with no change in what ptxas fuses.
    pub fn may_move(&self, context: &Context) -> bool {
        let mut instructions = self.instructions.iter().chain(&self.branch);
        instructions.all(|&id| context.is_open(id) && !context.contraction.is_within_pair(id))
    }

    /// Whether all that the branch passes over dies with the root.
    fn has_own_arm(&self, graph: &Graph) -> bool {
        let Some(arm) = self.branch.map(|branch| graph.cfg.block_of(InstructionId(branch.0 + 1))) else { return true };
        let is_private = |value| {
            let mut users = graph.users(value);
            !graph.chains.escapes(value)
                && users.all(|user| match user {
                    User::Instruction(id) => graph.cfg.block_of(id) == arm,
                    User::Value(phi) => graph.chains[phi].is_phi() && graph.sources(self.root).contains(&phi),
                })
        };
        graph.cfg.instructions(arm).all(|id| self.instructions.contains(&id) && is_private(graph.destinations(id)[0]))
    }

    /// Whether the result for a normal argument is computed from it, so that ptxas sees no literal.
    fn needs_argument(&self) -> bool {
        let (equals, mut needs) = (self.equals_if_normal(), Vec::<bool>::new());
        for node in &self.nodes {
            needs.push(match node {
                Node::Argument => true,
                Node::Compute(_, sources) => sources.iter().any(|&source| needs[equals[source]]),
                Node::Choice { if_true, if_false, .. } => needs[equals[*if_true]] && needs[equals[*if_false]],
                Node::Constant(_) => false,
            });
        }
        needs[equals[equals.len() - 1]]
    }

    /// For each node, the one that it is for a positive, normal argument.
    fn equals_if_normal(&self) -> Vec<usize> {
        let mut equals = Vec::<usize>::new();
        for (place, node) in self.nodes.iter().enumerate() {
            let chosen = match *node {
                Node::Choice { condition, if_true, if_false } => {
                    self.truth_if_normal(condition, &equals).map(|truth| equals[if truth { if_true } else { if_false }])
                }
                _ => None,
            };
            equals.push(chosen.unwrap_or(place));
        }
        equals
    }

    /// Those arguments have the same order as floats, signed and unsigned numbers. So a comparison with a constant can
    /// change only at that constant.
    fn truth_if_normal(&self, condition: usize, equals: &[usize]) -> Option<bool> {
        let Node::Compute(form, sources) = &self.nodes[condition] else { return None };
        let (Opcode::Setp, &[left, right]) = (form.opcode, &sources[..]) else { return None };
        let (Node::Argument, Node::Constant(bound)) = (&self.nodes[equals[left]], &self.nodes[right]) else {
            return None;
        };
        let truth = |argument: u32| {
            let words = [Word::new(argument.into(), 32), Word::new(bound.bits, 32)];
            Some(evaluate(&mut Concrete::default(), form, &words, &[1])?[0].bits != 0)
        };
        let (least, greatest) = NORMAL.into_inner();
        let others = [(bound.bits as u32).clamp(least, greatest), greatest];
        truth(least).filter(|&first| others.map(truth) == [Some(first); 2])
    }

    /// A choice becomes a guarded copy, so that the pass does not find the logarithm again.
    pub fn emit(&self, code: &mut Builder, argument: Operand, is_normal: bool, result: Operand) {
        let equals = if is_normal { self.equals_if_normal() } else { (0..self.nodes.len()).collect() };
        let mut operands = Vec::<Operand>::new();
        for (place, node) in self.nodes.iter().enumerate() {
            operands.push(match *node {
                _ if equals[place] != place => operands[equals[place]],
                Node::Argument => argument,
                Node::Constant(constant) => constant,
                Node::Compute(form, ref sources) => {
                    let sources: SmallVec<[Operand; 3]> = sources.iter().map(|&source| operands[source]).collect();
                    code.compute(&form.mnemonic, &sources)
                }
                Node::Choice { condition, if_true, if_false } => {
                    let chosen = code.compute("mov.b32", &[operands[if_false]]);
                    code.when(operands[condition]).copy(chosen, operands[if_true]);
                    chosen
                }
            });
        }
        code.copy(result, operands[operands.len() - 1]);
    }
}

/// Goes back from the root, and fails at any input but the argument and constants.
struct Tracer<'g, 'a> {
    graph: &'g Graph<'a>,
    logarithm: Logarithm,
    places: FxHashMap<ValueId, usize>,
    budget: usize,
}

impl Tracer<'_, '_> {
    fn add(&mut self, node: Node) -> usize {
        self.logarithm.nodes.push(node);
        self.logarithm.nodes.len() - 1
    }

    fn value(&mut self, value: ValueId) -> Option<usize> {
        if let Some(&place) = self.places.get(&value) {
            return Some(place);
        }
        self.budget = self.budget.checked_sub(1)?;
        let graph = self.graph;
        let place = match graph.chains[value].definition {
            Definition::Instruction(id) if graph[id].is_guarded => {
                let condition = (graph.guard(id)?, !graph.function.guard(id)?.is_negated);
                let computed = self.instruction(id)?;
                self.choice(condition, computed, graph.chains[value].overwritten)?
            }
            Definition::Instruction(id) => self.instruction(id)?,
            Definition::Merge(_) => self.join(value)?,
            Definition::Entry | Definition::Untraced => return None,
        };
        self.places.insert(value, place);
        Some(place)
    }

    fn operand(&mut self, id: InstructionId, place: usize) -> Option<usize> {
        match self.graph.function.sources(id)[place] {
            Operand { is_negated: true, .. } => None,
            constant @ Operand { kind: OperandKind::Constant, width: 32, .. } => {
                Some(self.add(Node::Constant(constant)))
            }
            Operand { kind: OperandKind::Register(_), width: 1 | 32, .. } => self.value(self.graph.sources(id)[place]),
            _ => None,
        }
    }

    fn instruction(&mut self, id: InstructionId) -> Option<usize> {
        use Opcode::*;
        let (graph, form) = (self.graph, self.graph[id].form);
        let (&[Operand { width: 1 | 32, .. }], Effect::Pure) = (graph.function.destinations(id), form.effect) else {
            return None;
        };
        let has_words =
            form.types.iter().all(|ty| matches!(ty, Type::Pred | Type::B32 | Type::U32 | Type::S32 | Type::F32));
        if graph[id].is_irregular || graph.is_volatile(id) || !has_words || form.has(Modifier::Wide) {
            return None;
        }
        self.logarithm.instructions.push(id);
        let sources = (0..graph.sources(id).len()).map(|place| self.operand(id, place));
        let sources: SmallVec<[usize; 3]> = sources.collect::<Option<_>>()?;
        match (form.opcode, &sources[..]) {
            (Mov, &[source]) => Some(source),
            (Selp, &[if_true, if_false, condition]) => Some(self.add(Node::Choice { condition, if_true, if_false })),
            (Add | Sub | Mul | Fma | Neg | Cvt | And | Or | Xor | Shl | Shr, _) | (Setp, [_, _]) => {
                Some(self.add(Node::Compute(form, sources)))
            }
            _ => None,
        }
    }

    /// `chosen` where the predicate has that truth, and otherwise `other`.
    fn choice(&mut self, (predicate, truth): (ValueId, bool), chosen: usize, other: ValueId) -> Option<usize> {
        (self.graph.width(other) == 32).then_some(())?;
        let (condition, other) = (self.value(predicate)?, self.value(other)?);
        let (if_true, if_false) = if truth { (chosen, other) } else { (other, chosen) };
        Some(self.add(Node::Choice { condition, if_true, if_false }))
    }

    /// A phi that only the root reads, after a branch round one block.
    fn join(&mut self, phi: ValueId) -> Option<usize> {
        let (graph, cfg, join) = (self.graph, &self.graph.cfg, self.graph.chains[phi].block);
        let (head, arm) = (BlockId(join.0.checked_sub(2)?), BlockId(join.0 - 1));
        let is_triangle = cfg.predecessors(join) == [head, arm] && cfg.predecessors(arm) == [head];
        let is_private = graph.chains[phi].use_count == 1 && graph.sources(self.logarithm.root).contains(&phi);
        let condition = graph.edge_condition(head, arm).filter(|_| is_triangle && is_private)?;
        self.logarithm.branch.is_none().then_some(())?;
        self.logarithm.branch = cfg.instructions(head).next_back();
        let computed = self.value(graph.phi_input(phi, arm))?;
        self.choice(condition, computed, graph.phi_input(phi, head))
    }
}
