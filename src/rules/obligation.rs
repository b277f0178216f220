//! What must be true for an instance of a rule to be right, as a claim about terms.

use std::collections::BTreeSet;
use std::fmt;

use super::meaning::Answers;
use super::{Argument, Instance, Slot, Step, VariableKind};
use crate::isa::{Effect, Opcode};
use crate::semantics::symbolic::{Assignment, Claim, Term, Terms};
use crate::semantics::{Bits, Comparison, Derived, Results, evaluate, warp};

/// The claim that wherever an instance applies, its replacement gives what its pattern allows.
pub struct Obligation {
    pub claim: Claim,
    pub outputs: Vec<Output>,
    /// Whether the instance exchanges values between lanes. The claim is then about one whole warp.
    pub crosses_lanes: bool,
    /// The values of the `$` variables.
    pub(super) constants: Vec<Term>,
    label: String,
    /// Each input's name, and its value in every lane.
    pub inputs: Vec<(String, Vec<Term>)>,
}

/// One result of an instance, in one lane.
pub struct Output {
    name: String,
    pub expected: Term,
    pub actual: Term,
    is_right: Term,
}

/// Inputs on which a rule's two sides differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The `for` values, as in `N=32 T=f16`.
    pub instance: String,
    /// Each input's name and bits: one value, or one for each lane of the warp.
    pub inputs: Vec<(String, Vec<u64>)>,
    /// The result's name, and its bits from the pattern and from the replacement. There is none if the sides differ
    /// only on hardware whose approximate instructions differ from the correctly rounded functions.
    pub result: Option<(String, u64, u64)>,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let input = |(name, lanes): &(String, Vec<u64>)| {
            format!("{name} = {}", lanes.iter().map(|bits| format!("{bits:#x}")).collect::<Vec<_>>().join(" "))
        };
        let setting = std::iter::once(self.instance.clone()).chain(self.inputs.iter().map(input));
        let setting = setting.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        if !setting.is_empty() {
            write!(out, "with {setting}, ")?;
        }
        match &self.result {
            Some((name, expected, actual)) => {
                write!(out, "the pattern gives {name} = {expected:#x} and the replacement {actual:#x}")
            }
            None => {
                out.write_str("nothing known of the approximate instructions or magic numbers makes the sides equal")
            }
        }
    }
}

impl Obligation {
    /// Fails, with the cause, if a step has no semantics.
    pub fn of(instance: &Instance) -> Result<Self, String> {
        Self::in_terms(instance, Terms::default())
    }

    /// The stricter claim that, where an integer instruction may read the result, even a NaN keeps its bits.
    pub fn with_gpu_nans(instance: &Instance) -> Result<Self, String> {
        Self::in_terms(instance, Terms::with_gpu_nans())
    }

    fn in_terms(instance: &Instance, terms: Terms) -> Result<Self, String> {
        let mut steps = instance.pattern.iter().chain(&instance.replacement);
        let crosses_lanes = steps.any(|step| step.form.effect == Effect::Warp);
        let mut machine = Machine::new(instance, terms, if crosses_lanes { warp::LANES } else { 1 });
        let mut inputs = machine.named(|kind| matches!(kind, VariableKind::Input | VariableKind::Constant));

        let constants =
            machine.named(|kind| kind == VariableKind::Constant).iter().map(|(_, lanes)| lanes[0]).collect();
        let mut assumptions = machine.run(&instance.pattern)?;
        assumptions.extend(machine.conditions());
        let expected = machine.named(|kind| kind == VariableKind::Result);
        let duties = machine.run(&instance.replacement)?;
        let outputs = machine.outputs(expected);

        let Machine { mut terms, lanes, .. } = machine;
        inputs.extend(lanes[0].named(instance).map(|(name, answer)| (name, vec![answer])));
        let goal = terms.all(outputs.iter().map(|output| output.is_right).chain(duties));
        let assumptions: BTreeSet<_> = assumptions.into_iter().flat_map(|all| terms.conjuncts(all)).collect();
        Ok(Self {
            claim: Claim { terms, assumptions: assumptions.into_iter().collect(), goal },
            outputs,
            crosses_lanes,
            constants,
            label: instance.label.clone(),
            inputs,
        })
    }

    /// Words an assignment that contradicts the claim.
    pub fn explain(&self, assignment: &Assignment) -> Counterexample {
        let values = |terms: &[Term]| self.claim.terms.values(terms, assignment);
        let result =
            self.outputs.iter().find_map(
                |output| match values(&[output.is_right, output.expected, output.actual])[..] {
                    [0, expected, actual] => Some((output.name.clone(), expected, actual)),
                    _ => None,
                },
            );
        let inputs = self.inputs.iter().map(|(name, lanes)| (name.clone(), values(lanes))).collect();
        Counterexample { instance: self.label.clone(), inputs, result }
    }
}

/// Runs steps on terms, in one lane or in all of a warp.
struct Machine<'a> {
    instance: &'a Instance,
    terms: Terms,
    lanes: Vec<Answers>,
}

