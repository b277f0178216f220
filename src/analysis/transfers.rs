//! What instructions make of known bits and ranges. Few different sets occur in real code, so each gets a number,
//! and an instruction is evaluated once for each combination of them.

use std::hash::{Hash, Hasher};
use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Abstract, Known};
use crate::isa::{Form, Modifier, Opcode};
use crate::semantics::{Bits, evaluate_integer};

/// How many sets and results are kept from one function for the next.
const KEPT: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownId(u32);

impl KnownId {
    /// Marks the sets with one member.
    const CONSTANT: u32 = 1 << 31;

    #[inline]
    pub fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// [`Known::any`], or its low 64 bits.
    #[inline]
    pub fn any(width: u32) -> Self {
        Self(width.clamp(1, 64) - 1)
    }
}

/// One result of an instruction, and what is known of its sources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Transfer {
    /// The form, the number of results, the widths of the last and of the others, and which one is meant.
    header: u64,
    /// A byte for each source: a constant's width, or `SET`.
    kinds: u64,
    /// A constant's bits, or the number of a set.
    sources: [u64; Self::MAX_SOURCES],
}

impl Transfer {
    pub const MAX_SOURCES: usize = 4;
    const SET: u8 = u8::MAX;

    #[inline]
    pub fn new(form: &Form, result_count: u8, width: u8, last_width: u8) -> Self {
        let header = u64::from(form.id) << 32 | u64::from(u32::from_le_bytes([0, width, last_width, result_count]));
        Self { header, kinds: 0, sources: [0; Self::MAX_SOURCES] }
    }

    #[inline]
    pub fn read_constant(&mut self, index: usize, bits: u64, width: u8) {
        (self.kinds, self.sources[index]) = (self.kinds | u64::from(width) << (8 * index), bits);
    }

    #[inline]
    pub fn read_set(&mut self, index: usize, set: KnownId) {
        self.read_constant(index, set.0.into(), Self::SET);
    }
}

impl Hash for Transfer {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c, d] = self.sources;
        [self.header, a ^ c.rotate_left(32), b ^ d.rotate_left(32)].into_iter().for_each(|word| state.write_u64(word));
    }
}

pub struct Transfers {
    sets: Vec<Known>,
    ids: FxHashMap<Known, KnownId>,
    results: FxHashMap<Transfer, KnownId>,
}

impl Default for Transfers {
    fn default() -> Self {
        let mut this = Self { sets: Vec::new(), ids: FxHashMap::default(), results: FxHashMap::default() };
        (1..=64).for_each(|width| _ = this.intern(Known::any(width)));
        this
    }
}

impl Transfers {
    /// Forgets everything if much has gathered. No earlier number may be used after this.
    pub fn trim(&mut self) {
        if self.sets.len() + self.results.len() > KEPT {
            *self = Self::default();
        }
    }

    pub fn intern(&mut self, set: Known) -> KnownId {
        *self.ids.entry(set).or_insert_with(|| {
            self.sets.push(set);
            KnownId((self.sets.len() as u32 - 1) | set.constant().map_or(0, |_| KnownId::CONSTANT))
        })
    }

    #[inline]
    pub fn join(&mut self, a: KnownId, b: KnownId) -> KnownId {
        let any = KnownId::any(self[a].width);
        match (a, b) {
            _ if a == b => a,
            _ if a == any || b == any => any,
            _ => self.intern(self[a].join(&self[b])),
        }
    }

    #[inline(always)]
    pub fn result(&mut self, form: &Form, mut transfer: Transfer, index: u8) -> KnownId {
        transfer.header |= u64::from(index);
        self.results.get(&transfer).copied().unwrap_or_else(|| self.evaluate(form, transfer))
    }

    #[cold]
    fn evaluate(&mut self, form: &Form, transfer: Transfer) -> KnownId {
        let [index, width, last_width, count, ..] = transfer.header.to_le_bytes();
        let kinds = transfer.kinds.to_le_bytes().into_iter().take_while(|&kind| kind != 0);
        let source = |(kind, bits): (u8, u64)| {
            if kind == Transfer::SET { self[KnownId(bits as u32)] } else { Known::exactly(bits, kind.min(64).into()) }
        };
        let sources: SmallVec<[Known; 4]> = kinds.zip(transfer.sources).map(source).collect();
        let widths: SmallVec<[u32; 4]> = (1..count).map(|_| width.into()).chain([last_width.into()]).collect();
        let width = widths[usize::from(index)];
        let result = evaluate_integer(&mut Abstract, form, &sources, &widths)
            .and_then(|results| results.get(usize::from(index)).copied())
            .filter(|result| result.width == width);
        let id = match result {
            Some(result) => self.intern(result),
            None => self.unknown_result(form, width),
        };
        self.results.insert(transfer, id);
        id
    }

    /// What holds of a result whatever the sources are: a narrow one extends into its register.
    #[inline]
    pub fn unknown_result(&mut self, form: &Form, width: u32) -> KnownId {
        match (form.opcode, &*form.types) {
            (Opcode::Ld | Opcode::Ldu | Opcode::Cvt, [ty, ..])
                if ty.bits() < width.min(64) && !ty.is_float() && !form.has(Modifier::Pack) =>
            {
                self.intern(Abstract.resize(Known::any(ty.bits()), width.min(64), ty.is_signed()))
            }
            _ => KnownId::any(width),
        }
    }
}

impl Index<KnownId> for Transfers {
    type Output = Known;

    #[inline]
    fn index(&self, id: KnownId) -> &Known {
        &self.sets[(id.0 & !KnownId::CONSTANT) as usize]
    }
}
