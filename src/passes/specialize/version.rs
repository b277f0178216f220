//! What a copy of a kernel assumes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::source::Source;
use super::term::Term;
use crate::analysis::Known;
use crate::semantics::mask;

/// A size has at most this many bits, so that the sum of two still fits a signed word.
pub(super) const SIZE_BITS: u32 = 30;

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

/// What a copy assumes short of a value. All threads of a block agree on the terms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// It is not negative, and has at most so many bits, up to 32.
    Fits(Term, u32),
    /// So many of its low bits are zero.
    Aligned(Term, u32),
    /// It is a size, and a power of two or zero.
    PowerOfTwo(Term),
    /// Both are sizes, and `low + slack <= high`.
    AtMost { low: Term, slack: u64, high: Term },
    /// This has no test of its own: a thread that takes such a path before its first effect leaves the copy.
    NoRarePath,
}

impl Fact {
    /// The terms that it speaks of, each with the bits that it takes to be zero.
    pub fn zeros(&self) -> Vec<(&Term, u64)> {
        let above = |term: &Term, bits| mask(term.width()) & !mask(bits);
        match self {
            Self::Fits(term, bits) => vec![(term, above(term, *bits))],
            Self::Aligned(term, bits) => vec![(term, mask(*bits))],
            Self::PowerOfTwo(term) => vec![(term, above(term, SIZE_BITS))],
            Self::AtMost { low, high, .. } => [low, high].map(|term| (term, above(term, SIZE_BITS))).into(),
            Self::NoRarePath => Vec::new(),
        }
    }

    /// Whether it is certain, if the values of some terms are `given`.
    pub fn follows_from(&self, given: &impl Fn(&Term) -> Option<Known>) -> bool {
        self.zeros().into_iter().all(|(term, zeros)| term.values(given).zeros & zeros == zeros)
            && match self {
                Self::PowerOfTwo(term) => term.values(given).constant().is_some_and(|bits| bits.count_ones() <= 1),
                Self::AtMost { low, slack, high } => {
                    low.values(given).unsigned.1 + slack <= high.values(given).unsigned.0
                }
                _ => true,
            }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub words: BTreeMap<Word, u64>,
    pub facts: BTreeSet<Fact>,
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
        let (facts, tables) = (&self.facts & &other.facts, self.tables.iter().filter_map(shared).collect());
        Self { words, facts, tables, telling: None }
    }

    /// By term, the bits that the facts take to be zero.
    pub(super) fn zeros(&self) -> BTreeMap<&Term, u64> {
        let mut all = BTreeMap::new();
        self.facts.iter().flat_map(Fact::zeros).for_each(|(term, zeros)| *all.entry(term).or_default() |= zeros);
        all
    }

    /// The value of a term that is read from the launch, if all its words are assumed.
    pub fn exact(&self, term: &Term) -> Option<Known> {
        let &Term::Launch(source, width) = term else { return None };
        let low = Word { source, width: 32 };
        let high = if width == 64 { *self.words.get(&low.above()?)? } else { 0 };
        Some(Known::exactly(self.words.get(&low)? | high << 32, width))
    }

    /// What is assumed of a term itself, apart from its parts.
    pub(super) fn given(&self, term: &Term) -> Option<Known> {
        let own = self.facts.iter().flat_map(Fact::zeros).filter(|&(other, _)| other == term);
        let with_zeros = |zeros| Known { zeros, ..Known::any(term.width()) };
        self.exact(term).or_else(|| own.map(|(_, zeros)| zeros).reduce(|all, one| all | one).map(with_zeros))
    }

    /// For `%tid` and then `%ctaid`, a number that each axis is below.
    pub(super) fn index_limits(&self) -> [[u64; 3]; 2] {
        let size = |source| Term::Launch(source, 32).values(&|term| self.given(term)).unsigned.1;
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

impl fmt::Display for Fact {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fits(term, bits) => write!(out, "{term} fits {bits} bits"),
            Self::Aligned(term, bits) => write!(out, "{term} is a multiple of {}", 1 << bits),
            Self::PowerOfTwo(term) => write!(out, "{term} is a power of two"),
            Self::AtMost { low, slack: 0, high } => write!(out, "{low} is at most {high}"),
            Self::AtMost { low: Term::Constant(0, _), slack, high } => write!(out, "{high} is at least {slack}"),
            Self::AtMost { low, slack, high } => write!(out, "{low} + {slack} is at most {high}"),
            Self::NoRarePath => out.write_str("no division needs 64 bits and no assertion fails"),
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
        let is_weaker = |fact: &&Fact| {
            let Fact::Fits(term, bits) = fact else { return false };
            self.facts.iter().any(|other| matches!(other, Fact::Fits(same, fewer) if same == term && fewer < bits))
        };
        let facts = self.facts.iter().filter(|fact| !is_weaker(fact)).map(Fact::to_string);
        out.write_str(&words.chain(facts).chain(tables).collect::<Vec<_>>().join(", "))
    }
}
