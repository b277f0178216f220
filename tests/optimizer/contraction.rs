//! ptxas fuses an unrounded `mul` and `add` if it sees the one reach the other and nothing else. No edit may change
//! what it sees. With `.rn` on the product there is nothing to fuse, which gives each test its twin.

use crate::support::{Kernel, kernel, sm_90};

/// Checks that `fragile` survives with a plain `mul` in place of `MUL`, and only then.
#[track_caller]
pub fn protects(kernel: &Kernel, frame: &str, fragile: &str) {
    kernel.optimize(&frame.replace("MUL", "mul.rn")).lacks(fragile);
    kernel.optimize(&frame.replace("MUL", "mul")).has(fragile);
}

/// A comparison that is always true, which ptx-opt knows from the launch bounds and ptxas does not.
pub const ALWAYS: &str = "mov.u32 %t4, %tid.x; setp.lt.u32 %v0, %t4, 64;";

pub fn bounded() -> Kernel {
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
fn a_branch_around_the_product_stays_undecided() {
    for arms in [
        "@!%v0 bra SUM; MUL.f32 %a, %a, %b;",
        "@%v0 bra ELSE; MUL.f32 %a, %a, %b; bra.uni SUM; ELSE: MUL.f32 %a, %e, %b;",
    ] {
        protects(&bounded(), &format!("{ALWAYS} {arms} SUM: add.f32 %d, %a, %c;"), ALWAYS);
    }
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

#[test]
fn what_ptxas_expands_into_branches_stays_between_a_pair() {
    let splitters = ["div.rn.f32 %e, %e, 0f40800000;", "rem.s32 %e, %e, 8;", "div.u64 %w, %w, 10;"];
    for splitter in splitters {
        protects(&sm_90(), &format!("MUL.f32 %t2, %a, %b; {splitter} sub.f32 %d, %t2, %c;"), splitter);
        sm_90().optimize(&format!("{splitter} mul.f32 %t2, %a, %b; sub.f32 %d, %t2, %c;")).lacks(splitter);
    }
}

#[test]
fn a_callee_between_a_pair_keeps_its_branches() {
    let callee = sm_90().after(".func (.reg .b32 r) quarter(.reg .b32 x) { div.rn.f32 r, x, 0f40800000; ret; }");
    protects(&callee, "MUL.f32 %t2, %a, %b; call (%e), quarter, (%e); add.f32 %d, %t2, %c;", "div.rn.f32 r");
}

#[test]
fn a_factor_does_not_become_a_literal() {
    let three = "mov.u32 %t4, %tid.x; shr.u32 %t5, %t4, 6; add.s32 %t6, %t5, 3;";
    let frame = format!("{three} cvt.rn.f32.s32 %t3, %t6; MUL.f32 %t2, %t3, 0f3DCCCCCD; sub.f32 %d, %t2, %c;");
    protects(&bounded(), &frame, three);
}

#[test]
fn a_product_gets_no_scale_that_ptxas_would_merge_or_drop() {
    protects(&sm_90(), "MUL.f32 %t2, %a, %b; div.rn.f32 %d, %t2, 0f40000000;", "div.rn");
    sm_90().optimize("mul.f32 %t2, %a, %b; div.rn.f32 %d, %t2, 0f42000000;").lacks("div.rn");
    let one = format!("{ALWAYS} selp.b32 %t5, 0x3F800000, %e, %v0;");
    let frame = format!("{one} MUL.f32 %t2, %a, %b; mul.rn.f32 %t3, %t2, %t5; add.f32 %d, %t3, %c;");
    protects(&bounded(), &frame, &one);
}

#[test]
fn a_loop_that_carries_a_product_keeps_its_size() {
    let frame = "mov.b32 %t2, 0; LOOP: add.f32 %d, %d, %t2; MUL.f32 %t2, %d, %b; div.u32 %e, %e, 8;
        setp.gt.u32 %v0, %e, 9; @%v0 bra LOOP;";
    protects(&sm_90(), frame, "div.u32");
}

#[test]
fn an_index_into_a_local_array_of_products_stays_unknown() {
    let index = "shr.u32 %t5, %t4, 6;";
    let frame = format!(
        ".local .b32 slots[2]; mov.u32 %t4, %tid.x; {index} mov.u32 %t6, slots; mad.lo.s32 %t7, %t5, 4, %t6;
        mul.f32 %t2, %a, %b; st.local.b32 [%t6], %t2; ld.local.b32 %t3, [%t7]; add.f32 %d, %t3, %c;"
    );
    bounded().optimize(&frame).has(index);
    bounded().optimize(&frame.replace("mul.f32", "mul.rn.f32")).lacks(index);
}

#[test]
fn an_approximate_instruction_gets_no_literal() {
    let direct = "mov.u32 %t4, %tid.x; shr.u32 %t5, %t4, 6;";
    // ptxas would see through a shift in place of this division.
    let indirect = "and.b32 %t3, %a, 7; div.u32 %t4, %t3, 2; shr.u32 %t5, %t4, 2;";
    for zero in [direct, indirect] {
        let frame = |root| format!("{zero} cvt.rn.f32.u32 %t6, %t5; {root}.f32 %d, %t6;");
        bounded().optimize(&frame("rsqrt.approx.ftz")).has(zero);
        bounded().optimize(&frame("sqrt.rn")).lacks(zero);
    }
}

#[test]
fn nothing_changes_while_ptxas_may_decide_what_keeps_a_pair_apart() {
    let frame = "MUL.f32 %t2, %a, %b; @%v0 st.global.b32 [%at], %c; add.f32 %d, %t2, %c; div.u32 %e, %e, 10;";
    protects(&bounded(), &format!("{ALWAYS} {frame}"), "div.u32");
    bounded().optimize(&frame.replace("MUL", "mul").replace("%v0", "%p")).lacks("div.u32");
}

#[test]
fn nothing_changes_while_ptxas_may_decide_on_a_literal_divisor() {
    let choice = "@!%v0 bra SKIP; mov.b32 %b, 0x3DCCCCCD; st.global.b32 [%at], %c; SKIP:";
    let frame = |kind| format!("{ALWAYS} {choice} div.{kind}.f32 %d, %a, %b; div.u32 %e, %e, 10;");
    bounded().optimize(&frame("full")).has("div.u32");
    bounded().optimize(&frame("rn")).lacks("div.u32");
}

/// A pair, and a second use of its product that `%t3` alone carries on.
const SHARED: &str = "MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c; cvt.rzi.u32.f32 %t3, %t2; mov.u32 %t4, %tid.x;";
/// ptx-opt knows from the launch bounds that this gives zero, and ptxas does not.
const ZERO: &str = "shr.u32 %t5, %t4, 6;";

#[test]
fn a_branch_on_a_product_keeps_something_to_decide() {
    for tail in [
        "setp.ne.and.u32 %v1, %t5, 0, %v0; @!%v1 bra END; st.global.b32 [%at], %c; END:",
        "@%v0 bra END; setp.eq.u32 %v1, %t5, 0; @%v1 bra END; st.global.b32 [%at], %c; END:",
        "@%v0 ret; setp.ne.u32 %v1, %t5, 0; @!%v1 ret;",
        "@%v0 bra END; add.u32 %e, %e, %t5; END:",
        "@%v0 bra END; mov.u32 %t5, 0; END: mov.u32 %e, %t5;",
        "mov.u32 %t6, 0; @%v0 bra END; mov.u32 %t6, %e; END: and.b32 %e, %t6, %t5;",
        "@%v0 mov.u32 %t5, 0; mov.u32 %e, %t5;",
    ] {
        protects(&bounded(), &format!("{SHARED} setp.lt.u32 %v0, %t3, 5; {ZERO} {tail}"), ZERO);
    }
}

#[test]
fn code_after_the_arms_of_a_branch_on_a_product_is_still_optimized() {
    let arms = "setp.lt.u32 %v0, %t3, 5; @%v0 bra END; st.global.b32 [%at], %c; END:";
    bounded().optimize(&format!("{SHARED} {arms} {ZERO} add.u32 %e, %e, %t5;").replace("MUL", "mul")).lacks(ZERO);
}

#[test]
fn a_comparison_with_a_product_stays_undecided() {
    let tail = "add.u32 %t6, %t5, 0x7fc00000; setp.lt.f32 %v0, %t2, %t6; selp.b32 %e, %e, 3, %v0;";
    protects(&bounded(), &format!("{SHARED} {ZERO} {tail}"), ZERO);
}

#[test]
fn a_loop_whose_next_trip_uses_a_product_keeps_its_back_edge() {
    let frame = "mov.u32 %t4, %tid.x; mov.b32 %t2, %c; LOOP: st.global.b32 [%at], %t2; MUL.f32 %t2, %d, %b;
        add.f32 %d, %t2, %c; setp.gt.u32 %v0, %t4, 64; @%v0 bra LOOP;";
    protects(&bounded(), frame, "bra LOOP");
}

/// Rules would turn each mask into code from which ptxas knows that it is zero.
#[test]
fn a_mask_on_a_use_of_a_product_stays_opaque() {
    let masks = [
        ("and.b32 %t6, %e, 7; div.u32 %t6, %t6, 2; shr.u32 %t5, %t6, 2;", "div.u32"),
        ("shl.b32 %t6, %e, 2; rem.u32 %t5, %t6, 4;", "rem.u32"),
    ];
    let tails = [
        "and.b32 %e, %t3, %t5;",
        "mul.lo.u32 %e, %t3, %t5;",
        "setp.ne.u32 %v0, %t5, 0; selp.b32 %e, %t3, 3, %v0;",
        "setp.ne.u32 %v0, %t5, 0; @%v0 st.global.b32 [%at], %t3;",
        "setp.lt.u32 %v0, %t3, %t5; selp.b32 %e, %a, 3, %v0;",
    ];
    for (mask, fragile) in masks {
        for tail in tails {
            protects(&sm_90(), &format!("{mask} {SHARED} {tail}"), fragile);
        }
    }
}

#[test]
fn a_division_between_a_scaled_product_and_its_sum_stays() {
    let frame = "MUL.f32 %t2, %a, %b; mul.rn.f32 %t3, %t2, 1.0; div.u32 %e, %e, 2; add.f32 %d, %t3, %c;";
    sm_90().optimize(&frame.replace("MUL", "mul")).has("div.u32");
}

#[test]
fn a_use_of_a_product_stays_alive_through_a_local_array() {
    let tail = "st.local.b32 [slot], %t3; ld.local.b32 %t6, [slot]; and.b32 %e, %t6, %t5;";
    protects(&bounded(), &format!(".local .b32 slot; {SHARED} {ZERO} {tail}"), ZERO);
}

#[test]
fn the_index_of_a_local_array_that_holds_a_use_of_a_product_stays_unknown() {
    let tail = "mov.u32 %t7, slots; st.local.b32 [%t7], %t3; st.local.b32 [%t7+4], %c;
        mad.lo.s32 %t8, %t5, 4, %t7; ld.local.b32 %e, [%t8+4];";
    protects(&bounded(), &format!(".local .align 4 .b8 slots[16]; {SHARED} {ZERO} {tail}"), ZERO);
}

#[test]
fn a_use_of_a_product_stays_alive_in_a_callee_and_in_a_caller() {
    let masks = ".func (.reg .b32 r) f(.reg .b32 x, .reg .b32 y) {
        .reg .b32 t; and.b32 t, y, 7; div.u32 t, t, 8; and.b32 r, x, t; ret; }";
    protects(&bounded().after(masks), &format!("{SHARED} call (%e), f, (%t3, %e);"), "div.u32 t");

    let multiplies = ".func (.reg .b32 r) f(.reg .b32 x, .reg .b64 at) {
        .reg .b32 p; mul.f32 p, x, x; cvt.rzi.u32.f32 r, p; add.f32 p, p, x; st.global.b32 [at], p; ret; }";
    let caller = format!("mov.u32 %t4, %tid.x; {ZERO} call (%t3), f, (%a, %at); and.b32 %e, %t3, %t5;");
    bounded().after(multiplies).optimize(&caller).has(ZERO);
}

