//! The one way in which a build's module is optimized. Nothing here stops a build: at worst it gets its own PTX back.

use std::cell::LazyCell;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use memchr::memmem;

use super::environment::KEY_OPTION;
use super::journal::{Journal, KernelCounts};
use super::ptxas::PtxasCommand;
use super::tuning;
use crate::cli::cleaned::Cleaned;
use crate::cli::log::Entry;
use crate::cli::options::{OptimizerArgs, Settings, SettingsError, Task};
use crate::cli::panics::contain_panic;
use crate::cli::ptxas::failure_in;
use crate::cli::status::Failure;
use crate::cuda::AssemblyError;
use crate::edit::Optimized;
use crate::instrument::instrument;
use crate::{Error, ErrorKind, Optimizer, Options, PARALLEL_BYTES};

pub struct BuildOptimizer {
    settings: Settings,
    optimizer: Optimizer,
    /// Whether a cache has been given a key that these settings do not have.
    is_stale: bool,
}

/// A module on its way from a compiler's front end to ptxas.
pub struct BuildModule<'a, 'b> {
    pub source: &'a [u8],
    /// What messages call it.
    pub path: &'b Path,
    /// The user's file that it comes from, if that is known.
    pub origin: Option<&'b Path>,
    /// Finds each run of ptxas that the build plans for it. That may take a process, so it is called only if needed.
    pub ptxas: &'b dyn Fn() -> io::Result<Vec<PtxasCommand>>,
}

/// Why a module goes on as the compiler wrote it.
enum SkipReason {
    DebugBuild,
    Failed(Failure),
}

/// What there is to say of a module that is not skipped.
#[derive(Default)]
struct Remarks {
    warnings: Vec<String>,
    /// For the log alone, since they are many in a large build and call for nothing.
    notes: Vec<String>,
}

