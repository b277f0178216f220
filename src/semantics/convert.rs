//! `mov` and `cvt`.

use smallvec::smallvec;

use super::{BinaryOp, Bits, Derived, FloatBits, FloatOp, Floats, Format, Results, Rounding, float, ieee, nan};
use crate::isa::{Form, Modifier, Modifiers, Type};

/// `mov`, which copies, packs or unpacks.
#[inline]
pub(super) fn copy<D: Bits>(d: &mut D, sources: &[D::Value], widths: &[u32]) -> Option<Results<D::Value>> {
    match (sources, widths) {
        _ if sources.len() == widths.len() => {
            Some(sources.iter().zip(widths).map(|(&source, &width)| d.fit(source, width, false)).collect())
        }
        (&[whole], _) => {
            let width = d.width(whole).checked_div(widths.len() as u32)?;
            Some((0..widths.len() as u32).map(|index| d.extract(whole, index * width, width)).collect())
        }
        ([_, ..], &[width]) => {
            let count = sources.len() as u32;
            let whole = d.join_lanes(count, |d, index| Some(d.fit(sources[index as usize], width / count, false)))?;
            Some(smallvec![whole])
        }
        _ => None,
    }
}

pub(super) fn integers<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value], width: u32) -> Option<D::Value> {
    let &[to, from, ..] = &*form.types else { return None };
    let narrow = |d: &mut D, source| {
        let mut value = d.fit(source, from.bits(), false);
        if form.has(Modifier::Sat) {
            value = d.clamp(value, from.is_signed(), to.bits(), to.is_signed());
        }
        d.fit(value, to.bits(), from.is_signed())
    };
    match *sources {
        [source] => {
            let value = narrow(d, source);
            Some(d.fit(value, width, to.is_signed()))
        }
        // `cvt.pack` fills what its two results leave free from a third operand.
        [high, low, ref rest @ ..] if form.has(Modifier::Pack) => {
            let (low, high) = (narrow(d, low), narrow(d, high));
            let pair = d.join(low, high);
            let &[rest] = rest else { return Some(pair) };
            let rest = d.resize(rest, 32 - d.width(pair), false);
            Some(d.join(pair, rest))
        }
        _ => None,
    }
}

pub(super) fn floats<D: Floats>(d: &mut D, form: &Form, sources: &[D::Value], width: u32) -> Option<D::Value> {
    let &[to, from] = &*form.types else { return None };
    let result = match (Format::of(from), Format::of(to), sources) {
        (Some(format), None, &[source]) => to_integer(d, form, source, format, to),
        (None, Some(format), &[source]) => {
            let value = d.fit(source, from.bits(), false);
            let result = d.integer_to_float(value, from.is_signed(), format, Rounding::of(form));
            float::finish(d, form, format, result)
        }
        // Of two scalar sources, the first goes to the high lane.
        (Some(source_format), Some(format), _) if sources.len() as u32 * from.lanes() == to.lanes() => {
            d.join_lanes(to.lanes(), |d, lane| {
                let (source, lane) = match *sources {
                    [high, low] => (if lane == 0 { low } else { high }, 0),
                    _ => (sources[0], lane),
                };
                // Despite the manual, ptxas and the hardware ignore `.ftz` on the way to an f16.
                let flushes = flushes(form, source_format) && format != Format::F16;
                let value = d.float_operand(source, source_format, lane, flushes);
                Some(between_formats(d, form, value, source_format, format))
            })?
        }
        _ => return None,
    };
    Some(d.fit(result, width, to.is_signed()))
}

fn flushes(form: &Form, format: Format) -> bool {
    form.has(Modifier::Ftz) && format == Format::F32
}

fn to_integer<D: Floats>(d: &mut D, form: &Form, source: D::Value, from: Format, to: Type) -> D::Value {
    let value = d.float_operand(source, from, 0, flushes(form, from));
    let integral = match Rounding::of(form) {
        Rounding::TowardZero => value,
        rounding => d.arithmetic(FloatOp::RoundToIntegral, from, rounding, &[value]),
    };
    let result = d.float_to_integer(integral, from, to.bits(), to.is_signed());
    if from != Format::F64 && to.bits() != 64 {
        return result;
    }
    let is_nan = d.is_nan(value, from);
    d.replace_if(is_nan, 1 << (to.bits() - 1), result)
}

fn between_formats<D: Floats>(d: &mut D, form: &Form, mut value: D::Value, from: Format, to: Format) -> D::Value {
    const TO_INTEGRAL: Modifiers = Modifiers::of(&[Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi]);
    let rounding = Rounding::of(form);
    if form.has(Modifier::Satfinite) && !to.contains(from) {
        value = limit_magnitude(d, value, from, to);
    }
    let mut result = match (from, to) {
        _ if form.modifiers.intersects(TO_INTEGRAL) => d.arithmetic(FloatOp::RoundToIntegral, from, rounding, &[value]),
        _ if from == to => d.canonical(value, from),
        // The hardware only shifts, so even a NaN keeps its bits.
        (Format::Bf16, Format::F32) if !form.has(Modifier::Relu) => {
            let zeros = d.constant(0, 16);
            d.join(zeros, value)
        }
        _ => d.convert(value, from, to, rounding),
    };
    if flushes(form, to) && from == Format::F64 {
        result = float::flush_rounded(d, result, to, rounding, |d| {
            let twice = float::doubled(d, value, from);
            d.convert(twice, from, to, rounding)
        });
    } else if flushes(form, to) {
        result = d.flush(result, to);
    }
    match (from, to) {
        (Format::F64, Format::F64) if !form.has(Modifier::Sat) => return nan::propagate(d, result, &[value], true),
        (Format::F32, Format::F64) | (Format::F64, Format::F32) => result = nan::convert(d, result, value, from, to),
        _ => {}
    }
    result = float::finish(d, form, to, result);
    if to == Format::Tf32 {
        let zeros = d.constant(0, 32 - to.width());
        result = d.join(zeros, result);
    }
    result
}

/// Keeps a number within the finite range of the format `to`.
fn limit_magnitude<D: Floats>(d: &mut D, value: D::Value, from: Format, to: Format) -> D::Value {
    let limit = ieee::convert(to.largest_finite(), to, from, Rounding::TowardZero);
    let (sign, magnitude) = (d.with_constant(BinaryOp::And, value, from.sign()), d.magnitude(value, from));
    let limited = d.with_constant(BinaryOp::MinUnsigned, magnitude, limit);
    let (is_nan, limited) = (d.is_nan(value, from), d.or(sign, limited));
    d.select(is_nan, value, limited)
}