#[test]
fn a_branch_on_literals_that_ptxas_does_not_fold_stays() {
    for one in ["div.u32 %t5, 9, 9;", "prmt.b32 %t5, 256, 0, 0x4441;", "lop3.b32 %t5, 1, 1, 1, 0x80;"] {
        let frame = format!(
            "{one} setp.eq.u32 %v0, %t5, 1; MUL.f32 %t2, %a, %b; @%v0 bra SUM; st.global.f32 [%at], %t2;
            SUM: add.f32 %d, %t2, %c;"
        );
        protects(&sm_90(), &frame, "st.global.f32 [%at], %t2;");
    }
}

/// Zero, which ptxas sees only once the remainder is a mask.
const REMAINDER: &str = "rem.u32 %t5, %t6, 4;";

#[test]
fn a_remainder_that_hides_a_factor_stays() {
    let frame = format!("shl.b32 %t6, %e, 2; {REMAINDER} cvt.rn.f32.u32 %t7, %t5; MUL.f32 %t2, %a, %t7;");
    protects(&sm_90(), &(frame + "add.f32 %d, %t2, %c;"), REMAINDER);
}

#[test]
fn a_choice_on_a_product_keeps_its_alternatives_apart() {
    let start = "MUL.f32 %t2, %a, %b; add.f32 %d, %t2, %c; setp.gt.f32 %v0, %t2, %c; shl.b32 %t6, %t0, 2;";
    for choice in [
        "@%v0 bra END; add.s32 %e, %e, %t5; END:",
        "@%v0 add.s32 %e, %e, %t5;",
        "add.s32 %t7, %e, %t5; mov.b32 %t8, %t7; selp.b32 %e, %e, %t8, %v0;",
        "add.s32 %t7, %e, %t5; @%v0 bra ELSE; st.global.b32 [%at], %t7; bra.uni END; ELSE: st.global.b32 [%at], %e; END:",
    ] {
        protects(&sm_90(), &format!("{start} {REMAINDER} {choice}"), REMAINDER);
    }
}

