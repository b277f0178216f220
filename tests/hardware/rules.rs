//! Every instance of every exact rule: the pattern and the replacement side by side, on operands that meet its conditions.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use ptx_opt::Rule;
use ptx_opt::isa::{Opcode, Takes, Type};
use ptx_opt::rules::{Argument, Environment, Expression, IgnoredFloatClass, Instance, Obligation, Query};
use ptx_opt::rules::{Slot, Step, VariableId, VariableKind, built_in};
use ptx_opt::semantics::symbolic::{Assignment, Op, Term};
use ptx_opt::semantics::{Concrete, Derived, FloatBits, Format, Word, mask};
use ptx_opt::syntax::Place;
use rayon::prelude::*;

use crate::case::{Case, Column, Trial, Verdict, show_row};
use crate::ptx::{self, register};

/// Each instance runs with so many choices of its constants, which ptxas sees as it would in a real kernel.
const CHOICES: usize = 3;
/// They are picked among the first so many inputs that meet the conditions.
const CANDIDATES: usize = 256;
const SEARCH_ROUNDS: usize = 4000;

pub fn cases() -> Vec<Case> {
    cases_of(&built_in())
}

pub fn cases_of(rules: &[Rule]) -> Vec<Case> {
    let exact = rules.iter().filter(|rule| !rule.is_approximate() && !rule.is_pass());
    let instances: Vec<_> = exact.flat_map(|rule| (0..rule.instance_count()).map(move |index| (rule, index))).collect();
    let cases = instances.into_par_iter().flat_map_iter(|(rule, index)| {
        let subject = Arc::new(Subject::new(rule, index));
        let choices = subject.choose_constants();
        let missing = choices.is_empty().then(|| not_run(subject.name.clone()));
        choices
            .into_iter()
            .map(move |constants| Variant { subject: subject.clone(), constants }.into_case())
            .chain(missing)
    });
    cases.collect()
}

const NO_OPERANDS: &str = "no operands were found that meet the conditions";

/// An instance is never dropped without a word.
fn not_run(name: String) -> Case {
    let (registers, body) = ((Vec::new(), vec!["%r_none".into()]), ptx::set("%r_none", 0));
    Case::new(name, registers, body, |_| Trial::new(Vec::new(), |_, _| Verdict::NotRun(NO_OPERANDS.into())))
}

/// An instance, and what its operands must meet.
struct Subject {
    name: String,
    instance: Instance,
    obligation: Obligation,
    /// The rule's questions about the result's uses, which say what may differ.
    queries: Vec<Query>,
}

impl Subject {
    fn new(rule: &Rule, index: usize) -> Self {
        let (instance, mut queries) = (rule.instance(index).unwrap(), Vec::new());
        for condition in &instance.conditions {
            condition.walk(&mut |part| {
                queries.extend(if let Expression::Query(query) = part { Some(*query) } else { None })
            });
        }
        let prove = if queries.contains(&Query::NanOnlyStored) { Obligation::of } else { Obligation::with_gpu_nans };
        let mut obligation = prove(&instance).unwrap();
        // Where the pattern divides by zero, any result is right.
        let claim = &mut obligation.claim;
        for term in claim.terms.reachable(obligation.outputs.iter().map(|output| output.expected)) {
            if claim.terms[term].op == Op::AnyIf {
                let is_open = claim.terms[term].operands[0];
                claim.assumptions.push(claim.terms.not(is_open));
            }
        }
        Self { name: format!("{} {}", rule.name(), instance.label).trim_end().into(), instance, obligation, queries }
    }

    /// The term of a variable, or of `demanded`, in each lane.
    fn lanes(&self, name: &str) -> Option<&[Term]> {
        self.obligation.inputs.iter().find(|(known, _)| known == name).map(|(_, lanes)| &lanes[..])
    }

    /// The names and terms of all that is fixed when a kernel is compiled.
    fn constants(&self) -> impl Iterator<Item = (&str, Term)> {
        let fixed = self.obligation.inputs.iter().filter(|(name, _)| name.starts_with('$') || name == "demanded");
        fixed.map(|(name, lanes)| (&**name, lanes[0]))
    }

