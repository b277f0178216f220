//! The library's front door: options in, verified edits out.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::analysis::Contraction;
use crate::edit::{Edit, FunctionEdits, Optimized, RuleId};
use crate::ir::{Function, check_availability, emit};
use crate::isa::{Effect, Platform, Target, Version};
use crate::kernel_filter::KernelFilter;
use crate::passes::ROOT_PASSES;
use crate::peephole::Catalog;
use crate::pipeline::Pipeline;
use crate::rules::{LoadedRules, Rule, RuleFile};
use crate::syntax::{Module, Span, input_error};
use crate::{Error, ErrorKind, fingerprint};

/// A smaller module is optimized on the calling thread, since starting others costs more than they save.
pub const PARALLEL_BYTES: usize = 128 << 10;

/// What an [`Optimizer`] does. The default runs every exact rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The groups and `group/rule` names to run, or `all`. None means all.
    pub select: Vec<String>,
    /// Those to leave out of the selection.
    pub ignore: Vec<String>,
    /// Raises `.target`, and `.version` as far as that needs.
    pub target: Option<Target>,
    /// Also runs the rules that may change a result.
    pub allow_approx: bool,
    /// Also runs the rules that often lose, for a caller that checks what ptxas makes of them.
    pub speculative: bool,
    pub rule_files: Vec<RuleFile>,
    /// Regular expressions. If there are any, a function is optimized only if one matches within its mangled or
    /// demangled name.
    pub kernels: Vec<String>,
    /// Those for the functions to leave as they are.
    pub skip_kernels: Vec<String>,
    /// Assumes nothing from `.maxntid`, which ptxas and the driver can be told to override.
    pub ignore_maxntid: bool,
    /// Makes only this many rewrites in each module, the first in the order of its functions. It serves to bisect.
    pub limit: Option<u64>,
}

impl Options {
    /// A key for a cache of the output: ptx-opt's version, and a hash of its sources, these options and their rule files.
    pub fn fingerprint(&self) -> String {
        fingerprint::of(self)
    }
}

/// Optimizes modules. Make one and keep it: it prepares each rule once, when that is first needed.
pub struct Optimizer {
    pub(crate) pipeline: Pipeline,
    pub(crate) limit: Option<u64>,
    target: Option<Target>,
    filter: KernelFilter,
    ignores_maxntid: bool,
}

impl Optimizer {
    /// Fails if a rule file is malformed or holds a false rule, if a selected name does not exist, or if a
    /// regular expression is malformed. Of many rules, one that is rarely false may be refused only where it matches.
    pub fn new(options: &Options) -> Result<Self, Error> {
        let loaded = LoadedRules::load(&options.rule_files)?;
        let rules = &loaded.rules;
        if let Some(name) =
            options.select.iter().chain(&options.ignore).find(|name| !rules.iter().any(|rule| rule.is_named_by(name)))
        {
            return Err(Error::new(
                ErrorKind::Options,
                format!("no rule or group is named `{name}`; `ptx-opt rules` lists them"),
            ));
        }
        let is_enabled = |rule: &Rule| {
            (options.select.is_empty() || options.select.iter().any(|name| rule.is_named_by(name)))
                && !options.ignore.iter().any(|name| rule.is_named_by(name))
                && (options.allow_approx || !rule.is_approximate())
                && (options.speculative || !rule.is_speculative())
        };
        let enabled = rules.iter().map(is_enabled).collect();
        Ok(Self {
            pipeline: Pipeline::new(Catalog::new(loaded, ROOT_PASSES, enabled)),
            limit: options.limit,
            target: options.target,
            filter: KernelFilter::new(&options.kernels, &options.skip_kernels)?,
            ignores_maxntid: options.ignore_maxntid,
        })
    }

    /// The same optimizer with some more rules turned off. It is cheap to make.
    #[cfg(feature = "cli")]
    pub(crate) fn without(&self, off: impl IntoIterator<Item = RuleId>) -> Self {
        Self { pipeline: Pipeline::new(self.pipeline.catalog.without(off)), filter: self.filter.clone(), ..*self }
    }

    /// Every rule, enabled or not, in the order of their [`RuleId`]s.
    pub fn rules(&self) -> &[Rule] {
        self.pipeline.catalog.rules()
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        self.pipeline.catalog.rule(id)
    }

    pub fn is_enabled(&self, id: RuleId) -> bool {
        self.pipeline.catalog.is_enabled(id)
    }

    /// Whether [`Options::kernels`] and [`Options::skip_kernels`] let the function of this name be optimized.
    pub(crate) fn admits(&self, name: &[u8]) -> bool {
        self.filter.admits(name)
    }

