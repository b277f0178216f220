//! Results go to stdout byte for byte, and messages to stderr.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::status::{Failure, Status};
use crate::cli::files;

pub const BOLD: Style = Style::new().bold();

/// Whoever reads stdout may leave early, as `head` does. That is no error.
#[derive(PartialEq, Eq)]
pub enum Reader {
    Present,
    Gone,
}

/// Writes `bytes` to stdout.
pub fn print(bytes: &[u8]) -> Result<Reader, Failure> {
    print_with(|out| out.write_all(bytes))
}

/// As [`print`], for a result that comes in pieces.
pub fn print_with(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Reader, Failure> {
    match files::write_buffered(io::stdout().lock(), fill) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Failure::writing("<stdout>".as_ref(), error)),
    }
}

/// As [`print`], for text whose styles go unless stdout is coloured.
pub fn print_styled(text: impl Display) -> Result<Reader, Failure> {
    let text = text.to_string();
    print(if is_stdout_coloured() { text } else { anstream::adapter::strip_str(&text).to_string() }.as_bytes())
}

/// Whether stdout is a terminal, unless `NO_COLOR` or `CLICOLOR_FORCE` decides.
pub fn is_stdout_coloured() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// Writes a line to stderr, in one piece so that the jobs of a parallel build do not mix theirs.
pub fn say(message: impl Display) {
    // With stderr closed there is nowhere left to complain.
    let _ = anstream::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn warning(message: impl Display) {
    say_labelled(AnsiColor::Yellow, "warning", message);
}

pub fn error(message: impl Display) {
    say_labelled(AnsiColor::Red, "error", message);
}

impl Failure {
    pub fn report(&self) -> Status {
        error(&self.0);
        Status::Error
    }
}

fn say_labelled(colour: AnsiColor, label: &str, message: impl Display) {
    let style = colour.on_default().bold();
    say(format_args!("ptx-opt: {style}{label}:{style:#} {message}"));
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