#[test]
fn a_product_times_what_launch_bounds_make_one_keeps_its_other_uses() {
    let one = "mov.u32 %t8, %tid.x; and.b32 %t6, %t8, 64; add.s32 %t6, %t6, 1; cvt.rn.f32.u32 %t7, %t6;";
    let pair = "MUL.f32 %t2, %a, %b; mul.rn.f32 %t3, %t2, %t7; add.f32 %d, %t3, %c;";
    protects(&bounded(), &format!("{one} {pair} mov.u32 %t4, %tid.x; {ZERO} and.b32 %e, %t2, %t5;"), ZERO);
}

#[test]
fn two_products_do_not_become_one() {
    let stored = "shr.u32 %t2, %t0, 4; and.b32 %t3, %t2, 15; cvt.rn.f32.u32 %t4, %t3; MUL.f32 %e, %t4, %a;";
    let summed = "bfe.u32 %t5, %t0, 4, 4; cvt.rn.f32.u32 %t6, %t5; MUL.f32 %t7, %t6, %a; add.f32 %d, %t7, %c;";
    protects(&sm_90(), &format!("{stored} {summed}"), "bfe.u32");
}

/// The ways in which ptxas, and not ptx-opt, comes to know that `%t4` is 12.
const TWELVE: [&str; 5] = [
    "add.s32 %t8, %t0, 12; sub.s32 %t4, %t8, %t0;",
    "xor.b32 %t8, %t0, 12; xor.b32 %t4, %t8, %t0;",
    "call (%t4), twelve, ();",
    ".local .b32 slot; st.local.b32 [slot], 12; ld.local.b32 %t4, [slot];",
    "mov.b32 %t4, %e; setp.ne.u32 %v0, %e, 12; @%v0 bra END;",
];

