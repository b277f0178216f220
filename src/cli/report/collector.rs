//! Gathers modules into the JSON and HTML reports.

use std::io::{self, Write};

use serde_json::value::RawValue;

use super::summary::{Document, ReportTotals, Share};
use super::view::ModuleView;
use super::{html, json};
use crate::Rule;
use crate::cli::status::Failure;

/// Makes the [`Part`]s of a [`Report`], on any thread.
#[derive(Clone, Copy)]
pub struct Formats<'a> {
    pub json: bool,
    pub html: bool,
    /// Those of the optimizer that makes the edits.
    pub rules: &'a [Rule],
}

/// One module, already as text, so that its source and edits can be dropped.
pub struct Part {
    share: Share,
    json: Option<Box<RawValue>>,
    html: Option<(Box<RawValue>, String)>,
}

impl Formats<'_> {
    /// Asks for the module only if some report is wanted.
    pub fn part<'m>(self, module: impl FnOnce() -> ModuleView<'m>) -> Option<Part> {
        let module = (self.json || self.html).then(module)?;
        Some(Part {
            share: Share::of(&module),
            json: self.json.then(|| json::file(&module, self.rules)),
            html: self.html.then(|| html::file(&module, self.rules)),
        })
    }
}

#[derive(Default)]
pub struct Report {
    /// Whether it is of two given versions, between which no edits are known.
    is_comparison: bool,
    totals: ReportTotals,
    json_files: Vec<Box<RawValue>>,
    html_files: Vec<Box<RawValue>>,
    html_changes: Vec<String>,
}

impl Report {
    pub fn of_comparison() -> Self {
        Self { is_comparison: true, ..Self::default() }
    }

    pub fn add_failure(&mut self, Failure(message): Failure) {
        self.totals.failures.push(message);
    }

    pub fn add(&mut self, part: Part) {
        let (index, changes) = part.html.unzip();
        self.totals.add(part.share);
        self.json_files.extend(part.json);
        self.html_files.extend(index);
        self.html_changes.extend(changes);
    }

    pub fn write_json(&self, out: &mut dyn Write, rules: &[Rule]) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &Document::new(&self.totals, rules, &self.json_files))?;
        out.write_all(b"\n")
    }

    pub fn write_html(&self, out: &mut dyn Write, rules: &[Rule]) -> io::Result<()> {
        let document = Document::new(&self.totals, rules, &self.html_files);
        html::write(out, &html::Index { document, is_comparison: self.is_comparison }, &self.html_changes)
    }
}
