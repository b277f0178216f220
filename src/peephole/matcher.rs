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
use crate::isa::{Effect, Form, Opcode, Shape};
use crate::rules::{Argument, Expression, Instance, MAX_VARIABLES, Slot, Step, VariableId, VariableKind};

/// An instance, with the order in which its steps are found.
pub struct Matcher {
    /// Its conditions are split at each `&&`.
    pub instance: Instance,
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

pub enum MatchOutcome {
    Rewritten,
    Failed,
    /// It fails at every root of this form of whose sources the same is known.
    NeverMatches,
}

impl From<bool> for MatchOutcome {
    fn from(is_rewritten: bool) -> Self {
        if is_rewritten { Self::Rewritten } else { Self::Failed }
    }
}

/// The matched instructions that work across lanes.
pub type Consumed = SmallVec<[InstructionId; 6]>;

/// Why one way to match failed.
#[derive(Clone, Copy)]
pub enum Miss {
    /// The root writes other results than the step.
    Results,
    /// No instruction that a rule may look into writes the variable.
    Producer(VariableId),
    Sibling,
    Form(InstructionId),
    /// The step's source with this index does not take the input.
    Source(usize, Input),
    PartialWarp,
    Condition(usize),
    Divergence,
}

/// Is told of each miss. The engine's own observer does nothing, and so costs nothing.
pub trait Observer {
    /// Whether to find out how far a pattern gets that is certain to fail.
    const WANTS_REASONS: bool = true;

    /// `matched` counts the steps that were found before this `step` of the pattern.
    fn note(&mut self, matched: usize, step: usize, miss: Miss, bindings: &[Input]);
}

impl Observer for () {
    const WANTS_REASONS: bool = false;

    #[inline(always)]
    fn note(&mut self, _: usize, _: usize, _: Miss, _: &[Input]) {}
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
        // The first part that is not known to hold then ends the attempt.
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

    /// Matches the instance at `root`, and leaves its bindings in `scratch`.
    #[inline(always)]
    pub fn find<O: Observer>(
        &self,
        context: &Context,
        Scratch { bindings, siblings }: &mut Scratch,
        root: InstructionId,
        observer: &mut O,
    ) -> Result<Consumed, MatchOutcome> {
        if !O::WANTS_REASONS && self.lacks_sibling(context, siblings, root) {
            return Err(MatchOutcome::Failed);
        }
        bindings.clear();
        bindings.resize(self.instance.variables.len(), Input::constant(0, 1));
        let consumed = SmallVec::new();
        let mut attempt =
            Attempt { matcher: self, context, bindings, siblings, root, consumed, has_looked_around: false, observer };
        match attempt.continue_at(0) {
            true if self.unavailable_form(context).is_some() => Err(MatchOutcome::NeverMatches),
            true => Ok(attempt.consumed),
            false if attempt.has_looked_around => Err(MatchOutcome::Failed),
            false => Err(MatchOutcome::NeverMatches),
        }
    }

    /// A quick test for a pattern that goes from its root straight to a sibling. The index cannot rule those out.
    #[inline(always)]
    fn lacks_sibling(&self, context: &Context, siblings: &mut Siblings, root: InstructionId) -> bool {
        let Some(&Visit { step, way: Way::Sibling { is_read }, .. }) = self.visits.get(1) else { return false };
        siblings.has_none(context, root, self.instance.pattern[step].form.shape, is_read)
    }

    /// A form of the replacement that the module's version or target lacks.
    #[inline]
    pub fn unavailable_form(&self, context: &Context) -> Option<&'static Form> {
        let mut forms = self.instance.replacement.iter().map(|step| step.form);
        forms.find(|form| !form.is_exact_on(context.graph.function.platform))
    }

    /// The rewrite for what [`find`](Self::find) has just matched.
    pub fn rewrite<'r>(
        &'r self,
        context: &Context,
        scratch: &Scratch,
        root: InstructionId,
        rule: RuleId,
        consumed: &'r [InstructionId],
    ) -> Rewrite<'r> {
        let bindings = Bindings::from_slice(&scratch.bindings);
        let drops_input = self.dropped.iter().any(|id| !context.is_folded(&bindings[id.index()]));
        let Instance { replacement, variables, .. } = &self.instance;
        Rewrite { root, rule, replacement, variables, bindings, consumed, drops_input }
    }
}

struct Attempt<'m, 'a, 't, O> {
    matcher: &'m Matcher,
    observer: &'m mut O,
    context: &'m Context<'a, 't>,
    bindings: &'m mut [Input],
    siblings: &'m mut Siblings,
    root: InstructionId,
    consumed: Consumed,
    /// Whether anything counted besides the platform, the root's form and what is known of its sources.
    has_looked_around: bool,
}