fn with_twelve() -> Kernel {
    sm_90().after(".func (.reg .b32 r) twelve() { mov.b32 r, 12; ret; }")
}

#[test]
fn float_arithmetic_on_literals_stays_where_ptxas_may_fold_it() {
    let rounded = "cvt.rn.bf16.f32 %k0, %t6;";
    for start in TWELVE.into_iter().chain(["mov.b32 %t4, 12;"]) {
        let factor = format!("{start} cvt.rn.f32.u32 %t6, %t4; {rounded} cvt.f32.bf16 %t5, %k0;");
        with_twelve().optimize(&(factor + "mul.f32 %t2, %t5, 0f3F333333; sub.f32 %d, %t2, %c; END:")).has(rounded);
    }
    let unknown =
        format!("mov.b32 %t6, %a; {rounded} cvt.f32.bf16 %t5, %k0; mul.f32 %t2, %t5, %b; sub.f32 %d, %t2, %c;");
    with_twelve().optimize(&unknown).lacks(rounded);
    let literal = format!("mov.b32 %t6, 0f3E99999A; {rounded} cvt.f32.bf16 %t5, %k0; MUL.f32 %t2, %t5, 0f3F333333;");
    protects(&sm_90(), &(literal + "sub.f32 %d, %t2, %c;"), rounded);
}

