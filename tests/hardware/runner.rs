//! Runs cases through the driver, and reports on them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fmt, fs, iter};

use ptx_opt::cuda::driver::{DriverError, Gpu, GpuInfo, LaunchConfig, LoadedModule};
use ptx_opt::semantics::mask;
use rayon::prelude::*;
use serde::Serialize;

use crate::case::{Case, Column, Scale, Trial, Verdict};
use crate::module::{self, CELL, KERNEL, Module};
use crate::ptx::width_of;

/// A suite reports what it has by then, so that a slow host loses no result.
const TIME_LIMIT: Duration = Duration::from_secs(200);

/// The maps go from a case's name to what there is to say of it.
#[derive(Serialize)]
pub struct Report {
    gpu: GpuInfo,
    pub seconds: u64,
    pub agreed: usize,
    /// The cases with instructions that this GPU lacks.
    pub unavailable: usize,
    pub differences: BTreeMap<String, String>,
    pub errors: BTreeMap<String, String>,
    pub observations: BTreeMap<String, String>,
    pub not_run: BTreeMap<String, String>,
}

impl Report {
    pub fn new(gpu: &Gpu) -> Self {
        let (differences, errors, observations, not_run) = Default::default();
        let gpu = gpu.info.clone();
        Self { gpu, seconds: 0, agreed: 0, unavailable: 0, differences, errors, observations, not_run }
    }

    pub fn has_passed(&self) -> bool {
        self.agreed > 0 && self.differences.is_empty() && self.errors.is_empty()
    }

    pub fn add(&mut self, name: &str, verdict: Verdict) {
        let (list, text) = match verdict {
            Verdict::Agrees => return self.agreed += 1,
            Verdict::Differs(text) => (&mut self.differences, text),
            Verdict::Observed(text) => (&mut self.observations, text),
            Verdict::NotRun(text) => (&mut self.not_run, text),
        };
        list.insert(name.into(), text);
    }

    fn add_errors(&mut self, module: &Module, cause: impl fmt::Display) {
        self.errors.extend(module.cases.iter().map(|case| (case.name.clone(), cause.to_string())));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 20;
        let Self { gpu, agreed, unavailable, .. } = self;
        write!(out, "on {}, {agreed} cases agree and {unavailable} need another GPU", gpu.name)?;
        let lists = [&self.differences, &self.errors, &self.observations, &self.not_run];
        for (title, list) in iter::zip(["differences", "errors", "observations", "not run"], lists) {
            write!(out, "\n{title}: {}", list.len())?;
            list.iter().take(LISTED).try_for_each(|(name, text)| write!(out, "\n  {name}: {text}"))?;
        }
        Ok(())
    }
}

pub struct Runner<'g> {
    pub gpu: &'g Gpu,
    pub scale: Scale,
    /// A folder of cubins, which stand for the modules that the driver may be too old to compile.
    pub cubins: Option<PathBuf>,
}

impl Runner<'_> {
    pub fn run(&self, cases: &[&Case]) -> Report {
        let start = Instant::now();
        let modules = Module::all(cases.iter().copied(), module::target_of(self.gpu.info.sm), self.scale.rows);
        let unavailable = cases.len() - modules.iter().map(|module| module.cases.len()).sum::<usize>();
        let mut report = Report { unavailable, ..Report::new(self.gpu) };
        for module in &modules {
            if start.elapsed() < TIME_LIMIT {
                self.run_module(module, &mut report);
            } else {
                report.add_errors(module, "the time ran out");
            }
        }
        Report { seconds: start.elapsed().as_secs(), ..report }
    }

    fn run_module(&self, module: &Module, report: &mut Report) {
        match self.load(module).and_then(|loaded| self.judge(module, &loaded)) {
            Ok(verdicts) => {
                iter::zip(&module.cases, verdicts).for_each(|(case, verdict)| report.add(&case.name, verdict))
            }
            Err(DriverError::NewerPtx) => {
                let cause = format!("the driver lacks PTX {}", module.platform.version);
                module.cases.iter().for_each(|case| report.add(&case.name, Verdict::NotRun(cause.clone())));
            }
            // What the compiler refuses should cost only its own case.
            Err(DriverError::Compiler { .. }) if module.cases.len() > 1 => {
                for &case in &module.cases {
                    self.run_module(&Module::new(vec![case], module.platform, self.scale.rows), report);
                }
            }
            Err(error) => report.add_errors(module, error),
        }
    }

    fn load(&self, module: &Module) -> Result<LoadedModule<'_>, DriverError> {
        let cubin = self.cubins.as_ref().and_then(|folder| fs::read(module.cubin_path(folder)).ok());
        self.gpu.load(cubin.as_deref().unwrap_or(module.text.as_bytes()))
    }

    fn judge(&self, module: &Module, loaded: &LoadedModule) -> Result<Vec<Verdict>, DriverError> {
        let scale = self.scale;
        let trials: Vec<Trial> = module.cases.par_iter().map(|case| (case.prepare)(scale)).collect();
        let mut columns = self.launch(module, loaded, &trials)?.into_iter();
        let outputs = module.cases.iter().map(|case| {
            let cut = |(name, column): (&String, Column)| {
                let mask = mask(width_of(name).expect("a register"));
                column.into_iter().map(|cell| cell & mask).collect()
            };
            case.outputs.iter().zip(&mut columns).map(cut).collect::<Vec<Column>>()
        });
        let runs: Vec<_> = iter::zip(trials, outputs).collect();
        Ok(runs.into_par_iter().map(|(trial, outputs)| (trial.judge)(&trial.inputs, &outputs)).collect())
    }

    /// The output columns of all cases.
    fn launch(&self, module: &Module, loaded: &LoadedModule, trials: &[Trial]) -> Result<Vec<Column>, DriverError> {
        let (rows, threads) = (self.scale.rows, module.cases[0].threads_per_block);
        for (case, trial) in iter::zip(&module.cases, trials) {
            assert!(trial.inputs.iter().map(Vec::len).eq(case.inputs.iter().map(|_| rows)), "{}", case.name);
        }
        let cells = trials.iter().flat_map(|trial| &trial.inputs).flatten();
        // One more cell, since a module of constants alone has no input.
        let bytes: Vec<u8> = cells.chain([&0]).flat_map(|cell| cell.to_le_bytes()).collect();
        let columns: usize = module.cases.iter().map(|case| case.outputs.len()).sum();
        let (inputs, outputs) = (self.gpu.allocate(bytes.len())?, self.gpu.allocate(columns * rows * CELL)?);
        inputs.upload(&bytes)?;
        // Random bytes keep two outputs that were never stored from passing as equal.
        let mut unwritten = vec![0; outputs.size()];
        fastrand::Rng::with_seed(1).fill(&mut unwritten);
        outputs.upload(&unwritten)?;
        let config = LaunchConfig { grid: [rows as u32 / threads, 1, 1], block: [threads, 1, 1], shared: 0 };
        let parameters = [&inputs, &outputs].map(|memory| memory.address().to_le_bytes().to_vec());
        // SAFETY: the kernel takes these two pointers.
        unsafe { loaded.kernel(KERNEL, config)?.launch(&parameters) }?;
        self.gpu.synchronize()?;
        let column = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        Ok(outputs.download()?.chunks(rows * CELL).map(column).collect())
    }
}