impl<O: Observer> Attempt<'_, '_, '_, O> {
    /// Fails at the visit with this index.
    #[inline(always)]
    fn miss(&mut self, index: usize, miss: Miss) -> bool {
        let step = self.matcher.visits.get(index).map_or(0, |visit| visit.step);
        self.observer.note(index, step, miss, self.bindings);
        false
    }

    fn continue_at(&mut self, index: usize) -> bool {
        let Some(visit) = self.matcher.visits.get(index) else {
            let mut environment = ConditionEnv::new(self.context, self.root, self.bindings);
            let mut holds = |condition: &Expression| {
                condition.truth(&mut Abstract, &mut environment).is_some_and(|truth| truth.ones == 1)
            };
            let failed = self.matcher.instance.conditions.iter().position(|condition| !holds(condition));
            self.has_looked_around |= environment.has_looked_around || !self.consumed.is_empty();
            if let Some(condition) = failed {
                return self.miss(index, Miss::Condition(condition));
            }
            // Lanes that are elsewhere would meet these instructions at others, which no rule changes with them.
            return self.consumed.is_empty()
                || self.context.uses.is_convergent(&self.context.graph, self.root)
                || self.miss(index, Miss::Divergence);
        };
        self.has_looked_around |= index > 0;
        match visit.way {
            Way::Root => {
                (self.bind_results(self.root, visit, true) || self.mismatch_in_spelling(index, Miss::Results))
                    && self.match_step(index, self.root)
            }
            Way::Through(variable, destination) => {
                let value = self.context.graph.origin(self.bindings[variable.index()].value);
                let writes_value =
                    |&id: &InstructionId| self.context.graph.destinations(id).get(destination) == Some(&value);
                match self.context.producer(value, self.root).filter(writes_value) {
                    Some(id) => self.match_step(index, id),
                    None => self.miss(index, Miss::Producer(variable)),
                }
            }
            Way::Sibling { is_read } => {
                let step = &self.matcher.instance.pattern[visit.step];
                let first = step.sources.first().and_then(Slot::variable);
                let Some(first) = first.filter(|_| !visit.binds[0]) else { return self.miss(index, Miss::Sibling) };
                let candidates = self.siblings.find(
                    self.context,
                    self.root,
                    step.form.shape,
                    self.bindings[first.index()].value,
                    is_read,
                );
                candidates.into_iter().any(|id| self.bind_results(id, visit, is_read) && self.match_step(index, id))
                    || self.miss(index, Miss::Sibling)
            }
        }
    }

    /// Fails on how the operands are written, which their facts do not tell.
    fn mismatch_in_spelling(&mut self, index: usize, miss: Miss) -> bool {
        self.has_looked_around = true;
        self.miss(index, miss)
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
            return (widens_bf16(view) || self.miss(index, Miss::Form(id)))
                && self.bind_sources(index, id, [1, 0])
                && self.continue_at(index + 1);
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
            return self.mismatch_in_spelling(index, Miss::Form(id));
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
                return self.miss(index, Miss::PartialWarp);
            }
            self.consumed.push(id);
        }
        let mut in_order = |is_swapped| {
            self.bind_sources(index, id, if is_swapped { [1, 0] } else { [0, 1] }) && self.continue_at(index + 1)
        };
        let is_match = in_order(is_swapped) || form.is_commutative && in_order(!is_swapped);
        if !is_match {
            self.consumed.truncate(length);
        }
        is_match
    }

    /// `order` tells which of the instruction's sources the first two of the step are.
    fn bind_sources(&mut self, index: usize, id: InstructionId, order: [usize; 2]) -> bool {
        let Instance { pattern, variables, .. } = &self.matcher.instance;
        let View { read, sources, .. } = self.context.graph.view(id);
        let visit = &self.matcher.visits[index];
        for (source, (slot, &binds)) in pattern[visit.step].sources.iter().zip(&visit.binds).enumerate() {
            let actual = order.get(source).copied().unwrap_or(source);
            let (operand, value) = (&read[actual], sources[actual]);
            let (graph, facts, input) =
                (&self.context.graph, &self.context.facts, || Input { operand: *operand, value, reader: id });
            let is_plain = matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant);
            let constant = || facts.constant(operand, value);
            if !is_plain || slot.width != u32::from(operand.width) {
                return self.mismatch_in_spelling(index, Miss::Source(source, input()));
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
                    self.may_rely_on(&input()) || return self.mismatch_in_spelling(index, Miss::Source(source, input()))
                }
                _ => false,
            };
            if !fits {
                return self.miss(index, Miss::Source(source, input()));
            }
        }
        true
    }

    /// A constant that only the analyses can see must stay hidden from ptxas where it decides a contraction.
    fn may_rely_on(&self, input: &Input) -> bool {
        let is_fragile = |&result: &ValueId| self.context.contraction.is_fragile(result);
        let may_rely =
            !self.context.graph.destinations(self.root).iter().any(is_fragile) || self.context.is_folded(input);
        if !may_rely {
            self.context.uses.retry_after_edits();
        }
        may_rely
    }
}
