//! `--tune` with the real ptxas, and with rules of the tests' own whose effect on the machine code is plain.

use serde_json::{Value, json};

use crate::support::Sandbox;

const SHORTER: &str = "/// A shift.\nrule div { div.u32 %d, %x, 16; => shr.u32 %d, %x, 4; }";
const GAMBLE: &str = "/// A mask.\nspeculative rule rem { rem.u32 %d, %x, 16; => and.b32 %d, %x, 15; }";
const LONGER: &str =
    "/// A detour.\nrule xor { xor.b32 %d, %x, %y; => or.b32 %s, %x, %y; and.b32 %t, %x, %y; sub.u32 %d, %s, %t; }";
pub const RULES: &str =
    "--rules shorter.rules --rules gamble.rules --rules longer.rules --select shorter,gamble,longer";

pub const DIV: &str = "div.u32 %r1, %r1, 16;\n";
pub const REM: &str = "rem.u32 %r2, %r2, 16;\n";
pub const XOR: &str = "xor.b32 %r1, %r1, %r2;\n";

pub fn module(functions: &[String]) -> String {
    format!(".version 8.0\n.target sm_80\n.address_size 64\n{}", functions.concat())
}

/// Loads `%r1` and `%r2`, runs `body` and stores them.
pub fn kernel(name: &str, body: &str) -> String {
    format!(
        ".visible .entry {name}(.param .u64 p)\n{{\n.reg .b32 %r<5>;\n.reg .b64 %rd;\n.reg .pred %p;\n\
         ld.param.u64 %rd, [p];\nld.global.v2.u32 {{%r1, %r2}}, [%rd];\n{body}st.global.v2.u32 [%rd], {{%r1, %r2}};\nret;\n}}\n"
    )
}

/// A launch of a [`kernel`] that loads these two `values`.
pub fn launch(name: &str, values: &str) -> String {
    format!(
        "[[launch]]\nname = '{name}/{values}'\nkernel = '^{name}$'\ngrid = [1]\nblock = [32]\nargs = ['u32[]={values}']\n"
    )
}

pub fn sandbox(functions: &[String]) -> Sandbox {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", module(functions));
    for (name, text) in [("shorter.rules", SHORTER), ("gamble.rules", GAMBLE), ("longer.rules", LONGER)] {
        sandbox.write(name, text);
    }
    sandbox
}

/// Tunes `k.ptx` into `out.ptx`, checks the figures that it reports against `compare`, and returns its part of the
/// report.
fn tune(sandbox: &Sandbox, options: &str) -> Value {
    let parse = |line: &str| serde_json::from_str::<Value>(&sandbox.run(line, 0).stdout).unwrap();
    let report = parse(&format!("ptx-opt k.ptx -o out.ptx --tune {RULES} --json - {options}"));
    let measured = parse("ptx-opt compare k.ptx out.ptx --json -");
    assert_eq!(report["totals"]["sass"], measured["totals"]["sass"]);
    assert_eq!(measured["totals"]["sass"]["worse"], 0);
    report["files"][0].clone()
}

fn column(file: &Value, pointer: &str) -> Value {
    file["functions"].as_array().unwrap().iter().map(|function| function.pointer(pointer).cloned()).collect()
}

/// A ptxas that first runs `prelude`, in which `$ptx` is the module.
fn stand_in(sandbox: &Sandbox, prelude: &str) -> &'static str {
    sandbox.write("stand-in", format!("#!/bin/bash\nptx=${{!#}}\n{prelude}\nexec ptxas \"$@\"\n"));
    sandbox.run("chmod +x stand-in", 0);
    "--ptxas ./stand-in"
}

#[test]
fn each_kernel_keeps_just_the_rules_that_pay_for_it() {
    let all = [DIV, REM, XOR].concat();
    let sandbox = sandbox(&[kernel("loses", XOR), kernel("wins", DIV), kernel("mixed", &all), kernel("idle", "")]);
    let file = tune(&sandbox, "");
    assert_eq!(column(&file, "/sass/verdict"), json!(["same", "better", "better", "same"]));
    assert_eq!(column(&file, "/left_out"), json!([["longer/xor"], [], ["longer/xor"], []]));
    let tuned = sandbox.read("out.ptx");
    assert!(!tuned.contains("div.") && !tuned.contains("rem.") && !tuned.contains("sub."), "{tuned}");
    assert_eq!(sandbox.run(&format!("ptx-opt k.ptx --tune -j 1 {RULES}"), 0).stdout, tuned);

    let untuned = sandbox.run(&format!("ptx-opt k.ptx {RULES}"), 0).stdout;
    assert!(untuned.contains("rem.") && untuned.contains("sub."), "{untuned}");
}

