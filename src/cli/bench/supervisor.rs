//! Hands jobs to a worker process, and replaces one that faults, hangs or dies.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use wait_timeout::ChildExt;

use super::measurement::Measurement;
use super::protocol::{Job, Message, Stage};
use crate::cli::status::Failure;
use crate::cuda::driver::GpuInfo;

/// For all that is not a kernel, such as compiling a large module.
const PREPARING_LIMIT: Duration = Duration::from_secs(600);
/// The driver can take a while to stop a kernel as its process ends.
const EXIT_LIMIT: Duration = Duration::from_secs(20);

/// Why a launch has no measurement.
pub struct Loss {
    pub stage: Stage,
    pub is_hang: bool,
    pub cause: String,
}

pub struct Supervisor<'a> {
    program: &'a Path,
    /// For one run of a kernel.
    timeout: Duration,
    worker: Option<Worker>,
}

impl<'a> Supervisor<'a> {
    /// Fails if there is no driver or no GPU.
    pub fn start(program: &'a Path, timeout: Duration) -> Result<(Self, GpuInfo), Failure> {
        let (worker, gpu) = Worker::start(program).map_err(|loss| Failure(loss.cause))?;
        Ok((Self { program, timeout, worker: Some(worker) }, gpu))
    }

    pub fn measure(&mut self, job: &Job) -> Result<Measurement, Loss> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(self.program)?.0,
        };
        worker.send(job);
        let result = match worker.reply(self.timeout)? {
            (_, Message::Done(measurement)) => Ok(measurement),
            (stage, Message::Failed { cause, is_driver_lost: false }) => Err(Loss { stage, is_hang: false, cause }),
            (stage, other) => return Err(Loss::from_message(stage, other)),
        };
        self.worker = Some(worker);
        result
    }
}

impl Loss {
    fn from_message(stage: Stage, message: Message) -> Self {
        let cause = if let Message::Failed { cause, .. } = message { cause } else { format!("unexpected {message:?}") };
        Self { stage, is_hang: false, cause }
    }
}

struct Worker {
    process: Child,
    /// The lines of its stderr.
    lines: Receiver<Vec<u8>>,
}

impl Worker {
    fn start(program: &Path) -> Result<(Self, GpuInfo), Loss> {
        let cannot_start = |error: io::Error| {
            let cause = format!("cannot run {}: {error}", program.display());
            Loss { stage: Stage::Preparing, is_hang: false, cause }
        };
        let mut command = Command::new(program);
        command.arg("bench-worker").env("RAYON_NUM_THREADS", rayon::current_num_threads().to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().map_err(cannot_start)?;
        let (stderr, (sender, lines)) = (process.stderr.take().expect("it is piped"), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(stderr).split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut worker = Self { process, lines };
        match worker.reply(PREPARING_LIMIT)? {
            (_, Message::Ready(gpu)) => Ok((worker, gpu)),
            (stage, other) => Err(Loss::from_message(stage, other)),
        }
    }

    fn send(&mut self, job: &Job) {
        let line = serde_json::to_string(job).expect("all keys are strings") + "\n";
        // If the worker has died, `reply` finds out how.
        let _ = self.process.stdin.as_mut().expect("it is piped").write_all(line.as_bytes());
    }

    /// The next message that is not a change of stage, and the stage in which it came.
    fn reply(&mut self, timeout: Duration) -> Result<(Stage, Message), Loss> {
        let (mut stage, mut last_words) = (Stage::Preparing, String::new());
        loop {
            let limit = match stage {
                Stage::Preparing => PREPARING_LIMIT,
                Stage::Before | Stage::After => timeout,
                // Three runs, or more of short kernels, with time to restore memory between them.
                Stage::Timing => timeout.saturating_mul(3).saturating_add(Duration::from_secs(5)),
            };
            let (is_hang, cause) = match self.lines.recv_timeout(limit) {
                Ok(line) => {
                    match serde_json::from_slice(&line) {
                        Ok(Message::Entered(next)) => stage = next,
                        Ok(message) => return Ok((stage, message)),
                        Err(_) if line.is_empty() => {}
                        Err(_) => last_words = format!(": {}", String::from_utf8_lossy(&line)),
                    }
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => (true, format!("it was stopped after {} s", limit.as_secs_f64())),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.process.wait_timeout(EXIT_LIMIT).ok().flatten();
                    let status = status.map_or(String::new(), |status| format!(" with {status}"));
                    (false, format!("the process that calls the driver ended{status}{last_words}"))
                }
            };
            return Err(Loss { stage, is_hang, cause });
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The driver frees all that a process had. Waiting for that keeps a hung kernel out of the next times.
        let _ = self.process.kill();
        let _ = self.process.wait_timeout(EXIT_LIMIT);
    }
}
