//! The options and messages that `compare` and `--tune` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};

use super::console::counted;
use super::status::Failure;
use crate::cuda::{self, Ptxas, Totals};
use crate::isa::Target;

#[derive(Args, Clone, PartialEq, Eq, Hash)]
#[command(next_help_heading = "ptxas")]
pub struct PtxasArgs {
    /// The ptxas to run [default: the one on PATH, or under CUDA_HOME]
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::ExecutablePath)]
    pub ptxas: Option<PathBuf>,
    /// Assemble for this architecture [default: each module's .target]
    #[arg(long, value_name = "sm_XX")]
    pub arch: Option<Target>,
    /// Pass a flag to ptxas, such as -maxrregcount=64; repeat for more
    #[arg(long = "ptxas-flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub flags: Vec<String>,
    /// Stop a run of ptxas after this long [default: only a variant's, at 20 s plus 10 times the original's]
    #[arg(long = "ptxas-timeout", value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above zero")
}

impl PtxasArgs {
    pub fn find(&self) -> Result<Ptxas, cuda::AssemblyError> {
        let mut ptxas = Ptxas::find(self.ptxas.as_deref())?;
        (ptxas.arch, ptxas.flags, ptxas.timeout) = (self.arch, self.flags.clone(), self.timeout);
        Ok(ptxas)
    }
}

impl From<cuda::AssemblyError> for Failure {
    fn from(error: cuda::AssemblyError) -> Self {
        Self(error.to_string())
    }
}

pub fn failure_in(path: &Path, failure: cuda::AssemblyError) -> Failure {
    match failure {
        cuda::AssemblyError::Module(error) => Failure::in_module(path, &error),
        other => Failure::at(path, other),
    }
}

/// Such as `12 kernels: 9 better, 0 worse; ratio of executed instructions 0.9132 (estimated), of code size 0.8876`.
pub fn summary(totals: &Totals) -> String {
    let Totals { functions, better, worse, ratio, static_ratio, .. } = totals;
    let ratios = format!("ratio of executed instructions {ratio:.4} (estimated), of code size {static_ratio:.4}");
    format!("{}: {better} better, {worse} worse; {ratios}", counted(*functions, "kernel"))
}
