//! Runs two versions of a module on the CPU, from the same invented state, and compares what they do.
//!
//! This is a check on the optimizer, so it shares only the parser and the semantics with it, and none of its analyses.
//!
//! ```
//! use ptx_opt::verify::{Settings, Verdict, verify};
//!
//! let module = |body| format!(".version 8.0 .target sm_80 .func (.reg .b32 y) half(.reg .b32 x) {{ {body} }}");
//! let verdict = |before, after| {
//!     let findings = verify(module(before).as_bytes(), module(after).as_bytes(), Settings::default());
//!     findings.unwrap().remove(0).verdict
//! };
//! assert_eq!(verdict("div.u32 y, x, 2;", "shr.u32 y, x, 1;"), Verdict::Same);
//! assert!(matches!(verdict("div.s32 y, x, 2;", "shr.s32 y, x, 1;"), Verdict::Mismatch { .. }));
//! ```

mod compare;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod execution_counts;
mod input_search;
mod interpreter;

use std::fmt;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::ir::Function;
use crate::launch::Binding;
use crate::syntax::{Declaration, FunctionOutline, Module};
use compare::{Pair, without_spaces};
use input_search::InputSearch;
use interpreter::variables::ModuleScope;
use interpreter::versions::programs;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The same seed gives the same trials.
    pub seed: u64,
    /// Multiplies the work spent on each function.
    pub effort: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { seed: 0, effort: 1.0 }
    }
}

/// What became of one function that differs between the versions, or of one such variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub name: String,
    /// The instructions that only one of the versions has.
    pub changed: usize,
    /// How many of those ran.
    pub executed: usize,
    /// The line in the version before of the first that did not.
    pub first_unreached: Option<usize>,
    /// The same for the version after.
    pub first_unreached_after: Option<usize>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No trial showed a difference.
    Same,
    /// No trial showed a difference, but more than a quarter of the changed instructions never ran.
    PartlyRun,
    /// None of the changed instructions ran.
    Inconclusive,
    /// There is no `trial` if the text alone shows the difference.
    Mismatch { trial: Option<u64>, difference: String },
}

/// One of the versions is not valid PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Invalid {
    Before(Error),
    After(Error),
}

impl fmt::Display for Invalid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Before(error) => write!(out, "before: {error}"),
            Self::After(error) => write!(out, "after: {error}"),
        }
    }
}

impl std::error::Error for Invalid {}

/// Compares every function whose text differs. `after` may do whatever PTX allows `before` to do.
pub fn verify(before: &[u8], after: &[u8], settings: Settings) -> Result<Vec<Finding>, Invalid> {
    verify_launches(before, after, settings, &[])
}

/// As [`verify`], with these launches among the trials. Each comes with the name of the kernel that it is bound to.
pub fn verify_launches(
    before: &[u8],
    after: &[u8],
    settings: Settings,
    launches: &[(&str, &Binding)],
) -> Result<Vec<Finding>, Invalid> {
    let before = &Module::parse(before).map_err(Invalid::Before)?;
    let after = &Module::parse(after).map_err(Invalid::After)?;
    let scopes = [before, after].map(ModuleScope::new);
    let findings: Vec<_> = counterparts(before, after)
        .into_par_iter()
        .with_max_len(1)
        .map(|(old, new)| {
            let name = old.name.text(before.source);
            match new {
                None => Ok(Some(Finding::plain_mismatch(name, "only the version before defines it"))),
                Some(new) if !have_one_signature(old, new) => {
                    Ok(Some(Finding::plain_mismatch(name, "the signatures differ")))
                }
                Some(new) if old.body.text(before.source) == new.body.text(after.source) => Ok(None),
                Some(new) => {
                    let old = Function::parse(before, old).map_err(Invalid::Before)?;
                    let new = Function::parse(after, new).map_err(Invalid::After)?;
                    let own =
                        launches.iter().filter(|(kernel, _)| kernel.as_bytes() == name).map(|&(_, binding)| binding);
                    let pair = Pair::new(programs([(&old, &scopes[0]), (&new, &scopes[1])]));
                    Ok(Some(compare(name, &pair, settings, &own.collect::<Vec<_>>())))
                }
            }
        })
        .collect();
    findings.into_iter().filter_map(Result::transpose).chain(changed_variables(before, after).map(Ok)).collect()
}

/// Pairs functions by name, and several of one name in their order.
fn counterparts<'a>(before: &'a Module, after: &'a Module) -> Vec<(&'a FunctionOutline, Option<&'a FunctionOutline>)> {
    let mut named = FxHashMap::<_, Vec<_>>::default();
    after.functions.iter().rev().for_each(|one| named.entry(one.name.text(after.source)).or_default().push(one));
    before.functions.iter().map(|one| (one, named.get_mut(one.name.text(before.source)).and_then(Vec::pop))).collect()
}

fn compare(name: &[u8], pair: &Pair, settings: Settings, launches: &[&Binding]) -> Finding {
    let mut search = InputSearch::new(pair, settings.seed, settings.effort);
    let mismatch = search.run(launches).map(|(trial, difference)| (Some(trial), difference));
    let (changed, executed) = (search.changed, search.executed);
    let verdict = match mismatch.or_else(|| Some((None, pair.products.difference.clone()?))) {
        Some((trial, difference)) => Verdict::Mismatch { trial, difference },
        None if executed == 0 && changed > 0 => Verdict::Inconclusive,
        None if 4 * (changed - executed) > changed => Verdict::PartlyRun,
        None => Verdict::Same,
    };
    Finding {
        name: String::from_utf8_lossy(name).into(),
        changed,
        executed,
        first_unreached: search.first_unreached(0),
        first_unreached_after: search.first_unreached(1),
        verdict,
    }
}

impl Finding {
    fn plain_mismatch(name: &[u8], difference: &str) -> Self {
        let verdict = Verdict::Mismatch { trial: None, difference: difference.into() };
        Self {
            name: String::from_utf8_lossy(name).into(),
            changed: 0,
            executed: 0,
            first_unreached: None,
            first_unreached_after: None,
            verdict,
        }
    }
}

/// Types count, since a call converts a literal to the type of the parameter.
fn have_one_signature(before: &FunctionOutline, after: &FunctionOutline) -> bool {
    let shapes = |formals: &[Declaration]| -> Vec<_> {
        formals
            .iter()
            .map(|one| (one.space, one.ty.map(|(ty, _)| ty), one.vector, one.declarators[0].elements))
            .collect()
    };
    let signature = |outline: &FunctionOutline| {
        let launch = (outline.is_kernel, outline.required_threads, outline.max_threads);
        (launch, shapes(&outline.parameters), shapes(&outline.returns))
    };
    signature(before) == signature(after)
}

/// Runs invent the contents of variables, so declarations and initializers are compared as text. New ones are allowed.
fn changed_variables<'a>(before: &'a Module, after: &'a Module) -> impl Iterator<Item = Finding> + 'a {
    let text = |module: &Module, variable: &Declaration| without_spaces(variable.span.text(module.source));
    let kept: FxHashSet<_> = after.variables.iter().map(|variable| text(after, variable)).collect();
    before.variables.iter().filter(move |variable| !kept.contains(&text(before, variable))).map(|variable| {
        Finding::plain_mismatch(variable.declarators[0].name.text(before.source), "the declarations differ")
    })
}
