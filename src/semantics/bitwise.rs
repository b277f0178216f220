//! Logic, shifts, bit fields and byte permutes.

use smallvec::smallvec;

use super::BinaryOp::{self, *};
use super::{Bits, Comparison, Derived, Results, compare, mask};
use crate::isa::{Form, Modifier, Opcode};

#[inline]
pub(super) fn evaluate<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value]) -> Option<D::Value> {
    let signed = form.types[0].is_signed();
    Some(match (form.opcode, sources) {
        (Opcode::And, &[a, b]) => d.and(a, b),
        (Opcode::Or, &[a, b]) => d.or(a, b),
        (Opcode::Xor, &[a, b]) => d.binary(Xor, a, b),
        (Opcode::Not, &[a]) => d.not(a),
        (Opcode::Cnot, &[a]) => {
            let is_zero = d.is_zero(a);
            d.resize(is_zero, d.width(a), false)
        }
        (Opcode::Shl, &[a, count]) => d.binary(ShiftLeft, a, count),
        (Opcode::Shr, &[a, count]) => d.binary(shift_right(signed), a, count),
        (Opcode::Shf, &[low, high, count]) => funnel_shift(d, form, low, high, count),
        (Opcode::Bfe, &[a, position, length]) => extract_field(d, a, position, length, signed),
        (Opcode::Bfi, &[field, base, position, length]) => insert_field(d, field, base, position, length),
        (Opcode::Szext, &[a, length]) => {
            let length = limit_count(d, form, length);
            extend_low_bits(d, a, length, signed)
        }
        (Opcode::Bmsk, &[position, length]) => {
            let (position, length) = (limit_count(d, form, position), limit_count(d, form, length));
            let ones = low_ones(d, length, 32);
            d.binary(ShiftLeft, ones, position)
        }
        (Opcode::Prmt, &[a, b, selector]) => permute(d, form, a, b, selector)?,
        (Opcode::Popc, &[a]) => count_ones(d, a),
        (Opcode::Clz, &[a]) => leading_zeros(d, a),
        (Opcode::Bfind, &[a]) => find_top_bit(d, form, a),
        (Opcode::Brev, &[a]) => reverse(d, a),
        _ => return None,
    })
}

fn shift_right(signed: bool) -> BinaryOp {
    if signed { ShiftRightSigned } else { ShiftRightUnsigned }
}

/// Applies `.wrap` or `.clamp` to a count.
fn limit_count<D: Bits>(d: &mut D, form: &Form, count: D::Value) -> D::Value {
    if form.has(Modifier::Wrap) { d.with_constant(And, count, 31) } else { d.with_constant(MinUnsigned, count, 32) }
}

fn low_ones<D: Bits>(d: &mut D, count: D::Value, width: u32) -> D::Value {
    if let Some(count) = d.known(count) {
        return d.constant(mask(count as u32), width);
    }
    let ones = d.constant(u64::MAX, width);
    let above = d.binary(ShiftLeft, ones, count);
    d.not(above)
}

/// Keeps `length` low bits, and fills the rest with zeros or with the top bit kept.
fn extend_low_bits<D: Bits>(d: &mut D, value: D::Value, length: D::Value, signed: bool) -> D::Value {
    let width = d.width(value);
    if !signed {
        let ones = low_ones(d, length, width);
        return d.and(value, ones);
    }
    let (full, length) = (d.constant(width.into(), 32), d.with_constant(MinUnsigned, length, width.into()));
    let spare = d.binary(Sub, full, length);
    let raised = d.binary(ShiftLeft, value, spare);
    d.binary(ShiftRightSigned, raised, spare)
}

fn funnel_shift<D: Bits>(d: &mut D, form: &Form, low: D::Value, high: D::Value, count: D::Value) -> D::Value {
    let (count, full) = (limit_count(d, form, count), d.constant(32, 32));
    let rest = d.binary(Sub, full, count);
    let (up, down) = if form.has(Modifier::L) { (count, rest) } else { (rest, count) };
    let (high, low) = (d.binary(ShiftLeft, high, up), d.binary(ShiftRightUnsigned, low, down));
    d.or(high, low)
}

