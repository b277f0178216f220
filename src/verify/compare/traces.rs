//! Finds the first place where the traces of two threads differ.
//!
//! Side effects must agree in order. Between two of them only the bytes that end up stored count, so stores may be
//! merged, split, reordered, or dropped where they are overwritten.

use crate::isa::Opcode;
use crate::semantics::mask;
use crate::verify::interpreter::memory::{Bytes, Memory};
use crate::verify::interpreter::partial::Partial;
use crate::verify::interpreter::program::Program;
use crate::verify::interpreter::trace::{Event, Observation};

pub enum Difference {
    /// An event of the version before, and the one in its place, unless the version after gets no further.
    Event(Event, Option<Event>),
    LostStore(Event),
    NewStore(Event),
}

#[derive(Clone, Copy)]
pub struct Traces<'a> {
    pub before: &'a Program<'a>,
    /// Whether both versions store in one order, so that a run which is cut off can be compared up to its last store.
    pub have_one_order: bool,
    /// See [`Trial::has_canonical_nans`](crate::verify::interpreter::inputs::Trial::has_canonical_nans).
    pub have_canonical_nans: bool,
}

impl Traces<'_> {
    pub fn first_difference(self, mut before: &[Event], mut after: &[Event]) -> Option<Difference> {
        let store_count = |events: &[Event]| events.iter().position(|event| event.address().is_none());
        while let (Some(old), Some(new)) = (store_count(before), store_count(after)) {
            let (expected, found) = (before[old], after[new]);
            if expected.observation != found.observation {
                return self.in_order(before, after).or(Some(Difference::Event(expected, Some(found))));
            }
            if let Some(difference) = self.in_any_order(&before[..old], &after[..new]) {
                return Some(difference);
            }
            if !self.allows(&expected, expected.value, found.value) {
                return Some(Difference::Event(expected, Some(found)));
            }
            (before, after) = (&before[old + 1..], &after[new + 1..]);
        }
        match self.have_one_order {
            true => self.in_order(before, after),
            false => Some(Difference::Event(before[store_count(before)?], None)),
        }
    }

    fn in_order(self, before: &[Event], after: &[Event]) -> Option<Difference> {
        before.iter().enumerate().find_map(|(index, expected)| {
            let is_alike = |found: &&Event| {
                found.observation == expected.observation && self.allows(expected, expected.value, found.value)
            };
            let found = after.get(index);
            found.filter(is_alike).is_none().then(|| Difference::Event(*expected, found.copied()))
        })
    }

    fn in_any_order(self, before: &[Event], after: &[Event]) -> Option<Difference> {
        let have_one_width = |(old, new): (&Event, &Event)| old.value.width == new.value.width;
        if before.len() == after.len() && before.iter().zip(after).all(have_one_width) {
            self.in_order(before, after)?;
        }
        let stores =
            |events: &'_ [Event]| -> Vec<_> { events.iter().filter_map(|one| Some((one.address()?, *one))).collect() };
        let (before, after) = (stores(before), stores(after));
        let (mut expected, mut found) = (Memory::default(), Memory::default());
        after.iter().for_each(|&(address, event)| found.write(address, Bytes::new(event.value, 0)));
        let mut first = None;
        for &(address, event) in before.iter().rev() {
            let Partial { bits, open, width } = event.value;
            let (overwritten, actual) = (expected.read(address, width).present, found.read(address, width));
            expected.write(address, Bytes::new(event.value, 0));
            if actual.present != mask(width) {
                first = Some(Difference::LostStore(event));
            } else if !self.allows(&event, Partial::new(bits, open | overwritten, width), actual.value(width)) {
                let overlaps = |&&(other, one): &&(u64, Event)| {
                    other.wrapping_sub(address) < (width / 8).into()
                        || address.wrapping_sub(other) < (one.value.width / 8).into()
                };
                first = Some(Difference::Event(event, after.iter().rfind(overlaps).map(|&(_, one)| one)));
            }
        }
        let is_new =
            |(address, one): &&(u64, Event)| expected.read(*address, one.value.width).present != mask(one.value.width);
        match (first, after.iter().find(is_new)) {
            (Some(Difference::LostStore(lost)), Some(&(_, new))) => Some(Difference::Event(lost, Some(new))),
            (None, Some(&(_, new))) => Some(Difference::NewStore(new)),
            (first, _) => first,
        }
    }

    /// A NaN may be stored or passed on with other bits, but an integer atomic computes with them.
    fn allows(self, event: &Event, expected: Partial, found: Partial) -> bool {
        let is_integer_atomic = event.observation == Observation::Operand && {
            let form = self.before.steps[event.at].form;
            matches!(form.opcode, Opcode::Atom | Opcode::Red) && !form.has_float
        };
        if self.have_canonical_nans && !is_integer_atomic {
            expected.allows_any_nan(found)
        } else {
            expected.allows(found)
        }
    }
}
