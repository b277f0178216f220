//! Finds a short way to build a word from the origins of its bits.

use smallvec::SmallVec;

use super::trace::origin_in;
use super::tree::Word;
use crate::analysis::{Origin, Traced};
use crate::peephole::{Input, Plan};
use crate::rules::Argument::{self, Literal};

/// How the bits of one source reach their places. Other places are then cleared by `mask`, if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    source: usize,
    way: Way,
    mask: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    /// To the right, or if negative to the left.
    Shift(i32),
    SignedShift(u32),
    /// From this many low bits.
    SignExtend(u32),
    /// With zero as the second word, or with a second source.
    Permute {
        selector: u32,
        second: Option<usize>,
    },
    /// The `kept` bits, after a right shift, times a constant whose partial products do not overlap.
    Spread {
        shift: u32,
        kept: u32,
        factor: u32,
    },
}

/// The bits that are wanted of a word; the others may be anything.
pub struct Goal<'g> {
    pub bits: Traced,
    pub seen: u32,
    pub sources: &'g [Word],
}

pub type Parts = SmallVec<[Part; 2]>;

impl Part {
    fn cost(&self) -> u32 {
        let moving = match self.way {
            Way::Shift(0) => 0,
            Way::Spread { shift, .. } => 2 + u32::from(shift > 0),
            _ => 1,
        };
        moving + u32::from(self.mask.is_some())
    }
}

/// In machine instructions. Joining parts is free where it merges with a mask.
pub fn cost(parts: &[Part]) -> u32 {
    let joins = u32::from(parts.len() > 1 && parts.iter().all(|part| part.mask.is_none()));
    let is_select = matches!(parts, [a, b] if a.mask.zip(b.mask).is_some_and(|(a, b)| a == !b));
    parts.iter().map(Part::cost).sum::<u32>() + joins - u32::from(is_select)
}

impl Goal<'_> {
    /// The cheapest way, if there is one that costs less than `limit`.
    pub fn solve(&self, limit: u32) -> Option<Parts> {
        let mut used: SmallVec<[usize; 8]> = SmallVec::new();
        for (_, source, _) in self.moves() {
            used.extend((!used.contains(&source)).then_some(source));
        }
        let parts = match used[..] {
            [source] => self.part(source, limit).map(|part| smallvec::smallvec![part]),
            [first, second] if limit > 1 => {
                let together =
                    self.finish(first, self.permute(first, Some(second))).map(|part| smallvec::smallvec![part]);
                let apart = [first, second].map(|source| self.only(source).part(source, limit)).into_iter().collect();
                [together, apart].into_iter().flatten().min_by_key(|parts: &Parts| cost(parts))
            }
            _ => None,
        };
        parts.filter(|parts| cost(parts) < limit)
    }

    /// Each wanted place that a source fills, with that source and its bit.
    fn moves(&self) -> impl Iterator<Item = (u32, usize, u32)> + '_ {
        let wanted = (0..32).filter(|place| self.seen >> place & 1 != 0);
        wanted.filter_map(|place| self.bits.bits[place as usize].source().map(|(source, bit)| (place, source, bit)))
    }

    /// The goal with the bits of all other sources cleared.
    fn only(&self, source: usize) -> Self {
        let keep =
            |origin: Origin| if origin.source().is_none_or(|(own, _)| own == source) { origin } else { Origin::ZERO };
        Self { bits: Traced { bits: self.bits.bits.map(keep), ..self.bits }, ..*self }
    }

    fn part(&self, source: usize, limit: u32) -> Option<Part> {
        let (place, _, bit) = self.moves().next()?;
        let shift = bit as i32 - place as i32;
        let plain = self.finish(source, Some(Way::Shift(shift)));
        if limit <= 1 || plain.is_some_and(|part| part.cost() <= 1) {
            return plain;
        }
        let top = self.moves().map(|(_, _, bit)| bit).max()?;
        let signed = (shift > 0).then_some(Way::SignedShift(shift as u32));
        let ways = [
            self.permute(source, None),
            signed,
            (shift == 0).then_some(Way::SignExtend(top + 1)),
            self.spread().filter(|_| limit > 3),
        ];
        plain.into_iter().chain(ways.into_iter().filter_map(|way| self.finish(source, way))).min_by_key(Part::cost)
    }

    /// A source's bit. One of 16 bits is extended with zeros, which are relied on only where they are free.
    fn bit(&self, source: usize, bit: i32) -> Origin {
        let word = &self.sources[source];
        match u32::try_from(bit) {
            Ok(16..32) if !word.is_clean => Origin::MIXED,
            Ok(bit) if bit < u32::from(word.width) => origin_in(word, source, bit),
            _ => Origin::ZERO,
        }
    }

    fn permuted(&self, sources: [Option<usize>; 2], choice: u32, bit: u32) -> Origin {
        let bit = 8 * (choice & 3) + if choice < 8 { bit } else { 7 };
        sources[choice as usize >> 2 & 1].map_or(Origin::ZERO, |source| self.bit(source, bit as i32))
    }

    /// Tries a way, and finds the mask that it needs. Every way is checked here, so finding one can be a guess.
    fn finish(&self, source: usize, way: Option<Way>) -> Option<Part> {
        let way = way?;
        let made = |place: u32| match way {
            Way::Shift(count) => self.bit(source, place as i32 + count),
            Way::SignedShift(count) => self.bit(source, (place + count).min(31) as i32),
            Way::SignExtend(length) => self.bit(source, place.min(length - 1) as i32),
            Way::Permute { selector, second } => {
                self.permuted([Some(source), second], selector >> (place / 8 * 4) & 15, place % 8)
            }
            Way::Spread { shift, kept, factor } => {
                let bit = (0..=place).find(|bit| kept >> bit & factor >> (place - bit) & 1 != 0);
                bit.map_or(Origin::ZERO, |bit| self.bit(source, (bit + shift) as i32))
            }
        };
        let wrong = (0..32)
            .fold(0, |wrong, place| wrong | u32::from(made(place) != self.bits.bits[place as usize]) << place)
            & self.seen;
        let zeros = self.bits.mask_of(Origin::ZERO);
        (wrong & !zeros == 0).then_some(Part { source, way, mask: (wrong != 0).then_some(!zeros & self.seen) })
    }

    fn permute(&self, source: usize, second: Option<usize>) -> Option<Way> {
        let choose = |byte: u32| {
            let wanted = || {
                (0..8)
                    .filter(|bit| self.seen >> (8 * byte + bit) & 1 != 0)
                    .map(|bit| (bit, self.bits.bits[(8 * byte + bit) as usize]))
            };
            let fits = |choice, may_mask: bool| {
                wanted().all(|(bit, origin)| {
                    may_mask && origin == Origin::ZERO || self.permuted([Some(source), second], choice, bit) == origin
                })
            };
            let Some((from, bit)) = wanted().find_map(|(_, origin)| origin.source()) else {
                return [4, 0, 1, 2, 3, 5, 6, 7].into_iter().find(|&choice| fits(choice, false)).or(Some(4));
            };
            let choice = bit / 8 + 4 * u32::from(from != source);
            [choice, choice + 8].into_iter().find(|&choice| fits(choice, true))
        };
        let selector = (0..4).try_fold(0, |selector, byte| Some(selector | choose(byte)? << (4 * byte)))?;
        Some(Way::Permute { selector, second })
    }

    fn spread(&self) -> Option<Way> {
        let shift = self.moves().map(|(place, _, bit)| bit.saturating_sub(place)).max()?;
        let (kept, factor) = self.moves().try_fold((0u32, 0u32), |(kept, factor), (place, _, bit)| {
            let bit = bit.checked_sub(shift)?;
            Some((kept | 1 << bit, factor | 1 << (place - bit)))
        })?;
        let partial_products = (0..32).filter(|step| factor >> step & 1 != 0).map(|step| kept << step);
        partial_products.into_iter().try_fold(0, |all, one| (all & one == 0).then_some(all | one))?;
        Some(Way::Spread { shift, kept, factor })
    }
}

