//! Comparisons and tests.

use smallvec::smallvec;

use super::{BinaryOp, Bits, Comparison, Derived, FloatBits, Format, Results, mask};
use crate::isa::{Form, Modifier, Opcode};

/// A relation, as equality or "less than" with the operands swapped or the answer inverted.
#[derive(Clone, Copy)]
struct Relation {
    is_equality: bool,
    swaps: bool,
    inverts: bool,
}

impl Relation {
    fn of(form: &Form) -> Option<Self> {
        use Modifier::*;
        let any = |modifiers: &[Modifier]| modifiers.iter().any(|&modifier| form.has(modifier));
        let (is_equality, swaps, inverts) = match () {
            _ if any(&[Eq, Equ]) => (true, false, false),
            _ if any(&[Ne, Neu]) => (true, false, true),
            _ if any(&[Lt, Ltu, Lo]) => (false, false, false),
            _ if any(&[Ge, Geu, Hs]) => (false, false, true),
            _ if any(&[Gt, Gtu, Hi]) => (false, true, false),
            _ if any(&[Le, Leu, Ls]) => (false, true, true),
            _ => return None,
        };
        Some(Self { is_equality, swaps, inverts })
    }

    #[inline]
    fn holds<D: Bits>(self, d: &mut D, less: Comparison, a: D::Value, b: D::Value) -> D::Value {
        let (a, b) = if self.swaps { (b, a) } else { (a, b) };
        let answer = d.compare(if self.is_equality { Comparison::Equal } else { less }, a, b);
        if self.inverts { d.not(answer) } else { answer }
    }
}

/// Applies a form's `.and`, `.or` or `.xor` with its predicate operand, if it has one.
#[inline]
pub(super) fn combine<D: Bits>(d: &mut D, form: &Form, answer: D::Value, other: Option<D::Value>) -> D::Value {
    let op = match () {
        _ if form.has(Modifier::And) => BinaryOp::And,
        _ if form.has(Modifier::Or) => BinaryOp::Or,
        _ => BinaryOp::Xor,
    };
    other.map_or(answer, |other| d.binary(op, answer, other))
}

pub(super) fn integers<D: Bits>(
    d: &mut D,
    form: &Form,
    sources: &[D::Value],
    widths: &[u32],
) -> Option<Results<D::Value>> {
    let &[a, b, ref other @ ..] = sources else { return None };
    let less = if form.types.last()?.is_signed() { Comparison::LessSigned } else { Comparison::LessUnsigned };
    let answer = Relation::of(form)?.holds(d, less, a, b);
    deliver(d, form, &[answer], other.first().copied(), widths)
}

pub(super) fn floats<D: Bits>(
    d: &mut D,
    form: &Form,
    sources: &[D::Value],
    widths: &[u32],
) -> Option<Results<D::Value>> {
    let &[a, b, ref other @ ..] = sources else { return None };
    let ty = *form.types.last()?;
    let format = Format::of(ty)?;
    let answers: Option<Results<_>> = (0..ty.lanes())
        .map(|lane| {
            let [a, b] = [a, b].map(|source| d.float_operand(source, format, lane, form.has(Modifier::Ftz)));
            float_relation(d, form, format, a, b)
        })
        .collect();
    deliver(d, form, &answers?, other.first().copied(), widths)
}

fn float_relation<D: Bits>(d: &mut D, form: &Form, format: Format, a: D::Value, b: D::Value) -> Option<D::Value> {
    use Modifier::*;
    let (a_is_nan, b_is_nan) = (d.is_nan(a, format), d.is_nan(b, format));
    let unordered = d.or(a_is_nan, b_is_nan);
    if form.has(Nan) || form.has(Num) {
        return Some(if form.has(Nan) { unordered } else { d.not(unordered) });
    }
    let [a, b] = [a, b].map(|value| {
        let (is_negative, magnitude) = (d.is_negative(value), d.magnitude(value, format));
        let negated = d.negate(magnitude);
        d.select(is_negative, negated, magnitude)
    });
    let answer = Relation::of(form)?.holds(d, Comparison::LessSigned, a, b);
    let accepts_nan = [Equ, Neu, Ltu, Leu, Gtu, Geu].into_iter().any(|modifier| form.has(modifier));
    Some(d.replace_if(unordered, accepts_nan.into(), answer))
}

/// Turns the answer for each lane into the results of `setp` or `set`.
#[inline]
fn deliver<D: Bits>(
    d: &mut D,
    form: &Form,
    answers: &[D::Value],
    other: Option<D::Value>,
    widths: &[u32],
) -> Option<Results<D::Value>> {
    if form.opcode == Opcode::Setp {
        let mut results: Results<_> = smallvec![combine(d, form, answers[0], other)];
        if widths.len() > 1 {
            let second = answers.get(1).copied().unwrap_or_else(|| d.not(answers[0]));
            results.push(combine(d, form, second, other));
        }
        return Some(results);
    }
    let (ty, lanes) = (form.types[0], answers.len() as u32);
    let width = ty.bits() / lanes;
    let truth = Format::of(ty).map_or(mask(width), Format::one);
    let result = d.join_lanes(lanes, |d, lane| {
        let (answer, zero) = (combine(d, form, answers[lane as usize], other), d.constant(0, width));
        Some(d.replace_if(answer, truth, zero))
    })?;
    Some(smallvec![result])
}

/// `slct`
pub(super) fn select_by_sign<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<D::Value> {
    let &[a, b, c] = sources else { return None };
    let takes_second = match Format::of(*form.types.last()?) {
        None => d.is_negative(c),
        Some(format) => {
            let c = d.float_operand(c, format, 0, form.has(Modifier::Ftz));
            let (is_below_zero, is_nan) = (d.exceeds(c, format.sign()), d.is_nan(c, format));
            d.or(is_below_zero, is_nan)
        }
    };
    Some(d.select(takes_second, b, a))
}

/// `testp`, to which a zero is normal.
pub(super) fn test_class<D: Bits>(d: &mut D, form: &Form, value: D::Value) -> Option<D::Value> {
    let format = Format::of(form.types[0])?;
    let magnitude = d.magnitude(value, format);
    let is_finite = |d: &mut D| d.compare_with(Comparison::LessUnsigned, magnitude, format.infinity());
    Some(match () {
        _ if form.has(Modifier::Finite) => is_finite(d),
        _ if form.has(Modifier::Infinite) => d.compare_with(Comparison::Equal, magnitude, format.infinity()),
        _ if form.has(Modifier::Notanumber) => d.is_nan(value, format),
        _ if form.has(Modifier::Number) => {
            let is_nan = d.is_nan(value, format);
            d.not(is_nan)
        }
        _ if form.has(Modifier::Subnormal) => d.is_subnormal(value, format),
        _ => {
            let (is_subnormal, is_finite) = (d.is_subnormal(value, format), is_finite(d));
            d.replace_if(is_subnormal, 0, is_finite)
        }
    })
}
