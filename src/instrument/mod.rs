//! `--instrument`: makes each kernel print its launches, for [`Recording`](crate::launch::Recording) to read.

mod arguments;
mod probe;

use std::collections::BTreeMap;

use memchr::memmem;

use crate::cuda::{AssemblyError, Baseline, KernelStats, Ptxas};
use crate::edit::{FunctionEdits, Optimized};
use crate::ir::Function;
use crate::isa::Version;
use crate::launch::Signature;
use crate::syntax::{FunctionOutline, Kind, Module, Span, tokenize};
use crate::{Error, ErrorKind, Optimizer};
use probe::{PREFIX, Probe, VPRINTF, insertion};

/// The first with `%dynamic_smem_size`.
const OLDEST_VERSION: Version = Version::new(4, 1);

/// Instruments the kernels that `optimizer` admits, and makes no other rewrite.
///
/// A kernel stays as it is, with a warning, if any of `all_ptxas` would round otherwise or allow only a smaller block.
pub fn instrument<'a>(
    source: &'a [u8],
    optimizer: &Optimizer,
    all_ptxas: Vec<Ptxas>,
) -> Result<(Optimized<'a>, Vec<String>), AssemblyError> {
    let (module, header) = optimizer.parse(source)?;
    let line_end = if memmem::find(source, b"\r\n").is_some() { "\r\n" } else { "\n" };
    let mut probes = BTreeMap::new();
    for (index, kernel) in module.functions.iter().enumerate() {
        let has_probe = memmem::find(kernel.body.text(source), PREFIX.as_bytes()).is_some();
        if kernel.is_kernel && !has_probe && optimizer.admits(kernel.name.text(source)) {
            let (function, signature) = (Function::parse(&module, kernel)?, Signature::of(&module, kernel));
            probes.insert(index, Probe::new(&function, &signature, index, line_end));
        }
    }
    let unedited = |one: &FunctionOutline| FunctionEdits {
        name: one.name.range(),
        body: one.body.range(),
        is_kernel: one.is_kernel,
        edits: Vec::new(),
    };
    let plain = Optimized { source, header, functions: module.functions.iter().map(unedited).collect() };
    if probes.is_empty() {
        return Ok((plain, Vec::new()));
    }
    let header_end = header_end(&module)?;
    let with_probes = |probes: &BTreeMap<usize, Probe>| {
        let mut edited = plain.clone();
        let declarations = probes.values().flat_map(|probe| &probe.declarations).map(String::as_str);
        let text = [VPRINTF].into_iter().chain(declarations).flat_map(|line| [line_end, line]).collect();
        edited.header.extend((!probes.is_empty()).then(|| insertion(header_end, text)));
        probes.iter().for_each(|(&index, probe)| edited.functions[index].edits = probe.edits.clone());
        edited
    };

    let name = |index: usize| String::from_utf8_lossy(module.functions[index].name.text(source));
    let all_ptxas: Vec<_> = all_ptxas.into_iter().map(Ptxas::with_line_tables).collect();
    let unprobed = with_probes(&probes);
    let baselines = all_ptxas.iter().map(|ptxas| Baseline::new(ptxas, &unprobed)).collect::<Result<Vec<_>, _>>()?;
    for (&index, probe) in &mut probes {
        let kernel = &module.functions[index];
        let caps = baselines.iter().filter_map(|baseline| baseline.assembly.get(&*name(index))).map(register_cap);
        if let Some(cap) = caps.min().filter(|_| !bounds_registers(kernel, source)) {
            probe.edits.insert(0, insertion(kernel.body.start as usize, format!(" .maxnreg {cap}{line_end}")));
        }
    }
    let (probed, mut warnings) = (with_probes(&probes), Vec::new());
    for baseline in &baselines {
        let (assembly, differences) = baseline.check(&probed, |_| false)?;
        probes.retain(|&index, _| {
            let name = name(index);
            let block = |stats| largest_block(stats).min(block_bound(&module.functions[index]));
            let shrinks = baseline.assembly.get(&*name).map(block) > assembly.get(&*name).map(block);
            let rounding = differences.iter().find(|one| one.function == name).map(|one| one.cause.to_string());
            let cause = rounding.or(shrinks.then(|| "its largest block would shrink".into()));
            warnings.extend(cause.as_ref().map(|cause| format!("`{name}` is not instrumented: {cause}")));
            cause.is_none()
        });
    }
    Ok((with_probes(&probes), warnings))
}

/// Where `.address_size 64` ends.
fn header_end(module: &Module) -> Result<usize, Error> {
    let (source, mut tokens) = (module.source, Vec::new());
    let rest = Span { start: module.version_span.end, end: module.functions[0].body.start };
    tokenize(source, rest, &mut tokens, |kind| kind == Kind::Integer)?;
    let is_wanted = |texts: [&[u8]; 2]| texts == [&b".address_size"[..], b"64"];
    let found = tokens.windows(2).find(|pair| is_wanted([0, 1].map(|index| pair[index].span.text(source))));
    let end = found.filter(|_| module.platform.version >= OLDEST_VERSION).map(|pair| pair[1].span.end as usize);
    end.ok_or_else(|| {
        Error::new(ErrorKind::Options, format!("--instrument needs PTX {OLDEST_VERSION} and `.address_size 64`"))
    })
}

/// A block has 64K registers, in four partitions that each give a warp a multiple of eight for each lane.
fn largest_block(stats: &KernelStats) -> u64 {
    (4 * 32 * (512 / stats.registers.max(1).next_multiple_of(8))).min(1024).into()
}

/// The most registers that allow as large a block.
fn register_cap(stats: &KernelStats) -> u64 {
    (65536 / largest_block(stats) / 8 * 8).min(255)
}

fn block_bound(kernel: &FunctionOutline) -> u64 {
    let required = kernel.required_threads.map(|sizes| sizes.into_iter().fold(1, u64::saturating_mul));
    required.or(kernel.max_threads).unwrap_or(u64::MAX)
}

/// Whether the kernel's own directives tell ptxas how many registers it may use.
fn bounds_registers(kernel: &FunctionOutline, source: &[u8]) -> bool {
    let directives = &source[kernel.name.end as usize..kernel.body.start as usize];
    [".maxnreg", ".maxntid", ".reqntid"].iter().any(|word| memmem::find(directives, word.as_bytes()).is_some())
}
