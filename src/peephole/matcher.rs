//! Matches a pattern along def-use chains, from its root back.

use smallvec::SmallVec;

use super::apply::{Bindings, Rewrite};
use super::condition_env::ConditionEnv;
use super::context::{Context, Input};
use super::features::widens_bf16;
use super::siblings::Siblings;
use crate::analysis::Abstract;
use crate::edit::RuleId;
use crate::ir::{InstructionId, Operand, OperandKind, ValueId, View};
use crate::isa::{Effect, Opcode, Shape};
use crate::rules::{Argument, Expression, Instance, MAX_VARIABLES, Slot, Step, VariableId, VariableKind};

/// An instance, with the order in which its steps are found.
pub struct Matcher {
    instance: Instance,
    visits: Vec<Visit>,
    /// Inputs that the replacement does not read.
    dropped: Vec<VariableId>,
}

struct Visit {
    step: usize,
    way: Way,
    /// For each source, whether its variable is met there for the first time.
    binds: Vec<bool>,
}

enum Way {
    Root,
    /// The producer of a variable, which must be this one of its destinations.
    Through(VariableId, usize),
    /// An instruction that shares its first source with the rest of the pattern.
    Sibling {
        is_read: bool,
    },
}

pub enum Outcome {
    Rewritten,
    Failed,
    /// It fails at every root of this form of whose sources the same is known.
    Refuted,
}

impl From<bool> for Outcome {
    fn from(is_rewritten: bool) -> Self {
        if is_rewritten { Self::Rewritten } else { Self::Failed }
    }
}

/// What matching keeps from one root for the next.
#[derive(Default)]
pub struct Scratch {
    /// The buffer for the bindings of an attempt.
    bindings: Vec<Input>,
    pub siblings: Siblings,
}

fn reads<'s>(steps: impl IntoIterator<Item = &'s Step>, id: VariableId) -> bool {
    steps.into_iter().flat_map(|step| &step.sources).any(|slot| slot.variable() == Some(id))
}

/// How many destinations a step must account for. nvcc writes each shuffle as `d|p`, though mostly nothing reads `p`.
fn result_count(context: &Context, id: InstructionId, step: &Step) -> usize {
    let View { instruction, results, .. } = context.graph.view(id);
    let is_unused = |value| value == ValueId::NONE || context.uses.use_count(&context.graph, value) == 0;
    match (instruction.form.opcode, results, &step.destinations[..]) {
        (Opcode::Shfl, &[_, in_range], [_]) if is_unused(in_range) => 1,
        _ => results.len(),
    }
}

impl Matcher {
    pub fn new(mut instance: Instance) -> Self {
        // The first part that is in doubt then ends the attempt.
        instance.conditions = instance.conditions.into_iter().flat_map(Expression::conjuncts).collect();
        let mut this = Self { instance, visits: Vec::new(), dropped: Vec::new() };
        let mut is_bound = [false; MAX_VARIABLES];
        let root = this.instance.pattern.len() - 1;
        this.plan(root, Way::Root, &mut is_bound);
        for step in (0..root).rev() {
            if this.visits.iter().all(|visit| visit.step != step) {
                let written = this.instance.pattern[step].destinations.iter().filter_map(Slot::variable);
                let is_read = written.into_iter().any(|id| reads(&this.instance.replacement, id));
                this.plan(step, Way::Sibling { is_read }, &mut is_bound);
            }
        }
        // The replacement depends on what it reads, and on all that those were computed from.
        let mut kept: Vec<_> = this.instance.replacement.iter().collect();
        for step in this.instance.pattern.iter().rev().skip(1) {
            if step.destinations.iter().filter_map(Slot::variable).any(|id| reads(kept.iter().copied(), id)) {
                kept.push(step);
            }
        }
        let ids = (0..this.instance.variables.len()).map(|index| VariableId(index as u8));
        let is_input = |id: &VariableId| {
            matches!(this.instance.variables[id.index()].kind, VariableKind::Input | VariableKind::Constant)
        };
        this.dropped = ids.filter(is_input).filter(|&id| !reads(kept.iter().copied(), id)).collect();
        this
    }

