//! Folds of ptxas, other than fusing, that change a result. No edit may show it one, or hide one.

use crate::contraction::{ALWAYS, bounded, protects};
use crate::support::{Outcome, sm_90, with_rules};

const BROADCAST: &str = "shfl.sync.idx.b32 %t3, %t2, 0, 31, -1;";
/// Loads `HERE` into `%t2` from a local array, by an index that only the launch bounds decide.
const FIRST_OF_PAIR: &str = ".local .b32 pair[2]; st.local.b32 [pair], HERE; st.local.b32 [pair+4], %c;
    mov.u32 %t4, %tid.x; shr.u32 %t5, %t4, 6; mov.u32 %t6, pair; mad.lo.s32 %t7, %t5, 4, %t6; ld.local.b32 %t2, [%t7];";

/// Sums `%t0` over the warp.
fn butterfly() -> String {
    [16, 8, 4, 2, 1]
        .map(|lanes| format!("shfl.sync.bfly.b32 %t1, %t0, {lanes}, 31, -1; add.s32 %t0, %t0, %t1;"))
        .concat()
}

#[test]
fn a_shuffle_hides_no_literal_factor() {
    let pair = "MUL.f32 %t5, %t3, 0f3DCCCCCD; sub.f32 %d, %t5, %c;";
    protects(&bounded(), &format!("{ALWAYS} selp.f32 %t2, 0f40400000, %b, %v0; {BROADCAST} {pair}"), ALWAYS);
    protects(&sm_90(), &format!("mov.b32 %t0, 3; {} cvt.rn.f32.s32 %t3, %t0; {pair}", butterfly()), "bfly");
}

#[test]
fn a_shuffled_product_keeps_its_other_uses() {
    let other_use = "@!%v0 st.global.f32 [%at], %t2;";
    protects(
        &bounded(),
        &format!("{ALWAYS} MUL.f32 %t2, %a, %b; {BROADCAST} sub.f32 %d, %t3, %c; {other_use}"),
        ALWAYS,
    );
}

#[test]
fn a_shuffled_product_does_not_become_uniform() {
    let pair = format!("MUL.f32 %t2, %t6, 0f3E99999A; {BROADCAST} sub.f32 %d, %t3, %c;");
    let own = "mov.u32 %t4, %tid.x; mad.wide.u32 %u0, %t4, 4, %at; ld.global.b32 %t0, [%u0];";
    protects(&bounded(), &format!("{own} {ALWAYS} selp.f32 %t6, %a, %t0, %v0; {pair}"), ALWAYS);
    protects(&sm_90(), &format!("{own} {} cvt.rn.f32.s32 %t6, %t0; {pair}", butterfly()), "bfly");
    let index = "mov.u32 %t4, %tid.x; shr.u32 %t5, %t4, 6;";
    protects(&bounded(), &format!("{index} mad.wide.u32 %u0, %t5, 4, %at; ld.global.b32 %t6, [%u0]; {pair}"), index);
}

#[test]
fn lanes_do_not_come_to_arrive_together_at_a_shuffle_that_ptxas_could_drop() {
    let exit = format!("{ALWAYS} @!%v0 ret;");
    protects(&bounded(), &format!("{exit} MUL.f32 %t2, %a, %b; {BROADCAST} sub.f32 %d, %t3, %c;"), ALWAYS);
    let frame = format!("{exit} mov.b32 %t2, 0f3F000000; {BROADCAST} HERE");
    bounded().stops("fold", &frame, "add.f32 %d, %t3, %c;", &["ex2.approx.f32 %d, %t3;"]);
}

#[test]
fn a_function_stays_in_which_a_disguised_constant_may_kill_a_use_of_a_product() {
    let pair = "mov.u32 %t4, %tid.x; div.u32 %e, %e, 8; mul.f32 %t2, %a, %b; HERE sub.f32 %d, %t2, %c;";
    for other_use in [
        "and.b32 %t6, %t2, %t5; st.global.b32 [%at], %t6;",
        "setp.gt.f32 %v0, %t2, %c; add.s32 %t6, %b, %t5; selp.b32 %t7, %b, %t6, %v0; st.global.b32 [%at], %t7;",
    ] {
        let frame = pair.replace("HERE", &format!("and.b32 %t5, %t4, MASK; {other_use}"));
        bounded().optimize(&frame.replace("MASK", "0x380")).has("div.u32");
        bounded().optimize(&frame.replace("MASK", "0x18")).lacks("div.u32");
    }
}

