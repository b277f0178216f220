//! Matches a pattern along def-use chains, from its root back.

use smallvec::SmallVec;

use super::apply::Rewrite;

use super::outlook::Answer;
use super::scene::Scene;
use super::sweep::{Halted, Input, Sweep};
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
    Neighbour {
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

pub type Bindings = SmallVec<[Input; 12]>;

fn reads<'s>(steps: impl IntoIterator<Item = &'s Step>, id: VariableId) -> bool {
    steps.into_iter().flat_map(|step| &step.sources).any(|slot| slot.variable() == Some(id))
}

/// How many destinations a step must account for. nvcc writes each shuffle as `d|p`, though mostly nothing reads `p`.
fn result_count(sweep: &Sweep, id: InstructionId, step: &Step) -> usize {
    let View { instruction, results, .. } = sweep.graph.view(id);
    let is_unused = |value| value == ValueId::NONE || sweep.outlook.use_count(&sweep.graph, value) == 0;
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
                this.plan(step, Way::Neighbour { is_read }, &mut is_bound);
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
    pub fn try_at(&self, sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<Outcome, Halted> {
        if !self.instance.replacement.iter().all(|step| step.form.is_exact_on(sweep.graph.function.platform)) {
            return Ok(Outcome::Refuted);
        }
        sweep.bindings.clear();
        sweep.bindings.resize(self.instance.variables.len(), Input::constant(0, 1));
        let mut attempt = Attempt { matcher: self, sweep, root, consumed: SmallVec::new(), has_looked_around: false };
        if !attempt.continue_at(0) {
            return Ok(if attempt.has_looked_around { Outcome::Failed } else { Outcome::Refuted });
        }
        let (consumed, bindings) = (attempt.consumed, Bindings::from_slice(&sweep.bindings));
        let drops_input = self.dropped.iter().any(|id| !sweep.is_literal(&bindings[id.index()]));
        sweep
            .apply(Rewrite { root, rule, instance: &self.instance, bindings, consumed: &consumed, drops_input })
            .map(Outcome::from)
    }
}

struct Attempt<'t, 's, 'f, 'a, 'c> {
    matcher: &'t Matcher,
    sweep: &'t mut Sweep<'s, 'f, 'a, 'c>,
    root: InstructionId,
    /// The matched instructions that work across lanes.
    consumed: SmallVec<[InstructionId; 6]>,
    /// Whether anything counted besides the platform, the root's form and what is known of its sources.
    has_looked_around: bool,
}

