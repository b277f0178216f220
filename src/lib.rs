//! A peephole optimizer for NVIDIA PTX.

pub mod edit;
pub mod error;
pub mod isa;
pub mod semantics;
#[cfg(feature = "cli")]
pub mod toolchain;

pub use error::{Error, ErrorKind};