#[test]
fn a_reciprocal_does_not_come_to_merge_with_its_operand() {
    let harmless = "div.full.ftz.f32 %d, %b, %t3;";
    let across_root = "rsqrt.approx.ftz.f32 %t5, %t3; rcp.approx.ftz.f32 %d, %t5;";
    let hazards = ["rcp.approx.ftz.f32 %d, %t3;", "div.approx.ftz.f32 %d, %b, %t3;", across_root];
    for inner in ["ex2", "rcp"] {
        let start = format!("add.f32 %t2, %a, 0f3F800000; {inner}.approx.f32 %t3, %t2; HERE");
        sm_90().stops("ftz", &start, harmless, &hazards);
        sm_90().fires("ftz", &start.replace("HERE", "div.approx.ftz.f32 %d, %t3, %b;"));
        for between in [
            "selp.f32 %t3, %t3, %c, %v0; HERE",
            "@%v0 bra JOIN; ld.global.f32 %t3, [%at]; JOIN: HERE",
            "HERE @!%v0 st.global.f32 [%at], %t3;",
        ] {
            let frame = format!("{ALWAYS} {inner}.approx.ftz.f32 %t3, %a; {between}");
            bounded().stops("fold", &frame, harmless, &hazards);
        }
    }
}

#[test]
fn a_comparison_does_not_come_to_forget_nans() {
    let frame = "HERE cvt.f64.f32 %u0, %t2; setp.gt.f64 %v0, %u0, BOUND; selp.b32 %d, %b, %c, %v0;";
    let [negative, positive] = ["0dC000000000000000", "0d3FE0000000000000"].map(|bound| frame.replace("BOUND", bound));
    let magnitudes = ["abs.f32 %t2, %a;", "ex2.approx.ftz.f32 %t2, %a;", "mul.f32 %t2, %a, %a;"];
    let others = [
        "sin.approx.f32 %t2, %a;",
        "abs.f32 %t3, %a; add.f32 %t2, %t3, 0f3F800000;",
        "abs.f32 %t3, %a; neg.f32 %t2, %t3;",
    ];
    sm_90().stops("float/compare-double", &negative, "mov.b32 %t2, %a;", &magnitudes);
    for magnitude in magnitudes {
        sm_90().stops("float/compare-double", &positive, magnitude, &others);
    }
    for (choice, tested) in [
        ("selp.f32 %t3, %t2, %b, %v0;", "%t3, 0f00000000"),
        ("@%v0 bra JOIN; ld.global.f32 %t2, [%at]; JOIN:", "%t2, 0f00000000"),
        ("selp.f32 %t3, 0f00000000, %b, %v0;", "%t2, %t3"),
    ] {
        let frame = format!("{ALWAYS} HERE {choice} setp.ge.f32 %v1, {tested}; selp.b32 %d, %b, %c, %v1;");
        bounded().stops("fold", &frame, "mov.b32 %t2, %a;", &magnitudes);
    }
}

#[test]
fn no_range_comes_to_show_through_code_that_turns_out_to_be_a_copy() {
    let zero = "mov.u32 %t4, %tid.x; shr.u32 %t5, %t4, 6;";
    let frame = format!("{zero} HERE setp.ge.f32 %v1, %t2, 0f00000000; selp.b32 %d, %b, %c, %v1;");
    let hazards = [
        "mul.f32 %t3, %a, %a; shl.b32 %t2, %t3, %t5;",
        "abs.f32 %t3, %a; xor.b32 %t2, %t3, %t5;",
        "abs.f32 %t3, %a; add.s32 %t6, %t5, 0x3f800000; mul.f32 %t2, %t3, %t6;",
        "abs.f32 %t3, %a; xor.b32 %t6, %t3, %t5; mul.f32 %t2, %t6, 0f3F800000;",
        "shl.b32 %t3, %a, %t5; mul.f32 %t2, %a, %t3;",
        "setp.eq.u32 %v0, %t5, 0; selp.f32 %t3, %a, %b, %v0; mul.f32 %t2, %t3, %a;",
        "shl.b32 %t3, %a, %t5; fma.rn.f32 %t6, %a, %b, %c; fma.rn.f32 %t7, %t3, %b, %c; mul.f32 %t2, %t6, %t7;",
    ];
    bounded().stops("fold", &frame, "shl.b32 %t3, %a, %t5; mul.f32 %t2, %b, %t3;", &hazards);
}

#[test]
fn a_clamp_that_takes_a_nan_to_one_does_not_come_to_saturate() {
    let (harmless, hazard) = ("max.f32 %d, %t2, 0f3F000000;", "max.f32 %d, %t2, 0f00000000;");
    let in_double = "cvt.f64.f32 %u0, %a; min.f64 %u1, %u0, 0d3FF0000000000000; cvt.rn.f32.f64 %t2, %u1; HERE";
    sm_90().stops("float/double-bound", in_double, harmless, &[hazard]);
    for hidden in [
        "selp.f32 %t3, 0f3F800000, %b, %v0; min.f32 %t2, %a, %t3;",
        "min.f32 %t3, %a, 0f3F800000; selp.f32 %t2, %t3, %b, %v0;",
        "min.f32 %t3, %a, 0f3F800000; selp.f32 %t5, 0f3F800000, 0f3F000000, %v0; mul.f32 %t2, %t3, %t5;",
    ] {
        bounded().stops("fold", &format!("{ALWAYS} {hidden} HERE"), harmless, &[hazard]);
    }
}

