//! Which register a name means: scopes, ranges, aliases, vector elements, and the names of fresh registers.

use crate::support::{SATURATE, sm_90};

/// `bfe` expands only if its length is known.
const FIELD: &str = "mov.b32 %t2, 5; HERE bfe.u32 %d, %a, 3, %t2;";

#[test]
fn an_inner_declaration_hides_from_its_position_on() {
    let hazards =
        ["{ mov.b32 %t2, %b; }", "{ mov.b32 %t2, %b; .reg .b32 %t2; }", "{ { .reg .b32 %t2; } mov.b32 %t2, %b; }"];
    sm_90().stops("bfe", FIELD, "{ .reg .b32 %t2; mov.b32 %t2, %b; }", &hazards);
}

#[test]
fn an_inner_range_hides_only_its_own_numbers() {
    let frame = FIELD.replace("HERE", "{ .reg .b32 %t<HERE>; mov.b32 %t2, %b; }");
    sm_90().stops("bfe", &frame, "3", &["2"]);
}

#[test]
fn an_operand_that_is_hidden_at_the_rewrite_is_not_read_by_name() {
    let body = "max.f32 %t2, %a, 0f00000000;
        { .reg .b32 %a; mov.b32 %a, %b; min.f32 %d, %t2, 0f3F800000; mov.b32 %e, %a; }";
    sm_90().fires(SATURATE, body).lacks("cvt.sat.f32.f32 %d, %a;");
}

#[test]
fn an_operand_whose_scope_has_ended_is_not_read_by_name() {
    let body = "{ .reg .b32 inner; ld.global.b32 inner, [%at+4]; max.f32 %t2, inner, 0f00000000; }
        min.f32 %d, %t2, 0f3F800000;";
    sm_90().fires(SATURATE, body).lacks("%d, inner");
}

#[test]
fn a_branch_binds_to_the_innermost_label_even_a_later_one() {
    let frame = "mov.b32 %t2, %b; { @%p bra SAME; HERE mov.b32 %t2, 5; } SAME: bfe.u32 %d, %a, 3, %t2;";
    sm_90().stops("bfe", frame, "SAME:", &[""]);
}

#[test]
fn leading_zeros_name_the_same_register() {
    sm_90().stops("bfe", FIELD, "mov.b32 %t03, %b;", &["mov.b32 %t02, %b;", "mov.b32 %t002, %b;"]);
}

#[test]
fn a_name_beside_a_range_is_a_register_of_its_own() {
    sm_90().fires("bfe", &FIELD.replace("HERE", ".reg .b32 %t, %t12; mov.b32 %t, %b; mov.b32 %t12, %b;"));
}

#[test]
fn a_vector_element_has_two_spellings_and_is_written_with_its_vector() {
    let frame = ".reg .v2 .b32 pair; mov.b32 pair.y, 5; HERE bfe.u32 %d, %a, 3, pair.y;";
    let hazards = ["mov.b32 pair.g, %b;", "ld.global.v2.b32 pair, [%at];", "mov.v2.b32 pair, {%b, %c};"];
    sm_90().stops("bfe", frame, "mov.b32 pair.r, %b;", &hazards);
}

#[test]
fn a_use_of_the_whole_vector_keeps_an_element_alive() {
    let body = ".reg .v2 .b32 pair; mov.b32 pair.x, %b; max.f32 pair.y, %a, 0f00000000;
        min.f32 %d, pair.g, 0f3F800000; st.global.v2.b32 [%at], pair;";
    sm_90().fires(SATURATE, body).has("max.f32 pair.y");
}

#[test]
fn a_register_with_an_offset_is_not_that_register() {
    let frame = "mov.b32 %t2, 5; mov.b32 %t3, HERE; bfe.u32 %d, %a, 3, %t3;";
    sm_90().fires("bfe", &frame.replace("HERE", "%t2")).has(", 31;");
    sm_90().optimize(&frame.replace("HERE", "%t2+2")).lacks(", 31;");
}

#[test]
fn opcodes_and_special_registers_may_be_declared_as_registers() {
    let body = ".reg .b32 min, $m, _m; mov.b32 $m, %a; max.f32 min, $m, 0.0; min.f32 _m, min, 1.0; mov.b32 %d, _m;";
    sm_90().fires(SATURATE, body);
    let frame = "HERE mov.u32 %t2, %laneid; bfe.u64 %w, %x, %t2, 4;";
    sm_90().stops("bfe", frame, "", &[".reg .b32 %laneid; mov.b32 %laneid, %b;"]);
}

#[test]
fn a_fresh_register_takes_no_name_that_is_in_use() {
    let field = "bfe.u32 %d, %a, 3, 5;";
    let outcome = sm_90().fires("bfe", field);
    let fresh = outcome.body().split([' ', ',']).nth(1).unwrap();
    let range = fresh.trim_end_matches(|c: char| c.is_ascii_digit());
    assert_ne!(fresh, "%d");
    for taken in [
        format!(".reg .b32 {fresh}; mov.b32 {fresh}, %b; {field} mov.b32 %e, {fresh};"),
        format!(".reg .b32 {range}<4>; mov.b32 {fresh}, %b; {field} mov.b32 %e, {fresh};"),
        format!("{{ .reg .pred {fresh}; {field} }}"),
        format!("{field} {fresh}:"),
    ] {
        sm_90().fires("bfe", &taken).lacks(&format!("shr.u32 {fresh},"));
    }
    let global = format!(".global .b32 {fresh} = 7;").leak();
    sm_90().after(global).fires("bfe", &format!("{field} ld.global.b32 %e, [{fresh}];"));
    let formal = format!(".func (.reg .b32 {fresh}) f(.reg .b32 n) {{ bfe.u32 {fresh}, n, 3, 5; ret; }}").leak();
    sm_90().after(formal).fires("bfe", "call (%d), f, (%a);");
}
