//! What a thread does that can be seen from outside, and the first place where two threads differ in it.

use super::memory::Window;
use super::partial::Partial;
use super::program::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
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
    pub deed: Deed,
    pub value: Partial,
}

impl Event {
    /// Splits a store after `width` bits, so that a wide store compares equal to narrow ones of the same bytes.
    fn split(self, width: u32) -> (Self, Option<Self>) {
        match self.deed {
            Deed::Store(address) if width < self.value.width => {
                let deed = Deed::Store(address.wrapping_add(u64::from(width / 8)));
                let rest = Self { deed, value: self.value.part(width, self.value.width - width), ..self };
                (Self { value: self.value.part(0, width), ..self }, Some(rest))
            }
            _ => (self, None),
        }
    }

    pub fn describe(&self, program: &Program) -> String {
        let Partial { bits, open, width } = self.value;
        let digits = 2 + width.div_ceil(4) as usize;
        let unspecified = if open == 0 { String::new() } else { format!(" (bits {open:#x} unspecified)") };
        let value = format!("{bits:#0digits$x}{unspecified}");
        let mnemonic = || match &*program.steps[self.at].form.mnemonic {
            "" => "an unknown instruction".to_owned(),
            mnemonic => format!("`{mnemonic}`"),
        };
        let deed = match self.deed {
            Deed::Store(address) => format!("stores {value} to {}", Window::describe(address)),
            Deed::Effect(_) => format!("runs {}", mnemonic()),
            Deed::Operand => format!("passes {value} to {}", mnemonic()),
            Deed::Result => format!("returns {value}"),
            Deed::Return => "returns".to_owned(),
        };
        format!("line {} {deed}", program.line(self.at))
    }
}

/// The first event of `before` that `after` does not match, and what `after` has in its place, if anything.
pub fn first_difference(before: &[Event], after: &[Event]) -> Option<(Event, Option<Event>)> {
    let (mut before, mut after) = (before.iter().copied(), after.iter().copied());
    let (mut expected_rest, mut found_rest) = (None, None);
    loop {
        let expected: Event = expected_rest.or_else(|| before.next())?;
        let Some(found): Option<Event> = found_rest.or_else(|| after.next()) else { return Some((expected, None)) };
        let width = expected.value.width.min(found.value.width);
        let (expected_part, found_part);
        ((expected_part, expected_rest), (found_part, found_rest)) = (expected.split(width), found.split(width));
        if expected.deed != found.deed || !expected_part.value.allows(found_part.value) {
            return Some((expected, Some(found)));
        }
    }
}
