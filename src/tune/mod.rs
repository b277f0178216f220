//! Chooses among variants of each kernel by what ptxas makes of them.
//!
//! A variant is the kernel optimized with some `switches` off. Each kernel has a `search` of its own, and their
//! next variants share ptxas `runs` within a budget. So do its `candidates`, which have guarded `versions` of it.
//! The `module_check` has the last word.
//! Every run goes through the [rounding check](crate::cuda::rounding).

mod candidates;
mod module_check;
mod rounds;
mod runs;
mod search;
mod switches;
mod versions;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::cuda::{AssemblyError, ModuleComparison, Ptxas};
use crate::edit::Optimized;
use crate::launch::KernelLaunch;
use crate::{Error, Optimizer, Options};
use runs::Runs;
use switches::Switchboard;

/// An optimizer that asks ptxas. No kernel spills more or fits fewer warps, and none executes more by the cost model.
pub struct Tuner {
    switchboard: Switchboard,
    ptxas: Ptxas,
    budget: u32,
    runs: AtomicUsize,
}

/// What tuning a module found, beside its edits.
#[derive(Debug)]
pub struct Findings {
    /// The tuned module against the original.
    pub comparison: ModuleComparison,
    /// By function, the rules that apply to it and did not pay.
    pub left_out: BTreeMap<String, Vec<String>>,
    /// The variants and launches that could not be measured, the variants that may round otherwise, and why.
    pub notes: Vec<String>,
}

impl Tuner {
    /// With the optimizer's own time, this stays within ten times that of ptxas alone.
    pub const DEFAULT_BUDGET: u32 = 9;

    /// A module may cost as much ptxas time as assembling it `budget` times.
    pub fn new(options: &Options, ptxas: Ptxas, budget: u32) -> Result<Self, Error> {
        let ptxas = ptxas.with_line_tables();
        Ok(Self { switchboard: Switchboard::new(options)?, ptxas, budget, runs: AtomicUsize::new(0) })
    }

    /// Has every rule that a tuned module's edits can name.
    pub fn optimizer(&self) -> &Optimizer {
        self.switchboard.all_on()
    }

    /// How often ptxas has finished so far, over all modules.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// A kernel is weighed by the `launches` that name it, or else by a guess.
    ///
    /// With `launches`, only the kernels that they name can get guarded copies. `None` makes copies for guessed facts.
    pub fn tune<'a>(
        &self,
        source: &'a [u8],
        launches: Option<&[KernelLaunch]>,
    ) -> Result<(Optimized<'a>, Findings), AssemblyError> {
        let default = self.switchboard.optimizer(self.switchboard.speculative());
        let (mut tuned, (module, _)) = (default.optimize(source)?, default.parse(source)?);
        let general = tuned.clone();
        let mut runs =
            Runs::start(&self.ptxas, self.optimizer(), &self.runs, launches.unwrap_or_default(), &tuned, self.budget)?;

        // Functions that ptxas folds into their callers are settled first, as all variants of those depend on them.
        for function in tuned.functions.iter_mut().filter(|function| runs.original(source, function).is_some()) {
            function.edits.clear();
        }
        module_check::revert_losses(&mut tuned, &mut runs);

        let candidates = versions::guarded_copies(&self.switchboard, &module, &general, launches);
        let mut left_out = rounds::search_all(&self.switchboard, &module, &mut tuned, candidates, &mut runs);
        let (after, reverted) = module_check::revert_losses(&mut tuned, &mut runs);
        left_out.retain(|name, _| !reverted.contains(name));
        let (comparison, notes) = runs.finish(&after)?;
        Ok((tuned, Findings { comparison, left_out, notes }))
    }
}
