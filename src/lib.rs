//! A peephole optimizer for NVIDIA PTX.

pub mod edit;
pub mod error;
pub mod isa;
pub mod semantics;

pub use error::{Error, ErrorKind};
