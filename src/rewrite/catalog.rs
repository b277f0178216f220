//! The enabled rules, indexed by the shape of their root. Each level of the index is built when it is first needed.

use std::cell::LazyCell;
use std::sync::OnceLock;

use super::matcher::Matcher;
use super::passes::{self, Pass, moves_bits};
use super::signs::Signs;
use crate::edit::RuleId;
use crate::isa::{Form, Opcode};
use crate::rules::{Rule, Shape};

pub struct Catalog {
    rules: Vec<Rule>,
    is_enabled: Vec<bool>,
    built_in_count: usize,
    pub(super) retype: Option<RuleId>,
    by_opcode: Vec<OpcodeRules>,
    /// By [`Form::id`], in tables that double in size.
    by_form: [OnceLock<Box<[OnceLock<FormEntry>]>>; 32],
}

#[derive(Default)]
struct OpcodeRules {
    rules: Vec<RuleId>,
    candidates: OnceLock<Vec<Candidate>>,
}

/// One instance of a rule, or a pass.
pub struct Candidate {
    pub rule: RuleId,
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
        Self { rules, is_enabled, built_in_count, retype, by_opcode, by_form: Default::default() }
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

    pub(super) fn candidates(&self, opcode: Opcode) -> &[Candidate] {
        let OpcodeRules { rules, candidates } = &self.by_opcode[opcode as usize];
        candidates.get_or_init(|| {
            let mut candidates = Vec::new();
            rules.iter().for_each(|&rule| self.add_candidates(rule, opcode, &mut candidates));
            candidates
        })
    }

    fn add_candidates(&self, id: RuleId, opcode: Opcode, candidates: &mut Vec<Candidate>) {
        let rule = self.rule(id);
        if rule.is_pass() {
            return candidates.push(Candidate { rule: id, action: Action::Pass(passes::named(rule.name())) });
        }
        let mnemonic = self.is_built_in(id).then(|| rule.root_mnemonics().0);
        let mut previous = None;
        for instance in 0..rule.instance_count() {
            let root = match mnemonic {
                Some(mnemonic) => {
                    previous.filter(|_| !mnemonic.contains('$')).unwrap_or_else(|| rule.shape_in(mnemonic, instance))
                }
                None => Shape::of(rule.instance(instance).expect("loading parsed it").root().form).0,
            };
            previous = Some(root);
            if root.opcode == opcode {
                candidates
                    .push(Candidate { rule: id, action: Action::Match { root, instance, matcher: OnceLock::new() } });
            }
        }
    }

    fn is_built_in(&self, id: RuleId) -> bool {
        usize::from(id.0) < self.built_in_count
    }

    pub(super) fn matcher<'c>(&self, rule: RuleId, instance: usize, cell: &'c OnceLock<Box<Matcher>>) -> &'c Matcher {
        cell.get_or_init(|| {
            Box::new(Matcher::new(self.rule(rule).instance(instance).expect("the tests parse every built-in rule")))
        })
    }

    #[inline]
    pub(super) fn get(&self, form: &Form) -> &FormEntry {
        const FIRST_TABLE: u32 = 64;
        let place = form.id + FIRST_TABLE;
        let size = 1 << place.ilog2();
        let table = self.by_form[place.ilog2() as usize].get_or_init(|| (0..size).map(|_| OnceLock::new()).collect());
        table[(place - size) as usize].get_or_init(|| self.entry(form))
    }

    #[cold]
    fn entry(&self, form: &Form) -> FormEntry {
        let (shape, is_swapped) = Shape::of(form);
        let candidates = self.candidates(form.opcode);
        let mut entrants = Vec::new();
        let indexed: Vec<_> = candidates.iter().enumerate().collect();
        for instances in indexed.chunk_by(|(_, a), (_, b)| a.rule == b.rule) {
            let id = instances[0].1.rule;
            let rule = self.rule(id);
            // The feeder keeps most instances from ever being parsed.
            let feeder = LazyCell::new(|| self.is_built_in(id).then(|| rule.root_mnemonics().1).flatten());
            let fed = |instance| feeder.map_or(Signs::NONE, |feeder| Signs::fed_by(rule.shape_in(feeder, instance)));
            for &(index, candidate) in instances {
                let needs = match &candidate.action {
                    Action::Match { root, instance, .. } => (*root == shape).then(|| fed(*instance)),
                    Action::Pass(pass) => (pass.accepts)(form),
                };
                entrants.extend(needs.map(|needs| (needs | Signs::NEW.only_if(rule.is_tidying()), index)));
            }
        }
        let has_rules = entrants.iter().any(|(needs, _)| !needs.include(Signs::NEW));
        let signs = Signs::fed_by(shape) | Signs::MOVED_BITS.only_if(moves_bits(form));
        FormEntry { shape, is_swapped, signs, has_rules, entrants }
    }
}

/// What the engine needs to know of a form.
pub struct FormEntry {
    pub shape: Shape,
    pub is_swapped: bool,
    /// What its results show to the instructions that read them.
    pub signs: Signs,
    pub has_rules: bool,
    /// The rules that may have it as their root: what each needs, and its index among the opcode's candidates.
    pub entrants: Vec<(Signs, usize)>,
}
