//! Puts a replacement in the place of a root.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::matcher::Bindings;
use super::outlook::Answer;
use super::scene::Scene;
use super::sweep::{Halted, Input, Sweep};
use crate::analysis::Abstract;
use crate::edit::RuleId;
use crate::ir::{Definition, InstructionId, Operand, OperandKind, ValueId, Valued, is_safe_operand};
use crate::isa::{Effect, Form, Opcode, Role, Takes};
use crate::rules::{Argument, Instance, Slot, Step, VariableKind};
use crate::semantics::{Concrete, Word, evaluate, mask};
use crate::syntax::Place;

pub struct Rewrite<'r> {
    pub root: InstructionId,
    pub rule: RuleId,
    pub instance: &'r Instance,
    /// One for each of the instance's variables. Those of temporaries are filled in as they are computed.
    pub bindings: Bindings,
    /// Matched instructions that may go though they are not pure.
    pub consumed: &'r [InstructionId],
    /// Whether the result will no longer depend on something that it did.
    pub drops_input: bool,
}

type Results = SmallVec<[Input; 2]>;
type Operands = SmallVec<[Valued; 4]>;

pub fn move_form(width: u8) -> &'static Form {
    static FORMS: LazyLock<[&Form; 4]> =
        LazyLock::new(|| ["mov.pred", "mov.b16", "mov.b32", "mov.b64"].map(|name| Form::lookup(name.as_bytes(), 2)));
    FORMS[usize::from(width / 16).min(3)]
}

/// The same operand and value, for another place in an instruction.
pub fn at(position: u8, place: Place, (operand, value): Valued) -> Valued {
    (Operand { position, place, ..operand }, value)
}

fn placed(operand: Operand, slot: &Slot) -> Operand {
    Operand { position: slot.position, place: slot.place, ..operand }
}

impl Sweep<'_, '_, '_, '_> {
    /// Returns whether the rewrite was allowed, and so made.
    pub fn apply(&mut self, mut rewrite: Rewrite) -> Result<bool, Halted> {
        let Some(constants) = self.computed_constants(&rewrite).filter(|_| self.permits(&rewrite)) else {
            self.outlook.note(Answer::Other);
            return Ok(false);
        };
        let Rewrite { root, rule, instance, .. } = rewrite;
        self.fire(root, rule)?;
        // Steps are rewritten as they are added. Nothing that a later one needs may die of that.
        let mut held = Vec::with_capacity(16);
        held.extend(rewrite.bindings.iter().map(|input| input.value).filter(|&value| self.is_input(value, root)));
        held.iter().for_each(|&value| self.graph.retain(value));

        let mut constants = constants.into_iter();
        let (last, earlier) = instance.replacement.split_last().expect("a replacement is never empty");
        for step in earlier {
            let inputs = inputs(step, &rewrite.bindings, &mut constants);
            let results = self.add_step(step, &inputs, root, rule, &mut held)?;
            for (slot, result) in step.destinations.iter().zip(results) {
                slot.variable().inspect(|id| rewrite.bindings[id.index()] = result);
            }
        }
        let inputs = inputs(last, &rewrite.bindings, &mut constants);
        held.extend(self.graph.sources(root));
        self.replace_root(last, &inputs, &rewrite, &mut held)?;
        self.release(&mut held, rewrite.consumed, rule);
        Ok(true)
    }

    fn is_input(&self, value: ValueId, root: InstructionId) -> bool {
        value != ValueId::NONE
            && self.graph.chains[value].use_count > 0
            && self.graph.chains[value].definition != Definition::Instruction(root)
    }

    fn computed_constants(&self, rewrite: &Rewrite) -> Option<SmallVec<[u64; 4]>> {
        let mut scene = Scene::new(self, rewrite.root, &rewrite.bindings);
        let slots = rewrite.instance.replacement.iter().flat_map(|step| &step.sources);
        let expressions = slots.filter_map(|slot| {
            if let Argument::Computed(expression) = &slot.argument { Some((expression, slot.width)) } else { None }
        });
        expressions
            .map(|(expression, width)| Some(expression.evaluate(&mut Abstract, &mut scene)?.constant()? & mask(width)))
            .collect()
    }

    fn permits(&self, rewrite: &Rewrite) -> bool {
        let Rewrite { root, instance, ref bindings, .. } = *rewrite;
        let results = self.graph.destinations(root);
        let is_allowed = |step: &Step| {
            let inputs = step.sources.iter().filter_map(Slot::variable).map(|id| bindings[id.index()].value);
            step.form.is_available(self.graph.function.platform)
                && self.contraction.may_insert(&self.graph, root, step.form, inputs)
        };
        let reveals = |&result: &ValueId| {
            self.contraction.is_fragile(result) && (rewrite.drops_input || self.facts.is_constant(result))
        };
        instance.replacement.iter().all(is_allowed)
            && !results.iter().any(reveals)
            // No fresh register has 8 bits.
            && instance.variables.iter().all(|variable| variable.width != 8 || variable.kind == VariableKind::Constant)
    }

