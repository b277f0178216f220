//! What instructions compute, written once and generic over a domain of values.
//!
//! [`evaluate`] spells out an instruction in the primitives of [`Bits`] and [`Floats`]. With [`Concrete`] that folds
//! constants and runs kernels; with other domains it yields solver terms, or what an analysis knows.

mod bitwise;
mod compare;
mod concrete;
mod convert;
mod derived;
mod domain;
mod float;
mod format;
mod ieee;
mod integer;
mod magic;
mod nan;
mod sample;
pub mod symbolic;
pub mod warp;

pub use concrete::{Concrete, Word};
pub use derived::{Derived, mask};
pub use domain::{BinaryOp, Bits, Comparison};
pub use format::{Approximation, FloatBits, FloatOp, Floats, Format, Rounding};
pub use magic::{Magic, MagicPart};
pub use sample::Sampler;

use smallvec::{SmallVec, smallvec};

use crate::isa::{Effect, Form, Modifier, Opcode, Type};

/// The values of an instruction's written operands.
pub type Results<V> = SmallVec<[V; 4]>;

/// Computes an instruction's results, or `None` if it has no semantics here.
///
/// `sources` are the read operands in order: vector elements one by one, `!p` already negated, and last the carry if
/// the form reads it. Each has its register's width, and an immediate has its role's. `widths` are those of the
/// written operands, flattened likewise, sinks included.
pub fn evaluate<D: Floats>(
    domain: &mut D,
    form: &Form,
    sources: &[D::Value],
    widths: &[u32],
) -> Option<Results<D::Value>> {
    if !involves_floats(form) {
        return evaluate_integer(domain, form, sources, widths);
    }
    if !is_modelled(form) {
        return None;
    }
    let result = match form.opcode {
        Opcode::Set | Opcode::Setp => return compare::floats(domain, form, sources, widths),
        Opcode::Slct => compare::select_by_sign(domain, form, sources)?,
        Opcode::Testp => compare::test_class(domain, form, *sources.first()?)?,
        Opcode::Cvt => convert::floats(domain, form, sources, *widths.first()?)?,
        _ => float::arithmetic(domain, form, sources)?,
    };
    Some(smallvec![result])
}

/// The part of [`evaluate`] that needs no floating-point primitive.
pub fn evaluate_integer<D: Bits>(
    domain: &mut D,
    form: &Form,
    sources: &[D::Value],
    widths: &[u32],
) -> Option<Results<D::Value>> {
    use Opcode::*;
    if involves_floats(form) || !is_modelled(form) {
        return None;
    }
    let result = match (form.opcode, sources) {
        (Mov, _) => return convert::copy(domain, sources, widths),
        (Set | Setp, _) => return compare::integers(domain, form, sources, widths),
        (Lop3, _) => return bitwise::lop3(domain, form, sources, widths),
        _ if form.reads_carry || form.writes_carry => return integer::with_carry(domain, form, sources),
        (Selp, &[then, otherwise, condition]) => domain.select(condition, then, otherwise),
        (Slct, _) => compare::select_by_sign(domain, form, sources)?,
        (Cvt, _) => convert::integers(domain, form, sources, *widths.first()?)?,
        (Add | Sub | Mul | Mad | Mul24 | Mad24 | Div | Rem | Abs | Neg | Min | Max | Sad, _) => {
            integer::arithmetic(domain, form, sources)?
        }
        (Dp2a | Dp4a | Vadd4 | Vsub4, &[a, b, c]) => integer::on_bytes(domain, form, a, b, c)?,
        _ => bitwise::evaluate(domain, form, sources)?,
    };
    Some(smallvec![result])
}

fn is_modelled(form: &Form) -> bool {
    form.effect == Effect::Pure
        && !form.has(Modifier::Other)
        && !form.types.is_empty()
        && !form.types.contains(&Type::B128)
}

/// Whether an instruction reads or makes a floating-point number, rather than copying its bits.
#[inline]
pub(crate) fn involves_floats(form: &Form) -> bool {
    match form.opcode {
        Opcode::Mov | Opcode::Selp => false,
        Opcode::Slct | Opcode::Set => form.types.last().is_some_and(|ty| ty.is_float()),
        _ => form.has_float,
    }
}
