//! What an instruction's result tells about its sources.

use super::{Abstract, Known};
use crate::isa::{Class, Form, Modifier, Opcode};
use crate::semantics::{BinaryOp, Bits, Derived, mask};

/// A set that holds every source for which the instruction gives a value within `result`.
pub(super) fn unary_bound(form: &Form, result: Known, source: Known) -> Option<Known> {
    match (form.opcode, &*form.types) {
        (Opcode::Mov, _) if source.width == result.width => Some(result),
        (Opcode::Not, _) => Some(Abstract.not(result)),
        (Opcode::Cvt, &[to, from]) if form.modifiers.is_empty() && !to.is_float() && !from.is_float() => {
            (from.bits() == source.width && to.bits() >= source.width)
                .then(|| Abstract.fit(result, source.width, false))
        }
        _ => None,
    }
}

/// Like [`unary_bound`], for each of two sources.
pub(super) fn binary_bounds(form: &Form, result: Known, a: Known, b: Known) -> [Option<Known>; 2] {
    let any = Known::any(a.width);
    match (form.opcode, &*form.types) {
        (Opcode::Setp, [ty]) if !ty.is_float() => {
            result.constant().map_or([None; 2], |truth| compared(form, truth != 0, a, b))
        }
        (Opcode::And, _) => [b, a].map(|other| {
            // A result other than zero has a set bit, no lower than the lowest that the other source may have.
            let least = if result.unsigned.0 > 0 { 1 << other.zeros.trailing_ones().min(a.width - 1) } else { 0 };
            let unsigned = (result.unsigned.0.max(least), any.unsigned.1);
            Some(Known { zeros: result.zeros & other.ones, ones: result.ones, unsigned, ..any })
        }),
        (Opcode::Or, _) => [b, a].map(|other| {
            // The top bit of the least result must come from here, if the other source stays below it.
            let top = result.unsigned.0.checked_ilog2().map_or(0, |bit| 1 << bit);
            let unsigned = (if other.unsigned.1 < top { top } else { 0 }, result.unsigned.1);
            Some(Known { zeros: result.zeros, ones: result.ones & other.zeros, unsigned, ..any })
        }),
        (Opcode::Shr, [ty]) if ty.class() != Class::Signed => {
            let count = b.constant().filter(|&count| count < a.width.into()).map(|count| count as u32);
            let largest = |count| mask(a.width - count);
            let raised = |count| {
                Known::between(
                    result.unsigned.0.min(largest(count)) << count,
                    result.unsigned.1.min(largest(count)) << count | mask(count),
                    a.width,
                )
            };
            [count.map(raised), None]
        }
        (Opcode::Add, [ty]) if !ty.is_float() && ty.lanes() == 1 && form.modifiers.is_empty() => {
            [b.constant().map(|_| Abstract.binary(BinaryOp::Sub, result, b)), None]
        }
        _ => [None; 2],
    }
}

fn compared(form: &Form, truth: bool, a: Known, b: Known) -> [Option<Known>; 2] {
    use Modifier::*;
    if form.has(Eq) || form.has(Ne) {
        return if form.has(Eq) == truth { [Some(b), Some(a)] } else { [Some(without(a, b)), Some(without(b, a))] };
    }
    let is_less = [Lt, Le, Lo, Ls].into_iter().any(|modifier| form.has(modifier)) == truth;
    let gap = [Lt, Gt, Lo, Hi].into_iter().any(|modifier| form.has(modifier)) == truth;
    let (low, high, any) = if is_less { (a, b, Known::any(a.width)) } else { (b, a, Known::any(a.width)) };
    let [below, above] = if form.types[0].is_signed() {
        let (least, greatest) = (low.signed.0.saturating_add(gap.into()), high.signed.1.saturating_sub(gap.into()));
        [(any.signed.0, greatest), (least, any.signed.1)].map(|signed| Some(Known { signed, ..any }))
    } else {
        let (least, greatest) = (low.unsigned.0.saturating_add(gap.into()), high.unsigned.1.saturating_sub(gap.into()));
        [(0, greatest), (least, any.unsigned.1)].map(|unsigned| Some(Known { unsigned, ..any }))
    };
    if is_less { [below, above] } else { [above, below] }
}

/// Leaves out `other`, if that is a constant at an end of the range.
fn without(mut set: Known, other: Known) -> Known {
    if other.constant().is_some() && set.constant().is_none() {
        let ((bits, _), (value, _)) = (other.unsigned, other.signed);
        set.unsigned =
            (set.unsigned.0 + u64::from(set.unsigned.0 == bits), set.unsigned.1 - u64::from(set.unsigned.1 == bits));
        set.signed = (
            set.signed.0.saturating_add((set.signed.0 == value).into()),
            set.signed.1.saturating_sub((set.signed.1 == value).into()),
        );
    }
    set
}
