//! The check on a whole module. Functions that are inlined or called tie the code of their callers together, so
//! variants that each won alone may yet lose together.

use logos::Logos;
use rustc_hash::{FxHashMap, FxHashSet};

use super::runs::{Runs, name_of};
use super::search::is_acceptable;
use crate::cuda::Assembly;
use crate::edit::Optimized;
use crate::syntax::Kind;

/// After this many checks have found a loss, all edits go.
const ATTEMPTS: usize = 3;

/// Takes back edits until no function is worse than it was, or rounds otherwise. Returns the figures then, and the
/// functions that lost their edits.
pub fn revert_losses(module: &mut Optimized, runs: &mut Runs) -> (Assembly, FxHashSet<String>) {
    let mut reverted = FxHashSet::default();
    for _ in 0..ATTEMPTS {
        let outcome = match runs.assemble_whole(module) {
            Ok(outcome) => outcome,
            Err(failure) => {
                runs.notes.push(format!("dropped a variant of the whole module: {failure}"));
                break;
            }
        };
        let has_lost = |name: &str| {
            let before = runs.originals().get(name);
            before.is_some_and(|before| outcome.assembly.get(name).is_none_or(|after| !is_acceptable(after, before)))
                || outcome.rounding_difference(name).is_some()
        };
        let all = 0..module.functions.len();
        let losers: Vec<_> = all.filter(|&index| has_lost(name_of(module.source, &module.functions[index]))).collect();
        if losers.is_empty() {
            return (outcome.assembly, reverted);
        }
        revert(suspects(module, losers), module, &mut reverted);
    }
    revert(0..module.functions.len(), module, &mut reverted);
    (runs.originals().clone(), reverted)
}

fn revert(functions: impl IntoIterator<Item = usize>, module: &mut Optimized, reverted: &mut FxHashSet<String>) {
    for index in functions {
        module.functions[index].edits.clear();
        reverted.insert(name_of(module.source, &module.functions[index]).to_owned());
    }
}

/// A loser with edits is its own suspect. For one without, all the functions that it leads to are.
fn suspects(module: &Optimized, losers: Vec<usize>) -> FxHashSet<usize> {
    let Optimized { source, functions, .. } = module;
    let by_name: FxHashMap<_, _> = functions.iter().map(|function| &source[function.name.clone()]).zip(0..).collect();
    let (edited, mut unvisited): (Vec<_>, Vec<_>) =
        losers.into_iter().partition(|&index| !functions[index].edits.is_empty());
    let mut reached = FxHashSet::default();
    while let Some(caller) = unvisited.pop() {
        let body = &source[functions[caller].body.clone()];
        let callees = Kind::lexer(body).spanned().filter_map(|(_, span)| by_name.get(&body[span]).copied());
        unvisited.extend(callees.filter(|&callee| reached.insert(callee)));
    }
    reached.extend(edited);
    reached
}
