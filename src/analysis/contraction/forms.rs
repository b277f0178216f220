//! What ptxas can do with an instruction of each form, as far as rounding is concerned.

use crate::isa::{Effect, Form, Modifier, Modifiers, Opcode, Type};
use crate::semantics::Format;

/// A set of float formats, a bit for each.
pub type Formats = u8;

pub const F32: Formats = 4;
/// ptxas merges `rcp` with an `ex2` or `rcp` before it, also across an `rsqrt`. They count as a sum and a product
/// of this format.
const INVERTIBLE: Formats = 0x10;
pub const ANY_FORMAT: Formats = 0x1f;

/// The sign bit of an f32, which alone is -0.
pub const F32_SIGN: u64 = 1 << 31;
/// What may keep a thread from the next instruction.
pub const BRANCHES: [Opcode; 4] = [Opcode::Bra, Opcode::Brx, Opcode::Ret, Opcode::Exit];

pub fn is_pure(form: &Form) -> bool {
    form.effect == Effect::Pure
}

/// Whether ptxas may fuse an instruction with a neighbour.
pub fn is_contractible(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Mul | Opcode::Div | Opcode::Add | Opcode::Sub) && unrounded_format(form) != 0
}

/// Whether a literal f32 or f64 is 1 or -1.
pub fn is_unit(bits: u64, ty: Type) -> bool {
    match ty {
        Type::F32 => f32::from_bits(bits as u32).abs() == 1.0,
        _ => ty == Type::F64 && f64::from_bits(bits).abs() == 1.0,
    }
}

/// Of integers.
#[inline]
pub fn tests_equality(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Setp | Opcode::Set)
        && (form.has(Modifier::Eq) || form.has(Modifier::Ne))
        && form.types.last().is_some_and(|ty| !ty.is_float())
}

/// ptxas folds no such test on a range.
pub fn tests_for_nan(form: &Form) -> bool {
    form.has(Modifier::Nan) || form.has(Modifier::Num)
}

/// Whether it is up to ptxas how the result is rounded.
pub fn has_open_rounding(form: &Form) -> bool {
    form.has_float && (is_contractible(form) || form.is_approximate())
}

pub fn format(form: &Form) -> Formats {
    match form.types.first().filter(|_| form.has_float).and_then(|&ty| Format::of(ty)) {
        Some(Format::F16) => 1,
        Some(Format::Bf16) => 2,
        Some(Format::F32) => F32,
        Some(_) => 8,
        None => 0,
    }
}

fn unrounded_format(form: &Form) -> Formats {
    const ROUNDINGS: Modifiers = Modifiers::of(&[Modifier::Rn, Modifier::Rz, Modifier::Rm, Modifier::Rp]);
    if form.modifiers.intersects(ROUNDINGS) { 0 } else { format(form) }
}

/// The approximate divisions end in a multiply, and so does a reciprocal that scales subnormals.
pub fn product_format(form: &Form) -> Formats {
    match form.opcode {
        Opcode::Mul | Opcode::Div => unrounded_format(form),
        Opcode::Rcp if !form.has(Modifier::Ftz) => unrounded_format(form),
        _ => 0,
    }
}

/// The formats in which a later instruction may absorb the result.
pub fn yielded_formats(form: &Form) -> Formats {
    let is_invertible = matches!(form.opcode, Opcode::Ex2 | Opcode::Rcp | Opcode::Rsqrt) && is_approximate_f32(form);
    product_format(form) | if is_invertible { INVERTIBLE } else { 0 }
}

/// A rounded one may scale a product, and so count as one.
pub fn may_yield_product(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Mul | Opcode::Div) || yielded_formats(form) != 0
}

pub fn sum_format(form: &Form) -> Formats {
    match form.opcode {
        Opcode::Add | Opcode::Sub => unrounded_format(form),
        Opcode::Rsqrt if is_approximate_f32(form) => INVERTIBLE,
        _ if inverts(form) => INVERTIBLE,
        _ => 0,
    }
}

/// Whether ptxas takes the approximate reciprocal of the last source as it stands.
pub fn inverts(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Rcp | Opcode::Div) && is_approximate_f32(form)
}

fn is_approximate_f32(form: &Form) -> bool {
    form.has(Modifier::Approx) && format(form) == F32
}

/// Whether the result may be a source in disguise, as far as ptxas or a rule could find.
#[inline(always)]
pub fn is_transparent(form: &Form) -> bool {
    let is_float = form.has_float;
    match form.opcode {
        // ptxas drops it if all lanes hold the same.
        Opcode::Shfl => true,
        _ if form.effect != Effect::Pure => form.effect == Effect::Unknown,
        Opcode::Mov | Opcode::Selp | Opcode::Slct | Opcode::Neg | Opcode::Abs | Opcode::Min | Opcode::Max => true,
        Opcode::Cvt if is_float => form.types[0] == form.types[1] && form.modifiers.without(Modifier::Ftz).is_empty(),
        _ => !is_float && !matches!(form.opcode, Opcode::Setp | Opcode::Set),
    }
}

/// Whether the result is one of the sources, with either sign, if need be once rules have dropped conversions.
pub fn passes_float(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Mov | Opcode::Selp)
        || form.has_float && (form.opcode == Opcode::Neg || form.opcode == Opcode::Cvt && form.types[1].is_float())
}

/// Whether ptxas may read the result straight from a constant bank. With such a factor it fuses across blocks.
pub fn reads_bank(form: &Form) -> bool {
    form.opcode == Opcode::Ld && (form.has(Modifier::Param) || form.has(Modifier::Const))
}

/// Whether known bits of one source can make the result independent of another, as a zero does in an `and`.
pub fn may_mask(form: &Form) -> bool {
    use Opcode::*;
    !form.has_float && form.effect == Effect::Pure && !matches!(form.opcode, Add | Sub | Xor | Mov | Selp)
}

/// Whether ptxas may expand an instruction into several blocks. It fuses most pairs only within one.
pub fn may_split_block(form: &Form) -> bool {
    match form.opcode {
        Opcode::Div | Opcode::Rem | Opcode::Rcp | Opcode::Sqrt | Opcode::Rsqrt => {
            !form.is_approximate() || format(form) != F32
        }
        _ => matches!(form.effect, Effect::Call | Effect::Unknown),
    }
}
