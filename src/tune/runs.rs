//! One module's ptxas runs: what they cost, what they showed, and which went wrong.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::Tuner;
use crate::cuda::{Assembler, Assembly, Failure, KernelStats, ModuleComparison};
use crate::edit::{FunctionEdits, Optimized};

/// Costs are estimated and never timed, so that the output does not depend on the machine's load. This is the cost
/// of assembling the whole module once.
pub const WHOLE: f64 = 1.0;
/// Starting ptxas and parsing the module, which a run pays for however few kernels it assembles.
pub const OVERHEAD: f64 = 0.2;

pub struct Runs<'t> {
    tuner: &'t Tuner,
    assembler: Assembler<'t>,
    original: Assembly,
    /// Whole modules by the hash of their text, so that a winner need not be assembled again for the final check.
    known: Mutex<FxHashMap<u64, Assembly>>,
    /// What is left of the budget.
    pub budget: f64,
    pub notes: Vec<String>,
}

impl<'t> Runs<'t> {
    /// Assembles the original, which is `module` with only its header edited.
    pub fn start(tuner: &'t Tuner, module: &Optimized) -> Result<Self, Failure> {
        let text = Optimized { source: module.source, header: module.header.clone(), functions: Vec::new() }.to_vec();
        let (original, assembler) = tuner.ptxas.assemble(&text)?;
        tuner.runs.fetch_add(1, Ordering::Relaxed);
        let known = Mutex::new(FxHashMap::from_iter([(hash(&text), original.clone())]));
        Ok(Self { tuner, assembler, original, known, budget: f64::from(tuner.budget) - WHOLE, notes: Vec::new() })
    }

    pub fn originals(&self) -> &Assembly {
        &self.original
    }

    /// A function's figures at the start, if it has code of its own.
    pub fn original(&self, source: &[u8], function: &FunctionEdits) -> Option<KernelStats> {
        self.original.get(name_of(source, function)).copied()
    }

    /// Whether assembling all of `text` would be free.
    pub fn knows(&self, text: &[u8]) -> bool {
        self.known.lock().expect("no holder panics").contains_key(&hash(text))
    }

    /// Assembles the named kernels, or everything if none is named. The caller pays.
    pub fn assemble(&self, text: &[u8], kernels: &[&str]) -> Result<Assembly, Failure> {
        let (key, known) = (hash(text), || self.known.lock().expect("no holder panics"));
        if let Some(assembly) = known().get(&key) {
            return Ok(assembly.clone());
        }
        let result = self.assembler.assemble_kernels(text, kernels);
        self.tuner.runs.fetch_add(1, Ordering::Relaxed);
        if let (Ok(assembly), []) = (&result, kernels) {
            known().insert(key, assembly.clone());
        }
        result
    }

    pub fn finish(self, after: &Assembly) -> Result<(ModuleComparison, Vec<String>), Failure> {
        Ok((ModuleComparison::new(self.assembler.arch(), &self.original, after)?, self.notes))
    }
}

pub fn name_of<'a>(source: &'a [u8], function: &FunctionEdits) -> &'a str {
    str::from_utf8(&source[function.name.clone()]).expect("names are ASCII")
}

fn hash(text: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}
