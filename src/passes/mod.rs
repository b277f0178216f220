//! The rewrites that no pattern can say. Each is declared, described and given an example in `rules/` like any rule.
//!
//! A [`RootPass`] rewrites one instruction, and the peephole engine tries it as it does a pattern. A [`Pass`] sees
//! the whole function and may change its control flow. `pipeline` has their order.

mod bits;
mod branches;
mod carry;
mod constants;
pub mod division;
mod exponentials;
mod fields;
mod group_test;
mod loads;
mod locals;
mod logarithms;
mod memory;
mod pairs;
mod retype;
#[cfg(feature = "cli")]
pub mod specialize;

pub use branches::FOLD_BRANCHES;
pub use carry::CARRY;
pub use exponentials::TEST_GROUP;
pub use fields::TABLE;
pub use loads::REPEATED_LOAD;
pub use locals::LOCAL_ARRAY;
pub use logarithms::TEST_LOGARITHMS;
pub use retype::{RETYPE, retype};

use crate::edit::RuleId;
use crate::peephole::{Context, RootPass};

pub struct Pass {
    pub name: &'static str,
    /// Leaves its edits uncommitted. It must find nothing to do in its own output.
    pub run: fn(&mut Context, RuleId),
}

pub const ROOT_PASSES: &[RootPass] = &[
    bits::SHUFFLE,
    bits::TEST,
    constants::KNOWN_RESULT,
    constants::MIN_MAX,
    memory::SIGNED_LOAD,
    memory::IGNORE_SOURCE,
    pairs::PAIR,
];
