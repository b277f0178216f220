//! The enabled rules, by the form of their root. A form's entry is made when the form is first met.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::gates::Gates;
use super::matcher::Matcher;
use super::passes::{self, Pass, moves_bits};
use super::signs::Signs;
use crate::edit::RuleId;
use crate::isa::{ByForm, Form};
use crate::rules::{Rule, Sketch, built_in_sketches};

pub struct Catalog {
    /// Tells it from every other catalog of the process.
    pub(super) serial: usize,
    rules: Vec<Rule>,
    is_enabled: Vec<bool>,
    built_in_count: usize,
    pub(super) retype: Option<RuleId>,
    passes: Vec<(RuleId, &'static Pass)>,
    /// Those of the user's rules, sorted by root.
    sketches: Vec<Sketch>,
    entries: ByForm<FormEntry>,
}

/// What the engine needs to know of a form.
pub struct FormEntry {
    /// What its results show to the instructions that read them.
    pub signs: Signs,
    pub moves_bits: bool,
    pub has_rules: bool,
    /// What may rewrite it, in order of precedence.
    pub candidates: Vec<Candidate>,
    pub gates: Gates,
}

/// One instance of a rule, or a pass.
pub struct Candidate {
    pub rule: RuleId,
    /// What must hold around the root.
    pub needs: Signs,
    /// What must feed the instructions that feed it.
    pub needs_behind: Signs,
    pub action: Action,
}

pub enum Action {
    Match { instance: usize, matcher: OnceLock<Box<Matcher>> },
    Pass(&'static Pass),
}

impl Catalog {
    /// `rules` are the built-in ones and then the user's, which take precedence.
    pub fn new(rules: Vec<Rule>, built_in_count: usize, is_enabled: Vec<bool>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (mut retype, mut passes, mut sketches) = (None, Vec::new(), Vec::new());
        for (index, rule) in rules.iter().enumerate().filter(|&(index, _)| is_enabled[index]) {
            if index >= built_in_count {
                sketches.extend(rule.sketches(index));
            } else if rule.name() == passes::RETYPE {
                retype = Some(RuleId(index as u16));
            } else if rule.is_pass() {
                passes.push((RuleId(index as u16), passes::named(rule.name())));
            }
        }
        sketches.sort_by_key(|sketch| sketch.root);
        let serial = COUNT.fetch_add(1, Ordering::Relaxed);
        Self { serial, rules, is_enabled, built_in_count, retype, passes, sketches, entries: ByForm::default() }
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

    pub(super) fn matcher<'c>(&self, rule: RuleId, instance: usize, cell: &'c OnceLock<Box<Matcher>>) -> &'c Matcher {
        cell.get_or_init(|| {
            Box::new(Matcher::new(self.rule(rule).instance(instance).expect("loading or the tests parsed it")))
        })
    }

    #[inline(always)]
    pub(super) fn get(&self, form: &Form) -> &FormEntry {
        self.entries.get_or_init(form, || self.entry(form))
    }

    #[cold]
    fn entry(&self, form: &Form) -> FormEntry {
        let sketches = [&self.sketches, built_in_sketches()].into_iter().flat_map(|sketches| {
            let first = sketches.partition_point(|sketch| sketch.root < form.shape);
            sketches[first..].iter().take_while(|sketch| sketch.root == form.shape)
        });
        let matches = sketches.filter(|sketch| self.is_enabled(RuleId(sketch.rule))).map(|sketch| Candidate {
            rule: RuleId(sketch.rule),
            needs: Signs::fed_by(sketch.feeders)
                | Signs::CONSTANT_SOURCE.only_if(sketch.reads_constant)
                | Signs::NEW.only_if(self.rule(RuleId(sketch.rule)).is_tidying()),
            needs_behind: Signs::fed_by(sketch.behind),
            action: Action::Match { instance: sketch.instance.into(), matcher: OnceLock::new() },
        });
        let passes = self.passes.iter().filter(|(_, pass)| pass.opcodes.contains(&form.opcode));
        let passes = passes.filter_map(|&(rule, pass)| {
            Some(Candidate {
                rule,
                needs: (pass.accepts)(form)?,
                needs_behind: Signs::NONE,
                action: Action::Pass(pass),
            })
        });
        let mut candidates: Vec<_> = matches.chain(passes).collect();
        candidates.sort_by_key(|candidate| (usize::from(candidate.rule.0) < self.built_in_count, candidate.rule));

        FormEntry {
            signs: Signs::fed_by(form.shape.into()),
            moves_bits: moves_bits(form),
            has_rules: candidates.iter().any(|candidate| !candidate.needs.include(Signs::NEW)),
            gates: Gates::new(candidates.iter().map(|candidate| candidate.needs)),
            candidates,
        }
    }
}
