//! Arrays in local memory. `support` holds each output against its input with `verify`.

use ptx_opt::Options;

use crate::support::{Outcome, optimize, sm_90};

const RULE: &str = "address/local-array";

const FILL: &str = ".local .align 16 .b8 depot[32]; mov.u64 %u0, depot; st.local.v4.b32 [%u0], {%a, %b, %c, %e};";
/// `%u2` is the address of one of the four words.
const INDEX: &str = "and.b32 %t2, %d, 3; mul.wide.u32 %u1, %t2, 4; add.s64 %u2, %u0, %u1;";

fn array(accesses: &str) -> String {
    format!("{FILL} {INDEX} {accesses}")
}

#[test]
fn a_small_array_becomes_selects() {
    sm_90().fires(RULE, &array("ld.local.b32 %d, [%u2];")).lacks("local").lacks("depot");
}

#[test]
fn a_declaration_stays_if_anything_else_needs_it() {
    let body = array("ld.local.b32 %d, [%u2];");
    let with_another = body.replace("depot[32]", "other[4], depot[32]") + "mov.u64 %u3, other; st.local.b32 [%u3], %a;";
    sm_90().fires(RULE, &with_another).has("depot[32]");
    let described = sm_90().module(&body) + ".section .debug_info { .b64 depot }\n";
    optimize(described, &Options::default()).has("depot[32]").lacks("ld.local");
}

#[test]
fn an_address_that_escapes_keeps_the_array() {
    let hazards = [
        "st.global.b64 [%at+96], %u0;",
        "st.local.b64 [%u0+16], %u2;",
        "xor.b64 %w, %u2, %x;",
        "selp.b64 %u3, %u0, %u2, %p; st.local.b32 [%u3], %a;",
        "mov.b64 %u3, %u0; @%p add.s64 %u3, %u0, 4; st.local.b32 [%u3], %a;",
        "mov.b64 %u3, %u0; AGAIN: st.local.b32 [%u3], %c; add.s64 %u3, %u3, 4; setp.le.u64 %v0, %u3, %u2; @%v0 bra AGAIN;",
        "cvta.local.u64 %u3, %u0; { .param .b64 argument; st.param.b64 [argument], %u3; call clear, (argument); }",
        "mov.u64 %w, depot;",
    ];
    let clear = ".func clear(.param .b64 at) { .reg .b64 %at; ld.param.b64 %at, [at]; st.b32 [%at], 0; ret; }";
    let harmless = "cvta.local.u64 %u3, %u0; add.s64 %u4, %u3, 0; st.b32 [%u3+4], 7;";
    sm_90().after(clear).stops(RULE, &array("HERE ld.local.b32 %d, [%u2];"), harmless, &hazards);
}

#[test]
fn an_index_must_be_known_to_reach_only_stored_elements() {
    let frame = format!("{FILL} mov.b32 %t2, %d; mul.wide.s32 %u1, %t2, 4; add.s64 %u2, %u0, %u1; HERE");
    let frame = frame + " @%v0 bra SKIP; ld.local.b32 %d, [%u2]; SKIP:";
    let hazards = ["setp.gt.u32 %v0, %t2, 4;", "setp.gt.s32 %v0, %t2, 3;", "mov.pred %v0, %p;"];
    sm_90().stops(RULE, &frame, "setp.gt.u32 %v0, %t2, 3;", &hazards);
}

#[test]
fn all_accesses_must_be_plain_and_of_one_size() {
    let hazards = ["st.local.b16 [%u0+2], %h;", "st.local.b64 [%u0], %x;", "st.volatile.local.b32 [%u0], %b;"];
    let kernel = crate::support::kernel("9.1", "sm_90");
    kernel.stops(RULE, &array("HERE ld.local.b32 %d, [%u2];"), "st.local.b32 [depot+4], %c;", &hazards);
}

#[test]
fn guards_overwritten_registers_and_indexed_stores_keep_their_meaning() {
    for accesses in [
        "@%p st.local.b32 [%u0+8], %t0; not.b32 %t2, %t2; not.b32 %a, %a; @!%q ld.local.b32 %d, [%u2];",
        "@%p bra SKIP; st.local.v2.b32 [%u0], {%t0, %t1}; SKIP: ld.local.s32 %w, [%u2];",
        "st.local.b32 [%u0], 1; st.local.b32 [%u0+4], %x; @%q st.local.b32 [%u2], %t0; ld.local.b32 %e, [%u0+12];
         ld.local.b32 %d, [%u2];",
        "and.b32 %t3, %d, 8; cvt.u64.u32 %u3, %t3; add.s64 %u4, %u3, %u0; ld.local.v2.b32 {%d, %e}, [%u4];",
    ] {
        sm_90().fires(RULE, &array(accesses)).lacks("ld.local");
    }
}

#[test]
fn narrow_and_wide_elements_are_extended_as_their_loads_say() {
    for (size, stored, loads) in [
        (1, ["%a", "%h", "200"], ["s8 %d", "u8 %g", "s8 %w"]),
        (2, ["%a", "%h", "%x"], ["s16 %d", "b16 %g", "b16 %w"]),
        (8, ["%x", "%y", "-5"], ["b64 %w"; 3]),
    ] {
        let store =
            |(place, value): (u32, &str)| format!("st.local.b{} [depot+{}], {value};", 8 * size, (place + 1) * size);
        for load in loads {
            let body = format!(
                ".local .align 8 .b8 depot[32]; {} mov.u64 %u0, depot; and.b32 %t2, %d, 7; min.u32 %t3, %t2, 2;
                mul.wide.u32 %u1, %t3, {size}; add.s64 %u2, %u0, %u1; ld.local.{load}, [%u2+{size}];",
                (0..).zip(stored).map(store).collect::<String>()
            );
            sm_90().fires(RULE, &body);
        }
    }
}

