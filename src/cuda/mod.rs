//! What the user's ptxas makes of a module: [`Ptxas`] runs it, and [`KernelStats`] describe the machine code.

mod assembly;
mod comparison;
mod cubin;
pub mod driver;
mod line_table;
mod ptxas;
pub mod rounding;
mod sass;
mod stats;

pub use assembly::{Assembly, MachineCode};
pub use comparison::{Comparison, ModuleComparison, Sums, Totals};
pub use line_table::LineTable;
pub use ptxas::{Assembler, Failure, Ptxas};
pub use stats::{KernelStats, Verdict};
