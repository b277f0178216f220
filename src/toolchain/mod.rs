//! What the user's ptxas makes of a module: [`Ptxas`] runs it, and [`Figures`] describe the machine code.

mod comparison;
mod cubin;
mod figures;
mod ptxas;
mod sass;

pub use comparison::{Comparison, ModuleComparison, Sums, Totals};
pub use figures::{Assembly, Figures, Verdict};
pub use ptxas::{Assembler, Failure, Ptxas};
