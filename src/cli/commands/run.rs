//! `ptx-opt run`.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{env, fs};

use clap::{Args, ValueHint};
use wait_timeout::ChildExt;

use crate::cli::build::{BuildOptimizer, JournalReader, KernelCounts, environment};
use crate::cli::console;
use crate::cli::options::{OptimizerArgs, absolute_utf8};
use crate::cli::status::Failure;
use crate::process::{Relay, Temporary, exit_code};

const EXAMPLES: &str = "\
It reaches Triton, torch.compile, CuPy, tinygrad and nvcc, in all of the command's processes.
Options come before COMMAND, or from the environment variable PTX_OPT_FLAGS.
The exit status is the command's.

Examples:
  ptx-opt run python train.py
  ptx-opt run --log kernels make -j";

/// How long a signal or a warning may wait to be passed on.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

macro_rules! startup_files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../python/ptx_opt/_startup/", $name)))),*]
    };
}

/// Carried in the executable, since the command's Python need not have our package.
const STARTUP_FILES: [(&str, &str); 9] = startup_files!(
    "sitecustomize.py",
    "ptx_opt_hooks/__init__.py",
    "ptx_opt_hooks/command.py",
    "ptx_opt_hooks/cupy.py",
    "ptx_opt_hooks/inductor.py",
    "ptx_opt_hooks/nvrtc.py",
    "ptx_opt_hooks/setting.py",
    "ptx_opt_hooks/tinygrad.py",
    "ptx_opt_hooks/triton.py"
);

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    /// Any program, and its arguments
    #[arg(value_names = ["COMMAND", "ARGS"], num_args = 1.., required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    /// Leave out the warnings and the closing line
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    optimizer: OptimizerArgs,
}

pub fn run(program: &Path, args: &RunArgs) -> Result<u8, Failure> {
    let options = environment::with_inherited(&args.optimizer)?.with_absolute_paths()?;
    let optimizer = BuildOptimizer::for_step(&options, None)?;
    let unprepared = |error| Failure::writing(&env::temp_dir(), error);
    let mut relay = Relay::new().map_err(|error| Failure(format!("cannot handle signals: {error}")))?;
    let folder = Temporary::folder().map_err(unprepared)?;
    let journal_path = folder.path().join("journal");
    let mut journal = JournalReader::create(&journal_path).map_err(unprepared)?;

    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    command.env(environment::PROGRAM, absolute_utf8(program)?).env(environment::JOURNAL, journal_path);
    environment::pass_on(&mut command, &optimizer.step_words(&options)?);
    reach_python(&mut command, &folder.path().join("python")).map_err(unprepared)?;
    reach_nvcc(&mut command, &optimizer.cache_key());

    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ok(report_unstarted(args.command[0].as_ref(), &error)),
    };
    let status = follow(&mut child, &mut relay, &mut journal, args.quiet);
    let status = status.map_err(|error| Failure::at(args.command[0].as_ref(), error))?;
    drop(folder);
    if !args.quiet {
        console::say(closing_line(journal.counts));
    }
    relay.share_fate(status);
    Ok(exit_code(status))
}

/// Each Python imports the first `sitecustomize` on its path. Ours waits for the import of a JIT compiler.
fn reach_python(command: &mut Command, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("ptx_opt_hooks"))?;
    STARTUP_FILES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    let inherited = env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let folders = [folder.into()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
    command.env("PYTHONPATH", env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

fn reach_nvcc(command: &mut Command, key: &str) {
    let flags = [environment::nvcc_flags_of_run(key), vec![environment::nvcc_flags_of_user()]].concat();
    command.env(environment::NVCC_FLAGS, flags.join(" ").trim_end());
    // ccache does not hash those flags.
    let mut namespace = env::var_os("CCACHE_NAMESPACE").unwrap_or_default();
    namespace.push(format!("ptx-opt-{key}"));
    command.env("CCACHE_NAMESPACE", namespace);
}

/// Returns the status that shells and `env` give.
fn report_unstarted(program: &Path, error: &io::Error) -> u8 {
    Failure::at(program, format_args!("cannot run: {error}")).report();
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

fn follow(child: &mut Child, relay: &mut Relay, journal: &mut JournalReader, is_quiet: bool) -> io::Result<ExitStatus> {
    loop {
        let status = child.wait_timeout(POLL_INTERVAL)?;
        journal.read().into_iter().filter(|_| !is_quiet).for_each(console::warning);
        match status {
            Some(status) => return Ok(status),
            None => relay.pass_to(child),
        }
    }
}

fn closing_line(counts: KernelCounts) -> String {
    let remark = if counts.seen == 0 { " (kernels that are cached or built already are not seen)" } else { "" };
    format!("ptx-opt: {counts}{remark}")
}
