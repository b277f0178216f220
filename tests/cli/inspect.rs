//! `dump` and `why-not`.

use crate::support::Sandbox;

/// The body starts in line 7.
fn sandbox(body: &str) -> Sandbox {
    let sandbox = Sandbox::with_kernels(&[]);
    let module = format!(
        ".version 8.0\n.target sm_75\n.address_size 64\n.entry k(.param .u64 data) {{
.reg .b32 %a, %b, %d, %t; .reg .b64 %at; .reg .pred %p;
ld.param.u64 %at, [data]; ld.global.v2.b32 {{%a, %b}}, [%at];
{body}
st.global.b32 [%at], %d;
}}\n"
    );
    sandbox.write("k.ptx", module);
    sandbox
}

/// What is said of the last line of a body.
#[track_caller]
fn why_not(rule: &str, body: &str, options: &str) -> String {
    let sandbox = sandbox(body);
    sandbox.write("my.rules", rule);
    let line = 6 + body.lines().count();
    sandbox.run(&format!("ptx-opt why-not my/rule k.ptx {line} --rules my.rules --select my {options}"), 0).stdout
}

const SHIFTS: &str = "rule rule for N in 32, 64 {
    shl.b$N %t, %x, $a; shl.b$N %d, %t, $b;
    where $a + $b < N && uses(%t) == 1
    => shl.b$N %d, %x, ${a + b};
}";

#[test]
fn why_not_names_the_condition_and_the_facts_of_its_variables() {
    let body = "and.b32 %a, %a, 15; shl.b32 %t, %a, 2; st.global.b32 [%at+4], %t;\nshl.b32 %d, %t, 3;";
    let expected = "shl.b32 %d, %t, 3;
  with N=32, `uses(%t) == 1` is not known to hold
    %x is %a (0..=15)
    $a is 2
    %t is %t (0..=60, zeros 0xffffffc3)
    $b is 3
    uses(%t) is 2
";
    assert_eq!(why_not(SHIFTS, body, ""), expected);
}

#[test]
fn why_not_names_the_step_that_is_missing() {
    let shift = "\nshl.b32 %d, %t, 3;";
    for (body, reason) in [
        ("not.b32 %d, %a;".into(), "the pattern ends in `shl.b32` or `shl.b64`, not in `not.b32`"),
        ("shl.b32 %d, %a, %b;".into(), "in `shl.b32 %d, %t, $b`, $b does not match %b (any value)"),
        (format!("not.b32 %t, %a;{shift}"), "`shl.b32 %t, %x, $a` does not match `not.b32 %t, %a;`"),
        (format!("setp.eq.b32 %p, %a, %b; @%p shl.b32 %t, %a, 2;{shift}"), "it is written under another guard"),
        (format!("setp.eq.b32 %p, %a, %b; @%p bra L; shl.b32 %t, %a, 2; L:{shift}"), "it has several definitions"),
        (format!("shl.b32 %t, %a, 30;{shift}"), "`$a + $b < N` is not known to hold"),
        (format!("ret;{shift}"), "it never runs"),
    ] {
        let said = why_not(SHIFTS, &body, "");
        assert!(said.contains(reason), "{body}\n{said}");
    }
}

#[test]
fn why_not_names_the_hazard_the_target_or_the_option() {
    let shifts = "shl.b32 %t, %a, 2;\nshl.b32 %d, %t, 3;";
    let newer = "rule rule { max.s32 %d, %x, 0; => max.relu.s32 %d, %x, %x; }";
    let double = "rule rule { mul.rn.f32 %d, %x, 0f40000000; => add.rn.f32 %d, %x, %x; }";
    let swap = "rule rule { shfl.sync.bfly.b32 %t, %x, 0, 31, -1; not.b32 %d, %t;
        => not.b32 %u, %x; shfl.sync.bfly.b32 %d, %u, 0, 31, -1; }";
    let divergent = "mov.u32 %t, %laneid; setp.eq.b32 %p, %t, 0; @%p ret; shfl.sync.bfly.b32 %t, %a, 0, 31, -1;";
    for (rule, body, options, reason) in [
        (SHIFTS, shifts, "", "my/rule fired here\nshl.b32 %d, %a, 5;"),
        (SHIFTS, shifts, "--ignore my", "the rule is off"),
        (SHIFTS, shifts, "--limit 0", "--limit allows no more rewrites\nshl.b32 %d, %t, 3;\n  with N=32, it matches\n"),
        (SHIFTS, shifts, "--skip-kernels k", "leaves the function out"),
        (newer, "max.s32 %d, %a, 0;", "", "and the module has PTX 8.0 and sm_75"),
        (double, "mul.f32 %t, %a, 0f40000000; add.f32 %d, %t, %b;", "", "that ptxas may fuse"),
        (swap, &format!("{divergent}\nnot.b32 %d, %t;"), "", "not all lanes of the warp"),
    ] {
        let said = why_not(rule, body, options);
        assert!(said.contains(reason), "{body}\n{said}");
    }
}

#[test]
fn why_not_says_that_a_function_s_rewrites_are_dropped() {
    let square = "mul.f32 %t, %t, %a; setp.ge.f32 %p, %t, 0f00000000; selp.b32 %d, %a, %b, %p;";
    let sandbox = sandbox(&format!(".reg .b64 %w; cvt.f64.f32 %w, %a; cvt.rn.f32.f64 %t, %w; {square}"));
    let text = sandbox.run("ptx-opt why-not float/double-identity k.ptx 7", 0).stdout;
    assert!(text.contains("could change what ptxas fuses or folds") && !text.contains("fixed point"), "{text}");
}

#[test]
fn why_not_refuses_a_line_or_a_rule_that_is_not_there() {
    let sandbox = sandbox("not.b32 %d, %a;");
    for line in [0, 5, 99] {
        sandbox.run(&format!("ptx-opt why-not bfe/bottom k.ptx {line}"), 2).says("there is no instruction in line");
    }
    sandbox.run("ptx-opt why-not bfe k.ptx 7", 2).says("no rule is named `bfe`");
}

#[test]
fn a_dump_has_blocks_phis_and_facts_as_far_as_the_limit_allows() {
    let sandbox =
        sandbox("mov.b32 %t, 0;\nL: add.s32 %t, %t, 4;\nsetp.lt.u32 %p, %t, 100;\n@%p bra L;\nbfe.u32 %d, %a, 0, 5;");
    let dump = |options| {
        let text = sandbox.run(&format!("ptx-opt dump - {options} < k.ptx"), 0).stdout;
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect::<String>()
    };
    let expected = "function k
block1: // from entry; to block2
6 v1 = ld.param.u64 data // %at, uses 2, uniform
6 v2, v3 = ld.global.v2.b32 v1 // %a, demanded 0x1f, uses 1, uniform; %b, demanded 0x0, uses 0, uniform
7 v4 = mov.b32 0 // %t, always 0, uses 1, uniform
block2: // from block1, block2; to block2, block3; in the loop at block2
v8 = phi v4, v5 // %t, 0..=99, zeros 0xffffff83, uses 1, uniform
8 v5 = add.s32 v8, 4 // %t, 4..=103, zeros 0xffffff83, uses 2, uniform
9 v6 = setp.lt.u32 v5, 100 // %p, uses 1, uniform
10 @v6 bra L
block3: // from block2; to none
*11 v7 = and.b32 v2, 31 // %d, 0..=31, uses 1, uniform
12 st.global.b32 v1, v7
";
    assert_eq!(dump(""), expected);
    assert!(dump("--limit 0").contains("\n11 v7 = bfe.u32 v2, 0, 5 // %d, 0..=31"));
}