/// A position or length of `bfe` or `bfi`. The manual takes its low byte at any width, but ptxas and the hardware
/// do so only at 32 bits.
fn field_count<D: Bits>(d: &mut D, count: D::Value, width: u32) -> D::Value {
    if width == 64 { count } else { d.with_constant(And, count, 0xff) }
}

fn extract_field<D: Bits>(d: &mut D, a: D::Value, position: D::Value, length: D::Value, signed: bool) -> D::Value {
    let [position, length] = [position, length].map(|count| field_count(d, count, d.width(a)));
    let shifted = d.binary(shift_right(signed), a, position);
    extend_low_bits(d, shifted, length, signed)
}

fn insert_field<D: Bits>(d: &mut D, field: D::Value, base: D::Value, position: D::Value, length: D::Value) -> D::Value {
    let width = d.width(base);
    let [position, length] = [position, length].map(|count| field_count(d, count, width));
    let ones = low_ones(d, length, width);
    let (hole, field) = (d.binary(ShiftLeft, ones, position), d.binary(ShiftLeft, field, position));
    let around = d.not(hole);
    let (field, base) = (d.and(field, hole), d.and(base, around));
    d.or(field, base)
}

/// The selectors that each named mode of `prmt` stands for, by the low two bits of its operand.
const PERMUTE_MODES: [(Modifier, [u64; 4]); 6] = [
    (Modifier::F4e, [0x3210, 0x4321, 0x5432, 0x6543]),
    (Modifier::B4e, [0x5670, 0x6701, 0x7012, 0x0123]),
    (Modifier::Rc8, [0x0000, 0x1111, 0x2222, 0x3333]),
    (Modifier::Ecl, [0x3210, 0x3211, 0x3222, 0x3333]),
    (Modifier::Ecr, [0x0000, 0x1110, 0x2210, 0x3210]),
    (Modifier::Rc16, [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permute<D: Bits>(d: &mut D, form: &Form, a: D::Value, b: D::Value, mut selector: D::Value) -> Option<D::Value> {
    if let Some((_, selectors)) = PERMUTE_MODES.iter().find(|(mode, _)| form.has(*mode)) {
        let table = d.constant(selectors.iter().rev().fold(0, |table, selector| table << 16 | selector), 64);
        let row = d.with_constant(And, selector, 3);
        let offset = d.shift(ShiftLeft, row, 4);
        let entry = d.binary(ShiftRightUnsigned, table, offset);
        selector = d.resize(entry, 32, false);
    }
    if let Some(selector) = d.known(selector) {
        return d.join_lanes(4, |d, index| {
            let nibble = (selector >> (4 * index)) as u32;
            let byte = d.extract(if nibble & 4 == 0 { a } else { b }, 8 * (nibble & 3), 8);
            Some(d.shift(ShiftRightSigned, byte, if nibble & 8 == 0 { 0 } else { 7 }))
        });
    }
    let bytes = d.join(a, b);
    d.join_lanes(4, |d, index| {
        let number = d.extract(selector, 4 * index, 3);
        let number = d.resize(number, 32, false);
        let offset = d.shift(ShiftLeft, number, 3);
        let shifted = d.binary(ShiftRightUnsigned, bytes, offset);
        let byte = d.resize(shifted, 8, false);
        let (wants_sign, sign) = (d.extract(selector, 4 * index + 3, 1), d.shift(ShiftRightSigned, byte, 7));
        Some(d.select(wants_sign, sign, byte))
    })
}

pub(super) fn lop3<D: Bits>(d: &mut D, form: &Form, sources: &[D::Value], widths: &[u32]) -> Option<Results<D::Value>> {
    let &[a, b, c, table, ref predicate @ ..] = sources else { return None };
    let result = match d.known(table) {
        Some(table) => known_truth_table(d, &[a, b, c], table & 0xff),
        None => truth_table(d, &[a, b, c], table, 0),
    };
    if widths.len() == 1 {
        return Some(smallvec![result]);
    }
    let is_set = d.exceeds(result, 0);
    Some(smallvec![result, compare::combine(d, form, is_set, predicate.first().copied())])
}

/// Takes each bit from `then` where `choice` has a one.
fn blend<D: Bits>(d: &mut D, choice: D::Value, then: D::Value, otherwise: D::Value) -> D::Value {
    let inverse = d.not(choice);
    let (then, otherwise) = (d.and(choice, then), d.and(inverse, otherwise));
    d.or(then, otherwise)
}

/// Applies the rows of a truth table from `row` on. The first input is the most significant.
fn truth_table<D: Bits>(d: &mut D, inputs: &[D::Value], table: D::Value, row: u32) -> D::Value {
    let [first, rest @ ..] = inputs else {
        let bit = d.extract(table, row, 1);
        return d.resize(bit, 32, true);
    };
    let (then, otherwise) = (truth_table(d, rest, table, row + (1 << rest.len())), truth_table(d, rest, table, row));
    blend(d, *first, then, otherwise)
}

/// [`truth_table`] without the steps that the table makes needless, through which analyses would lose track of bits.
fn known_truth_table<D: Bits>(d: &mut D, inputs: &[D::Value], table: u64) -> D::Value {
    let &[first, ref rest @ ..] = inputs else { return d.constant(table.wrapping_neg(), 32) };
    let rows = 1 << rest.len();
    let (then, otherwise, ones) = (table >> rows, table & mask(rows), mask(rows));
    let (op, inverted, remainder) = match (then, otherwise) {
        _ if then == otherwise => return known_truth_table(d, rest, then),
        (_, 0) => (And, false, then),
        (0, _) => (And, true, otherwise),
        _ if then == ones => (Or, false, otherwise),
        _ if otherwise == ones => (Or, true, then),
        _ if then ^ otherwise == ones => (Xor, false, otherwise),
        _ => {
            let (then, otherwise) = (known_truth_table(d, rest, then), known_truth_table(d, rest, otherwise));
            return blend(d, first, then, otherwise);
        }
    };
    let (first, remainder) = (if inverted { d.not(first) } else { first }, known_truth_table(d, rest, remainder));
    d.binary(op, first, remainder)
}

/// The sizes 1, 2, 4... below `width`, each with a mask of every other group of that many bits.
fn groups(width: u32) -> impl Iterator<Item = (u32, u64)> {
    (0..width.ilog2()).map(|level| (1 << level, u64::MAX / ((1 << (1 << level)) + 1)))
}

fn count_ones<D: Bits>(d: &mut D, value: D::Value) -> D::Value {
    let count = groups(d.width(value)).fold(value, |counts, (size, even)| {
        let shifted = d.shift(ShiftRightUnsigned, counts, size);
        let (low, high) = (d.with_constant(And, counts, even), d.with_constant(And, shifted, even));
        d.binary(Add, low, high)
    });
    d.fit(count, 32, false)
}

fn reverse<D: Bits>(d: &mut D, value: D::Value) -> D::Value {
    groups(d.width(value)).fold(value, |value, (size, even)| {
        let (low, shifted) = (d.with_constant(And, value, even), d.shift(ShiftRightUnsigned, value, size));
        let (raised, lowered) = (d.shift(ShiftLeft, low, size), d.with_constant(And, shifted, even));
        d.or(raised, lowered)
    })
}

fn leading_zeros<D: Bits>(d: &mut D, value: D::Value) -> D::Value {
    let smeared = groups(d.width(value)).fold(value, |value, (size, _)| {
        let shifted = d.shift(ShiftRightUnsigned, value, size);
        d.or(value, shifted)
    });
    let zeros = d.not(smeared);
    count_ones(d, zeros)
}

fn find_top_bit<D: Bits>(d: &mut D, form: &Form, mut value: D::Value) -> D::Value {
    let width = d.width(value);
    if form.types[0].is_signed() {
        let sign = d.shift(ShiftRightSigned, value, width - 1);
        value = d.binary(Xor, value, sign);
    }
    let zeros = leading_zeros(d, value);
    if form.has(Modifier::Shiftamt) {
        let is_empty = d.compare_with(Comparison::Equal, value, 0);
        return d.replace_if(is_empty, u64::MAX, zeros);
    }
    let top = d.constant((width - 1).into(), 32);
    d.binary(Sub, top, zeros)
}
