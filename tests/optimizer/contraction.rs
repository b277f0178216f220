//! ptxas fuses an unrounded `mul` and `add` if it sees the one reach the other and nothing else. No edit may change
//! what it sees. With `.rn` on the product there is nothing to fuse, which gives each test its twin.

use crate::support::{Kernel, kernel, sm_90};

/// Checks that `fragile` survives with a plain `mul` in place of `MUL`, and only then.
#[track_caller]
fn protects(kernel: &Kernel, frame: &str, fragile: &str) {
    kernel.optimize(&frame.replace("MUL", "mul.rn")).lacks(fragile);
    kernel.optimize(&frame.replace("MUL", "mul")).has(fragile);
}

/// A comparison that is always true, which ptx-opt knows from the launch bounds and ptxas does not.
const ALWAYS: &str = "mov.u32 %t4, %tid.x; setp.lt.u32 %v0, %t4, 64;";

fn bounded() -> Kernel {
    sm_90().launched(".maxntid 64")
}

#[test]
fn a_select_between_a_product_and_its_sum_stays_undecided() {
    let frame = format!("{ALWAYS} MUL.f32 %t2, %a, %b; selp.f32 %t3, %t2, %e, %v0; sub.f32 %d, %c, %t3;");
    protects(&bounded(), &frame, ALWAYS);
}

#[test]
fn a_store_of_the_product_that_never_runs_stays_undecided() {
    let frame = format!("{ALWAYS} MUL.f64 %u0, %x, %y; @!%v0 st.global.f64 [%at], %u0; add.f64 %w, %w, %u0;");
    protects(&bounded(), &frame, ALWAYS);
}

#[test]
fn a_branch_around_another_use_stays_undecided() {
    let frame =
        format!("{ALWAYS} MUL.f32 %t2, %a, %b; @%v0 bra SUM; st.global.f32 [%at], %t2; SUM: add.f32 %d, %t2, %c;");
    protects(&bounded(), &frame, ALWAYS);
}

#[test]
fn a_guard_on_a_redefinition_of_the_product_stays_undecided() {
    let frame = format!("{ALWAYS} MUL.f16 %k0, %h, %g; @!%v0 mov.b16 %k0, %h; add.f16 %g, %k0, %g;");
    protects(&bounded(), &frame, ALWAYS);
}

#[test]
fn the_last_other_use_of_a_product_does_not_die() {
    let frame = "MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c; bfe.u32 %e, %t2, 40, 4;";
    protects(&sm_90(), frame, "bfe.u32 %e, %t2, 40, 4;");
}

#[test]
fn a_mixed_precision_add_does_not_take_a_product() {
    let scalar = "MUL.f32 %t2, %a, %b; cvt.f32.f16 %t3, %h; add.f32 %d, %t3, %t2;";
    protects(&kernel("8.7", "sm_100"), scalar, "add.f32 %d");
    let packed = "MUL.f32x2 %u0, %x, %y; cvt.f32.f16 %t2, %h; cvt.f32.f16 %t3, %g; mov.b64 %u1, {%t2, %t3};
        add.f32x2 %w, %u0, %u1;";
    protects(&kernel("9.4", "sm_107a"), packed, "add.f32x2 %w");
}

#[test]
fn a_product_stays_a_product_through_copies_and_negation() {
    let frame = "MUL.f32 %t2, %a, %b; mov.b32 %t4, %t2; neg.f32 %t5, %t4; cvt.f32.f16 %t3, %h; add.f32 %d, %t3, %t5;";
    protects(&kernel("8.7", "sm_100"), frame, "add.f32 %d");
}

#[test]
fn a_product_of_halves_is_not_made_an_fma_if_it_reaches_an_add() {
    let frame = "cvt.f32.f16 %t2, %h; cvt.f32.f16 %t3, %g; MUL.f32 %t4, %t2, %t3; add.f32 %d, %t4, %c;";
    protects(&kernel("8.7", "sm_100"), frame, ".f32 %t4, %t2, %t3;");
}

#[test]
fn an_argument_may_be_a_product_since_ptxas_inlines() {
    let callee = |add| {
        format!(
            ".func (.reg .f32 sum) widen(.reg .b16 half, .reg .f32 other) {{
            .reg .f32 wide; cvt.f32.f16 wide, half; {add}.f32 sum, wide, other; ret; }}"
        )
        .leak()
    };
    let body = "mul.rn.f32 %t2, %a, %b; call (%d), widen, (%h, %t2);";
    kernel("8.7", "sm_100").after(callee("add.rn")).fires("mixed", body);
    kernel("8.7", "sm_100").after(callee("add")).spares("mixed", body);
}

#[test]
fn code_beside_a_fused_pair_is_still_optimized() {
    let pair = "mul.f32 %t2, %t3, %b; add.f32 %d, %t2, %c;";
    sm_90().fires("bfe", &format!("bfe.u32 %e, %a, 3, 5; cvt.rn.f32.u32 %t3, %e; {pair}")).has(pair);
}
