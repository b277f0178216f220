//! The NaNs of f64, which unlike those of the narrower formats pass their sign and payload on.

use super::{BinaryOp, Comparison, Derived, FloatBits, Floats, Format};

/// Gives a NaN result the bits of a NaN operand, made quiet. It stays open if no operand is a NaN, or if two differ.
pub(super) fn propagate<D: Floats>(d: &mut D, result: D::Value, operands: &[D::Value], is_certain: bool) -> D::Value {
    const F64: Format = Format::F64;
    let open = d.any_nan(result, F64);
    let Some(is_nan) = passing_nan(d, result, F64) else { return open };
    let (mut passed, mut has_source) = (result, d.constant(0, 1));
    let mut is_open = d.constant((!is_certain).into(), 1);
    for &operand in operands {
        let (is_source, quiet) = (d.is_nan(operand, F64), d.with_constant(BinaryOp::Or, operand, F64.quiet_bit()));
        let (is_second, is_same) = (d.and(has_source, is_source), d.compare(Comparison::Equal, passed, quiet));
        let differs = d.not(is_same);
        let is_rival = d.and(is_second, differs);
        (passed, has_source, is_open) =
            (d.select(is_source, quiet, passed), d.or(has_source, is_source), d.or(is_open, is_rival));
    }
    let (any, is_passed) = (d.any_nan(passed, F64), d.and(is_nan, has_source));
    let passed = d.select(is_open, any, passed);
    d.select(is_passed, passed, open)
}

/// Gives a conversion between f32 and f64 the sign of a NaN source, and as much of its payload as fits.
pub(super) fn convert<D: Floats>(d: &mut D, result: D::Value, source: D::Value, from: Format, to: Format) -> D::Value {
    let Some(is_nan) = passing_nan(d, result, to) else { return result };
    let kept = Format::F32.fraction_bits();
    let (sign, payload) = (d.is_negative(source), d.extract(source, from.fraction_bits() - kept, kept));
    let [sign, payload] = [(sign, to.width() - 1), (payload, to.fraction_bits() - kept)].map(|(field, offset)| {
        let field = d.resize(field, to.width(), false);
        d.shift(BinaryOp::ShiftLeft, field, offset)
    });
    let bits = d.or(sign, payload);
    let nan = d.with_constant(BinaryOp::Or, bits, to.infinity() | to.quiet_bit());
    d.select(is_nan, nan, result)
}

/// Whether a result is a NaN, unless it is certain not to be or the domain does not follow payloads.
fn passing_nan<D: Floats>(d: &mut D, result: D::Value, format: Format) -> Option<D::Value> {
    d.follows_nan_payloads().then(|| d.is_nan(result, format)).filter(|&is_nan| d.known(is_nan) != Some(0))
}
