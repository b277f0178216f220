//! A peephole optimizer for NVIDIA PTX.

pub mod edit;
pub mod error;
pub mod ir;
pub mod isa;
pub mod semantics;
pub mod syntax;
#[cfg(feature = "cli")]
pub mod toolchain;

pub use error::{Error, ErrorKind};
