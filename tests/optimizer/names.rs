//! Which register a name means: scopes, ranges, aliases, vector elements, and the names of fresh registers.

use crate::support::{SATURATE, output, sm_90};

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

#[test]
fn an_instruction_that_names_a_register_at_module_scope_stays() {
    let module = |body: &str| {
        format!(
            ".version 2.3\n.target sm_20\n.reg .b32 g, %g<2>;\n.reg .pred flag;\n.reg .v2 .b32 pair;
.entry k(.param .u32 data) {{
.reg .b32 %at, %r<4>; .reg .b64 %x;
ld.param.u32 %at, [data]; ld.global.b64 %x, [%at]; ld.global.b32 %r0, [%at+8];
{body}
and.b32 %r2, %r1, 0; st.global.b32 [%at], %r2;
exit;
}}"
        )
    };
    let optimized = |body| String::from_utf8(output(module(body))).unwrap();
    for body in [
        "mov.b64 {g, %r1}, %x;",
        "mov.b64 {%g1, %r1}, %x;",
        "mov.b64 {pair.y, %r1}, %x;",
        "@flag mov.b64 {%r3, %r1}, %x;",
        "mov.b32 %r3, g; mov.b32 g, %r0; xor.b32 %r1, %r3, g; st.global.b32 [%at+4], %r1;",
    ] {
        let text = optimized(body);
        assert!(text.contains(body) && !text.contains("and.b32"), "{text}");
    }
    assert!(!optimized("{ .reg .b32 g; mov.b64 {g, %r1}, %x; }").contains("mov.b64"));
}

#[test]
fn optix_functions_need_no_declaration() {
    let module = |callee| sm_90().module(&format!("call (%a), {callee}, (); bfe.u32 %d, %a, 3, 5;"));
    for callee in ["_optix_get_payload_0", "_rt_get_ray_flags"] {
        let text = String::from_utf8(output(module(callee))).unwrap();
        assert!(text.contains(&format!("call (%a), {callee}, ();")) && !text.contains("bfe"), "{text}");
    }
    assert!(ptx_opt::validate(module("misspelt").as_bytes()).is_err());
}

#[test]
fn a_prototype_needs_no_semicolon() {
    for globals in [
        ".func (.reg .b32 r) f()\n.func (.reg .b32 r) f() { mov.b32 r, 1; ret; }",
        ".func f() .noreturn .global .u32 n[] = {1};\n.func f() .noreturn { trap; }",
        ".func f\n.func f { ret; }",
    ] {
        sm_90().after(globals).fires("bfe", "bfe.u32 %d, %a, 3, 5;");
    }
}

#[test]
fn a_packed_half_register_may_be_an_integer_operand() {
    let body = ".reg .f16x2 %pair; mov.b32 %pair, %a; bfe.u32 %pair, %pair, 3, 5; shr.u32 %d, %pair, 1;";
    sm_90().fires("bfe", body);
}

#[test]
fn a_packed_integer_instruction_gets_no_typed_register() {
    let body = ".reg .u32 %left, %least; .reg .s32 %right; ld.global.v2.b32 {%left, %right}, [%at+96];
        mov.b32 {%k0, %k1}, %left; mov.b32 {%k2, %k3}, %right;
        min.s16 %k4, %k0, %k2; min.s16 %k5, %k1, %k3; mov.b32 %least, {%k4, %k5}; st.global.b32 [%at+96], %least;";
    sm_90().optimize(body).has("min.s16x2");
}
