//! A module on its way to ptxas, which rejects the byte order mark and the final NUL that the library keeps.

use std::io::{self, Write};
use std::ops::Range;

use smallvec::SmallVec;

use crate::edit::{Edit, Optimized};
use crate::syntax::text_span;

/// An optimized module without the bytes that ptxas rejects.
pub struct Cleaned<'a> {
    pub optimized: Optimized<'a>,
    nul: Option<Edit>,
}

impl<'a> Cleaned<'a> {
    pub fn new<E>(source: &'a [u8], optimize: impl FnOnce(&'a [u8]) -> Result<Optimized<'a>, E>) -> Result<Self, E> {
        let mut optimized = optimize(source)?;
        let text = text_span(source).expect("only text can have been optimized").range();
        if text.start > 0 {
            optimized.header.insert(0, removal(0..text.start));
        }
        optimized.source = &source[..text.end];
        Ok(Self { optimized, nul: (text.end < source.len()).then(|| removal(text.end..source.len())) })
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
    Edit { range, text: String::new(), fired: SmallVec::new(), supports: None, origins: Vec::new() }
}
