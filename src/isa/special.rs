//! The predefined registers, such as `%tid.x`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Type, data_lines, malformed};

/// A predefined, read-only register, or one component of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecialRegister(u8);

/// One register of `grammar/special-registers.txt`.
#[derive(Clone, Copy)]
struct Entry {
    name: &'static str,
    ty: Type,
    is_constant: bool,
    range: (u64, u64),
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let lines = data_lines(include_str!("../../grammar/special-registers.txt"));
    lines.flat_map(|line| parse(line).unwrap_or_else(|| malformed(line))).collect()
});

static BY_NAME: LazyLock<FxHashMap<&[u8], SpecialRegister>> = LazyLock::new(|| {
    ENTRIES.iter().zip(0..).map(|(entry, index)| (entry.name.as_bytes(), SpecialRegister(index))).collect()
});

fn parse(line: &'static str) -> Option<impl Iterator<Item = Entry>> {
    let mut fields = line.split_ascii_whitespace();
    let ty = Type::parse(fields.next()?)?;
    let is_constant = match fields.next()? {
        "constant" => true,
        "volatile" => false,
        _ => return None,
    };
    let range = match fields.next()?.split_once('-') {
        Some((low, high)) => (low.parse().ok()?, high.parse().ok()?),
        None => (0, u64::MAX >> (64 - ty.bits())),
    };
    Some(fields.map(move |name| Entry { name, ty, is_constant, range }))
}

impl SpecialRegister {
    /// Finds a register by its full name: `%laneid`, `%tid.x` (or `%tid.r`), or `%tid` for the whole vector.
    pub fn lookup(name: &[u8]) -> Option<Self> {
        if let [vector @ .., b'.', colour] = name
            && let Some(index) = b"rgba".iter().position(|letter| letter == colour)
        {
            return Self::lookup(&[vector, b".", &b"xyzw"[index..=index]].concat());
        }
        BY_NAME.get(name).copied()
    }

    pub fn name(self) -> &'static str {
        self.entry().name
    }

    /// The declared type, or that of each component of a vector.
    pub fn ty(self) -> Type {
        self.entry().ty
    }

    /// Whether a thread reads the same value every time.
    pub fn is_constant(self) -> bool {
        self.entry().is_constant
    }

    /// The lowest and the highest value that the manual allows.
    pub fn range(self) -> (u64, u64) {
        self.entry().range
    }

    fn entry(self) -> &'static Entry {
        &ENTRIES[usize::from(self.0)]
    }
}
