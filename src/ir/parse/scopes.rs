//! Resolves names through nested blocks, register ranges and vector elements.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Register, RegisterId, Symbol, SymbolId, with_room};
use crate::isa::Type;
use crate::syntax::{Declaration, Prefix, Space, Span};

const NONE: u32 = u32::MAX;
const RECENT_RANGES: usize = 16;

/// One declared name or range of names.
struct Binding {
    name: Span,
    count: Option<u64>,
    meaning: Meaning,
    /// The binding of the same name that was visible before.
    hides: u32,
    /// Where this one's entries in `Scopes::slots` start, unless it is too large for them.
    first_slot: u32,
}

#[derive(Clone, Copy)]
enum Meaning {
    Registers { ty: Type, lanes: u8, is_result: bool },
    Symbol(Space),
}

#[derive(Clone, Copy)]
pub enum Resolved {
    /// `lanes` registers with consecutive ids.
    Registers {
        first: RegisterId,
        lanes: u8,
        ty: Type,
    },
    Symbol(SymbolId),
}

/// A range of scalar registers that no other declaration in sight competes with.
#[derive(Clone, Copy)]
struct RecentRange {
    prefix: Prefix,
    count: u32,
    first_slot: u32,
    register: Register,
}

/// The innermost binding of each name.
struct NameTable<'a> {
    bindings: FxHashMap<&'a [u8], u32>,
    /// A bit for the first byte of each name, modulo 64. That tells most labels and outside names from them.
    initials: u64,
}

impl<'a> NameTable<'a> {
    fn with_capacity(capacity: usize) -> Self {
        Self { bindings: FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher), initials: 0 }
    }

    /// Returns the binding that the name had.
    fn bind(&mut self, name: &'a [u8], binding: u32) -> u32 {
        self.initials |= 1 << (name[0] % 64);
        self.bindings.insert(name, binding).unwrap_or(NONE)
    }

    /// `None` if the name was never bound, and `NONE` if it no longer is.
    #[inline(always)]
    fn get(&self, name: &[u8]) -> Option<u32> {
        self.may_have(name).then(|| self.bindings.get(name).copied())?
    }

    #[inline(always)]
    fn may_have(&self, name: &[u8]) -> bool {
        self.initials >> (name[0] % 64) & 1 != 0
    }
}

pub struct Scopes<'a> {
    source: &'a [u8],
    bindings: Vec<Binding>,
    single: NameTable<'a>,
    ranges: NameTable<'a>,
    /// How many visible single names look like a member of a range, as `%r4` does. Mostly none do.
    numbered_singles: u32,
    /// Visible bindings, innermost last, and where each open block's own begin.
    visible: Vec<u32>,
    block_starts: Vec<usize>,
    /// The register or symbol of each member, made at its first use.
    slots: Vec<u32>,
    slot_budget: usize,
    sparse_slots: FxHashMap<(u32, u64), u32>,
    /// Nearly every operand is found here, by a hash of its prefix.
    recent: [Option<RecentRange>; RECENT_RANGES],
    pub registers: Vec<Register>,
    pub symbols: Vec<Symbol>,
    pub visibility: Vec<Span>,
}

impl<'a> Scopes<'a> {
    /// A body of `size` bytes cannot use more registers than that, whatever it declares.
    pub fn new(source: &'a [u8], size: usize) -> Self {
        let name = Span::default();
        // Binding 0 is for the registers that the source does not declare.
        let everywhere =
            Binding { name, count: None, meaning: Meaning::Symbol(Space::Other), hides: NONE, first_slot: NONE };
        let mut registers = with_room(size / 48, []);
        registers.push(Register { ty: Type::Pred, name, number: None, lane: None, is_result: false, binding: 0 });
        Self {
            source,
            bindings: with_room(1, [everywhere]),
            single: NameTable::with_capacity(28),
            ranges: NameTable::with_capacity(14),
            numbered_singles: 0,
            visible: with_room(0, []),
            block_starts: Vec::new(),
            slots: with_room(size / 32, []),
            slot_budget: size,
            sparse_slots: FxHashMap::default(),
            recent: [None; RECENT_RANGES],
            registers,
            symbols: with_room(0, []),
            visibility: with_room(1, [Span { start: 0, end: NONE }]),
        }
    }

