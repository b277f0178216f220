//! `bench`, against the stand-in for the driver, whose source explains the steps that kernels run here.

use std::fs;
use std::path::Path;

use ptx_opt::cuda::driver::Image;
use serde_json::{Value, json};

use crate::stand_in;
use crate::support::{Printed, Sandbox};

const ARGS: &str = r#""f32[100]", "f32[100]", 400"#;
const FILES: &str = "before.ptx after.ptx";

fn module<'a>(kernels: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let kernel = |(name, steps)| {
        format!(
            "// stand-in {name}: {steps}\n.entry {name}(.param .u64 in, .param .u64 out, .param .u32 n) {{ ret; }}\n"
        )
    };
    ".version 8.0\n.target sm_80\n.address_size 64\n.global .b32 total;\n".to_owned()
        + &kernels.map(kernel).collect::<String>()
}

fn launch(kernel: &str, args: &str) -> String {
    format!("[[launch]]\nkernel = '{kernel}'\ngrid = [3]\nblock = [64]\nargs = [{args}]\n")
}

/// Two modules and a launch of each kernel, from the kernels' names and their steps before and after.
fn sandbox(kernels: &[(&str, &str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("before.ptx", module(kernels.iter().map(|&(name, before, _)| (name, before))));
    sandbox.write("after.ptx", module(kernels.iter().map(|&(name, _, after)| (name, after))));
    sandbox.write("l.toml", kernels.iter().map(|(name, ..)| launch(name, ARGS)).collect::<String>());
    sandbox
}

fn command(rest: &str) -> String {
    let driver = stand_in::LIBRARY.parent().unwrap().display();
    format!("env -u CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH='{driver}' ptx-opt bench --launches l.toml {rest}")
}

#[track_caller]
fn bench(sandbox: &Sandbox, rest: &str, status: i32) -> (Printed, Vec<Value>) {
    let printed = sandbox.run(&command(&format!("--json out.json {rest}")), status);
    let report: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    (printed, report["launches"].as_array().unwrap().clone())
}

fn column<'a>(launches: &'a [Value], key: &str) -> Vec<&'a str> {
    launches.iter().map(|launch| launch[key].as_str().unwrap()).collect()
}

#[test]
fn without_a_driver_or_a_gpu_it_says_so_in_one_line() {
    let sandbox = sandbox(&[("k", "", "")]);
    sandbox.write("broken/libcuda.so.1", "");
    let no_driver = format!("LD_LIBRARY_PATH=broken ptx-opt bench {FILES} --launches l.toml");
    let no_gpu = command(FILES).replace("-u CUDA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES=");
    for (line, message) in
        [(no_driver, "no CUDA driver: "), (no_gpu, "no usable GPU: cuInit gave CUDA_ERROR_NO_DEVICE")]
    {
        let printed = sandbox.run(&line, 2).says(message);
        assert_eq!((printed.stderr.lines().count(), &*printed.stdout), (1, ""));
    }
}

#[test]
fn times_are_free_of_launch_gaps_low_clocks_and_a_warm_cache() {
    let kernels = [("short", "time 4", "time 3"), ("long", "time 9000", "time 9900"), ("level", "time 50", "time 50")];
    let (printed, launches) = bench(&sandbox(&kernels), FILES, 0);
    assert_eq!(column(&launches, "speed"), ["faster", "slower", "within noise"]);
    for (launch, expected) in launches.iter().zip([[4.0, 3.0], [9000.0, 9900.0], [50.0, 50.0]]) {
        for (version, expected) in ["before", "after"].into_iter().zip(expected) {
            assert!((launch["microseconds"][version].as_f64().unwrap() / expected - 1.0).abs() < 0.01, "{launch}");
        }
    }
    assert!(printed.stdout.starts_with("Stand-in <GPU> (sm_90, driver for CUDA 13.0)\n"), "{printed:?}");
    assert!(printed.stdout.contains("3 launches: 3 same; 1 faster, 1 slower, 1 within noise; time ratio 0.93"));
}

#[test]
fn every_run_starts_from_the_same_memory() {
    let steps = "fresh 0 flip 3 variable 1 print 0";
    let (printed, launches) = bench(&sandbox(&[("k", steps, steps)]), FILES, 0);
    assert_eq!((column(&launches, "outcome"), &*printed.stderr), (vec!["same"], ""));
}

