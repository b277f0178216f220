//! What instructions make of known bits and ranges. Few different sets occur in real code, so each gets a number,
//! and an instruction is evaluated once for each combination of them.

use std::hash::{Hash, Hasher};
use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bounds::{binary_bounds, unary_bound};
use super::{Abstract, Known};
use crate::isa::{Form, Modifier, Opcode, Type};
use crate::semantics::{Bits, evaluate_integer};

/// How many sets and results are kept from one function for the next.
const KEPT: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// A predicate that is certain.
    #[inline]
    pub fn truth(truth: bool) -> Self {
        Self(Self::CONSTANT | (64 + u32::from(truth)))
    }
}

/// Stands for a form together with what is known of its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TransferId(u32);

impl TransferId {
    /// For an instruction whose results do not follow from that.
    pub const NONE: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One result of an instruction, and what is known of its sources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Transfer {
    form: u32,
    /// Which result is meant, the widths of the others and of the last, and their number.
    results: [u8; 4],
    /// A byte for each source: a constant's width, or `SET`.
    kinds: u32,
    /// A constant's bits, or the number of a set. If there are at most two, the high words of constants follow.
    sources: [u32; Self::MAX_SOURCES],
}

impl Transfer {
    pub const MAX_SOURCES: usize = 4;
    const SET: u8 = u8::MAX;

    #[inline]
    pub fn new(form: &Form, result_count: u8, width: u8, last_width: u8) -> Self {
        Self { form: form.id, results: [0, width, last_width, result_count], kinds: 0, sources: [0; Self::MAX_SOURCES] }
    }

    #[inline]
    pub fn read_constant(&mut self, index: usize, bits: u32, width: u8) {
        (self.kinds, self.sources[index]) = (self.kinds | u32::from(width) << (8 * index), bits);
    }

    /// Only for one of at most two sources.
    #[inline]
    pub fn read_wide_constant(&mut self, index: usize, bits: u64, width: u8) {
        self.read_constant(index, bits as u32, width);
        self.sources[index + 2] = (bits >> 32) as u32;
    }

    #[inline]
    pub fn read_set(&mut self, index: usize, set: KnownId) {
        self.read_constant(index, set.0, Self::SET);
    }
}

impl Hash for Transfer {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c, d] = self.sources.map(u64::from);
        state.write_u64(a << 32 | b);
        state.write_u64((c << 32 | d) ^ u64::from(self.form) << 20 ^ u64::from(self.results[0]) << 16);
    }
}

/// What a set that holds an instruction's result makes of the set of a source.
#[derive(Clone, Copy)]
pub enum Narrowed {
    Same,
    To(KnownId),
    Empty,
}

pub struct Transfers {
    sets: Vec<Known>,
    ids: FxHashMap<Known, KnownId>,
    results: FxHashMap<Transfer, (KnownId, TransferId)>,
    meets: FxHashMap<(KnownId, KnownId), Option<KnownId>>,
    /// The answers of [`narrow_sources`](Self::narrow_sources).
    narrowed: FxHashMap<(Transfer, KnownId), [Narrowed; 2]>,
}

impl Default for Transfers {
    fn default() -> Self {
        let (sets, ids, results, meets, narrowed) = Default::default();
        let mut this = Self { sets, ids, results, meets, narrowed };
        this.ids.reserve(200);
        this.results.reserve(200);
        // In the order in which `KnownId` numbers them.
        (1..=64).map(Known::any).chain([0, 1].map(|bit| Known::exactly(bit, 1))).for_each(|set| _ = this.intern(set));
        this
    }
}

