//! SSA form, kept beside the instructions so that no register is renamed.

mod build;
mod chains;
mod phis;

pub(super) use chains::RegisterSummary;
pub use chains::{DefUse, Definition, User, Users, Value, ValueId};