#[test]
fn a_division_of_what_ptxas_may_know_stays_before_a_factor() {
    for start in TWELVE {
        let frame = format!("{start} div.u32 %t5, %t4, 4; cvt.rn.f32.u32 %t6, %t5; MUL.f32 %t2, %t6, 0f3DCCCCCD;");
        protects(&with_twelve(), &(frame + "sub.f32 %d, %t2, %c; END:"), "div.u32");
    }
}

#[test]
fn a_masked_load_gives_a_literal_only_if_ptxas_may_find_that_it_never_runs() {
    let rounded = "cvt.rn.bf16.f32 %k0, %t4;";
    let frame = |mask: &str| {
        format!(
            "mov.b32 %t4, 0f3E99999A; {mask} @%v0 ld.global.b32 %t4, [%at]; {rounded} cvt.f32.bf16 %t5, %k0;
            mul.f32 %t2, %t5, 0f3F333333; sub.f32 %d, %t2, %c;"
        )
    };
    for mask in ["mov.pred %v0, -1;", "setp.gt.u32 %v0, %e, 3;", "mov.u32 %t6, %ctaid.x; setp.lt.u32 %v0, %t6, 9;"] {
        bounded().optimize(&frame(mask)).lacks(rounded);
    }
    for mask in ["mov.pred %v0, 0;", "mov.u32 %t6, %tid.x; setp.gt.u32 %v0, %t6, 99;"] {
        bounded().optimize(&frame(mask)).has(rounded);
    }
}

#[test]
fn a_loop_stays_whose_last_product_alone_has_another_use() {
    let repeated = |tail| {
        format!(
            "NEXT: ld.volatile.global.f32 %t2, [%at]; MUL.f32 %t3, %t2, %a; sub.f32 %t4, %t3, %c;
            st.volatile.global.f32 [%at+4], %t4; div.u32 %e, %e, 8; {tail}"
        )
    };
    let (again, store) = ("setp.ne.u32 %v0, %e, 0; @%v0 bra NEXT;", "st.volatile.global.f32 [%at+8], %t3;");
    protects(&sm_90(), &repeated(format!("{again} {store}")), "div.u32");
    let on_the_next_trip = format!("mul.rn.f32 %t5, %b, %c; mov.b32 %b, %t3; {again} st.global.f32 [%at+8], %t5;");
    protects(&sm_90(), &repeated(on_the_next_trip), "div.u32");
    for way in ["mul.rn.f32 %t5, %t3, 1.0;", "mov.b32 %t6, %t3; mov.b32 %t7, %t6; neg.f32 %t8, %t7; mov.b32 %t5, %t8;"]
    {
        let frame =
            repeated(format!("{again} {store}")).replace("sub.f32 %t4, %t3", &format!("{way} sub.f32 %t4, %t5"));
        protects(&sm_90(), &frame, "div.u32");
    }
    let never_chosen =
        format!("mov.pred %v1, 1; selp.b32 %t5, %c, %t3, %v1; st.volatile.global.f32 [%at+12], %t5; {again}");
    protects(&sm_90(), &repeated(never_chosen), "div.u32");
    let masked = format!("shl.b32 %t5, %t3, %t0; st.volatile.global.f32 [%at+12], %t5; {again}");
    protects(&sm_90(), &repeated(masked), "div.u32");
    for dead_use in [
        "add.rn.f32 %b, %b, %t3;",
        "xor.b32 %t5, %t3, %t3; st.volatile.global.f32 [%at+12], %t5;",
        "mov.b64 %u0, {%t3, %b}; mov.b64 {%t5, %t6}, %u0; st.volatile.global.f32 [%at+12], %t6;",
    ] {
        protects(&sm_90(), &repeated(format!("{dead_use} {again} {store}")), "div.u32");
    }
    let each_trip = repeated(format!("div.u32 %t6, %t2, 10; st.global.b32 [%at+12], %t6; {store} {again}"));
    sm_90().optimize(&each_trip.replace("MUL", "mul")).lacks("div.u32 %t6");
}

