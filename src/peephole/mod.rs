//! The peephole engine: applies rules at one instruction at a time, until none matches.
//!
//! It owns the hazards, once for all rules: guards, commutativity, overwritten and hidden operands, register types,
//! dead producers, contraction, convergence, asynchronous registers, targets and termination.
//!
//! Each file uses only those below it.
//!
//! | File | Job |
//! |---|---|
//! | `remarks`, `dump` | Why a rule does not fire, and the function with its facts, in words |
//! | `driver` | Takes instructions from the `worklist`, tries their rules, and queues what a rewrite affects |
//! | `index`, `catalog` | Which rules may match an instruction |
//! | `matcher`, `siblings`, `condition_env` | Whether one does |
//! | `plan`, `apply`, `operands` | Putting a replacement in place |
//! | `literals`, `context` | The function with its analyses, as rules and passes see it |
//! | `features`, `use_queries` | What is recorded of each value, and of each question about its uses |

mod apply;
mod catalog;
mod condition_env;
mod context;
mod driver;
mod dump;
mod features;
mod index;
mod literals;
mod matcher;
mod operands;
mod plan;
mod remarks;
mod siblings;
mod use_queries;
mod worklist;

pub use catalog::{Catalog, RootPass};
pub use context::{Context, Input};
pub use driver::{Stalled, run};
pub use dump::dump;
pub use features::{Features, moves_bits, widens_bf16};
pub use index::RuleIndex;
pub use operands::at;
pub use plan::Plan;
pub use remarks::why_not;
