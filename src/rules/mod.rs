//! The rule language, which `docs/rule-language.md` teaches. The optimizer, the prover and the docs share this one
//! representation.
//!
//! The build script cuts the built-in rules and summarizes their patterns. A body becomes an [`Instance`] only when
//! code turns up that fits its summary, which keeps start-up nearly free.

mod built_in;
mod checks;
mod expression;
mod file;
mod instance;
mod load;
mod meaning;
mod obligation;
mod outline;
mod rule;
mod summary;
mod syntax;
mod template;
mod trial;

#[doc(hidden)]
pub use crate::analysis::{FloatFact, IgnoredFloatClass};
#[doc(hidden)]
pub use crate::semantics::{Magic, MagicPart};
pub use built_in::built_in;
pub(crate) use built_in::built_in_summaries;
#[doc(hidden)]
pub use expression::{Environment, Expression, Query};
pub use file::RuleFile;
pub(crate) use instance::MAX_VARIABLES;
#[doc(hidden)]
pub use instance::{Argument, Instance, Slot, Step, Variable, VariableId, VariableKind};
pub(crate) use load::LoadedRules;
pub use obligation::Counterexample;
#[doc(hidden)]
pub use obligation::{Obligation, Output};
pub use rule::{Example, Rule};
pub(crate) use summary::PatternSummary;
