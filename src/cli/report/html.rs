//! The HTML report: a fixed page (in `page/`) and the data that its script shows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;

use super::lines::count_lines;
use super::locator::SourcePosition;
use super::summary::Document;
use super::view::{FunctionView, ModuleView};
use super::{changes, copies};
use crate::Rule;
use crate::edit::{Edit, RuleId};

const CONTEXT_LINES: usize = 1;
/// Neighbouring changes by the same rules are shown as one, up to this many lines. The page folds only longer ones.
const MOST_JOINED_LINES: usize = 20;

/// The parts share one scope, and each uses only those before it.
const SCRIPT: [&str; 11] = [
    include_str!("page/text.js"),
    include_str!("page/data.js"),
    include_str!("page/address.js"),
    include_str!("page/code.js"),
    include_str!("page/changes.js"),
    include_str!("page/card.js"),
    include_str!("page/list.js"),
    include_str!("page/summary.js"),
    include_str!("page/chart.js"),
    include_str!("page/rules.js"),
    include_str!("page/main.js"),
];

/// All that the page reads at once.
#[derive(Serialize)]
pub(super) struct Index<'a> {
    #[serde(flatten)]
    pub document: Document<'a>,
    pub is_comparison: bool,
}

/// What the page needs of a function before its changes are read.
#[derive(Serialize)]
struct Details<'a> {
    rules: BTreeSet<&'a str>,
    rewrites: usize,
    is_changed: bool,
    copies: Vec<GuardedCopy<'a>>,
}

#[derive(Serialize)]
struct GuardedCopy<'a> {
    facts: &'a str,
    rules: BTreeSet<&'a str>,
}

/// Whole lines, with those around them that no other change shows.
#[derive(Serialize)]
struct Change<'a> {
    line: usize,
    above: Cow<'a, str>,
    before: Cow<'a, str>,
    after: String,
    below: Cow<'a, str>,
    rules: BTreeSet<&'a str>,
    source: Option<SourcePosition<'a>>,
    /// If it leads from the general code to a guarded copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    copy: Option<InCopy<'a>>,
}

#[derive(Serialize)]
struct InCopy<'a> {
    /// From 1.
    number: usize,
    follows_gap: bool,
    /// The lines around the change, with the copy's own names.
    above: &'a str,
    below: &'a str,
}

/// A module's entry in the page's index, and its changes by function, which the page reads when it needs them.
pub(super) fn file(module: &ModuleView, rules: &[Rule]) -> (Box<RawValue>, String) {
    let index = module.to_json(|function| {
        let copies = function
            .copies
            .iter()
            .map(|copy| GuardedCopy { facts: copy.facts, rules: names(copy.edit.rules(), rules) });
        Some(Details {
            rules: names(function.edits.iter().flat_map(Edit::rules), rules),
            rewrites: function.edits.iter().map(|edit| edit.fired.len()).sum(),
            is_changed: !function.edits.is_empty(),
            copies: copies.collect(),
        })
    });
    let changes = module.functions.iter().map(|function| {
        general_changes(module, function, rules).into_iter().chain(changes_in_copies(module, function)).collect()
    });
    (index, script_text(&changes.collect::<Vec<Vec<_>>>()))
}

fn names(ids: impl Iterator<Item = RuleId>, rules: &[Rule]) -> BTreeSet<&str> {
    ids.map(|rule| rules[usize::from(rule.0)].name()).collect()
}

fn general_changes<'a>(module: &'a ModuleView, function: &FunctionView, rules: &'a [Rule]) -> Vec<Change<'a>> {
    let ModuleView { source, locator, .. } = module;
    let edits = function.edits.iter().filter(|edit| copies::facts(edit).is_none());
    let mut rest = changes::changes(source, edits).peekable();
    let (mut changes, mut shown) = (Vec::new(), 0);
    while let Some(changes::Change { mut old, mut new, rules: ids }) = rest.next() {
        let rule_names = names(ids.into_iter(), rules);
        let position = locator.source(function.body_start, old.end);
        while let Some(next) = rest.next_if(|next| {
            next.old.start == old.end
                && count_lines(&source[old.start..next.old.end]) <= MOST_JOINED_LINES
                && count_lines(&new) + count_lines(&next.new) <= MOST_JOINED_LINES
                && names(next.rules.iter().copied(), rules) == rule_names
        }) {
            old.end = next.old.end;
            new.extend(next.new);
        }
        let line = locator.line(old.start);
        let top = locator.start_of(line.saturating_sub(CONTEXT_LINES)).max(shown);
        let next = rest.peek().map_or(source.len(), |next| next.old.start);
        shown = locator.start_of(locator.line(old.end) + CONTEXT_LINES).min(next);
        changes.push(Change {
            line,
            above: String::from_utf8_lossy(&source[top..old.start]),
            before: String::from_utf8_lossy(&source[old.clone()]),
            after: String::from_utf8_lossy(&new).into_owned(),
            below: String::from_utf8_lossy(&source[old.end..shown]),
            rules: rule_names,
            source: position,
            copy: None,
        });
    }
    changes
}

fn changes_in_copies<'a>(module: &'a ModuleView, function: &'a FunctionView) -> impl Iterator<Item = Change<'a>> {
    (1..).zip(&function.copies).flat_map(move |(number, copy)| {
        copy.differences.iter().map(move |copies::Difference { offset, follows_gap, above, changed, below }| Change {
            line: module.locator.line(*offset),
            above: Cow::from(&above.general),
            before: Cow::from(&changed.general),
            after: changed.copy.clone(),
            below: Cow::from(&below.general),
            rules: BTreeSet::new(),
            source: module.locator.source(function.body_start, *offset),
            copy: Some(InCopy { number, follows_gap: *follows_gap, above: &above.copy, below: &below.copy }),
        })
    })
}

/// JSON that cannot end the `<script>` that holds it, or open a comment there. In JSON, only strings hold a `<`.
fn script_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings").replace('<', "\\u003c")
}

pub(super) fn write(out: &mut dyn Write, index: &Index, changes: &[String]) -> io::Result<()> {
    let style = concat!("<style>\n", include_str!("page/page.css"), "</style>\n</head>");
    out.write_all(include_str!("page/page.html").replace("</head>", style).as_bytes())?;
    for (file, changes) in changes.iter().enumerate() {
        writeln!(out, r#"<script type="application/json" id="changes-{file}">{changes}</script>"#)?;
    }
    writeln!(out, r#"<script type="application/json" id="report">{}</script>"#, script_text(index))?;
    writeln!(out, "<script>\n\"use strict\";\n{}</script>\n</body>\n</html>", SCRIPT.join("\n"))
}