    fn choose_constants(&self) -> Vec<Assignment> {
        let constants: Vec<_> = self.constants().map(|(_, term)| term).collect();
        if constants.is_empty() {
            return vec![Assignment::new()];
        }
        let (terms, mut assumptions) = (&self.obligation.claim.terms, self.obligation.claim.assumptions.clone());
        if self.obligation.crosses_lanes {
            // Among the many values of a warp, the search would hardly get the constants right.
            assumptions.retain(|&one| terms.variables([one]).iter().all(|variable| constants.contains(variable)));
        }
        let mut found = Vec::new();
        terms.sample(&assumptions, &constants, SEARCH_ROUNDS, |batch, lane| {
            let choice: Assignment = constants.iter().map(|&term| (term, batch.values(term)[lane])).collect();
            found.extend(Some(choice).filter(|choice| self.is_usable(choice)));
            (found.len() == CANDIDATES).then_some(())
        });
        found.sort();
        found.dedup();
        let count = found.len().min(CHOICES);
        (0..count).map(|part| found[(2 * part + 1) * found.len() / (2 * count)].clone()).collect()
    }

    /// Some bit must be compared, and ptxas wants the constant position and length of a bit field to fit a byte.
    fn is_usable(&self, constants: &Assignment) -> bool {
        let mut values = Constants { subject: self, values: constants };
        let steps = self.instance.pattern.iter().chain(&self.instance.replacement);
        let fields = steps.filter(|step| matches!(step.form.opcode, Opcode::Bfe | Opcode::Bfi));
        let mut counts = fields.flat_map(|step| step.sources.iter().rev().take(2));
        values.demanded() != 0 && counts.all(|slot| values.of(slot).is_none_or(|count| count <= 0xff))
    }

    /// Whether two results differ only in what the rule's uses cannot see.
    fn look_alike(&self, results: [u64; 2], width: u32) -> bool {
        let is_unseen = |class| width == 32 && self.queries.contains(&Query::Unseen(class));
        let [before, after] = results.map(|bits| {
            let flushed = || Concrete::default().flush(Word::new(bits, 32), Format::F32).bits;
            let bits = if is_unseen(IgnoredFloatClass::Subnormals) { flushed() } else { bits };
            if is_unseen(IgnoredFloatClass::ZeroSign) && bits == Format::F32.sign() { 0 } else { bits }
        });
        let may_change_nans = is_unseen(IgnoredFloatClass::NanPayload)
            || self.queries.contains(&Query::NanOnlyStored)
            || self.instance.pattern.iter().any(|step| step.form.types.contains(&Type::F64));
        let differs_in_nans_alone = |format: Format| {
            let mut lanes = (0..width)
                .step_by(format.width() as usize)
                .map(|offset| [before, after].map(|bits| bits >> offset & mask(format.width())));
            format.width() <= width
                && lanes.all(|[a, b]| a == b || format.decode(a).is_nan() && format.decode(b).is_nan())
        };
        let formats = [Format::F16, Format::Bf16, Format::F32, Format::F64];
        before == after || may_change_nans && formats.into_iter().any(differs_in_nans_alone)
    }
}

/// Values for [`Subject::constants`].
struct Constants<'a> {
    subject: &'a Subject,
    values: &'a Assignment,
}

impl Constants<'_> {
    fn named(&self, name: &str) -> Option<u64> {
        self.values.get(&self.subject.lanes(name)?[0]).copied()
    }

    fn demanded(&self) -> u64 {
        self.named("demanded").unwrap_or(u64::MAX)
    }

    /// The value of an operand, if it is a constant.
    fn of(&mut self, slot: &Slot) -> Option<u64> {
        let bits = match &slot.argument {
            Argument::Variable(id) => self.named(&self.subject.instance.variables[id.index()].name)?,
            Argument::Literal(bits) => *bits,
            Argument::Computed(expression) => expression.evaluate(&mut Concrete::default(), self).unwrap().bits,
            Argument::Sink => return None,
        };
        Some(bits & mask(slot.width))
    }
}

impl Environment<Concrete> for Constants<'_> {
    fn variable(&mut self, _: &mut Concrete, id: VariableId) -> Word {
        let variable = &self.subject.instance.variables[id.index()];
        Word::new(self.named(&variable.name).expect("only constants are computed with"), variable.width)
    }

    fn query(&mut self, _: &mut Concrete, query: Query) -> Word {
        assert_eq!(query, Query::Demanded);
        Word::new(self.demanded(), 64)
    }
}

/// An instance with one choice of its constants.
struct Variant {
    subject: Arc<Subject>,
    constants: Assignment,
}

const SIDES: [&str; 2] = ["before", "after"];

