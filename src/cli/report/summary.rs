//! The part of a report that covers all its modules.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use super::view::ModuleView;
use crate::Rule;
use crate::cuda::{self, LaunchComparison, ModuleComparison};
use crate::edit::RuleId;

/// Grows when a field goes or changes its meaning, and not when one is added.
const SCHEMA: u32 = 2;

#[derive(Default, Serialize)]
pub(super) struct ReportTotals {
    files: usize,
    functions: usize,
    rewrites: usize,
    sass: Option<cuda::Totals>,
    #[serde(skip)]
    by_rule: BTreeMap<RuleId, usize>,
    /// The message for each input that the totals leave out.
    #[serde(skip)]
    pub failures: Vec<String>,
    /// By their place in the launch file, and then in the order of the modules.
    #[serde(skip)]
    launches: BTreeMap<usize, Vec<LaunchSummary>>,
}

#[derive(Serialize)]
struct LaunchSummary {
    name: String,
    file: String,
    kernel: String,
    executed: Option<Executed>,
}

#[derive(Serialize)]
struct Executed {
    before: f64,
    after: f64,
}

/// One module's share of the totals.
pub(super) struct Share {
    path: String,
    functions: usize,
    by_rule: BTreeMap<RuleId, usize>,
    comparison: Option<ModuleComparison>,
}

impl Share {
    pub fn of(module: &ModuleView) -> Self {
        let mut by_rule = BTreeMap::new();
        for edit in module.functions.iter().flat_map(|function| function.edits) {
            edit.fired.iter().for_each(|&rule| *by_rule.entry(rule).or_default() += 1);
            // The page explains every rule that it names.
            by_rule.extend(edit.supports.filter(|rule| !by_rule.contains_key(rule)).map(|rule| (rule, 0)));
        }
        Self {
            path: module.path.to_string(),
            functions: module.functions.len(),
            by_rule,
            comparison: module.comparison.cloned(),
        }
    }
}

impl ReportTotals {
    pub fn add(&mut self, share: Share) {
        self.files += 1;
        self.functions += share.functions;
        for (rule, rewrites) in share.by_rule {
            self.rewrites += rewrites;
            *self.by_rule.entry(rule).or_default() += rewrites;
        }
        if let Some(comparison) = share.comparison {
            self.sass.get_or_insert_default().add(&comparison);
            for LaunchComparison { index, name, kernel, executed } in comparison.launches {
                let executed = executed.map(|[before, after]| Executed { before, after });
                let launch = LaunchSummary { name, file: share.path.clone(), kernel, executed };
                self.launches.entry(index).or_default().push(launch);
            }
        }
    }
}

/// The top level of both reports. Each has its own idea of a file.
#[derive(Serialize)]
pub(super) struct Document<'a> {
    schema: u32,
    version: &'static str,
    totals: &'a ReportTotals,
    failures: &'a [String],
    rules: Vec<RuleSummary<'a>>,
    launches: Vec<&'a LaunchSummary>,
    files: &'a [Box<RawValue>],
}

#[derive(Serialize)]
struct RuleSummary<'a> {
    name: &'a str,
    rewrites: usize,
    approximate: bool,
    speculative: bool,
    description: String,
    example: Option<Example>,
}

#[derive(Serialize)]
struct Example {
    before: String,
    after: String,
}

impl<'a> Document<'a> {
    /// `rules` are those of the optimizer that made the edits.
    pub fn new(totals: &'a ReportTotals, rules: &'a [Rule], files: &'a [Box<RawValue>]) -> Self {
        let summarize = |(id, &rewrites): (&RuleId, &usize)| {
            let rule = &rules[usize::from(id.0)];
            RuleSummary {
                name: rule.name(),
                rewrites,
                approximate: rule.is_approximate(),
                speculative: rule.is_speculative(),
                description: rule.description(),
                example: rule.example().map(|it| Example { before: it.before, after: it.after }),
            }
        };
        let mut rules: Vec<_> = totals.by_rule.iter().map(summarize).collect();
        rules.sort_by_key(|rule| rule.name);
        let launches = totals.launches.values().flatten().collect();
        Self {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION"),
            totals,
            failures: &totals.failures,
            rules,
            launches,
            files,
        }
    }
}