#[test]
fn a_launch_decides_which_code_counts() {
    let body = format!("setp.eq.u32 %p, %r2, 1;\n@%p bra Skip;\n{DIV}div.u32 %r1, %r1, %r2;\nSkip:\n");
    let sandbox = sandbox(&[kernel("k", &body)]);
    let verdict = |values| {
        sandbox.write("l.toml", launch("k", values));
        let parse = |line| serde_json::from_str::<Value>(&sandbox.run(line, 0).stdout).unwrap();
        let report =
            parse("ptx-opt k.ptx -o out.ptx --tune --rules shorter.rules --select shorter --launches l.toml --json -");
        let measured = parse("ptx-opt compare k.ptx out.ptx --launches l.toml --check --json -");
        assert_eq!(report["launches"], measured["launches"]);
        column(&report["files"][0], "/sass/verdict")
    };
    assert_eq!(verdict("9,2"), json!(["better"]));
    assert_eq!(verdict("9,1"), json!(["same"]));
    sandbox.run("ptx-opt k.ptx --launches l.toml", 2).says("--tune");
}

#[test]
fn runs_are_shared_and_stay_within_the_budget() {
    let kernels: Vec<_> = (0..12).map(|number| kernel(&format!("k{number}"), &[DIV, REM, XOR].concat())).collect();
    let sandbox = sandbox(&kernels);
    let ptxas = stand_in(&sandbox, "echo >> runs");
    let runs = |options: &str| {
        sandbox.write("runs", "");
        tune(&sandbox, &format!("{ptxas} {options}"));
        sandbox.read("runs").len()
    };
    assert!(runs("") <= 7);
    assert!(runs("--tune-budget 3") <= 3);
    assert_eq!(runs("--ignore all"), 1);
}

#[test]
fn a_helper_keeps_its_edits_only_if_no_caller_loses() {
    let helper = |name, body| {
        format!(".func (.reg .b32 %r1) {name}(.reg .b32 %x, .reg .b32 %r2)\n{{\nmov.b32 %r1, %x;\n{body}ret;\n}}\n")
    };
    let call = |name| format!("call (%r1), {name}, (%r1, %r2);\n");
    let sandbox = sandbox(&[
        helper("good", DIV),
        helper("bad", XOR),
        helper("outer", &call("bad")),
        kernel("first", &call("good")),
        kernel("second", &(call("outer") + REM)),
    ]);
    let file = tune(&sandbox, "");
    assert_eq!(column(&file, "/name"), json!(["good", "first", "second"]));
    assert_eq!(column(&file, "/sass/verdict"), json!([null, "better", "better"]));
}

#[test]
fn less_unrolling_is_no_gain() {
    let step = format!(
        "ld.global.u32 %r2, [%rd];\nadd.u64 %rd, %rd, 4;\n{}",
        [XOR, "mul.lo.u32 %r1, %r1, %r1;\n"].concat().repeat(6)
    );
    let body =
        format!("mov.u32 %r3, 0;\nLoop:\n{step}add.u32 %r3, %r3, 1;\nsetp.lt.u32 %p, %r3, 256;\n@%p bra Loop;\n");
    let sandbox = sandbox(&[kernel("k", &body)]);
    let untuned = sandbox.run(&format!("ptx-opt k.ptx {RULES} | ptx-opt compare k.ptx -"), 0).stdout;
    assert!(untuned.contains("k (worse)"), "{untuned}");
    tune(&sandbox, "");
    assert_eq!(sandbox.read("out.ptx"), sandbox.read("k.ptx"));
}

#[test]
fn a_variant_that_breaks_ptxas_is_dropped_and_the_rest_are_kept() {
    let sandbox = sandbox(&[kernel("a", DIV), kernel("b", &[DIV, REM].concat()), kernel("c", DIV)]);
    let faults = [("kill -SEGV $$", "ptxas failed: signal: 11"), ("exec sleep 60", "ptxas was stopped after 3.0 s")];
    for (fault, cause) in faults {
        let ptxas = stand_in(&sandbox, &format!("if grep -q and.b32 $ptx; then {fault}; fi"));
        let file = tune(&sandbox, &format!("{ptxas} --ptxas-timeout 3 --ignore longer"));
        assert_eq!(column(&file, "/sass/verdict"), json!(["better", "better", "better"]));
        assert!(
            file["notes"][0].as_str().unwrap().starts_with(&format!("dropped a variant of `b`: {cause}")),
            "{file}"
        );
        assert!(sandbox.read("out.ptx").contains("rem."));
    }
}

