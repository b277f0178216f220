//! One test for a group of logarithms. `support` holds each output against its input with `verify`.

use ptx_opt::Options;

use crate::support::{Kernel, sm_90};

const RULE: &str = "float/log-group";

/// The three ways in which compilers write the choice for infinity and NaN.
const BRANCH: &str = "setp.lt.u32 %is, %s, 0x7f800000; @%is bra FINITE;
    mov.b32 %k, 0f7F800000; fma.rn.f32 %r, %s, %k, %k; ARM FINITE:";
const GUARD: &str = "setp.lt.u32 %is, %s, 0x7f800000; @!%is fma.rn.f32 %r, %s, 0f7F800000, 0f7F800000;";
const SELECT: &str = "setp.gt.u32 %is, %s, 0x7f7fffff; fma.rn.f32 %k, %s, 0f7F800000, 0f7F800000;
    selp.f32 %r, %k, %r, %is;";

fn kernel() -> Kernel {
    sm_90().with(Options { speculative: true, ..Options::default() })
}

fn log(result: &str, argument: &str, infinity: &str) -> String {
    format!(
        "{{ .reg .b32 %s, %n, %m, %k, %r; .reg .pred %is;
        setp.lt.f32 %is, {argument}, 0f00800000; mul.f32 %k, {argument}, 0f4B000000; selp.f32 %s, %k, {argument}, %is;
        selp.f32 %r, 0fC1B80000, 0f00000000, %is; add.s32 %n, %s, -0x3f2aaaab; and.b32 %n, %n, 0xff800000;
        sub.s32 %m, %s, %n; cvt.rn.f32.s32 %n, %n; fma.rn.f32 %n, %n, 0f34000000, %r; add.f32 %m, %m, 0fBF800000;
        mul.f32 %k, %m, 0fBF000000; fma.rn.f32 %m, %k, %m, %m; fma.rn.f32 %r, %n, 0f3F317218, %m;
        {infinity} setp.eq.f32 %is, %s, 0f00000000; selp.f32 {result}, 0fFF800000, %r, %is; }}\n"
    )
}

/// Three logarithms, with `HERE` before the last, whose choice for infinity is `last`.
fn group(infinity: &str, last: &str) -> String {
    let logs = [log("%t2", "%a", infinity), log("%t3", "%b", infinity), "HERE".into(), log("%t4", "%c", last)];
    logs.concat().replace("ARM", "") + "st.global.v4.b32 [%at+96], {%t2, %t3, %t4, %a};"
}

#[track_caller]
fn is_grouped(body: &str) -> bool {
    kernel().optimize(body).text.contains("bra $opt_")
}

#[test]
fn each_way_to_choose_is_left_to_the_slow_side() {
    for infinity in [BRANCH, GUARD, SELECT] {
        let outcome = kernel().fires(RULE, &group(infinity, infinity).replace("HERE", "")).lacks("bra FINITE");
        let fast = outcome.text.split("bra $opt_").nth(1).unwrap();
        assert!(fast.contains("0f3F317218") && !fast.contains("setp") && !fast.contains("0f7F800000"), "{fast}");
    }
}

#[test]
fn a_choice_among_normal_arguments_stays_on_both_sides() {
    for test in ["eq.f32 %is, %s, 0f3F800000", "lt.u32 %is, %s, 0x7f7fffff", "le.f32 %is, %s, 0f00800000"] {
        let last = format!("setp.{test}; selp.f32 %m, %n, %r, %is; add.rn.f32 %r, %m, %m;");
        let outcome = kernel().fires(RULE, &group(GUARD, &last).replace("HERE", ""));
        assert!(outcome.text.split("bra $opt_").nth(1).unwrap().contains("setp"), "{test}");
    }
}

#[test]
fn each_argument_comes_before_each_result() {
    let hazards = ["not.b32 %c, %c;", "mov.b32 %c, %t2;", "@%p ret;", "@%p bra ON; not.b32 %d, %d; ON:"];
    kernel().stops(RULE, &group(BRANCH, BRANCH), "not.b32 %a, %t2; bar.sync 0;", &hazards);
}

#[test]
fn a_group_waits_for_an_argument_if_its_results_can() {
    let split = |result, argument, index: u32| {
        let last = format!("selp.f32 {result}, 0fFF800000, %r, %is;");
        let saved = format!("mov.b32 %t{}, %r; mov.pred %v{index}, %is;", 5 + index);
        let rest = format!("selp.f32 {result}, 0fFF800000, %t{}, %v{index};", 5 + index);
        (
            format!("not.b32 %c, %c; xor.b32 %a, %c, {argument};") + &log(result, "%a", GUARD).replace(&last, &saved),
            rest,
        )
    };
    let (starts, ends): (String, String) =
        [split("%t2", "%b", 0), split("%t3", "%d", 1), split("%t4", "%e", 2)].into_iter().unzip();
    assert!(is_grouped(&(starts + &ends + "st.global.v4.b32 [%at+96], {%t2, %t3, %t4, %a};")));
}

#[test]
fn a_logarithm_reads_only_its_argument_and_its_branch_serves_nothing_else() {
    for arm in ["mov.b32 %d, 0;", "st.global.b32 [%at+112], %s;", "add.rn.f32 %r, %r, %e;"] {
        kernel().spares(RULE, &group(BRANCH, &BRANCH.replace("ARM", arm)).replace("HERE", ""));
    }
    kernel().spares(RULE, &group(BRANCH, &format!("{BRANCH} mov.b32 %d, %r;")).replace("HERE", ""));
}

#[test]
fn a_group_between_a_product_and_its_sum_stays_in_their_block() {
    for infinity in [BRANCH, GUARD] {
        let body = group(infinity, infinity).replace("HERE", "");
        assert!(is_grouped(&format!("mul.rn.f32 %t8, %a, %b; {body} add.f32 %d, %t8, %d;")));
        assert!(!is_grouped(&format!("mul.f32 %t8, %a, %b; {body} add.f32 %d, %t8, %d;")));
    }
}

#[test]
fn a_literal_is_left_to_ptxas_and_none_is_made() {
    kernel().spares(RULE, &format!("mov.b32 %c, 0f3FC00000; {}", group(GUARD, GUARD).replace("HERE", "")));
    let constant = "setp.lt.u32 %is, %s, 0x7f800000; selp.f32 %r, 0f3F800000, %r, %is;";
    kernel().spares(RULE, &group(GUARD, constant).replace("HERE", ""));
}
