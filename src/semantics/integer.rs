//! Integer arithmetic.

use smallvec::smallvec;

use super::BinaryOp::{self, *};
use super::{Bits, Comparison, Derived, Results};
use crate::isa::{Form, Modifier, Opcode};

pub(super) fn arithmetic<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<D::Value> {
    if form.types[0].lanes() == 1 {
        return scalar(d, form, sources);
    }
    d.join_lanes(2, |d, lane| {
        let halves: Results<_> = sources.iter().map(|&source| d.extract(source, 16 * lane, 16)).collect();
        scalar(d, form, &halves)
    })
}

#[inline]
fn scalar<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<D::Value> {
    let signed = form.types[0].is_signed();
    let by_sign = |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned };
    let (min, max) = (by_sign(MinSigned, MinUnsigned), by_sign(MaxSigned, MaxUnsigned));
    let result = match (form.opcode, sources) {
        (Opcode::Add, &[a, b]) => sum(d, form, Add, a, b),
        (Opcode::Sub, &[a, b]) => sum(d, form, Sub, a, b),
        (Opcode::Mul | Opcode::Mul24, &[a, b]) => product(d, form, a, b),
        (Opcode::Mad | Opcode::Mad24, &[a, b, c]) => {
            let product = product(d, form, a, b);
            sum(d, form, Add, product, c)
        }
        (Opcode::Div, &[a, b]) => d.binary(by_sign(DivSigned, DivUnsigned), a, b),
        (Opcode::Rem, &[a, b]) => d.binary(by_sign(RemSigned, RemUnsigned), a, b),
        (Opcode::Min, &[a, b]) => d.binary(min, a, b),
        (Opcode::Max, &[a, b]) => d.binary(max, a, b),
        (Opcode::Neg, &[a]) => d.negate(a),
        (Opcode::Abs, &[a]) => {
            let (is_negative, negated) = (d.is_negative(a), d.negate(a));
            d.select(is_negative, negated, a)
        }
        (Opcode::Sad, &[a, b, c]) => {
            let (larger, smaller) = (d.binary(max, a, b), d.binary(min, a, b));
            let distance = d.binary(Sub, larger, smaller);
            d.binary(Add, distance, c)
        }
        _ => return None,
    };
    Some(if form.has(Modifier::Relu) { d.with_constant(MaxSigned, result, 0) } else { result })
}

/// Adds or subtracts, saturating under `.sat`.
#[inline]
fn sum<D: Bits>(d: &mut D, form: &Form, op: BinaryOp, a: D::Value, b: D::Value) -> D::Value {
    if !form.has(Modifier::Sat) {
        return d.binary(op, a, b);
    }
    let (width, signed) = (d.width(a), form.types[0].is_signed());
    let (a, b) = (d.resize(a, 64, signed), d.resize(b, 64, signed));
    let exact = d.binary(op, a, b);
    let clamped = d.clamp(exact, true, width, signed);
    d.resize(clamped, width, false)
}

#[inline]
fn product<D: Bits>(d: &mut D, form: &Form, a: D::Value, b: D::Value) -> D::Value {
    let signed = form.types[0].is_signed();
    if matches!(form.opcode, Opcode::Mul24 | Opcode::Mad24) {
        let [a, b] = [a, b].map(|factor| extend_field(d, factor, 0, 24, signed, 64));
        let product = d.binary(Mul, a, b);
        d.extract(product, if form.has(Modifier::Hi) { 16 } else { 0 }, 32)
    } else if form.has(Modifier::Wide) {
        let width = 2 * d.width(a);
        let (a, b) = (d.resize(a, width, signed), d.resize(b, width, signed));
        d.binary(Mul, a, b)
    } else if form.has(Modifier::Hi) {
        d.binary(if signed { MulHighSigned } else { MulHighUnsigned }, a, b)
    } else {
        d.binary(Mul, a, b)
    }
}

fn extend_field<D: Bits>(d: &mut D, value: D::Value, offset: u32, length: u32, signed: bool, width: u32) -> D::Value {
    let field = d.extract(value, offset, length);
    d.resize(field, width, signed)
}

/// The instructions that read or write the carry flag, which after a subtraction is set if there was no borrow.
/// The manual has it the other way round, but ptxas and the hardware agree on this.
pub(super) fn with_carry<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<Results<D::Value>> {
    let (operands, carry_in) = sources.split_at_checked(sources.len().checked_sub(form.reads_carry.into())?)?;
    let (op, a, b) = match (form.opcode, operands) {
        (Opcode::Add | Opcode::Addc, &[a, b]) => (Add, a, b),
        (Opcode::Sub | Opcode::Subc, &[a, b]) => (Sub, a, b),
        (Opcode::Mad | Opcode::Madc, &[a, b, c]) => (Add, product(d, form, a, b), c),
        _ => return None,
    };
    let step = |d: &mut D, a, b| {
        let result = d.binary(op, a, b);
        let (smaller, larger) = if op == Add { (result, a) } else { (a, b) };
        (result, d.compare(Comparison::LessUnsigned, smaller, larger))
    };
    let (mut result, mut carry) = step(d, a, b);
    if let &[carry_in] = carry_in {
        let carry_in = if op == Sub { d.not(carry_in) } else { carry_in };
        let carry_in = d.resize(carry_in, d.width(a), false);
        let (total, second_carry) = step(d, result, carry_in);
        (result, carry) = (total, d.or(carry, second_carry));
    }
    let carry = if op == Sub { d.not(carry) } else { carry };
    Some(if form.writes_carry { smallvec![result, carry] } else { smallvec![result] })
}

/// `dp4a`, `dp2a`, and `vadd4` and `vsub4` without selectors.
pub(super) fn on_bytes<D: Bits>(d: &mut D, form: &Form, a: D::Value, b: D::Value, c: D::Value) -> Option<D::Value> {
    let &[.., a_type, b_type] = &*form.types else { return None };
    let (op, a_width, first_byte) = match form.opcode {
        Opcode::Dp2a => (Mul, 16, if form.has(Modifier::Hi) { 2 } else { 0 }),
        Opcode::Dp4a => (Mul, 8, 0),
        Opcode::Vadd4 => (Add, 8, 0),
        _ => (Sub, 8, 0),
    };
    let lane = |d: &mut D, index: u32| {
        let left = extend_field(d, a, a_width * index, a_width, a_type.is_signed(), 32);
        let right = extend_field(d, b, 8 * (first_byte + index), 8, b_type.is_signed(), 32);
        d.binary(op, left, right)
    };
    if op == Mul || form.has(Modifier::Add) {
        return Some((0..32 / a_width).fold(c, |total, index| {
            let term = lane(d, index);
            d.binary(Add, total, term)
        }));
    }
    d.join_lanes(4, |d, index| {
        let exact = lane(d, index);
        let result = if form.has(Modifier::Sat) { d.clamp(exact, true, 8, form.types[0].is_signed()) } else { exact };
        Some(d.resize(result, 8, false))
    })
}
