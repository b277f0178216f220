//! One sparse address space, in which each state space has a window.

use rustc_hash::FxHashMap;

use super::partial::Partial;
use crate::semantics::mask;
use crate::syntax::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Global addresses are generic ones.
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

const NAMED: [(Window, &str); 4] =
    [(Window::Shared, "shared"), (Window::Local, "local"), (Window::Constant, "const"), (Window::Parameter, "param")];

impl Window {
    pub fn of_space(space: Space) -> Self {
        match space {
            Space::Shared => Self::Shared,
            Space::Local => Self::Local,
            Space::Constant => Self::Constant,
            Space::Parameter => Self::Parameter,
            Space::Global | Space::Register | Space::Other => Self::Global,
        }
    }

    pub fn of_mnemonic(mnemonic: &str) -> Self {
        let named = |word: &str| NAMED.iter().find(|(_, name)| word.starts_with(name));
        mnemonic.split('.').find_map(named).map_or(Self::Global, |&(window, _)| window)
    }

    pub fn of_address(address: u64) -> Self {
        let named = NAMED.iter().find(|(window, _)| window.base() == address & !mask(32));
        named.map_or(Self::Global, |&(window, _)| window)
    }

    /// Whether a generic address lies in the gap after a window.
    pub fn is_overrun(address: u64) -> bool {
        NAMED.iter().any(|(window, _)| (1 << 32..1 << 36).contains(&address.wrapping_sub(window.base())))
    }

    /// The generic address of the window's start.
    pub fn base(self) -> u64 {
        if self == Self::Global { 0 } else { 0x7e00_0000_0000 + ((self as u64) << 36) }
    }

    /// The generic address of an address in this space.
    pub fn generic(self, address: u64) -> u64 {
        if self == Self::Global { address } else { self.base() + (address & mask(32)) }
    }

    /// Where the variable with this number lies.
    pub fn place(self, number: u64) -> u64 {
        if self == Self::Global { 0x7d00_0000_0000 + (number << 24) } else { (number + 1) << 16 }
    }

    /// Names a generic address, for a message.
    pub fn describe(address: u64) -> String {
        let named = NAMED.iter().find(|(window, _)| window.base() == address & !mask(32));
        named.map_or(format!("global {address:#x}"), |(_, name)| format!("{name} {:#x}", address & mask(32)))
    }
}

/// Up to eight bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytes {
    pub bits: u64,
    pub open: u64,
    /// The bits that have a value.
    pub present: u64,
    /// The inputs that they depend on.
    pub origins: u64,
}

impl Bytes {
    pub fn new(value: Partial, origins: u64) -> Self {
        Self { bits: value.bits, open: value.open, present: mask(value.width), origins }
    }

    pub fn value(self, width: u32) -> Partial {
        Partial::new(self.bits, self.open, width)
    }

    /// These bytes, and those of `below` where these are missing.
    pub fn over(self, below: Self) -> Self {
        let showing = below.present & !self.present;
        Self {
            bits: self.bits | below.bits & showing,
            open: self.open | below.open & showing,
            present: self.present | showing,
            origins: self.origins | if showing == 0 { 0 } else { below.origins },
        }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        let present = change(self.present);
        let origins = if present == 0 { 0 } else { self.origins };
        Self { bits: change(self.bits), open: change(self.open), present, origins }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Memory(FxHashMap<u64, Bytes>);

impl Memory {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn read(&self, address: u64, width: u32) -> Bytes {
        if self.0.is_empty() {
            return Bytes::default();
        }
        let cell = |index: u64| self.0.get(&index).copied().unwrap_or_default();
        let offset = 8 * (address % 8) as u32;
        let low = cell(address / 8).map(|bits| bits >> offset & mask(width));
        if offset + width <= 64 {
            return low;
        }
        low.over(cell(address.wrapping_add(8) / 8).map(|bits| bits << (64 - offset) & mask(width)))
    }

    pub fn write(&mut self, address: u64, bytes: Bytes) {
        let offset = 8 * (address % 8) as u32;
        let parts = [bytes.map(|bits| bits << offset), bytes.map(|bits| bits >> 1 >> (63 - offset))];
        for (index, part) in
            [address / 8, address.wrapping_add(8) / 8].into_iter().zip(parts).filter(|(_, part)| part.present != 0)
        {
            let cell = self.0.entry(index).or_default();
            *cell = part.over(*cell);
        }
    }
}
