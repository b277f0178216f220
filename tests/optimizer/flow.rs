//! A rule sees values and not registers: guards, redefinition, joins, loops and jump tables.

use crate::support::{SATURATE, sm_90};

const FLOOR: &str = "max.f32 %t2, %a, 0f00000000;";
const CEILING: &str = "min.f32 %d, %t2, 0f3F800000;";

/// `bfe` expands only if its length is known, and here that depends on what `HERE` does to `%t2`.
const FIELD: &str = "mov.b32 %t2, 5; HERE bfe.u32 %d, %a, 3, %t2;";

#[test]
fn a_guarded_instruction_stays_guarded() {
    sm_90().fires(SATURATE, &format!("{FLOOR} @!%p {CEILING}")).has("@!%p cvt.sat.f32.f32 %d, %a;");
    sm_90().fires("bfe", "@%p bfe.s32 %d, %d, 3, 5;").has("@%p shr.s32 %d,");
}

#[test]
fn a_guarded_producer_counts_only_under_the_same_guard() {
    let frame = format!("mov.b32 %t2, %b; @%p {FLOOR} HERE {CEILING}");
    sm_90().stops(SATURATE, &frame, "@%p", &["", "@!%p", "@%q"]);
}

#[test]
fn a_guard_that_is_redefined_is_another_guard() {
    let frame = format!("mov.b32 %t2, %b; @%p {FLOOR} HERE @%p {CEILING}");
    sm_90().stops(SATURATE, &frame, "setp.gt.u32 %q, %b, %c;", &["setp.gt.u32 %p, %b, %c;", "@%q not.pred %p, %p;"]);
}

#[test]
fn what_a_guarded_instruction_leaves_in_place_is_not_dead() {
    sm_90().fires(SATURATE, "max.f32 %d, %a, 0f00000000; @%p min.f32 %d, %d, 0f3F800000;").has("max.f32 %d");
    sm_90().fires(SATURATE, "max.f32 %d, %a, 0f00000000; min.f32 %d, %d, 0f3F800000;").lacks("max.f32");
}

#[test]
fn a_producer_with_another_use_stays() {
    sm_90().fires(SATURATE, &format!("{FLOOR} {CEILING}")).lacks(FLOOR);
    for other in ["mov.b32 %e, %t2;", "@%p bra DONE; mov.b32 %e, %t2; DONE:", "@%p mov.b32 %t2, %b; mov.b32 %e, %t2;"] {
        sm_90().fires(SATURATE, &format!("{FLOOR} {CEILING} {other}")).has(FLOOR);
    }
}

#[test]
fn a_redefined_register_loses_its_producer() {
    let hazards = [
        "mov.b32 %t2, %b;",
        "@%p mov.b32 %t2, %b;",
        "ld.global.b32 %t2, [%at+4];",
        "mov.b64 {%t3, %t2}, %x;",
        "@%p bra SKIP; mov.b32 %t2, %b; SKIP:",
    ];
    let harmless = "@%p bra SKIP; mov.b32 %e, %b; SKIP:";
    sm_90().stops(SATURATE, &format!("{FLOOR} HERE {CEILING}"), harmless, &hazards);
    sm_90().stops("bfe", FIELD, harmless, &hazards);
}

#[test]
fn an_overwritten_operand_is_saved_first() {
    for overwrite in ["mov.b32 %a, %b;", "@%p mov.b32 %a, %b;", "@%p bra SKIP; ld.global.b32 %a, [%at+4]; SKIP:"] {
        let body = format!("{FLOOR} {overwrite} {CEILING} mov.b32 %e, %a;");
        sm_90().fires(SATURATE, &body).lacks("cvt.sat.f32.f32 %d, %a;");
    }
}

#[test]
fn a_producer_may_overwrite_its_own_operand() {
    let body = "max.f32 %a, %a, 0f00000000; min.f32 %d, %a, 0f3F800000; mov.b32 %e, %a;";
    sm_90().fires(SATURATE, body).has("max.f32 %a, %a").lacks("cvt.sat.f32.f32 %d, %a;");
}

#[test]
fn a_producer_that_a_branch_skips_does_not_count() {
    let frame = format!("mov.b32 %t2, %b; HERE {FLOOR} JOIN: {CEILING}");
    sm_90().stops(SATURATE, &frame, "", &["@%p bra JOIN;"]);
}

#[test]
fn a_value_from_the_last_trip_of_a_loop_is_not_the_first_one() {
    let tail = "add.s32 %t3, %t3, 1; setp.lt.u32 %v0, %t3, 3; @%v0 bra AGAIN;";
    let field = format!("mov.b32 %t3, 0; mov.b32 %t2, 5; AGAIN: bfe.u32 %d, %d, 1, %t2; HERE {tail}");
    sm_90().stops("bfe", &field, "", &["sub.s32 %t2, %t2, 1;", "@%p mov.b32 %t2, 2;"]);
    let clamp = format!("mov.b32 %t3, 0; {FLOOR} AGAIN: {CEILING} HERE {tail}");
    sm_90().stops(SATURATE, &clamp, "", &["mov.b32 %t2, %b;"]);
}

#[test]
fn an_operand_that_a_loop_overwrites_later_is_saved_before_it() {
    let body = format!(
        "mov.b32 %t3, 0; {FLOOR} AGAIN: {CEILING} neg.f32 %a, %a; mov.b32 %e, %a;
        add.s32 %t3, %t3, 1; setp.lt.u32 %v0, %t3, 2; @%v0 bra AGAIN;"
    );
    sm_90().fires(SATURATE, &body).lacks("cvt.sat.f32.f32 %d, %a;");
}

