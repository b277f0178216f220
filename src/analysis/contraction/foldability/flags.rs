//! What ptxas may know of a value, as bits.

use crate::analysis::contraction::forms::F32_SIGN;
use crate::ir::Operand;

pub type Flags = u32;

/// Data that no rewrite can make a literal.
pub const OPAQUE: Flags = 1;
/// Opaque data or a kernel's argument, of which ptxas knows no bit.
pub const UNKNOWN: Flags = 1 << 1;
/// It is unknown, or would be but for the literal that a masked load leaves where it does not run.
pub const VARIABLE: Flags = 1 << 2;
/// It has some bits of a variable value, as a widened bf16 does. One more mask may leave none.
pub const PART: Flags = 1 << 3;
/// It was widened, so perhaps only its low byte varies.
pub const NARROW: Flags = 1 << 4;
/// On some path the value comes from literals alone, so unrolling or inlining may fold it.
pub const FOLDABLE: Flags = 1 << 5;
/// On every path it comes from what ptxas may know: literals, tested values, and special registers, which launch
/// bounds may fix.
pub const KNOWABLE: Flags = 1 << 6;
/// It is tested for equality, or some integer made from it is, or a choice of it.
pub const TESTED: Flags = 1 << 7;
/// The index of the block had a part in it, and no launch bound fixes that.
pub const FROM_BLOCK: Flags = 1 << 8;
/// Float arithmetic had a part in it.
pub const FROM_FLOAT: Flags = 1 << 9;
pub const PRODUCT: Flags = 1 << 10;
/// Its instruction [may scale a product](super::Foldability::may_scale_product).
pub const SCALED: Flags = 1 << 11;
/// On some path it [stands in a constant bank](super::reads_bank).
pub const IN_BANK: Flags = 1 << 12;
/// ptxas may know the range of the float, as it is or once rules have run. The next six tell more.
pub const BOUNDED: Flags = 1 << 13;
/// It may be a NaN all the same.
pub const INTERVAL: Flags = 1 << 14;
/// That range may be another than from zero to infinity.
pub const SHIFTED: Flags = 1 << 15;
/// It may be the lesser of something and a literal.
pub const CAPPED: Flags = 1 << 16;
/// It may be the greater of something and a literal.
pub const FLOORED: Flags = 1 << 17;
/// Both ends of the range may be numbers. ptxas multiplies only such ranges.
pub const FINITE: Flags = 1 << 18;
/// Its floor may be one that `.sat` would not give: -0, or with subnormals flushed.
pub const ODD_FLOOR: Flags = 1 << 19;
pub const RANGE: Flags = BOUNDED | INTERVAL | SHIFTED | CAPPED | FLOORED | FINITE | ODD_FLOOR;
/// The ranges that are followed round a loop: those in which ptxas may forget a NaN.
pub const CARRIED: Flags = INTERVAL | CAPPED;
/// On some path it may be, or fold to, the f32 literal -0.
pub const MINUS_ZERO: Flags = 1 << 20;
/// On some path it is the literal NaN of an f32 or an f64.
pub const NAN: Flags = 1 << 21;
/// A load from a local array had a part in it.
pub const FROM_LOCAL: Flags = 1 << 22;
/// What integer code keeps if it turns out to be a copy.
pub const COPIED: Flags = RANGE | MINUS_ZERO;
/// What holds of a choice if it holds of one alternative.
pub const SPECIAL: Flags = IN_BANK | NAN | COPIED;
/// What a load from global memory gives.
pub const DATA: Flags = OPAQUE | UNKNOWN | VARIABLE;
/// An argument or a result of a `.func`. ptxas carries literals and a kernel's parameters through calls.
pub const PASSED: Flags = PRODUCT | FOLDABLE | MINUS_ZERO | NAN | IN_BANK;

/// The flags of a value that is one of two.
pub fn either(one: Flags, other: Flags) -> Flags {
    let (all, any) = (one & other, one | other);
    data_of_choice(all, any) | all & KNOWABLE | any & (FOLDABLE | PRODUCT | FROM_FLOAT | FROM_LOCAL | NARROW | SPECIAL)
}

/// ptxas may decide the choice for an alternative that a test has shown it, and knows the range of one among literals.
pub fn data_of_choice(all: Flags, any: Flags) -> Flags {
    all & if any & KNOWABLE == 0 { DATA } else { VARIABLE } | if all & FOLDABLE != 0 { BOUNDED | FINITE } else { 0 }
}

#[inline(always)]
pub fn of_literal(&Operand { bits, width, .. }: &Operand) -> Flags {
    match (bits, width) {
        // The others are a bf16 and a pair of them, which a shift or a mask widens.
        (F32_SIGN | 0x8000 | 0x8000_8000, _) => MINUS_ZERO,
        (_, 32) if f32::from_bits(bits as u32).is_nan() => NAN,
        (_, 64) if f64::from_bits(bits).is_nan() => NAN,
        _ => 0,
    }
}
