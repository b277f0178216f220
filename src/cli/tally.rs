//! Counts what a run did, for its summary and for `--stats`.

use std::cmp::Reverse;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::console::{BOLD, counted};
use crate::Optimizer;
use crate::edit::{Optimized, RuleId};

/// How often each rule fired in one file.
pub struct RuleCounts(FxHashMap<RuleId, usize>);

impl RuleCounts {
    pub fn of(optimized: &Optimized) -> Self {
        let mut counts = FxHashMap::default();
        for &rule in optimized.edits().flat_map(|edit| &edit.fired) {
            *counts.entry(rule).or_default() += 1;
        }
        Self(counts)
    }
}

#[derive(Default)]
pub struct Tally {
    files: usize,
    changed: usize,
    failed: usize,
    rules: FxHashMap<RuleId, Usage>,
}

#[derive(Default)]
struct Usage {
    rewrites: usize,
    files: usize,
}

impl Tally {
    pub fn add(&mut self, is_changed: bool, counts: &RuleCounts) {
        self.files += 1;
        self.changed += usize::from(is_changed);
        for (&rule, &rewrites) in &counts.0 {
            let usage = self.rules.entry(rule).or_default();
            usage.rewrites += rewrites;
            usage.files += 1;
        }
    }

    pub fn add_failure(&mut self) {
        self.files += 1;
        self.failed += 1;
    }

    /// Such as `2 of 3 files changed (14 rewrites), 1 failed`.
    pub fn summary(&self, is_written: bool) -> String {
        let verb = if is_written { "changed" } else { "would change" };
        let rewrites = counted(self.rules.values().map(|usage| usage.rewrites).sum(), "rewrite");
        let failed = if self.failed > 0 { format!(", {} failed", self.failed) } else { String::new() };
        format!("{} of {} {verb} ({rewrites}){failed}", self.changed, counted(self.files, "file"))
    }

    /// A row for each rule that fired, the busiest first.
    pub fn table(&self, optimizer: &Optimizer) -> String {
        let mut rows: Vec<_> = self.rules.iter().map(|(&rule, usage)| (optimizer.rule(rule).name(), usage)).collect();
        rows.sort_unstable_by_key(|&(name, usage)| (Reverse(usage.rewrites), name));
        let mut table = format!("{BOLD}rewrites  files  rule{BOLD:#}");
        for (name, Usage { rewrites, files }) in rows {
            write!(table, "\n{rewrites:>8}  {files:>5}  {name}").expect("a String accepts every write");
        }
        table
    }
}
