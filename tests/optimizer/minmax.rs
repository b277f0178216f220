//! Clamps, minima and `ex2`: identities that fail for a NaN, a zero's sign, a subnormal or an older platform.

use crate::support::{SATURATE, kernel, sm_90};

#[test]
fn a_clamp_saturates_with_its_operands_in_either_order() {
    for body in [
        "max.f32 %t2, 0f00000000, %a; min.f32 %d, %t2, 0f3F800000;",
        "max.f32 %t2, %a, 0.0; min.f32 %d, 1.0, %t2;",
        "mov.b32 %t3, 0; mov.b32 %t4, 0x3f800000; max.f32 %t2, %a, %t3; min.f32 %d, %t4, %t2;",
    ] {
        assert_eq!(sm_90().fires(SATURATE, body).body().trim(), "cvt.sat.f32.f32 %d, %a;");
    }
}

#[test]
fn a_clamp_that_treats_nan_or_negative_zero_otherwise_stays() {
    sm_90().keeps("min.f32 %t2, %a, 0f3F800000; max.f32 %d, %t2, 0f00000000;");
    sm_90().keeps("max.NaN.f32 %t2, %a, 0f00000000; min.NaN.f32 %d, %t2, 0f3F800000;");
    sm_90().keeps("max.NaN.f32 %t2, %a, 0f00000000; min.f32 %d, %t2, 0f3F800000;");
    sm_90().keeps("max.f32 %t2, %a, 0f80000000; min.f32 %d, %t2, 0f3F800000;");
    sm_90().keeps("max.f32 %t2, %a, 0f00000000; min.f32 %d, %t2, 0f3F800001;");
    sm_90().keeps("max.xorsign.abs.f32 %t2, %a, 0f00000000; min.f32 %d, %t2, 0f3F800000;");
}

#[test]
fn a_clamp_flushes_if_either_step_does() {
    sm_90().fires(SATURATE, "max.ftz.f32 %t2, %a, 0.0; min.f32 %d, %t2, 1.0;").has("cvt.ftz.sat");
    sm_90().fires(SATURATE, "max.f32 %t2, %a, 0.0; min.ftz.f32 %d, %t2, 1.0;").has("cvt.ftz.sat");
}

#[test]
fn a_single_literal_in_a_double_instruction_is_not_converted() {
    let frame = "max.f64 %u0, %x, 0.0; min.f64 %w, %u0, HERE;";
    sm_90().stops("minmax", frame, "0d3FF0000000000000", &["0f3F800000"]);
}

#[test]
fn bf16_has_no_saturating_conversion() {
    sm_90().keeps("mov.b16 %k0, 0; mov.b16 %k1, 0x3f80; max.bf16 %k2, %h, %k0; min.bf16 %g, %k2, %k1;");
}

#[test]
fn a_minimum_that_looks_like_a_copy_is_none() {
    sm_90().keeps("min.f32 %d, %a, 0f7F800000; max.f32 %e, %a, 0fFF800000;");
    sm_90().keeps("min.ftz.f32 %d, %a, %a; max.xorsign.abs.f32 %e, %a, %a;");
}

#[test]
fn constants_fold_by_the_rules_for_nan_zero_and_subnormals() {
    for (instruction, result) in [
        ("min.f32 %d, 0f00000000, 0f80000000;", "0x80000000"),
        ("max.f32 %d, 0f80000000, 0f00000000;", "0"),
        ("max.f32 %d, 0f7FC00000, 0fC0400000;", "0xc0400000"),
        ("min.ftz.f32 %d, 0f80000003, 0f3F800000;", "0x80000000"),
        ("max.xorsign.abs.f32 %d, 0fC0400000, 0f40000000;", "0xc0400000"),
        ("min.u32 %d, -1, 7;", "7"),
        ("min.relu.s32 %d, -1, 7;", "0"),
    ] {
        assert_eq!(sm_90().fires("minmax", instruction).body(), format!("mov.b32 %d, {result};"));
    }
}

#[test]
fn two_halves_are_packed_only_if_they_agree() {
    let frame = "mov.b32 {%k0, %k1}, %a; mov.b32 {%k2, %k3}, %b; min.f16 %k4, %k0, %k2; HERE; mov.b32 %d, {%k4, %k5};";
    let hazards = [
        "max.f16 %k5, %k1, %k3",
        "min.NaN.f16 %k5, %k1, %k3",
        "min.ftz.f16 %k5, %k1, %k3",
        "min.bf16 %k5, %k1, %k3",
        "min.f16 %k5, %k1, %k2",
    ];
    sm_90().stops("minmax/packed", frame, "min.f16 %k5, %k3, %k1", &hazards);
}

#[test]
fn a_packed_integer_minimum_needs_its_target() {
    let body = "mov.b32 {%k0, %k1}, %a; mov.b32 {%k2, %k3}, %b; min.s16 %k4, %k0, %k2; min.s16 %k5, %k1, %k3;
        mov.b32 %d, {%k4, %k5};";
    sm_90().fires("minmax", body).has("min.s16x2");
    kernel("8.4", "sm_89").keeps(body);
    kernel("7.8", "sm_90").keeps(body);
}

fn ex2(half: &str) -> String {
    format!("cvt.f32.{half} %t2, %h; ex2.approx.f32 %t3, %t2; cvt.rn.{half}.f32 %g, %t3;")
}

#[test]
fn the_native_half_ex2_is_approximate() {
    for half in ["f16", "bf16"] {
        sm_90().spares("ex2", &ex2(half));
        sm_90().approximate().fires("ex2", &ex2(half));
    }
}

#[test]
fn ex2_flushes_only_if_no_use_can_see_a_subnormal() {
    sm_90().fires("ftz", &ex2("f16"));
    sm_90().spares("ftz", &ex2("bf16"));
    sm_90().spares("ftz", &(ex2("f16") + "mov.b32 %d, %t3;"));
}

#[test]
fn even_an_approximate_rule_needs_both_version_and_target() {
    kernel("7.0", "sm_75").approximate().fires("ex2", &ex2("f16"));
    kernel("6.5", "sm_75").approximate().spares("ex2", &ex2("f16")).has(".version 6.5");
    kernel("7.0", "sm_72").approximate().spares("ex2", &ex2("f16")).has(".target sm_72");
    kernel("8.4", "sm_89").approximate().spares("ex2", &ex2("bf16"));
}
