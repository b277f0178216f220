//! Float registers become untyped.

use crate::edit::RuleId;
use crate::ir::Editor;
use crate::isa::Type;

pub const RETYPE: &str = "retype/registers";

/// Leaves the signature alone: a float formal converts a literal argument, and an untyped one does not.
pub fn retype(graph: &mut Editor, rule: RuleId) {
    graph.retype(Type::F32, Type::B32, rule);
    graph.retype(Type::F64, Type::B64, rule);
}
