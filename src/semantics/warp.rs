//! The instructions that exchange values between the lanes of a warp.

use super::{BinaryOp, Bits, Comparison, Concrete, Derived, FloatBits, Floats, Format, Word, float};
use crate::isa::{Form, Modifier};

/// The lanes of a warp.
pub const LANES: u32 = 32;

/// The lane whose value `shfl` gives to `lane`, from that lane's operands `b` and `c`.
///
/// `None` means out of range: the lane keeps its own value, and the predicate result is false.
pub fn shuffle_source(form: &Form, lane: u32, b: u32, c: u32) -> Option<u32> {
    let [b, c] = [b, c].map(|bits| Word::new(bits.into(), 32));
    let (source, is_in_range) = shuffle_source_in(&mut Concrete::default(), form, lane, b, c);
    (is_in_range.bits == 1).then_some(source.bits as u32)
}

/// [`shuffle_source`] in any domain: a lane, and whether it is in range.
#[inline]
pub fn shuffle_source_in<D: Bits>(d: &mut D, form: &Form, lane: u32, b: D::Value, c: D::Value) -> (D::Value, D::Value) {
    let (lane, segment) = (d.constant(lane.into(), 32), d.shift(BinaryOp::ShiftRightUnsigned, c, 8));
    let [offset, limit, segment] =
        [b, c, segment].map(|value| d.with_constant(BinaryOp::And, value, (LANES - 1).into()));
    let (first, within) = (d.and(lane, segment), d.not(segment));
    let [indexed, bound] = [offset, limit].map(|number| {
        let number = d.and(number, within);
        d.or(first, number)
    });
    let source = match () {
        _ if form.has(Modifier::Up) => d.binary(BinaryOp::Sub, lane, offset),
        _ if form.has(Modifier::Down) => d.binary(BinaryOp::Add, lane, offset),
        _ if form.has(Modifier::Bfly) => d.binary(BinaryOp::Xor, lane, offset),
        _ => indexed,
    };
    let (low, high) = if form.has(Modifier::Up) { (source, bound) } else { (bound, source) };
    let is_out_of_range = d.compare(Comparison::LessSigned, low, high);
    (source, d.not(is_out_of_range))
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
