//! Puts a replacement in the place of a root.

use smallvec::SmallVec;

use super::condition_env::ConditionEnv;
use super::context::{Context, Input};
use super::operands::at;
use crate::analysis::Abstract;
use crate::edit::RuleId;
use crate::ir::{InstructionId, Operand, OperandKind, ValueId, Valued, role_at};
use crate::isa::{Form, Opcode};
use crate::rules::{Argument, Slot, Step, Variable, VariableKind};
use crate::semantics::{Concrete, Word, evaluate, mask};
use crate::syntax::Place;

pub type Bindings = SmallVec<[Input; 12]>;

pub struct Rewrite<'r> {
    pub root: InstructionId,
    pub rule: RuleId,
    pub replacement: &'r [Step],
    /// Those of the rule. A pass has none.
    pub variables: &'r [Variable],
    /// One for each variable that the steps name. Those of temporaries are filled in as they are computed.
    pub bindings: Bindings,
    /// Matched instructions that may go though they are not pure.
    pub consumed: &'r [InstructionId],
    /// Whether the result will no longer depend on something that it did.
    pub drops_input: bool,
}

/// What forbids a rewrite that matches.
#[derive(Clone, Copy)]
pub enum Hazard {
    Target(&'static Form),
    /// ptxas might fuse this form with a product, or split a block at it.
    Contraction(&'static Form),
    /// ptxas would learn more of a value that decides what it fuses or folds.
    RevealsConstant,
    /// No new register has 8 bits.
    ByteRegister,
}

type StepResults = SmallVec<[Input; 2]>;
type Operands = SmallVec<[Valued; 4]>;

fn placed(operand: Operand, slot: &Slot) -> Operand {
    Operand { position: slot.position, place: slot.place, ..operand }
}

fn sink(slot: &Slot) -> Valued {
    (Operand { kind: OperandKind::Sink, ..placed(Operand::constant(0, slot.width), slot) }, ValueId::NONE)
}

impl Context<'_, '_> {
    /// Returns whether the rewrite was allowed, and so made.
    pub(super) fn apply(&mut self, mut rewrite: Rewrite) -> bool {
        let Some(constants) = self.computed_constants(&rewrite).filter(|_| self.hazard(&rewrite).is_none()) else {
            self.uses.retry_after_edits();
            return false;
        };
        let Rewrite { root, rule, replacement, consumed, .. } = rewrite;
        if !self.graph.begin(root, rule) {
            return false;
        }
        let (mut constants, first_new) = (constants.into_iter(), self.graph.function.instruction_count());
        let (last, earlier) = replacement.split_last().expect("a replacement is never empty");
        for step in earlier {
            let results = self.add_step(step, &inputs(step, &rewrite.bindings, &mut constants), root);
            for (slot, result) in step.destinations.iter().zip(results) {
                slot.variable().inspect(|id| rewrite.bindings[id.index()] = result);
            }
        }
        self.replace_root(last, &inputs(last, &rewrite.bindings, &mut constants), &rewrite);

        for id in (first_new..self.graph.function.instruction_count()).rev() {
            self.graph.remove_if_unused(InstructionId::new(id));
        }
        while consumed.iter().any(|&id| id != root && self.graph.remove_if_unused(id)) {}
        true
    }

    /// As [`apply`](Self::apply), for the commonest replacement: a `mov` of a literal to the root's one result.
    pub fn apply_constant(&mut self, root: InstructionId, rule: RuleId, bits: u64) -> bool {
        let (result, value) = (self.graph.function.destinations(root)[0], self.graph.destinations(root)[0]);
        if self.contraction.is_fragile(value) {
            self.uses.retry_after_edits();
            return false;
        }
        let literal = (Operand::constant(bits, result.width.into()).at(1), ValueId::NONE);
        let is_allowed = self.graph.begin(root, rule);
        if is_allowed {
            self.graph.replace(root, Form::mov(result.width), &[(result.at(0), value)], &[literal]);
        }
        is_allowed
    }

    pub(super) fn computed_constants(&self, rewrite: &Rewrite) -> Option<SmallVec<[u64; 4]>> {
        let mut environment = ConditionEnv::new(self, rewrite.root, &rewrite.bindings);
        let slots = rewrite.replacement.iter().flat_map(|step| &step.sources);
        let expressions = slots.filter_map(|slot| {
            if let Argument::Computed(expression) = &slot.argument { Some((expression, slot.width)) } else { None }
        });
        expressions
            .map(|(expression, width)| {
                Some(expression.evaluate(&mut Abstract, &mut environment)?.constant()? & mask(width))
            })
            .collect()
    }

    pub(super) fn hazard(&self, rewrite: &Rewrite) -> Option<Hazard> {
        let Rewrite { root, replacement, variables, ref bindings, .. } = *rewrite;
        for &Step { form, ref sources, .. } in replacement {
            let inputs = sources.iter().filter_map(Slot::variable).map(|id| bindings[id.index()].value);
            if !form.is_available(self.graph.function.platform) {
                return Some(Hazard::Target(form));
            }
            if !self.contraction.may_insert(&self.graph, root, form, inputs) {
                return Some(Hazard::Contraction(form));
            }
        }
        let reveals = |&result: &ValueId| {
            self.contraction.is_fragile(result) && (rewrite.drops_input || self.facts.is_constant(result))
        };
        if self.graph.destinations(root).iter().any(reveals) {
            return Some(Hazard::RevealsConstant);
        }
        let is_byte = |variable: &Variable| variable.width == 8 && variable.kind != VariableKind::Constant;
        variables.iter().any(is_byte).then_some(Hazard::ByteRegister)
    }

    /// Computes a step before the root, and returns its results.
    fn add_step(&mut self, step: &Step, inputs: &[Input], root: InstructionId) -> StepResults {
        if let Some(constants) = fold(step, inputs) {
            return constants;
        }
        let (read, result) = (self.operands_for(step, inputs, root), self.graph.destinations(root)[0]);
        let new = |slot: &Slot| match slot.argument {
            Argument::Sink => sink(slot),
            _ => self.new_value(sink(slot).0, result),
        };
        let written: Operands = step.destinations.iter().map(new).collect();
        self.graph.insert_before(root, step.form, &written, &read);
        written.iter().map(|&(operand, value)| Input { operand, value, reader: root }).collect()
    }

    fn replace_root(&mut self, step: &Step, inputs: &[Input], Rewrite { root, bindings, .. }: &Rewrite) {
        let own = |slot: &Slot| match slot.variable().map(|id| bindings[id.index()]) {
            Some(result) => (placed(result.operand, slot), result.value),
            None => sink(slot),
        };
        let written: Operands = step.destinations.iter().map(own).collect();
        let folded = fold(step, inputs);
        // A `mov` takes a constant, and a register of any type.
        let needs_move = matches!(&written[..], [(result, _)]
            if !self.graph.function.accepts(result, step.destinations[0].role) || folded.is_some());
        if needs_move {
            let result = folded.unwrap_or_else(|| self.add_step(step, inputs, *root))[0];
            let read = at(1, Place::Alone, (result.operand, result.value));
            self.graph.replace(*root, Form::mov(read.0.width), &[at(0, Place::Alone, written[0])], &[read]);
        } else {
            let read = self.operands_for(step, inputs, *root);
            self.graph.replace(*root, step.form, &written, &read);
        }
    }

    fn operands_for(&mut self, step: &Step, inputs: &[Input], root: InstructionId) -> Operands {
        let operand = |(slot, &input): (&Slot, &Input)| {
            let (operand, value) = self.at_hand(input, root);
            self.fitted((placed(operand, slot), value), slot.role, root)
        };
        step.sources.iter().zip(inputs).map(operand).collect()
    }

    /// Copy propagation within a replacement: where a step has come down to a `mov`, its readers take its source.
    pub(super) fn forward_copies(&mut self, id: InstructionId) {
        let graph = &self.graph;
        let view = graph.view(id);
        let forwarded = |(&operand, &value): (&Operand, &ValueId)| {
            let is_step = |&step: &InstructionId| graph[step].form.opcode == Opcode::Mov && !operand.is_negated;
            let is_new = operand.register().is_some_and(|register| graph.function.is_new_register(register));
            let copy = graph.view(graph.producer(value).filter(|step| is_new && is_step(step))?);
            let (&[_], &[source], &[source_value]) = (copy.results, copy.read, copy.sources) else { return None };
            let source = Operand { position: operand.position, place: operand.place, ..source };
            let parts = || view.read.iter().filter(|part| part.position == operand.position).count();
            let role = role_at(view.instruction.form, operand.position.into(), operand.place, parts);
            let is_available = source.kind == OperandKind::Constant
                || source_value != ValueId::NONE && !source.is_negated && self.is_at_hand(source_value, id);
            (is_available && role.ty.is_some() && graph.function.accepts(&source, role))
                .then_some((source, source_value))
        };
        let sources = || view.read.iter().zip(view.sources);
        if graph.is_removed(id) || sources().all(|source| forwarded(source).is_none()) {
            return;
        }
        let read: Operands = sources().map(|source| forwarded(source).unwrap_or((*source.0, *source.1))).collect();
        let written: Operands = view.written.iter().copied().zip(view.results.iter().copied()).collect();
        self.graph.replace(id, view.instruction.form, &written, &read);
    }
}

fn inputs(step: &Step, bindings: &[Input], constants: &mut impl Iterator<Item = u64>) -> SmallVec<[Input; 4]> {
    let input = |slot: &Slot| match slot.argument {
        Argument::Variable(id) => bindings[id.index()],
        Argument::Literal(bits) => Input::constant(bits, slot.width),
        _ => Input::constant(constants.next().expect("there is one for each computed slot"), slot.width),
    };
    step.sources.iter().map(input).collect()
}

/// The results of a step on constants alone.
fn fold(step: &Step, inputs: &[Input]) -> Option<StepResults> {
    if inputs.iter().any(|input| input.operand.kind != OperandKind::Constant) {
        return None;
    }
    let word = |input: &Input| Word::new(input.operand.bits, input.operand.width.into());
    let sources: SmallVec<[Word; 4]> = inputs.iter().map(word).collect();
    let widths: SmallVec<[u32; 4]> = step.destinations.iter().map(|slot| slot.width).collect();
    let mut concrete = Concrete::default();
    let results = evaluate(&mut concrete, step.form, &sources, &widths)
        .filter(|_| !concrete.unspecified && !concrete.approximated)?;
    Some(results.iter().map(|word| Input::constant(word.bits, word.width)).collect())
}