impl<'a> Machine<'a> {
    fn new(instance: &'a Instance, mut terms: Terms, lane_count: u32) -> Self {
        let common: Vec<_> = instance.variables.iter().map(|variable| terms.variable(variable.width)).collect();
        // Sampled lanes would hardly ever agree, unless a mask says which of them stand out.
        let stand_out = terms.variable(lane_count);
        let mut lanes = vec![Answers::new(instance, common); lane_count as usize];
        for (index, lane) in (0..).zip(&mut lanes).filter(|_| lane_count > 1) {
            for (variable, value) in instance.variables.iter().zip(&mut lane.values) {
                if variable.kind == VariableKind::Input {
                    let (stands_out, own) = (terms.slice(stand_out, index, 1), terms.variable(variable.width));
                    *value = terms.select(stands_out, own, *value);
                }
            }
        }
        Self { instance, terms, lanes }
    }

    /// The names of some variables, and their present values in each lane.
    fn named(&self, is_wanted: impl Fn(VariableKind) -> bool) -> Vec<(String, Vec<Term>)> {
        let wanted = self.instance.variables.iter().enumerate().filter(|(_, variable)| is_wanted(variable.kind));
        let values = |index: usize| self.lanes.iter().map(|lane| lane.values[index]).collect();
        wanted.map(|(index, variable)| (variable.name.clone(), values(index))).collect()
    }

    /// What the engine establishes, in every lane, before it applies the rule.
    fn conditions(&mut self) -> Vec<Term> {
        let Self { instance, terms, lanes } = self;
        let arguments = instance.replacement.iter().flat_map(|step| &step.sources).map(|slot| &slot.argument);
        let computed = arguments.filter_map(|one| if let Argument::Computed(value) = one { Some(value) } else { None });
        let expressions: Vec<_> = instance.conditions.iter().chain(computed).collect();
        let (mut conditions, mut unknowns) = (Vec::new(), Vec::new());
        for lane in lanes {
            lane.unknowns = unknowns;
            conditions.extend(instance.conditions.iter().map(|condition| lane.truth(terms, condition)));
            conditions.extend(expressions.iter().map(|expression| lane.is_computable(terms, expression)));
            unknowns = lane.unknowns.clone();
        }
        conditions
    }

    fn outputs(&mut self, expected: Vec<(String, Vec<Term>)>) -> Vec<Output> {
        let mut outputs = Vec::new();
        for ((name, expected), (_, actual)) in expected.into_iter().zip(self.named(|kind| kind == VariableKind::Result))
        {
            for (index, (lane, (expected, actual))) in
                self.lanes.iter().zip(expected.into_iter().zip(actual)).enumerate()
            {
                let name = if self.lanes.len() == 1 { name.clone() } else { format!("{name} in lane {index}") };
                let is_right = lane.accepts(&mut self.terms, self.instance.result_type, expected, actual);
                outputs.push(Output { name, expected, actual, is_right });
            }
        }
        outputs
    }

    /// Returns the conditions under which every step across lanes has the whole warp as its members.
    fn run(&mut self, steps: &[Step]) -> Result<Vec<Term>, String> {
        let mut conditions = Vec::new();
        for step in steps {
            let sources: Vec<Results<_>> = (0..self.lanes.len())
                .map(|lane| step.sources.iter().map(|slot| self.read(lane, slot)).collect())
                .collect();
            let widths: Vec<_> = step.destinations.iter().map(|slot| slot.width).collect();
            for lane in 0..self.lanes.len() {
                let results = if step.form.effect == Effect::Warp {
                    let members = sources[lane].last();
                    conditions.extend(members.map(|&mask| self.terms.compare_with(Comparison::Equal, mask, u64::MAX)));
                    self.exchange(step, &sources, lane)
                } else {
                    evaluate(&mut self.terms, step.form, &sources[lane], &widths)
                };
                let results = results
                    .ok_or_else(|| format!("ptx-opt cannot tell what this `{}` computes", step.form.mnemonic))?;
                for (id, result) in step.destinations.iter().map(Slot::variable).zip(results) {
                    if let Some(id) = id {
                        self.lanes[lane].values[id.index()] = result;
                    }
                }
            }
        }
        Ok(conditions)
    }

    fn read(&mut self, lane: usize, slot: &Slot) -> Term {
        match &slot.argument {
            Argument::Variable(id) => self.lanes[lane].values[id.index()],
            Argument::Literal(bits) => self.terms.constant(*bits, slot.width),
            Argument::Computed(expression) => {
                let value = self.lanes[lane].value(&mut self.terms, expression);
                self.terms.fit(value, slot.width, false)
            }
            Argument::Sink => unreachable!("only a destination can be a sink"),
        }
    }

    /// A reduction or a shuffle.
    fn exchange(&mut self, step: &Step, sources: &[Results<Term>], lane: usize) -> Option<Results<Term>> {
        match (step.form.opcode, &sources[lane][..]) {
            (Opcode::Redux, _) => {
                let result = warp::reduce_in(&mut self.terms, step.form, sources.iter().map(|lane| lane[0]))?;
                Some([result].into_iter().collect())
            }
            (Opcode::Shfl, &[_, b, c, _]) => {
                let (source, is_in_range) = warp::shuffle_source_in(&mut self.terms, step.form, lane as u32, b, c);
                let mut values: Vec<_> = sources.iter().map(|lane| lane[0]).collect();
                for digit in 0..warp::LANES.ilog2() {
                    let is_odd = self.terms.slice(source, digit, 1);
                    values = values.chunks(2).map(|pair| self.terms.select(is_odd, pair[1], pair[0])).collect();
                }
                Some([self.terms.select(is_in_range, values[0], sources[lane][0]), is_in_range].into_iter().collect())
            }
            _ => None,
        }
    }
}