impl BuildOptimizer {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self { optimizer: Optimizer::new(&settings.options)?, settings, is_stale: false })
    }

    /// For a step of a build whose caches were given `key`, if this is one.
    pub fn for_step(args: &OptimizerArgs, key: Option<&str>) -> Result<Self, Failure> {
        let optimizer = Self::new(args.settings()?)?;
        Ok(Self { is_stale: key.is_some_and(|key| !optimizer.fits(key)), ..optimizer })
    }

    /// Whether the output is what a cache expects under `key`.
    pub fn fits(&self, key: &str) -> bool {
        key.starts_with(&self.settings.fingerprint())
    }

    pub fn output_key(&self) -> String {
        self.settings.output_key()
    }

    pub fn cache_key(&self) -> String {
        self.settings.cache_key()
    }

    /// The cache key and then `args`, which these settings came from, for the steps of a build.
    pub fn step_words(&self, args: &OptimizerArgs) -> Result<Vec<String>, SettingsError> {
        Ok([vec![format!("{KEY_OPTION}{}", self.cache_key())], args.to_words()?].concat())
    }

    /// Optimizes, logs and counts a module. Gives nothing if the build should go on with the original.
    pub fn optimize<'a>(&self, module: &BuildModule<'a, '_>, journal: &Journal) -> Option<Cleaned<'a>> {
        let ptxas = LazyCell::new(module.ptxas);
        let mut remarks = Remarks::default();
        let result = self.rewrite(module, || &*ptxas, &mut remarks);
        for warning in &remarks.warnings {
            journal.warn(format_args!("{}: {warning}", module.origin.unwrap_or(module.path).display()));
        }
        if let Err(SkipReason::Failed(failure)) = &result {
            Self::warn_of_skip(failure, journal);
        }
        let result = result.ok();
        journal.count(result.as_ref().map_or_else(|| all_skipped(module.source), |it| self.count(&it.optimized)));
        if self.settings.log.is_some() {
            let ptxas: Vec<_> = ptxas.iter().flatten().map(PtxasCommand::to_string).collect();
            let entry = Entry {
                origin: module.origin,
                source: module.source,
                result: result.as_ref(),
                ptxas: &ptxas,
                notes: &remarks.notes,
            };
            if let Err(error) = self.settings.keep_in_log(&entry) {
                journal.warn(error);
            }
        }
        result.filter(Cleaned::is_changed)
    }

    /// As [`optimize`](Self::optimize), for a JIT compiler. `ptxas` is its command, or empty if the driver assembles.
    ///
    /// The text is empty if the module should stay as it is.
    pub fn optimize_for_jit(&self, name: &str, source: &[u8], ptxas: &[OsString], journal: &Journal) -> Vec<u8> {
        let ptxas =
            ptxas.split_first().map(|(program, args)| PtxasCommand::new(program.into(), args.into(), |_| false));
        if ptxas.as_ref().is_some_and(PtxasCommand::is_debug) {
            journal.count(all_skipped(source));
            return Vec::new();
        }
        let ptxas = || Ok(Vec::from_iter(ptxas.clone()));
        let module = self.optimize(&BuildModule { source, path: name.as_ref(), origin: None, ptxas: &ptxas }, journal);
        module.map(|module| module.optimized.to_vec()).unwrap_or_default()
    }

    /// Optimizes a module that belongs to no build, as the library does, and logs it. Only the log can fail with I/O.
    pub fn optimize_alone(&self, source: &[u8], journal: &Journal) -> Result<Result<Vec<u8>, Error>, SettingsError> {
        let mut remarks = Remarks::default();
        let optimized = match self.settings.task {
            Task::Optimize => self.optimizer.optimize(source),
            _ => {
                self.with_ptxas(source, None, &self.settings.options, &[], &mut remarks).map_err(|error| match error {
                    AssemblyError::Module(error) => error,
                    other => Error::new(ErrorKind::Options, other.to_string()),
                })
            }
        };
        remarks.warnings.iter().for_each(|warning| journal.warn(warning));
        let text = optimized.as_ref().map(Optimized::to_vec).map_err(Error::clone);
        let result = Cleaned::new(source, |_| optimized).ok();
        let entry = Entry { origin: None, source, result: result.as_ref(), ptxas: &[], notes: &remarks.notes };
        self.settings.keep_in_log(&entry)?;
        Ok(text)
    }

    /// Whether a module of this size is worked on in the current rayon pool.
    pub fn is_parallel(&self, module_bytes: usize) -> bool {
        module_bytes >= PARALLEL_BYTES || self.settings.task != Task::Optimize
    }

    pub fn warn_of_skip(Failure(cause): &Failure, journal: &Journal) {
        journal.warn(format_args!("{cause}; going on with the original PTX"));
    }

    fn rewrite<'a, 'p>(
        &self,
        &BuildModule { source, path, origin, .. }: &BuildModule<'a, '_>,
        ptxas: impl Fn() -> &'p io::Result<Vec<PtxasCommand>>,
        remarks: &mut Remarks,
    ) -> Result<Cleaned<'a>, SkipReason> {
        if is_debug_build(source) {
            return Err(SkipReason::DebugBuild);
        }
        if self.is_stale {
            return Err(SkipReason::Failed(Failure(
                "ptx-opt, the launch file or a rule file has changed since the start".into(),
            )));
        }
        // Flags that cannot be found out may hold anything.
        let may_override = || ptxas().as_ref().map_or(true, |all| all.iter().any(PtxasCommand::overrides_directives));
        let untrusting = (memmem::find(source, b".maxntid").is_some() && may_override())
            .then(|| Options { ignore_maxntid: true, ..self.settings.options.clone() });
        let by_rules = || match &untrusting {
            Some(options) => Optimizer::new(options)?.optimize(source),
            None => self.optimizer.optimize(source),
        };
        let mut optimize = |_| {
            if self.settings.task == Task::Optimize {
                return Ok(by_rules()?);
            }
            let options = untrusting.as_ref().unwrap_or(&self.settings.options);
            // Where the build's commands cannot be found out, nothing is assembled.
            let commands = ptxas().as_ref().map_err(|error| AssemblyError::Io(io::Error::other(error.to_string())));
            match commands.and_then(|commands| self.with_ptxas(source, origin, options, commands, remarks)) {
                Err(error) if self.settings.task != Task::Instrument => {
                    let optimized = by_rules()?;
                    remarks.warnings.push(format!("{error}; going on without tuning"));
                    Ok(optimized)
                }
                result => result,
            }
        };
        Cleaned::new(source, |source| contain_panic(|| optimize(source)))
            .map_err(|error| SkipReason::Failed(failure_in(path, error)))
    }

    /// Tunes or instruments for the build's `commands`, or for the ptxas of the options if there are none.
    fn with_ptxas<'a>(
        &self,
        source: &'a [u8],
        origin: Option<&Path>,
        options: &Options,
        commands: &[PtxasCommand],
        Remarks { warnings, notes }: &mut Remarks,
    ) -> Result<Optimized<'a>, AssemblyError> {
        let mut all_ptxas = commands.iter().map(PtxasCommand::to_ptxas).collect::<Result<Vec<_>, _>>()?;
        if all_ptxas.iter().any(|ptxas| ptxas.arch.is_some()) {
            all_ptxas.retain(|ptxas| ptxas.arch.is_some());
        }
        for ptxas in &mut all_ptxas {
            (ptxas.arch, ptxas.timeout) = (ptxas.arch.or(self.settings.ptxas.arch), self.settings.ptxas.timeout);
        }
        if all_ptxas.is_empty() {
            all_ptxas.push(self.settings.ptxas.find()?);
        }
        if let Task::Tune { budget, launches } = &self.settings.task {
            let fitting = tuning::fitting_launches(launches, source, origin, notes)?;
            let launches = (!launches.launches.is_empty()).then_some(&fitting[..]);
            return tuning::tune(source, launches, (options, *budget), &all_ptxas, notes);
        }
        let (module, skipped) = instrument(source, &self.optimizer, all_ptxas)?;
        warnings.extend(skipped);
        Ok(module)
    }

    fn count(&self, optimized: &Optimized) -> KernelCounts {
        let mut counts = KernelCounts::default();
        for kernel in optimized.functions.iter().filter(|function| function.is_kernel) {
            counts.seen += 1;
            counts.changed += usize::from(!kernel.edits.is_empty());
            counts.skipped += usize::from(!self.optimizer.admits(&optimized.source[kernel.name.clone()]));
        }
        counts
    }
}

/// The module may not parse, so its kernels are counted as text.
fn all_skipped(source: &[u8]) -> KernelCounts {
    let kernels = memmem::find_iter(source, b".entry ").count();
    KernelCounts { seen: kernels, changed: 0, skipped: kernels }
}

/// A debugger expects each variable in the register that the front end chose for it.
fn is_debug_build(source: &[u8]) -> bool {
    let target = memmem::find(source, b"\n.target").map_or(&[][..], |newline| &source[newline + 1..]);
    target.split(|byte| b"\n/".contains(byte)).next().is_some_and(|line| memmem::find(line, b"debug").is_some())
}
