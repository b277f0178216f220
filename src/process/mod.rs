//! Child processes and temporary files that do not outlive an interrupted command.

mod cleanup;
#[cfg(unix)]
mod signals;
pub mod tree;

pub use cleanup::{Temporary, halt_if_interrupted, supervise};
#[cfg(unix)]
pub use signals::{Relay, clean_up_on_signals};

use std::process::ExitStatus;

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX)
}
