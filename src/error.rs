//! The library's one error type.

use std::fmt;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The PTX is malformed, ill-typed or past a limit.
    Input,
    /// An option cannot be honoured.
    Options,
    /// A rule file is malformed, or a rule is false or never ends.
    Rules,
    /// A launch file is malformed, or a launch does not fit its kernel.
    Launches,
    /// ptx-opt's own output failed its check.
    Internal,
}

/// A place in a text. Both numbers start at 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    /// The position of the byte at `offset`.
    pub fn of(text: &[u8], offset: usize) -> Self {
        let before = &text[..offset.min(text.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        Self { line: memchr::memchr_iter(b'\n', before).count() + 1, column: before.len() - line_start + 1 }
    }
}

/// Why a module, a rule file or a launch file was refused. Displays as `[file:][line:column: ]cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The rule file or launch file at fault. Errors in PTX have none: the caller knows what it passed.
    pub file: Option<String>,
    pub position: Option<Position>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), file: None, position: None }
    }

    pub(crate) fn at(self, text: &[u8], offset: usize) -> Self {
        Self { position: Some(Position::of(text, offset)), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(out, "{file}:")?;
        }
        if let Some(Position { line, column }) = self.position {
            write!(out, "{line}:{column}: ")?;
        }
        if self.kind == ErrorKind::Internal {
            out.write_str("internal error: ")?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
