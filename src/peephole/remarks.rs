//! Says why a rule does not fire at an instruction. It asks the engine's own matcher and hazards, so it cannot drift.

use super::apply::Hazard;
use super::catalog::Catalog;
use super::condition_env::ConditionEnv;
use super::context::{Context, Input};
use super::dump::{facts_of, number};
use super::features::Features;
use super::matcher::{Matcher, Miss, Observer, Scratch};
use crate::analysis::Abstract;
use crate::edit::RuleId;
use crate::ir::{Definition, InstructionId, OperandKind, ValueId};
use crate::isa::{Form, Platform};
use crate::rules::{Argument, Environment, Expression, Instance, Query, Slot, Step, VariableId, VariableKind};

/// How many instances that got equally far are shown.
const MOST_SHOWN: usize = 4;

/// How far an attempt got: the steps that it matched, and how much of the next step or of the conditions.
type Progress = (usize, usize);

/// Keeps the miss that came closest to a match.
#[derive(Default)]
struct Closest(Option<(Progress, usize, Miss, Vec<Input>)>);

impl Observer for Closest {
    fn note(&mut self, matched: usize, step: usize, miss: Miss, bindings: &[Input]) {
        let within = match miss {
            Miss::Results | Miss::Producer(_) | Miss::Sibling => 0,
            Miss::Form(_) => 1,
            Miss::Source(index, _) | Miss::Condition(index) => 2 + index,
            Miss::PartialWarp | Miss::Divergence => usize::MAX,
        };
        if self.0.as_ref().is_none_or(|(best, ..)| *best < (matched, within)) {
            self.0 = Some(((matched, within), step, miss, bindings.to_vec()));
        }
    }
}

/// The reasons, a line each, for a function at its fixed point.
pub fn why_not(context: &mut Context, catalog: &Catalog, id: RuleId, root: InstructionId) -> Vec<String> {
    if !context.seek(root) {
        return vec!["it never runs".into()];
    }
    let (rule, form) = (catalog.rule(id), context.graph[root].form);
    let instances = (0..rule.instance_count()).map(|index| rule.instance(index).expect("loading parsed it"));
    let (fitting, others): (Vec<_>, Vec<_>) = instances.partition(|one| one.root().form.shape == form.shape);
    if fitting.is_empty() && !rule.is_pass() {
        let mut roots: Vec<_> = others.iter().map(|one| format!("`{}`", one.root().form.mnemonic)).collect();
        roots.sort_unstable();
        roots.dedup();
        return vec![format!("the pattern ends in {}, not in `{}`", roots.join(" or "), form.mnemonic)];
    }
    if let Some(cause) = closure(context, root) {
        return vec![format!("no rule may rewrite it: {cause}")];
    }
    if !context.contraction.may_rewrite(root) {
        return vec!["no rule may rewrite it: it decides which float instructions ptxas fuses or folds".into()];
    }
    if rule.is_pass() {
        return vec!["the rule is a pass in Rust, which gives no reasons".into()];
    }
    if rule.is_tidying() && !context.is_near_new(root) {
        return vec!["the rule only tidies, and no rule made this instruction or one that it reads".into()];
    }
    let attempts: Vec<_> = fitting.into_iter().map(|instance| attempt(context, instance, id, root)).collect();
    let best = attempts.iter().map(|(progress, _)| *progress).max();
    let closest = attempts.into_iter().filter(|(progress, _)| Some(*progress) == best);
    closest.take(MOST_SHOWN).flat_map(|(_, lines)| lines).collect()
}

/// Why no rule may look into an instruction, if that is so.
fn closure(context: &Context, id: InstructionId) -> Option<&'static str> {
    let view = context.graph.view(id);
    if view.sources.iter().chain(view.results).any(|&value| context.features.has(value, Features::LOCKED)) {
        Some("it takes part in a `mul` and `add` that ptxas may fuse")
    } else if view.instruction.is_irregular {
        Some("an operand has an offset, a selector or a constant of another type")
    } else {
        (!context.is_open(id)).then_some("an asynchronous or unknown instruction uses one of its registers")
    }
}

fn attempt(context: &Context, instance: Instance, rule: RuleId, root: InstructionId) -> (Progress, Vec<String>) {
    let texts = conjunct_texts(&instance);
    let (matcher, mut scratch, mut closest) = (Matcher::new(instance), Scratch::default(), Closest::default());
    let (instance, platform) = (&matcher.instance, context.graph.function.platform);
    let (progress, mut lines) = match (matcher.find(context, &mut scratch, root, &mut closest), closest.0) {
        (Ok(consumed), _) => {
            let rewrite = matcher.rewrite(context, &scratch, root, rule, &consumed);
            let cause = match context.hazard(&rewrite) {
                Some(hazard) => format!("it matches, but {}", describe_hazard(hazard, platform)),
                None if context.computed_constants(&rewrite).is_none() => {
                    "it matches, but a constant of its replacement has no value here".into()
                }
                None => "it matches".into(),
            };
            ((usize::MAX, 0), vec![cause])
        }
        (Err(_), Some((progress, step, miss, bindings))) if matcher.unavailable_form(context).is_none() => {
            let remark = Remark { context, instance, root, bindings: &bindings };
            (progress, remark.of_miss(&instance.pattern[step], miss, &texts))
        }
        (Err(_), _) => {
            let form = matcher.unavailable_form(context).expect("all other failures are observed");
            ((usize::MAX - 1, 0), vec![describe_hazard(Hazard::Target(form), platform)])
        }
    };
    if !instance.label.is_empty() {
        lines[0] = format!("with {}, {}", instance.label, lines[0]);
    }
    (progress, lines)
}

