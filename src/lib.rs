//! A peephole optimizer for NVIDIA PTX.

mod analysis;
#[cfg(feature = "cli")]
mod cleaned;
#[cfg(feature = "cli")]
pub mod cli;
pub mod edit;
mod emit;
pub mod error;
#[cfg(feature = "cli")]
mod files;
pub mod ir;
pub mod isa;
mod optimizer;
pub mod prove;
#[cfg(feature = "cli")]
pub mod report;
mod rewrite;
pub mod rules;
pub mod semantics;
pub mod syntax;
#[cfg(feature = "cli")]
pub mod toolchain;
#[cfg(feature = "cli")]
pub mod tune;
pub mod verify;
#[cfg(feature = "cli")]
mod wrap;

pub use error::{Error, ErrorKind};
pub use optimizer::{Optimizer, Options, PARALLEL_BYTES, validate};
pub use rules::{Example, Rule, RuleFile};
pub use syntax::MAX_INPUT_BYTES;