impl Attempt<'_, '_, '_, '_, '_> {
    fn continue_at(&mut self, index: usize) -> bool {
        let Some(visit) = self.matcher.visits.get(index) else {
            let mut scene = Scene::new(self.sweep, self.root, &self.sweep.bindings);
            let holds = |condition: &Expression| {
                condition.truth(&mut Abstract, &mut scene).is_some_and(|truth| truth.ones == 1)
            };
            // Lanes that are elsewhere would meet these instructions at others, which no rule changes with them.
            let is_match = self.matcher.instance.conditions.iter().all(holds)
                && (self.consumed.is_empty() || self.sweep.outlook.is_convergent(&self.sweep.graph, self.root));
            self.has_looked_around |= scene.has_looked_around || !self.consumed.is_empty();
            return is_match;
        };
        self.has_looked_around |= index > 0;
        match visit.way {
            Way::Root => (self.bind_results(self.root, visit) || self.misfit()) && self.match_step(index, self.root),
            Way::Through(variable, destination) => {
                let value = self.sweep.graph.origin(self.sweep.bindings[variable.index()].value);
                let writes_value =
                    |&id: &InstructionId| self.sweep.graph.destinations(id).get(destination) == Some(&value);
                self.sweep.producer(value, self.root).filter(writes_value).is_some_and(|id| self.match_step(index, id))
            }
            Way::Neighbour { is_read } => {
                let step = &self.matcher.instance.pattern[visit.step];
                let first = step.sources.first().and_then(Slot::variable);
                let Some(first) = first.filter(|_| !visit.binds[0]) else { return false };
                let candidates = self.sweep.neighbours(
                    self.root,
                    step.form.shape,
                    self.sweep.bindings[first.index()].value,
                    is_read,
                );
                candidates.into_iter().any(|id| self.bind_results(id, visit) && self.match_step(index, id))
            }
        }
    }

    /// Fails on how the operands are written, which their facts do not tell.
    fn misfit(&mut self) -> bool {
        self.has_looked_around = true;
        false
    }

    fn bind_results(&mut self, id: InstructionId, visit: &Visit) -> bool {
        let graph = &self.sweep.graph;
        let step = &self.matcher.instance.pattern[visit.step];
        let (slots, operands) =
            (&step.destinations, &graph.function.destinations(id)[..result_count(self.sweep, id, step)]);
        slots.len() == operands.len()
            && slots.iter().zip(operands).zip(graph.destinations(id)).all(|((slot, &operand), &value)| {
                match slot.variable() {
                    Some(variable) => {
                        self.sweep.bindings[variable.index()] = Input { operand, value, reader: self.root };
                        value != ValueId::NONE
                    }
                    None => id != self.root || value == ValueId::NONE,
                }
            })
    }

    fn match_step(&mut self, index: usize, id: InstructionId) -> bool {
        let (visit, view) = (&self.matcher.visits[index], self.sweep.graph.view(id));
        let (form, step) = (view.instruction.form, &self.matcher.instance.pattern[visit.step]);
        if form.opcode == Opcode::Mov && step.form.shape == Shape::WIDEN_BF16 {
            return self.sweep.widened_bf16(id).is_some()
                && self.bind_sources(visit, id, [1, 0])
                && self.continue_at(index + 1);
        }

        let fits = |slots: &[Slot], operands: &[Operand]| {
            slots.len() == operands.len()
                && slots.iter().zip(operands).all(|(slot, operand)| slot.place == operand.place && !operand.is_negated)
        };
        let has_widths =
            || step.destinations.iter().zip(view.written).all(|(slot, operand)| slot.width == u32::from(operand.width));
        if form.shape != step.form.shape
            || !fits(&step.destinations, &view.written[..result_count(self.sweep, id, step)])
            || !fits(&step.sources, view.read)
            || !has_widths()
        {
            return self.misfit();
        }
        let is_swapped = form.is_swapped != step.form.is_swapped;
        let length = self.consumed.len();
        if form.effect == Effect::Warp {
            // A proof is about a whole warp, and only within one block and unguarded do the same lanes run every step.
            let members = view.read.last().zip(view.sources.last());
            if members.and_then(|(mask, &value)| self.sweep.facts.constant(mask, value)) != Some(u32::MAX.into())
                || self.sweep.graph.cfg.block_of(id) != self.sweep.block
                || self.sweep.graph[self.root].is_guarded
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
        let View { read, sources, .. } = self.sweep.graph.view(id);
        for (index, (slot, &binds)) in pattern[visit.step].sources.iter().zip(&visit.binds).enumerate() {
            let index = order.get(index).copied().unwrap_or(index);
            let (operand, value) = (&read[index], sources[index]);
            let (graph, facts, input) =
                (&self.sweep.graph, &self.sweep.facts, || Input { operand: *operand, value, reader: id });
            let is_plain = matches!(operand.kind, OperandKind::Register(_) | OperandKind::Constant);
            let constant = || facts.constant(operand, value);
            if !is_plain || slot.width != u32::from(operand.width) {
                return self.misfit();
            }
            let fits = match slot.argument {
                Argument::Variable(variable) if binds => {
                    self.sweep.bindings[variable.index()] = input();
                    variables[variable.index()].kind != VariableKind::Constant || constant().is_some()
                }
                Argument::Variable(variable) => {
                    let bound = &self.sweep.bindings[variable.index()];
                    self.has_looked_around = true;
                    value != ValueId::NONE && graph.origin(value) == graph.origin(bound.value)
                        || constant().is_some() && constant() == facts.constant(&bound.operand, bound.value)
                }
                Argument::Literal(bits) if constant() == Some(bits) => {
                    self.may_rely_on(&input()) || return self.misfit()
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
        let is_fragile = |&result: &ValueId| self.sweep.contraction.is_fragile(result);
        let may_rely = !self.sweep.graph.destinations(self.root).iter().any(is_fragile) || self.sweep.is_literal(input);
        if !may_rely {
            self.sweep.outlook.note(Answer::Other);
        }
        may_rely
    }
}
