//! The enabled rules, indexed by the shape of their root. Each level of the index is built when it is first needed.

use std::rc::Rc;
use std::sync::OnceLock;

use super::matcher::Matcher;
use super::passes::{self, Pass};
use crate::edit::RuleId;
use crate::isa::{Form, Opcode, Platform};
use crate::rules::{Rule, Shape};

pub struct Catalog {
    rules: Vec<Rule>,
    is_enabled: Vec<bool>,
    built_in_count: usize,
    pub(super) retype: Option<RuleId>,
    by_opcode: Vec<OpcodeRules>,
}

#[derive(Default)]
struct OpcodeRules {
    rules: Vec<RuleId>,
    candidates: OnceLock<Vec<Candidate>>,
}

/// One instance of a rule, or a pass.
pub struct Candidate {
    pub rule: RuleId,
    pub is_tidying: bool,
    /// The [`Shape::bit`] of an instruction that must feed the root, or 0.
    pub feeder: u64,
    pub action: Action,
}

pub enum Action {
    Match { root: Shape, instance: usize, matcher: OnceLock<Box<Matcher>> },
    Pass(&'static Pass),
}

impl Catalog {
    /// `rules` are the built-in ones and then the user's, which take precedence.
    pub fn new(rules: Vec<Rule>, built_in_count: usize, is_enabled: Vec<bool>) -> Self {
        let mut by_opcode: Vec<OpcodeRules> = Opcode::ALL.iter().map(|_| OpcodeRules::default()).collect();
        let mut retype = None;
        for index in (built_in_count..rules.len()).chain(0..built_in_count).filter(|&index| is_enabled[index]) {
            let (id, rule) = (RuleId(index as u16), &rules[index]);
            let mut file_under = |opcode: Opcode| {
                let rules = &mut by_opcode[opcode as usize].rules;
                rules.extend((rules.last() != Some(&id)).then_some(id));
            };
            if rule.name() == passes::RETYPE {
                retype = Some(id);
            } else if rule.is_pass() {
                passes::named(rule.name()).opcodes.iter().copied().for_each(file_under);
            } else if index < built_in_count {
                rule.opcodes_of(rule.root_mnemonics().0).into_iter().filter_map(Opcode::parse).for_each(file_under);
            } else {
                rule.instances().flatten().for_each(|instance| file_under(instance.root().form.opcode));
            }
        }
        Self { rules, is_enabled, built_in_count, retype, by_opcode }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[usize::from(id.0)]
    }

    pub fn is_enabled(&self, id: RuleId) -> bool {
        self.is_enabled[usize::from(id.0)]
    }

    fn candidates(&self, opcode: Opcode) -> &[Candidate] {
        let OpcodeRules { rules, candidates } = &self.by_opcode[opcode as usize];
        candidates.get_or_init(|| {
            let mut candidates = Vec::new();
            rules.iter().for_each(|&rule| self.add_candidates(rule, opcode, &mut candidates));
            candidates
        })
    }

    fn add_candidates(&self, id: RuleId, opcode: Opcode, candidates: &mut Vec<Candidate>) {
        let rule = self.rule(id);
        let candidate = |feeder, action| Candidate { rule: id, is_tidying: rule.is_tidying(), feeder, action };
        if rule.is_pass() {
            return candidates.push(candidate(0, Action::Pass(passes::named(rule.name()))));
        }
        let mnemonics = (usize::from(id.0) < self.built_in_count).then(|| rule.root_mnemonics());
        for instance in 0..rule.instance_count() {
            let root = match mnemonics {
                Some((root, _)) => rule.shape_in(root, instance),
                None => Shape::of(rule.instance(instance).expect("loading parsed it").root().form).0,
            };
            if root.opcode == opcode {
                let feeder =
                    mnemonics.and_then(|(_, feeder)| feeder).map_or(0, |feeder| rule.shape_in(feeder, instance).bit());
                candidates.push(candidate(feeder, Action::Match { root, instance, matcher: OnceLock::new() }));
            }
        }
    }

    pub(super) fn matcher<'c>(&self, rule: RuleId, instance: usize, cell: &'c OnceLock<Box<Matcher>>) -> &'c Matcher {
        cell.get_or_init(|| {
            Box::new(Matcher::new(self.rule(rule).instance(instance).expect("the tests parse every built-in rule")))
        })
    }
}

/// What the engine needs to know of a form.
pub struct FormEntry<'c> {
    pub shape: Shape,
    pub is_swapped: bool,
    pub bit: u64,
    pub has_rules: bool,
    pub candidates: Rc<[&'c Candidate]>,
}

/// One function's table of the forms that it has met.
pub struct Forms<'c> {
    pub catalog: &'c Catalog,
    pub platform: Platform,
    entries: Vec<Option<Box<FormEntry<'c>>>>,
}

impl<'c> Forms<'c> {
    pub fn new(catalog: &'c Catalog, platform: Platform) -> Self {
        Self { catalog, platform, entries: Vec::new() }
    }

    #[inline]
    pub fn get(&mut self, form: &Form) -> &FormEntry<'c> {
        let (index, catalog) = (form.id as usize, self.catalog);
        if index >= self.entries.len() {
            self.entries.resize_with(index + 64, || None);
        }
        self.entries[index].get_or_insert_with(|| entry(catalog, form))
    }
}

#[cold]
fn entry<'c>(catalog: &'c Catalog, form: &Form) -> Box<FormEntry<'c>> {
    let (shape, is_swapped) = Shape::of(form);
    let applies = |candidate: &&Candidate| match &candidate.action {
        Action::Match { root, .. } => *root == shape,
        Action::Pass(pass) => (pass.accepts)(form),
    };
    let candidates: Rc<[_]> = catalog.candidates(form.opcode).iter().filter(applies).collect();
    let has_rules = candidates.iter().any(|candidate| !candidate.is_tidying);
    Box::new(FormEntry { shape, is_swapped, bit: shape.bit(), has_rules, candidates })
}
