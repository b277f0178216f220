//! Holds the contraction analysis against ptxas, and the rounding check against known cases. ptxas must be on `PATH`.
#![cfg(feature = "cli")]

mod check;
mod generator;
#[path = "../seeds/mod.rs"]
mod seeds;

use std::ops::Range;

use ptx_opt::cuda::rounding::{Choices, Listing, Origins, differences};
use ptx_opt::cuda::{LineTable, Ptxas};
use ptx_opt::{Optimizer, Options};
use rayon::prelude::*;

const KERNELS_PER_MODULE: u64 = 50;
const TARGETS: [&str; 4] = ["sm_90", "sm_80", "sm_100", "sm_120"];

fn header(target: &str) -> String {
    format!(".version 8.8\n.target {target}\n.address_size 64\n")
}

fn choices(ptx: &[u8]) -> Choices {
    let mut ptxas = Ptxas::find(None).unwrap();
    ptxas.flags.push(LineTable::FLAG.into());
    let listing = Listing::new(ptx).unwrap();
    let (assembly, _) = ptxas.assemble(listing.text()).unwrap();
    Choices::read(listing, &assembly)
}

/// How many of the kernels change, and a report on each that then rounds otherwise.
fn check_kernels(optimizer: &Optimizer, target: &str, seeds: Range<u64>) -> (usize, Vec<String>) {
    let optimize_alone = |kernel: &str| {
        let module = header(target) + kernel;
        let output = optimizer.optimize(module.as_bytes()).unwrap().to_vec();
        (output != module.as_bytes()).then(|| String::from_utf8(output).unwrap())
    };
    let changed: Vec<_> = seeds.map(generator::kernel).filter(|kernel| optimize_alone(kernel).is_some()).collect();
    let module = header(target) + &changed.concat();
    let optimized = optimizer.optimize(module.as_bytes()).unwrap();
    let origins = Origins::of(&optimized, |_| true);
    let found = differences(&choices(module.as_bytes()), &choices(&optimized.to_vec()), |offset| origins.get(offset));
    let reports = found.iter().map(|difference| {
        let kernel = generator::kernel(difference.function[1..].parse().unwrap());
        let statement = difference.offset.and_then(|offset| module[offset..].split(';').next()).unwrap_or_default();
        let output = optimize_alone(&kernel).unwrap();
        format!("{} on {target}: {} at `{statement}`\n{kernel}becomes\n{output}", difference.function, difference.cause)
    });
    (changed.len(), reports.collect())
}

/// `SEEDS=1000..21000` runs others.
#[test]
fn random_kernels_round_as_before() {
    let Range { start, end } = seeds::seeds(0..400);
    let optimizer = Optimizer::new(&Options { speculative: true, ..Options::default() }).unwrap();
    let firsts: Vec<_> = (start..end).step_by(KERNELS_PER_MODULE as usize).collect();
    let check_module = |first: u64| {
        let target = TARGETS[(first / KERNELS_PER_MODULE) as usize % TARGETS.len()];
        let (changed, reports) = check_kernels(&optimizer, target, first..end.min(first + KERNELS_PER_MODULE));
        reports.iter().for_each(|report| println!("{report}"));
        (changed, reports.len())
    };
    let (changed, failed) = firsts.into_par_iter().map(check_module).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    println!("{} kernels, {changed} changed, {failed} round otherwise", end - start);
    assert_eq!(failed, 0);
    assert!(changed as u64 * 4 >= end - start, "only {changed} kernels changed, which tests too little");
}
