//! A peephole optimizer for NVIDIA PTX.

mod analysis;
pub mod edit;
mod emit;
pub mod error;
pub mod ir;
pub mod isa;
mod optimizer;
mod rewrite;
pub mod rules;
pub mod semantics;
pub mod syntax;
#[cfg(feature = "cli")]
pub mod toolchain;

pub use error::{Error, ErrorKind};
pub use optimizer::{Optimizer, Options, validate};
pub use rules::{Example, Rule, RuleFile};
pub use syntax::MAX_INPUT_BYTES;
