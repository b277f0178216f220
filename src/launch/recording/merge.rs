//! Turns one kernel's recorded words into launches.

use std::array;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::line::{ADDRESSES, Field, Header, SIZE_WORDS, TABLE_WORDS};
use crate::launch::argument::{Argument, Part};
use crate::launch::buffer::{Buffer, Contents};
use crate::launch::description::{KernelPattern, Launch, Varying};
use crate::launch::file::LaunchFile;
use crate::launch::notation::without_payload;
use crate::launch::scalar::{Scalar, ScalarType, Values};
use crate::semantics::{Word, mask};

/// A launch stands alone if it is at least one in so many of its kernel's.
const FREQUENT: u64 = 8;

/// Launches that have their pointers in the same places, and tables of the same lengths.
#[derive(Default)]
struct Group<'a> {
    /// The most frequent comes first.
    members: Vec<&'a [u64]>,
    count: u64,
}

pub fn launches(header: &Header, counts: &BTreeMap<Vec<u64>, u64>) -> Vec<Launch> {
    let total = counts.values().copied().fold(0, u64::saturating_add);
    let mut by_count: Vec<_> = counts.iter().collect();
    by_count.sort_by_key(|&(_, count)| Reverse(count));
    let mut groups = BTreeMap::<_, Group>::new();
    for (rank, (words, &count)) in by_count.into_iter().enumerate() {
        let alone = if count.saturating_mul(FREQUENT) >= total { rank } else { usize::MAX };
        let shape = places(header).map(|(field, place)| pointer(field, &words[place]).map(|(_, length)| length));
        let group = groups.entry((alone, shape.collect::<Vec<_>>())).or_default();
        group.members.push(words);
        group.count = group.count.saturating_add(count);
    }
    let named = |(number, group): (usize, &Group)| {
        let suffix = if groups.len() > 1 { format!("/{number}") } else { String::new() };
        Some(Launch { name: Some(format!("{}{suffix}", header.kernel)), ..group.launch(header)? })
    };
    // A line that was made by hand may hold sizes that no GPU takes.
    let is_valid = |launch: &Launch| {
        LaunchFile::parse("", LaunchFile { launches: vec![launch.clone()] }.to_string().as_bytes()).is_ok()
    };
    (1..).zip(groups.values()).filter_map(named).filter(is_valid).collect()
}

/// Each field, and where its words are.
fn places(header: &Header) -> impl Iterator<Item = (Field, Range<usize>)> {
    header.fields().scan(SIZE_WORDS, |end, field| {
        *end += field.words();
        Some((field, *end - field.words()..*end))
    })
}

/// If the field holds an address: its alignment, and the length of its table, which is 0 for none.
fn pointer(field: Field, words: &[u64]) -> Option<(u64, usize)> {
    let (word, entries) = words.split_first()?;
    let is_address = matches!(field, Field::Integer(8) | Field::Table(_)) && ADDRESSES.contains(word);
    let length = entries.iter().rposition(|&entry| entry != 0).filter(|&last| last < TABLE_WORDS);
    is_address.then(|| (1 << word.trailing_zeros(), length.map_or(0, |last| last + 1)))
}

impl Group<'_> {
    fn launch(&self, header: &Header) -> Option<Launch> {
        // Unanchored, a name would also be found within longer ones in other modules.
        let kernel = KernelPattern::new(&format!("^{}$", regex_lite::escape(&header.kernel))).ok()?;
        let mut parts = places(header).map(|(field, place)| self.parts(field, place));
        let argument = |fields: &Vec<Field>| argument(fields, parts.by_ref().take(fields.len()).flatten().collect());
        let args = header.parameters.iter().map(argument).collect();
        let sizes: [Scalar; SIZE_WORDS] = array::from_fn(|index| self.word(index));
        let [gx, gy, gz, bx, by, bz, shared] = sizes.map(|size| size.bits as u32);
        let varies = |first: usize| array::from_fn(|axis| sizes[first + axis].varies);
        Some(Launch {
            shared,
            varying: Varying { grid: varies(0), block: varies(3), shared: sizes[6].varies },
            count: self.count.min(i64::MAX as u64),
            ..Launch::new(kernel, [gx, gy, gz], [bx, by, bz], args)
        })
    }

    fn word(&self, index: usize) -> Scalar {
        let bits = self.members[0][index];
        Scalar { bits, varies: self.members.iter().any(|words| words[index] != bits) }
    }

    fn parts(&self, field: Field, place: Range<usize>) -> Vec<Part> {
        let pointers = self.members.iter().filter_map(|words| pointer(field, &words[place.clone()]));
        if let Some((alignment, length)) = pointers.min() {
            let entry = |index: usize| {
                let Scalar { bits, varies } = self.word(place.start + 1 + index);
                Scalar { bits: bits.saturating_sub(1) & mask(32), varies: varies || bits == 0 }
            };
            let contents = match field {
                Field::Table(size) if length > 0 => {
                    Contents::Stated(Values { ty: unsigned(size), values: (0..length).map(entry).collect() })
                }
                _ => Contents::Unknown,
            };
            return vec![Part::Pointer(Buffer { contents, alignment })];
        }
        let ty = match field {
            Field::Gap(size) => return unknown(size),
            Field::Float(4) => ScalarType::F32,
            Field::Float(_) => ScalarType::F64,
            _ => unsigned(field.size()),
        };
        let Scalar { bits, varies } = self.word(place.start);
        vec![Part::Values(Values { ty, values: vec![Scalar { bits: bits & mask(ty.width()), varies }] })]
    }
}

/// A parameter that is one number is written as a plain number.
fn argument(fields: &[Field], parts: Vec<Part>) -> Argument {
    let ([field], [Part::Values(Values { ty, values })]) = (fields, &parts[..]) else { return Argument::Parts(parts) };
    let Scalar { bits, varies } = values[0];
    match field {
        Field::Gap(_) => Argument::Parts(parts),
        Field::Float(_) => {
            let value = ty.show(bits).parse().map_or(f64::NAN, without_payload);
            Argument::Float { bits: value.to_bits(), varies }
        }
        _ => Argument::Integer { value: Word::new(bits, ty.width()).signed(), varies },
    }
}

fn unsigned(size: usize) -> ScalarType {
    [ScalarType::U8, ScalarType::U16, ScalarType::U32, ScalarType::U64][size.ilog2() as usize]
}

/// So many bytes, of which nothing may be assumed.
fn unknown(size: usize) -> Vec<Part> {
    let runs = [(ScalarType::U8, size % 4), (ScalarType::U32, size / 4)].into_iter().filter(|&(_, count)| count > 0);
    runs.map(|(ty, count)| Part::Values(Values { ty, values: vec![Scalar { bits: 0, varies: true }; count] })).collect()
}
