//! Guarded loads from one address.

use crate::support::sm_90;

const RULE: &str = "address/repeated-load";

#[test]
fn nothing_between_the_loads_may_change_what_they_read() {
    let frame = "mov.b64 %u0, %at; @%p ld.global.b32 %d, [%u0+96]; HERE @%p ld.global.b32 %e, [%u0+96];";
    let hazards = [
        "st.global.b32 [%x], %a;",
        "bar.sync 0;",
        "fence.acq_rel.gpu;",
        "ld.acquire.gpu.global.b32 %a, [%at];",
        "add.s64 %u0, %u0, 4;",
        "not.pred %p, %p;",
    ];
    sm_90().stops(RULE, frame, "not.b32 %d, %d;", &hazards);
}

#[test]
fn the_loads_must_be_alike() {
    let frame = "@%p ld.global.u8 %d, [%at+96]; HERE";
    let hazards = [
        "@!%p ld.global.u8 %e, [%at+96];",
        "@%q ld.global.u8 %e, [%at+96];",
        "@%p ld.global.s8 %e, [%at+96];",
        "@%p ld.global.u8 %e, [%at+97];",
        "@%p ld.global.u8 %w, [%at+96];",
    ];
    sm_90().stops(RULE, frame, "@%p ld.global.u8 %e, [%at+96];", &hazards);
    let frame = "@%p ldHERE.global.b32 %d, [%at+96]; @%p ldHERE.global.b32 %e, [%at+96];";
    sm_90().stops(RULE, frame, ".weak", &[".volatile", ".relaxed.gpu", ".cv"]);
}

#[test]
fn each_keeps_its_own_default() {
    let frame = "mov.b32 %d, 7; mov.b32 %e, HERE; @%p ld.global.b32 %d, [%at+96]; @%p ld.global.b32 %e, [%at+96];";
    sm_90().fires(RULE, &frame.replace("HERE", "7")).lacks("@%p mov");
    sm_90().fires(RULE, &frame.replace("HERE", "8")).has("@%p mov");
    let unpacked = frame.replace("mov.b32 %d, 7; mov.b32 %e, HERE;", "mov.b64 {%d, %e}, 0x100000002;");
    sm_90().fires(RULE, &unpacked).has("@%p mov");
}

#[test]
fn two_products_that_ptxas_may_fuse_stay_apart() {
    let frame = "mov.b32 %d, 0; mov.b32 %e, 0; @%p ld.global.b32 %d, [%at+96]; @%p ld.global.b32 %e, [%at+96];
        neg.f32 %t2, %d; neg.f32 %t3, %e; mulHERE.f32 %t4, %t2, %a; mulHERE.f32 %t5, %t3, %a;
        add.f32 %d, %t4, %b; add.f32 %e, %t5, %c;";
    sm_90().stops(RULE, frame, ".rn", &[""]);
}
