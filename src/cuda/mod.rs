//! What the user's ptxas makes of a module: [`Ptxas`] runs it, and [`KernelStats`] describe the machine code.

mod comparison;
mod cubin;
pub mod driver;
mod ptxas;
mod sass;
mod stats;

pub use comparison::{Comparison, ModuleComparison, Sums, Totals};
pub use ptxas::{Assembler, Failure, Ptxas};
pub use stats::{Assembly, KernelStats, Verdict};
