//! Float registers become untyped.

use crate::edit::RuleId;
use crate::ir::{Function, Structure};
use crate::isa::Type;
use crate::syntax::Span;

pub const RETYPE: &str = "retype/registers";

fn untyped(ty: Type) -> Option<(Type, &'static str)> {
    match ty {
        Type::F32 => Some((Type::B32, ".b32")),
        Type::F64 => Some((Type::B64, ".b64")),
        _ => None,
    }
}

/// Leaves the signature alone: a float formal converts a literal argument, and an untyped one does not.
pub fn retype(function: &mut Function, rule: RuleId) -> Vec<(Span, &'static str, RuleId)> {
    let body_start = function.outline.body.start;
    for register in function.registers.iter_mut().filter(|register| register.name.start > body_start) {
        register.ty = untyped(register.ty).map_or(register.ty, |(ty, _)| ty);
    }
    let respelled = |statement: &Structure| match *statement {
        Structure::Declaration { register_type: Some((ty, span)), .. } => Some((span, untyped(ty)?.1, rule)),
        _ => None,
    };
    function.structure.iter().filter_map(respelled).collect()
}