    /// Finds the edits that optimize a module. The functions of a large one run on the current rayon pool.
    pub fn optimize<'a>(&self, source: &'a [u8]) -> Result<Optimized<'a>, Error> {
        let (module, header) = self.parse(source)?;
        let mut functions: Vec<_> = match self.limit {
            None => for_each_function(&module, |index| self.optimize_function(&module, index))?,
            Some(mut left) => (0..module.functions.len())
                .map(|index| self.optimize_within_limit(&module, index, &mut left))
                .collect::<Result<_, _>>()?,
        };
        if module.may_round && functions.iter().any(|function| !function.is_kernel && !function.edits.is_empty()) {
            Contraction::pinned_callees(&module).for_each(|index| functions[index].edits.clear());
        }
        Ok(Optimized { source, header, functions })
    }

    /// Parses a module and raises its platform. The edits do the same to its text.
    pub(crate) fn parse<'a>(&self, source: &'a [u8]) -> Result<(Module<'a>, Vec<Edit>), Error> {
        let mut module = outline(source)?;
        if module.functions.iter().any(|function| !function.is_kernel) {
            module.may_round = Contraction::may_matter_in(source);
        }
        if self.ignores_maxntid {
            module.functions.iter_mut().for_each(|function| function.max_threads = None);
        }
        let Some(target) = self.target.filter(|&target| target != module.platform.target) else {
            return Ok((module, Vec::new()));
        };
        let refusal = |cause| Error::new(ErrorKind::Options, cause).at(source, module.targets[0].1.start as usize);
        module.targets.iter().try_for_each(|(old, _)| old.check_raise_to(target)).map_err(refusal)?;
        let edit = |span: Span, text| Edit {
            range: span.range(),
            text,
            fired: Default::default(),
            supports: None,
            origins: Vec::new(),
        };
        let version = target.min_version().filter(|&version| version > module.platform.version);
        if let Some(new) = version.filter(|_| module.platform.version < Version::OLDEST_RAISED) {
            let old = module.platform.version;
            return Err(refusal(format!("{target} needs PTX {new}, which lacks or changes parts of PTX {old}")));
        }
        let mut header = Vec::from_iter(version.map(|version| edit(module.version_span, version.to_string())));
        header.extend(module.targets.iter().map(|&(_, span)| edit(span, target.to_string())));
        module.platform.target = target;
        module.platform.version = version.unwrap_or(module.platform.version);
        Ok((module, header))
    }

    pub(crate) fn optimize_function(&self, module: &Module, index: usize) -> Result<FunctionEdits, Error> {
        self.optimize_within_limit(module, index, &mut self.limit.unwrap_or(u64::MAX))
    }

    fn optimize_within_limit(
        &self,
        module: &Module,
        index: usize,
        rewrites_left: &mut u64,
    ) -> Result<FunctionEdits, Error> {
        let outline = &module.functions[index];
        let function = Function::parse(module, outline)?;
        if self.target.is_some() {
            refuse_retired(&function, ErrorKind::Options)?;
        }
        let mut edits = Vec::new();
        if self.admits(outline.name.text(module.source))
            && let Some((function, history)) = self.pipeline.run(function, rewrites_left, |_| {})?
        {
            edits = emit(module, function, history)?;
        }
        Ok(FunctionEdits {
            name: outline.name.range(),
            body: outline.body.range(),
            is_kernel: outline.is_kernel,
            edits,
        })
    }
}

/// Refuses an instruction that only an older `.version` or `.target` has.
fn refuse_retired(function: &Function, kind: ErrorKind) -> Result<(), Error> {
    let Platform { version, target } = function.platform;
    function.instructions().try_for_each(|(_, instruction)| {
        let Some(cause) = instruction.form.retirement(function.platform) else { return Ok(()) };
        let error = Error::new(kind, format!("{cause}, so a module for PTX {version} and {target} cannot have it"));
        Err(error.at(function.source, instruction.span.start as usize))
    })
}

/// Checks a module's syntax, names and operand types, and that its `.version` and `.target` have its instructions.
pub fn validate(source: &[u8]) -> Result<(), Error> {
    unchecked_instructions(source).map(drop)
}

/// As [`validate`], and gives the statements that it could not check, since the grammar lacks their forms.
pub fn unchecked_instructions(source: &[u8]) -> Result<Vec<Span>, Error> {
    let module = outline(source)?;
    let mut names = FxHashSet::default();
    if let Some(second) = module.functions.iter().find(|function| !names.insert(function.name.text(source))) {
        return Err(input_error(source, second.name.start, format!("{} is defined twice", second.name.quote(source))));
    }
    let check = |index: usize| {
        let function = Function::parse(&module, &module.functions[index])?;
        check_availability(&function)?;
        refuse_retired(&function, ErrorKind::Input)?;
        let unknown = function.instructions().filter(|(_, instruction)| instruction.form.effect == Effect::Unknown);
        Ok(unknown.map(|(_, instruction)| instruction.span).collect::<Vec<_>>())
    };
    Ok(for_each_function(&module, check)?.concat())
}

fn outline(source: &[u8]) -> Result<Module<'_>, Error> {
    let most = source.len() / PARALLEL_BYTES;
    // Asking for the number of threads starts them, so a small module does not ask.
    Module::parse_in_chunks(source, if most > 1 { most.min(rayon::current_num_threads()) } else { 1 })
}

/// Of several errors, the first in the text is returned, however the threads run.
fn for_each_function<T: Send>(
    module: &Module,
    work: impl Fn(usize) -> Result<T, Error> + Sync + Send,
) -> Result<Vec<T>, Error> {
    let indices = 0..module.functions.len();
    if module.source.len() < PARALLEL_BYTES || indices.len() < 2 {
        return indices.map(work).collect();
    }
    // An error costs a pass over the text to find its line, so functions after a known one are not started.
    let first_failure = std::sync::atomic::AtomicUsize::new(usize::MAX);
    let order = std::sync::atomic::Ordering::Relaxed;
    let attempt = |index| {
        (index < first_failure.load(order))
            .then(|| work(index).inspect_err(|_| _ = first_failure.fetch_min(index, order)))
    };
    indices.into_par_iter().with_max_len(4).map(attempt).collect::<Vec<_>>().into_iter().flatten().collect()
}
