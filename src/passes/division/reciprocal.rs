//! Exact unsigned division from `rcp.approx`, which the manual puts within 1 ulp. `docs/proofs.md` has the proofs.

use crate::ir::{Builder, Operand, OperandKind};
use crate::isa::Form;
use crate::syntax::Place;

/// The greatest dividend whose quotient floats alone get right.
pub const SMALL: u64 = (1 << 20) - 1;

/// Added to the bits of an f32, this multiplies it by 2^32 and takes off 2 ulp.
const SCALE_DOWNWARD: u32 = (32 << 23) - 2;

fn word(bits: u32) -> Operand {
    Operand::constant(bits.into(), 32)
}

/// Assigns `x / y` and `x % y`, for a dividend of at most `bound`.
pub fn divide(code: &mut Builder, x: Operand, y: Operand, bound: u64, quotient: Operand, remainder: Operand) {
    let minus_y = code.compute("neg.s32", &[y]);
    if bound <= SMALL {
        divide_small(code, x, y, quotient);
        return code.assign(remainder, "mad.lo.s32", &[quotient, minus_y, x]);
    }
    let inverse = inverse(code, y, minus_y);
    let low_quotient = code.compute("mul.hi.u32", &[x, inverse]);
    let rest = code.compute("mad.lo.s32", &[low_quotient, minus_y, x]);
    let is_short = code.compute("setp.ge.u32", &[rest, y]);
    let next = code.compute("add.s32", &[low_quotient, word(1)]);
    code.assign(quotient, "selp.b32", &[next, low_quotient, is_short]);
    // Where the rest is below the divisor, this difference wraps round.
    let less = code.compute("add.s32", &[rest, minus_y]);
    code.assign(remainder, "min.u32", &[rest, less]);
}

/// At most 2^32 / y, and so close to it that a quotient from it is at most one too small.
fn inverse(code: &mut Builder, y: Operand, minus_y: Operand) -> Operand {
    let float = code.compute("cvt.rp.f32.u32", &[y]);
    let reciprocal = code.compute("rcp.approx.ftz.f32", &[float]);
    let scaled = code.compute("add.s32", &[reciprocal, word(SCALE_DOWNWARD)]);
    let estimate = code.compute("cvt.rzi.ftz.u32.f32", &[scaled]);
    // One Newton step. It multiplies the error by `estimate + 1`, not by `estimate`, which saves a second correction.
    let error = code.compute("mul.lo.s32", &[estimate, minus_y]);
    let in_vector = |position, operand| Operand { position, place: Place::Vector, ..operand };
    let (addend, refined) = (code.editor.new_register(Operand::constant(0, 64)), code.editor.new_register(estimate));
    code.push(Form::mov(64), &[addend], &[in_vector(1, error), in_vector(1, estimate)]);
    let product = code.compute("mul.wide.u32", &[estimate, error]);
    let sum = code.compute("add.s64", &[product, addend]);
    let low = Operand { kind: OperandKind::Sink, ..word(0) };
    code.push(Form::mov(64), &[in_vector(0, low), in_vector(0, refined)], &[sum.at(1)]);
    refined
}

/// `(x + 0.5) / y` is further from an integer than three roundings and the reciprocal can move it.
fn divide_small(code: &mut Builder, x: Operand, y: Operand, quotient: Operand) {
    let [x, y] = [x, y].map(|integer| code.compute("cvt.rn.f32.u32", &[integer]));
    let reciprocal = code.compute("rcp.approx.ftz.f32", &[y]);
    let middle = code.compute("add.rn.f32", &[x, word(0.5f32.to_bits())]);
    let ratio = code.compute("mul.rn.f32", &[middle, reciprocal]);
    code.assign(quotient, "cvt.rzi.ftz.u32.f32", &[ratio]);
}

/// The same arithmetic on the host, for every reciprocal that the manual allows.
#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::{SCALE_DOWNWARD, SMALL};

    /// The floats within 1 ulp of the true value are among the nearest one and its neighbours.
    fn reciprocals(float: f32) -> [f32; 3] {
        let nearest = 1.0 / float;
        [nearest.next_down(), nearest, nearest.next_up()]
    }

    fn inverse_is_close(y: u32) -> bool {
        let rounded_up = if (y as f32) as u64 >= y.into() { y as f32 } else { (y as f32).next_up() };
        reciprocals(rounded_up).into_iter().all(|reciprocal| {
            let estimate = f32::from_bits(reciprocal.to_bits() + SCALE_DOWNWARD) as u32;
            let error = u64::from(estimate.wrapping_mul(y.wrapping_neg()));
            let inverse = (u64::from(estimate) * error).wrapping_add(u64::from(estimate) << 32 | error) >> 32;
            // A divisor above 2^31 gives a quotient of 0 or 1, which the correction alone finds.
            let (product, y) = (inverse * u64::from(y), u64::from(y));
            product <= 1 << 32 && (product + y >= 1 << 32 || y > 1 << 31)
        })
    }

    fn sampled_divisors() -> impl Iterator<Item = u32> {
        let near_powers = (0..=32).flat_map(|bit| (-2000..2000).map(move |offset| ((1i64 << bit) + offset) as u32));
        // Where 2^32 / y is barely above an integer, a plain Newton step falls short.
        let barely_dividing =
            (1..1 << 17).flat_map(|quotient| [u32::MAX / quotient, (u32::MAX / quotient).wrapping_add(1)]);
        (1..1 << 17).chain(near_powers).chain(barely_dividing).filter(|&y| y != 0)
    }

    #[test]
    fn the_inverse_is_at_most_one_too_small() {
        assert_eq!(sampled_divisors().find(|&y| !inverse_is_close(y)), None);
    }

    #[test]
    #[ignore = "takes a minute"]
    fn the_inverse_of_every_divisor_is_at_most_one_too_small() {
        assert_eq!((1..=u32::MAX).into_par_iter().find_any(|&y| !inverse_is_close(y)), None);
    }

    #[test]
    fn floats_divide_small_numbers_exactly() {
        for y in sampled_divisors() {
            // The error grows with the dividend, and matters most next to a multiple.
            let last_multiple = SMALL as u32 / y * y;
            for x in [0, last_multiple.saturating_sub(1), last_multiple, SMALL as u32] {
                let quotients = reciprocals(y as f32).map(|reciprocal| ((x as f32 + 0.5) * reciprocal) as u32);
                assert_eq!(quotients, [x / y; 3], "{x} / {y}");
            }
        }
    }
}
