//! The options of `--tune`.

use clap::{Args, value_parser};

use super::build::PtxasCommand;
use super::launches::LaunchArgs;
use super::ptxas::PtxasArgs;
use super::status::Failure;
use crate::Options;
use crate::tune::Tuner;

#[derive(Args)]
#[command(next_help_heading = "Tuning", mut_group("PtxasArgs", |group| group.requires("tune")), mut_arg("launches", |arg| arg.requires("tune")))]
pub struct TuneArgs {
    /// Assemble variants of each kernel with ptxas and keep the one that executes least
    #[arg(long)]
    tune: bool,
    /// Spend up to N times as long in ptxas as assembling the input takes
    #[arg(long, value_name = "N", requires = "tune", default_value_t = Tuner::DEFAULT_BUDGET, value_parser = value_parser!(u32).range(3..))]
    tune_budget: u32,
    #[command(flatten)]
    pub launches: LaunchArgs,
    #[command(flatten)]
    ptxas: PtxasArgs,
}

impl TuneArgs {
    pub fn tuner(&self, options: &Options) -> Result<Option<Tuner>, Failure> {
        if !self.tune {
            return Ok(None);
        }
        let ptxas = self.ptxas.find()?;
        let command = PtxasCommand::new("ptxas".into(), ptxas.flags.iter().map(Into::into).collect(), |_| false);
        let ignore_maxntid = options.ignore_maxntid || command.overrides_directives();
        Ok(Some(Tuner::new(&Options { ignore_maxntid, ..options.clone() }, ptxas, self.tune_budget)?))
    }
}
