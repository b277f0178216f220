//! The list of commands.

use clap::{Parser, Subcommand};
use clap_complete::Shell;

use super::commands::bench::BenchArgs;
use super::commands::compare::CompareArgs;
use super::commands::inspect::{DumpArgs, WhyNotArgs};
#[cfg(unix)]
use super::commands::jit::JitArgs;
use super::commands::launches::LaunchesArgs;
use super::commands::optimize::OptimizeArgs;
use super::commands::prove::ProveArgs;
use super::commands::rules::RulesArgs;
#[cfg(unix)]
use super::commands::run::RunArgs;
use super::commands::validate::ValidateArgs;
use super::commands::verify::VerifyArgs;
use super::commands::wrap::WrapArgs;

const EXAMPLES: &str = "\
Examples:
  ptx-opt kernel.ptx -o fast.ptx          optimize one file
  ptx-opt kernels/ -o fast/ --stats       mirror a folder, and count the rewrites
  ptx-opt kernels/ --diff --select bfe    see what one group of rules would do
  ptx-opt rules bfe                       explain a group's rules
  ptx-opt wrap nvcc -c kernel.cu          optimize within a build
  ptx-opt run python train.py             optimize what a program compiles

Exit status: 0 success, 1 a finding (--check or --diff would change a file), 2 an error.";

/// A peephole optimizer for NVIDIA PTX
#[derive(Parser)]
#[command(name = "ptx-opt", bin_name = "ptx-opt", version, after_help = EXAMPLES, max_term_width = 120)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub optimize: OptimizeArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Parse and type-check only
    Validate(ValidateArgs),
    /// List the rules, or explain some
    Rules(RulesArgs),
    /// Say why a rule does not fire at a line
    WhyNot(WhyNotArgs),
    /// Print each function in SSA form, with what is known of its values
    Dump(DumpArgs),
    /// Run both versions of each changed function, and compare the results
    Verify(VerifyArgs),
    /// Prove the built-in rules, or your own, for all inputs (needs z3)
    Prove(ProveArgs),
    /// Assemble two versions with ptxas, and compare the machine code
    Compare(CompareArgs),
    /// Make a launch file from what instrumented kernels printed
    Launches(LaunchesArgs),
    /// Run two versions on the GPU: compare the bits, and time them
    Bench(BenchArgs),
    /// The process in which `bench` calls the driver
    #[command(hide = true)]
    BenchWorker,
    /// Run nvcc, clang or ptxas with the PTX optimized on the way
    Wrap(WrapArgs),
    /// Run any program, and optimize each kernel that it compiles
    #[cfg(unix)]
    Run(RunArgs),
    #[cfg(unix)]
    #[command(hide = true)]
    Jit(JitArgs),
    /// Print a completion script for a shell
    Completions { shell: Shell },
}