#[test]
fn the_default_of_a_masked_load_does_not_become_a_bound() {
    let masked = "and.b32 %t5, %b, 15; setp.gt.u32 %v1, %t5, 15; mov.b32 %t3, BOUND; @%v1 ld.global.b32 %t3, [%at];";
    let hazards = [
        "abs.f32 %t2, %a; setp.ge.f32 %v0, %t2, %t3; selp.b32 %d, %b, %c, %v0;",
        "min.f32 %t2, %a, 0f3F800000; max.f32 %d, %t2, %t3;",
    ];
    sm_90().stops("fold", &format!("{} HERE", masked.replace("BOUND", "0")), "max.f32 %d, %a, %t3;", &hazards);
    let capped = format!("{} min.f32 %t2, %a, %t3; HERE", masked.replace("BOUND", "0x3f800000"));
    sm_90().stops("fold", &capped, "max.f32 %d, %t2, 0f3F000000;", &["max.f32 %d, %t2, 0f00000000;"]);
}

#[test]
fn the_default_of_a_masked_load_does_not_come_to_decide_a_use_of_a_product() {
    let test = "setp.gt.u32 %v1, %t5, 15;";
    let frame = format!(
        "and.b32 %t5, %b, 15; {test} mov.b32 %t3, 0fBF800000; @%v1 ld.global.b32 %t3, [%at];
        abs.f32 %t6, %e; setp.lt.f32 %v0, %t6, %t3;
        MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c; selp.f32 %t7, %t2, %a, %v0; st.global.f32 [%at], %t7;"
    );
    protects(&sm_90(), &frame, test);
}

#[test]
fn a_saturation_does_not_come_to_forget_nans() {
    let clamp = "max.f32 %t3, %t2, 0f00000000; min.f32 %d, %t3, 0f3F800000;";
    let frame = format!("HERE add.f32 %t2, %t6, 0f3F800000; {clamp}");
    let hazards = ["abs.f32 %t6, %a;", "ex2.approx.ftz.f32 %t6, %a;", "mul.f32 %t6, %a, %a;"];
    sm_90().stops("minmax/saturate", &frame, "neg.f32 %t6, %a;", &hazards);
    let frame = format!("{ALWAYS} selp.f32 %t3, 0f3F800000, %b, %v0; HERE add.sat.f32 %d, %t6, %t3;");
    bounded().stops("fold", &frame, "neg.f32 %t6, %a;", &hazards);
}

#[test]
fn what_follows_a_saturation_that_may_forget_nans_stays_undecided() {
    for after in ["cvt.sat.f32.f32 %t3, %t2; selp.f32 %d, %t3, %b, %v0;", "@%v0 cvt.sat.f32.f32 %d, %t2;"] {
        let frame = format!("{ALWAYS} HERE.f32 %t6, %a; add.f32 %t2, %t6, 0f3F800000; {after}");
        bounded().stops("fold", &frame, "neg", &["abs"]);
    }
}

#[test]
fn a_floor_that_saturation_would_change_does_not_come_to_saturate() {
    let frame = format!("{ALWAYS} selp.f32 %t3, HERE, %b, %v0; max.f32 %t2, %a, %t3; min.f32 %d, %t2, 0f3F800000;");
    bounded().stops("fold", &frame, "0f00000000", &["0f80000000"]);
    let frame = "mov.b16 %k0, 0; HERE.f16 %k1, %h, %k0; cvt.f32.f16 %t2, %k1; min.f32 %t3, %t2, 0f3F800000;
        cvt.rn.f16.f32 %g, %t3;";
    sm_90().stops("half", frame, "max", &["max.ftz"]);
    let frame = "setp.HERE.f32 %v1, %a, 0f00000000; cvt.f64.f32 %u0, %a; cvt.rn.f32.f64 %t2, %u0;
        selp.f32 %t3, %t2, 0f00000000, %v1; min.f32 %d, %t3, 0f3F800000;";
    sm_90().stops("float", frame, "gt", &["gt.ftz"]);
}

