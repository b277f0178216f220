//! One module's ptxas runs: what they cost, what they showed, and which went wrong.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use crate::Optimizer;
use crate::cuda::rounding::{Cause, Choices, Difference, Listing, Origins, differences};
use crate::cuda::{Assembler, Assembly, AssemblyError, KernelStats, ModuleComparison, Ptxas};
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
    launches: &'t [KernelLaunch<'t>],
    assembler: Assembler<'t>,
    original: Assembly,
    original_choices: Choices,
    /// Whole modules by the hash of their text, so that a winner need not be assembled again for the final check.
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
        let text = Optimized { source: module.source, header: module.header.clone(), functions: Vec::new() }.to_vec();
        let listing = Listing::new(&text)?;
        let (mut original, assembler) = ptxas.assemble(listing.text())?;
        counter.fetch_add(1, Ordering::Relaxed);
        original.estimate_costs(listing.text(), launches)?;
        let assembled = Assembled { assembly: original.clone(), differences: Vec::new() };
        Ok(Self {
            optimizer,
            counter,
            launches,
            assembler,
            original_choices: Choices::read(listing, &original),
            original,
            known: Mutex::new(FxHashMap::from_iter([(hash(&text), assembled)])),
            budget: f64::from(budget) - WHOLE,
            notes: Vec::new(),
        })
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

    /// Assembles the named kernels, or everything if none is named, and checks their rounding. The caller pays.
    pub fn assemble(&self, module: &Optimized, kernels: &[&str]) -> Result<Assembled, AssemblyError> {
        let text = module.to_vec();
        let (key, known) = (hash(&text), || self.known.lock().expect("no holder panics"));
        if let Some(assembled) = known().get(&key) {
            return Ok(assembled.clone());
        }
        let listing = Listing::new(&text)?;
        let result = self.assembler.assemble_kernels(listing.text(), kernels);
        self.counter.fetch_add(1, Ordering::Relaxed);
        let mut assembly = result?;
        assembly.estimate_costs(listing.text(), self.launches)?;
        let is_approximate = |rule| self.optimizer.rule(rule).is_approximate();
        let origins = Origins::of(module, |edit| !edit.rules().any(is_approximate));
        let choices = Choices::read(listing, &assembly);
        let differences = differences(&self.original_choices, &choices, |offset| origins.get(offset));
        let assembled = Assembled { assembly, differences };
        if kernels.is_empty() {
            known().insert(key, assembled.clone());
        }
        Ok(assembled)
    }

    pub fn finish(mut self, after: &Assembly) -> Result<(ModuleComparison, Vec<String>), AssemblyError> {
        let comparison = ModuleComparison::new(self.assembler.arch(), &self.original, after)?;
        self.notes.extend(comparison.notes());
        Ok((comparison, self.notes))
    }
}

pub fn name_of<'a>(source: &'a [u8], function: &FunctionEdits) -> &'a str {
    str::from_utf8(&source[function.name.clone()]).expect("names are ASCII")
}

fn hash(text: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}
