//! What the user's ptxas makes of a module: [`Ptxas`] runs it, and [`KernelStats`] describe the machine code.

mod assembly;
mod baseline;
mod comparison;
mod cost;
mod cubin;
pub mod driver;
mod line_table;
mod ptxas;
pub mod rounding;
mod sass;
mod stats;

use assembly::LaunchCost;
pub use assembly::{Assembly, MachineCode};
pub use baseline::Baseline;
pub use comparison::{Comparison, LaunchComparison, ModuleComparison, Sums, Totals};
pub(crate) use cost::Body;
pub use line_table::LineTable;
pub use ptxas::{Assembler, AssemblyError, Ptxas};
pub use stats::{CostChange, KernelStats};