#[test]
fn no_literal_that_a_range_or_a_nan_makes_comes_to_an_approximate_instruction() {
    let join = "@%v0 bra JOIN; ld.global.b32 %t3, [%at]; JOIN: ex2.approx.ftz.f32 %d, %t3;";
    let frame = format!("{ALWAYS} HERE %t2, %a; mul.f32 %t5, %t2, 0f00000000; add.rn.f32 %t3, %t5, 1.5; {join}");
    bounded().stops("fold/branch", &frame, "neg.f32", &["cvt.sat.f32.f32"]);
    let chosen = "setp.le.f32 %v1, %a, %t2; selp.f32 %t3, %a, 1.5, %v1; ex2.approx.ftz.f32 %d, %t3;";
    let frame =
        format!("mov.f32 %t5, HERE; cvt.f64.f32 %u0, %t5; mul.f64 %u1, %u0, 1.0; cvt.rn.f32.f64 %t2, %u1; {chosen}");
    sm_90().stops("float", &frame, "%b", &["0f7FFFFFFF"]);
    bounded().stops("fold", &format!("{FIRST_OF_PAIR} {chosen}"), "0f40000000", &["0f7FFFFFFF"]);
}

#[test]
fn a_function_stays_in_which_other_code_decides_whether_a_constant_factor_goes() {
    let frame = "div.u32 %e, %e, 8; mul.f32 %t2, %a, %b; mul.rn.f32 %t3, %t2, HERE; add.f32 %d, %t3, %c;";
    sm_90().stops("divide", frame, "0f40400000", &["0f3F800000", "0fBF800000"]);
    sm_90().stops("divide", &format!("cvt.rn.f32.u32 %t5, 1; {frame}"), "%c", &["%t5"]);
    let frame = "div.u32 %e, %e, 8; mov.b64 %u0, HERE; xor.b64 %u1, %u0, 0x8000000000000000; mul.f64 %u2, %x, %u1;
        @%p bra SUM; st.global.b32 [%at], %a; SUM: add.f64 %w, %u2, %w;";
    sm_90().stops("divide", frame, "%y", &["0dC008000000000000"]);
}

#[test]
fn no_rule_for_what_reads_a_clamp_replaces_it() {
    let frame = "{ .reg .b16 h, one; cvt.u16.u32 h, %a; mov.b16 one, 0x3c00; HERE cvt.f32.f16 %t2, h;
        max.f32 %t3, %t2, 0f00000000; cvt.rn.f16.f32 h, %t3; cvt.u32.u16 %d, h; }";
    sm_90().stops("half/arithmetic", frame, "", &["min.f16 h, h, one;"]);
    let frame = "HERE max.f64 %u1, %x, 0d0000000000000000; cvt.rn.f32.f64 %d, %u1;";
    sm_90().stops("float/double-bound", frame, "", &["min.f64 %x, %x, 0d3FF0000000000000;"]);
}

#[test]
fn a_select_and_a_loop_count_as_half_of_a_clamp() {
    let floor = "cvt.f64.f32 %u0, %a; max.f64 %u1, %u0, 0d0000000000000000; cvt.rn.f32.f64 %d, %u1;";
    let test = "setp.lt.f32 %v0, %a, 0f3F800000;";
    let select = format!("{test} selp.f32 %a, %a, 0f3F800000, %v0;");
    let guarded = format!("{test} @!%v0 mov.f32 %a, 0f3F800000;");
    let swapped = "setp.gtu.f32 %v0, %a, 0f3F800000; selp.f32 %a, 0f3F800000, %a, %v0;";
    let greater = format!("{test} selp.f32 %a, 0f3F800000, %a, %v0;");
    sm_90().stops("float", &format!("HERE {floor}"), &greater, &[&select, &guarded, swapped]);
    let frame = format!(
        "LOOP: {floor} st.global.b32 [%at], %d; HERE add.s32 %b, %b, 1; setp.lt.s32 %v1, %b, %c; @%v1 bra LOOP;"
    );
    sm_90().stops("float", &frame, "neg.f32 %a, %a;", &["min.f32 %a, %a, 0f3F800000;"]);
}

