//! The memory behind a pointer argument, and its seeded contents.

use super::scalar::{ScalarType, Values};
use crate::semantics::{Rounding, mask};

/// What a pointer points to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub contents: Contents,
    /// The greatest power of two that is known to divide the address: `@16`.
    pub alignment: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// `ptr`: neither type nor size is known.
    Unknown,
    /// `f16(0,1)+32*u8[4096]`: records of random values. `f32[]` leaves their number open.
    Random { fields: Vec<Field>, records: Option<u64> },
    /// `u64[]=2,3,4`.
    Stated(Values),
}

/// `count` random values of one type within a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub count: u64,
    pub ty: ScalarType,
    /// Without bounds, floats are close to standard normal and integers have any bits.
    pub bounds: Option<Bounds>,
}

/// Values are uniform from the first bound up to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bounds {
    Integers(i128, i128),
    /// The bits of two `f64`.
    Floats(u64, u64),
}

impl Buffer {
    /// What `cuMemAlloc` guarantees, and so the default.
    pub const ALLOCATION_ALIGNMENT: u64 = 256;

    /// In bytes, if it is known.
    pub fn size(&self) -> Option<u64> {
        match &self.contents {
            Contents::Unknown => None,
            Contents::Random { fields, records } => records.map(|records| records.saturating_mul(record_size(fields))),
            Contents::Stated(values) => Some(values.size() as u64),
        }
    }

    /// The contents, if the launch spells them out.
    pub fn stated(&self) -> Option<&Values> {
        if let Contents::Stated(values) = &self.contents { Some(values) } else { None }
    }

    /// The type and the offset of the value that holds the byte at `offset`. Unknown contents count as bytes.
    pub fn element_at(&self, offset: u64) -> (ScalarType, u64) {
        let (ty, within) = match &self.contents {
            Contents::Unknown => (ScalarType::U8, 0),
            Contents::Stated(values) => (values.ty, offset),
            Contents::Random { fields, .. } => {
                let (index, within) = locate(fields, offset);
                (fields[index].ty, within)
            }
        };
        (ty, offset - within % ty.size() as u64)
    }

    /// Writes the bytes from `offset` on, which depend on nothing but `seed` and their own place.
    ///
    /// Random contents go on past the end, and stated ones are followed by zeros.
    pub fn fill(&self, seed: u64, offset: u64, out: &mut [u8]) {
        const ANY_BYTES: [Field; 1] = [Field { count: 1, ty: ScalarType::U64, bounds: None }];
        match &self.contents {
            Contents::Unknown => fill_random(&ANY_BYTES, seed, offset, out),
            Contents::Random { fields, .. } => fill_random(fields, seed, offset, out),
            Contents::Stated(Values { ty, values }) => {
                let size = ty.size() as u64;
                for (index, byte) in out.iter_mut().enumerate() {
                    let at = offset.saturating_add(index as u64);
                    *byte = values.get((at / size) as usize).map_or(0, |one| (one.bits >> (at % size * 8)) as u8);
                }
            }
        }
    }
}

impl Field {
    fn size(&self) -> u64 {
        self.count.saturating_mul(self.ty.size() as u64)
    }

    /// Turns 64 random bits into a value. No library function is used, so that every host draws the same.
    #[inline]
    fn draw(&self, random: u64) -> u64 {
        let Some(format) = self.ty.format() else {
            let Some(Bounds::Integers(low, high)) = self.bounds else { return random };
            return (low + ((u128::from(random) * (high - low) as u128) >> 64) as i128) as u64;
        };
        let value = if let Some(Bounds::Floats(low, high)) = self.bounds {
            let share = (random >> 11) as i64 as f64 / (1_u64 << 53) as f64;
            f64::from_bits(low) * (1.0 - share) + f64::from_bits(high) * share
        } else {
            // The sum of four uniform values has a variance of a third.
            let sum: u64 = (0..4).map(|lane| random >> (16 * lane) & mask(16)).sum();
            (sum as i64 as f64 - 131_069.5) * (3.0_f64.sqrt() / 65_536.0)
        };
        format.encode(value, Rounding::NearestEven)
    }
}

pub(super) fn record_size(fields: &[Field]) -> u64 {
    fields.iter().map(Field::size).fold(0, u64::saturating_add)
}

/// The field that holds the byte at `offset`, and the offset within that field.
fn locate(fields: &[Field], offset: u64) -> (usize, u64) {
    let (mut index, mut within) = (0, offset % record_size(fields));
    while within >= fields[index].size() {
        within -= fields[index].size();
        index += 1;
    }
    (index, within)
}

fn fill_random(fields: &[Field], seed: u64, offset: u64, mut out: &mut [u8]) {
    let (first, mut within) = locate(fields, offset);
    let (key, mut at) = (splitmix(seed, 0), offset);
    for field in fields.iter().cycle().skip(first) {
        // A lone field repeats without a seam.
        let left = if fields.len() == 1 { u64::MAX } else { field.size() - within };
        let (run, rest) = out.split_at_mut(left.min(out.len() as u64) as usize);
        let skipped = within % field.ty.size() as u64;
        let fill = [fill_run::<1>, fill_run::<2>, fill_run::<4>, fill_run::<8>][field.ty.size().ilog2() as usize];
        fill(field, key, at - skipped, skipped as usize, run);
        if rest.is_empty() {
            return;
        }
        (at, within, out) = (at.wrapping_add(left), 0, rest);
    }
}

/// Writes the values from offset `start` on, less the first `skipped` bytes.
fn fill_run<const SIZE: usize>(field: &Field, key: u64, start: u64, skipped: usize, out: &mut [u8]) {
    let value = |index: usize| field.draw(splitmix(key, start.wrapping_add((index * SIZE) as u64))).to_le_bytes();
    let (head, body) = out.split_at_mut((SIZE - skipped).min(out.len()));
    head.copy_from_slice(&value(0)[skipped..skipped + head.len()]);
    let (whole, tail) = body.as_chunks_mut::<SIZE>();
    for (index, element) in whole.iter_mut().enumerate() {
        element.copy_from_slice(&value(index + 1)[..SIZE]);
    }
    tail.copy_from_slice(&value(whole.len() + 1)[..tail.len()]);
}

/// Output number `index` of SplitMix64. Unlike a library's generator it can seek, and no upgrade changes it.
#[inline]
pub(super) fn splitmix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}
