//! Short instruction sequences that a pass builds step by step, for the engine to apply like any replacement.

use smallvec::{SmallVec, smallvec};

use super::apply::{Bindings, Rewrite};
use super::context::{Context, Input};
use crate::edit::RuleId;
use crate::ir::{InstructionId, role_at};
use crate::isa::Form;
use crate::rules::{Argument, Slot, Step, VariableId};
use crate::syntax::Place;

/// A replacement under construction. Its last step writes the root's result.
#[derive(Default)]
pub struct Plan {
    steps: SmallVec<[Step; 2]>,
    bindings: Bindings,
}

impl Plan {
    pub fn input(&mut self, input: Input) -> Argument {
        self.bindings.push(input);
        Argument::Variable(VariableId(self.bindings.len() as u8 - 1))
    }

    /// Adds an instruction with one result, and returns that.
    pub fn step(&mut self, mnemonic: &str, sources: &[Argument]) -> Argument {
        self.push(Form::lookup(mnemonic.as_bytes(), sources.len() + 1), sources, |index| (index + 1, Place::Alone))
    }

    /// Adds a `mov` that packs two halves.
    pub fn pack(&mut self, halves: &[Argument; 2]) -> Argument {
        self.push(Form::lookup(b"mov.b32", 2), halves, |_| (1, Place::Vector))
    }

    fn push(&mut self, form: &'static Form, sources: &[Argument], place: impl Fn(usize) -> (usize, Place)) -> Argument {
        let slot = |argument: &Argument, (position, place)| {
            let role = role_at(form, position, place, || sources.len());
            let width = role.ty.map_or(0, |ty| ty.bits());
            let argument = if let Argument::Literal(bits) = argument {
                Argument::Literal(bits & crate::semantics::mask(width))
            } else {
                argument.clone()
            };
            Slot { argument, width, position: position as u8, place, role }
        };
        let result = self.input(Input::constant(0, 1));
        let sources = sources.iter().enumerate().map(|(index, argument)| slot(argument, place(index))).collect();
        self.steps.push(Step { form, destinations: smallvec![slot(&result, (0, Place::Alone))], sources });
        result
    }

    /// Returns whether the engine allowed it.
    pub fn apply(mut self, context: &mut Context, root: InstructionId, rule: RuleId, drops_input: bool) -> bool {
        let graph = &context.graph;
        let result =
            Input { operand: graph.function.destinations(root)[0], value: graph.destinations(root)[0], reader: root };
        *self.bindings.last_mut().expect("a plan has a step") = result;
        let Self { steps: ref replacement, bindings } = self;
        context.apply(Rewrite { root, rule, replacement, variables: &[], bindings, consumed: &[], drops_input })
    }
}