#[test]
fn a_select_stays_the_first_half_of_a_clamp_whatever_hides_its_test() {
    let test = "setp.lt.f32 %v1, %a, 0f3F800000;";
    let select = "selp.f32 %t2, %a, 0f3F800000, %v2;";
    let swapped = "selp.f32 %t2, 0f3F800000, %a, %v2;";
    for hidden in [
        format!("{test} and.pred %v2, %v1, %v0; {select}"),
        format!("{test} or.pred %v2, %v1, !%v0; {select}"),
        format!("{test} xor.pred %v2, %v1, %v0; {swapped}"),
        format!("selp.f32 %t3, 0f3F800000, %b, %v0; setp.lt.f32 %v2, %a, %t3; {select}"),
        format!("{test} mov.pred %v2, %p; @%v0 mov.pred %v2, %v1; {select}"),
        format!("{test} mov.pred %v2, %v1; @%v0 bra JOIN; st.global.b32 [%at], %b; mov.pred %v2, %p; JOIN: {select}"),
        format!("selp.b32 %t5, %a, %b, %v0; or.b32 %t3, %a, %t5; setp.lt.f32 %v2, %t3, 0f3F800000; {select}"),
        format!("mov.b32 %t3, %b; @%v0 mov.b32 %t3, %a; setp.lt.f32 %v2, %t3, 0f3F800000; {select}"),
    ] {
        let frame = format!("{ALWAYS} {hidden} max.f32 %d, %t2, HERE;");
        bounded().stops("fold", &frame, "0f3F000000", &["0f00000000"]);
    }
    let frame = "HERE cvt.f64.f32 %u0, %t2; max.f64 %u1, %u0, 0d0000000000000000; cvt.rn.f32.f64 %d, %u1;";
    let twins = "abs.f32 %t3, %a; abs.f32 %t5, %a; setp.lt.f32 %v2, %t3, 1.0; selp.f32 %t2, %t5, 1.0, %v2;";
    let hazards = [
        &format!("{test} not.pred %v2, %v1; {swapped}"),
        &format!("set.lt.u32.f32 %t3, %a, 0f3F800000; setp.ne.u32 %v2, %t3, 0; {select}"),
        twins,
        &format!("neg.f32 %t3, %a; neg.f32 %t5, %t3; setp.lt.f32 %v2, %t5, 0f3F800000; {select}"),
        &format!("{test} mov.f32 %t2, 0f3F800000; @%v1 mul.f32 %t2, %a, 0f3F800000;"),
    ];
    sm_90().stops("float", frame, &format!("{test} not.pred %v2, %v1; {select}"), &hazards);
}

#[test]
fn a_select_does_not_come_to_end_a_clamp() {
    for hidden in [
        "and.pred %v2, %v1, %v0; selp.f32 %d, %t2, 0f00000000, %v2;",
        "and.pred %v2, %v1, %v0; mov.f32 %d, %t2; @!%v2 mov.f32 %d, 0f00000000;",
        "selp.f32 %t3, %t2, %b, %v0; selp.f32 %d, %t3, 0f00000000, %v1;",
        "selp.f32 %t3, 0f00000000, %b, %v0; selp.f32 %d, %t2, %t3, %v1;",
        "selp.f32 %d, %t2, %b, %v0; @!%v1 mov.f32 %d, 0f00000000;",
    ] {
        let frame = format!("{ALWAYS} HERE.f32 %t2, %a, 0f3F800000; setp.gt.f32 %v1, %t2, 0f00000000; {hidden}");
        bounded().stops("fold", &frame, "add", &["min"]);
    }
}

#[test]
fn a_loop_keeps_its_size_if_half_of_a_clamp_enters_it_leaves_it_or_goes_round() {
    let floor = "max.f32 %d, %a, 0f00000000; st.global.f32 [%at+96], %d;";
    let (load, cap) = ("ld.global.f32 %a, [%at];", "HERE.f32 %a, %a, 0f3F800000;");
    let step = "div.u32 %e, %e, 8; add.s32 %b, %b, 1; setp.lt.s32 %v1, %b, %c; @%v1 bra LOOP;";
    for frame in [
        format!("{cap} LOOP: {floor} {load} {step}"),
        format!("LOOP: {load} {cap} {step} {floor}"),
        format!("LOOP: {floor} {load} {cap} {step}"),
    ] {
        sm_90().stops("divide", &frame, "add", &["min"]);
    }
    let within = format!("LOOP: {load} {cap} @%p bra NEXT; {floor} NEXT: {step}");
    sm_90().fires("divide", &within.replace("HERE", "min"));
}

#[test]
fn a_function_stays_in_which_a_rule_would_bring_a_product_to_a_scale() {
    let frame = "mul.f32 %t2, %a, %b; cvt.f64.f32 %u0, %t2; cvt.rn.f32.f64 %t3, %u0; HERE";
    let hazards = ["mul.rn.f32 %d, %t3, 0f3F000000;", "mul.f32 %t5, %t3, 0f3F800000; add.f32 %d, %t5, %c;"];
    sm_90().stops("float/double-identity", frame, "mul.f32 %d, %t3, 0f40400000;", &hazards);
}

/// A callee that gets `%x` and `%y`, in a parameter and in a register, and a kernel that passes literals.
fn passing_literals(body: &str) -> Outcome {
    let callee = format!(
        ".func scale(.reg .b64 %at, .param .b32 x, .reg .f32 %y) {{
        .reg .b32 %x, %a, %b, %c, %d, %t<6>; .reg .pred %v0;
        ld.param.b32 %x, [x]; ld.global.v4.b32 {{%a, %b, %c, %d}}, [%at]; {body} st.global.b32 [%at], %d; ret; }}"
    );
    let call = "{ .param .b32 x; st.param.b32 [x], 0f3F800000; call scale, (%at, x, 0f3F800000); }";
    sm_90().after(callee.leak()).optimize(call)
}

