//! What instructions compute, written once and generic over a domain of values.

mod domain;

pub use domain::{BinaryOp, Bits, Comparison};
