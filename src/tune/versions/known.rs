//! All that a launch tells of what a kernel reads.

use crate::analysis::Known;
use crate::launch::Binding;
use crate::passes::specialize::{Fact, Source, Table, Term, Version, Word};

/// A longer array is data rather than sizes.
const MOST_TABLE_BYTES: usize = 512;

/// `words` are what the kernel reads, with the two halves of a 64-bit value as a pair.
pub fn about(binding: &Binding, words: &[(Word, Option<Word>)]) -> Version {
    let mut version = Version::default();
    for &(low, high) in words {
        let exact = |word: Word| Some((word, value(binding, word).filter(|&(_, varies)| !varies)?.0));
        version.words.extend(exact(low));
        // A size that varies is still likely to fit 32 bits.
        let is_zero = |&high: &Word| value(binding, high).is_some_and(|(bits, _)| bits == 0);
        version.words.extend(high.and_then(exact).or(high.filter(is_zero).map(|high| (high, 0))));
    }
    for (index, parameter) in binding.parameters.iter().enumerate() {
        for pointer in &parameter.pointers {
            let values = binding.buffers[pointer.buffer].stated();
            let values = values.filter(|values| values.ty.format().is_none() && values.size() <= MOST_TABLE_BYTES);
            version.tables.extend(values.map(|values| Table {
                pointer: Source::Parameter(index, pointer.offset as u64),
                bytes: values.bytes().map(|(byte, varies)| (!varies).then_some(byte)).collect(),
            }));
        }
    }
    version
}

/// Whether a fact holds for a launch. A value that varies is taken to stay in range, and not to stay round.
pub fn bears_out(binding: &Binding, fact: &Fact) -> bool {
    let trusts_typical = !matches!(fact, Fact::PowerOfTwo(_) | Fact::Aligned(..));
    let given = |term: &Term| match (term, term.converted_pointer().unwrap_or(term)) {
        // A tile is in bounds for most blocks if it is for the first.
        (Term::IndexBelow(_), _) => Some(Known::exactly(0, 32)),
        (_, &Term::Launch(source, width)) => alignment(binding, source).filter(|_| width == 64).or_else(|| {
            let (bits, varies) = value(binding, Word { source, width })?;
            (trusts_typical || !varies).then(|| Known::exactly(bits, width))
        }),
        _ => None,
    };
    fact.follows_from(&given)
}

fn alignment(binding: &Binding, source: Source) -> Option<Known> {
    let Source::Parameter(index, offset) = source else { return None };
    let pointer = binding.parameters.get(index)?.pointers.iter().find(|pointer| pointer.offset as u64 == offset)?;
    Some(Known { zeros: binding.buffers[pointer.buffer].alignment - 1, ..Known::any(64) })
}

/// A word's value, and whether that is only typical. Part of a pointer has none.
fn value(binding: &Binding, word: Word) -> Option<(u64, bool)> {
    let launch = binding.launch;
    match word.source {
        Source::Block(axis) => Some((launch.block[axis].into(), launch.varying.block[axis])),
        Source::Grid(axis) => Some((launch.grid[axis].into(), launch.varying.grid[axis])),
        Source::Parameter(index, offset) => {
            let (parameter, start) = (binding.parameters.get(index)?, offset as usize);
            let bytes = start..start + word.width as usize / 8;
            let bits =
                parameter.bytes.get(bytes.clone())?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
            let is_pointer =
                parameter.pointers.iter().any(|pointer| pointer.offset < bytes.end && start < pointer.offset + 8);
            (!is_pointer).then(|| (bits, parameter.varies[bytes].contains(&true)))
        }
    }
}
