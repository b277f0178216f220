//! The options of `--tune`.

use clap::{Args, value_parser};

use super::ptxas::PtxasArgs;
use super::status::Failure;
use crate::Options;
use crate::tune::Tuner;

#[derive(Args)]
#[command(next_help_heading = "Tuning", mut_group("PtxasArgs", |group| group.requires("tune")))]
pub struct TuneArgs {
    /// Assemble variants of each kernel with ptxas and keep the best, so that none gets worse
    #[arg(long)]
    tune: bool,
    /// Spend up to N times as long in ptxas as assembling the input takes
    #[arg(long, value_name = "N", requires = "tune", default_value_t = Tuner::DEFAULT_BUDGET, value_parser = value_parser!(u32).range(3..))]
    tune_budget: u32,
    #[command(flatten)]
    ptxas: PtxasArgs,
}

impl TuneArgs {
    pub fn tuner(&self, options: &Options) -> Result<Option<Tuner>, Failure> {
        self.tune.then(|| Ok(Tuner::new(options, self.ptxas.find()?, self.tune_budget)?)).transpose()
    }
}
