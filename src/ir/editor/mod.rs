//! The one way to change a function.
//!
//! | Edits | Where | The graph is right |
//! |---|---|---|
//! | Insert, replace and remove instructions on SSA values | `values` | At once |
//! | Expand an instruction into straight code on new registers | `builder` | At once |
//! | Add labels and branches, and code that assigns registers freely | `builder` | After [`Editor::commit`] |
//! | Redirect and delete branches; copy a region | `branches`, `regions` | After [`Editor::commit`] |
//!
//! Every edit is logged for the rule that [began](Editor::begin) it, and the code that it leaves dead goes with it.

mod branches;
mod builder;
mod commit;
mod compact;
mod regions;
mod state;
#[cfg(test)]
mod tests;
mod values;

pub use builder::Builder;
pub use commit::Commit;
#[cfg(test)]
pub use regions::Region;
pub use state::{Change, Editor, History};
pub use values::Valued;
