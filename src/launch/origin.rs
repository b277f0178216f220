//! Where a launch is written, for messages.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Error, ErrorKind};

pub(super) struct LaunchText {
    pub name: String,
    pub text: String,
}

impl LaunchText {
    pub fn error(&self, offset: usize, cause: impl Into<String>) -> Error {
        Error { file: Some(self.name.clone()), ..Error::new(ErrorKind::Launches, cause) }
            .at(self.text.as_bytes(), offset)
    }
}

/// The offsets of a launch's keys. All origins are equal, so that moving a launch changes no cache key.
#[derive(Clone, Default)]
pub(super) struct LaunchOrigin {
    /// A launch that a program made has none.
    pub source: Option<Arc<LaunchText>>,
    pub kernel: usize,
    pub block: usize,
    pub args: usize,
    pub each_argument: Vec<usize>,
}

impl LaunchOrigin {
    pub fn error(&self, offset: usize, cause: String) -> Error {
        match &self.source {
            Some(source) => source.error(offset, cause),
            None => Error::new(ErrorKind::Launches, cause),
        }
    }
}

impl PartialEq for LaunchOrigin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LaunchOrigin {}

impl Hash for LaunchOrigin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for LaunchOrigin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LaunchOrigin").finish_non_exhaustive()
    }
}
