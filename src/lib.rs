//! A peephole optimizer for NVIDIA PTX. It applies proved rewrites that ptxas misses, and leaves all other text as it is.
//!
//! ```
//! use ptx_opt::{Optimizer, Options};
//!
//! let source = b"
//!     .version 8.0
//!     .target sm_80
//!     .func (.reg .b32 %out) field(.reg .b32 %in) {
//!         bfe.u32 %out, %in, 0, 5;
//!         ret;
//!     }";
//! let optimizer = Optimizer::new(&Options::default())?;
//! let text = optimizer.optimize(source)?.to_vec();
//! assert!(String::from_utf8_lossy(&text).contains("and.b32 %out, %in, 31;"));
//! # Ok::<(), ptx_opt::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Optimize or check a module | [`Optimizer`], [`Options`], [`validate`] |
//! | List the rewrites | [`edit::Optimized`] |
//! | Walk instructions, blocks and def-use chains | [`syntax::Module`], [`ir`] |
//! | Add rules and prove them | [`RuleFile`], [`prove`] |
//! | See the facts, or why a rule did not fire | [`Optimizer::dump`], [`Optimizer::why_not`] |
//! | Run two modules against each other | [`verify`] |
//! | Read how kernels are launched | [`launch`] |
//!
//! The default feature `cli` builds the command, with what only it needs. Turn it off in a library or a build script.

mod analysis;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cuda;
mod demangle;
pub mod edit;
pub mod error;
mod fingerprint;
mod inspect;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod instrument;
pub mod ir;
pub mod isa;
mod kernel_filter;
pub mod launch;
#[cfg(test)]
mod mutations;
mod optimizer;
mod passes;
mod peephole;
mod pipeline;
#[cfg(feature = "cli")]
mod process;
pub mod prove;
pub mod rules;
#[doc(hidden)]
pub mod semantics;
pub mod syntax;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod tune;
pub mod verify;

pub use error::{Error, ErrorKind};
pub use optimizer::{Optimizer, Options, PARALLEL_BYTES, unchecked_instructions, validate};
pub use rules::{Example, Rule, RuleFile};
pub use syntax::MAX_INPUT_BYTES;

#[cfg(test)]
extern crate self as ptx_opt;
#[cfg(test)]
#[path = "../tests/random_functions/structural_edits.rs"]
mod structural_edits;
