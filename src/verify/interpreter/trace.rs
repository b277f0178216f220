//! What a thread does that can be seen from outside.

use super::memory::Window;
use super::partial::Partial;
use super::program::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    /// To a generic address.
    Store(u64),
    /// A side effect with this label. Its operands follow.
    Effect(u64),
    Operand,
    /// A `.reg` result.
    Result,
    Return,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// The instruction.
    pub at: usize,
    pub observation: Observation,
    pub value: Partial,
}

/// A load, a store or an atomic.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: usize,
    /// Generic.
    pub address: u64,
    pub size: u64,
    pub is_store: bool,
    /// How many bytes the thread had stored before.
    pub stored_before: u64,
}

impl Event {
    pub fn address(&self) -> Option<u64> {
        if let Observation::Store(address) = self.observation { Some(address) } else { None }
    }

    pub fn describe(&self, program: &Program) -> String {
        let Partial { bits, open, width } = self.value;
        let digits = 2 + width.div_ceil(4) as usize;
        let unspecified = if open == 0 { String::new() } else { format!(" (bits {open:#x} unspecified)") };
        let value = format!("{bits:#0digits$x}{unspecified}");
        let observation = match self.observation {
            Observation::Store(address) => format!("stores {value} to {}", Window::describe(address)),
            Observation::Effect(_) => format!("runs {}", program.mnemonic(self.at)),
            Observation::Operand => format!("passes {value} to {}", program.mnemonic(self.at)),
            Observation::Result => format!("returns {value}"),
            Observation::Return => "returns".to_owned(),
        };
        format!("line {} {observation}", program.line(self.at))
    }
}

impl Access {
    pub fn bytes(&self) -> impl Iterator<Item = u64> + use<> {
        let address = self.address;
        (0..self.size).map(move |offset| address.wrapping_add(offset))
    }

    pub fn describe(&self, program: &Program) -> String {
        let (line, address) = (program.line(self.at), Window::describe(self.address));
        format!("line {line} {} {} bytes at {address}", if self.is_store { "stores" } else { "loads" }, self.size)
    }
}