    /// Computes a step before the root, and returns its results. Each gains a use, which is noted in `held`.
    fn add_step(
        &mut self,
        step: &Step,
        inputs: &[Input],
        root: InstructionId,
        rule: RuleId,
        held: &mut Vec<ValueId>,
    ) -> Result<Results, Halted> {
        if let Some(constants) = fold(step, inputs) {
            return Ok(constants);
        }
        let read = self.operands_for(step, inputs, root, rule);
        let fresh = |slot: &Slot| {
            let like = placed(Input::constant(0, slot.width).operand, slot);
            if slot.argument == Argument::Sink {
                (Operand { kind: OperandKind::Sink, ..like }, ValueId::NONE)
            } else {
                self.graph.fresh(like)
            }
        };
        let written: Operands = step.destinations.iter().map(fresh).collect();
        let id = self.graph.insert_before(root, step.form, &written, &read);
        self.grow();
        for &(_, value) in &written {
            self.contraction.inherit(value, self.graph.destinations(root)[0]);
            self.graph.retain(value);
            held.push(value);
        }
        self.visit(id)?;
        // A step that came down to a copy need not stay.
        let is_copy = self.graph[id].form.opcode == Opcode::Mov
            && matches!((self.graph.destinations(id), self.graph.sources(id)), ([_], [_]));
        let copied = is_copy
            .then(|| self.input(id, 0))
            .filter(|input| matches!(input.operand.kind, OperandKind::Register(_) | OperandKind::Constant));
        Ok(written.iter().map(|&(operand, value)| copied.unwrap_or(Input { operand, value, reader: root })).collect())
    }

    fn replace_root(
        &mut self,
        step: &Step,
        inputs: &[Input],
        rewrite: &Rewrite,
        held: &mut Vec<ValueId>,
    ) -> Result<(), Halted> {
        let Rewrite { root, rule, .. } = *rewrite;
        let own = |slot: &Slot| match slot.variable().map(|id| rewrite.bindings[id.index()]) {
            Some(result) => (placed(result.operand, slot), result.value),
            None => (
                Operand { kind: OperandKind::Sink, ..placed(Input::constant(0, slot.width).operand, slot) },
                ValueId::NONE,
            ),
        };
        let written: Operands = step.destinations.iter().map(own).collect();
        let folded = fold(step, inputs).filter(|_| written.len() == 1);
        let is_misfit = matches!(&written[..], [(operand, _)] if !self.fits_role(operand, step.destinations[0].role));
        if folded.is_none() && !is_misfit {
            let read = self.operands_for(step, inputs, root, rule);
            self.graph.replace(root, step.form, &written, &read);
            return Ok(());
        }
        // A `mov` takes a register of any type.
        let result = self.add_step(step, inputs, root, rule, held)?[0];
        let read = at(1, Place::Alone, self.at_hand(result, root, rule));
        self.graph.replace(root, move_form(read.0.width), &[at(0, Place::Alone, written[0])], &[read]);
        Ok(())
    }

    fn operands_for(&mut self, step: &Step, inputs: &[Input], root: InstructionId, rule: RuleId) -> Operands {
        let operand = |(slot, &input): (&Slot, &Input)| {
            let (operand, value) = self.at_hand(input, root, rule);
            let operand = placed(operand, slot);
            if self.fits_role(&operand, slot.role) { (operand, value) } else { self.copy_before(root, operand, value) }
        };
        step.sources.iter().zip(inputs).map(operand).collect()
    }

    fn fits_role(&self, operand: &Operand, role: Role) -> bool {
        let Some(ty) = role.ty else { return true };
        match operand.register().map(|register| self.graph.function[register].ty) {
            Some(own) => is_safe_operand(own, ty, role.may_be_wider, operand.place),
            // Only f32 and f64 have literals, and none is wider than its type.
            None => {
                role.takes != Takes::Register
                    && ty.bits() == u32::from(operand.width)
                    && (!ty.is_float() || ty.bits() >= 32 && ty.lanes() == 1)
            }
        }
    }

    /// Whether the value's own register is visible at the root, and still holds it.
    pub fn is_at_hand(&self, value: ValueId, root: InstructionId) -> bool {
        let chains = &self.graph.chains;
        let register = chains[value].register;
        let is_never_overwritten = match chains[value].definition {
            Definition::Instruction(_) => chains.has_one_definition(register),
            _ => chains.registers[register.index()].definition_count == 0,
        };
        self.graph.function.is_visible(register, root)
            && (is_never_overwritten
                || self.held.get(register.index()) == Some(&(self.block, value))
                || self.is_reviewing)
    }

    /// An operand that has the input's value at the root. If need be that is a copy, which ptxas removes.
    pub fn at_hand(&mut self, input: Input, root: InstructionId, rule: RuleId) -> Valued {
        let Input { operand, value, reader } = input;
        if value == ValueId::NONE
            || self.graph[reader].span == self.graph[root].span && self.is_read_by(reader, value)
            || self.is_at_hand(value, root)
        {
            return (operand, value);
        }
        // A copy has the facts of the block that asked for it, which hold only in the blocks that it dominates.
        if let Some(&(block, saved)) = self.saved.get(&(reader, value))
            && self.graph.chains[saved.1].use_count > 0
            && self.graph.cfg.dominates(block, self.block)
        {
            return saved;
        }
        self.touch(reader, rule);
        let copy = self.copy_before(reader, operand, value);
        self.saved.insert((reader, value), (self.block, copy));
        copy
    }

    fn is_read_by(&self, reader: InstructionId, value: ValueId) -> bool {
        self.graph.sources(reader).contains(&value)
    }

    fn copy_before(&mut self, next: InstructionId, operand: Operand, value: ValueId) -> Valued {
        let (copy, read) = (self.graph.fresh(operand), at(1, Place::Alone, (operand, value)));
        self.insert(next, move_form(operand.width), &[at(0, Place::Alone, copy)], &[read]);
        copy
    }

    /// Adds an instruction on which no rule is tried in this sweep.
    pub fn insert(&mut self, next: InstructionId, form: &'static Form, written: &[Valued], read: &[Valued]) {
        let id = self.graph.insert_before(next, form, written, read);
        self.grow();
        let has_foreign_facts = form.effect == Effect::Pure && self.graph.cfg.block_of(id) != self.block;
        if self.define(id).candidates != 0 || has_foreign_facts {
            self.outlook.needs_rehearsal.set(true);
        }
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
fn fold(step: &Step, inputs: &[Input]) -> Option<Results> {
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
