//! Matches a pattern along def-use chains, from its root back.

use smallvec::SmallVec;

use super::apply::Rewrite;
use super::signs::Signs;
use super::sweep::{Endless, Input, Sweep};
use crate::analysis::{Abstract, Known};
use crate::edit::RuleId;
use crate::ir::{InstructionId, Operand, OperandKind, ValueId, View};
use crate::isa::{Effect, Opcode, Platform};
use crate::rules::{
    Argument, Environment, Instance, MAX_VARIABLES, Query, Shape, Slot, Step, VariableId, VariableKind,
};

/// An instance, with the order in which its steps are found.
pub struct Matcher {
    instance: Instance,
    /// What must hold around the root.
    pub needs: Signs,
    /// What must feed the instructions that feed it.
    pub needs_behind: Signs,
    visits: Vec<Visit>,
    /// Inputs that the replacement does not read.
    dropped: Vec<VariableId>,
}

struct Visit {
    step: usize,
    shape: Shape,
    is_swapped: bool,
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

pub type Bindings = SmallVec<[Input; 12]>;

fn reads(steps: &[Step], id: VariableId) -> bool {
    steps.iter().flat_map(|step| &step.sources).any(|slot| slot.variable() == Some(id))
}

/// The steps whose results a step reads.
fn feeders<'i>(instance: &'i Instance, step: &'i Step) -> impl Iterator<Item = &'i Step> {
    let writes = |id| move |step: &&Step| step.destinations.iter().any(|slot| slot.variable() == Some(id));
    step.sources.iter().filter_map(Slot::variable).filter_map(move |id| instance.pattern.iter().find(writes(id)))
}

fn fed_by<'i>(steps: impl Iterator<Item = &'i Step>) -> Signs {
    steps.fold(Signs::NONE, |signs, step| signs | Signs::fed_by(Shape::of(step.form).0))
}

impl Matcher {
    pub fn new(instance: Instance) -> Self {
        let is_constant = |slot: &Slot| {
            slot.variable().is_none_or(|id| instance.variables[id.index()].kind == VariableKind::Constant)
        };
        let near = || feeders(&instance, instance.root());
        let needs = fed_by(near()) | Signs::CONSTANT_SOURCE.only_if(instance.root().sources.iter().any(is_constant));
        let needs_behind = fed_by(near().flat_map(|step| feeders(&instance, step)));
        let mut this = Self { needs, needs_behind, instance, visits: Vec::new(), dropped: Vec::new() };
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
        let mut kept = this.instance.replacement.clone();
        for step in this.instance.pattern.iter().rev().skip(1) {
            if step.destinations.iter().filter_map(Slot::variable).any(|id| reads(&kept, id)) {
                kept.push(step.clone());
            }
        }
        let ids = (0..this.instance.variables.len()).map(|index| VariableId(index as u8));
        let is_input = |id: &VariableId| {
            matches!(this.instance.variables[id.index()].kind, VariableKind::Input | VariableKind::Constant)
        };
        this.dropped = ids.filter(is_input).filter(|&id| !reads(&kept, id)).collect();
        this
    }

    fn plan(&mut self, step: usize, way: Way, is_bound: &mut [bool; MAX_VARIABLES]) {
        let Step { form, sources, .. } = &self.instance.pattern[step];
        let binds = |slot: &Slot| slot.variable().filter(|id| !std::mem::replace(&mut is_bound[id.index()], true));
        let bound: Vec<_> = sources.iter().map(binds).collect();
        let (shape, is_swapped) = Shape::of(form);
        self.visits.push(Visit { step, shape, is_swapped, way, binds: bound.iter().map(Option::is_some).collect() });
        for id in bound.into_iter().flatten() {
            let writes = |step: &Step| step.destinations.iter().position(|slot| slot.variable() == Some(id));
            if let Some((step, destination)) =
                self.instance.pattern.iter().enumerate().find_map(|(index, step)| Some((index, writes(step)?)))
            {
                self.plan(step, Way::Through(id, destination), is_bound);
            }
        }
    }

    /// Whether a module may hold the replacement.
    #[inline]
    pub fn is_available(&self, platform: Platform) -> bool {
        self.instance.replacement.iter().all(|step| step.form.is_available(platform))
    }

    /// Rewrites `root` if the instance matches there, and returns whether it did.
    #[inline]
    pub fn try_at(&self, sweep: &mut Sweep, root: InstructionId, rule: RuleId) -> Result<bool, Endless> {
        sweep.bindings.clear();
        sweep.bindings.resize(self.instance.variables.len(), Input::constant(0, 1));
        let mut attempt = Attempt { matcher: self, sweep, root, consumed: SmallVec::new() };
        if !attempt.continue_at(0) {
            return Ok(false);
        }
        let (consumed, bindings) = (attempt.consumed, Bindings::from_slice(&sweep.bindings));
        let drops_input = self.dropped.iter().any(|id| !sweep.is_literal(&bindings[id.index()]));
        sweep.apply(Rewrite { root, rule, instance: &self.instance, bindings, consumed: &consumed, drops_input })
    }
}

struct Attempt<'t, 's, 'f, 'a, 'c> {
    matcher: &'t Matcher,
    sweep: &'t mut Sweep<'s, 'f, 'a, 'c>,
    root: InstructionId,
    /// The matched instructions that work across lanes.
    consumed: SmallVec<[InstructionId; 6]>,
}

