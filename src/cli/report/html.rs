//! The HTML report: a fixed page (in `page/`) and the data that its script shows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;

use super::changes;
use super::locator::SourcePosition;
use super::summary::Document;
use super::view::{FunctionView, ModuleView};
use crate::Rule;
use crate::edit::{Edit, RuleId};

const CONTEXT_LINES: usize = 1;

/// What the filters need of a function before its changes are read.
#[derive(Serialize)]
struct Details<'a> {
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
}

/// A module's entry in the page's index, and its changes by function, which the page reads when it needs them.
pub(super) fn file(module: &ModuleView, rules: &[Rule]) -> (Box<RawValue>, String) {
    let index = module.to_json(|function| Details { rules: names(function.edits.iter().flat_map(Edit::rules), rules) });
    let changes: Vec<_> = module.functions.iter().map(|function| shown_changes(module, function, rules)).collect();
    (index, script_text(&changes))
}

fn names(ids: impl Iterator<Item = RuleId>, rules: &[Rule]) -> BTreeSet<&str> {
    ids.map(|rule| rules[usize::from(rule.0)].name()).collect()
}

fn shown_changes<'a>(module: &'a ModuleView, function: &FunctionView, rules: &'a [Rule]) -> Vec<Change<'a>> {
    let ModuleView { source, locator, .. } = module;
    let mut rest = changes::changes(source, function.edits.iter()).peekable();
    let (mut changes, mut shown) = (Vec::new(), 0);
    while let Some(changes::Change { old, new, rules: ids }) = rest.next() {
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
            rules: names(ids.into_iter(), rules),
            source: locator.source(function.body_start, old.end),
        });
    }
    changes
}

/// JSON that cannot end the `<script>` that holds it, or open a comment there. In JSON, only strings hold a `<`.
fn script_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings").replace('<', "\\u003c")
}

pub(super) fn write(out: &mut dyn Write, index: &Document, changes: &[String]) -> io::Result<()> {
    let style = concat!("<style>\n", include_str!("page/page.css"), "</style>\n</head>");
    out.write_all(include_str!("page/page.html").replace("</head>", style).as_bytes())?;
    for (file, changes) in changes.iter().enumerate() {
        writeln!(out, r#"<script type="application/json" id="changes-{file}">{changes}</script>"#)?;
    }
    writeln!(out, r#"<script type="application/json" id="report">{}</script>"#, script_text(index))?;
    out.write_all(concat!("<script>\n", include_str!("page/page.js"), "</script>\n</body>\n</html>\n").as_bytes())
}
