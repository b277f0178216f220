//! Checks the hardware tests without a GPU: ptxas must take their PTX, and they must tell a true model from a false one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ptx_opt::RuleFile;
use ptx_opt::cuda::Ptxas;
use ptx_opt::cuda::driver::Gpu;
use rayon::prelude::*;

use crate::case::{Case, Scale};
use crate::forms::Instruction;
use crate::interpreter::{Executor, PLANTED, execute};
use crate::module::{Module, least_version, target_of};
use crate::runner::{Report, Runner};
use crate::twins::Twin;
use crate::{SUITES, assumptions, passes, random, rules, stand_in};

const SMALL: Scale = Scale { rows: 64, is_exhaustive: false };

static CASES: LazyLock<[Vec<Case>; 3]> = LazyLock::new(|| SUITES.map(|suite| suite()));

/// Runs cases on a stand-in whose GPU follows the model, except for the instruction `planted`.
fn run<'a>(cases: impl IntoIterator<Item = &'a Case>, planted: &'static str, cubins: Option<PathBuf>) -> Report {
    // A copy has a state of its own.
    let copy = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap().into_temp_path();
    fs::copy(&*stand_in::LIBRARY, &copy).unwrap();
    // SAFETY: the stand-in implements the driver API, and this function.
    let gpu = unsafe {
        let gpu = Gpu::open_library(copy.as_os_str()).unwrap();
        let library = libloading::Library::new(copy.as_os_str()).unwrap();
        library.get::<unsafe extern "C" fn(Executor)>("standInSetExecutor").unwrap()(execute);
        gpu
    };
    PLANTED.set(planted);
    Runner { gpu: &gpu, scale: SMALL, cubins }.run(&cases.into_iter().collect::<Vec<_>>())
}

fn named(suite: usize, start: &str) -> impl Iterator<Item = &'static Case> {
    CASES[suite].iter().filter(move |case| case.name.starts_with(start))
}

fn assert_assembles(suite: usize) {
    let (folder, mut seen) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("hardware"), HashSet::new());
    fs::create_dir_all(&folder).unwrap();
    // Each case goes to the first of these GPUs that has it.
    for target in [90, 100, 107, 120].map(target_of) {
        let is_new = |case: &&Case| least_version(case, target).is_some() && seen.insert(case.name.clone());
        let modules = Module::all(CASES[suite].iter().filter(is_new), target, Scale::FULL.rows);
        let errors: Vec<_> = modules.par_iter().filter_map(|module| module.assemble(&folder).err()).collect();
        assert!(errors.is_empty(), "{}", errors.concat());
    }
    let missing: Vec<_> = CASES[suite].iter().map(|case| &case.name).filter(|name| !seen.contains(*name)).collect();
    assert_eq!(seen.len(), CASES[suite].len(), "names must differ, and some GPU must have each of {missing:?}");
}

#[test]
fn ptxas_assembles_the_forms() {
    assert_assembles(0);
}

#[test]
fn ptxas_assembles_the_rules() {
    assert_assembles(1);
}

#[test]
fn ptxas_assembles_the_assumptions() {
    assert_assembles(2);
}

#[test]
fn ptxas_assembles_the_twins() {
    let ptxas = Ptxas::find(None).unwrap();
    let assembles = |twin: &Twin| twin.versions.iter().all(|module| ptxas.assemble(module).is_ok());
    assert!([75, 80, 90].into_iter().flat_map(passes::twins).all(|twin| assembles(&twin)));
    let kernels: Vec<_> = (0..40).filter_map(|seed| random::float_kernel(seed, 80)).collect();
    assert!(kernels.len() > 10 && kernels.iter().all(assembles));
    // Some seeds are left out, sm_75 has no bf16, and some near misses are no valid PTX.
    assert!((0..40).filter_map(|seed| random::float_kernel(seed, 75)).filter(assembles).count() > 5);
    assert!((0..100).filter_map(random::function).filter(assembles).count() > 5);
}

#[test]
fn a_gpu_that_follows_the_model_passes() {
    // Thousands of forms share their code.
    for (cases, step) in CASES.iter().zip([7, 1, 1]) {
        let report = run(cases.iter().step_by(step), "", None);
        assert!(report.has_passed() && report.not_run.is_empty() && report.agreed > 100, "{report}");
    }
}

#[test]
fn a_planted_difference_is_found_and_blamed_on_its_own_case() {
    let plants = [
        (0, "popc", "popc.b64", "popc.b64 %r_w, %d_a"),
        (0, "add.rn.f", "add.rn.f16x2", "add.rn.f16x2 %r_w, %r_a, %r_b"),
        (0, "redux", "redux.sync.xor.b32", "redux.sync.xor.b32 %r_w, %r_a, -1"),
        (1, "ftz/", "ex2.approx.ftz.f32", "ftz/ex2"),
        (2, "cvt.sat.", "cvt.sat.u8.s32", "cvt.sat.u8.s32 clamps"),
    ];
    for (suite, start, planted, blamed) in plants {
        let report = run(named(suite, start), planted, None);
        assert!(report.differences.keys().eq([blamed]) && report.agreed > 0 && !report.has_passed(), "{report}");
    }
}

#[test]
fn an_approximate_instruction_may_differ_in_its_last_bit() {
    assert!(run(named(0, "sin.approx.f32"), "sin.approx.f32", None).has_passed());
}

/// The cases of a rule that turns a division by two into a shift.
fn halving(div: &str, shr: &str) -> Vec<Case> {
    let text =
        format!("/// Halves.\nrule halve {{\n{div} %d, %x, $c;\nwhere $c == 2\n=>\n{shr} %d, %x, ${{c - 1}};\n}}");
    rules::cases_of(&RuleFile { name: "mine.rules".into(), text: text.into() }.parse().unwrap())
}

#[test]
fn a_false_rule_is_found() {
    assert!(run(&halving("div.u32", "shr.u32"), "", None).has_passed());
    let report = run(&halving("div.s32", "shr.s32"), "", None);
    assert!(report.differences["mine/halve $c=0x2"].contains("and the replacement"), "{report}");
}

#[test]
fn a_case_that_the_driver_refuses_costs_no_other() {
    let mut cases = ["popc.b32", "clz.b32", "brev.b32"].map(|mnemonic| Instruction::named(mnemonic, 2).into_case());
    cases[1].body += "// stand-in refuses\n";
    let report = run(&cases, "", None);
    assert!(report.agreed == 2 && report.errors.keys().eq([&cases[1].name]), "{report}");
}

#[test]
fn ptx_that_is_newer_than_the_driver_runs_from_a_cubin() {
    let mut case = halving("div.u32", "shr.u32").remove(0);
    case.body += "// stand-in is too old\n";
    let case = &case;
    assert_eq!(run([case], "", None).not_run.len(), 1);
    let folder = tempfile::tempdir().unwrap();
    Module::all([case], target_of(90), SMALL.rows)[0].assemble(folder.path()).unwrap();
    // The stand-in runs no cubin, so the outputs that it leaves unwritten must differ.
    assert_eq!(run([case], "", Some(folder.path().into())).differences.len(), 1);
}

#[test]
fn a_full_sweep_takes_every_value_once() {
    let trial = (assumptions::cases()[0].prepare)(Scale::FULL);
    let end = trial.inputs[0]
        .iter()
        .zip(&trial.inputs[1])
        .try_fold(0, |next, (&start, steps)| (start == next).then(|| start + steps));
    assert_eq!(end, Some(1 << 32));
}
