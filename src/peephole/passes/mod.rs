//! The rewrites that no pattern can say. Each is declared, described and given an example in `rules/` like any rule.

mod bits;
mod constants;
mod memory;
mod pairs;
mod plan;
mod retype;
mod synthesis;
mod trace;
mod tree;

pub use bits::Shuffles;
pub use retype::{RETYPE, retype};
pub use tree::{keeps_bits_apart, moves_bits};

use super::signs::Signs;
use super::sweep::{Halted, Sweep};
use crate::edit::RuleId;
use crate::ir::InstructionId;
use crate::isa::{Form, Opcode};

pub struct Pass {
    pub name: &'static str,
    /// The roots that it may rewrite.
    pub opcodes: &'static [Opcode],
    /// What must hold around a root of a form, if that can be one.
    pub accepts: fn(&Form) -> Option<Signs>,
    /// Returns whether it rewrote the root.
    pub run: fn(&mut Sweep, InstructionId, RuleId) -> Result<bool, Halted>,
}

const PASSES: &[Pass] = &[
    bits::SHUFFLE,
    bits::TEST,
    constants::KNOWN_RESULT,
    constants::MIN_MAX,
    memory::SIGNED_LOAD,
    memory::IGNORE_SOURCE,
    pairs::PAIR,
];

pub fn named(name: &str) -> &'static Pass {
    PASSES.iter().find(|pass| pass.name == name).expect("the tests run every pass")
}