#[test]
fn an_argument_may_be_a_literal() {
    let scaled = "mul.f32 %t2, %a, %b; div.rn.f32 %c, %c, 0f40800000; mul.f32 %t3, %t2, HERE; add.f32 %d, %t3, %c;";
    let joined = "mov.u32 %t4, %tid.x; setp.lt.u32 %v0, %t4, 2000; mov.b32 %t2, HERE; @%v0 bra JOIN;
        ld.global.f32 %t2, [%at]; JOIN: ex2.approx.ftz.f32 %d, %t2;";
    for (frame, fragile) in [(scaled, "div.rn"), (joined, "2000")] {
        passing_literals(&frame.replace("HERE", "%d")).lacks(fragile);
        passing_literals(&frame.replace("HERE", "%x")).has(fragile);
        passing_literals(&frame.replace("HERE", "%y")).has(fragile);
    }
}

#[test]
fn a_result_of_a_call_may_be_a_literal() {
    let kernel = sm_90().after(".func (.param .b32 one) unit() { st.param.b32 [one], 0f3F800000; ret; }");
    let frame = "{ .param .b32 one; call (one), unit, (); ld.param.b32 %t5, [one]; }
        mul.f32 %t2, %a, %b; div.rn.f32 %c, %c, 0f40800000; mul.f32 %t3, %t2, HERE; add.f32 %d, %t3, %c;";
    kernel.stops("float/divide-by-power-of-two", frame, "%e", &["%t5"]);
}

#[test]
fn a_function_stays_in_which_a_rule_would_make_a_square() {
    let frame = "cvt.f64.f32 %u0, %a; cvt.rn.f32.f64 %t2, %u0; HERE
        setp.ge.f32 %v0, %t3, 0f00000000; selp.b32 %d, %b, %c, %v0;";
    sm_90().stops("float", frame, "mul.f32 %t3, %t2, %e;", &["mul.f32 %t3, %t2, %a;"]);
    let frame = "div.rn.f32 %t2, %a, 2.0; div.rn.f32 %t5, HERE, 2.0; mul.f32 %t3, %t2, %t5;
        setp.ge.f32 %v0, %t3, 0f00000000; selp.b32 %d, %b, %c, %v0;";
    sm_90().stops("float", frame, "%e", &["%a"]);
    // ptxas writes the difference as the same sum.
    let frame = "add.rn.f32 %t5, HERE, 0fBF800000; cvt.f64.f32 %u0, %a; sub.f64 %u1, %u0, 0d3FF0000000000000;
        cvt.rn.f32.f64 %t2, %u1; mul.f32 %t3, %t2, %t5; setp.ge.f32 %v0, %t3, 0f00000000; selp.b32 %d, %b, %c, %v0;";
    sm_90().stops("float", frame, "%e", &["%a"]);
}

#[test]
fn a_finite_range_does_not_come_to_shrink_to_a_point() {
    for (literal, sum) in [
        ("0f00000000", "mul.f32 %t2, %t6, %t3; add.rn.f32 %d, %t2, 0f3F800000;"),
        ("0f5F800000", "add.rn.f32 %d, %t6, %t3;"),
    ] {
        let frame = format!("{ALWAYS} selp.f32 %t3, {literal}, %b, %v0; HERE {sum}");
        bounded().stops("fold", &frame, "neg.f32 %t6, %a;", &["sin.approx.f32 %t6, %a;", "tanh.approx.f32 %t6, %a;"]);
    }
}

#[test]
fn no_revealed_literal_makes_a_constant_of_another_use_of_a_product() {
    let either = "setp.lt.f32 %v1, %t2, %e; selp.f32 %t6, 0f3F800000, 0f40000000, %v1;";
    let compared = "setp.lt.f32 %v1, %t5, %t3; selp.b32 %t7, %a, %b, %v1;";
    for (literal, other_use) in [
        ("0f00000000", "cvt.sat.f32.f32 %t6, %t2; mul.f32 %t7, %t6, %t3;".into()),
        ("0f00000000", format!("{either} mul.f32 %t7, %t6, %t3;")),
        ("0f40400000", format!("{either} mov.b32 %t5, %t6; {compared}")),
        ("0fC1400000", format!("cvt.sat.f32.f32 %t6, %t2; mul.f32 %t5, %t6, 0f40400000; {compared}")),
        ("0f00000000", "mul.f32 %t5, %t2, %t3; setp.lt.f32 %v1, %t5, 0fC1400000; selp.b32 %t7, %a, %b, %v1;".into()),
        ("0f7FC00000", "abs.f32 %t6, %t2; add.f32 %t7, %t6, %t3;".into()),
    ] {
        let pair = "MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c;";
        let frame = format!("{ALWAYS} selp.f32 %t3, {literal}, %e, %v0; {pair} {other_use} st.global.b32 [%at], %t7;");
        protects(&bounded(), &frame, ALWAYS);
    }
}