#[test]
fn a_dead_call_stays_beside_one_that_passes_a_literal() {
    let callee = ".func f(.reg .b32 x, .reg .b64 at) { .reg .b32 y; ld.global.f32 y, [at];
        mul.f32 x, x, 0f3DCCCCCD; sub.f32 y, x, y; st.global.f32 [at], y; ret; }";
    let calls = |last| format!("{ALWAYS} @%v0 bra LAST; call f, (%a, %at); LAST: call f, ({last}, %at);");
    bounded().after(callee).optimize(&calls("0x40400000")).has(ALWAYS);
    bounded().after(callee).optimize(&calls("%b")).lacks(ALWAYS);
    let both = format!("{callee} .func g(.reg .b64 at) {{ call f, (0x40400000, at); ret; }}");
    bounded()
        .after(both.leak())
        .optimize(&format!("{ALWAYS} @%v0 bra LAST; call f, (%a, %at); LAST: call g, (%at);"))
        .has(ALWAYS);
}

#[test]
fn a_use_of_a_product_does_not_come_to_mask_itself() {
    let ways = [
        "mov.b32 %t6, %t3;",
        "setp.gt.f32 %v0, %t3, %c; selp.b32 %t6, %e, %t0, %v0;",
        "setp.gt.f32 %v0, %t3, %c; mov.b32 %t6, %e; @%v0 mov.b32 %t6, %t0;",
        "setp.gt.f32 %v0, %t3, %c; mov.b32 %t6, %e; @%v0 bra JOIN; ld.global.b32 %t6, [%at]; JOIN:",
        "cvt.rzi.u64.f32 %u0, %t3; add.s64 %u0, %u0, %at; ld.global.u8 %t6, [%u0];",
    ];
    for way in ways {
        for field in ["bfe.u32 %t5, %t6, 4, 4;", REMAINDER] {
            protects(&sm_90(), &format!("{SHARED} {way} {field} shr.u32 %e, %t5, 4;"), field);
        }
    }
}

#[test]
fn a_literal_condition_does_not_come_to_make_two_products_alike() {
    for choice in [
        "selp.b32 %t5, %a, %e, %v0;",
        "selp.b32 %t5, %e, %a, !%v0;",
        "mov.b32 %t5, %a; @!%v0 ld.global.b32 %t5, [%at];",
        "mov.b32 %t5, %e; @%v0 mov.b32 %t5, %a;",
    ] {
        let products = "MUL.f32 %t2, %t5, %b; st.global.f32 [%at], %t2; MUL.f32 %t3, %a, %b; add.f32 %d, %t3, %t2;";
        protects(&bounded(), &format!("{ALWAYS} {choice} {products}"), ALWAYS);
    }
}

#[test]
fn a_test_for_equality_goes_on_hiding_an_operand() {
    let widened = "cvt.u64.u32 %u0, %e; setp.ne.u64 %v0, %u0, 3;";
    let swapped = "prmt.b32 %t4, %e, 0, 0x0123; prmt.b32 %t5, %t4, 0, 0x0123; setp.ne.u32 %v0, %t5, 3;";
    for (test, factor) in [
        (widened, "cvt.rn.f32.u32 %t2, %e;"),
        (widened, "cvt.rn.f32.u64 %t2, %u0;"),
        (widened, "add.s32 %t6, %e, 4; cvt.rn.f32.u32 %t2, %t6;"),
        (swapped, "cvt.rn.f32.u32 %t2, %e;"),
    ] {
        let frame = format!("{test} @%v0 bra END; {factor} MUL.f32 %t3, %t2, 0f3DCCCCCD; sub.f32 %d, %t3, %c; END:");
        protects(&sm_90(), &frame, test);
    }
}

#[test]
fn the_other_side_of_a_test_for_equality_does_not_become_a_literal() {
    let zero = "shr.u32 %t5, %t4, 6;";
    for test in [
        "setp.ne.s32 %v0, %e, %t6;",
        "setp.ne.s32 %v0, %t6, %e;",
        "ld.global.b32 %t7, [%at]; setp.ne.s32 %v1, %t7, %t6; @%v1 bra END; setp.ne.s32 %v0, %e, %t7;",
    ] {
        let start = format!("mov.u32 %t4, %tid.x; {zero} add.s32 %t6, %t5, 0x3f800000; {test} @%v0 bra END;");
        protects(
            &bounded(),
            &format!("{start} MUL.f32 %t2, %a, %b; MUL.f32 %t3, %t2, %e; add.f32 %d, %t3, %c; END:"),
            zero,
        );
        let frame = format!("{start} cvt.rn.f32.u32 %t2, %e; HERE END:");
        bounded().stops("fold", &frame, "add.f32 %d, %t2, %c;", &["lg2.approx.f32 %d, %t2;"]);
    }
}