    fn plan(&mut self, step: usize, way: Way, is_bound: &mut [bool; MAX_VARIABLES]) {
        let Step { sources, .. } = &self.instance.pattern[step];
        let binds = |slot: &Slot| slot.variable().filter(|id| !std::mem::replace(&mut is_bound[id.index()], true));
        let bound: Vec<_> = sources.iter().map(binds).collect();

        self.visits.push(Visit { step, way, binds: bound.iter().map(Option::is_some).collect() });
        for id in bound.into_iter().flatten() {
            let writes = |step: &Step| step.destinations.iter().position(|slot| slot.variable() == Some(id));
            if let Some((step, destination)) =
                self.instance.pattern.iter().enumerate().find_map(|(index, step)| Some((index, writes(step)?)))
            {
                self.plan(step, Way::Through(id, destination), is_bound);
            }
        }
    }

    /// Rewrites `root` if the instance matches there.
    #[inline]
    pub fn try_at(&self, context: &mut Context, scratch: &mut Scratch, root: InstructionId, rule: RuleId) -> Outcome {
        if !self.instance.replacement.iter().all(|step| step.form.is_exact_on(context.graph.function.platform)) {
            return Outcome::Refuted;
        }
        let Scratch { bindings, siblings } = scratch;
        bindings.clear();
        bindings.resize(self.instance.variables.len(), Input::constant(0, 1));
        let consumed = SmallVec::new();
        let mut attempt =
            Attempt { matcher: self, context, bindings, siblings, root, consumed, has_looked_around: false };
        if !attempt.continue_at(0) {
            return if attempt.has_looked_around { Outcome::Failed } else { Outcome::Refuted };
        }
        let (consumed, bindings) = (attempt.consumed, Bindings::from_slice(bindings));
        let drops_input = self.dropped.iter().any(|id| !context.is_literal(&bindings[id.index()]));
        context
            .apply(Rewrite { root, rule, instance: &self.instance, bindings, consumed: &consumed, drops_input })
            .into()
    }
}

struct Attempt<'m, 'a, 't> {
    matcher: &'m Matcher,
    context: &'m Context<'a, 't>,
    bindings: &'m mut [Input],
    siblings: &'m mut Siblings,
    root: InstructionId,
    /// The matched instructions that work across lanes.
    consumed: SmallVec<[InstructionId; 6]>,
    /// Whether anything counted besides the platform, the root's form and what is known of its sources.
    has_looked_around: bool,
}