#[test]
fn a_comparison_that_decides_a_use_of_a_product_does_not_come_to_have_equal_sides() {
    let pair = "MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c; @%v1 st.global.f32 [%at], %t2;";
    for choice in [
        "selp.b32 %t3, %e, %c, %v0;",
        "mov.b32 %t3, %e; @%v0 bra JOIN; ld.global.b32 %t3, [%at]; JOIN:",
        "selp.b32 %t5, 0, %c, %v0; shl.b32 %t3, %e, %t5;",
    ] {
        for ty in ["s32", "f32"] {
            protects(&bounded(), &format!("{ALWAYS} {choice} setp.lt.{ty} %v1, %t3, %e; {pair}"), ALWAYS);
        }
    }
    let loaded = FIRST_OF_PAIR.replace("HERE", "%e");
    protects(&bounded(), &format!("{loaded} setp.lt.f32 %v1, %t2, %e; {pair}"), "shr.u32");
}

#[test]
fn a_select_does_not_come_to_lose_the_sign_of_a_zero() {
    let hazards = [
        "selp.f32 %d, %t2, 0fBF800000, %p;",
        "setp.gt.f32 %v1, %a, %c; selp.f32 %d, 0f3F800000, %t2, %v1;",
        "mov.b32 %d, %t2; @%p mov.f32 %d, 0fBF800000;",
        "mov.f32 %d, 0fBF800000; @%p neg.f32 %d, %t2;",
        "slct.f32.s32 %d, %t2, 0fBF800000, %c;",
    ];
    for zero in [
        "selp.f32 %t2, 0f80000000, %b, %v0;",
        "selp.f32 %t3, 0f00000000, %b, %v0; neg.f32 %t2, %t3;",
        "selp.f32 %t3, 0f3F800000, %b, %v0; add.f32 %t3, %t3, 0fBF800000; neg.f32 %t2, %t3;",
        "selp.f64 %u0, 0d8000000000000000, %x, %v0; cvt.rn.f32.f64 %t2, %u0;",
        "mov.b32 %t2, 0x80000000; @%v0 bra JOIN; ld.global.b32 %t2, [%at]; JOIN:",
    ] {
        bounded().stops("fold", &format!("{ALWAYS} {zero} HERE"), "selp.f32 %d, %t2, 0f40000000, %p;", &hazards);
    }
    let unit = format!("{ALWAYS} selp.f32 %t2, 0fBF800000, %b, %v0; selp.f32 %d, HERE, %t2, %p;");
    bounded().stops("fold", &unit, "0f00000000", &["0f80000000"]);
    let widened = "mov.b16 %k0, HERE; @!%v0 ld.global.b16 %k0, [%at]; cvt.u32.u16 %t3, %k0; shl.b32 %t2, %t3, 16;";
    let widened = format!("{ALWAYS} {widened} selp.f32 %d, %t2, 0f3F800000, %p;");
    bounded().stops("fold", &widened, "0x4000", &["0x8000"]);
    let tested = "@!%v0 bra GO; setp.ne.b32 %v1, %b, 0xbf800000; @%v1 bra END; GO: selp.f32 %d, %b, HERE, %p; END:";
    bounded().stops("fold", &format!("{ALWAYS} {tested}"), "0f00000000", &["0f80000000"]);
}

#[test]
fn a_select_that_may_lose_the_sign_of_a_zero_keeps_its_condition() {
    let select = "selp.f32 %d, HERE, 0f3F800000, %v1;";
    let in_double = format!("cvt.f64.f32 %u0, %a; setp.gt.f64 %v1, %u0, 0.1; {select}");
    sm_90().stops("float/compare-double", &in_double, "0f00000000", &["0f80000000"]);
    let masked = format!("{ALWAYS} setp.gt.f32 %v2, %a, %b; and.pred %v1, %v2, %v0; {select}");
    bounded().stops("fold", &masked, "0f00000000", &["0f80000000"]);
}

#[test]
fn a_select_between_data_and_other_literals_is_free() {
    let best = "selp.f32 %t2, 0fFF7FFFFF, %a, %v0; selp.f32 %t3, %t2, %b, %p; selp.f32 %d, %t3, %t2, %q;";
    bounded().fires("fold", &format!("{ALWAYS} {best}"));
}

