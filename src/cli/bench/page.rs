//! The results as one HTML file, without scripts.

use std::io::{self, Write};

use super::results::{LaunchResult, Results};
use super::table::{COLUMNS, cells, is_better};

/// The bars are drawn to the largest change, but a smaller one than this does not fill the scale.
const LEAST_SCALE: f64 = 0.1;

pub fn write_page(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let changes = results.launches.iter().filter_map(|launch| launch.times).map(|times| times.ratio().ln().abs());
    let scale = changes.fold(LEAST_SCALE, f64::max);
    out.write_all(include_str!("page.html").as_bytes())?;
    writeln!(out, "<p>{}</p>\n<p><b>{}</b></p>", escape(&results.device()), escape(&results.summary()))?;
    let headings = COLUMNS.map(|column| format!("<th>{column}</th>")).concat();
    writeln!(out, "<table>\n<tr><th>launch</th><th class=\"plot\">faster | slower</th>{headings}</tr>")?;
    results.launches.iter().try_for_each(|launch| write_row(launch, scale, out))?;
    writeln!(out, "</table>\n</body>\n</html>")
}

fn write_row(launch: &LaunchResult, scale: f64, out: &mut dyn Write) -> io::Result<()> {
    let class = is_better(launch).map_or("level", |is_better| if is_better { "better" } else { "worse" });
    let [name, file, kernel] = [&launch.name, &launch.file, &launch.kernel].map(|text| escape(text));
    let detail = launch.detail.as_deref().map_or(String::new(), |detail| format!("<em>{}</em>", escape(detail)));
    let figures = cells(launch).map(|cell| format!("<td>{cell}</td>")).concat();
    let plot = launch.times.map_or(String::new(), |times| {
        // Percentages of the cell, whose middle is no change.
        let extent = |ratio: f64| (50.0 * ratio.ln() / scale).clamp(-50.0, 50.0);
        let (change, noise) = (extent(times.ratio()), extent(1.0 + times.noise / times.microseconds.before));
        let span = |class, from: f64, width: f64| {
            format!("<span class=\"{class}\" style=\"left:{:.1}%;width:{width:.1}%\"></span>", 50.0 + from)
        };
        span("noise", -noise, 2.0 * noise) + &span("bar", change.min(0.0), change.abs())
    });
    write!(out, "<tr class=\"{class}\"><td>{name}<small title=\"{kernel}\">{file}</small>{detail}</td>")?;
    writeln!(out, "<td class=\"plot\"><div>{plot}</div></td>{figures}</tr>")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
