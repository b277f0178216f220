//! The cost model on kernels whose executed instructions follow from their sizes.
#![cfg(feature = "cli")]

use ptx_opt::cuda::{KernelStats, Ptxas};
use ptx_opt::launch::{KernelLaunch, LaunchFile, Signature};
use ptx_opt::syntax::Module;
use rayon::prelude::*;

const TARGETS: [&str; 6] = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_107f", "sm_120"];
const DIVIDE: &str = "div.u32 %r1, %r1, %n;\nrem.u32 %r1, %tid1, %r1;\nst.global.u32 [%p], %r1;\n";
const SHIFT: &str = "shr.u32 %r1, %r1, 3;\nrem.u32 %r1, %tid1, %r1;\nst.global.u32 [%p], %r1;\n";

/// `body` finds a pointer in `%p`, a number in `%n`, the thread's index in `%tid1` and a loaded value in `%r1`.
fn kernel(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_75\n.address_size 64\n.entry k(.param .u64 p, .param .u32 n)\n{{\n\
         .reg .b32 %r<99>, %n, %tid1;\n.reg .b64 %p;\n.reg .pred %q;\nld.param.u64 %p, [p];\nld.param.u32 %n, [n];\n\
         mov.u32 %tid1, %tid.x;\nld.global.u32 %r1, [%p];\n{body}ret;\n}}\n"
    )
}

fn guarded(copy: &str, general: &str) -> String {
    format!("setp.ne.u32 %q, %n, 8;\n@%q bra General;\n{copy}ret;\nGeneral:\n{general}")
}

/// One launch of a block of 64 threads for each value of `%n` and count.
fn launch_file(launches: &[(u32, u32)]) -> LaunchFile {
    let launch = |(n, count): &(u32, u32)| {
        format!(
            "[[launch]]\nkernel = 'k'\ngrid = [1]\nblock = [64]\nargs = ['u32(100,200)[9999]', {n}]\ncount = {count}\n"
        )
    };
    LaunchFile::parse("launches.toml", launches.iter().map(launch).collect::<String>().as_bytes()).unwrap()
}

fn bind<'a>(file: &'a LaunchFile, ptx: &str) -> Vec<KernelLaunch<'a>> {
    let signature = &Signature::all(&Module::parse(ptx.as_bytes()).unwrap())[0];
    let bindings = file.launches.iter().map(|launch| launch.bind(signature).unwrap());
    bindings.enumerate().map(|(index, binding)| KernelLaunch { index, kernel: "k".into(), binding }).collect()
}

/// Assembles once, and gives the figures under any launches.
fn model(ptx: String, target: &str) -> impl Fn(&[(u32, u32)]) -> KernelStats + use<> {
    let mut ptxas = Ptxas::find(None).unwrap().with_line_tables();
    ptxas.arch = Some(target.parse().unwrap());
    let assembly = ptxas.assemble(ptx.as_bytes()).unwrap().0;
    move |launches| {
        let (mut assembly, file) =
            (assembly.clone(), launch_file(if launches.is_empty() { &[(0, 1)] } else { launches }));
        assembly.estimate_costs(ptx.as_bytes(), &bind(&file, &ptx)[..launches.len()]).unwrap();
        assembly["k"]
    }
}

#[test]
fn a_guarded_copy_costs_its_guard_and_the_side_that_the_launch_takes() {
    TARGETS.par_iter().for_each(|target| {
        let [copy, general] = [SHIFT, DIVIDE].map(|body| model(kernel(body), target)(&[(8, 1)]));
        // Straight code runs once, but for the branch to itself at its end.
        assert_eq!(general.executed, f64::from(general.instructions - 1), "{target}");
        let both = model(kernel(&guarded(SHIFT, DIVIDE)), target);
        let [hit, miss] = [8, 7].map(|n| both(&[(n, 1)]).executed);
        assert!((0.0..=6.0).contains(&(hit - copy.executed)), "{target}: {hit} for {copy:?}");
        assert!((0.0..=6.0).contains(&(miss - general.executed)), "{target}: {miss} for {general:?}");
        assert_eq!(both(&[(8, 3), (7, 1)]).executed, (3.0 * hit + miss) / 4.0, "{target}");
    });
}

#[test]
fn a_warp_that_diverges_runs_both_sides() {
    TARGETS.par_iter().for_each(|target| {
        let body = format!("setp.lt.u32 %q, %tid1, %n;\n@%q bra Else;\n{DIVIDE}bra End;\nElse:\n{SHIFT}{SHIFT}End:\n");
        let cost = model(kernel(&body), target);
        let [none, one_warp, all, half_a_warp] = [0, 32, 64, 16].map(|n| cost(&[(n, 1)]));
        assert_eq!(2.0 * one_warp.executed, none.executed + all.executed, "{target}");
        let split_warp = 2.0 * half_a_warp.executed - none.executed;
        assert!((split_warp - f64::from(all.instructions)).abs() <= 2.0, "{target}: {split_warp} for {all:?}");
    });
}

