//! What an instruction does beside writing its first operand: flags, second results, asynchronous access, the unknown.

use ptx_opt::Options;

use crate::support::{Outcome, SATURATE, kernel, optimize_unassembled, sm_90};

const CLAMP: &str = "max.f32 %t2, %a, 0f00000000; HERE min.f32 %d, %t2, 0f3F800000;";

#[test]
fn an_add_that_sets_the_carry_outlives_its_result() {
    let frame = "and.b32 %t2, %b, 15; HERE %t3, %t2, -3; and.b32 %t4, %t3, 0; or.b32 %t4, %t4, 5;
        bfe.u32 %d, %a, 3, %t4; addc.u32 %e, %c, 0;";
    let start = "add.cc.u32 %t5, %a, %b; ";
    sm_90().fires("bfe", &(start.to_owned() + &frame.replace("HERE", "add.u32"))).lacks("%t3, %t2, -3");
    sm_90().fires("bfe", &(start.to_owned() + &frame.replace("HERE", "add.cc.u32"))).has("add.cc.u32 %t3, %t2, -3");
}

#[test]
fn a_sum_with_a_carry_is_not_the_sum_of_its_operands() {
    let frame = "add.cc.u32 %t3, %b, %c; mov.b32 %t4, 2; HERE %t2, %t4, 3; bfe.u32 %d, %a, 3, %t2;";
    sm_90().stops("bfe", frame, "add.u32", &["addc.u32", "addc.cc.u32"]);
}

#[test]
fn a_rewrite_between_the_two_halves_of_a_wide_add_keeps_the_carry() {
    let body = "add.cc.u32 %t2, %a, %b; div.u32 %t3, %c, 7; bfe.s32 %t4, %t3, 2, 9; addc.u32 %d, %t4, 0;";
    assert_eq!(sm_90().fires("bfe", body).body().matches(".cc").count(), 1);
}

#[test]
fn an_instruction_with_an_effect_outlives_its_result() {
    let frame = "HERE and.b32 %t3, %t2, 0; or.b32 %t3, %t3, 5; bfe.u32 %d, %a, 3, %t3;";
    sm_90().fires("bfe", &frame.replace("HERE", "popc.b32 %t2, %b;")).lacks("popc");
    for effect in [
        "atom.global.add.u32 %t2, [%at], 1;",
        "ld.volatile.global.b32 %t2, [%at];",
        "shfl.sync.bfly.b32 %t2, %b, 1, 31, -1;",
        "vote.sync.ballot.b32 %t2, %p, -1;",
        "bar.red.popc.u32 %t2, 0, %p;",
    ] {
        sm_90().fires("bfe", &frame.replace("HERE", effect)).has(effect);
    }
}

#[test]
fn the_result_after_the_bar_is_a_definition() {
    let frame = "setp.eq.u32 %v0, 1, 1; HERE selp.b32 %t2, 5, %b, %v0; bfe.u32 %d, %a, 3, %t2;";
    let hazards = ["setp.lt.u32 %v1|%v0, %b, %c;", "shfl.sync.up.b32 %e|%v0, %b, 1, 0, -1;", "elect.sync _|%v0, -1;"];
    sm_90().stops("bfe", frame, "setp.lt.u32 %v1|%v2, %b, %c;", &hazards);
}

#[test]
fn a_leading_register_that_is_only_read_keeps_its_value_and_its_producer() {
    for reader in ["bar.warp.sync %t2;", "nanosleep.u32 %t2;", "red.global.add.u32 [%at], %t2;"] {
        sm_90().fires(SATURATE, &CLAMP.replace("HERE", reader)).has("max.f32 %t2");
    }
}

#[test]
fn a_call_writes_its_results_and_reads_its_arguments() {
    let caller = sm_90().after(".func (.reg .b32 out) next(.reg .b32 in) { add.u32 out, in, 1; ret; }");
    caller.spares(SATURATE, &CLAMP.replace("HERE", "call (%t2), next, (%b);"));
    caller.fires(SATURATE, &CLAMP.replace("HERE", "call (%e), next, (%t2);")).has("max.f32 %t2");
}

