//! Odd but valid PTX. ptxas confirms that each sample is valid.

use ptx_opt::Options;

use crate::support::{SATURATE, optimize, sm_90};

#[test]
fn constant_expressions_have_their_value() {
    let expressions = [
        ("017", 15),
        ("0b1011", 11),
        ("0XaU", 10),
        ("2+3*4", 14),
        ("(2+3)*4", 20),
        ("20-5-3", 12),
        ("1<<2+1", 8),
        ("WARP_SZ/4", 8),
        ("23 % 7", 2),
        ("-1 % 10", 5),
        ("-(-9)", 9),
        ("~-8", 7),
        ("!0+!5+2", 3),
        ("6&3|8^1", 11),
        ("-16>>2 < 0 ? 4 : 5", 4),
        ("-1 < 1U ? 4 : 5", 5),
        ("(.u64)-1>>60", 15),
        ("(.s64)0xffffffffffffffff < 0 ? 6 : 7", 6),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("(1 && 2) + (0 || 3) + (2 == 2) + (2 != 2) + (3 >= 3)", 4),
        ("1.5 < 2.5 ? 9 : 10", 9),
        ("-14/-2", 7),
    ];
    let lines = |line: fn(&str, u32) -> String| expressions.map(|(text, value)| line(text, value)).join("\n");
    let outcome = sm_90().optimize(&lines(|text, _| format!("bfe.u32 %d, %a, 0, {text}; st.global.b32 [%at], %d;")));
    let masks = outcome.body().lines().map(|line| {
        let mask = line.strip_prefix("and.b32 %d, %a, ").and_then(|rest| rest.split(';').next()).expect(line);
        mask.strip_prefix("0x").map_or_else(|| mask.parse(), |hex| u32::from_str_radix(hex, 16)).unwrap().count_ones()
    });
    assert_eq!(masks.collect::<Vec<_>>(), expressions.map(|(_, value)| value));
}

#[test]
fn every_spelling_of_a_float_has_its_value() {
    for (zero, one) in
        [("0.", "1."), (".0", "1e0"), ("0F00000000", "0d3FF0000000000000"), ("0e5", "0.5+.5"), ("0.0", "10E-1")]
    {
        sm_90().fires(SATURATE, &format!("max.f32 %t2, %a, {zero}; min.f32 %d, %t2, {one};"));
    }
    sm_90().spares(SATURATE, "max.f32 %t2, %a, -0.0; min.f32 %d, %t2, 1.0;");
}

#[test]
fn space_may_be_missing_or_stand_almost_anywhere() {
    for body in [
        "max.f32%t2,%a,0.0;min.f32%d,%t2,1.0;",
        "max .f32 %t2 , %a , 0.0 ; min\n.f32\n%d\n,\n%t2\n,\n1.0\n;",
        "max/**/.f32 %t2, %a, 0.0; \x0c @ ! %p min // the ceiling\n .f32 %d, %t2, 1.0;",
        "ONE:TWO :max.f32 %t2, %a, 0.0;{{min.f32 %d, %t2, 1.0;}}{}",
        "max.f32 %t2, %a, 0.0;\n#line 7 \"clamp.cu\"\n# 8 \"clamp.cu\"\nmin.f32 %d, %t2, 1.0;",
        "max.f32 %t2, %a, 0.0; .pragma \"nounroll\"; min.f32 %d, %t2, 1.0;",
    ] {
        sm_90().fires(SATURATE, body);
    }
}

#[test]
fn modifiers_may_follow_the_type() {
    sm_90().fires(SATURATE, "max.f32.ftz %t2, %a, 0.0; min.f32 %d, %t2, 1.0;").has("cvt.ftz.sat");
    sm_90().fires("bfe", "ld.u32.L1::no_allocate.global %t2, [ %at + 2*4 ]; bfe.u32 %d, %t2, 3, 5;");
}

#[test]
fn operands_of_every_shape_pass_through() {
    sm_90().after(".global .align 8 .b8 table[64]; .global .texref image;").keeps(
        "ld.global.b32 %t2, [%at+-4]; ld.global.b32 %t3, [table+8]; ld.global.v2.b32 {%t4, _}, [table];
        ld.shared::cta.b32 %t5, [%a+0x10]; mov.u64 %u0, table; mov.u64 %u1, table+4; add.s32 %t6, %t2+4, %t3;
        setp.lt.and.s32 _|%v0, %t2, %t3, !%p; vadd.s32.s32.s32.sat %t7.h1, %a.b0, %b.h1, %c;
        tex.2d.v4.f32.s32 {%t8, %t9, %t10, %t11}, [image, {%a, %b}]; mov.u32 %e, %ctaid.z;
        atom.global.cas.b32 _, [%at], %t4, %t5; mov.b32 %d, %t6;",
    );
}

#[test]
fn module_level_declarations_pass_through() {
    let globals = "\
.extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 arguments);
.weak .global .align 16 .f32 weights[2][3] = {{1.5, -2e3, 0f3F800000}, {.25, 1., 0.0}};
.visible .const .v2 .u16 corner = {1, 2};
.global .u8 name[] = {107, 0x65, 0171, 0};
.global .u64 pointers[3] = {generic(name), generic(name)+2, weights};
.global .u8 bytes[2] = {0xFF(generic(name)), 0xFF00(generic(name))};
.global .attribute(.managed) .s32 counter;
.extern .shared .align 128 .b8 dynamic[];
.func stop() .noreturn { trap; }
.func nothing { ret; }
.visible .func target(.param .align 8 .b8 by_value[24]) { ret; }
.visible .func other_name(.param .align 8 .b8 by_value[24]);
.alias other_name, target;
.pragma \"nounroll\";
.entry tuned(.param .u64 .ptr .global .align 16 to) .maxnreg 40 .reqnctapercluster 2, 1, 1 .explicitcluster { ret; }";
    sm_90().after(globals).launched(".maxntid 64 .minnctapersm 2").fires("bfe", "bfe.u32 %d, %a, 3, 5;").has(globals);
}

#[test]
fn a_long_initializer_passes_through() {
    let table = format!(".global .u32 table[100000] = {{{}}};", vec!["4294967295"; 100_000].join(", ")).leak();
    sm_90().after(table).fires("bfe", "bfe.u32 %d, %a, 3, 5;").has(table);
}

#[test]
fn debug_information_passes_through() {
    let sections = r#"
.file 1 "C:\kernels\"
.file 2 "a//b; /* { .reg .f32 x;.cu", 1700000000, 512
.section .debug_str { $L__name: .b8 102, 0 }
.section .debug_abbrev { .b8 1, 17, 0
.b8 0 }
.section .debug_loc { .b64 $L__begin .b32 $L__end-$L__begin .b32 .debug_str+1 .b16 0xffff }
.section .debug_macinfo { }
"#;
    let body = "$L__begin: .loc 1 4 9 max.f32 %t2, %a, 0.0;
        .loc 2 12 5, function_name $L__name, inlined_at 1 4 9
        min.f32 %d, %t2, 1.0; $L__end:";
    let outcome = optimize(sm_90().module(body) + sections, &Options::default());
    assert!(outcome.has(sections).has("$L__begin: .loc 1 4 9").has("inlined_at 1 4 9\n").has_fired(SATURATE));
}

#[test]
fn a_module_need_not_have_code() {
    for module in [".version 8.0 .target sm_80", ".version 8.0\n.target sm_80\n.entry k() {}\n// the end"] {
        assert_eq!(optimize(module, &Options::default()).text, module);
    }
}