#[test]
fn a_use_on_the_next_trip_keeps_a_producer_alive() {
    let body = format!(
        "mov.b32 %t3, 0; mov.b32 %t2, %b; AGAIN: mov.b32 %e, %t2; {FLOOR} {CEILING}
        add.s32 %t3, %t3, 1; setp.lt.u32 %v0, %t3, 2; @%v0 bra AGAIN;"
    );
    sm_90().fires(SATURATE, &body).has(FLOOR);
}

#[test]
fn a_loop_with_two_entries_merges_values_too() {
    let frame = "mov.b32 %t3, 0; mov.b32 %t2, 5; @%p bra SECOND; FIRST: bfe.u32 %d, %d, 1, %t2;
        SECOND: HERE add.s32 %t3, %t3, 1; setp.lt.u32 %v0, %t3, 3; @%v0 bra FIRST;";
    sm_90().stops("bfe", frame, "", &["mov.b32 %t2, %t3;"]);
}

#[test]
fn a_jump_table_reaches_each_of_its_labels() {
    let frame = "and.b32 %t3, %b, 1; mov.b32 %t2, 9; TABLE: .branchtargets ONE, HERE; brx.idx %t3, TABLE;
        ONE: mov.b32 %t2, 5; TWO: bfe.u32 %d, %a, 3, %t2; THREE:";
    sm_90().stops("bfe", frame, "THREE", &["TWO"]);
}

#[test]
fn a_guarded_jump_table_also_falls_through() {
    let frame = "and.b32 %t3, %b, 1; mov.b32 %t2, 9; TABLE: .branchtargets ONE, ONE; HERE brx.idx %t3, TABLE;
        bra TWO; ONE: mov.b32 %t2, 5; TWO: bfe.u32 %d, %a, 3, %t2;";
    sm_90().stops("bfe", frame, "", &["@%p"]);
}

#[test]
fn a_path_that_leaves_brings_no_value_to_the_join() {
    let frame = "mov.b32 %t2, 5; @%p bra JOIN; mov.b32 %t2, %b; HERE JOIN: bfe.u32 %d, %a, 3, %t2;";
    sm_90().stops("bfe", frame, "ret;", &["@%q ret;"]);
    sm_90().stops("bfe", frame, "exit;", &["@%q exit;"]);
}

#[test]
fn a_bound_from_a_branch_holds_only_on_its_side() {
    let frame = "setp.lt.u32 %v0, %b, 60; HERE bfe.u64 %w, %x, %b, 4; SKIP:";
    sm_90().stops("bfe", frame, "@!%v0 bra SKIP;", &["@%v0 bra SKIP;", "@!%v0 bra NEXT; mov.b32 %e, 0; NEXT:"]);
}

#[test]
fn the_most_threads_bound_only_the_product_of_the_dimensions() {
    let field = |special| format!("mov.u32 %t2, {special}; bfe.u32 %d, %a, 3, %t2;");
    sm_90().launched(".reqntid 16, 1, 1").optimize(&field("%tid.y")).has("mov.b32 %d, 0;");
    sm_90().launched(".reqntid 16, 1, 1").fires("bfe", &field("%ntid.x"));
    sm_90().launched(".maxntid 16, 1, 1").keeps(&field("%tid.y"));
    sm_90().launched(".maxntid 16, 1, 1").keeps(&field("%ntid.x"));

    let position = "mov.u32 %t2, %tid.y; bfe.u64 %w, %x, %t2, 4;";
    sm_90().launched(".maxntid 256, 1, 1").fires("bfe", position);
    sm_90().launched(".maxntid 1, 128, 4").keeps(position);
}

#[test]
fn a_kernels_launch_bounds_do_not_hold_in_a_function() {
    let callee = ".func (.reg .b64 field) pick(.reg .b64 word) {
        .reg .b32 lane; mov.u32 lane, %tid.x; bfe.u64 field, word, lane, 4; ret; }";
    sm_90().after(callee).launched(".reqntid 32").spares("bfe", "call (%w), pick, (%x);");
}

#[test]
fn a_saved_copy_does_not_carry_a_branch_condition_past_the_join() {
    let body = "cvt.s64.s32 %u0, %a; ld.global.b32 %a, [%at+4];
        and.b64 %u1, %u0, -4294967296; setp.ne.b64 %v0, %u1, 0; @%v0 bra JOIN;
        div.u64 %w, %u0, %x;
        JOIN: setp.lt.s64 %v1, %u0, -134217728; selp.b32 %d, 1, 0, %v1;";
    sm_90().fires("divide/narrow-dividend", body).has("selp.b32 %d, 1, 0, %v1;");
}

#[test]
fn a_register_with_one_definition_still_loses_the_value_that_it_had_before() {
    let module = ".version 8.4\n.target sm_90\n.func (.reg .b32 %out) f(.reg .b32 %in, .reg .b32 %other) {
        .reg .b32 %t, %d; max.f32 %t, %in, 0f00000000; not.b32 %in, %other; min.f32 %d, %t, 0f3F800000;
        xor.b32 %out, %d, %in; ret; }";
    crate::support::optimize(module, &Default::default()).has("mov.b32 %opt_r0, %in;").has("%d, %opt_r0;");
}