impl Attempt<'_, '_, '_, '_, '_> {
    fn continue_at(&mut self, index: usize) -> bool {
        let Some(visit) = self.matcher.visits.get(index) else {
            let mut scene = Scene { sweep: self.sweep, root: self.root, bindings: &self.sweep.bindings };
            let holds = |condition: &crate::rules::Expression| {
                condition.truth(&mut Abstract, &mut scene).is_some_and(|truth| truth.ones == 1)
            };
            return self.matcher.instance.conditions.iter().all(holds);
        };
        match visit.way {
            Way::Root => self.bind_results(self.root, visit) && self.match_step(index, self.root),
            Way::Through(variable, destination) => {
                let value = self.sweep.graph.origin(self.sweep.bindings[variable.index()].value);
                let writes_value =
                    |&id: &InstructionId| self.sweep.graph.destinations(id).get(destination) == Some(&value);
                self.sweep.producer(value, self.root).filter(writes_value).is_some_and(|id| self.match_step(index, id))
            }
            Way::Neighbour { is_read } => {
                let first = self.matcher.instance.pattern[visit.step].sources.first().and_then(Slot::variable);
                let Some(first) = first.filter(|_| !visit.binds[0]) else { return false };
                let candidates =
                    self.sweep.neighbours(self.root, visit.shape, self.sweep.bindings[first.index()].value, is_read);
                candidates.into_iter().any(|id| self.bind_results(id, visit) && self.match_step(index, id))
            }
        }
    }

    fn bind_results(&mut self, id: InstructionId, visit: &Visit) -> bool {
        let graph = &self.sweep.graph;
        let (slots, operands) =
            (&self.matcher.instance.pattern[visit.step].destinations, graph.function.destinations(id));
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
        if form.opcode == Opcode::Mov && visit.shape == Shape::WIDEN_BF16 {
            return self.sweep.widened_bf16(id).is_some()
                && self.bind_sources(visit, id, [1, 0])
                && self.continue_at(index + 1);
        }
        let entry = self.sweep.catalog.get(form);
        let fits = |slots: &[Slot], operands: &[Operand]| {
            slots.len() == operands.len()
                && slots.iter().zip(operands).all(|(slot, operand)| slot.place == operand.place && !operand.is_negated)
        };
        let has_widths =
            || step.destinations.iter().zip(view.written).all(|(slot, operand)| slot.width == u32::from(operand.width));
        if entry.shape != visit.shape
            || !fits(&step.destinations, view.written)
            || !fits(&step.sources, view.read)
            || !has_widths()
        {
            return false;
        }
        let is_swapped = entry.is_swapped != visit.is_swapped;
        let length = self.consumed.len();
        if form.effect == Effect::Warp {
            // Only within one block, and unguarded, do the same lanes run every step.
            if self.sweep.graph.cfg.block_of(id) != self.sweep.block || self.sweep.graph[self.root].is_guarded {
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
            let fits = is_plain
                && slot.width == u32::from(operand.width)
                && match slot.argument {
                    Argument::Variable(variable) if binds => {
                        self.sweep.bindings[variable.index()] = input();
                        variables[variable.index()].kind != VariableKind::Constant || constant().is_some()
                    }
                    Argument::Variable(variable) => {
                        let bound = &self.sweep.bindings[variable.index()];
                        value != ValueId::NONE && graph.origin(value) == graph.origin(bound.value)
                            || constant().is_some() && constant() == facts.constant(&bound.operand, bound.value)
                    }
                    Argument::Literal(bits) => constant() == Some(bits) && self.may_rely_on(&input()),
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
        !self.sweep.graph.destinations(self.root).iter().any(|&result| self.sweep.contraction.is_fragile(result))
            || self.sweep.is_literal(input)
    }
}

/// Answers a rule's questions about one match.
pub struct Scene<'t, 's, 'f, 'a, 'c> {
    pub sweep: &'t Sweep<'s, 'f, 'a, 'c>,
    pub root: InstructionId,
    pub bindings: &'t [Input],
}

impl Environment<Abstract> for Scene<'_, '_, '_, '_, '_> {
    #[inline]
    fn variable(&mut self, _: &mut Abstract, id: VariableId) -> Known {
        self.sweep.known(&self.bindings[id.index()])
    }

    fn query(&mut self, _: &mut Abstract, query: Query) -> Known {
        let Sweep { graph, facts, demand, .. } = self.sweep;
        let result = graph.destinations(self.root)[0];
        let answer = match query {
            Query::Sm => graph.function.platform.target.number().into(),
            Query::FeedsConversion => demand.feeds_conversion(result).into(),
            Query::IsLiteral(id) => self.sweep.is_literal(&self.bindings[id.index()]).into(),
            Query::MayFoldToMinusZero(id) => self.sweep.may_fold_to_minus_zero(&self.bindings[id.index()]).into(),
            Query::Uses(id) => {
                let value = self.bindings[id.index()].value;
                let uses = |value| if value == ValueId::NONE { 1 } else { graph.chains[value].use_count };
                uses(value).max(uses(graph.origin(value))).into()
            }
            Query::Demanded => demand.bits(result) & crate::semantics::mask(graph.width(result)),
            Query::Unseen(blindness) => (graph.width(result) == 32 && demand.is_blind(result, blindness)).into(),
            Query::Float(fact, id) => {
                let input = &self.bindings[id.index()];
                if !facts.floats(&input.operand, input.value).has(fact) {
                    return Known::any(1);
                }
                1
            }
        };
        Known::exactly(answer, 64)
    }
}
