//! The results as one HTML file, without scripts.

use std::io::{self, Write};

use super::results::{LaunchResult, Results};
use super::table::{COLUMNS, cells, is_better};
use crate::cli::status::{Failure, Status};
use crate::demangle::demangle;

/// The bars are drawn to the largest change, but a smaller one than this does not fill the scale.
const LEAST_SCALE: f64 = 0.1;

/// `failures` are the modules and launches that never reached the GPU.
pub fn write_page(results: &Results, failures: &[Failure], out: &mut dyn Write) -> io::Result<()> {
    let changes = results.launches.iter().filter_map(|launch| launch.times).map(|times| times.ratio().ln().abs());
    let scale = changes.fold(LEAST_SCALE, f64::max);
    out.write_all(include_str!("page.html").as_bytes())?;
    writeln!(out, "<p>{}</p>\n<p><b>{}</b></p>", escape(&results.device()), escape(&results.summary()))?;
    if !failures.is_empty() {
        let items: String = failures.iter().map(|Failure(message)| format!("<li>{}</li>", prose(message))).collect();
        writeln!(out, "<aside><b>These were not run, and no figure here covers them:</b><ul>{items}</ul></aside>")?;
    }
    let headings = COLUMNS.map(|column| format!("<th>{column}</th>")).concat();
    writeln!(out, "<table>\n<tr><th>launch</th><th class=\"plot\">faster | slower</th>{headings}</tr>")?;
    results.launches.iter().try_for_each(|launch| write_row(launch, scale, out))?;
    writeln!(out, "</table>\n</body>\n</html>")
}

fn write_row(launch: &LaunchResult, scale: f64, out: &mut dyn Write) -> io::Result<()> {
    let class = is_better(launch).map_or("level", |is_better| if is_better { "better" } else { "worse" });
    let bits = if launch.status == Status::Success { "" } else { " failed" };
    let name = demangle(&launch.name).unwrap_or_else(|| launch.name.clone());
    let [name, file, kernel] = [&name, &launch.file, &launch.kernel].map(|text| escape(text));
    let overruns = launch.overruns.iter().map(|buffer| format!("BEFORE writes outside {buffer}"));
    let detail: String =
        launch.detail.iter().cloned().chain(overruns).map(|it| format!("<em>{}</em>", prose(&it))).collect();
    let figure = |(label, cell)| format!("<td data-label=\"{label}\">{cell}</td>");
    let figures: String = COLUMNS.into_iter().zip(cells(launch)).map(figure).collect();
    let plot = launch.times.map_or(String::new(), |times| {
        // Percentages of the cell, whose middle is no change.
        let extent = |ratio: f64| (50.0 * ratio.ln() / scale).clamp(-50.0, 50.0);
        let (change, noise) = (extent(times.ratio()), extent(1.0 + times.noise / times.microseconds.before));
        let span = |class, from: f64, width: f64| {
            format!("<span class=\"{class}\" style=\"left:{:.1}%;width:{width:.1}%\"></span>", 50.0 + from)
        };
        span("noise", -noise, 2.0 * noise) + &span("bar", change.min(0.0), change.abs())
    });
    write!(out, "<tr class=\"{class}{bits}\"><td>{name}<small title=\"{kernel}\">{file}</small>{detail}</td>")?;
    writeln!(out, "<td class=\"plot\"><div>{plot}</div></td>{figures}</tr>")
}

/// A message with `code` in backticks.
fn prose(text: &str) -> String {
    let part = |(index, text)| if index % 2 == 1 { format!("<code>{text}</code>") } else { String::from(text) };
    escape(text).split('`').enumerate().map(part).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
