//! clang runs the ptxas that `--ptxas-path` names, so ptx-opt stands in for it.
//!
//! That option takes no arguments, so they follow in one `-Xcuda-ptxas`.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use super::command::CompilerCommand;
use super::wrapper::{Context, Wrapper};
use crate::cli::build::shell;

const STAND_IN: &str = "--ptx-opt-stand-in=";

pub fn run(wrapper: &Wrapper, mut command: CompilerCommand) -> io::Result<ExitStatus> {
    if command.has_any(&["-###"]) {
        return command.status();
    }
    let jobs = planned_jobs(&command)?;
    let generated: Vec<&String> = jobs.iter().filter_map(|job| ptx_output(job)).collect();
    let assemblers: Vec<&Vec<String>> = jobs.iter().filter(|job| is_ptxas(job)).collect();
    let Some(ptxas) = assemblers.first().map(|job| job[0].as_str()) else {
        let outputs: Vec<_> = generated.into_iter().map(PathBuf::from).collect();
        return wrapper.optimize_outputs(&command, &outputs, Context { origin: None, ptxas: &|| Ok(Vec::new()) });
    };
    // Only a change in place also reaches the PTX that clang embeds. But ptxas may be given the user's own file.
    let owns_inputs = assemblers.iter().all(|job| job.iter().any(|arg| generated.contains(&arg)));
    let words = wrapper.args.iter().map(String::as_str).chain(owns_inputs.then_some("--owns-inputs")).chain([ptxas]);
    let request = [
        format!("--ptxas-path={}", wrapper.program),
        "-Xcuda-ptxas".into(),
        format!("{STAND_IN}{}", shell::join(words)),
    ];
    // The last `--ptxas-path` wins, and all after `--` is an input.
    let end = command.args.iter().position(|arg| arg == "--").unwrap_or(command.args.len());
    command.args.splice(end..end, request.map(OsString::from));
    command.status()
}

/// If clang has run us as its ptxas with `args`, the arguments of the `ptx-opt wrap` that this stands for.
pub fn stand_in_args(args: &[OsString]) -> Option<Vec<OsString>> {
    let request = |arg: &OsString| shlex::split(arg.to_str()?.strip_prefix(STAND_IN)?);
    let words = args.iter().find_map(request)?;
    Some(
        words
            .into_iter()
            .map(OsString::from)
            .chain(args.iter().filter(|arg| request(arg).is_none()).cloned())
            .collect(),
    )
}

/// The commands that the driver would run. Asking it settles response files, defaults and search paths.
fn planned_jobs(command: &CompilerCommand) -> io::Result<Vec<Vec<String>>> {
    let plan = command.ask("-###")?.stderr;
    Ok(String::from_utf8_lossy(&plan).lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split).collect())
}

fn ptx_output(job: &[String]) -> Option<&String> {
    let value_of = |option: &str| job.iter().skip_while(|arg| *arg != option).nth(1);
    let writes_ptx = value_of("-triple")?.starts_with("nvptx") && job.iter().any(|arg| arg == "-S");
    value_of("-o").filter(|_| writes_ptx)
}

/// No other job takes this option.
fn is_ptxas(job: &[String]) -> bool {
    job.iter().any(|arg| arg == "--gpu-name")
}
