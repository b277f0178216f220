//! ptxas packs two instructions on halves wrongly if a choice between them replaces the first one's operand.

use crate::support::sm_90;

/// `result = operand * %g`, computed in f32.
fn product(result: &str, operand: &str) -> String {
    format!("cvt.f32.f16 %t2, {operand}; cvt.f32.f16 %t3, %g; mul.f32 %t4, %t2, %t3; cvt.rn.f16.f32 {result}, %t4;")
}

const OTHER: &str = "ld.global.b16 %k0, [%at+96];";
const STORE: &str = "st.global.b16 [%at+100], %k2; st.global.b16 [%at+104], %k3;";

#[test]
fn no_rule_makes_the_instructions_around_a_choice() {
    let (first, second) = (product("%k2", "%h"), product("%k3", "%k1"));
    for choice in [
        "selp.b16 %k1, %h, %k0, %p;",
        "slct.b16.s32 %k1, %k0, %h, %a;",
        "mov.b16 %k1, %h; @%p not.b16 %k1, %k0;",
        "selp.b16 %k4, %h, %k0, %p; selp.b16 %k1, %k4, 0, %q;",
        "cvt.u32.u16 %t5, %h; selp.b32 %t6, %t5, %a, %p; cvt.u16.u32 %k1, %t6;",
    ] {
        sm_90().keeps(&format!("{OTHER} {first} {choice} {second} {STORE}"));
        sm_90().fires("half/arithmetic", &format!("{OTHER} {choice} {first} {second} {STORE}"));
    }
}

#[test]
fn a_choice_of_the_first_result_is_harmless() {
    let (first, second) = (product("%k2", "%h"), product("%k3", "%k1"));
    let frame = format!("{first} HERE selp.b16 %k1, %h, %k2, %p; {second} {STORE}");
    sm_90().stops("half/arithmetic", &frame, "", &["mul.rn.f16 %k5, %h, %h; st.global.b16 [%at+108], %k5;"]);
}

#[test]
fn no_pass_makes_the_choice() {
    let frame = format!(
        "{OTHER} mul.rn.f16 %k2, HERE, %g; .local .align 4 .b16 pair[2]; st.local.b16 [pair], %k0;
        st.local.b16 [pair+2], %h; mov.u64 %u0, pair; and.b32 %t2, %a, 1; mul.wide.u32 %u1, %t2, 2;
        add.s64 %u2, %u0, %u1; ld.local.b16 %k1, [%u2]; mul.rn.f16 %k3, %k1, %g; {STORE}"
    );
    sm_90().stops("address/local-array", &frame, "%g", &["%h"]);
}

#[test]
fn a_function_stays_that_has_such_code_already() {
    let frame = format!(
        "{OTHER} div.u32 %e, %e, 8; max.bf16 %k2, HERE, %g; selp.b16 %k1, %h, %k0, %p; max.bf16 %k3, %k1, %g; {STORE}"
    );
    sm_90().stops("divide", &frame, "%g", &["%h"]);
}
