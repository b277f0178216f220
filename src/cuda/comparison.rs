//! Two versions of a module side by side, and the sums over many modules.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Assembly, AssemblyError, CostChange, KernelStats, LaunchCost};
use crate::isa::Target;

/// Two versions of a function.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Comparison {
    pub before: KernelStats,
    pub after: KernelStats,
    pub verdict: CostChange,
}

/// Two versions of a module, assembled for `arch`.
#[derive(Clone, Debug)]
pub struct ModuleComparison {
    pub arch: Target,
    pub functions: BTreeMap<String, Comparison>,
    /// In the order of their file.
    pub launches: Vec<LaunchComparison>,
}

/// What the average warp of one launch executes in two versions of its kernel.
#[derive(Clone, Debug)]
pub struct LaunchComparison {
    /// Its place in its file.
    pub index: usize,
    pub name: String,
    pub kernel: String,
    /// Before and after. `None` unless the interpreter reached the end of both.
    pub executed: Option<[f64; 2]>,
}

impl Comparison {
    fn new(before: &KernelStats, after: &KernelStats) -> Self {
        Self {
            before: before.on_the_basis_of(after),
            after: after.on_the_basis_of(before),
            verdict: after.versus(before),
        }
    }
}

impl ModuleComparison {
    /// Compares the functions that both versions have. Every kernel must remain; a helper may have become unused.
    pub fn new(arch: Target, before: &Assembly, after: &Assembly) -> Result<Self, AssemblyError> {
        let pair = |(name, before): (&String, &KernelStats)| match after.get(name) {
            Some(after) => Some(Ok((name.clone(), Comparison::new(before, after)))),
            None => before.is_kernel.then(|| Err(AssemblyError::MissingKernel(name.clone()))),
        };
        let launch = |LaunchCost { index, name, kernel, executed, .. }: &LaunchCost| {
            let later = after.launches.iter().find(|other| other.index == *index).and_then(|other| other.executed);
            let executed = executed.zip(later).map(Into::into);
            LaunchComparison { index: *index, name: name.clone(), kernel: kernel.clone(), executed }
        };
        let mut launches: Vec<_> = before.launches.iter().map(launch).collect();
        launches.sort_by_key(|launch| launch.index);
        Ok(Self { arch, functions: before.iter().filter_map(pair).collect::<Result<_, _>>()?, launches })
    }

    /// A note for each launch that gave no count.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.launches.iter().filter(|launch| launch.executed.is_none()).map(|LaunchComparison { name, kernel, .. }| {
            format!("the launch `{name}` traps or runs too long in the interpreter, so the cost of `{kernel}` is a guess")
        })
    }
}

/// The figures that can be added up over functions.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sums {
    pub executed: f64,
    pub instructions: u64,
    pub in_loops: u64,
    pub slow: u64,
    pub cold: u64,
    pub registers: u64,
    pub spills: u64,
    pub warps: u64,
}

impl Sums {
    pub fn add(&mut self, stats: &KernelStats) {
        self.executed = ((self.executed + stats.executed) * 100.0).round() / 100.0;
        self.instructions += u64::from(stats.instructions);
        self.in_loops += u64::from(stats.in_loops);
        self.slow += u64::from(stats.slow);
        self.cold += u64::from(stats.cold);
        self.registers += u64::from(stats.registers);
        self.spills += u64::from(stats.spills);
        self.warps += u64::from(stats.warps);
    }
}

/// The comparisons of any number of modules, taken together.
#[derive(Clone, Debug, Serialize)]
pub struct Totals {
    pub functions: usize,
    pub better: usize,
    pub worse: usize,
    /// Executed instructions after over before: the geometric mean over each module's functions, then over modules.
    pub ratio: f64,
    /// The same for all instructions.
    pub static_ratio: f64,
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
            static_ratio: 1.0,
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
        for Comparison { before, after, verdict } in module.functions.values() {
            self.before.add(before);
            self.after.add(after);
            self.better += usize::from(*verdict == CostChange::Better);
            self.worse += usize::from(*verdict == CostChange::Worse);
        }
        self.functions += module.functions.len();
        let modules = f64::from(self.modules);
        let extended = |mean: f64, count: fn(&KernelStats) -> f64| {
            let logarithms = module.functions.values().map(|it| (count(&it.after) / count(&it.before)).ln());
            ((mean.ln() * modules + logarithms.sum::<f64>() / module.functions.len() as f64) / (modules + 1.0)).exp()
        };
        self.ratio = extended(self.ratio, |stats| stats.executed.max(1.0));
        self.static_ratio = extended(self.static_ratio, |stats| stats.instructions.into());
        self.modules += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(lengths: &[(u32, u32)]) -> ModuleComparison {
        let assembly = |length: fn(&(u32, u32)) -> u32| -> Assembly {
            let stats = lengths.iter().map(|pair| KernelStats {
                guessed: length(pair).into(),
                instructions: 2 * length(pair),
                ..KernelStats::default()
            });
            ('a'..).map(String::from).zip(stats).collect()
        };
        ModuleComparison::new("sm_90".parse().unwrap(), &assembly(|pair| pair.0), &assembly(|pair| pair.1)).unwrap()
    }

    #[test]
    fn each_module_weighs_the_same_in_the_ratio() {
        let mut totals = Totals::default();
        [module(&[(160, 10)]), module(&[]), module(&[(10, 20), (20, 10), (5, 5)])]
            .iter()
            .for_each(|one| totals.add(one));
        assert_eq!((totals.functions, totals.better, totals.worse, totals.after.instructions), (4, 2, 1, 90));
        assert!((totals.ratio - 0.25).abs() < 1e-12 && (totals.static_ratio - 0.25).abs() < 1e-12);
    }
}
