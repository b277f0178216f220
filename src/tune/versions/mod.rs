//! Guarded copies of a kernel, for the launches that name it or else for guessed ones.
//!
//! A copy starts from all that it could assume, and then gives up each fact that does not pay for its test.
//! That takes many trials, so they go by an [`estimate`] from the PTX. ptxas only judges the result.

mod estimate;
mod guessed;
mod kernel;
mod known;
mod recorded;
mod splice;
#[cfg(test)]
mod tests;

use kernel::Kernel;
use rayon::prelude::*;
use splice::Copier;

use super::candidates::Candidates;
use super::switches::{RuleSet, Switchboard};
use crate::edit::{Optimized, RuleId};
use crate::ir::{Function, Graph};
use crate::launch::KernelLaunch;
use crate::passes::division::TEST_ANY;
use crate::passes::specialize::{GUARDED_COPY, words_read};
use crate::syntax::{FunctionOutline, Module};

/// For each kernel that may gain, its edits in `general` together with copies. The default rules made those edits.
pub fn guarded_copies(
    switchboard: &Switchboard,
    module: &Module,
    general: &Optimized,
    launches: Option<&[KernelLaunch]>,
) -> Candidates {
    let all_on = switchboard.all_on();
    let id = |name| RuleId(all_on.rules().iter().position(|rule| rule.name() == name).expect("a pass's rule") as u16);
    let rule = id(GUARDED_COPY);
    if !all_on.is_enabled(rule) || all_on.limit.is_some() {
        return Candidates::new();
    }
    // A guessed copy takes the default rules, or also tests the divisors that no guard can, or takes all rules.
    let tests_divisors = switchboard.speculative() - &[id(TEST_ANY.name)].into();
    let optimizers =
        [switchboard.speculative(), &tests_divisors, &RuleSet::new()].map(|off| switchboard.optimizer(off));
    let copiers = optimizers.each_ref().map(|optimizer| Copier { pipeline: &optimizer.pipeline, rule });
    let of_kernel = |(index, outline): (usize, &FunctionOutline)| {
        let name = Some(outline.name.text(module.source)).filter(|name| outline.is_kernel && all_on.admits(name))?;
        let own = launches.map(|all| all.iter().filter(|one| one.kernel.as_bytes() == name).map(|one| &one.binding));
        let own: Option<Vec<_>> = own.map(Iterator::collect);
        if own.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        let words = words_read(&Graph::new(Function::parse(module, outline).ok()?));
        let kernel = Kernel { module, general, index, words };
        let candidates = match own {
            Some(own) => recorded::candidates(&kernel, &copiers[0], own),
            None => guessed::candidates(&kernel, &copiers),
        };
        (!candidates.is_empty()).then_some((index, candidates))
    };
    module.functions.par_iter().enumerate().filter_map(of_kernel).collect()
}
