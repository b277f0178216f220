use crate::support::{kernel, sm_90};

#[test]
fn each_kind_of_word_division_is_written_out() {
    for operation in ["div.u32", "div.s32", "rem.u32", "rem.s32"] {
        for (dividend, divisor) in [("-1", "-1"), ("0x7fffffff", "-1"), ("-1", "0x7fffffff"), ("0xfffff", "-1")] {
            let body = format!("and.b32 %t2, %a, {dividend}; and.b32 %t3, %b, {divisor}; {operation} %d, %t2, %t3;");
            sm_90().fires("divide/reciprocal", &body).lacks("div.").lacks("rem.");
        }
    }
}

#[test]
fn a_small_dividend_needs_no_newton_step() {
    sm_90().fires("divide/reciprocal", "and.b32 %t2, %a, 0xfffff; div.u32 %d, %t2, %b;").lacks("mul.hi");
    sm_90().fires("divide/reciprocal", "and.b32 %t2, %a, 0x1fffff; div.u32 %d, %t2, %b;").has("mul.hi");
}

#[test]
fn a_guard_and_overwritten_operands_are_respected() {
    for body in ["@%p div.s32 %d, %a, %b;", "@!%p rem.s32 %d, %d, %b;", "div.u32 %d, %a, %d;", "div.s32 %d, 100, %b;"] {
        sm_90().fires("divide/reciprocal", body);
    }
    sm_90().fires("divide/reciprocal", "{ .reg .u32 n; .reg .s32 q; mov.b32 n, %b; div.u32 q, %a, n; mov.b32 %d, q; }");
}

#[test]
fn a_remainder_is_kept_only_if_it_is_of_the_same_operands() {
    let body = |between| format!("div.s32 %d, %a, %b; {between} mul.lo.s32 %t2, %d, %b; sub.s32 %e, %a, %t2;");
    sm_90().fires("divide/reciprocal", &body("")).lacks("sub.s32");
    for between in ["mov.b32 %a, %c;", "@%p mov.b32 %b, %c;", "@%p add.s32 %d, %d, 1;"] {
        sm_90().fires("divide/reciprocal", &body(between)).has("sub.s32");
    }
}

#[test]
fn only_a_step_is_tested_for_a_power_of_two() {
    let frame = "div.u32 %d, %a, %b; and.b32 %t2, %c, 3;
        again: add.s32 %e, %e, HERE; sub.s32 %t2, %t2, 1; setp.gt.s32 %v0, %t2, 0; @%v0 bra again;";
    sm_90().stops("divide/test-step", frame, "%b", &["%c"]);
    sm_90().fires("divide/test-step", "mov.u32 %t2, %ntid.x; rem.s32 %d, %a, %t2;");
}

#[test]
fn old_targets_keep_their_division() {
    kernel("6.0", "sm_60").keeps("div.u32 %d, %a, %b;");
}

/// nvcc's 64-bit division, of `x` by `%y` into `%u1`, with its 32-bit bypass.
fn bypassed(x: &str) -> String {
    format!(
        "or.b64 %u2, {x}, %y; and.b64 %u3, %u2, -4294967296; setp.eq.s64 %v0, %u3, 0; @%v0 bra narrow;
        div.u64 %u1, {x}, %y; bra.uni join;
        narrow: cvt.u32.u64 %t2, {x}; cvt.u32.u64 %t3, %y; div.u32 %t4, %t2, %t3; cvt.u64.u32 %u1, %t4;
        join:"
    )
}

#[test]
fn a_remainder_is_at_most_its_dividend() {
    let frame = format!("cvt.u64.u32 %u0, %a; {} HERE shr.u64 %w, %u5, 32;", bypassed("%u0"));
    let hazards =
        ["mul.lo.s64 %u4, %u1, %x; sub.s64 %u5, %u0, %u4;", "mul.lo.s64 %u4, %u1, %y; sub.s64 %u5, %u4, %u0;"];
    sm_90().optimize(&frame.replace("HERE", "mul.lo.s64 %u4, %u1, %y; sub.s64 %u5, %u0, %u4;")).lacks("shr.u64");
    for hazard in hazards {
        sm_90().optimize(&frame.replace("HERE", hazard)).has("shr.u64");
    }
}

#[test]
fn a_quotient_by_the_low_word_alone_bounds_no_remainder() {
    let body = "cvt.u64.u32 %u0, %a; cvt.u32.u64 %t3, %y; div.u32 %t4, %a, %t3; cvt.u64.u32 %u1, %t4;
        mul.lo.s64 %u4, %u1, %y; sub.s64 %u5, %u0, %u4; shr.u64 %w, %u5, 32;";
    sm_90().optimize(body).has("shr.u64");
}