    pub fn open(&mut self) {
        self.block_starts.push(self.visible.len());
    }

    pub fn close(&mut self, at: u32) {
        let start = self.block_starts.pop().unwrap_or(0);
        for index in self.visible.drain(start..).rev() {
            let binding = &self.bindings[index as usize];
            let name = binding.name.text(self.source);
            let table = if binding.count.is_some() { &mut self.ranges } else { &mut self.single };
            table.bind(name, binding.hides);
            if binding.count.is_some() {
                self.recent.fill(None);
            }
            self.numbered_singles -= u32::from(binding.count.is_none() && is_numbered(name));
            let visibility = &mut self.visibility[index as usize];
            visibility.end = visibility.end.min(at);
        }
    }

    pub fn declare(&mut self, declaration: &Declaration, is_result: bool) {
        let meaning = match (declaration.space, declaration.ty) {
            (Space::Register, Some((ty, _))) => Meaning::Registers { ty, lanes: declaration.vector, is_result },
            (space, _) => Meaning::Symbol(space),
        };
        for declarator in &declaration.declarators {
            let (name, index) = (declarator.name.text(self.source), self.bindings.len() as u32);
            if declarator.count.is_some() || is_numbered(name) {
                self.recent.fill(None);
            }
            let hides = if declarator.count.is_some() {
                self.hide_range(name);
                self.ranges.bind(name, index)
            } else {
                self.hide(name);
                self.numbered_singles += u32::from(is_numbered(name));
                self.single.bind(name, index)
            };
            let members = declarator.count.unwrap_or(1);
            let fits = members <= self.slot_budget.saturating_sub(self.slots.len()) as u64;
            let first_slot = if fits { self.slots.len() as u32 } else { NONE };
            self.slots.resize(self.slots.len() + if fits { members as usize } else { 0 }, NONE);
            self.bindings.push(Binding { name: declarator.name, count: declarator.count, meaning, hides, first_slot });
            self.visibility.push(Span { start: declarator.name.start, end: NONE });
            self.visible.push(index);
        }
    }

    /// Notes that `name` stops meaning what it means now.
    pub fn hide(&mut self, name: &[u8]) {
        if let Some((binding, _)) = self.find(name) {
            self.visibility[binding as usize].end = 0;
        }
    }

    fn hide_range(&mut self, prefix: &[u8]) {
        let mut outer = self.ranges.get(prefix).unwrap_or(NONE);
        while outer != NONE && self.visibility[outer as usize].end != 0 {
            self.visibility[outer as usize].end = 0;
            outer = self.bindings[outer as usize].hides;
        }
    }

    /// Hides each single name that a range in some other block may cover, as `%r<9>` covers `%r4`.
    pub fn hide_covered_names(&mut self) {
        for (binding, visibility) in self.bindings.iter().zip(&mut self.visibility) {
            let prefix = split_number(binding.name.text(self.source)).map(|(prefix, _)| prefix);
            if prefix.is_some_and(|prefix| self.ranges.get(prefix).is_some()) {
                visibility.end = 0;
            }
        }
        // New code loads from a variable of the module only if it has a size, and some block may hide its name.
        for symbol in self.symbols.iter_mut().filter(|symbol| symbol.aligned_size > 0) {
            let name = symbol.name.text(self.source);
            let is_covered = split_number(name).is_some_and(|(prefix, _)| self.ranges.get(prefix).is_some());
            if is_covered || self.single.get(name).is_some() {
                symbol.aligned_size = 0;
            }
        }
    }

    #[inline(always)]
    fn find(&self, name: &[u8]) -> Option<(u32, u64)> {
        (self.single.may_have(name) || self.ranges.may_have(name)).then(|| self.search(name))?
    }

    fn search(&self, name: &[u8]) -> Option<(u32, u64)> {
        let single = || self.single.get(name).filter(|&binding| binding != NONE).map(|binding| (binding, 0));
        let Some((prefix, number)) = self.ranges.may_have(name).then(|| split_number(name)).flatten() else {
            return single();
        };
        let mut range = self.ranges.get(prefix).unwrap_or(NONE);
        while range != NONE && self.bindings[range as usize].count <= Some(number) {
            range = self.bindings[range as usize].hides;
        }
        if range == NONE {
            return single();
        }
        // The later binding is the inner one.
        let rival = if self.numbered_singles > 0 || name[0] != b'%' { single() } else { None };
        rival.max(Some((range, number)))
    }

