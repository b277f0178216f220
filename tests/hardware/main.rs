//! Holds the semantics, the rules and the assumptions against a GPU. docs/correctness.md says how to run that.
//!
//! Without `--ignored`, only the tests of these tests run: against ptxas, and against the stand-in for the driver.

#![cfg(all(feature = "cli", unix))]

mod assumptions;
mod case;
mod forms;
mod interpreter;
mod module;
mod passes;
mod ptx;
mod random;
mod recording;
mod rules;
mod runner;
#[path = "../seeds/mod.rs"]
mod seeds;
mod self_tests;
#[path = "../stand_in/mod.rs"]
mod stand_in;
mod sweeps;
mod twins;

use std::path::PathBuf;
use std::{env, fs};

use ptx_opt::cuda::driver::Gpu;
use ptx_opt::isa::Version;
use rayon::prelude::*;
use seeds::seeds;

use case::{Case, Scale};
use module::Module;
use runner::{Report, Runner};

/// What the driver of CUDA 13.0 compiles.
const DRIVER_PTX: Version = Version::new(9, 0);

type Suite = fn() -> Vec<Case>;
const SUITES: [Suite; 3] = [forms::cases, rules::cases, assumptions::cases];

/// Writes `NAME.json` to the folder `RESULTS`.
fn write_result(name: &str, result: &impl serde::Serialize) {
    let folder = PathBuf::from(env::var_os("RESULTS").unwrap_or(env!("CARGO_TARGET_TMPDIR").into()));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name).with_extension("json"), serde_json::to_string_pretty(result).unwrap()).unwrap();
}

fn run_on_the_gpu(name: &str, run: impl FnOnce(&Gpu) -> Report) {
    let report = run(&Gpu::open().unwrap_or_else(|error| panic!("{error}")));
    write_result(name, &report);
    println!("{name}: {report}");
    assert!(report.has_passed());
}

/// Takes what is newer than the driver from the folder `CUBINS`.
fn run_suite(gpu: &Gpu, suite: Suite) -> Report {
    let cubins = env::var_os("CUBINS").map(Into::into);
    Runner { gpu, scale: Scale::FULL, cubins }.run(&suite().iter().collect::<Vec<_>>())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_forms() {
    run_on_the_gpu("forms", |gpu| run_suite(gpu, forms::cases));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_rules() {
    run_on_the_gpu("rules", |gpu| run_suite(gpu, rules::cases));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_assumptions() {
    run_on_the_gpu("assumptions", |gpu| run_suite(gpu, assumptions::cases));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_passes() {
    run_on_the_gpu("passes", |gpu| twins::run(gpu, passes::twins(gpu.info.sm)));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_contraction() {
    let kernels = |sm| seeds(0..1000).filter_map(move |seed| random::float_kernel(seed, sm));
    run_on_the_gpu("contraction", |gpu| twins::run(gpu, kernels(gpu.info.sm)));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_functions() {
    run_on_the_gpu("functions", |gpu| twins::run(gpu, seeds(0..5000).filter_map(random::function)));
}

/// Fills the folder `CUBINS` for the GPUs in `SMS`, as in `90 120`.
#[test]
#[ignore = "a step of benches.pack"]
fn assemble_what_is_newer_than_the_driver() {
    let (folder, sms) = (PathBuf::from(env::var("CUBINS").unwrap()), env::var("SMS").unwrap());
    fs::create_dir_all(&folder).unwrap();
    let suites = SUITES.map(|suite| suite());
    for target in sms.split_whitespace().map(|sm| module::target_of(sm.parse().unwrap())) {
        let modules = suites.iter().flat_map(|cases| Module::all(cases, target, Scale::FULL.rows));
        let newer: Vec<_> = modules.filter(|module| module.platform.version > DRIVER_PTX).collect();
        newer.par_iter().for_each(|module| module.assemble(&folder).unwrap());
    }
}
