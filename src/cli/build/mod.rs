//! Optimizing within someone else's build or program: what `wrap`, `run` and the hooks for JIT compilers share.

pub mod environment;
mod journal;
mod optimizer;
pub mod options_files;
mod ptxas;
pub mod shell;
mod tuning;

pub use journal::{Journal, JournalReader, KernelCounts};
pub use optimizer::{BuildModule, BuildOptimizer};
pub use ptxas::PtxasCommand;
pub use tuning::tuner;