#[test]
fn the_result_of_a_function_is_read_by_its_caller() {
    let callee = ".func (.reg .b32 floor) clamp(.reg .b32 in, .reg .b64 to) { .reg .b32 both;
        max.f32 floor, in, 0f00000000; min.f32 both, floor, 0f3F800000; st.global.b32 [to], both; ret; }";
    sm_90().after(callee).fires(SATURATE, "call (%d), clamp, (%a, %at);").has("max.f32 floor");
}

fn wgmma(accumulator: &str, within: &str) -> String {
    format!(
        "wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {{{accumulator}, %t5, %t6, %t7}}, %x, %y, %p, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; {within} wgmma.wait_group.sync.aligned 0;"
    )
}

#[test]
fn an_accumulator_is_read_and_written() {
    let hopper = kernel("8.4", "sm_90a");
    hopper.stops(SATURATE, CLAMP, &wgmma("%t4", ""), &[&wgmma("%t2", "")]);
    let feeds = format!("max.f32 %t2, %a, 0f00000000; min.f32 %d, %t2, 0f3F800000; {}", wgmma("%t2", ""));
    hopper.optimize(&feeds).has("max.f32 %t2");
}

#[test]
fn an_accumulator_is_not_touched_while_its_multiply_runs() {
    let body = format!("max.f32 %t2, %a, 0f00000000; {}", wgmma("%a", "min.f32 %d, %t2, 0f3F800000;"));
    let outcome = kernel("8.4", "sm_90a").optimize(&body);
    assert!(!outcome.body().split_once("commit_group").unwrap().1.contains("%a"), "{}", outcome.body());
}

#[test]
fn a_load_from_tensor_memory_is_not_read_before_its_wait() {
    let load = |to| format!("tcgen05.ld.sync.aligned.32x32b.x1.b32 {{{to}}}, [%b];");
    let blackwell = kernel("8.7", "sm_100a");
    blackwell.stops(SATURATE, CLAMP, &load("%e"), &[&load("%t2")]);
    let body = CLAMP.replace("HERE", &load("%a")) + "tcgen05.wait::ld.sync.aligned; mov.b32 %e, %a;";
    blackwell.optimize(&body).lacks("cvt.sat.f32.f32 %d, %a;");
}

fn in_the_future(body: &str) -> Outcome {
    optimize_unassembled(kernel("11.2", "sm_140").module(body).as_bytes(), &Options::default())
}

#[test]
fn code_around_an_unknown_instruction_is_still_optimized() {
    let unknown = "frobnicate.sync.L3::lazy.b32 %e|%v0, {%b, %c}, [%at+8, {%t3}], 0x10;";
    assert!(in_the_future(&CLAMP.replace("HERE", unknown)).has(unknown).has_fired(SATURATE));
}

#[test]
fn an_unknown_instruction_may_write_and_read_any_of_its_registers() {
    for unknown in ["frobnicate.b32 %e, %t2;", "frobnicate [%t2];", "abs.novel.f32 %e, %t2;", "frobnicate {%b, %t2};"] {
        let body = CLAMP.replace("HERE", unknown);
        assert_eq!(in_the_future(&body).body(), body);
    }
    in_the_future(&(CLAMP.replace("HERE", "") + "frobnicate.b32 %t2, %b;")).has("max.f32 %t2");
    in_the_future(&CLAMP.replace("HERE", "frobnicate.b32 %e, %a;")).lacks("cvt.sat.f32.f32 %d, %a;");
}

#[test]
fn an_unknown_modifier_makes_a_known_instruction_unknown() {
    for body in ["bfe.novel.u32 %d, %a, 3, 5;", "max.novel.f32 %t2, %a, 0f00000000; min.f32 %d, %t2, 0f3F800000;"] {
        assert_eq!(in_the_future(body).body(), body);
        assert_ne!(in_the_future(&body.replace(".novel", "")).body(), body.replace(".novel", ""));
    }
}
