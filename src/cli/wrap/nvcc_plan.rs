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
        Ok(Self::parse(&output.stderr))
    }

    fn parse(dry_run: &[u8]) -> Self {
        let text = String::from_utf8_lossy(dry_run);
        let lines = || text.lines().filter_map(|line| line.strip_prefix("#$ "));
        let search_path = lines().filter_map(|line| line.strip_prefix("PATH=")).next_back().map(String::from);
        Self { search_path, steps: lines().filter_map(step).collect() }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutations::mutations;

    const DRY_RUN: &[u8] = br#"#$ PATH=/nowhere
#$ "$CICC_PATH/cicc" --orig_src_file_name "a b.cu" -arch compute_80 "t/k.ii" -o "t/a b.ptx"
#$ ptxas -arch=sm_80 -m64 -O2  "t/a b.ptx"  -o "t/80.cubin"
#$ "$PREFIX" wrap ptxas -arch=sm_86 "t/a b.ptx" -o "t/86.cubin"
#$ ptxas -arch=sm_90 "t/other.ptx" -o "t/90.cubin"
"#;

    fn commands(dry_run: &[u8]) -> Vec<PtxasCommand> {
        Plan::parse(dry_run).ptxas_of_architecture(Some(&"compute_80".into()))
    }

    #[test]
    fn fuzzed_plans_give_commands_that_can_be_logged() {
        let flags: Vec<_> = commands(DRY_RUN).into_iter().map(|command| command.flags.join(" ")).collect();
        assert_eq!(flags, ["-arch=sm_80 -m64 -O2", "-arch=sm_86"]);
        let words = ["\"", "'", "\\", "\0", "\n#$ ", " ptxas ", "/cicc ", " -o ", " -arch ", " -optf ", "=", "PATH="];
        for command in mutations(DRY_RUN, &words).flat_map(|text| commands(&text)) {
            assert_eq!(shlex::split(&command.to_string()).unwrap()[1..], command.flags);
            assert!(command.flags.iter().all(|flag| flag != "-o"));
        }
    }
}
