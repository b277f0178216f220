//! The rule language, which `docs/rule-language.md` teaches. The optimizer, the prover and the docs share this one
//! representation.
//!
//! Loading reads only each rule's header. A body becomes an [`Instance`] when code that it might match turns up,
//! which keeps start-up nearly free.

mod checks;
mod expression;
mod file;
mod instance;
mod meaning;
mod obligation;
mod rule;
mod shape;
mod syntax;
mod trial;

pub use crate::analysis::{Blindness, FloatFact};
pub use crate::semantics::{Magic, MagicPart};
pub use expression::{Environment, Expression, Query};
pub use file::{RuleFile, built_in};
pub(crate) use instance::MAX_VARIABLES;
pub use instance::{Argument, Instance, Slot, Step, Variable, VariableId, VariableKind};
pub use obligation::{Counterexample, Obligation, Output};
pub use rule::{Example, Rule};
pub use shape::Shape;
