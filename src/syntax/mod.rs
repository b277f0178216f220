//! PTX text as tokens, statements and a module outline. Everything refers to the source by [`Span`], so
//! nothing is lost and nothing is copied. `grammar/syntax.ebnf` describes the language.

mod chunks;
mod constant;
mod cursor;
mod declaration;
mod encoding;
mod instruction;
mod lexer;
mod module;
mod skip;
mod statement;
mod tokens;

pub use constant::Constant;
pub(crate) use cursor::{Cursor, Mnemonic, Numbered, Prefix};
pub use declaration::{Declaration, Declarator, Space};
pub use encoding::MAX_INPUT_BYTES;
pub(crate) use encoding::text_span;
pub use instruction::{Atom, Instruction, Place, Term};
pub use lexer::{Kind, Token, tokenize};
pub(crate) use module::Callees;
pub use module::{FunctionOutline, Module};

pub use statement::{Statement, Statements};

use crate::{Error, ErrorKind};

/// The deepest nesting of blocks, initializers or parentheses that is accepted.
pub const MAX_NESTING: usize = 1000;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(range: std::ops::Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(self, source: &[u8]) -> &[u8] {
        &source[self.range()]
    }

    /// The text, for a message.
    pub(crate) fn quote(self, source: &[u8]) -> String {
        const LONGEST: usize = 60;
        let text = self.text(source);
        let ellipsis = if text.len() > LONGEST { "..." } else { "" };
        format!("`{}{ellipsis}`", text[..text.len().min(LONGEST)].escape_ascii())
    }
}

#[cold]
pub(crate) fn input_error(source: &[u8], offset: u32, message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message).at(source, offset as usize)
}

fn too_deep() -> String {
    format!("nesting is deeper than the limit of {MAX_NESTING}")
}