    /// Finds a member of a range that [`resolve`](Self::resolve) has met since the last change of scope.
    #[inline(always)]
    pub fn resolve_recent(&mut self, prefix: Prefix, number: u32) -> Option<(RegisterId, Type)> {
        let range = self.recent[recent_index(prefix)]
            .as_ref()
            .filter(|range| range.prefix == prefix && number < range.count)?;
        let slot = &mut self.slots[(range.first_slot + number) as usize];
        if *slot == NONE {
            *slot = self.registers.len() as u32;
            self.registers.push(Register { number: Some(number), ..range.register });
        }
        Some((RegisterId(*slot), range.register.ty))
    }

    pub fn resolve(&mut self, name: &[u8]) -> Option<Resolved> {
        let (index, number) = self.find(name)?;
        let binding = &self.bindings[index as usize];
        let slot = match binding.first_slot {
            NONE => self.sparse_slots.entry((index, number)).or_insert(NONE),
            first => &mut self.slots[first as usize + number as usize],
        };
        Some(match binding.meaning {
            Meaning::Registers { ty, lanes, is_result } => {
                if *slot == NONE {
                    *slot = self.registers.len() as u32;
                    let number = binding.count.map(|_| number as u32);
                    let register = Register { ty, name: binding.name, number, lane: None, is_result, binding: index };
                    self.registers
                        .extend((0..lanes).map(|lane| Register { lane: (lanes > 1).then_some(lane), ..register }));
                }
                if let (Some(count), 1, [b'%', ..]) = (binding.count, lanes, name)
                    && binding.first_slot != NONE
                    && self.numbered_singles == 0
                    && self.ranges.get(binding.name.text(self.source)) == Some(index)
                    && let Some(prefix) = Prefix::new(binding.name.text(self.source))
                {
                    let (first_slot, register) = (binding.first_slot, self.registers[*slot as usize]);
                    self.recent[recent_index(prefix)] =
                        Some(RecentRange { prefix, count: count as u32, first_slot, register });
                }
                Resolved::Registers { first: RegisterId(*slot), lanes, ty }
            }
            Meaning::Symbol(space) => {
                if *slot == NONE {
                    *slot = self.symbols.len() as u32;
                    self.symbols.push(Symbol {
                        name: binding.name,
                        number: binding.count.map(|_| number as u32),
                        space,
                        aligned_size: 0,
                    });
                }
                Resolved::Symbol(SymbolId(*slot))
            }
        })
    }
}

fn is_numbered(name: &[u8]) -> bool {
    name[0] == b'%' && split_number(name).is_some()
}

/// `%r07` is member 7 of `%r`.
#[inline]
fn split_number(name: &[u8]) -> Option<(&[u8], u64)> {
    let (mut end, mut number, mut weight) = (name.len(), 0u64, 1u64);
    while end > 1 && name[end - 1].is_ascii_digit() {
        end -= 1;
        number = number.saturating_add(weight.saturating_mul(u64::from(name[end] - b'0')));
        weight = weight.saturating_mul(10);
    }
    (end < name.len()).then(|| (&name[..end], number))
}

/// The factor gives each of the prefixes that compilers and the emitter use its own entry.
#[inline(always)]
fn recent_index(prefix: Prefix) -> usize {
    (prefix.0.wrapping_mul(0x4a28_19ea_a323_3a21) >> 60) as usize % RECENT_RANGES
}

#[test]
fn the_usual_prefixes_have_entries_of_their_own() {
    let prefixes = "%r %rd %rs %f %fd %p %h %hh %rl %rq %opt_r %opt_d %opt_p %opt_h".split(' ');
    let entries = prefixes.clone().map(|prefix| recent_index(Prefix::new(prefix.as_bytes()).unwrap()));
    assert_eq!(entries.collect::<rustc_hash::FxHashSet<_>>().len(), prefixes.count());
}
