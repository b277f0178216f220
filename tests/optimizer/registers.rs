//! Rewrites that are left out where they cost registers.

use crate::support::{kernel, sm_90};

const LOOP: &str = "AGAIN: add.s32 %d, %d, %c; setp.lt.u32 %v0, %d, %b; @%v0 bra AGAIN;";
const BRANCH: &str = "@%p bra SKIP; add.s32 %d, %d, %c; SKIP:";

#[test]
fn a_wide_number_is_not_narrowed_across_a_loop() {
    sm_90().stops("multiply/shift", "cvt.s64.s32 %u0, %a; HERE shl.b64 %w, %u0, 2;", BRANCH, &[LOOP]);
    sm_90().fires("multiply/shift", &format!("cvt.u64.u32 %u0, %a; {LOOP} shl.b64 %w, %u0, 2;"));
    kernel("8.4", "sm_80").fires("multiply/shift", &format!("cvt.s64.s32 %u0, %a; {LOOP} shl.b64 %w, %u0, 2;"));
    let frame = "shr.u32 %t2, %a, 1; cvt.s64.s32 %w, %t2; HERE cvt.u32.u64 %e, %w;";
    sm_90().stops("fold/round-trip", frame, BRANCH, &[LOOP]);
}

#[test]
fn a_wide_number_is_narrowed_within_a_loop() {
    let body = LOOP.replace("AGAIN:", "cvt.s64.s32 %u0, %a; AGAIN: shl.b64 %u1, %u0, 2; xor.b64 %w, %w, %u1;");
    sm_90().fires("multiply/shift", &body);
}

#[test]
fn a_base_address_stays_one_multiply_add() {
    let frame = "mov.u32 %t2, HERE; mad.wide.s32 %w, %t2, 4, %at; st.global.b64 [%at+96], %w;";
    sm_90().stops("multiply/split", frame, "%tid.x", &["%ctaid.x"]);
}
