//! `--json` and `--html`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::console;
use super::status::Failure;
use crate::Rule;
use crate::cli::files::{self, Durability, is_stdout};
use crate::cli::report::{Formats, Report};

#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct ReportArgs {
    /// Write every rewrite and figure as JSON; - is stdout
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    json: Option<PathBuf>,
    /// Write a page to review the changes in
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
}

impl ReportArgs {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.json.iter().chain(&self.html).map(PathBuf::as_path)
    }

    pub fn has_page(&self) -> bool {
        self.html.is_some()
    }

    pub fn takes_stdout(&self) -> bool {
        self.paths().any(is_stdout)
    }

    /// Refuses, before any work is done, a report that would overwrite the other one or one of `modules`.
    pub fn check<'a>(&self, modules: impl Iterator<Item = &'a Path>) -> Result<(), Failure> {
        let resolve = |path: &Path| files::resolve(path).map_err(|error| Failure::writing(path, error));
        let reports: Vec<_> = self.paths().map(resolve).collect::<Result<_, _>>()?;
        if reports.is_empty() {
            return Ok(());
        }
        if matches!(&reports[..], [json, html] if json == html || self.paths().all(is_stdout)) {
            return Err(Failure("--json and --html name the same file".into()));
        }
        match modules.into_iter().find(|module| resolve(module).is_ok_and(|module| reports.contains(&module))) {
            Some(module) => Err(Failure::at(module, "a report would overwrite this module")),
            None => Ok(()),
        }
    }

    pub fn formats<'a>(&self, rules: &'a [Rule]) -> Formats<'a> {
        Formats { json: self.json.is_some(), html: self.html.is_some(), rules }
    }

    pub fn write(&self, report: &Report, rules: &[Rule]) -> Result<(), Failure> {
        self.write_with(|out| report.write_json(out, rules), |out| report.write_html(out, rules))
    }

    /// Writes the reports that were asked for, each even if the other fails.
    pub fn write_with(
        &self,
        json: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        html: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        write(self.json.as_deref(), json).and(write(self.html.as_deref(), html))
    }
}

fn write(path: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    match path {
        Some(path) if is_stdout(path) => console::print_with(fill).map(drop),
        Some(path) => {
            files::write(path, Durability::Buffered, None, fill).map_err(|error| Failure::writing(path, error))
        }
        None => Ok(()),
    }
}