fn describe_hazard(hazard: Hazard, platform @ Platform { version, target }: Platform) -> String {
    match hazard {
        Hazard::Target(form) if form.is_available(platform) => format!("the floats of {target} are not IEEE 754's"),
        Hazard::Target(Form { mnemonic, needs, .. }) => {
            format!("its `{mnemonic}` needs {needs}, and the module has PTX {version} and {target}")
        }
        Hazard::Contraction(form) => format!("its `{}` could change which `mul` and `add` ptxas fuses", form.mnemonic),
        Hazard::RevealsConstant => "ptxas would learn more of a value that decides what it fuses or folds".into(),
        Hazard::ByteRegister => "it needs a register of 8 bits".into(),
    }
}

/// The text of each part that `&&` joins. Where a `let` or parentheses hide some, each has its whole condition's.
fn conjunct_texts(instance: &Instance) -> Vec<String> {
    let texts = |(condition, text): (&Expression, &String)| {
        let (count, parts) = (condition.clone().conjuncts().len(), text.split("&&").collect::<Vec<_>>());
        let is_plain =
            parts.len() == count && parts.iter().all(|it| it.matches('(').count() == it.matches(')').count());
        let parts = if is_plain { parts } else { vec![text.as_str(); count] };
        parts.into_iter().map(|part| part.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    instance.conditions.iter().zip(&instance.condition_texts).flat_map(texts).collect()
}

/// Words a miss.
struct Remark<'r, 'a, 't> {
    context: &'r Context<'a, 't>,
    instance: &'r Instance,
    root: InstructionId,
    bindings: &'r [Input],
}

impl Remark<'_, '_, '_> {
    fn of_miss(&self, step: &Step, miss: Miss, conditions: &[String]) -> Vec<String> {
        let operands: Vec<_> = step.destinations.iter().chain(&step.sources).map(|slot| self.slot(slot)).collect();
        let text = format!("`{} {}`", step.form.mnemonic, operands.join(", "));
        vec![match miss {
            Miss::Results => format!("{text} has other results"),
            Miss::Producer(id) => format!("{text} is not found: {}", self.lack_of_producer(id)),
            Miss::Sibling => format!("{text} is not found among the instructions that read its first source"),
            Miss::Form(id) => format!("{text} does not match `{}`", self.context.graph.function.describe(id)),
            Miss::Source(index, input) => {
                format!("in {text}, {} does not match {}", self.slot(&step.sources[index]), self.input(&input))
            }
            Miss::PartialWarp => format!("{text} must have the mask -1, and be in the block of an unguarded root"),
            Miss::Divergence => "it matches, but not all lanes of the warp are known to run it together".into(),
            Miss::Condition(index) => {
                let heading = format!("`{}` is not known to hold", conditions[index]);
                return [vec![heading], self.inputs_of(&self.instance.conditions[index])].concat();
            }
        }]
    }

    fn lack_of_producer(&self, id: VariableId) -> String {
        let (graph, input) = (&self.context.graph, &self.bindings[id.index()]);
        let cause = match graph.chains[graph.origin(input.value)].definition {
            Definition::Instruction(producer) => closure(self.context, producer).unwrap_or_else(|| {
                let has_run = self.context.has_run(producer, self.root);
                if has_run { "it is another result of its instruction" } else { "it is written under another guard" }
            }),
            Definition::Merge(_) => "it has several definitions",
            Definition::Entry | Definition::Untraced => "no instruction is known to write it",
        };
        format!("{} is {}, and {cause}", self.name(id), self.input(input))
    }

    /// A line for each variable of the pattern, and for each number that the condition asks for.
    fn inputs_of(&self, condition: &Expression) -> Vec<String> {
        let is_bound = |id: &VariableId| {
            !matches!(self.instance.variables[id.index()].kind, VariableKind::Result | VariableKind::Temporary)
        };
        let ids = (0..self.instance.variables.len()).map(|index| VariableId(index as u8)).filter(is_bound);
        let mut lines: Vec<_> =
            ids.map(|id| format!("  {} is {}", self.name(id), self.input(&self.bindings[id.index()]))).collect();
        condition.walk(&mut |part| {
            let &Expression::Query(query) = part else { return };
            let answer = ConditionEnv::new(self.context, self.root, self.bindings).query(&mut Abstract, query).ones;
            let line = match query {
                Query::Sm => format!("  sm is {answer}"),
                Query::Uses(id) => format!("  uses({}) is {answer}", self.name(id)),
                Query::Demanded => format!("  demanded is {answer:#x}"),
                _ => return,
            };
            if !lines.contains(&line) {
                lines.push(line);
            }
        });
        lines
    }

    fn name(&self, id: VariableId) -> &str {
        &self.instance.variables[id.index()].name
    }

    fn slot(&self, slot: &Slot) -> String {
        match slot.argument {
            Argument::Variable(id) => self.name(id).into(),
            Argument::Literal(bits) => number(bits),
            _ => "_".into(),
        }
    }

    /// An operand, with its facts in parentheses.
    fn input(&self, &Input { ref operand, value, reader }: &Input) -> String {
        if operand.kind == OperandKind::Constant {
            return number(operand.bits);
        }
        let name = self.context.graph.function.name_of(reader, operand);
        let facts = if value == ValueId::NONE { Vec::new() } else { facts_of(self.context, operand, value) };
        format!("{name} ({})", if facts.is_empty() { "any value".into() } else { facts.join(", ") })
    }
}
