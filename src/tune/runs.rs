//! One module's ptxas runs: what they cost, what they showed, and which went wrong.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use crate::Optimizer;
use crate::cuda::rounding::{Cause, Difference};
use crate::cuda::{Assembly, AssemblyError, Baseline, KernelStats, ModuleComparison, Ptxas};
use crate::edit::{FunctionEdits, Optimized};
use crate::launch::KernelLaunch;

/// Costs are estimated and never timed, so that the output does not depend on the machine's load. This is the cost
/// of assembling the whole module once.
pub const WHOLE: f64 = 1.0;
/// Starting ptxas and parsing the module, which a run pays for however few kernels it assembles.
pub const OVERHEAD: f64 = 0.2;

/// What a run showed.
#[derive(Clone)]
pub struct Assembled {
    pub assembly: Assembly,
    /// The functions that may round otherwise than the original.
    differences: Vec<Difference>,
}

impl Assembled {
    pub fn rounding_difference(&self, function: &str) -> Option<Cause> {
        self.differences.iter().find(|difference| difference.function == function).map(|difference| difference.cause)
    }
}

pub struct Runs<'t> {
    /// Has every rule that an edit can name.
    optimizer: &'t Optimizer,
    /// Counts finished runs.
    counter: &'t AtomicUsize,
    baseline: Baseline<'t>,
    /// Whole modules by the hash of their edits, so that a winner need not be assembled again for the final check.
    known: Mutex<FxHashMap<u64, Assembled>>,
    /// What is left of the budget.
    pub budget: f64,
    pub notes: Vec<String>,
}

impl<'t> Runs<'t> {
    /// Assembles the original, which is `module` with only its header edited.
    pub fn start(
        ptxas: &'t Ptxas,
        optimizer: &'t Optimizer,
        counter: &'t AtomicUsize,
        launches: &'t [KernelLaunch<'t>],
        module: &Optimized,
        budget: u32,
    ) -> Result<Self, AssemblyError> {
        let baseline = Baseline::with_costs(ptxas, module, launches)?;
        counter.fetch_add(1, Ordering::Relaxed);
        let assembled = Assembled { assembly: baseline.assembly.clone(), differences: Vec::new() };
        Ok(Self {
            optimizer,
            counter,
            baseline,
            known: Mutex::new(FxHashMap::from_iter([(hash(&[]), assembled)])),
            budget: f64::from(budget) - WHOLE,
            notes: Vec::new(),
        })
    }

    pub fn originals(&self) -> &Assembly {
        &self.baseline.assembly
    }

    /// A function's figures at the start, if it has code of its own.
    pub fn original(&self, source: &[u8], function: &FunctionEdits) -> Option<KernelStats> {
        self.originals().get(name_of(source, function)).copied()
    }

    /// Assembles everything, and pays for that unless it has been done before.
    pub fn assemble_whole(&mut self, module: &Optimized) -> Result<Assembled, AssemblyError> {
        let key = hash(&module.functions);
        self.budget -= if self.known.get_mut().expect("no holder panics").contains_key(&key) { 0.0 } else { WHOLE };
        self.assemble_as(key, module, &[])
    }

    /// Assembles the named kernels, or everything if none is named, and checks their rounding. The caller pays.
    pub fn assemble(&self, module: &Optimized, kernels: &[&str]) -> Result<Assembled, AssemblyError> {
        self.assemble_as(hash(&module.functions), module, kernels)
    }

    fn assemble_as(&self, key: u64, module: &Optimized, kernels: &[&str]) -> Result<Assembled, AssemblyError> {
        let known = || self.known.lock().expect("no holder panics");
        if let Some(assembled) = known().get(&key) {
            return Ok(assembled.clone());
        }
        let is_approximate = |rule| self.optimizer.rule(rule).is_approximate();
        let result = self.baseline.check_kernels(module, kernels, |edit| !edit.rules().any(is_approximate));
        self.counter.fetch_add(1, Ordering::Relaxed);
        let (assembly, differences) = result?;
        let assembled = Assembled { assembly, differences };
        if kernels.is_empty() {
            known().insert(key, assembled.clone());
        }
        Ok(assembled)
    }

    pub fn finish(mut self, after: &Assembly) -> Result<(ModuleComparison, Vec<String>), AssemblyError> {
        let comparison = ModuleComparison::new(self.baseline.arch(), self.originals(), after)?;
        self.notes.extend(comparison.notes());
        Ok((comparison, self.notes))
    }
}

pub fn name_of<'a>(source: &'a [u8], function: &FunctionEdits) -> &'a str {
    str::from_utf8(&source[function.name.clone()]).expect("names are ASCII")
}

fn hash(functions: &[FunctionEdits]) -> u64 {
    let edits = functions.iter().flat_map(|function| &function.edits);
    let texts: Vec<_> = edits.map(|edit| (&edit.range, &edit.text)).collect();
    BuildHasherDefault::<DefaultHasher>::default().hash_one(texts)
}
