//! Carries that are found by a comparison.

use crate::support::sm_90;

const RULE: &str = "integer/carry";

#[test]
fn the_comparison_must_find_the_carry_of_the_sum() {
    let frame = "add.s64 %u0, %x, %y; HERE selp.u64 %u1, 1, 0, %v0; add.s64 %w, %w, %u1; st.global.b64 [%at+96], %u0;";
    let hazards = [
        "setp.lt.s64 %v0, %u0, %y;",
        "setp.le.u64 %v0, %u0, %y;",
        "setp.gt.u64 %v0, %u0, %y;",
        "setp.lt.u64 %v0, %u0, %w;",
        "setp.lt.or.u64 %v0, %u0, %y, %p;",
        "setp.lt.u64 %v1|%v0, %u0, %y;",
        "xor.b64 %y, %y, 1; setp.lt.u64 %v0, %u0, %y;",
    ];
    sm_90().stops(RULE, frame, "setp.lt.u64 %v0, %u0, %y;", &hazards);
    sm_90().fires(RULE, &frame.replace("HERE", "setp.gt.u64 %v0, %x, %u0;")).lacks("setp.gt");
}

#[test]
fn the_flag_must_be_free() {
    let chain = "add.s64 %u0, %x, %y; setp.lt.u64 %v0, %u0, %y; selp.u64 %u1, 1, 0, %v0; AMID add.s64 %w, %w, %u1;";
    let (set, read) = ("add.cc.u32 %d, %a, %b;", "addc.u32 %e, %c, 0;");
    let alone = chain.replace("AMID", "");
    sm_90().fires(RULE, &format!("{set} {read} {alone}"));
    sm_90().spares(RULE, &format!("{set} {alone} {read}"));
    sm_90().spares(RULE, &format!("{set} @%p bra NEXT; {alone} NEXT: {read}"));
    sm_90().spares(RULE, &chain.replace("AMID", &format!("{set} {read}")));
}

#[test]
fn the_high_words_are_added_with_the_carry_though_one_is_overwritten() {
    let body = "add.s64 %u0, %x, %y; add.s64 %u2, %w, %x; setp.lt.u64 %v0, %u0, %y; not.b64 %x, %y;
        selp.u32 %t2, 1, 0, %v0; cvt.u64.u32 %u1, %t2; add.s64 %w, %u1, %u2; st.global.v2.b64 [%at+96], {%u0, %x};";
    sm_90().fires(RULE, body).lacks("add.s64");
}
