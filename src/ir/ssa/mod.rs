//! SSA form, kept beside the instructions so that no register is renamed.

mod build;
mod chains;
mod phis;
mod users;

pub(super) use chains::RegisterSummary;
pub use chains::{DefUse, Definition, Value, ValueId};
pub use users::{User, UserList, Users};
