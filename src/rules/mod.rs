//! The rule language, which `docs/rule-language.md` teaches. The optimizer, the prover and the docs share this one
//! representation.
//!
//! The build script cuts and sketches the built-in rules. A body becomes an [`Instance`] only when code turns up that
//! fits its sketch, which keeps start-up nearly free.

mod built_in;
mod checks;
mod expression;
mod file;
mod instance;
mod meaning;
mod obligation;
mod outline;
mod rule;
mod sketch;
mod syntax;
mod template;
mod trial;

pub use crate::analysis::{FloatFact, IgnoredFloatClass};
pub use crate::semantics::{Magic, MagicPart};
pub use built_in::built_in;
pub(crate) use built_in::built_in_sketches;
pub use expression::{Environment, Expression, Query};
pub use file::RuleFile;
pub(crate) use instance::MAX_VARIABLES;
pub use instance::{Argument, Instance, Slot, Step, Variable, VariableId, VariableKind};
pub use obligation::{Counterexample, Obligation, Output};
pub use rule::{Example, Rule};
pub(crate) use sketch::Sketch;
