//! Reductions across lanes, which become `redux` only where the whole warp arrives together.

use crate::support::{sm_90, with_rules};

const LANE: &str = "mov.u32 %t4, %laneid; mov.u32 %t5, %ctaid.x;";

/// Reduces `%d` in place.
fn butterfly(operation: &str) -> String {
    let step = |offset| format!("shfl.sync.bfly.b32 %t2, %d, {offset}, 31, -1; {operation} %d, %d, %t2;\n");
    [16, 8, 4, 2, 1].map(step).concat()
}

/// Checks that a sum at `SUM` is rewritten if `INDEX` is that of the block, and stays if it is that of the lane.
#[track_caller]
fn needs_uniform_index(frame: &str) {
    let frame = format!("{LANE} {}", frame.replace("SUM", &butterfly("add.s32")).replace("INDEX", "HERE"));
    sm_90().stops("warp", &frame, "%t5", &["%t4"]);
}

#[test]
fn lanes_in_two_arms_keep_their_shuffles() {
    needs_uniform_index("setp.lt.u32 %v0, INDEX, 16; @%v0 bra ELSE; SUM bra JOIN; ELSE: mov.b32 %d, 0; SUM JOIN:");
}

#[test]
fn no_lane_may_have_left() {
    needs_uniform_index("setp.lt.u32 %v0, INDEX, 16; @%v0 ret; SUM");
    needs_uniform_index("setp.lt.u32 %v0, INDEX, 16; @%v0 bra STAY; st.global.b32 [%at], %a; ret; STAY: SUM");
}

#[test]
fn every_lane_must_make_each_trip_of_a_loop() {
    let step = "add.u32 %t6, %t6, 1; setp.lt.u32 %v0, %t6, 3;";
    needs_uniform_index(&format!("and.b32 %t6, INDEX, 1; LOOP: SUM {step} @%v0 bra LOOP;"));
    needs_uniform_index(&format!("and.b32 %t6, INDEX, 1; LOOP: SUM {step} @!%v0 ret; @%p bra LOOP;"));
}

#[test]
fn lanes_that_part_and_join_again_are_together_unless_some_shuffled_meanwhile() {
    let frame = format!("{LANE} setp.lt.u32 %v0, %t4, 16; @%v0 bra JOIN; HERE JOIN: {}", butterfly("add.s32"));
    sm_90().stops("warp", &frame, "add.s32 %d, %d, %a;", &["shfl.sync.bfly.b32 %e, %a, 1, 31, -1;"]);
}

#[test]
fn a_call_may_end_some_lanes() {
    let kernel = sm_90()
        .after(".func leave() { .reg .pred p; .reg .b32 l; mov.u32 l, %laneid; setp.ne.u32 p, l, 0; @p exit; ret; }");
    let sum = butterfly("add.s32");
    let (steps, last) = sum.split_at(sum.rfind("add.s32").unwrap());
    kernel.stops("warp", &format!("{steps} HERE {last}"), "", &["call leave;"]);
    kernel.stops("warp", &format!("HERE bra NEXT; NEXT: {sum}"), "", &["call leave;"]);
}

#[test]
fn any_part_of_a_warp_may_call_a_function() {
    let body = format!(".reg .b32 %t2; mov.b32 %d, %a; {} ret;", butterfly("add.s32"));
    let module = format!(".version 8.0\n.target sm_90\n.visible .func (.reg .b32 %d) sum(.reg .b32 %a) {{ {body} }}");
    assert_eq!(crate::support::output(&module), module.as_bytes());
}

#[test]
fn a_shuffle_may_write_a_predicate_that_nothing_reads() {
    let sum = butterfly("add.s32").replace("%t2, %d,", "%t2|%v0, %d,").replace("31, -1", "%t6, %t7");
    let frame = format!("mov.u32 %t6, 31; mov.u32 %t7, -1; {sum} HERE");
    sm_90().stops("warp", &frame, "", &["selp.b32 %e, 1, 2, %v0;"]);
    sm_90().optimize(&frame.replace("HERE", "")).lacks("shfl");
}

#[test]
fn a_reduction_toward_lane_0_needs_that_lane_s_result() {
    let frame = butterfly("max.u32").replace("bfly", "down") + "shfl.sync.idx.b32 %d|%v0, %d, HERE, 31, -1;";
    sm_90().stops("warp/down", &frame, "0", &["1"]);
}

#[test]
fn reductions_of_64_bits_keep_no_shuffle() {
    for operation in ["xor.b64", "add.s64", "min.s64", "max.u64"] {
        let step = |offset| {
            format!(
                "mov.b64 {{%t2, %t3}}, %w; shfl.sync.bfly.b32 %t5|%v0, %t3, {offset}, 31, -1;
                shfl.sync.bfly.b32 %t4|%v1, %t2, {offset}, 31, -1; mov.b64 %u0, {{%t4, %t5}}; {operation} %w, %u0, %w;\n"
            )
        };
        sm_90().fires("warp", &[1, 2, 4, 8, 16].map(step).concat()).lacks("shfl");
        let by_nvcc = |offset| {
            format!(
                "cvt.u32.u64 %t2, %w; shr.u64 %u1, %w, 32; cvt.u32.u64 %t3, %u1;
                shfl.sync.bfly.b32 %t5|%v0, %t3, {offset}, 31, -1; shfl.sync.bfly.b32 %t4|%v1, %t2, {offset}, 31, -1;
                cvt.u64.u32 %u2, %t5; cvt.u64.u32 %u3, %t4; bfi.b64 %u0, %u2, %u3, 32, 32; {operation} %w, %u0, %w;\n"
            )
        };
        sm_90().fires("warp", &[16, 8, 4, 2, 1].map(by_nvcc).concat()).lacks("shfl");
    }
}

#[test]
fn a_users_rule_moves_only_a_shuffle_of_the_whole_warp() {
    let rule = "rule late { shfl.sync.bfly.b32 %t, %x, 1, 31, %m; not.b32 %d, %t;
        => not.b32 %n, %x; shfl.sync.bfly.b32 %d, %n, 1, 31, %m; }";
    let frame = "shfl.sync.bfly.b32 %t2, %a, 1, 31, HERE; not.b32 %d, %t2;";
    sm_90().with(with_rules(rule)).stops("mine", frame, "-1", &["%b", "0xffff"]);
}

#[test]
fn a_maximum_whose_nan_could_be_seen_takes_a_rule_that_keeps_it() {
    let maximum = butterfly("max.f32");
    sm_90().fires("warp/magnitude", &format!("abs.f32 %d, %d; {maximum} red.global.max.s32 [%at+96], %d;"));
    sm_90().fires("warp/ordered-with-nan", &format!("{maximum} red.global.max.s32 [%at+96], %d;"));
    sm_90().fires("warp/ordered", &format!("{maximum} sub.rn.f32 %d, %a, %d;"));
    // The rule's own test for a NaN is none that ptxas folds on a range.
    let magnitude = "not.b32 %d, %a; abs.f32 %d, %d; add.rn.f32 %d, %d, 0fBF800000;";
    sm_90().fires("warp", &format!("{magnitude} {maximum} red.global.max.s32 [%at+96], %d;"));
}
