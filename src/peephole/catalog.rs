//! The enabled rules, by the form of their root. A form's entry is made when the form is first met.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::context::Context;
use super::features::{Features, FormFeatures, LocalFeatures};
use super::matcher::Matcher;
use crate::Error;
use crate::edit::RuleId;
use crate::ir::InstructionId;
use crate::isa::{ByForm, Form, Opcode};
use crate::rules::{LoadedRules, Rule, built_in_summaries};

/// A rule in Rust that is tried at one instruction, as a pattern is.
pub struct RootPass {
    pub name: &'static str,
    pub opcodes: &'static [Opcode],
    /// The features that a root of a form needs, if that can be one.
    pub accepts: fn(&Form) -> Option<Features>,
    /// Returns whether it rewrote the root.
    pub run: fn(&mut Context, InstructionId, RuleId) -> bool,
}

/// What catalogs with different rules enabled have in common.
struct Rules {
    loaded: LoadedRules,
    passes: Vec<(RuleId, &'static RootPass)>,
    /// One for each instance of the user's rules and then of the built-in ones, made when it is first tried.
    matchers: Vec<OnceLock<Box<Matcher>>>,
    /// For each instance of the user's, its full trial, made when it first matches.
    trials: Vec<OnceLock<Result<(), Error>>>,
}

pub struct Catalog {
    /// Tells it from every other catalog of the process.
    pub(super) serial: usize,
    rules: Arc<Rules>,
    is_enabled: Vec<bool>,
    entries: ByForm<FormEntry>,
}

pub struct FormEntry {
    pub features: FormFeatures,
    /// What may rewrite the form, in order of precedence.
    pub candidates: Vec<Candidate>,
    /// All that any of them needs.
    pub relevant: LocalFeatures,
}

/// One instance of a rule, or a pass.
pub struct Candidate {
    pub rule: RuleId,
    pub needs: LocalFeatures,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Match { instance: usize, matcher: usize },
    Pass(&'static RootPass),
}

impl Catalog {
    pub fn new(loaded: LoadedRules, root_passes: &'static [RootPass], is_enabled: Vec<bool>) -> Self {
        let id = |pass: &RootPass| {
            loaded.rules.iter().position(|rule| rule.name() == pass.name).expect("each pass has a rule")
        };
        let passes = root_passes.iter().map(|pass| (RuleId(id(pass) as u16), pass)).collect();
        let matchers = (0..loaded.summaries.len() + built_in_summaries().len()).map(|_| OnceLock::new()).collect();
        let trials = vec![OnceLock::new(); loaded.summaries.len()];
        Self::of(Arc::new(Rules { loaded, passes, matchers, trials }), is_enabled)
    }

    fn of(rules: Arc<Rules>, is_enabled: Vec<bool>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self { serial: COUNT.fetch_add(1, Ordering::Relaxed), rules, is_enabled, entries: ByForm::default() }
    }

    /// The same rules with some more turned off. It shares all that has been parsed.
    #[cfg(feature = "cli")]
    pub fn without(&self, off: impl IntoIterator<Item = RuleId>) -> Self {
        let mut is_enabled = self.is_enabled.clone();
        off.into_iter().for_each(|id| is_enabled[usize::from(id.0)] = false);
        Self::of(self.rules.clone(), is_enabled)
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules.loaded.rules
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules.loaded.rules[usize::from(id.0)]
    }

    pub fn is_enabled(&self, id: RuleId) -> bool {
        self.is_enabled[usize::from(id.0)]
    }

    pub(super) fn matcher(&self, rule: RuleId, instance: usize, index: usize) -> &Matcher {
        self.rules.matchers[index].get_or_init(|| {
            Box::new(Matcher::new(self.rule(rule).instance(instance).expect("loading or the tests parsed it")))
        })
    }

    /// Fails if the instance is a user's, and sampling finds it false.
    pub(super) fn try_out(&self, rule: RuleId, instance: usize, index: usize) -> Result<(), Error> {
        let trial = self.rules.trials.get(index);
        trial.map_or(Ok(()), |trial| trial.get_or_init(|| self.rule(rule).try_out_instance(instance)).clone())
    }

    #[inline(always)]
    pub(super) fn get(&self, form: &Form) -> &FormEntry {
        self.entries.get_or_init(form, || self.entry(form))
    }

    #[cold]
    fn entry(&self, form: &Form) -> FormEntry {
        let Rules { loaded: LoadedRules { summaries, .. }, passes, .. } = &*self.rules;
        let summaries =
            [(&summaries[..], 0), (built_in_summaries(), summaries.len())].into_iter().flat_map(|(all, offset)| {
                let first = all.partition_point(|summary| summary.root < form.shape);
                all[first..].iter().take_while(|summary| summary.root == form.shape).zip(offset + first..)
            });
        let patterns = summaries.map(|(summary, matcher)| {
            let rule = RuleId(summary.rule);
            let near = Features::fed_by(summary.feeders)
                | Features::CONSTANT_SOURCE.only_if(summary.reads_constant)
                | Features::NEW.only_if(self.rule(rule).is_tidying());
            let needs = LocalFeatures { near, far: Features::fed_by(summary.behind) };
            Candidate { rule, needs, action: Action::Match { instance: summary.instance.into(), matcher } }
        });
        let passes =
            passes.iter().filter(|(_, pass)| pass.opcodes.contains(&form.opcode)).filter_map(|&(rule, pass)| {
                let needs = LocalFeatures { near: (pass.accepts)(form)?, far: Features::NONE };
                Some(Candidate { rule, needs, action: Action::Pass(pass) })
            });
        let mut candidates: Vec<_> = patterns.chain(passes).filter(|one| self.is_enabled(one.rule)).collect();
        candidates.sort_by_key(|candidate| (self.rule(candidate.rule).is_built_in(), candidate.rule));
        let relevant = candidates.iter().fold(LocalFeatures::default(), |all, Candidate { needs, .. }| LocalFeatures {
            near: all.near | needs.near,
            far: all.far | needs.far,
        });
        FormEntry { features: FormFeatures::new(form), candidates, relevant }
    }
}
