//! Changes to a module as replacements of byte ranges, so that all other bytes survive by construction.

use std::io::{self, Write};
use std::ops::Range;

use smallvec::SmallVec;

/// Starts the comment that opens a guarded copy. The rest of its line tells what the copy assumes.
#[cfg(feature = "cli")]
pub(crate) const COPY_MARK: &str = "// ptx-opt: a copy for launches in which";

/// A rule's index among its optimizer's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub u16);

/// Replaces a range of the input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
    /// The rules that rewrote the statement here, once for each time that they fired.
    pub fired: SmallVec<[RuleId; 4]>,
    /// The rule elsewhere for which this edit removes a dead producer, saves an operand or declares registers.
    pub supports: Option<RuleId>,
    /// Where the text copies statements from elsewhere: offsets within it, in order, each with the offset in the
    /// input of the statement that it stands for from there on.
    pub origins: Vec<(u32, u32)>,
}

impl Edit {
    /// Every rule behind this edit. There is none for the header edits of a new target.
    pub fn rules(&self) -> impl Iterator<Item = RuleId> + '_ {
        self.fired.iter().copied().chain(self.supports)
    }
}

/// The edits within one function definition, in order and without overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionEdits {
    /// Where the function's name stands in the input.
    pub name: Range<usize>,
    /// Where its body stands, braces included.
    pub body: Range<usize>,
    pub is_kernel: bool,
    pub edits: Vec<Edit>,
}

/// A module and the verified edits that optimize it.
#[derive(Clone, Debug)]
pub struct Optimized<'a> {
    pub source: &'a [u8],
    /// Edits of `.version` and `.target`.
    pub header: Vec<Edit>,
    /// Every function definition, changed or not, in order. Each one's edits stand alone, so those of runs
    /// with different rules can be mixed.
    pub functions: Vec<FunctionEdits>,
}

impl Optimized<'_> {
    /// All edits, in order.
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.header.iter().chain(self.functions.iter().flat_map(|function| &function.edits))
    }

    pub fn is_changed(&self) -> bool {
        self.edits().next().is_some()
    }

    /// Writes the optimized module in many small pieces, so give it a buffered writer.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        let mut copied = 0;
        for edit in self.edits() {
            out.write_all(&self.source[copied..edit.range.start])?;
            out.write_all(edit.text.as_bytes())?;
            copied = edit.range.end;
        }
        out.write_all(&self.source[copied..])
    }

    /// That of the optimized module, in bytes.
    pub fn text_length(&self) -> usize {
        self.edits().fold(self.source.len(), |length, edit| length + edit.text.len() - edit.range.len())
    }

    /// The optimized module.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text_length());
        self.write_to(&mut text).expect("a Vec accepts every write");
        text
    }
}
