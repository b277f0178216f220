//! A module on its way to ptxas, which rejects the byte order mark and the final NUL that the library keeps.

use std::io::{self, Write};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use smallvec::SmallVec;

use crate::edit::{Edit, Optimized};
use crate::{Error, ErrorKind};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An optimized module without the bytes that ptxas rejects.
pub struct Cleaned<'a> {
    pub optimized: Optimized<'a>,
    nul: Option<Edit>,
}

impl<'a> Cleaned<'a> {
    /// Lets `optimize` see `source` up to its final NULs.
    pub fn new<E>(source: &'a [u8], optimize: impl FnOnce(&'a [u8]) -> Result<Optimized<'a>, E>) -> Result<Self, E> {
        let end = source.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let mut optimized = optimize(&source[..end])?;
        if source.starts_with(BYTE_ORDER_MARK) {
            optimized.header.insert(0, removal(0..BYTE_ORDER_MARK.len()));
        }
        Ok(Self { optimized, nul: (end < source.len()).then(|| removal(end..source.len())) })
    }

    /// All edits of the source, in order.
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.optimized.edits().chain(&self.nul)
    }

    pub fn is_changed(&self) -> bool {
        self.edits().next().is_some()
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.optimized.write_to(out)
    }
}

fn removal(range: Range<usize>) -> Edit {
    Edit { range, text: String::new(), fired: SmallVec::new(), supports: None }
}

/// Turns a bug that one module trips into an error of that module, so that it stops no other file and no build.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "ptx-opt panicked")))
}
