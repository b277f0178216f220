//! Two versions of a module side by side, and the sums over many modules.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Assembly, Failure, KernelStats, Verdict};
use crate::isa::Target;

/// Two versions of a function.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Comparison {
    pub before: KernelStats,
    pub after: KernelStats,
    pub verdict: Verdict,
}

/// Two versions of a module, assembled for `arch`.
#[derive(Clone, Debug)]
pub struct ModuleComparison {
    pub arch: Target,
    pub functions: BTreeMap<String, Comparison>,
}

impl ModuleComparison {
    /// Compares the functions that both versions have. Every kernel must remain; a helper may have become unused.
    pub fn new(arch: Target, before: &Assembly, after: &Assembly) -> Result<Self, Failure> {
        let pair = |(name, &before): (&String, &KernelStats)| match after.get(name) {
            Some(&after) => Some(Ok((name.clone(), Comparison { before, after, verdict: after.versus(&before) }))),
            None => before.is_kernel.then(|| Err(Failure::MissingKernel(name.clone()))),
        };
        Ok(Self { arch, functions: before.iter().filter_map(pair).collect::<Result<_, _>>()? })
    }
}

/// The figures that can be added up over functions.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sums {
    pub instructions: u64,
    pub in_loops: u64,
    pub slow: u64,
    pub cold: u64,
    pub registers: u64,
    pub spills: u64,
    pub warps: u64,
}

impl Sums {
    pub fn add(&mut self, figures: &KernelStats) {
        self.instructions += u64::from(figures.instructions);
        self.in_loops += u64::from(figures.in_loops);
        self.slow += u64::from(figures.slow);
        self.cold += u64::from(figures.cold);
        self.registers += u64::from(figures.registers);
        self.spills += u64::from(figures.spills);
        self.warps += u64::from(figures.warps);
    }
}

/// The comparisons of any number of modules, taken together.
#[derive(Clone, Debug, Serialize)]
pub struct Totals {
    pub functions: usize,
    pub better: usize,
    pub worse: usize,
    /// Instructions after over before: the geometric mean over each module's functions, then over modules.
    pub ratio: f64,
    pub before: Sums,
    pub after: Sums,
    #[serde(skip)]
    modules: u32,
}

impl Default for Totals {
    fn default() -> Self {
        Self {
            functions: 0,
            better: 0,
            worse: 0,
            ratio: 1.0,
            before: Sums::default(),
            after: Sums::default(),
            modules: 0,
        }
    }
}

impl Totals {
    pub fn add(&mut self, module: &ModuleComparison) {
        if module.functions.is_empty() {
            return;
        }
        let mut logarithm = 0.0;
        for Comparison { before, after, verdict } in module.functions.values() {
            self.before.add(before);
            self.after.add(after);
            self.better += usize::from(*verdict == Verdict::Better);
            self.worse += usize::from(*verdict == Verdict::Worse);
            logarithm += (f64::from(after.instructions) / f64::from(before.instructions)).ln();
        }
        self.functions += module.functions.len();
        let sum = self.ratio.ln() * f64::from(self.modules) + logarithm / module.functions.len() as f64;
        self.modules += 1;
        self.ratio = (sum / f64::from(self.modules)).exp();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(lengths: &[(u32, u32)]) -> ModuleComparison {
        let assembly = |length: fn(&(u32, u32)) -> u32| -> Assembly {
            let figures =
                lengths.iter().map(|pair| KernelStats { instructions: length(pair), ..KernelStats::default() });
            ('a'..).map(String::from).zip(figures).collect()
        };
        ModuleComparison::new("sm_90".parse().unwrap(), &assembly(|pair| pair.0), &assembly(|pair| pair.1)).unwrap()
    }

    #[test]
    fn each_module_weighs_the_same_in_the_ratio() {
        let mut totals = Totals::default();
        [module(&[(160, 10)]), module(&[]), module(&[(10, 20), (20, 10), (5, 5)])]
            .iter()
            .for_each(|one| totals.add(one));
        assert_eq!((totals.functions, totals.better, totals.worse, totals.after.instructions), (4, 2, 1, 45));
        assert!((totals.ratio - 0.25).abs() < 1e-12);
    }
}