#[test]
fn a_negated_nan_keeps_its_select_where_its_bits_are_read() {
    let frame = format!("{ALWAYS} neg.f32 %t2, %a; selp.f32 %t3, %t2, %b, %v0; HERE");
    bounded().stops("fold", &frame, "mov.b32 %d, %t3;", &["shr.u32 %d, %t3, 31;"]);
}

#[test]
fn the_way_from_a_test_for_equality_to_a_factor_stays() {
    let test = "setp.ne.s32 %v1, %e, 1;";
    let zero = "shr.u32 %t6, %t4, 6;";
    // Only rewriting shows that this one is zero.
    let late_zero = "shl.b32 %t6, %b, 2; rem.u32 %t6, %t6, 4;";
    for way in [
        format!("{test} {late_zero} setp.eq.u32 %v2, %t6, 0; and.pred %v2, %v1, %v2; @%v2 bra END;"),
        format!("{test} selp.b32 %t5, 1, 0, %v1; selp.f32 %t5, %t5, 2.0, %v0; setp.ne.s32 %v2, %t5, 0; @%v2 bra END;"),
        format!("{test} @%v1 bra END; {late_zero} add.s32 %e, %e, %t6;"),
        format!("{test} and.pred %v2, %v1, %v0; @%v2 bra END;"),
        "set.ne.u32.s32 %t5, %e, 1; setp.ne.s32 %v1, %t5, 0; and.pred %v2, %v1, %v0; @%v2 bra END;".into(),
        "set.ne.f32.s32 %t5, %e, 1; setp.ne.f32 %v1, %t5, 0f00000000; and.pred %v2, %v1, %v0; @%v2 bra END;".into(),
        format!("{test} selp.b32 %t5, 1, 0, %v1; {zero} or.b32 %t5, %t5, %t6; setp.ne.s32 %v2, %t5, 0; @%v2 bra END;"),
        format!("@!%v0 bra GO; st.global.b32 [%at], %b; {test} @%v1 bra END; GO:"),
        format!("setp.gt.u32 %v2, %e, 1; @%v2 bra END; setp.eq.u32 %v2, %e, 0; @%v2 bra END; {test} @%v1 bra END;"),
        "mov.b32 %t5, %e; @%v0 bra JOIN; ld.global.b32 %t5, [%at]; JOIN: setp.ne.s32 %v1, %t5, 1; @%v1 bra END;".into(),
        "mov.b32 %t5, %e; @!%v0 ld.global.b32 %t5, [%at]; setp.ne.s32 %v1, %t5, 1; @%v1 bra END;".into(),
    ] {
        let start = if way.contains("%v0") || way.contains("%t4") { ALWAYS } else { "" };
        let frame = format!("{start} {way} cvt.rn.f32.u32 %t2, %e; HERE END:");
        let hazards = ["sin.approx.f32 %d, %t2;", "mul.f32 %t3, %a, %b; mul.f32 %t7, %t3, %t2; add.f32 %d, %t7, %c;"];
        bounded().stops("fold", &frame, "add.f32 %d, %t2, %c;", &hazards);
    }
}

/// A rewrite beside a chain of tests for equality, the first of which tests an approximate instruction's operand.
fn chain_of_tests(length: usize) -> String {
    let link = |index| {
        let (next, last) = (format!("%n{}", index + 1), format!("%n{index}"));
        format!("ld.global.b32 {next}, [%at+{}]; setp.ne.s32 %v0, {last}, {next}; @%v0 bra END;", 96 + 4 * index)
    };
    let links: String = (0..length).map(link).collect();
    format!(
        ".reg .b32 %n<16>; div.u32 %b, %b, 8; st.global.b32 [%at], %b; mov.b32 %n0, %e; {links}
        cvt.rn.f32.u32 %t2, %e; sin.approx.f32 %d, %t2; END:"
    )
}

#[test]
fn a_function_stays_in_which_tests_for_equality_lead_to_too_many_others() {
    sm_90().optimize(&chain_of_tests(3)).lacks("div.u32");
    sm_90().optimize(&chain_of_tests(12)).has("div.u32");
}

#[test]
fn a_function_stays_in_which_only_a_rewrite_starts_too_many_tests() {
    let rule = "rule back { cvt.rn.f64.u32 %t, %x; cvt.rzi.u32.f64 %d, %t; => mov.b32 %d, %x; }";
    let hidden = "cvt.rn.f64.u32 %u0, %e; cvt.rzi.u32.f64 %n0, %u0;";
    let [short, long] = [3, 12].map(|length| chain_of_tests(length).replace("mov.b32 %n0, %e;", hidden));
    sm_90().with(with_rules(rule)).fires("mine/back", &short);
    sm_90().with(with_rules(rule)).keeps(&long);
    sm_90().optimize(&long).lacks("div.u32");
}
