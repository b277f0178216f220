//! `ptx-opt compare`.

use clap::Args;

use crate::cli::args::PairArgs;
use crate::cli::inputs::{self, Input};
use crate::cli::ptxas::{self, PtxasArgs, failure_in};
use crate::cli::report::{ModuleView, Report, Table};
use crate::cli::reports::ReportArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::{batch, console};
use crate::cuda::{ModuleComparison, Ptxas, Totals};

#[derive(Args)]
pub struct CompareArgs {
    #[command(flatten)]
    pair: PairArgs,
    /// Show only the totals, and no progress bar
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    reports: ReportArgs,
    #[command(flatten)]
    ptxas: PtxasArgs,
}

pub fn run(args: &CompareArgs) -> Result<Status, Failure> {
    args.pair.threads.limit();
    let ptxas = args.ptxas.find()?;
    let pairs = inputs::pairs(&args.pair, args.quiet)?;
    args.reports.check(pairs.iter().flatten().flatten().map(|input| input.path.as_path()))?;
    let work = |[before, after]: [Input; 2]| {
        let comparison = compare(&ptxas, &before, &after)?;
        let part = args.reports.formats(&[]).part(|| ModuleView::compared(&before.path, &comparison));
        Ok((before.path, comparison, part))
    };
    let (mut totals, mut report, mut table) = (Totals::default(), Report::default(), Table::default());
    let status = batch::run_all(pairs, !args.quiet, work, |(path, comparison, part)| {
        totals.add(&comparison);
        part.into_iter().for_each(|part| report.add(part));
        if !args.quiet {
            table.add_module(&path, &comparison);
        }
    });
    if totals.functions > 0 && !args.reports.takes_stdout() {
        table.add_totals(&totals);
        console::print_styled(format_args!("{table}{}\n", ptxas::summary(&totals)))?;
    }
    args.reports.write(&report, &[])?;
    Ok(status)
}

fn compare(ptxas: &Ptxas, before: &Input, after: &Input) -> Result<ModuleComparison, Failure> {
    let (old_text, new_text) = (before.read()?, after.read()?);
    // The later version's architecture serves for both, since --target may have raised it.
    let (new, assembler) = ptxas.assemble(&new_text).map_err(|failure| failure_in(&after.path, failure))?;
    let old = if old_text == new_text { Ok(new.clone()) } else { assembler.assemble(&old_text) };
    let old = old.map_err(|failure| failure_in(&before.path, failure))?;
    ModuleComparison::new(assembler.arch(), &old, &new).map_err(|failure| failure_in(&after.path, failure))
}
