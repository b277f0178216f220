//! The process that talks to the driver.

use std::ffi::{OsString, c_int};
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::measurement::Measurement;
use super::protocol::{Job, Message};
use super::setup::{Program, Setup};
use super::{bits, plan, timing};
use crate::cli::files;
use crate::cli::status::{Failure, Status};
use crate::cuda::driver::{DriverError, Gpu, Image};
use crate::launch::LaunchFile;

unsafe extern "C" {
    /// Unlike `exit`, it runs none of the driver's handlers, which could wait for a hung kernel.
    safe fn _exit(status: c_int) -> !;
}

/// Does the jobs that come on stdin, until that ends.
pub fn run() -> Status {
    let jobs = read_jobs();
    let gpu = match Gpu::open() {
        Ok(gpu) => gpu,
        Err(error) => {
            Message::Failed { cause: error.to_string(), is_driver_lost: true }.send();
            return Status::Error;
        }
    };
    Message::Ready(gpu.info.clone()).send();
    let mut worker = Worker { gpu: &gpu, loaded: None };
    for job in jobs {
        let failed = |Failure(cause)| Message::Failed { cause, is_driver_lost: gpu.synchronize().is_err() };
        worker.measure(&job).map_or_else(failed, Message::Done).send();
    }
    Status::Success
}

/// Reads on a thread of its own, so that a hung kernel does not outlive a supervisor that was killed.
fn read_jobs() -> Receiver<Job> {
    let (sender, jobs) = mpsc::channel();
    thread::spawn(move || {
        let stream = serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter();
        let _ = stream.map_while(Result::ok).try_for_each(|job| sender.send(job));
        _exit(0)
    });
    jobs
}

/// Two modules on the GPU. They stay for the next job, since compiling a large one takes seconds.
struct Loaded<'g> {
    paths: [OsString; 2],
    files: [Vec<u8>; 2],
    programs: [Program<'g>; 3],
}

struct Worker<'g> {
    gpu: &'g Gpu,
    loaded: Option<Loaded<'g>>,
}

impl Worker<'_> {
    fn measure(&mut self, job: &Job) -> Result<Measurement, Failure> {
        let kept = self.loaded.take().filter(|loaded| loaded.paths == job.modules);
        let loaded = self.loaded.insert(kept.map_or_else(|| Loaded::new(self.gpu, &job.modules), Ok)?);
        let paths = job.modules.each_ref().map(Path::new);
        let file = LaunchFile::parse("<launch>", job.launch.as_bytes())?;
        let binding = plan::bind_to_both(&file.launches[0], &job.kernel, &parse(paths, &loaded.files)?, paths)?;
        // SAFETY: the binding fits the kernel in the very files that were loaded.
        let setup = unsafe { Setup::new(self.gpu, &loaded.programs, &job.kernel, &binding, job.seed) }?;
        let bits::Compared { bits, overruns, written } = bits::compare(&setup)?;
        Ok(Measurement { bits, overruns, times: timing::time(&setup, &written)? })
    }
}

impl<'g> Loaded<'g> {
    fn new(gpu: &'g Gpu, modules: &[OsString; 2]) -> Result<Self, Failure> {
        let paths = modules.each_ref().map(Path::new);
        let [before, after] = paths.map(|path| files::read(path).map_err(|error| Failure::reading(path, error)));
        let files = [before?, after?];
        let images = parse(paths, &files)?;
        let load = |version: usize| {
            let Image { bytes, variables, .. } = &images[version];
            Program::load(gpu, bytes, variables).map_err(|error| Failure::at(paths[version], error))
        };
        let programs = [load(0)?, load(1)?, load(0)?];
        Ok(Self { paths: modules.clone(), files, programs })
    }
}

fn parse<'a>(paths: [&Path; 2], files: &'a [Vec<u8>; 2]) -> Result<[Image<'a>; 2], Failure> {
    Ok([plan::parse(paths[0], &files[0])?, plan::parse(paths[1], &files[1])?])
}

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self(error.to_string())
    }
}
