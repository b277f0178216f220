//! The instructions that exchange values between the lanes of a warp.

use super::{BinaryOp, Bits, Concrete, FloatBits, Format, Word, float};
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
    let domain = &mut Concrete::default();
    let ty = *form.types.first()?;
    let mut values = values.into_iter().map(|value| Word::new(value.into(), 32));
    let first = values.next()?;
    let result = if let Some(format) = Format::of(ty) {
        let first = if form.has(Modifier::Abs) { domain.magnitude(first, format) } else { first };
        values.fold(domain.canonical(first, format), |a, b| float::min_or_max(domain, form, format, a, b))
    } else {
        let op = integer_reduction(form, ty.is_signed())?;
        values.fold(first, |a, b| domain.binary(op, a, b))
    };
    Some(result.bits as u32)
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
