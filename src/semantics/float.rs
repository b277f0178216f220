//! Floating-point arithmetic: scalar, packed and mixed.

use super::{Approximation, BinaryOp, Comparison, Derived, FloatBits, FloatOp, Floats, Format, Results, Rounding, nan};
use crate::isa::{Form, Modifier, Opcode};

pub(super) fn arithmetic<D: Floats>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<D::Value> {
    let destination = Format::of(form.types[0])?;
    if let (Opcode::Copysign, &[sign, value]) = (form.opcode, sources) {
        let (sign, magnitude) =
            (d.with_constant(BinaryOp::And, sign, destination.sign()), d.magnitude(value, destination));
        return Some(d.or(sign, magnitude));
    }
    // A mixed form converts its operands to the working format, and the result from there.
    let source_format = |index: usize| match *form.types {
        [_] => Some(destination),
        [_, narrow] => Format::of(narrow).map(|narrow| if index + 1 < sources.len() { narrow } else { destination }),
        _ => Format::of(*form.types.get(index + 1)?),
    };
    let working = source_format(0).filter(|first| first.contains(destination)).unwrap_or(destination);
    let (rounding, flushes) = (Rounding::of(form), form.has(Modifier::Ftz));
    d.join_lanes(form.types[0].lanes(), |d, lane| {
        let mut operands = Results::new();
        for (index, &source) in sources.iter().enumerate() {
            let format = source_format(index)?;
            let operand = d.float_operand(source, format, lane, flushes);
            operands.push(if format == working { operand } else { d.convert(operand, format, working, rounding) });
        }
        let mut result = operate(d, form, working, &operands)?;
        if flushes {
            let is_exact_if_tiny = !matches!(form.opcode, Opcode::Mul | Opcode::Div | Opcode::Fma | Opcode::Mad);
            result = if is_exact_if_tiny || form.is_approximate() {
                d.flush(result, working)
            } else {
                flush_rounded(d, result, working, rounding, |d| {
                    let mut operands = operands.clone();
                    operands.iter_mut().step_by(2).for_each(|operand| *operand = doubled(d, *operand, working));
                    operate(d, form, working, &operands).expect("it had a result before")
                })
            };
        }
        if working != destination {
            result = d.convert(result, working, destination, rounding);
        }
        Some(match (destination, form.opcode) {
            (Format::F64, Opcode::Abs) => result,
            // ptxas flips the sign of a negated NaN that is a literal, and may not otherwise.
            (Format::F64, opcode) if !form.is_approximate() => {
                nan::propagate(d, result, &operands, !matches!(opcode, Opcode::Neg | Opcode::Sub))
            }
            _ => finish(d, form, destination, result),
        })
    })
}

/// Flushes a result that is subnormal when rounded to the full precision, though a subnormal's coarser precision may
/// have rounded it up to the least normal number. `twice` computes its double, which is normal and so tells.
pub(super) fn flush_rounded<D: Floats>(
    d: &mut D,
    result: D::Value,
    format: Format,
    rounding: Rounding,
    twice: impl FnOnce(&mut D) -> D::Value,
) -> D::Value {
    let (flushed, magnitude) = (d.flush(result, format), d.magnitude(result, format));
    let is_least = d.compare_with(Comparison::Equal, magnitude, format.smallest_normal());
    if rounding == Rounding::TowardZero || d.known(is_least) == Some(0) {
        return flushed;
    }
    let twice = twice(d);
    let twice = d.magnitude(twice, format);
    let is_below = d.compare_with(Comparison::LessUnsigned, twice, 2 * format.smallest_normal());
    let (is_tiny, zero) = (d.and(is_least, is_below), d.with_constant(BinaryOp::And, result, format.sign()));
    d.select(is_tiny, zero, flushed)
}

/// Twice a zero or a normal number.
pub(super) fn doubled<D: Floats>(d: &mut D, value: D::Value, format: Format) -> D::Value {
    let magnitude = d.magnitude(value, format);
    let (is_zero, raised) = (d.is_zero(magnitude), d.with_constant(BinaryOp::Add, value, format.smallest_normal()));
    d.select(is_zero, value, raised)
}

/// Applies `.sat` or `.relu` to a computed result, and leaves a NaN's payload open.
#[inline]
pub(super) fn finish<D: Floats>(d: &mut D, form: &Form, format: Format, mut result: D::Value) -> D::Value {
    if form.has(Modifier::Sat) {
        // As unsigned numbers, NaNs and negative values both lie above infinity.
        let is_nan_or_negative = d.exceeds(result, format.infinity());
        let limited = d.with_constant(BinaryOp::MinUnsigned, result, format.one());
        return d.replace_if(is_nan_or_negative, 0, limited);
    }
    if form.has(Modifier::Relu) {
        let is_negative_zero = d.compare_with(Comparison::Equal, result, format.sign());
        let keeps = d.relu_keeps_negative_zero();
        let (is_kept, rectified) = (d.and(is_negative_zero, keeps), d.with_constant(BinaryOp::MaxSigned, result, 0));
        result = d.select(is_kept, result, rectified);
    }
    d.any_nan(result, format)
}

