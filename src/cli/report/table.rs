//! Machine code before and after, as a table for the terminal.

use std::fmt;
use std::path::Path;

use anstyle::{AnsiColor, Style};

use crate::cuda::{ModuleComparison, Sums, Totals, Verdict};
use crate::demangle::demangle;

const COLUMNS: [&str; 7] = ["instructions", "in loops", "slow pipes", "cold", "registers", "spills", "warps"];

/// Displays with ANSI styles, and with columns as wide as they need to be.
#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
}

enum Row {
    Heading(String),
    KernelStats { cells: [String; 7], label: String, style: Style },
}

impl Table {
    pub fn add_module(&mut self, path: &Path, module: &ModuleComparison) {
        self.rows.push(Row::Heading(format!("{} ({})", path.display(), module.arch)));
        for (name, comparison) in &module.functions {
            let (mut before, mut after) = (Sums::default(), Sums::default());
            before.add(&comparison.before);
            after.add(&comparison.after);
            let (style, remark) = match comparison.verdict {
                Verdict::Better => (AnsiColor::Green.on_default(), ""),
                Verdict::Same => (Style::new(), ""),
                Verdict::Worse => (AnsiColor::Red.on_default(), " (worse)"),
            };
            let is_doubtful =
                comparison.verdict == Verdict::Better && comparison.after.is_less_unrolled_than(&comparison.before);
            let remark = if is_doubtful { " (seems less unrolled)" } else { remark };
            let label = demangle(name).unwrap_or_else(|| name.clone()) + remark;
            self.rows.push(Row::KernelStats { cells: cells(&before, &after, 1), label, style });
        }
    }

    pub fn add_totals(&mut self, totals: &Totals) {
        let cells = cells(&totals.before, &totals.after, totals.functions);
        let label = "total (registers and warps: mean)".into();
        self.rows.push(Row::KernelStats { cells, label, style: Style::new().bold() });
    }
}

fn cells(before: &Sums, after: &Sums, functions: usize) -> [String; 7] {
    let mean = |sum: u64| (10.0 * sum as f64 / functions as f64).round() / 10.0;
    let values = |it: &Sums| {
        let [instructions, in_loops, slow, cold, spills] =
            [it.instructions, it.in_loops, it.slow, it.cold, it.spills].map(|sum| sum as f64);
        [instructions, in_loops, slow, cold, mean(it.registers), spills, mean(it.warps)]
    };
    let (before, after) = (values(before), values(after));
    std::array::from_fn(|at| {
        if before[at] == after[at] { after[at].to_string() } else { format!("{} -> {}", before[at], after[at]) }
    })
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header =
            Row::KernelStats { cells: COLUMNS.map(String::from), label: "kernel".into(), style: Style::new().bold() };
        let rows = || [&header].into_iter().chain(&self.rows);
        let mut widths = [0; COLUMNS.len()];
        for row in rows() {
            if let Row::KernelStats { cells, .. } = row {
                widths = std::array::from_fn(|at| widths[at].max(cells[at].len()));
            }
        }
        rows().try_for_each(|row| match row {
            Row::Heading(text) => writeln!(out, "{text}"),
            Row::KernelStats { cells, label, style } => {
                let cells: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
                writeln!(out, "{style}{cells}{label}{style:#}")
            }
        })
    }
}