#[test]
fn a_tested_integer_is_no_unknown_data_where_ptxas_may_see_it_pass() {
    let test = "cvt.u64.u32 %u0, %e; setp.ne.u64 %v0, %u0, 3;";
    let never = "and.b32 %t4, %t0, 15; setp.gt.u32 %v1, %t4, 100;";
    for choice in [
        "selp.b32 %t5, %b, %e, %v1;",
        "mov.b32 %t5, %e; @%v1 ld.global.b32 %t5, [%at];",
        "shr.u32 %t6, %t4, 4; xor.b32 %t5, %e, %t6;",
    ] {
        let pair = "cvt.rn.f32.u32 %t2, %t5; MUL.f32 %t3, %t2, 0f3DCCCCCD; sub.f32 %d, %t3, %c;";
        protects(&sm_90(), &format!("{test} @%v0 bra END; {never} {choice} {pair} END:"), test);
    }
}

#[test]
fn unknown_data_hides_no_literal_that_is_chosen_over_it_or_left_when_it_cancels() {
    for factor in [
        "setp.eq.u32 %v0, %t5, 0; selp.f32 %t7, 0f40400000, %b, %v0;",
        "add.s32 %t8, %t0, %t5; sub.s32 %t9, %t8, %t0; cvt.rn.f32.u32 %t7, %t9;",
        "neg.s32 %t4, %t0; add.s32 %t8, %t4, %t5; add.s32 %t9, %t8, %t0; cvt.rn.f32.u32 %t7, %t9;",
        "neg.s32 %t4, %t0; add.s32 %t8, %t0, %t5; add.s32 %t9, %t8, %t4; cvt.rn.f32.u32 %t7, %t9;",
    ] {
        let frame =
            format!("shl.b32 %t6, %e, 2; {REMAINDER} {factor} MUL.f32 %t2, %t7, 0f3DCCCCCD; add.f32 %d, %t2, %c;");
        protects(&sm_90(), &frame, REMAINDER);
    }
}

/// Each sets `%v0`, which is always false. ptxas finds that from a range, but only once the first part is rewritten.
const OUT_OF_RANGE: [(&str, &str); 3] = [
    ("max.ftz.f32 %t5, %t4, 0f00000000; min.ftz.f32 %t6, %t5, 0f3F800000;", "setp.gt.ftz.f32 %v0, %t6, 0f3F800000;"),
    ("abs.f32 %t5, %t4; cvt.f64.f32 %u0, %t5;", "setp.lt.f64 %v0, %u0, 0dBFB999999999999A;"),
    ("cvt.f64.f32 %u0, %t4; abs.f64 %u1, %u0; cvt.rn.f32.f64 %t5, %u1;", "setp.lt.f32 %v0, %t5, 0f00000000;"),
];

#[test]
fn the_range_of_a_float_does_not_come_to_decide_a_use_of_a_product() {
    for (range, test) in OUT_OF_RANGE {
        for (tested, chosen) in [("mov.b32 %t4, %e;", "%t3"), ("fma.rn.f32 %t4, %t3, %e, %e;", "%a")] {
            protects(&sm_90(), &format!("{SHARED} {tested} {range} {test} selp.f32 %e, {chosen}, %b, %v0;"), range);
        }
    }
}

#[test]
fn the_range_of_a_float_does_not_come_to_make_a_factor_one() {
    let clamp = OUT_OF_RANGE[0].0;
    let factor = format!("mov.b32 %t4, %e; {clamp} mul.rn.f32 %t7, %t6, 0f00000000; sub.rn.f32 %t8, 0f3F800000, %t7;");
    protects(&sm_90(), &(factor + "MUL.f32 %t2, %a, %b; MUL.f32 %t3, %t2, %t8; sub.f32 %d, %t3, %c;"), clamp);
}

#[test]
fn an_approximation_stays_whose_operand_a_range_makes_a_literal() {
    let root = |start: &str| format!("{start} max.f32 %t3, %t2, 0f40400000; rsqrt.approx.f32 %d, %t3;");
    sm_90().optimize(&root("mov.b32 %t2, %a;")).has("rsqrt.approx.ftz");
    sm_90().optimize(&root("cvt.sat.f32.f32 %t2, %a;")).lacks("rsqrt.approx.ftz");
    sm_90().optimize(&root("selp.f32 %t2, 0f3F800000, 0f00000000, %p;")).lacks("rsqrt.approx.ftz");
}