#[test]
fn a_mismatch_gives_the_buffer_the_offset_and_the_values() {
    let sandbox = sandbox(&[
        ("inside", "copy 0", "copy 0 flip 7 flip 9"),
        ("above", "", "flip 400"),
        ("below", "", "flip -1"),
        ("variable", "variable 1", "variable 2"),
        ("new_race", "copy 0", "copy 0 race 8"),
    ]);
    sandbox.write("l.toml", sandbox.read("l.toml").replacen(ARGS, r#""f32[]=0,1.5,0", "f32[3]", 12"#, 1));
    let (printed, launches) = bench(&sandbox, FILES, 1);
    assert_eq!(column(&launches, "outcome"), ["mismatch"; 5]);
    assert_eq!([&launches[0]["mismatch"]["offset"], &launches[0]["mismatch"]["bytes"]], [4, 2]);
    printed
        .says("inside: mismatch in argument 1, offset 4: 1.5 (0x3fc00000) before, -6.0 (0xc0c00000) after")
        .says("above: mismatch in argument 1, offset 400, outside the buffer: 245 (0xf5) before, 10 (0x0a) after")
        .says("below: mismatch in argument 1, offset -1, outside the buffer")
        .says("variable: mismatch in variable total, offset 0: 1 (0x01) before, 2 (0x02) after");
}

#[test]
fn a_kernel_that_differs_from_itself_is_nondeterministic_but_only_there() {
    let (printed, launches) = bench(&sandbox(&[("k", "race 0", "race 0")]), FILES, 0);
    assert_eq!(column(&launches, "outcome"), ["nondeterministic"]);
    printed.says("k: nondeterministic: BEFORE differs from itself in argument 1");
    bench(&sandbox(&[("k", "race 0", "race 0 flip 400")]), FILES, 1).0.says("offset 400, outside the buffer");
}

#[test]
fn a_buffer_that_is_too_small_gets_a_warning() {
    let (printed, launches) = bench(&sandbox(&[("k", "flip 401", "flip 401")]), FILES, 0);
    assert_eq!(launches[0]["overruns"], json!(["argument 1"]));
    printed.says("warning: k: BEFORE writes outside argument 1");
}

#[test]
fn a_fault_a_hang_or_a_crash_costs_only_its_own_launch() {
    let kernels = [("a", "", "fault 0"), ("b", "", "hang 0"), ("c", "", "crash 0"), ("d", "copy 0", "copy 0")];
    let (printed, launches) = bench(&sandbox(&kernels), &format!("{FILES} --timeout 2"), 1);
    assert_eq!(column(&launches, "outcome"), ["fault", "hang", "fault", "same"]);
    assert_eq!(launches[0].get("microseconds"), Some(&Value::Null));
    printed
        .says("a: AFTER fails: cuCtxSynchronize gave CUDA_ERROR_ILLEGAL_ADDRESS")
        .says("b: AFTER hangs: it was stopped after 2 s")
        .says("c: AFTER fails: the process that calls the driver ended with exit status: 9");
    bench(&sandbox(&[("k", "fault 0", "")]), FILES, 2).0.says("error: k: BEFORE fails");
}

#[test]
fn what_the_driver_refuses_is_an_error_of_that_launch() {
    let sandbox = sandbox(&[("k", "aligned 16", "aligned 16")]);
    let fitting = launch("k", r#""u8[9]", "u8[9]@16", 9"#);
    let huge = launch("k", r#""u8[9]", "f64[1000000000]", 9"#);
    sandbox.write("l.toml", format!("{huge}{fitting}shared = 300000\n{fitting}shared = 100000\n"));
    let (printed, launches) = bench(&sandbox, FILES, 2);
    assert_eq!(column(&launches, "outcome"), ["error", "error", "same"]);
    printed.says("cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY").says("cuFuncSetAttribute gave");

    let after = sandbox.read("after.ptx");
    sandbox.write("after.ptx", after.replace("8.0", "9.4"));
    bench(&sandbox, FILES, 2).0.says("after.ptx: the PTX is newer than the driver");
    sandbox.write("after.ptx", after.replace("sm_80", "sm_100").replace("8.0", "8.8"));
    bench(&sandbox, FILES, 2).0.says("CUDA_ERROR_INVALID_PTX: ptxas fatal: refused\n");
}

#[test]
fn launches_are_checked_before_the_driver_is_needed() {
    let sandbox = sandbox(&[("k", "", "")]);
    let check = |launches: String, message: &str| {
        sandbox.write("l.toml", launches);
        let printed = sandbox.run(&format!("ptx-opt bench {FILES} --launches l.toml"), 2).says(message);
        assert!(!printed.stderr.contains("driver"), "{printed:?}");
    };
    check(launch("k", "0, 0"), "l.toml:5:8: launch `k`: `k` takes 3 arguments, and the launch gives 2 (in before.ptx)");
    check(launch("k", "0, 'ptr@16', 0"), "l.toml:2:10: launch `k`: argument 1 needs a type and a size");
    check(launch("other", ARGS), "warning: l.toml:2:10: launch `other`: it matches no kernel\n");
    check(format!("{}file = 'x.ptx'\n", launch("k", ARGS)).repeat(4), "it and 3 more match no kernel");
    sandbox.write("after.ptx", sandbox.read("after.ptx").replace(".u32 n", ".u64 n"));
    check(launch("k", ARGS), "`k` has other parameters in after.ptx");
    sandbox.write("after.ptx", module([("j", "")].into_iter()));
    check(launch("k", ARGS), "the kernel `k` is missing (in after.ptx)");
    sandbox.run(&format!("ptx-opt bench {FILES} --launches l.toml --json l.toml"), 2).says("would overwrite");
    sandbox.run(&format!("ptx-opt bench {FILES}"), 2).says("--launches");
}

#[test]
fn folders_may_mix_ptx_and_cubins_and_results_follow_the_launch_file() {
    let sandbox = sandbox(&[("k", "", "")]);
    sandbox.write("old/b.ptx", format!("\u{feff}{}\0", sandbox.read("before.ptx").replace('\n', "\r\n")));
    sandbox.write("old/unused.ptx", "no launch is for this file");
    sandbox.run(
        "mkdir new; ptxas -arch sm_90 before.ptx -o old/a.cubin; cp old/a.cubin new; cp old/a.cubin new/b.cubin",
        0,
    );
    let named = |name: &str, file: &str| format!("{}name = '{name}'\nfile = '{file}'\n", launch("k", ARGS));
    sandbox.write("l.toml", named("<b>", "old/b.ptx") + &named("a", "a.ptx") + &named("none", "c.ptx"));
    let (printed, launches) = bench(&sandbox, "old new --html out.html", 0);
    assert_eq!([column(&launches, "name"), column(&launches, "outcome")], [["<b>", "a"], ["same", "same"]]);
    printed.says("launch `none`: it matches no kernel: no input is its file");
    let page = sandbox.read("out.html");
    assert!(page.contains("<td>&lt;b&gt;<small") && page.contains("Stand-in &lt;GPU&gt;"), "{page}");
    serde_json::from_str::<Value>(&sandbox.run(&command("old new --json -"), 0).stdout).unwrap();
    sandbox.write("l.toml", named("a", "a.ptx") + &named("<misfit>", "a.ptx").replace(ARGS, "0"));
    bench(&sandbox, "old new --html out.html", 2);
    assert!(sandbox.read("out.html").contains("<code>&lt;misfit&gt;</code>: <code>k</code> takes 3 arguments"));
}

#[test]
fn a_cubin_gives_the_signatures_of_its_ptx() {
    let source = "
        .version 8.8 .target sm_75 .address_size 64
        .global .u32 counter; .global .u32 table[2] = {1, 2};
        .visible .func helper() { ret; }
        .entry none() .maxntid 8, 4 { red.add.u32 [counter], 1; red.add.u32 [table], 1; ret; }
        .visible .entry mixed(.param .u8 a, .param .f64 b, .param .align 4 .b8 c[12]) .reqntid 32, 2 { ret; }
        .visible .entry large(.param .u16 a, .param .align 8 .b8 b[20000]) { ret; }";
    let outline = |file: &[u8]| {
        let Image { mut kernels, mut variables, .. } = Image::parse(file).unwrap();
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        variables.sort();
        let sizes: Vec<Vec<_>> =
            kernels.iter().map(|one| one.parameters.iter().map(|one| one.size).collect()).collect();
        let bounds: Vec<_> = kernels.into_iter().map(|one| (one.name, one.required_threads, one.max_threads)).collect();
        (sizes, bounds, variables)
    };
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", source);
    for arch in ["sm_75", "sm_80", "sm_90a", "sm_100", "sm_107f", "sm_120"] {
        sandbox.run(&format!("ptxas -arch {arch} k.ptx -o k.cubin"), 0);
        assert_eq!(outline(&sandbox.bytes("k.cubin")), outline(source.as_bytes()), "{arch}");
    }
    // The driver takes no length, so it would read past the end of a cubin that is cut short.
    let cubin = sandbox.bytes("k.cubin");
    assert!((4..cubin.len()).step_by(13).all(|length| Image::parse(&cubin[..length]).is_err()));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut damaged = cubin.clone();
        (0..8).for_each(|_| damaged[rng.usize(4..cubin.len())] = rng.u8(..));
        let _ = Image::parse(&damaged);
    }
    let host_code = fs::read(Path::new(&*stand_in::LIBRARY)).unwrap();
    assert!(Image::parse(&host_code).is_err_and(|error| error.message.contains("no GPU code")));
}
