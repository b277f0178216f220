//! What a copy of a kernel assumes.

use std::collections::BTreeMap;
use std::fmt;

/// Where a kernel learns of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The index of a parameter, and a byte offset within it.
    Parameter(usize, u64),
    /// An axis of `%ntid`.
    Block(usize),
    /// An axis of `%nctaid`.
    Grid(usize),
}

/// At most 32 bits, as one instruction tests them. A 64-bit argument is two, so that the high one alone can be assumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub source: Source,
    pub width: u32,
}

/// A small array of sizes or strides in device memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// The parameter that points to it.
    pub pointer: Source,
    /// `None` where the contents vary.
    pub bytes: Vec<Option<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub words: BTreeMap<Word, u64>,
    pub tables: Vec<Table>,
    /// A word in which other known launches differ. It is tested first.
    pub telling: Option<Word>,
}

impl Version {
    /// What both assume.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut words = self.words.clone();
        words.retain(|word, value| other.words.get(word) == Some(value));
        let shared = |table: &Table| {
            let other = other.tables.iter().find(|other| other.pointer == table.pointer)?;
            let bytes = table.bytes.iter().zip(&other.bytes).map(|(&one, &other)| one.filter(|_| one == other));
            Some(Table { pointer: table.pointer, bytes: bytes.collect() })
        };
        Self { words, tables: self.tables.iter().filter_map(shared).collect(), telling: None }
    }

    /// For `%tid` and then `%ctaid`, a number that each axis is below.
    pub(super) fn index_limits(&self) -> [[u64; 3]; 2] {
        let size = |source| self.words.get(&Word { source, width: 32 }).copied().unwrap_or(u64::MAX);
        [Source::Block, Source::Grid].map(|source| [0, 1, 2].map(|axis| size(source(axis))))
    }
}

impl Word {
    /// The next 32 bits of a parameter.
    pub fn above(self) -> Option<Self> {
        let Source::Parameter(index, offset) = self.source else { return None };
        (self.width == 32).then_some(Self { source: Source::Parameter(index, offset + 4), ..self })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Parameter(index, 0) => write!(out, "parameter {index}"),
            Self::Parameter(index, offset) => write!(out, "parameter {index} at byte {offset}"),
            Self::Block(axis) => write!(out, "block.{}", ["x", "y", "z"][axis]),
            Self::Grid(axis) => write!(out, "grid.{}", ["x", "y", "z"][axis]),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // The value of a low word says that the high one is zero, unless it is named.
        let is_implied = |word: &Word| {
            self.words.keys().any(|low| low.above() == Some(*word) && matches!(low.source, Source::Parameter(_, 0)))
        };
        let named = self.words.iter().filter(|&(word, &value)| value != 0 || !is_implied(word));
        let words = named.map(|(word, value)| format!("{} is {value}", word.source));
        let tables = self.tables.iter().map(|table| format!("{} points to the recorded sizes", table.pointer));
        out.write_str(&words.chain(tables).collect::<Vec<_>>().join(", "))
    }
}
