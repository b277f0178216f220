//! Finds the launches to run, and checks that each fits both versions. This needs no GPU.

use std::iter;
use std::path::{Path, PathBuf};

use super::protocol::Job;
use super::setup::buffer_name;
use crate::cli::console;
use crate::cli::inputs::Input;
use crate::cli::launches::Launches;
use crate::cli::status::Failure;
use crate::cuda::driver::Image;
use crate::launch::{Binding, KernelLaunch, Launch, LaunchFile};

/// A launch that is ready to run.
pub struct Planned {
    /// The launch's place in its file.
    pub index: usize,
    pub name: String,
    /// The path of BEFORE.
    pub file: PathBuf,
    pub job: Job,
}

/// The launches for one pair of modules, and the errors of those that cannot run.
pub fn plan(launches: &Launches, inputs: &[Input; 2], seed: u64) -> Result<Vec<Result<Planned, Failure>>, Failure> {
    if inputs.iter().any(|input| input.resolved.is_none()) {
        return Err(Failure("bench takes files or folders, and not stdin".into()));
    }
    let paths = inputs.each_ref().map(|input| input.path.as_path());
    if !launches.may_be_for(paths[0]) {
        return Ok(Vec::new());
    }
    let old = inputs[0].read()?;
    let before = parse(paths[0], &old)?;
    let found = launches.bind(Some(paths[0]), &before.kernels);
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let new = inputs[1].read()?;
    let images = [before, parse(paths[1], &new)?];
    let planned = |found: Result<KernelLaunch, Failure>| {
        let KernelLaunch { index, kernel, binding: Binding { launch, .. } } = found?;
        let binding = bind_to_both(launch, &kernel, &images, paths)?;
        if let Some(buffer) = binding.buffers.iter().position(|buffer| buffer.size().is_none()) {
            let name = buffer_name(&binding, buffer);
            console::warning(
                launch.error(format_args!("{name} needs a type and a size, as in \"f32[4096]\"; skipped")),
            );
            return Ok(None);
        }
        let text = LaunchFile { launches: vec![launch.clone()] }.to_string();
        let name = launch.name.clone().unwrap_or_else(|| kernel.clone());
        let job = Job { modules: paths.map(Into::into), kernel, launch: text, seed };
        Ok(Some(Planned { index, name, file: paths[0].into(), job }))
    };
    Ok(found.into_iter().map(planned).filter_map(Result::transpose).collect())
}

pub(super) fn parse<'a>(path: &Path, file: &'a [u8]) -> Result<Image<'a>, Failure> {
    Image::parse(file).map_err(|error| Failure::in_module(path, &error))
}

/// One binding that serves both versions.
pub(super) fn bind_to_both<'a>(
    launch: &'a Launch,
    kernel: &str,
    images: &[Image; 2],
    paths: [&Path; 2],
) -> Result<Binding<'a>, Failure> {
    let [before, after] = [0, 1].map(|version| {
        let in_module = |error| Failure(format!("{error} (in {})", paths[version].display()));
        let missing = || launch.error(format_args!("the kernel `{kernel}` is missing"));
        images[version].kernel(kernel).ok_or_else(missing).and_then(|kernel| launch.bind(kernel)).map_err(in_module)
    });
    let (before, after) = (before?, after?);
    if iter::zip(&before.parameters, &after.parameters).any(|(old, new)| old.bytes.len() != new.bytes.len()) {
        return Err(launch.error(format_args!("`{kernel}` has other parameters in {}", paths[1].display())).into());
    }
    // Only PTX says which parameters are floats.
    Ok(if images[0].is_cubin { after } else { before })
}
