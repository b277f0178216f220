//! Runs two versions of a kernel on the GPU: compares their bits, and times them.
//!
//! After a fault the driver serves its process no more, and only ending the process stops a kernel. So a worker process
//! makes all the driver calls, and the supervisor replaces it when it is lost.

mod bits;
mod measurement;
mod page;
mod plan;
mod protocol;
mod results;
mod setup;
mod statistics;
mod supervisor;
mod table;
mod timing;
pub mod worker;

pub use page::write_page;
pub use plan::plan;
pub use results::{LaunchResult, Results};
pub use supervisor::Supervisor;
pub use table::table;
