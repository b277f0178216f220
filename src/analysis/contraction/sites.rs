//! The instructions that the protections start from, found in one scan.

use super::forms::{has_open_rounding, tests_equality};
use super::memory::Memory;
use crate::ir::{Graph, Instruction, InstructionId, ValueId, with_room};
use crate::isa::{Effect, Modifier, Opcode, Type};

/// Each list is in the order of the code.
#[derive(Default)]
pub struct Sites {
    /// Sums, products and approximate instructions, and the stores and calls that ptxas can see through.
    pub arithmetic: Vec<InstructionId>,
    /// Those of floats, with `min`, `max` and `.sat`.
    pub comparisons: Vec<InstructionId>,
    /// Those of integers.
    pub equality_tests: Vec<InstructionId>,
    /// Those of f32. ptxas makes a select of a guarded instruction too.
    pub selects: Vec<InstructionId>,
    pub shuffles: Vec<InstructionId>,
    /// Whether it is up to ptxas how some result is rounded.
    pub may_round: bool,
    /// Whether there is an `abs`, or what may be half of a clamp. No other exact instruction starts a range that
    /// may hold a NaN.
    pub may_bound: bool,
    /// Whether there is a `sin`, a `cos` or a `tanh`. No other finite range may hold a NaN.
    pub has_finite_range: bool,
    /// Whether `arithmetic` has a store or a call.
    pub has_private: bool,
}

impl Sites {
    pub fn new(graph: &Graph) -> Self {
        let memory = Memory::of(graph);
        let mut this = Self { arithmetic: with_room(graph.function.instruction_count() / 4, []), ..Self::default() };
        for (id, instruction) in graph.function.instructions() {
            let form = instruction.form;
            match form.opcode {
                _ if form.has_float && form.effect == Effect::Pure => this.add_float(graph, id, instruction),
                Opcode::St | Opcode::Call if memory.private(graph, id).is_some() => {
                    this.arithmetic.push(id);
                    this.has_private = true;
                }
                Opcode::Shfl => this.shuffles.push(id),
                _ if tests_equality(form) => this.equality_tests.push(id),
                _ => {}
            }
        }
        this
    }

    #[inline]
    fn add_float(&mut self, graph: &Graph, id: InstructionId, &Instruction { form, is_guarded, .. }: &Instruction) {
        use Opcode::*;
        if (is_guarded || matches!(form.opcode, Selp | Slct)) && form.types[0] == Type::F32 {
            self.selects.push(id);
        }
        if matches!(form.opcode, Min | Max | Setp | Set) || form.has(Modifier::Sat) {
            self.comparisons.push(id);
        }
        match form.opcode {
            Abs | Min | Max | Setp => self.may_bound = true,
            Set if tests_equality(form) => self.equality_tests.push(id),
            Rcp if is_in_integer_division(graph, id) => {}
            _ if matches!(form.opcode, Mul | Div | Add | Sub) || form.is_approximate() => {
                self.arithmetic.push(id);
                self.has_finite_range |= matches!(form.opcode, Sin | Cos | Tanh);
                self.may_round = self.may_round || has_open_rounding(form);
            }
            _ => {}
        }
    }
}

/// The reciprocal in an expanded division, whose quotient is exact however ptxas rounds that.
fn is_in_integer_division(graph: &Graph, reciprocal: InstructionId) -> bool {
    let is_temporary = |&value: &ValueId| graph.function.is_new_register(graph.chains[value].register);
    graph.sources(reciprocal).iter().chain(graph.destinations(reciprocal)).all(is_temporary)
}