#[test]
fn the_kernel_at_fault_is_found_within_a_shared_run() {
    let sandbox = sandbox(&[kernel("a", DIV), kernel("b", XOR), kernel("c", DIV)]);
    let ptxas = stand_in(&sandbox, "if grep -q sub.u32 $ptx; then echo 'ptxas fatal   : out of luck' >&2; exit 1; fi");
    assert_eq!(column(&tune(&sandbox, ptxas), "/sass/verdict"), json!(["better", "same", "better"]));
    sandbox
        .run(&format!("ptx-opt k.ptx --tune {RULES} {ptxas}"), 0)
        .says("warning: k.ptx: dropped a variant of `b`: ptxas failed: fatal: out of luck");
}

#[test]
fn winners_that_lose_together_are_caught_on_the_final_module() {
    let sandbox = sandbox(&[kernel("a", &[DIV, XOR].concat()), kernel("b", REM)]);
    // This ptxas stops optimizing if it sees both winners, which no trial puts side by side.
    let both = "grep -q shr.u32 $ptx && ! grep -q 'sub.u32\\|rem.u32' $ptx";
    let ptxas = stand_in(&sandbox, &format!("if {both}; then exec ptxas -O0 \"$@\"; fi"));
    tune(&sandbox, ptxas);
    assert_eq!(sandbox.read("out.ptx"), sandbox.read("k.ptx"));
}

#[test]
fn a_raised_target_and_a_byte_order_mark_reach_ptxas_as_they_reach_the_output() {
    let sandbox = sandbox(&[]);
    sandbox.write("k.ptx", format!("\u{feff}{}\0", module(&[kernel("k", DIV)])));
    assert_eq!(tune(&sandbox, "--target sm_90")["arch"], "sm_90");
    assert!(sandbox.read("out.ptx").starts_with(".version 8.0\n.target sm_90\n"));
}

#[test]
fn a_module_that_ptxas_refuses_is_an_error_and_is_not_written() {
    let sandbox = sandbox(&[kernel("k", "frobnicate;\n")]);
    sandbox.run("ptx-opt k.ptx -o out.ptx --tune", 2).says("k.ptx: ptxas failed: line 11; error");
    assert!(!sandbox.path("out.ptx").exists());
    sandbox.run("ptx-opt k.ptx --arch sm_90", 2).says("--tune");
}

#[test]
fn a_variant_that_ptxas_rounds_otherwise_is_dropped() {
    // The pair shares a line with other statements, which the line table alone could not tell apart.
    let pair = "mul.f32 %r3, %r2, %r2; add.f32 %r2, %r3, %r2; ";
    let sandbox = sandbox(&[kernel("a", &[pair, DIV].concat())]);
    tune(&sandbox, "");
    assert_eq!(sandbox.read("out.ptx").matches("div.u32").count(), 0);
    let ptxas = stand_in(&sandbox, "if grep -q shr.u32 $ptx; then exec ptxas --fmad=false \"$@\"; fi");
    let run = sandbox.run(&format!("ptx-opt k.ptx -o out.ptx --tune {RULES} {ptxas}"), 0);
    assert!(run.stderr.contains("dropped a variant of `a`: ptxas may"), "{}", run.stderr);
    assert_eq!(sandbox.read("out.ptx").matches("div.u32").count(), 1);
}

#[test]
fn a_group_test_on_masked_loads_in_a_loop_passes_the_rounding_check() {
    let each = |line: &dyn Fn(usize) -> String| (0..16).map(line).collect::<String>();
    let body = format!(
        ".reg .b32 %f<16>;\nNEXT:\n.pragma \"nounroll\";\nsetp.lt.u32 %p, %r1, 900;\n{}{}{}\
         add.s32 %r1, %r1, 1;\nsetp.lt.u32 %p, %r1, %r2;\n@%p bra NEXT;\n",
        each(&|at| format!("mov.b32 %f{at}, 0;\n@%p ld.global.b32 %f{at}, [%rd+{}];\n", 4 * at)),
        each(&|at| format!("ex2.approx.f32 %f{at}, %f{at};\n")),
        each(&|at| format!("st.global.b32 [%rd+{}], %f{at};\n", 4 * at)),
    );
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", module(&[kernel("k", &body)]).replace("sm_80", "sm_90"));
    let run = sandbox.run("ptx-opt k.ptx -o out.ptx --tune --ignore specialize", 0);
    assert!(!run.stderr.contains("dropped") && sandbox.read("out.ptx").contains("ex2.approx.ftz"), "{}", run.stderr);
}
