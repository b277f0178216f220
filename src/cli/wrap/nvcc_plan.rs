//! How nvcc is going to run ptxas. Asking it settles `-Xptxas`, options files, the environment and its profile.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::command::{CompilerCommand, Tool};
use crate::cli::build::PtxasCommand;
use crate::process::tree::Process;

/// The nvcc that this process is a step of.
pub fn calling_nvcc() -> io::Result<CompilerCommand> {
    let as_nvcc = |process: Process| {
        let program = CompilerCommand::parse(&[process.executable().ok()?.into()]).ok()?;
        (program.tool == Tool::Nvcc).then_some((process, program))
    };
    let found = Process::current().ancestors().find_map(as_nvcc);
    let (process, mut nvcc) = found.ok_or_else(|| io::Error::other("no nvcc has started this process"))?;
    (nvcc.args, nvcc.environment) = (process.args()?.split_off(1), process.environment()?);
    nvcc.inherits_environment = false;
    Ok(nvcc)
}

pub struct Plan {
    /// Where nvcc looks for its tools.
    search_path: Option<String>,
    /// Each without any prefix.
    steps: Vec<CompilerCommand>,
}

impl Plan {
    pub fn of(nvcc: &CompilerCommand) -> io::Result<Self> {
        let output = nvcc.ask("--dryrun")?;
        if !output.status.success() {
            return Err(io::Error::other("nvcc --dryrun failed"));
        }
        let text = String::from_utf8_lossy(&output.stderr);
        let lines = || text.lines().filter_map(|line| line.strip_prefix("#$ "));
        let search_path = lines().filter_map(|line| line.strip_prefix("PATH=")).next_back().map(String::from);
        Ok(Self { search_path, steps: lines().filter_map(step).collect() })
    }

    /// The runs on the PTX that cicc writes for this virtual architecture.
    pub fn ptxas_of_architecture(&self, architecture: Option<&OsString>) -> Vec<PtxasCommand> {
        let cicc = self.steps.iter().find(|step| step.tool == Tool::Cicc && step.value_of("-arch") == architecture);
        cicc.and_then(|cicc| cicc.value_of("-o")).map(|ptx| self.ptxas_of_file(ptx.as_ref())).unwrap_or_default()
    }

    pub fn ptxas_of_file(&self, ptx: &Path) -> Vec<PtxasCommand> {
        let runs = self.steps.iter().filter(|step| step.tool == Tool::Ptxas && step.args.iter().any(|arg| arg == ptx));
        let program = which::which_in("ptxas", self.search_path.as_ref(), ".").unwrap_or_else(|_| "ptxas".into());
        runs.map(|run| PtxasCommand::new(program.clone(), run.args.clone(), |arg| arg == ptx)).collect()
    }
}

fn step(line: &str) -> Option<CompilerCommand> {
    let words = shlex::split(line)?;
    let start = words.iter().position(|word| word == "ptxas" || word.ends_with("/cicc"))?;
    CompilerCommand::parse(&words[start..].iter().map(OsString::from).collect::<Vec<_>>()).ok()
}
