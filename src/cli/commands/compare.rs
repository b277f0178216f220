//! `ptx-opt compare`.

use clap::Args;

use crate::cli::args::PairArgs;
use crate::cli::inputs::{self, Input};
use crate::cli::launches::{LaunchArgs, Launches};
use crate::cli::ptxas::{self, PtxasArgs, failure_in};
use crate::cli::report::{ModuleView, Report, Retargeting, Table};
use crate::cli::reports::ReportArgs;
use crate::cli::status::{Failure, Status};
use crate::cli::{batch, console};
use crate::cuda::rounding::Listing;
use crate::cuda::{Assembly, ModuleComparison, Ptxas, Totals};

#[derive(Args)]
pub struct CompareArgs {
    #[command(flatten)]
    pair: PairArgs,
    #[command(flatten)]
    launches: LaunchArgs,
    /// Exit with 1 if a kernel executes more, spills more or fits fewer warps
    #[arg(long)]
    check: bool,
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
    let (ptxas, launches) = (args.ptxas.find()?.with_line_tables(), args.launches.load()?);
    let pairs = inputs::pairs(&args.pair, args.quiet)?;
    args.reports.check(pairs.iter().flatten().flatten().map(|input| input.path.as_path()))?;
    let work = |[before, after]: [Input; 2]| {
        let (comparison, retargeted) = compare(&ptxas, &launches, &before, &after)?;
        let part = args.reports.formats(&[]).part(|| ModuleView::compared(&before.path, &comparison, retargeted));
        Ok((before.path, comparison, part))
    };
    let (mut totals, mut report, mut table) = (Totals::default(), Report::of_comparison(), Table::default());
    let failures = batch::run_all(pairs, !args.quiet, work, |(path, comparison, part)| {
        totals.add(&comparison);
        part.into_iter().for_each(|part| report.add(part));
        if !args.quiet {
            comparison.notes().for_each(|note| console::warning(format_args!("{}: {note}", path.display())));
            table.add_module(&path, &comparison);
        }
    });
    launches.warn_of_unmatched();
    if totals.functions > 0 && !args.reports.takes_stdout() {
        table.add_totals(&totals);
        console::print_styled(format_args!("{table}{}\n", ptxas::summary(&totals)))?;
    }
    let status = failures.status();
    failures.0.into_iter().for_each(|failure| report.add_failure(failure));
    args.reports.write(&report, &[])?;
    Ok(if args.check && totals.worse > 0 { status.max(Status::Finding) } else { status })
}

fn compare(
    ptxas: &Ptxas,
    launches: &Launches,
    before: &Input,
    after: &Input,
) -> Result<(ModuleComparison, Option<Retargeting>), Failure> {
    let listing = |input: &Input| Listing::new(&input.read()?).map_err(|error| Failure::in_module(&input.path, &error));
    let (old_listing, new_listing) = (listing(before)?, listing(after)?);
    let (old_text, new_text) = (old_listing.text(), new_listing.text());
    // A launch's `file` names the earlier version, and the later one takes the same arguments.
    let launches = launches.of_module(before, old_text)?;
    let with_costs = |mut assembly: Assembly, text, input: &Input| {
        assembly.estimate_costs(text, &launches).map_err(|error| Failure::in_module(&input.path, &error))?;
        Ok::<_, Failure>(assembly)
    };
    // The later version's architecture serves for both, since --target may have raised it.
    let (new, assembler) = ptxas.assemble(new_text).map_err(|failure| failure_in(&after.path, failure))?;
    let new = with_costs(new, new_text, after)?;
    let old = if old_text == new_text {
        new.clone()
    } else {
        with_costs(
            assembler.assemble(old_text).map_err(|failure| failure_in(&before.path, failure))?,
            old_text,
            before,
        )?
    };
    let comparison = ModuleComparison::new(assembler.arch(), &old, &new);
    Ok((comparison.map_err(|failure| failure_in(&after.path, failure))?, Retargeting::between(old_text, new_text)))
}
