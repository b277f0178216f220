//! Measures how far an approximate rule's replacement is from its pattern.

use std::collections::BTreeSet;
use std::fmt;

use crate::rules::{Instance, Obligation};
use crate::semantics::symbolic::Op;
use crate::semantics::{Format, Word, mask};

/// Each round tries a batch of inputs.
const ROUNDS: usize = 4000;

/// The worst differences found on edge and random inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deviation {
    pub samples: usize,
    /// In units of the last place, over the results that are not exceptions. For integers, the difference.
    pub worst_error: u64,
    /// The kinds of result that differ in a way that no such number describes.
    pub exceptions: BTreeSet<&'static str>,
    /// Whether correctly rounded functions stood in for approximate instructions, whose own error comes on top.
    pub has_stand_ins: bool,
}

impl Deviation {
    pub(super) fn measure(instance: &Instance, obligation: &Obligation) -> Self {
        let Obligation { claim, outputs, .. } = obligation;
        let last_steps = [instance.pattern.last(), instance.replacement.last()];
        let mut result_types = last_steps.into_iter().filter_map(|step| step?.destinations.first()?.role.ty);
        let format = instance.result_type.or_else(|| result_types.find(|ty| ty.is_float())).and_then(Format::of);
        let watched: Vec<_> = outputs.iter().flat_map(|output| [output.expected, output.actual]).collect();
        let mut operations =
            claim.terms.reachable(watched.iter().copied()).into_iter().map(|term| claim.terms[term].op);
        let mut deviation =
            Self { has_stand_ins: operations.any(|op| matches!(op, Op::Approximate(..))), ..Self::default() };
        claim.sample(ROUNDS, &watched, |batch, lane| {
            deviation.samples += 1;
            for output in outputs.iter().filter(|_| batch.values(claim.goal)[lane] == 0) {
                let width = claim.terms[output.expected].width;
                let [expected, actual] =
                    [output.expected, output.actual].map(|term| Word::new(batch.values(term)[lane], width));
                deviation.record(format, expected, actual);
            }
            None::<()>
        });
        deviation
    }

    fn record(&mut self, format: Option<Format>, expected: Word, actual: Word) {
        let Some(format) = format else {
            self.worst_error = self.worst_error.max(expected.signed().abs_diff(actual.signed()));
            return;
        };
        for lane in 1..=expected.width / format.width() {
            let offset = expected.width - lane * format.width();
            match distance(format, [expected, actual].map(|word| word.bits >> offset & mask(format.width()))) {
                Ok(error) => self.worst_error = self.worst_error.max(error),
                Err(exception) => _ = self.exceptions.insert(exception),
            }
        }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            worst_error: self.worst_error.max(other.worst_error),
            exceptions: &self.exceptions | &other.exceptions,
            has_stand_ins: self.has_stand_ins || other.has_stand_ins,
        }
    }
}

/// How many floats apart two are, or else what kind of exception they are.
fn distance(format: Format, pair: [u64; 2]) -> Result<u64, &'static str> {
    let magnitudes = pair.map(|bits| bits & !format.sign());
    let (smaller, larger) = (magnitudes[0].min(magnitudes[1]), magnitudes[0].max(magnitudes[1]));
    match () {
        _ if pair[0] == pair[1] => Ok(0),
        _ if smaller > format.infinity() => Err("NaN payloads"),
        _ if larger > format.infinity() => Err("what is a NaN"),
        _ if larger > format.largest_finite() => Err("what is infinite"),
        _ if larger == 0 => Err("signs of zero"),
        _ if larger < format.smallest_normal() => Err("subnormal results"),
        _ if pair[0] ^ pair[1] < format.sign() => Ok(larger - smaller),
        _ => Ok(larger + smaller),
    }
}

impl fmt::Display for Deviation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "worst error {} ulp on {} samples", self.worst_error, self.samples)?;
        if self.has_stand_ins {
            out.write_str(", plus that of .approx itself")?;
        }
        if !self.exceptions.is_empty() {
            write!(out, "; also changes {}", Vec::from_iter(self.exceptions.iter().copied()).join(", "))?;
        }
        Ok(())
    }
}
