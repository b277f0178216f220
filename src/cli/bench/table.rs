//! The results as a table for the terminal.

use std::fmt::Write;
use std::iter;

use anstyle::{AnsiColor, Style};

use super::results::{LaunchResult, Results};
use super::statistics::Speed;
use crate::cli::status::Status;

pub(super) const COLUMNS: [&str; 8] = ["before µs", "spread", "after µs", "spread", "ratio", "noise", "speed", "bits"];

/// The GPU and a row for each launch, with ANSI styles.
pub fn table(results: &Results) -> String {
    let header = (COLUMNS.map(String::from), "launch", Style::new().bold());
    let launches = results.launches.iter().map(|launch| (cells(launch), &*launch.name, style(launch)));
    let rows: Vec<_> = iter::once(header).chain(launches).collect();
    let width = |column: usize| rows.iter().map(|(cells, ..)| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..COLUMNS.len()).map(width).collect();
    let mut text = results.device() + "\n";
    for (cells, name, style) in &rows {
        let cells: String = iter::zip(cells, &widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
        let _ = writeln!(text, "{style}{cells}{}{style:#}", name.replace(char::is_control, " "));
    }
    text
}

pub(super) fn cells(launch: &LaunchResult) -> [String; 8] {
    let bits = <&str>::from(launch.outcome);
    let Some(times) = launch.times else { return ["-", "-", "-", "-", "-", "-", "-", bits].map(String::from) };
    let (median, spread) = (times.microseconds, times.spread);
    let percent = |part: f64, whole: f64| format!("{:.1}%", 100.0 * part / whole);
    [
        format!("{:.2}", median.before),
        percent(spread.before, median.before),
        format!("{:.2}", median.after),
        percent(spread.after, median.after),
        format!("{:.3}", times.ratio()),
        percent(times.noise, median.before),
        times.speed.name().into(),
        bits.into(),
    ]
}

/// Whether a launch is good news, bad news or none.
pub(super) fn is_better(launch: &LaunchResult) -> Option<bool> {
    match (launch.status, launch.times.map(|times| times.speed)) {
        (Status::Success, Some(Speed::Faster)) => Some(true),
        (Status::Success, Some(Speed::WithinNoise)) => None,
        _ => Some(false),
    }
}

fn style(launch: &LaunchResult) -> Style {
    let colour = |is_better| if is_better { AnsiColor::Green } else { AnsiColor::Red };
    is_better(launch).map_or(Style::new(), |is_better| colour(is_better).on_default())
}
