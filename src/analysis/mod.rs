//! What can be known of a function's values. Each analysis takes linear time.

mod bounds;
mod contraction;
mod demand;
mod facts;
mod floats;
mod flow;
mod half_packing;
mod known;
mod loop_bounds;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only tuning copies code"))]
mod loop_forest;
mod nan_flow;
mod origins;
mod refine;
mod remainders;
#[cfg(test)]
mod tests;
mod transfers;
mod uniformity;

pub use contraction::{Contraction, Invariants, is_contractible, may_be_made_by, may_split_block};
pub use demand::{Demand, Demanded, IgnoredFloatClass, feeds_conversion};
pub use facts::Facts;
pub use floats::{FloatFact, FloatFacts};
pub use half_packing::may_be_packed_wrongly;
pub use known::{Abstract, Known};
pub use loop_bounds::phi_order;
#[cfg_attr(not(feature = "cli"), allow(unused_imports, reason = "only tuning copies code"))]
pub use loop_forest::{LoopForest, LoopId};
pub use nan_flow::NanFlow;
pub use origins::{Origin, Origins, Traced};
pub use transfers::{TransferId, Transfers};
pub use uniformity::{Scope, Uniformity};
