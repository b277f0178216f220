//! Launch files, which say how kernels are launched: grid, block, dynamic shared memory, scalars and buffers.
//!
//! ```
//! use ptx_opt::launch::{LaunchFile, Signature};
//! use ptx_opt::syntax::Module;
//!
//! let launches = br#"
//!     [[launch]]
//!     kernel = "scale"
//!     grid = [8]
//!     block = [128]
//!     args = ["f32[1000]", 1000]"#;
//! let launches = LaunchFile::parse("launches.toml", launches)?;
//! let module = Module::parse(b".version 8.0 .target sm_80 .entry scale(.param .u64 x, .param .u32 n) { ret; }")?;
//! let kernels = Signature::all(&module);
//! for found in launches.matches(None, &kernels) {
//!     let binding = found.launch.bind(found.kernel?)?;
//!     assert_eq!(binding.parameters[1].bytes, 1000_u32.to_le_bytes());
//!     assert_eq!(binding.buffers[0].size(), Some(4000));
//! }
//! # Ok::<(), ptx_opt::Error>(())
//! ```

mod argument;
mod binding;
mod buffer;
mod description;
mod file;
mod notation;
mod origin;
mod read;
pub(crate) mod recording;
mod scalar;
mod signature;
mod write;

pub use argument::{Argument, Part};
pub use binding::{Binding, BoundParameter, KernelLaunch, Pointer};
pub use buffer::{Bounds, Buffer, Contents, Field};
pub use description::{KernelPattern, Launch, Sample, Varying};
pub use file::{LaunchFile, Match};
pub use recording::Recording;
#[doc(hidden)]
pub use recording::line::checksum;
pub use scalar::{Scalar, ScalarType, Values};
pub use signature::{Parameter, ParameterKind, Signature};
