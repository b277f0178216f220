//! Measures how far an approximate rule's replacement is from its pattern.

use std::collections::BTreeSet;
use std::fmt;

use crate::isa::Type;
use crate::rules::{Instance, Obligation, Slot};
use crate::semantics::symbolic::{Op, Term};
use crate::semantics::{Format, Word, mask};

/// Each round tries a batch of inputs.
const ROUNDS: usize = 4000;
const PAYLOADS: &str = "NaN payloads";

/// The worst differences found on edge and random inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deviation {
    pub samples: usize,
    /// In units of the last place, over the results that are not exceptions. For integers, the difference.
    pub worst_error: u64,
    /// The same where every float input is zero or has an exponent in the middle half of its range.
    pub moderate_error: u64,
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
        let mut watched: Vec<_> = outputs.iter().flat_map(|output| [output.expected, output.actual]).collect();
        let mut operations =
            claim.terms.reachable(watched.iter().copied()).into_iter().map(|term| claim.terms[term].op);
        let mut deviation =
            Self { has_stand_ins: operations.any(|op| matches!(op, Op::Approximate(..))), ..Self::default() };
        let inputs = float_inputs(instance, obligation);
        watched.extend(inputs.iter().map(|&(term, _)| term).chain([claim.goal]));
        claim.terms.sample(&claim.assumptions, &watched, ROUNDS, |batch, lane| {
            let word = |term| Word::new(batch.values(term)[lane], claim.terms[term].width);
            deviation.samples += 1;
            for output in outputs.iter().filter(|_| word(claim.goal).bits == 0) {
                let error = deviation.error(format, word(output.expected), word(output.actual));
                deviation.worst_error = deviation.worst_error.max(error);
                if inputs.iter().all(|&(term, ty)| is_moderate(word(term), ty)) {
                    deviation.moderate_error = deviation.moderate_error.max(error);
                }
            }
            None::<()>
        });
        deviation
    }

    /// The error of one result. Exceptions are noted, and count as none.
    fn error(&mut self, format: Option<Format>, expected: Word, actual: Word) -> u64 {
        let Some(format) = format else { return expected.signed().abs_diff(actual.signed()) };
        let lane = |index: u32| {
            let offset = expected.width - index * format.width();
            [expected, actual].map(|word| word.bits >> offset & mask(format.width()))
        };
        let mut distances: Vec<_> =
            (1..=expected.width / format.width()).map(|index| distance(format, lane(index))).collect();
        // A payload may have been open anyway, so it is to blame only if nothing else is.
        if distances.iter().any(|distance| !matches!(*distance, Ok(0) | Err(PAYLOADS))) {
            distances.retain(|distance| *distance != Err(PAYLOADS));
        }
        self.exceptions.extend(distances.iter().filter_map(|distance| distance.err()));
        distances.into_iter().flatten().max().unwrap_or(0)
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            worst_error: self.worst_error.max(other.worst_error),
            moderate_error: self.moderate_error.max(other.moderate_error),
            exceptions: &self.exceptions | &other.exceptions,
            has_stand_ins: self.has_stand_ins || other.has_stand_ins,
        }
    }
}

/// The inputs that the pattern reads as floats, with their types.
fn float_inputs(instance: &Instance, obligation: &Obligation) -> Vec<(Term, Type)> {
    let input = |slot: &Slot| {
        let name = &instance.variables[slot.variable()?.index()].name;
        let (_, lanes) = obligation.inputs.iter().find(|(input, _)| input == name)?;
        Some((lanes[0], slot.role.ty.filter(|ty| ty.is_float())?))
    };
    instance.pattern.iter().flat_map(|step| &step.sources).filter_map(input).collect()
}

fn is_moderate(value: Word, ty: Type) -> bool {
    Format::of(ty).is_none_or(|format| {
        let mut magnitudes =
            (0..ty.lanes()).map(|lane| value.bits >> (lane * format.width()) & mask(format.width() - 1));
        magnitudes.all(|magnitude| magnitude == 0 || magnitude.abs_diff(format.one()) <= format.one() / 2)
    })
}

/// How many floats apart two are, or else what kind of exception they are.
fn distance(format: Format, pair: [u64; 2]) -> Result<u64, &'static str> {
    let magnitudes = pair.map(|bits| bits & !format.sign());
    let (smaller, larger) = (magnitudes[0].min(magnitudes[1]), magnitudes[0].max(magnitudes[1]));
    match () {
        _ if pair[0] == pair[1] => Ok(0),
        _ if smaller > format.infinity() => Err(PAYLOADS),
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
        if self.moderate_error < self.worst_error {
            write!(out, " ({} ulp on moderate inputs)", self.moderate_error)?;
        }
        if self.has_stand_ins {
            out.write_str(", plus that of .approx itself")?;
        }
        if !self.exceptions.is_empty() {
            write!(out, "; also changes {}", Vec::from_iter(self.exceptions.iter().copied()).join(", "))?;
        }
        Ok(())
    }
}
