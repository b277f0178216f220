//! The bits of NaNs, and other edges at which a float is not what it seems.

use crate::support::{output, sm_90, with_rules};

#[test]
fn a_nan_keeps_its_bits_where_they_may_become_a_number() {
    let frame = "cvt.f64.f32 %u0, %a; cvt.f64.f32 %u1, %b; add.rn.f64 %u2, %u0, %u1; cvt.rn.f32.f64 %t2, %u2; HERE";
    let hazards = [
        "shr.u32 %d, %t2, 31;",
        "selp.b32 %t3, %t2, %c, %p; red.global.max.s32 [%at+96], %t3;",
        "@%p bra JOIN; mov.b32 %t2, %c; JOIN: setp.lt.s32 %v0, %t2, 0; selp.b32 %d, 1, 2, %v0;",
        "copysign.f32 %d, %t2, %c;",
        "mov.b32 {%g, _}, %t2;",
    ];
    sm_90().stops("float/through-double", frame, "mov.b32 %d, %t2;", &hazards);
    sm_90().fires("float/through-double", &frame.replace("HERE", "add.rn.f32 %t3, %t2, %c; shr.u32 %d, %t3, 31;"));
    let frame = "cvt.f32.f16 %t2, %h; cvt.rn.f16.f32 %g, %t2; HERE";
    sm_90().stops("half/identity", frame, "", &["shr.u16 %g, %g, 15;"]);
}

#[test]
fn a_nan_keeps_its_bits_where_a_generic_address_may_be_local() {
    let store = "cvt.f32.f16 %t2, %h; cvt.rn.f16.f32 %k0, %t2; stSPACE.b16 [%x], %k0;";
    let frame = format!("HERE {}", store.replace("SPACE", ""));
    let local = ".local .b16 cell; mov.u64 %x, cell; cvta.local.u64 %x, %x;";
    sm_90().stops("half/identity", &frame, "", &[local, "alloca.u64 %x, 8; cvta.local.u64 %x, %x;"]);
    for (space, stays) in [("", true), (".global", false)] {
        let store = store.replace("SPACE", space);
        let callee = format!(".func put(.reg .b64 %x, .reg .b16 %h) {{ .reg .b32 %t2; .reg .b16 %k0; {store} ret; }}");
        let outcome = sm_90().after(callee.leak()).optimize("call put, (%x, %h);");
        assert_eq!(outcome.has_fired("half/identity"), !stays, "{}", outcome.text);
    }
}

#[test]
fn a_nan_keeps_its_bits_where_another_format_reads_them() {
    let frame = "cvt.f32.f16 %t2, %h; cvt.f32.f16 %t3, %g; cvt.rn.f16x2.f32 %t4, %t3, %t2; HERE";
    let hazards = ["add.rn.f32 %d, %t4, %c;", "add.rn.bf16x2 %d, %t4, %c;", "neg.f16x2 %t5, %t4; sqrt.rn.f32 %d, %t5;"];
    sm_90().stops("half/packed-identity", frame, "add.rn.f16x2 %d, %t4, %c;", &hazards);
    let frame = "cvt.f32.bf16 %t2, %h; cvt.rn.bf16.f32 %k0, %t2; HERE add.rn.f32 %d, %t3, %c;";
    sm_90().stops("half/identity", frame, "mov.b32 %t3, {%g, %k0};", &["mov.b32 %t3, {%k0, %g};"]);
}

#[test]
fn a_users_rule_that_changes_a_nan_fires_only_where_that_is_stored() {
    let rules = "rule twice for N in 32, 64 { neg.f$N %t, %x; neg.f$N %d, %t; => mov.b$N %d, %x; }";
    let kernel = sm_90().with(with_rules(rules));
    kernel.stops("mine", "neg.f32 %t2, %a; neg.f32 %d, %t2; HERE", "", &["shr.u32 %d, %d, 31;"]);
    kernel.spares("mine", "neg.f64 %u0, %x; neg.f64 %w, %u0;");
}

#[test]
fn a_folded_f64_nan_keeps_its_payload() {
    let nan = "0d7FF80000000007A2";
    sm_90().fires("minmax/constants", &format!("max.f64 %w, {nan}, {nan};")).has("0x7ff80000000007a2");
}

#[test]
fn floats_stay_as_they_are_before_sm_20() {
    let floats = "cvt.f64.f32 %x, %a; cvt.f64.f32 %y, %b; mul.rn.f64 %x, %x, %y; cvt.rn.f32.f64 %a, %x;
        min.f32 %b, 0f00000001, 0f00000002;";
    for (header, stays) in [(".version 2.0\n.target sm_20", false), (".version 1.4\n.target sm_13", true)] {
        let module = format!(
            "{header}\n.entry k(.param .u32 data) {{ .reg .b32 %at, %a, %b; .reg .b64 %x, %y;
            ld.param.u32 %at, [data]; ld.global.v2.b32 {{%a, %b}}, [%at]; {floats}
            st.global.v2.b32 [%at], {{%a, %b}}; exit; }}"
        );
        let text = String::from_utf8(output(module)).unwrap();
        assert_eq!([text.contains("mul.rn.f64"), text.contains("min.f32")], [stays; 2], "{text}");
    }
}
