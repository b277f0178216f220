//! Times each stage of the library on the corpus: `cargo bench --bench stages`.
//!
//! Every module is small enough to stay on one thread.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ptx_opt::ir::{Cfg, DefUse, Function};
use ptx_opt::syntax::{Module, Span, tokenize};
use ptx_opt::{Optimizer, Options, PARALLEL_BYTES, validate};
use walkdir::WalkDir;

fn corpus() -> Vec<Vec<u8>> {
    let entries = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/ptx")).sort_by_file_name();
    let files = entries.into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| fs::read(file.path()).unwrap()).filter(|source| source.len() < PARALLEL_BYTES).collect()
}

fn functions<'a>(module: &'a Module) -> impl Iterator<Item = Function<'a>> {
    module.functions.iter().map(|outline| Function::parse(module, outline).unwrap())
}

fn def_use(function: &Function) -> DefUse {
    DefUse::new(function, &Cfg::new(function))
}

/// Runs `stage` on each input, and drops each result at once, as the optimizer does.
fn each<'a, I, O>(inputs: &'a [I], mut stage: impl FnMut(&'a I) -> O) {
    inputs.iter().for_each(|input| drop(black_box(stage(input))));
}

fn stages(criterion: &mut Criterion) {
    let sources = corpus();
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    let modules: Vec<_> = sources.iter().map(|source| Module::parse(source).unwrap()).collect();
    let parsed: Vec<_> = modules.iter().flat_map(functions).collect();
    let optimized: Vec<_> = sources.iter().map(|source| optimizer.optimize(source).unwrap()).collect();

    let mut group = criterion.benchmark_group("corpus");
    group.throughput(Throughput::BytesDecimal(sources.iter().map(|source| source.len() as u64).sum()));
    let mut bench = |name: &str, stage: &dyn Fn()| _ = group.bench_function(name, |bencher| bencher.iter(stage));
    let lex = |source: &Vec<u8>| {
        let mut tokens = Vec::with_capacity(source.len() / 4);
        tokenize(source, Span::new(0..source.len()), &mut tokens, |_| false).unwrap();
        tokens
    };
    bench("lex", &|| each(&sources, lex));
    bench("lex and parse", &|| {
        each(&sources, |source| functions(&Module::parse(source).unwrap()).map(black_box).count())
    });
    bench("validate", &|| each(&sources, |source| validate(source).unwrap()));
    bench("def-use", &|| each(&parsed, def_use));
    bench("parse, rewrite and recheck", &|| each(&sources, |source| optimizer.optimize(source).unwrap()));
    bench("emit", &|| each(&optimized, |module| module.to_vec()));
}

fn start_up(criterion: &mut Criterion) {
    criterion.bench_function("load the rules", |bencher| bencher.iter(|| Optimizer::new(&Options::default()).unwrap()));
}

criterion_group!(benches, stages, start_up);
criterion_main!(benches);
