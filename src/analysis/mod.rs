//! What can be known of a function's values. Each analysis is one sweep over the function.

mod bounds;
mod contraction;
mod demand;
mod facts;
mod floats;
mod known;
mod loops;
mod nan_flow;
mod origins;
mod refine;
mod replay;
#[cfg(test)]
mod tests;
mod transfers;
mod uniformity;

pub use contraction::{Contraction, is_contractible, may_be_made_by};
pub use demand::{Demand, Demanded, IgnoredFloatClass};
pub use facts::Facts;
pub use floats::{FloatFact, FloatFacts};
pub use known::{Abstract, Known};
pub use nan_flow::NanFlow;
pub use origins::{Origin, Origins, Traced};
pub use transfers::{TransferId, Transfers};
pub use uniformity::{Scope, Uniformity};
