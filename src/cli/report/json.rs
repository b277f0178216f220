//! A module in the JSON report. `docs/reports.md` gives the schema.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;

use super::copies;
use super::locator::SourcePosition;
use super::view::{FunctionView, ModuleView};
use crate::Rule;
use crate::edit::Edit;

#[derive(Serialize)]
struct Details<'a> {
    rewrites: Vec<Rewrite<'a>>,
    copies: Vec<GuardedCopy<'a>>,
}

#[derive(Serialize)]
struct GuardedCopy<'a> {
    facts: &'a str,
    differences: Vec<Difference<'a>>,
}

#[derive(Serialize)]
struct Difference<'a> {
    line: usize,
    general: &'a str,
    copy: &'a str,
    source: Option<SourcePosition<'a>>,
}

#[derive(Serialize)]
struct Rewrite<'a> {
    line: usize,
    rule: &'a str,
    /// The rules that went on to rewrite what `rule` made.
    further_rules: Vec<&'a str>,
    is_support: bool,
    before: Cow<'a, str>,
    after: &'a str,
    source: Option<SourcePosition<'a>>,
}

pub(super) fn file(module: &ModuleView, rules: &[Rule]) -> Box<RawValue> {
    module.to_json(|function| {
        (function.sass.is_some() || !function.edits.is_empty()).then(|| Details {
            rewrites: function.edits.iter().filter_map(|edit| rewrite(module, function, edit, rules)).collect(),
            copies: function.copies.iter().map(|copy| guarded_copy(module, function, copy)).collect(),
        })
    })
}

fn guarded_copy<'a>(
    ModuleView { locator, .. }: &'a ModuleView,
    function: &FunctionView,
    copy: &'a copies::GuardedCopy,
) -> GuardedCopy<'a> {
    let differences = copy.differences.iter().map(|one| Difference {
        line: locator.line(one.offset),
        general: one.changed.general.trim_ascii(),
        copy: one.changed.copy.trim_ascii(),
        source: locator.source(function.body_start, one.offset),
    });
    GuardedCopy { facts: copy.facts, differences: differences.collect() }
}

fn rewrite<'a>(
    module: &'a ModuleView,
    function: &FunctionView,
    edit: &'a Edit,
    rules: &'a [Rule],
) -> Option<Rewrite<'a>> {
    let mut names = edit.rules().map(|rule| rules[usize::from(rule.0)].name());
    let before = module.source[edit.range.clone()].trim_ascii_start();
    let start = edit.range.end - before.len();
    Some(Rewrite {
        line: module.locator.line(start),
        rule: names.next()?,
        further_rules: names.take(edit.fired.len().saturating_sub(1)).collect(),
        is_support: edit.fired.is_empty(),
        before: String::from_utf8_lossy(before.trim_ascii_end()),
        after: edit.text.trim_ascii(),
        source: module.locator.source(function.body_start, start),
    })
}