#[test]
fn iterations_are_divided_among_the_copies_that_ptxas_unrolls() {
    let looped = |pragma| {
        kernel(&format!(
            "mov.u32 %r2, 0;\nLoop:\n{pragma}ld.global.u32 %r3, [%p];\nadd.u64 %p, %p, 4;\nfma.rn.f32 %r1, %r1, %r3, %r3;\n\
             add.s32 %r2, %r2, 1;\nsetp.lt.s32 %q, %r2, %n;\n@%q bra Loop;\nst.global.u32 [%p], %r1;\n"
        ))
    };
    TARGETS.par_iter().for_each(|target| {
        let (rolled, unrolled) = (model(looped(".pragma \"nounroll\";\n"), target), model(looped(""), target));
        let [each_rolled, each_unrolled] =
            [&rolled, &unrolled].map(|cost| (cost(&[(320, 1)]).executed - cost(&[(160, 1)]).executed) / 160.0);
        assert_eq!(each_rolled, f64::from(rolled(&[]).in_loops), "{target}");
        assert!(unrolled(&[]).in_loops > rolled(&[]).in_loops, "{target}: ptxas no longer unrolls this");
        // A load and an FMA, and a share of the counting.
        assert!((2.0..0.8 * each_rolled).contains(&each_unrolled), "{target}: {each_unrolled}");
    });
}

#[test]
fn the_guess_knows_constant_trips_however_far_ptxas_unrolls() {
    let looped = |pragma| {
        kernel(&format!(
            "mov.u32 %r2, 36;\nLoop:\n{pragma}ld.global.u32 %r3, [%p];\nadd.u64 %p, %p, 4;\nfma.rn.f32 %r1, %r1, %r3, %r3;\n\
             add.s32 %r2, %r2, -3;\nsetp.ne.s32 %q, %r2, 0;\n@%q bra Loop;\nst.global.u32 [%p], %r1;\n"
        ))
    };
    TARGETS.par_iter().for_each(|target| {
        let (rolled, unrolled) = (model(looped(".pragma \"nounroll\";\n"), target), model(looped(""), target));
        assert_eq!(rolled(&[]).executed, rolled(&[(0, 1)]).executed, "{target}");
        assert!(unrolled(&[]).in_loops == 0 && unrolled(&[]).executed < rolled(&[]).executed, "{target}");
    });
}

#[test]
fn slow_paths_are_cold_with_or_without_a_launch() {
    let divide =
        "cvt.rn.f32.u32 %r2, %n;\ndiv.rn.f32 %r1, %r1, %r2;\nsqrt.rn.f32 %r1, %r1;\nst.global.u32 [%p], %r1;\n";
    // ptxas cannot tell that this warp is together, so it adds code for one that is not.
    let shuffle = "setp.lt.u32 %q, %tid1, 32;\n@!%q bra End;\n".to_owned()
        + &"shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;\nadd.u32 %r1, %r1, %r2;\n".repeat(5)
        + "st.global.u32 [%p], %r1;\nEnd:\nbar.sync 0;\n";
    TARGETS.par_iter().for_each(|target| {
        let cost = model(kernel(divide), target);
        for stats in [cost(&[]), cost(&[(3, 1)])] {
            let hot = f64::from(stats.instructions - stats.cold);
            assert!(stats.cold > 50 && (hot - 12.0..hot).contains(&stats.executed), "{target}: {stats:?}");
        }
        let stats = model(kernel(&shuffle), target)(&[(3, 1)]);
        assert!((12.0..30.0).contains(&stats.executed), "{target}: {stats:?}");
    });
}

#[test]
fn the_guess_takes_the_fast_side_of_a_test_for_subnormals_or_wide_operands() {
    let (store, exponentials) =
        ("st.global.u32 [%p], %r1;\n", |ftz| format!("ex2.approx{ftz}.f32 %r1, %r1;\n").repeat(12));
    let wide = "{ .reg .b64 %w;\ncvt.u64.u32 %w, %r1;\ndiv.u64 %w, %p, %w;\ncvt.u32.u64 %r1, %w; }\n";
    for (fast, slow) in [(exponentials(".ftz"), exponentials("")), (DIVIDE.into(), wide.into())] {
        let cost = model(kernel(&guarded(&(fast + store), &(slow + store))), "sm_90");
        let [guess, hit, miss] = [&[][..], &[(8, 1)], &[(7, 1)]].map(|launches| cost(launches).executed);
        assert!((guess - hit).abs() < 0.1 && (miss - hit).abs() > 2.0, "{guess}, {hit}, {miss}");
    }
}

#[test]
fn a_launch_that_traps_leaves_the_guess() {
    let cost = model(kernel(&format!("setp.eq.u32 %q, %n, 0;\n@%q trap;\n{DIVIDE}")), "sm_80");
    assert!(cost(&[(1, 1)]).is_launched);
    assert_eq!(cost(&[(1, 1), (0, 1)]), cost(&[]));
}

#[test]
fn without_launches_the_guard_of_a_copy_is_taken_to_pass() {
    let copy = format!("{{\n{}}}\n{DIVIDE}", guarded(SHIFT, ""));
    let cost = |body: &str| model(kernel(body), "sm_90")(&[]).executed;
    let marked = cost(&format!("// ptx-opt: a copy for launches in which parameter 1 is 8\n{copy}"));
    assert!((cost(SHIFT)..cost(SHIFT) + 5.0).contains(&marked), "{marked}");
    assert!(cost(&copy) > marked + 5.0);
}