impl Variant {
    fn constants(&self) -> Constants<'_> {
        Constants { subject: &self.subject, values: &self.constants }
    }

    /// Each side has registers and loads of its own, so that ptxas shares nothing between them.
    fn register(&self, side: &str, index: usize) -> String {
        register(self.subject.instance.variables[index].width, format_args!("{side}{index}"))
    }

    fn indices(&self, kind: VariableKind) -> impl Iterator<Item = usize> {
        let variables = self.subject.instance.variables.iter().enumerate();
        variables.filter(move |(_, variable)| variable.kind == kind).map(|(index, _)| index)
    }

    fn into_case(self) -> Case {
        let Subject { name, instance, .. } = &*self.subject;
        let values = self.subject.constants().map(|(name, term)| format!(" {name}={:#x}", self.constants[&term]));
        let name = name.clone() + &values.collect::<String>();
        let [inputs, outputs] = [VariableKind::Input, VariableKind::Result].map(|kind| {
            let of_side = |side| self.indices(kind).map(|index| self.register(side, index)).collect::<Vec<_>>();
            SIDES.map(of_side).concat()
        });
        // The replacement may read what the pattern's earlier steps wrote.
        let before = instance.pattern.iter().map(|step| self.statement(SIDES[0], step));
        let after = instance.pattern[..instance.pattern.len() - 1].iter().chain(&instance.replacement);
        let body = before.chain(after.map(|step| self.statement(SIDES[1], step))).collect();
        Case::new(name, (inputs, outputs), body, move |scale| self.trial(scale.rows))
    }

    fn statement(&self, side: &str, step: &Step) -> String {
        let (mut code, mut operands) = (String::new(), BTreeMap::<_, (Place, Vec<String>)>::new());
        for (index, slot) in step.destinations.iter().chain(&step.sources).enumerate() {
            let text = match (self.constants().of(slot), slot.variable()) {
                (Some(bits), _) if slot.role.takes == Takes::Constant => bits.to_string(),
                (Some(bits), _) => {
                    let name = register(slot.width, format_args!("constant{index}"));
                    code += &ptx::set(&name, bits);
                    name
                }
                (None, Some(id)) => self.register(side, id.index()),
                (None, None) => "_".into(),
            };
            operands.entry(slot.position).or_insert((slot.place, Vec::new())).1.push(text);
        }
        let spell = |(place, parts): (Place, Vec<String>)| match place {
            Place::Vector => format!("{{{}}}", parts.join(", ")),
            _ => parts.join("|"),
        };
        format!("{code}{} {};\n", step.form.mnemonic, operands.into_values().map(spell).collect::<Vec<_>>().join(", "))
    }

    /// One column for each input, unless the search finds no operands.
    fn operands(&self, rows: usize) -> Option<Vec<Column>> {
        let lanes = |index: usize| self.subject.lanes(&self.subject.instance.variables[index].name).unwrap();
        let inputs: Vec<_> = self.indices(VariableKind::Input).map(lanes).collect();
        let claim = self.subject.obligation.claim.with_values(&self.constants);
        let (mut columns, mut is_found) = (vec![Column::new(); inputs.len()], false);
        claim.terms.sample(&claim.assumptions, &inputs.concat(), SEARCH_ROUNDS, |batch, sample| {
            for (column, lanes) in iter::zip(&mut columns, &inputs) {
                column.extend(lanes.iter().map(|&term| batch.values(term)[sample]));
            }
            is_found = true;
            columns.iter().all(|column| column.len() >= rows).then_some(())
        });
        is_found.then(|| columns.iter().map(|column| column.iter().copied().cycle().take(rows).collect()).collect())
    }

    fn trial(&self, rows: usize) -> Trial {
        let Some(operands) = self.operands(rows) else {
            let zeros = vec![vec![0; rows]; SIDES.len() * self.indices(VariableKind::Input).count()];
            return Trial::new(zeros, |_, _| Verdict::NotRun(NO_OPERANDS.into()));
        };
        let (subject, demanded) = (self.subject.clone(), self.constants().demanded());
        let widths: Vec<_> =
            self.indices(VariableKind::Result).map(|at| subject.instance.variables[at].width).collect();
        Trial::new([operands.clone(), operands].concat(), move |inputs, outputs| {
            let (before, after) = outputs.split_at(widths.len());
            let is_wrong = |&row: &usize| {
                iter::zip(before, after).zip(&widths).any(|((before, after), &width)| {
                    let (before, after) = (before[row], after[row]);
                    !subject.look_alike([before, before ^ (before ^ after) & demanded], width)
                })
            };
            Verdict::of_rows((0..rows).filter(is_wrong), |row| {
                let [inputs, before, after] =
                    [&inputs[..inputs.len() / 2], before, after].map(|part| show_row(part, row));
                format!("on {inputs} the pattern gives {before}, and the replacement {after}")
            })
        })
    }
}
