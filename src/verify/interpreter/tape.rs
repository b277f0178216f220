//! The data flow of one run of one thread, from which inputs can be solved for that make it go another way.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::inputs::Site;
use super::partial::Partial;
use super::program::{Action, Step};
use crate::ir::Operand;
use crate::syntax::Place;

/// Where a value came from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// These bits of the inputs.
    Input {
        key: u64,
        width: u32,
    },
    Geometry(Site),
    Result {
        node: u32,
        element: u8,
    },
}

/// An operand as an instruction read it. One without a source depends on no input.
#[derive(Clone, Copy, Debug)]
pub struct Traced {
    pub value: Partial,
    pub source: Option<Source>,
    /// What was done to the source: `!p`, or the 4 of `[a+4]`.
    pub is_negated: bool,
    pub offset: u64,
}

/// One execution of an instruction that depends on an input.
pub struct Node {
    pub at: usize,
    pub operands: SmallVec<[Traced; 3]>,
}

/// An execution of a guarded instruction or of a `brx.idx`.
#[derive(Clone, Copy)]
pub struct Choice {
    pub at: usize,
    /// The guard, or the index.
    pub selector: Traced,
    pub is_guard: bool,
}

#[derive(Default)]
pub struct Tape {
    pub nodes: Vec<Node>,
    /// The newest that the reader of the tape has not taken.
    pub choices: SmallVec<[Choice; 2]>,
    /// The address operand of each of the thread's accesses.
    pub addresses: Vec<Traced>,
    /// The inputs that were read for a guard or an address.
    pub steering_inputs: Vec<(u64, Partial)>,
    registers: FxHashMap<usize, Source>,
    /// By address, what the thread has stored.
    stored: FxHashMap<u64, Option<Source>>,
    /// The source of the special register that was read last.
    special: Option<Source>,
    /// Those of the current instruction.
    operands: SmallVec<[Traced; 3]>,
    loaded: SmallVec<[Option<Source>; 4]>,
}

impl Tape {
    pub fn set_source(&mut self, register: usize, source: Option<Source>) {
        match source {
            Some(source) => self.registers.insert(register, source),
            None => self.registers.remove(&register),
        };
    }

    pub fn note_special(&mut self, site: Site) {
        self.special = Some(Source::Geometry(site));
    }

    pub fn note_guard(&mut self, at: usize, guard: &Operand, value: Partial) {
        let selector = self.traced(guard, value);
        self.choices.push(Choice { at, selector, is_guard: true });
    }

    pub fn begin(&mut self, at: usize, step: &Step, values: &[Partial]) {
        self.operands = step.sources.iter().zip(values).map(|(operand, &value)| self.traced(operand, value)).collect();
        self.loaded.clear();
        if step.action == Action::Branch && step.sources.len() > 1 {
            self.choices.push(Choice { at, selector: self.operands[0], is_guard: false });
        }
    }

    /// Notes an access through the address operand at `position`.
    pub fn note_access(&mut self, step: &Step, position: u8) {
        let is_it = |operand: &Operand| operand.place == Place::Address && operand.position == position;
        self.addresses.push(self.operands[step.sources.iter().position(is_it).unwrap_or(0)]);
    }

    pub fn note_input(&mut self, key: u64, value: Partial, steers: bool) {
        self.loaded.push(Some(Source::Input { key, width: value.width }));
        self.steering_inputs.extend(steers.then_some((key, value)));
    }

    pub fn note_reload(&mut self, address: u64) {
        self.loaded.push(self.stored.get(&address).copied().flatten());
    }

    /// Notes that an element of a store's data goes to an address.
    pub fn note_store(&mut self, address: u64, element: usize) {
        self.stored.insert(address, self.operands.get(1 + element).and_then(|operand| operand.source));
    }

    pub fn finish(&mut self, at: usize, step: &Step) {
        let node = self.nodes.len() as u32;
        let is_computed = matches!(step.action, Action::Compute | Action::Rebase(_))
            && self.operands.iter().any(|operand| operand.source.is_some());
        for (element, operand) in step.destinations.iter().enumerate() {
            let source = match self.loaded.get(element) {
                Some(&loaded) => loaded,
                // A thread that runs alone gets its own value back from a shuffle.
                None if step.action == Action::Exchange && element == 0 => self.operands[0].source,
                None => is_computed.then_some(Source::Result { node, element: element as u8 }),
            };
            operand.register().into_iter().for_each(|register| self.set_source(register.index(), source));
        }
        if is_computed {
            self.nodes.push(Node { at, operands: std::mem::take(&mut self.operands) });
        }
    }

    fn traced(&mut self, operand: &Operand, value: Partial) -> Traced {
        let (source, offset) = match operand.register() {
            Some(register) => (self.registers.get(&register.index()).copied(), operand.bits),
            None => (self.special.take(), 0),
        };
        Traced { value, source, is_negated: operand.is_negated, offset }
    }
}
