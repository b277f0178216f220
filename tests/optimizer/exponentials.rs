//! One test for a group of `ex2`.

use crate::support::{kernel, sm_90};

const RULE: &str = "ftz/ex2-group";

/// Six in a row, with `HERE` after the third.
const GROUP: &str = "ex2.approx.f32 %t2, %a; ex2.approx.f32 %t3, %b; ex2.approx.f32 %t4, %c; HERE
    ex2.approx.f32 %t5, %t0; ex2.approx.f32 %d, %d; ex2.approx.f32 %t6, %e;
    st.global.v4.b32 [%at+96], {%t2, %t3, %t4, %t5}; mov.b32 %e, %t6;";

fn group() -> String {
    GROUP.replace("%d, %d;", "%t7, %d;") + "mov.b32 %d, %t7;"
}

#[test]
fn members_move_only_past_what_leaves_them_alone() {
    let hazards = ["add.rn.f32 %t0, %t0, %t2;", "not.b32 %a, %b;", "@%p mov.b32 %t3, %c;", "bar.sync 0;", "@%p ret;"];
    sm_90().stops(RULE, &group(), "add.rn.f32 %t0, %t0, %a;", &hazards);
}

#[test]
fn a_member_may_overwrite_its_own_argument() {
    let body = GROUP.replace("%d, %d;", "%t7, %d;").replace("%t6, %e;", "%e, %e;").replace("%e, %t6;", "%d, %t7;");
    sm_90().fires(RULE, &body.replace("HERE", ""));
}

#[test]
fn a_group_between_a_product_and_its_sum_stays_in_their_block() {
    let frame = format!("mulHERE.f32 %t8, %a, %b; {} add.f32 %d, %t8, %d;", group().replace("HERE", ""));
    sm_90().stops(RULE, &frame, ".rn", &[""]);
}

#[test]
fn a_literal_argument_is_left_to_ptxas() {
    sm_90().stops(RULE, &group(), "", &["mov.b32 %t0, 0f3FC00000;"]);
}

#[test]
fn a_target_with_a_dearer_test_needs_a_larger_group() {
    kernel("8.4", "sm_80").spares(RULE, &group().replace("HERE", ""));
}

#[test]
fn the_threads_rejoin_for_a_reduction() {
    let steps =
        [16, 8, 4, 2, 1].map(|lane| format!("shfl.sync.bfly.b32 %t9, %c, {lane}, 31, -1; add.s32 %c, %c, %t9;"));
    let body = group().replace("HERE", "") + &steps.concat() + "st.global.b32 [%at+112], %c;";
    sm_90().launched(".reqntid 32").fires(RULE, &body).has("redux");
}