impl Attempt<'_, '_, '_> {
    fn continue_at(&mut self, index: usize) -> bool {
        let Some(visit) = self.matcher.visits.get(index) else {
            let mut environment = ConditionEnv::new(self.context, self.root, self.bindings);
            let holds = |condition: &Expression| {
                condition.truth(&mut Abstract, &mut environment).is_some_and(|truth| truth.ones == 1)
            };
            // Lanes that are elsewhere would meet these instructions at others, which no rule changes with them.
            let is_match = self.matcher.instance.conditions.iter().all(holds)
                && (self.consumed.is_empty() || self.context.uses.is_convergent(&self.context.graph, self.root));
            self.has_looked_around |= environment.has_looked_around || !self.consumed.is_empty();
            return is_match;
        };
        self.has_looked_around |= index > 0;
        match visit.way {
            Way::Root => {
                (self.bind_results(self.root, visit, true) || self.mismatch_in_spelling())
                    && self.match_step(index, self.root)
            }
            Way::Through(variable, destination) => {
                let value = self.context.graph.origin(self.bindings[variable.index()].value);
                let writes_value =
                    |&id: &InstructionId| self.context.graph.destinations(id).get(destination) == Some(&value);
                self.context
                    .producer(value, self.root)
                    .filter(writes_value)
                    .is_some_and(|id| self.match_step(index, id))
            }
            Way::Sibling { is_read } => {
                let step = &self.matcher.instance.pattern[visit.step];
                let first = step.sources.first().and_then(Slot::variable);
                let Some(first) = first.filter(|_| !visit.binds[0]) else { return false };
                let candidates = self.siblings.find(
                    self.context,
                    self.root,
                    step.form.shape,
                    self.bindings[first.index()].value,
                    is_read,
                );
                candidates.into_iter().any(|id| self.bind_results(id, visit, is_read) && self.match_step(index, id))
            }
        }
    }

    /// Fails on how the operands are written, which their facts do not tell.
    fn mismatch_in_spelling(&mut self) -> bool {
        self.has_looked_around = true;
        false
    }

    /// Nothing is known of the results of an instruction that may not have run.
    fn bind_results(&mut self, id: InstructionId, visit: &Visit, has_run: bool) -> bool {
        let graph = &self.context.graph;
        let step = &self.matcher.instance.pattern[visit.step];
        let (slots, operands) =
            (&step.destinations, &graph.function.destinations(id)[..result_count(self.context, id, step)]);
        slots.len() == operands.len()
            && slots.iter().zip(operands).zip(graph.destinations(id)).all(|((slot, &operand), &value)| {
                match slot.variable() {
                    Some(variable) => {
                        let operand = if has_run { operand } else { Operand { kind: OperandKind::Sink, ..operand } };
                        self.bindings[variable.index()] = Input { operand, value, reader: self.root };
                        value != ValueId::NONE
                    }
                    None => id != self.root || value == ValueId::NONE,
                }
            })
    }

    fn match_step(&mut self, index: usize, id: InstructionId) -> bool {
        let (visit, view) = (&self.matcher.visits[index], self.context.graph.view(id));
        let (form, step) = (view.instruction.form, &self.matcher.instance.pattern[visit.step]);
        if form.opcode == Opcode::Mov && step.form.shape == Shape::WIDEN_BF16 {
            return widens_bf16(view) && self.bind_sources(visit, id, [1, 0]) && self.continue_at(index + 1);
        }

        let fits = |slots: &[Slot], operands: &[Operand]| {
            slots.len() == operands.len()
                && slots.iter().zip(operands).all(|(slot, operand)| slot.place == operand.place && !operand.is_negated)
        };
        let has_widths =
            || step.destinations.iter().zip(view.written).all(|(slot, operand)| slot.width == u32::from(operand.width));
        if form.shape != step.form.shape
            || !fits(&step.destinations, &view.written[..result_count(self.context, id, step)])
            || !fits(&step.sources, view.read)
            || !has_widths()
        {
            return self.mismatch_in_spelling();
        }
        let is_swapped = form.is_swapped != step.form.is_swapped;
        let length = self.consumed.len();
        if form.effect == Effect::Warp {
            // A proof is about a whole warp, and only within one block and unguarded do the same lanes run every step.
            let members = view.read.last().zip(view.sources.last());
            if members.and_then(|(mask, &value)| self.context.facts.constant(mask, value)) != Some(u32::MAX.into())
                || self.context.graph.cfg.block_of(id) != self.context.block
                || self.context.graph[self.root].is_guarded
            {
                return false;
            }
            self.consumed.push(id);
        }
        let mut in_order = |is_swapped| {
            self.bind_sources(visit, id, if is_swapped { [1, 0] } else { [0, 1] }) && self.continue_at(index + 1)
        };
        let is_match = in_order(is_swapped) || form.is_commutative && in_order(!is_swapped);
        if !is_match {
            self.consumed.truncate(length);
        }
        is_match
    }

    /// `order` tells which of the instruction's sources the first two of the step are.
    fn bind_sources(&mut self, visit: &Visit, id: InstructionId, order: [usize; 2]) -> bool {
        let Instance { pattern, variables, .. } = &self.matcher.instance;
        let View { read, sources, .. } = self.context.graph.view(id);
        for (index, (slot, &binds)) in pattern[visit.step].sources.iter().zip(&visit.binds).enumerate() {
            let index = order.get(index).copied().unwrap_or(index);
            let (operand, value) = (&read[index], sources[index]);
            let (graph, facts, input) =
                (&self.context.graph, &self.context.facts, || Input { operand: *operand, value, reader: id });
            let is_plain = matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant);
            let constant = || facts.constant(operand, value);
            if !is_plain || slot.width != u32::from(operand.width) {
                return self.mismatch_in_spelling();
            }
            let fits = match slot.argument {
                Argument::Variable(variable) if binds => {
                    self.bindings[variable.index()] = input();
                    variables[variable.index()].kind != VariableKind::Constant || constant().is_some()
                }
                Argument::Variable(variable) => {
                    let bound = &self.bindings[variable.index()];
                    self.has_looked_around = true;
                    value != ValueId::NONE && graph.origin(value) == graph.origin(bound.value)
                        || constant().is_some() && constant() == facts.constant(&bound.operand, bound.value)
                }
                Argument::Literal(bits) if constant() == Some(bits) => {
                    self.may_rely_on(&input()) || return self.mismatch_in_spelling()
                }
                _ => false,
            };
            if !fits {
                return false;
            }
        }
        true
    }

    /// A constant that only the analyses can see must stay hidden from ptxas where it decides a contraction.
    fn may_rely_on(&self, input: &Input) -> bool {
        let is_fragile = |&result: &ValueId| self.context.contraction.is_fragile(result);
        let may_rely =
            !self.context.graph.destinations(self.root).iter().any(is_fragile) || self.context.is_literal(input);
        if !may_rely {
            self.context.uses.retry_after_edits();
        }
        may_rely
    }
}
