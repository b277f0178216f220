//! The line that an instrumented kernel prints: `TAG KERNEL LAYOUT WORD... COUNT CHECKSUM`, with numbers in hex.
//!
//! The layout, such as `(t8,i4,i4+g4+f8)`, lists each parameter's fields with their sizes. The words are the grid, the
//! block, the dynamic shared memory, and then those of each field.

use std::fmt;

/// Its number is the version of the format.
pub const TAG: &str = "ptx-opt-launch-1 ";
/// The words before those of the fields.
pub const SIZE_WORDS: usize = 7;
/// The longest table that is recorded.
pub const TABLE_WORDS: usize = 32;
/// A 64-bit integer in this range is taken for an address. Its word is the range's start plus its alignment.
pub const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 57;
/// An odd number with well mixed bits.
pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// CUDA's limit for all the parameters of a kernel.
const MAX_PARAMETER_BYTES: usize = 32764;

/// Some bytes of a parameter. Each number is a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// Or a pointer, or the bits of a float.
    Integer(usize),
    Float(usize),
    /// A pointer to integers of this size. After its own word comes one for each entry: its value plus one, or zero if
    /// it was not seen. The last word stands for all entries past [`TABLE_WORDS`].
    Table(usize),
    /// Not recorded.
    Gap(usize),
}

impl Field {
    pub fn size(self) -> usize {
        match self {
            Self::Integer(size) | Self::Float(size) | Self::Gap(size) => size,
            Self::Table(_) => 8,
        }
    }

    pub fn words(self) -> usize {
        match self {
            Self::Integer(_) | Self::Float(_) => 1,
            Self::Table(_) => TABLE_WORDS + 2,
            Self::Gap(_) => 0,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (letter, size) = text.split_at_checked(1)?;
        match (letter, size.parse().ok()?) {
            ("i", size @ (1 | 2 | 4 | 8)) => Some(Self::Integer(size)),
            ("f", size @ (4 | 8)) => Some(Self::Float(size)),
            ("t", size @ (4 | 8)) => Some(Self::Table(size)),
            ("g", size @ 1..=MAX_PARAMETER_BYTES) => Some(Self::Gap(size)),
            _ => None,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(size) => write!(out, "i{size}"),
            Self::Float(size) => write!(out, "f{size}"),
            Self::Table(size) => write!(out, "t{size}"),
            Self::Gap(size) => write!(out, "g{size}"),
        }
    }
}

/// What all lines of one kernel share. It displays as `KERNEL LAYOUT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Header {
    pub kernel: String,
    pub parameters: Vec<Vec<Field>>,
}

impl Header {
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.parameters.iter().flatten().copied()
    }

    pub fn words(&self) -> usize {
        SIZE_WORDS + self.fields().map(Field::words).sum::<usize>()
    }

    fn parse(kernel: &str, layout: &str) -> Option<Self> {
        let parameters = layout.strip_prefix('(')?.strip_suffix(')')?.split_terminator(',');
        let parameters = parameters.map(|fields| fields.split('+').map(Field::parse).collect());
        let header = Self { kernel: kernel.into(), parameters: parameters.collect::<Option<_>>()? };
        (header.fields().map(Field::size).sum::<usize>() <= MAX_PARAMETER_BYTES).then_some(header)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameter = |fields: &Vec<Field>| fields.iter().map(Field::to_string).collect::<Vec<_>>().join("+");
        write!(out, "{} ({})", self.kernel, self.parameters.iter().map(parameter).collect::<Vec<_>>().join(","))
    }
}

pub struct Line {
    pub header: Header,
    pub words: Vec<u64>,
    /// How many launches it stands for.
    pub count: u64,
}

impl Line {
    /// Reads what follows the tag, unless it is torn.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut tokens = text.utf8_chunks().next()?.valid().split_ascii_whitespace();
        let header = Header::parse(tokens.next()?, tokens.next()?)?;
        let mut number = || u64::from_str_radix(tokens.next()?, 16).ok();
        let mut words = (0..=header.words()).map(|_| number()).collect::<Option<Vec<_>>>()?;
        let is_whole = number()? == checksum(&header.to_string(), &words);
        let count = words.pop().filter(|&count| is_whole && count > 0)?;
        Some(Self { header, words, count })
    }
}

/// Covers `KERNEL LAYOUT`, and the numbers that follow it. A kernel starts from that of no numbers.
pub fn checksum(header: &str, numbers: &[u64]) -> u64 {
    let mix = |hash: u64, number: u64| {
        let product = (hash ^ number).wrapping_mul(MULTIPLIER);
        product ^ product >> 32
    };
    header.bytes().map(u64::from).chain(numbers.iter().copied()).fold(1, mix)
}
