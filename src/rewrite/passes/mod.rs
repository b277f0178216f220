//! The rewrites that no pattern can say. Each is declared, described and given an example in `rules/` like any rule.

mod retype;

pub use retype::{RETYPE, retype};

use super::sweep::{Endless, Sweep};
use crate::edit::RuleId;
use crate::ir::InstructionId;
use crate::isa::{Form, Opcode};

pub struct Pass {
    pub name: &'static str,
    /// The roots that it may rewrite.
    pub opcodes: &'static [Opcode],
    pub accepts: fn(&Form) -> bool,
    /// Returns whether it rewrote the root.
    pub run: fn(&mut Sweep, InstructionId, RuleId) -> Result<bool, Endless>,
}

const PASSES: &[Pass] = &[];

pub fn named(name: &str) -> &'static Pass {
    PASSES.iter().find(|pass| pass.name == name).expect("the tests run every pass")
}
