//! The instructions that exchange values between the lanes of a warp.

use super::{BinaryOp, Concrete, FloatBits, Floats, Format, Word, float};
use crate::isa::{Form, Modifier};

/// The lanes of a warp.
pub const LANES: u32 = 32;

/// The lane whose value `shfl` gives to `lane`, from that lane's operands `b` and `c`.
///
/// `None` means out of range: the lane keeps its own value, and the predicate result is false.
pub fn shuffle_source(form: &Form, lane: u32, b: u32, c: u32) -> Option<u32> {
    let (offset, segment) = (b % LANES, (c >> 8) % LANES);
    let first = lane & segment;
    let bound = first | (c % LANES) & !segment;
    let source = match () {
        _ if form.has(Modifier::Up) => return lane.checked_sub(offset).filter(|&source| source >= bound),
        _ if form.has(Modifier::Down) => lane + offset,
        _ if form.has(Modifier::Bfly) => lane ^ offset,
        _ => first | offset & !segment,
    };
    (source <= bound).then_some(source)
}

/// What `redux.sync` makes of the values of the lanes that take part, of which there must be one.
pub fn reduce(form: &Form, values: impl IntoIterator<Item = u32>) -> Option<u32> {
    let words = values.into_iter().map(|value| Word::new(value.into(), 32));
    reduce_in(&mut Concrete::default(), form, words).map(|result| result.bits as u32)
}

/// [`reduce`] in any domain.
pub fn reduce_in<D: Floats>(d: &mut D, form: &Form, mut values: impl Iterator<Item = D::Value>) -> Option<D::Value> {
    let (ty, first) = (*form.types.first()?, values.next()?);
    let Some(format) = Format::of(ty) else {
        let op = integer_reduction(form, ty.is_signed())?;
        return Some(values.fold(first, |a, b| d.binary(op, a, b)));
    };
    let first = if form.has(Modifier::Abs) { d.magnitude(first, format) } else { first };
    let result = values.fold(d.canonical(first, format), |a, b| float::min_or_max(d, form, format, a, b));
    Some(d.any_nan(result, format))
}

fn integer_reduction(form: &Form, signed: bool) -> Option<BinaryOp> {
    let operations = [
        (Modifier::Add, BinaryOp::Add),
        (Modifier::And, BinaryOp::And),
        (Modifier::Or, BinaryOp::Or),
        (Modifier::Xor, BinaryOp::Xor),
        (Modifier::Min, if signed { BinaryOp::MinSigned } else { BinaryOp::MinUnsigned }),
        (Modifier::Max, if signed { BinaryOp::MaxSigned } else { BinaryOp::MaxUnsigned }),
    ];
    operations.into_iter().find(|&(modifier, _)| form.has(modifier)).map(|(_, op)| op)
}
