//! The domain of terms: what instructions compute, as a graph over unknown inputs.
//!
//! Terms are simplified as they are built and stored once, so two computations that differ only in how their bits
//! travel are often the very same term.

mod batch;
mod claim;
mod node;
mod search;
mod simplify;
mod slices;
mod terms;

pub use batch::{Assignment, Batch};
pub use claim::{Claim, Trial};
pub use node::{Node, Op, Term};
pub use terms::Terms;