/// Adds the steps of the parts, the last of which has a result of `width` bits.
pub fn emit(parts: &[Part], sources: &[Input], width: u32, plan: &mut Plan) {
    let half = |source: usize| sources[source].operand.width == 16;
    match *parts {
        [Part { source, way: Way::Shift(0), mask: None }] if u32::from(sources[source].operand.width) == width => {
            let source = plan.input(sources[source]);
            plan.step(if width == 16 { "mov.b16" } else { "mov.b32" }, &[source]);
        }
        [Part { source, way: Way::Permute { selector: 0x5410, second: Some(second) }, mask: None }]
            if half(source) && half(second) && width == 32 =>
        {
            let halves = [source, second].map(|source| plan.input(sources[source]));
            plan.pack(&halves);
        }
        _ => {
            let word = match *parts {
                [a, b] if a.mask.zip(b.mask).is_some_and(|(a, b)| a == !b) => {
                    let [first, second] = [a, b].map(|part| emit_part(Part { mask: None, ..part }, sources, plan));
                    plan.step("lop3.b32", &[first, second, Literal(a.mask.unwrap_or(0).into()), Literal(0xe4)])
                }
                [a, b] => {
                    let words = [a, b].map(|part| emit_part(part, sources, plan));
                    plan.step("or.b32", &words)
                }
                _ => emit_part(parts[0], sources, plan),
            };
            if width == 16 {
                plan.step("cvt.u16.u32", &[word]);
            }
        }
    }
}

pub fn emit_word(source: Input, plan: &mut Plan) -> Argument {
    let input = plan.input(source);
    if source.operand.width == 16 { plan.step("cvt.u32.u16", &[input]) } else { input }
}

fn emit_part(part: Part, sources: &[Input], plan: &mut Plan) -> Argument {
    let word = emit_word(sources[part.source], plan);
    let second = if let Way::Permute { second: Some(second), .. } = part.way {
        emit_word(sources[second], plan)
    } else {
        Literal(0)
    };
    let mut with = |mnemonic, word, constant: u32| plan.step(mnemonic, &[word, Literal(constant.into())]);
    let moved = match part.way {
        Way::Shift(0) => word,
        Way::Shift(count) => with(if count > 0 { "shr.u32" } else { "shl.b32" }, word, count.unsigned_abs()),
        Way::SignedShift(count) => with("shr.s32", word, count),
        Way::SignExtend(length) => with("szext.clamp.s32", word, length),
        Way::Spread { shift, kept, factor } => {
            let lowered = if shift > 0 { with("shr.u32", word, shift) } else { word };
            let kept = with("and.b32", lowered, kept);
            with("mul.lo.u32", kept, factor)
        }
        Way::Permute { selector, .. } => plan.step("prmt.b32", &[word, second, Literal(selector.into())]),
    };
    part.mask.map_or(moved.clone(), |mask| plan.step("and.b32", &[moved, Literal(mask.into())]))
}