impl Transfers {
    /// Forgets everything if much has gathered, and returns whether it did. No earlier number may be used after that.
    pub fn trim(&mut self) -> bool {
        let is_full = self.sets.len() + self.results.len() + self.meets.len() + self.narrowed.len() > KEPT;
        if is_full {
            *self = Self::default();
        }
        is_full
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

    /// What is left of `set` within `bound`, or `None` if certainly nothing is.
    #[inline]
    pub fn meet(&mut self, set: KnownId, bound: KnownId) -> Option<KnownId> {
        if set == bound || set == KnownId::any(1) && [false, true].map(KnownId::truth).contains(&bound) {
            return Some(bound);
        }
        self.meets.get(&(set, bound)).copied().unwrap_or_else(|| {
            let is_within = self[bound].join(&self[set]) == self[bound];
            let both = if is_within { Some(set) } else { self[set].meet(&self[bound]).map(|both| self.intern(both)) };
            self.meets.insert((set, bound), both);
            both
        })
    }

    /// What is left of the first two sources if the result is in `result`.
    #[inline(always)]
    pub fn narrow_sources(&mut self, form: &Form, transfer: Transfer, result: KnownId) -> [Narrowed; 2] {
        self.narrowed.get(&(transfer, result)).copied().unwrap_or_else(|| self.find_narrowed(form, transfer, result))
    }

    #[cold]
    fn find_narrowed(&mut self, form: &Form, transfer: Transfer, result: KnownId) -> [Narrowed; 2] {
        let sources = self.sources(transfer);
        let bounds = match sources[..] {
            [source] => [unary_bound(form, self[result], source), None],
            [a, b] => binary_bounds(form, self[result], a, b),
            _ => [None; 2],
        };
        let narrowed = [0, 1].map(|index| {
            let Some(bound) = bounds[index] else { return Narrowed::Same };
            let (source, bound) = (self.intern(sources[index]), self.intern(bound));
            match self.meet(source, bound) {
                Some(set) if set == source => Narrowed::Same,
                set => set.map_or(Narrowed::Empty, Narrowed::To),
            }
        });
        self.narrowed.insert((transfer, result), narrowed);
        narrowed
    }

    #[inline(always)]
    pub fn result(&mut self, form: &Form, mut transfer: Transfer, index: u8) -> (KnownId, TransferId) {
        transfer.results[0] = index;
        self.results.get(&transfer).copied().unwrap_or_else(|| self.evaluate(form, transfer))
    }

    fn sources(&self, transfer: Transfer) -> SmallVec<[Known; 4]> {
        let kinds = transfer.kinds.to_le_bytes().into_iter().take_while(|&kind| kind != 0);
        let high_words =
            if transfer.kinds >> 16 == 0 { [transfer.sources[2], transfer.sources[3], 0, 0] } else { [0; 4] };
        let source = |((kind, low), high): ((u8, u32), u32)| match kind {
            Transfer::SET => self[KnownId(low)],
            width => Known::exactly(u64::from(high) << 32 | u64::from(low), width.min(64).into()),
        };
        kinds.zip(transfer.sources).zip(high_words).map(source).collect()
    }

    #[cold]
    fn evaluate(&mut self, form: &Form, transfer: Transfer) -> (KnownId, TransferId) {
        let [index, width, last_width, count] = transfer.results;
        let sources = self.sources(transfer);
        let widths: SmallVec<[u32; 4]> = (1..count).map(|_| width.into()).chain([last_width.into()]).collect();
        let width = widths[usize::from(index)];
        let result = evaluate_integer(&mut Abstract, form, &sources, &widths)
            .and_then(|results| results.get(usize::from(index)).copied())
            .filter(|result| result.width == width);
        let id = match result {
            Some(result) => self.intern(result),
            None => self.unknown_result(form, width),
        };
        let entry = (id, TransferId(self.results.len() as u32));
        self.results.insert(transfer, entry);
        entry
    }

    /// What holds of a result whatever the sources are: a narrow one extends into its register.
    #[inline(always)]
    pub fn unknown_result(&mut self, form: &Form, width: u32) -> KnownId {
        match (form.opcode, &*form.types) {
            (Opcode::Ld | Opcode::Ldu | Opcode::Cvt, [ty, ..])
                if ty.bits() < width.min(64) && !ty.is_float() && !form.has(Modifier::Pack) =>
            {
                self.extended(*ty, width.min(64))
            }
            _ => KnownId::any(width),
        }
    }

    fn extended(&mut self, ty: Type, width: u32) -> KnownId {
        self.intern(Abstract.resize(Known::any(ty.bits()), width, ty.is_signed()))
    }
}

impl Index<KnownId> for Transfers {
    type Output = Known;

    #[inline]
    fn index(&self, id: KnownId) -> &Known {
        &self.sets[(id.0 & !KnownId::CONSTANT) as usize]
    }
}
