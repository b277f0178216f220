//! The packed mixed-precision instructions of sm_107f, and sequences that are nearly them.

use crate::support::{Kernel, kernel};

fn sm_107f() -> Kernel {
    kernel("9.4", "sm_107f")
}

fn narrowing(operation: &str, conversion: &str) -> String {
    format!("{operation}.f32x2 %u0, %x, %y; mov.b64 {{%t2, %t3}}, %u0; cvt.{conversion}.f32 %d, %t3, %t2;")
}

/// Widens both halves of `%a` into `%u0`.
const WIDEN: &str = "mov.b32 {%k0, %k1}, %a; cvt.f32.f16 %t2, %k0; cvt.f32.f16 %t3, %k1; mov.b64 %u0, {%t2, %t3};";

#[track_caller]
fn becomes(body: &str, expected: &str) {
    assert_eq!(sm_107f().fires("mixed", body).body().trim(), expected);
}

#[test]
fn a_narrowing_add_fuses_only_with_the_flush_that_the_fused_form_has() {
    becomes(&narrowing("add.rz.ftz", "rz.f16x2"), "add.rz.ftz.f16x2.f32x2.f32x2 %d, %x, %y;");
    becomes(&narrowing("sub.rz", "rz.bf16x2"), "sub.rz.bf16x2.f32x2.f32x2 %d, %x, %y;");
    sm_107f().keeps(&narrowing("add.rz", "rz.f16x2"));
    sm_107f().keeps(&narrowing("sub.rz.ftz", "rz.bf16x2"));
}

#[test]
fn a_narrowing_add_fuses_only_if_both_steps_merely_truncate() {
    for operation in ["add", "add.rn", "add.rm"] {
        sm_107f().keeps(&narrowing(operation, "rz.bf16x2"));
    }
    for conversion in ["rn.bf16x2", "rz.relu.bf16x2", "rz.satfinite.bf16x2"] {
        sm_107f().keeps(&narrowing("add.rz", conversion));
    }
}

#[test]
fn a_narrowing_add_needs_each_lane_in_its_place() {
    let frame = narrowing("add.rz", "rz.bf16x2").replace("%d, %t3, %t2", "%d, HERE");
    sm_107f().stops("mixed", &frame, "%t3, %t2", &["%t2, %t3", "%t2, %t2", "%t3, %a"]);
}

#[test]
fn a_widening_add_fuses_with_any_rounding_and_either_order() {
    becomes(&format!("{WIDEN} add.rp.f32x2 %w, %u0, %x;"), "add.rp.f32x2.f16x2.f32x2 %w, %a, %x;");
    becomes(&format!("{WIDEN} add.f32x2 %w, %x, %u0;"), "add.rn.f32x2.f16x2.f32x2 %w, %a, %x;");
}

#[test]
fn a_widening_add_cannot_flush_or_subtract_the_narrow_operand() {
    let hazards = ["sub.rn.ftz.f32x2 %w, %u0, %x;", "sub.rn.f32x2 %w, %x, %u0;"];
    sm_107f().stops("mixed", &format!("{WIDEN} HERE"), "sub.rn.f32x2 %w, %u0, %x;", &hazards);
}

#[test]
fn an_add_of_a_negated_pair_is_the_sub() {
    let negate = "mov.b64 {%t4, %t5}, %x; neg.f32 %t4, %t4; HERE mov.b64 %u1, {%t4, %t5};";
    let frame = format!("{WIDEN} {negate} add.rn.f32x2 %w, %u1, %u0;");
    sm_107f().stops("mixed/widen-negated", &frame, "neg.f32 %t5, %t5;", &["", "neg.ftz.f32 %t5, %t5;"]);
}

#[test]
fn lanes_that_are_not_the_word_in_order_are_never_read_as_the_word() {
    let whole = "add.rn.f32x2.f16x2.f32x2 %w, %a, %x;";
    let body = format!("{WIDEN} add.rn.f32x2 %w, %u0, %x;");
    sm_107f().optimize(&body).has(whole);
    sm_107f().optimize(&body.replace("{%t2, %t3}", "{%t3, %t2}")).lacks(whole);
    sm_107f().optimize(&body.replace("%t3, %k1", "%t3, %a")).lacks(whole);
    sm_107f().spares("mixed", &body.replace("f16 %t3", "bf16 %t3"));
}

#[test]
fn a_word_that_changes_after_it_is_unpacked_is_saved() {
    let body = format!("{WIDEN} add.u32 %a, %a, %b; add.rn.f32x2 %w, %u0, %x; mov.b32 %d, %a;");
    sm_107f().fires("mixed", &body).lacks("%w, %a, %x");
}

#[test]
fn a_widening_fma_does_not_get_the_constant_addend_that_ptxas_miscompiles() {
    let frame = format!("{WIDEN} HERE fma.rn.f32x2 %w, %u0, %x, %u1;");
    let hazards = [
        "mov.b64 %u1, 0x8000000080000000;",
        "mov.b32 %t4, 0x80000000; mov.b64 %u1, {%t4, %t4};",
        "mov.b64 %u1, %y; @%p mov.b64 %u1, 0x8000000080000000;",
        "neg.f32 %t4, 0f00000000; selp.b32 %t5, %t4, %b, %p; mov.b64 %u1, {%t5, %t5};",
    ];
    let summed = |start| {
        format!(
            "mov.b64 %w, {start}; AGAIN: {WIDEN} fma.rn.f32x2 %w, %u0, %x, %w; add.s32 %b, %b, -1; setp.gt.s32 %v0, %b, 0; @%v0 bra AGAIN;"
        )
    };
    sm_107f().fires("mixed/widen-fma", &summed("0"));
    sm_107f().spares("mixed/widen-fma", &summed("0x8000000080000000"));
    sm_107f().stops("mixed", &frame, "mov.b64 %u1, %y;", &hazards);
}

#[test]
fn only_the_family_and_the_chip_of_sm_107_have_the_packed_forms() {
    let body = format!("{WIDEN} add.rn.f32x2 %w, %u0, %x; {}", narrowing("add.rz", "rz.bf16x2"));
    for target in ["sm_107f", "sm_107a"] {
        kernel("9.4", target).optimize(&body).has("add.rn.f32x2.f16x2").has("add.rz.bf16x2");
    }
    for target in ["sm_100f", "sm_103a", "sm_107", "sm_110f", "sm_120f"] {
        kernel("9.4", target).spares("mixed", &body);
    }
}

#[test]
fn the_scalar_form_needs_sm_100() {
    let body = "cvt.f32.f16 %t2, %h; add.rn.f32 %d, %t2, %a;";
    kernel("8.6", "sm_100").fires("mixed", body).has("add.rn.f32.f16 %d, %h, %a;");
    kernel("8.6", "sm_90a").keeps(body);
}
