//! A rule as it stands in its file.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::outline::{Fault, RuleOutline};
use super::template::Template;
use super::{Expression, Instance, Query};
use crate::error::Position;
use crate::{Error, ErrorKind};

/// A rule file's name and text.
#[derive(Debug)]
pub(super) struct RuleText {
    pub name: Cow<'static, str>,
    pub text: Cow<'static, str>,
}

impl RuleText {
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> Error {
        Error {
            file: Some(self.name.to_string()),
            ..Error::new(ErrorKind::Rules, cause).at(self.text.as_bytes(), offset)
        }
    }
}

/// A named rewrite: a pattern with its replacement, or a pass in Rust.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) source: Arc<RuleText>,
    pub(super) name: Cow<'static, str>,
    pub(super) outline: RuleOutline,
    pub(super) is_built_in: bool,
    /// Whether sampling finds that it changes a NaN's bits, so that it needs the condition `nan_only_stored`.
    pub(super) changes_nans: OnceLock<bool>,
}

/// Statements that a rule rewrites. A register's name gives its type: `%p`, `%h`, `%r` and `%rd` are predicates and
/// 16, 32 and 64 bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    pub target: String,
    pub before: String,
    pub after: String,
}

impl Rule {
    /// `group/name`
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// Whether a name from a list such as `--select` stands for this rule.
    pub fn is_named_by(&self, name: &str) -> bool {
        ["all", self.group(), self.name()].contains(&name)
    }

    /// The `///` comment. Its first line is a summary.
    pub fn description(&self) -> String {
        let lines = self.source.text[self.outline.comment.clone()].lines();
        lines.filter_map(|line| Some(line.trim().strip_prefix("///")?.trim())).collect::<Vec<_>>().join("\n")
    }

    /// Whether it may change a result, and so needs `--allow-approx`.
    pub fn is_approximate(&self) -> bool {
        self.outline.kind.is_approximate
    }

    /// Whether it loses too often to run without the check of `--tune`.
    pub fn is_speculative(&self) -> bool {
        self.outline.kind.is_speculative
    }

    /// Whether it rewrites only what other rules emit. ptxas would do as much, but later rules and readers gain.
    pub fn is_tidying(&self) -> bool {
        self.outline.kind.is_tidying
    }

    /// Whether it is written in Rust, and so has no instances.
    pub fn is_pass(&self) -> bool {
        self.outline.kind.is_pass
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// The rule's text.
    pub fn source(&self) -> &str {
        &self.source.text[self.outline.text.clone()]
    }

    pub fn example(&self) -> Option<Example> {
        let (target, body) = self.outline.example.clone()?;
        let (before, after) = self.source.text[body].split_once("=>")?;
        let tidy =
            |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let target = Some(self.source.text[target].trim()).filter(|name| !name.is_empty()).unwrap_or("sm_90");
        Some(Example { target: target.into(), before: tidy(before), after: tidy(after) })
    }

    /// One for each combination of `for` values.
    pub fn instance_count(&self) -> usize {
        self.template().instance_count()
    }

    #[doc(hidden)]
    pub fn instance(&self, index: usize) -> Result<Instance, Error> {
        let mut instance = self.written_instance(index)?;
        if *self.changes_nans.get_or_init(|| self.sample_nans().is_some()) {
            instance.conditions.push(Expression::Query(Query::NanOnlyStored));
            instance.condition_texts.push("nan_only_stored".into());
        }
        Ok(instance)
    }

    /// The instance with only the conditions that its file gives it.
    pub(super) fn written_instance(&self, index: usize) -> Result<Instance, Error> {
        self.instance_of(&self.template(), index)
    }

    fn template(&self) -> Template<'_> {
        self.outline.template(&self.source.text)
    }

    fn instance_of(&self, template: &Template, index: usize) -> Result<Instance, Error> {
        let choice = template.choice(index);
        let body = template.expand(&choice);
        Instance::parse(&body, &choice, self.outline.kind).map_err(|Fault { at, cause }| {
            // Substitution keeps lines, and moves columns only a little.
            let inner = Position::of(body.as_bytes(), at.as_ptr() as usize - body.as_ptr() as usize);
            let mut error = self.source.error(self.outline.body.start, format!("in rule {}: {cause}", self.name));
            error.position = error.position.map(|start| Position {
                line: start.line + inner.line - 1,
                column: inner.column + if inner.line == 1 { start.column - 1 } else { 0 },
            });
            error
        })
    }

    /// With only the conditions that the file gives them.
    #[doc(hidden)]
    pub fn instances(&self) -> impl Iterator<Item = Result<Instance, Error>> + '_ {
        let template = self.template();
        (0..template.instance_count()).map(move |index| self.instance_of(&template, index))
    }

    /// An error at the rule's first line.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.source.error(self.outline.text.start, cause)
    }
}
