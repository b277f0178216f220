//! The options of `--tune` and `--instrument`, which both need ptxas.

use clap::{ArgGroup, Args, value_parser};

use super::launches::LaunchArgs;
use super::ptxas::PtxasArgs;
use crate::tune::Tuner;

#[derive(Args, Clone)]
#[command(next_help_heading = "Tuning", group(ArgGroup::new("task").args(["tune", "instrument"])))]
#[command(mut_group("PtxasArgs", |group| group.requires("task")))]
#[command(mut_arg("launches", |arg| arg.requires("tune").conflicts_with("instrument")))]
pub struct TuneArgs {
    /// Assemble variants of each kernel with ptxas and keep the one that executes least
    #[arg(long)]
    pub tune: bool,
    #[arg(long, value_name = "N", requires = "tune", value_parser = value_parser!(u32).range(3..))]
    #[arg(help = format!("Spend up to N times as long in ptxas as assembling the input takes [default: {}]", Tuner::DEFAULT_BUDGET))]
    pub tune_budget: Option<u32>,
    /// Instead of optimizing, make each kernel print its launches for `ptx-opt launches`
    #[arg(long)]
    pub instrument: bool,
    #[command(flatten)]
    pub launches: LaunchArgs,
    #[command(flatten)]
    pub ptxas: PtxasArgs,
}
