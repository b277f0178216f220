//! How a command ends.

use std::fmt::Display;
use std::path::Path;

use crate::Error;

/// The exit status. A run ends with the greatest of its files'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    Finding = 1,
    Error = 2,
}

/// An error, worded for the user.
#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    pub fn at(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }

    pub fn reading(path: &Path, cause: impl Display) -> Self {
        Self::at(path, format_args!("cannot read: {cause}"))
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        Self::at(path, format_args!("cannot write: {cause}"))
    }

    /// A fault in the module at `path`, as `file:line:column: cause`.
    pub fn in_module(path: &Path, error: &Error) -> Self {
        match error {
            Error { file: None, position: Some(_), .. } => Self(format!("{}:{error}", path.display())),
            _ => Self::at(path, error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}
