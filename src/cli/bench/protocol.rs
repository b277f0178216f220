//! What the supervisor and the worker tell each other, one line of JSON at a time.

use std::ffi::OsString;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::measurement::Measurement;
use crate::cuda::driver::GpuInfo;

/// One launch of two versions. It goes to the worker's stdin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The paths of BEFORE and AFTER.
    pub modules: [OsString; 2],
    pub kernel: String,
    /// A launch file that holds the one launch.
    pub launch: String,
    pub seed: u64,
}

/// These go to the worker's stderr, since a kernel may print to its stdout.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Ready(GpuInfo),
    Entered(Stage),
    Done(Measurement),
    /// If the driver is lost, the worker must be replaced.
    Failed {
        cause: String,
        is_driver_lost: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// No kernel of the user's is running.
    Preparing,
    Before,
    After,
    /// One round of all versions.
    Timing,
}

impl Message {
    pub fn send(&self) {
        // The first newline ends any line that the driver has begun.
        let line = format!("\n{}\n", serde_json::to_string(self).expect("all keys are strings"));
        // Without a supervisor, the end of stdin ends the worker.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

impl Stage {
    /// Does `work`, and lets the supervisor know that kernels run meanwhile. After a failure the stage stands.
    pub fn during<T, E>(self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        Message::Entered(self).send();
        work().inspect(|_| Message::Entered(Self::Preparing).send())
    }
}