#[test]
fn selects_do_not_take_the_place_of_a_cheaper_load() {
    let frame = "AGAIN: ld.local.b32 %t3, [%u2]; add.s32 %a, %a, %t3; HERE mov.b32 %d, %a;";
    sm_90().stops(RULE, &array(frame), "", &["setp.lt.u32 %v0, %a, %b; @%v0 bra AGAIN;"]);
    let larger = FILL.to_owned() + "st.local.v4.b32 [%u0+16], {%t0, %t1, %d, %d};" + &INDEX.replace(", 3;", ", HERE;");
    sm_90().stops(RULE, &(larger + "ld.local.b32 %d, [%u2];"), "3", &["7"]);
}

#[test]
fn ptxas_comes_to_see_no_product_and_no_literal() {
    let frame = format!("mulHERE.f32 %a, %b, %c; {}", array("ld.local.b32 %t3, [%u2]; add.rn.f32 %d, %t3, %e;"));
    sm_90().stops(RULE, &frame, ".rn", &[""]);
    let frame = format!("mov.b32 %a, 0f40400000; {}", array("ld.local.b32 %t3, [%u2]; HERE.f32 %d, %t3;"));
    sm_90().stops(RULE, &frame, "neg", &["sin.approx"]);
}

/// While there is a local variable, a generic load may give a product, and so its way to a sum stays as it is.
#[test]
fn generic_loads_are_free_once_the_last_variable_is_gone() {
    let sum = "ld.b32 %t4, [%at+100]; shl.b32 %t5, %t4, 8; shr.u32 %t6, %t5, 8; add.f32 %e, %t6, %e;";
    for variable in [
        &array("ld.local.b32 %d, [%u2];"),
        ".local .b32 word; mov.u64 %u0, word; and.b64 %w, %u0, 0;",
        ".local .b32 word; and.b32 %t2, %a, 3; setp.lt.u32 %v0, %t2, 4; @%v0 bra SKIP; st.local.b32 [word], %a; SKIP:",
    ] {
        sm_90().optimize(&format!("{variable} {sum}")).lacks("shl");
    }
    sm_90().optimize(&format!("{FILL} {sum}")).has("shl");
}

/// A kernel that copies 16 words of `table`, runs `between`, and then runs `load` with `%u2` at any of the first 15.
fn copied(alignment: u32, between: &str, load: &str) -> Outcome {
    let copy = |at| format!("ld.param.b32 %t, [table+{}]; st.local.b32 [%u0+{at}], %t;\n", at + 8);
    let source = format!(
        ".version 8.4\n.target sm_90\n.address_size 64
.visible .entry test(.param .u64 data, .param .align {alignment} .b8 table[80]) {{
.local .align 8 .b8 depot[64]; .reg .b32 %a, %d, %e, %t, %i; .reg .b64 %at, %u<4>; .reg .pred %p;
ld.param.u64 %at, [data]; ld.global.v2.b32 {{%a, %d}}, [%at]; mov.b32 %e, 0; setp.lt.s32 %p, %a, 0; mov.u64 %u0, depot;
{}{between}
and.b32 %i, %a, 14; mul.wide.u32 %u1, %i, 4; add.s64 %u2, %u0, %u1; {load}
st.global.v2.b32 [%at], {{%d, %e}}; ret;
}}\n",
        (0..64).step_by(4).filter(|&at| at != 20 || between.is_empty()).map(copy).collect::<String>()
    );
    optimize(source, &Options::default())
}

#[test]
fn a_copy_of_a_parameter_is_read_from_the_parameter() {
    for load in [
        "ld.local.b32 %d, [%u2+4]; ld.local.b32 %e, [%u0+60];",
        "@%p ld.local.s8 %d, [%u2+7];",
        "ld.local.v2.b32 {%d, %e}, [%u2];",
        "{ .reg .b32 table; mov.b32 table, 1; ld.local.b32 %d, [%u2]; add.s32 %e, table, %d; }",
    ] {
        copied(8, "", load).lacks("local").lacks("[table");
    }
}

#[test]
fn the_copy_must_be_whole_and_come_first() {
    let load = "ld.local.b32 %d, [%u2+4];";
    let through_address = "mov.b64 %u3, table; ld.param.v2.b32 {%i, %t}, [%u3+24]; st.local.b32 [%u0+20], %t;";
    assert!(copied(8, through_address, load).has_fired(RULE));
    for sixth_word in [
        " ",
        "st.local.b32 [%u0+20], %a;",
        "ld.param.b32 %t, [table+32]; st.local.b32 [%u0+20], %t;",
        "ld.param.b32 %t, [table+28]; @%p st.local.b32 [%u0+20], %t;",
        "@%p ld.param.b32 %t, [table+28]; st.local.b32 [%u0+20], %t;",
        "ld.param.u16 %t, [table+28]; st.local.b32 [%u0+20], %t;",
        "ld.param.b32 %t, [table+28]; st.local.b32 [%u0+20], %t; st.local.b32 [%u0+12], %t;",
        "ld.param.b32 %t, [table+28]; @%p bra SKIP; st.local.b32 [%u0+20], %t; SKIP:",
        "ld.local.b32 %e, [%u0+20]; ld.param.b32 %t, [table+28]; st.local.b32 [%u0+20], %t;",
    ] {
        assert!(!copied(8, sixth_word, load).has_fired(RULE), "{sixth_word}");
    }
}

#[test]
fn a_load_must_be_within_the_parameter_and_aligned_there() {
    assert!(!copied(8, "", "ld.local.b32 %d, [%u2+8];").has_fired(RULE));
    assert!(!copied(4, "", "ld.local.v2.b32 {%d, %e}, [%u2];").has_fired(RULE));
}