/// `verify` checks each output, and must not take the lost pair for a mismatch.
#[test]
fn a_pair_may_go_whose_result_a_decided_branch_leaves_unused() {
    let pair = "mul.f32 %t2, %a, %b; sub.f32 %d, %t2, %c;";
    let frame = format!("{pair} {ALWAYS} @!%v0 bra END; ld.global.f32 %d, [%at+4]; END:");
    bounded().optimize(&frame).lacks("mul.f32");
}

#[test]
fn some_bits_of_loaded_data_are_no_literal_unless_a_second_mask_may_clear_them() {
    let scaled = "mul.rn.f32 %t3, %t2, %t2; ex2.approx.f32 %t4, %t3; add.rn.f32 %d, %t4, 0f3F800000;";
    for widened in ["mov.b32 %t2, {0, %h};", "shl.b32 %t2, %a, 16;", "and.b32 %t2, %a, 0xffff0000;"] {
        sm_90().optimize(&format!("{widened} {scaled}")).has("ex2.approx.ftz");
    }
    sm_90().optimize(&format!("shl.b32 %t5, %a, 16; and.b32 %t2, %t5, 0xffff; {scaled}")).lacks("ex2.approx.ftz");
}

#[test]
fn the_zeros_that_ptxas_knows_in_loaded_data_stay_known() {
    let round_trip = "cvt.rn.bf16.f32 %k0, %t2; cvt.f32.bf16 %t3, %k0;";
    let low_byte = "and.b32 %t4, %t3, 255; add.s32 %t5, %t4, 3; cvt.rn.f32.u32 %t6, %t5;";
    let pair = "MUL.f32 %t7, %t6, 0f3DCCCCCD; sub.f32 %d, %t7, %c;";
    protects(&sm_90(), &format!("mov.b32 %t2, %a; {round_trip} {low_byte} {pair}"), round_trip);
    for zero in ["shr.u32 %t9, %t8, 16;", "and.b32 %t9, %t8, 0xffff0000;", "shl.b32 %t9, %t8, 32;"] {
        let literal = format!("ld.global.u16 %t8, [%at]; {zero} add.rn.f32 %t2, %t9, 0f3E99999A;");
        protects(&sm_90(), &format!("{literal} {round_trip} mov.b32 %t6, %t3; {pair}"), round_trip);
    }
}

#[test]
fn a_factor_does_not_come_to_stand_in_a_constant_bank() {
    let kernel = bounded().after(".const .f32 table[2] = {0.3, 0.7};");
    let pair = "MUL.f32 %t3, %a, %t2; div.rn.f32 %e, %e, %b; sub.f32 %d, %t3, %c;";
    let indexed = "mov.u32 %t6, table; mad.lo.s32 %t7, %t5, 4, %t6; ld.const.f32 %t2, [%t7];";
    protects(&kernel, &format!("mov.u32 %t4, %tid.x; {ZERO} {indexed} {pair}"), ZERO);
    for load in ["ld.const.f32 %t5, [table];", "ld.param.f32 %t5, [data];"] {
        for choice in [
            "selp.f32 %t2, %t5, %b, %v0;",
            "mov.b32 %t2, %t5; @%v0 bra JOIN; ld.global.f32 %t2, [%at]; JOIN:",
            "@%v0 bra JOIN; ld.global.f32 %t5, [%at]; JOIN: neg.f32 %t2, %t5;",
        ] {
            protects(&kernel, &format!("{ALWAYS} {load} {choice} {pair}"), ALWAYS);
        }
    }
}

#[test]
fn a_range_stays_behind_its_select() {
    let range = "abs.f32 %t5, %e; selp.f32 %t6, %t5, %b, %v0; mov.b32 %t7, 0;";
    let frame = format!("{SHARED} {ALWAYS} {range} max.f32 %t8, %t6, 0fBF800000; setp.eq.f32 %v1, %t8, %t7;");
    protects(&bounded(), &format!("{frame} selp.b32 %e, %t3, %b, %v1;"), ALWAYS);
}

#[test]
fn a_function_stays_that_passes_a_product_to_another() {
    let callee = ".func (.reg .b32 r) f(.reg .b32 x, .reg .b32 y) { add.f32 r, x, y; ret; }";
    let frame = "MUL.f32 %t2, %a, %b; call (%d), f, (%t2, %c); div.u32 %e, %e, 8;";
    protects(&sm_90().after(callee), frame, "div.u32");
}
