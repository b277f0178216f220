//! What ptxas can do with an instruction of each form, as far as rounding is concerned.

use crate::isa::{Effect, Form, Modifier, Modifiers, Opcode};
use crate::semantics::Format;

/// A set of float formats, a bit for each.
pub type Formats = u8;

pub const F32: Formats = 4;
pub const ANY_FORMAT: Formats = 0x0f;

/// Whether ptxas may fuse an instruction with a neighbour.
pub fn is_contractible(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Mul | Opcode::Div | Opcode::Add | Opcode::Sub) && unrounded_format(form) != 0
}

/// Whether ptxas may merge a product into an instruction, fold it on literals, or pass either on through it.
#[inline]
pub fn may_take_product(form: &Form) -> bool {
    if form.has_float && form.effect == Effect::Pure {
        matches!(form.opcode, Opcode::Mul | Opcode::Div) || form.is_float_sum() || form.is_approximate()
    } else {
        matches!(form.opcode, Opcode::St | Opcode::Call)
    }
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

pub fn sum_format(form: &Form) -> Formats {
    if matches!(form.opcode, Opcode::Add | Opcode::Sub) { unrounded_format(form) } else { 0 }
}

/// Whether the result may be a source in disguise, as far as ptxas or a rule could find.
pub fn is_transparent(form: &Form) -> bool {
    let is_float = form.has_float;
    match form.opcode {
        _ if form.effect != Effect::Pure => form.effect == Effect::Unknown,
        Opcode::Mov | Opcode::Selp | Opcode::Slct | Opcode::Neg | Opcode::Abs | Opcode::Min | Opcode::Max => true,
        Opcode::Cvt if is_float => form.types[0] == form.types[1] && form.modifiers.without(Modifier::Ftz).is_empty(),
        _ => !is_float && !matches!(form.opcode, Opcode::Setp | Opcode::Set),
    }
}

/// Whether ptxas knows the range of the result. It knows that of a clamp only once a rule has made it `.sat`.
pub fn gives_range(form: &Form) -> bool {
    use Opcode::*;
    form.has_float && (matches!(form.opcode, Abs | Ex2 | Sin | Cos | Tanh | Min | Max) || form.has(Modifier::Sat))
}

/// Whether ptxas may carry the range of a float to the result, if need be once rules have dropped conversions.
pub fn keeps_range(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Mov | Opcode::Selp)
        || form.has_float && matches!(form.opcode, Opcode::Neg | Opcode::Cvt)
}

/// Whether known bits of one source can make the result independent of another, as a zero does in an `and`.
pub fn may_mask(form: &Form) -> bool {
    use Opcode::*;
    !form.has_float && form.effect == Effect::Pure && !matches!(form.opcode, Add | Sub | Xor | Mov | Selp)
}

/// Whether ptxas may expand an instruction into several blocks. It fuses only within one.
pub fn may_split_block(form: &Form) -> bool {
    match form.opcode {
        Opcode::Div | Opcode::Rem | Opcode::Rcp | Opcode::Sqrt | Opcode::Rsqrt => {
            !form.is_approximate() || format(form) != F32
        }
        _ => matches!(form.effect, Effect::Call | Effect::Unknown),
    }
}