#[inline]
fn operate<D: Floats>(d: &mut D, form: &Form, format: Format, operands: &[D::Value]) -> Option<D::Value> {
    if form.is_approximate() {
        let function = approximation(form, format).filter(|_| operands.len() + 1 == form.roles.len())?;
        return Some(d.approximate(function, format, operands));
    }
    let rounding = Rounding::of(form);
    let op = match (form.opcode, operands) {
        (Opcode::Add, [_, _]) => FloatOp::Add,
        (Opcode::Sub, [_, _]) => FloatOp::Sub,
        (Opcode::Mul, [_, _]) => FloatOp::Mul,
        (Opcode::Div, [_, _]) => FloatOp::Div,
        (Opcode::Fma | Opcode::Mad, [_, _, _]) => FloatOp::Fma,
        (Opcode::Sqrt, [_]) => FloatOp::Sqrt,
        (Opcode::Rcp, &[a]) => {
            let one = d.constant_like(a, format.one());
            return Some(d.arithmetic(FloatOp::Div, format, rounding, &[one, a]));
        }
        (Opcode::Neg, &[a]) => {
            let negated = d.with_constant(BinaryOp::Xor, a, format.sign());
            return Some(d.canonical(negated, format));
        }
        (Opcode::Abs, &[a]) => {
            let (is_nan, magnitude) = (d.is_nan(a, format), d.magnitude(a, format));
            let nan = if format == Format::F64 { a } else { d.constant_like(a, format.nan()) };
            return Some(d.select(is_nan, nan, magnitude));
        }
        (Opcode::Min | Opcode::Max, _) => {
            return operands.iter().copied().reduce(|a, b| min_or_max(d, form, format, a, b));
        }
        _ => return None,
    };
    Some(d.arithmetic(op, format, rounding, operands))
}

fn approximation(form: &Form, format: Format) -> Option<Approximation> {
    Some(match form.opcode {
        Opcode::Div if form.has(Modifier::Full) => Approximation::DivFull,
        Opcode::Div => Approximation::Div,
        Opcode::Rcp => Approximation::Rcp,
        Opcode::Sqrt => Approximation::Sqrt,
        Opcode::Rsqrt if format == Format::F64 && form.has(Modifier::Ftz) => Approximation::CoarseRsqrt,
        Opcode::Rsqrt => Approximation::Rsqrt,
        Opcode::Sin => Approximation::Sin,
        Opcode::Cos => Approximation::Cos,
        Opcode::Lg2 => Approximation::Lg2,
        Opcode::Ex2 => Approximation::Ex2,
        Opcode::Tanh => Approximation::Tanh,
        _ => return None,
    })
}

/// The minimum of two floats, or the maximum if the form says `max`, as its opcode or as a reduction.
pub(super) fn min_or_max<D: Floats>(d: &mut D, form: &Form, format: Format, a: D::Value, b: D::Value) -> D::Value {
    let (a_is_nan, b_is_nan) = (d.is_nan(a, format), d.is_nan(b, format));
    let [left, right] = [a, b].map(|value| if form.has(Modifier::Abs) { d.magnitude(value, format) } else { value });
    // Inverting the magnitude of negative values orders floats as signed integers, with -0 below +0.
    let [left_key, right_key] = [left, right].map(|value| {
        let (is_negative, inverted) = (d.is_negative(value), d.with_constant(BinaryOp::Xor, value, !format.sign()));
        d.select(is_negative, inverted, value)
    });
    let is_less = d.compare(Comparison::LessSigned, left_key, right_key);
    let is_max = form.opcode == Opcode::Max || form.has(Modifier::Max);
    let ordered = if is_max { d.select(is_less, right, left) } else { d.select(is_less, left, right) };
    let unless_b = d.select(b_is_nan, left, ordered);
    let mut result = d.select(a_is_nan, right, unless_b);
    if form.has(Modifier::Xorsign) {
        let signs = d.binary(BinaryOp::Xor, a, b);
        let sign = d.with_constant(BinaryOp::And, signs, format.sign());
        result = d.or(result, sign);
    }
    let is_nan = if form.has(Modifier::NaN) { d.or(a_is_nan, b_is_nan) } else { d.and(a_is_nan, b_is_nan) };
    d.replace_if(is_nan, format.nan(), result)
}
