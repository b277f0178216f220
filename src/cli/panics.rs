//! Keeps a bug that one module trips from stopping other files, or a build.

use std::panic::{self, AssertUnwindSafe};

use crate::{Error, ErrorKind};

/// Turns a panic into an internal error.
pub fn contain_panic<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "ptx-opt panicked").into()))
}
