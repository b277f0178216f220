//! Machine code before and after, as a table for the terminal.

use std::fmt;
use std::path::Path;

use anstyle::{AnsiColor, Style};

use crate::cuda::{CostChange, ModuleComparison, Sums, Totals};
use crate::demangle::demangle;

const COLUMNS: [&str; 8] =
    ["executed", "instructions", "in loops", "slow pipes", "cold", "registers", "spills", "warps"];

/// Displays with ANSI styles, and with columns as wide as they need to be.
#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
}

enum Row {
    Heading(String),
    Cells { cells: Vec<String>, label: String, style: Style },
}

impl Table {
    pub fn add_module(&mut self, path: &Path, module: &ModuleComparison) {
        self.rows.push(Row::Heading(format!("{} ({})", path.display(), module.arch)));
        for (name, comparison) in &module.functions {
            let (mut before, mut after) = (Sums::default(), Sums::default());
            before.add(&comparison.before);
            after.add(&comparison.after);
            let (style, remark) = match comparison.verdict {
                CostChange::Better => (AnsiColor::Green.on_default(), ""),
                CostChange::Same => (Style::new(), ""),
                CostChange::Worse => (AnsiColor::Red.on_default(), " (worse)"),
            };
            let label = demangle(name).unwrap_or_else(|| name.clone()) + remark;
            let mut cells = cells(&before, &after, 1);
            if !comparison.after.is_launched {
                cells[0].insert(0, '~');
            }
            self.rows.push(Row::Cells { cells, label, style });
            for launch in module.launches.iter().filter(|launch| launch.kernel == *name) {
                let mut cells = vec![String::new(); COLUMNS.len()];
                cells[0] = launch.executed.map_or("?".into(), |[before, after]| change(tenths(before), tenths(after)));
                self.rows.push(Row::Cells {
                    cells,
                    label: format!("  launch {}", launch.name.escape_debug()),
                    style: Style::new(),
                });
            }
        }
    }

    pub fn add_totals(&mut self, totals: &Totals) {
        let cells = cells(&totals.before, &totals.after, totals.functions);
        let label = "total (registers and warps: mean)".into();
        self.rows.push(Row::Cells { cells, label, style: Style::new().bold() });
    }
}

fn cells(before: &Sums, after: &Sums, functions: usize) -> Vec<String> {
    let mean = |sum: u64| tenths(sum as f64 / functions as f64);
    let values = |it: &Sums| {
        let [instructions, in_loops, slow, cold, spills] =
            [it.instructions, it.in_loops, it.slow, it.cold, it.spills].map(|sum| sum as f64);
        [tenths(it.executed), instructions, in_loops, slow, cold, mean(it.registers), spills, mean(it.warps)]
    };
    let (before, after) = (values(before), values(after));
    before.into_iter().zip(after).map(|(before, after)| change(before, after)).collect()
}

fn change(before: f64, after: f64) -> String {
    if before == after { after.to_string() } else { format!("{before} -> {after}") }
}

fn tenths(value: f64) -> f64 {
    (10.0 * value).round() / 10.0
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header =
            Row::Cells { cells: COLUMNS.map(String::from).into(), label: "kernel".into(), style: Style::new().bold() };
        let rows = || [&header].into_iter().chain(&self.rows);
        let mut widths = [0; COLUMNS.len()];
        for row in rows() {
            if let Row::Cells { cells, .. } = row {
                widths = std::array::from_fn(|at| widths[at].max(cells[at].len()));
            }
        }
        rows().try_for_each(|row| match row {
            Row::Heading(text) => writeln!(out, "{text}"),
            Row::Cells { cells, label, style } => {
                let cells: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
                writeln!(out, "{style}{cells}{label}{style:#}")
            }
        })
    }
}
