//! `verify` on pairs of functions that do, and do not, compute the same.

use ptx_opt::verify::{Finding, Invalid, Settings, Verdict, verify};

/// A kernel with inputs in `%a`, `%b`, `%c`, `%x` and `%h`, and an output pointer in `%out`.
fn kernel(directives: &str, body: &str) -> String {
    format!(
        ".version 9.4\n.target sm_107f\n.address_size 64\n.extern .func (.param .b32 r) callee(.param .b32 v);
        .entry k(.param .u64 in, .param .u64 out, .param .u64 wide) {directives} {{
        .reg .pred %p, %q; .reg .b16 %h, %g; .reg .b32 %a, %b, %c, %r, %s, %t; .reg .b64 %in, %out, %x, %y, %z;
        .shared .align 16 .b8 tile[64];
        ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %x, [wide];
        mov.u32 %r, %laneid; mad.wide.u32 %in, %r, 16, %in;
        ld.global.v2.b32 {{%a, %b}}, [%in]; ld.global.b32 %c, [%in+8]; ld.global.b16 %h, [%in+12];
        {body}
        ret; }}"
    )
}

fn finding(before: &str, after: &str) -> Finding {
    verify(before.as_bytes(), after.as_bytes(), Settings::default()).unwrap().remove(0)
}

/// Compares two kernels whose bodies are `frame` with either text in place of `HERE`.
fn verdict(directives: &str, frame: &str, before: &str, after: &str) -> Verdict {
    let [before, after] = [before, after].map(|text| kernel(directives, &frame.replace("HERE", text)));
    finding(&before, &after).verdict
}

#[track_caller]
fn same(frame: &str, before: &str, after: &str) {
    assert_eq!(verdict("", frame, before, after), Verdict::Same);
}

#[track_caller]
fn differs(frame: &str, before: &str, after: &str) -> String {
    match verdict("", frame, before, after) {
        Verdict::Mismatch { difference, .. } => difference,
        other => panic!("expected a mismatch, but found {other:?}"),
    }
}

const WORD: &str = "HERE st.global.b32 [%out], %r;";
const HALF: &str = "HERE st.global.b16 [%out], %g;";
const WIDE: &str = "HERE st.global.b64 [%out], %y;";

#[test]
fn edge_values_tell_near_misses_apart() {
    same(WORD, "max.f32 %s, %a, 0.0; min.f32 %r, %s, 1.0;", "cvt.sat.f32.f32 %r, %a;");
    differs(WORD, "min.f32 %s, %a, 1.0; max.f32 %r, %s, 0.0;", "cvt.sat.f32.f32 %r, %a;");
    differs(WORD, "add.rn.f32 %r, %a, %b;", "add.rn.ftz.f32 %r, %a, %b;");
    differs(WORD, "sub.rn.f32 %r, 0.0, %a;", "neg.f32 %r, %a;");
    differs(WORD, "abs.s32 %s, %a; shr.s32 %r, %s, 3;", "abs.s32 %s, %a; shr.u32 %r, %s, 3;");
    differs(
        "HERE selp.b32 %r, 1, 2, %p; st.b32 [%out], %r;",
        "setp.lt.u32 %p, %a, 77777;",
        "setp.le.u32 %p, %a, 77777;",
    );
}

#[test]
fn a_lost_definition_shows_even_if_only_zero_would_tell() {
    let frame = "HERE setp.eq.b32 %p, %s, 0; selp.b32 %r, %a, %b, %p; st.b32 [%out], %r;";
    differs(frame, "or.b32 %s, %c, 1;", "");
}

#[test]
fn a_computed_nan_may_have_any_payload() {
    same(HALF, "cvt.f32.f16 %s, %h; cvt.rn.f16.f32 %g, %s;", "mov.b16 %g, %h;");
    same(
        "HERE shr.u32 %r, %s, 7; xor.b32 %r, %r, %b; st.b32 [%out], %r;",
        "cvt.f32.bf16 %s, %h;",
        "mov.b32 %s, {0, %h};",
    );
    let rounding = "bfe.u32 %t, %s, 16, 1; add.s32 %t, %t, %s; add.s32 %t, %t, 0x7fff; setp.nan.f32 %p, %s, %s;
        or.b32 %r, %s, 0x400000; selp.b32 %r, %r, %t, %p; mov.b32 {_, %g}, %r;";
    same(&format!("add.rn.f32 %s, %a, %b; {HALF}"), rounding, "cvt.rn.bf16.f32 %g, %s;");
    differs(&format!("mov.b32 %s, %a; {HALF}"), rounding, "cvt.rn.bf16.f32 %g, %s;");
}

#[test]
fn a_copied_nan_keeps_its_bits_and_a_computed_one_stays_a_nan() {
    differs(HALF, "mov.b16 %g, %h;", "cvt.f32.f16 %s, %h; cvt.rn.f16.f32 %g, %s;");
    differs(WORD, "sqrt.rn.f32 %r, -1.0;", "mov.b32 %r, 0x7f800000;");
    differs(&format!("sqrt.rn.f32 %s, -1.0; {WORD}"), "max.ftz.f32 %r, %s, 2.0;", "mov.b32 %r, %s;");
}

#[test]
fn division_by_zero_and_undefined_registers_may_give_anything() {
    same(WORD, "rem.u32 %r, %a, %b;", "div.u32 %s, %a, %b; mul.lo.u32 %s, %s, %b; sub.u32 %r, %a, %s;");
    same(WORD, "and.b32 %r, %t, 0xff;", "mov.b32 %r, 5;");
    differs(WORD, "and.b32 %r, %t, 0xff;", "mov.b32 %r, 256;");
    differs(WORD, "mov.b32 %t, 0; mov.b32 %r, %t;", "mov.b32 %r, %t;");
}

#[test]
fn launches_are_legal_and_varied() {
    let frame = "mov.u32 %s, %tid.y; HERE st.global.b32 [%out], %r;";
    assert_eq!(verdict(".reqntid 256", frame, "mov.b32 %r, %s;", "mov.b32 %r, 0;"), Verdict::Same);
    assert_ne!(verdict(".maxntid 256", frame, "mov.b32 %r, %s;", "mov.b32 %r, 0;"), Verdict::Same);
    assert_eq!(verdict(".maxntid 256", frame, "and.b32 %r, %s, 255;", "mov.b32 %r, %s;"), Verdict::Same);
    same(&format!("mov.u32 %s, %ctaid.x; mov.u32 %t, %nctaid.x; {WORD}"), "min.s32 %r, %s, %t;", "mov.b32 %r, %s;");
    let frame = format!("mov.u32 %s, %ctaid.x; shl.b32 %s, %s, 1; {WIDE}");
    differs(&frame, "cvt.s64.s32 %y, %s;", "cvt.u64.u32 %y, %s;");
}

#[test]
fn narrowing_is_tried_at_the_bounds_of_its_branch() {
    let frame = |bound| format!("setp.ge.u64 %p, %x, {bound}; @%p ret; {WIDE}");
    let narrow = "cvt.u32.u64 %s, %x; div.u32 %s, %s, 3; cvt.u64.u32 %y, %s;";
    same(&frame(1_u64 << 32), "div.u64 %y, %x, 3;", narrow);
    differs(&frame((1 << 32) + 1), "div.u64 %y, %x, 3;", narrow);
}

#[test]
fn the_search_gets_through_guards_and_long_loops() {
    let guards = "add.s32 %s, %a, 1234; setp.ne.s32 %p, %s, 987654; @%p ret; sub.s32 %s, %b, %a;
        setp.ne.s32 %p, %s, 31337; @%p ret; cases: .branchtargets done, done, hit; brx.idx %c, cases;
        hit: HERE st.global.b32 [%out], %r; done:";
    differs(guards, "mov.b32 %r, 1;", "mov.b32 %r, 2;");
    let counted = format!("mov.b32 %s, 0; again: add.s32 %s, %s, 1; setp.lt.s32 %p, %s, 3000; @%p bra again; {WORD}");
    differs(&counted, "mov.b32 %r, 1;", "mov.b32 %r, 2;");
}

#[test]
fn an_endless_loop_is_compared_as_far_as_it_runs() {
    let frame = "again: HERE st.global.b32 [%out], %a; bra again;";
    same(frame, "add.s32 %a, %a, %a;", "mov.b32 %s, %a; shl.b32 %a, %s, 1;");
    differs(frame, "add.s32 %a, %a, %a;", "shl.b32 %a, %a, 2;");
    assert!(differs("HERE", "", "spin: bra spin;").contains("still in a loop"));
}

#[test]
fn changes_that_never_run_are_inconclusive() {
    let [before, after] = [1, 2].map(|value| kernel("", &format!("bra done; st.b32 [%out], {value}; done:")));
    let Finding { changed, executed, first_unreached, verdict, .. } = finding(&before, &after);
    assert_eq!((changed, executed, first_unreached, verdict), (2, 0, Some(11), Verdict::Inconclusive));
}

#[test]
fn a_warp_runs_in_step() {
    let butterfly = |offsets: &[u32]| -> String {
        offsets
            .iter()
            .map(|offset| format!("shfl.sync.bfly.b32 %s, %r, {offset}, 31, -1; max.s32 %r, %r, %s;"))
            .collect()
    };
    let frame = format!("mov.b32 %r, %a; {WORD}");
    same(&frame, &butterfly(&[16, 8, 4, 2, 1]), "redux.sync.max.s32 %r, %r, -1;");
    differs(&frame, &butterfly(&[16, 8, 4, 2]), "redux.sync.max.s32 %r, %r, -1;");
    differs(&frame, &butterfly(&[16, 8, 4, 2, 1]), "redux.sync.min.s32 %r, %r, -1;");
}

#[test]
fn memory_is_compared_by_its_bytes() {
    let frame = "setp.lt.s32 %p, %a, %b; selp.b32 %s, 16, 0, %p; cp.async.cg.shared.global [tile], [%in], 16, HERE;";
    same(frame, "%s", "!%p");
    differs(frame, "%s", "%p");
    same("HERE", "mov.b32 {%h, %g}, %a; st.b16 [%out], %h; st.b16 [%out+2], %g;", "st.b32 [%out], %a;");
    same(WORD, "ld.u8 %s, [%in+3]; cvt.s32.s8 %r, %s;", "add.s64 %y, %in, 1; ld.s8 %r, [%y+2];");
    same(&format!("st.shared.b32 [tile+6], %a; {WORD}"), "ld.shared.u8 %r, [tile+8];", "bfe.u32 %r, %a, 16, 8;");
    differs("HERE", "st.shared.b32 [tile], %a;", "st.local.b32 [65536], %a;");
}

#[test]
fn side_effects_keep_their_order_and_operands() {
    differs("HERE", "bar.sync 0; st.b32 [%out], %a;", "st.b32 [%out], %a; bar.sync 0;");
    differs("HERE", "atom.add.u32 %r, [%out], %a;", "atom.add.u32 %r, [%out], %b;");
    differs("HERE", "ld.volatile.b32 %r, [%in];", "");
    differs("HERE", "newer.left %a;", "newer.right %a;");
    let call = "{ .param .b32 v; .param .b32 r; st.param.b32 [v], %a; call (r), callee, (v); ld.param.b32 %s, [r]; }";
    same(&format!("{call} {WORD}"), "add.s32 %r, %s, %s;", "shl.b32 %r, %s, 1;");
    differs(&format!("{call} mov.b32 %t, %s; {call} {WORD}"), "mov.b32 %r, %s;", "mov.b32 %r, %t;");
}

#[test]
fn tensor_instructions_are_functions_of_their_operands() {
    let frame = format!(
        "HERE mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{%r, %t}}, {{%s}}, {{%b}}, {{%c, %c}}; {}",
        WORD.replace("HERE", "")
    );
    same(&frame, "add.s32 %s, %a, %a;", "shl.b32 %s, %a, 1;");
    differs(&frame, "add.s32 %s, %a, %a;", "shl.b32 %s, %a, 2;");
}

#[test]
fn a_change_to_what_ptxas_may_contract_is_a_mismatch() {
    let contracts = |frame: &str, before: &str, after: &str| {
        let frame = format!("mov.u32 %t, %tid.z; {frame} st.global.b32 [%out], %r;");
        assert!(differs(&frame, before, after).contains("may contract"));
    };
    let product = "setp.lt.u32 %p, %t, 64; mul.f32 %s, %a, %b; HERE add.f32 %r, %s, %c;";
    contracts(product, "selp.b32 %s, %s, %a, %p;", "");
    contracts(product, "@!%p st.b32 [%out+4], %s;", "");
    contracts(product, "and.b32 %s, %s, -1;", "");
    for between in ["selp.b32 %s, %s, %a, %p;", "@%p bra on; mov.b32 %s, %a; on:", "@!%p st.b32 [%out+4], %s;"] {
        let frame = format!("HERE mul.f32 %s, %a, %b; {between} add.f32 %r, %s, %c;");
        contracts(&frame, "setp.lt.u32 %p, %t, 64;", "mov.pred %p, 1;");
    }
    contracts("mul.f32 %s, %a, %b; HERE", "cvt.f32.f16 %t, %h; add.f32 %r, %t, %s;", "add.f32.f16 %r, %h, %s;");
    contracts("mul.f32 %s, %a, %b; HERE", "add.rn.f32 %r, %s, %c;", "add.f32 %r, %s, %c;");
}

#[test]
fn products_and_sums_that_cannot_contract_may_change() {
    same(
        "mul.f32 %s, %a, %b; HERE add.f32 %r, %s, %t; st.b32 [%out], %r;",
        "cvt.f32.bf16 %t, %h;",
        "mov.b32 %t, {0, %h};",
    );
    let frame = "HERE st.b32 [%out], %s; mov.b32 %s, %c; add.f32 %r, %s, %a; st.b32 [%out], %r;";
    same(
        "mov.u32 %t, %tid.z; HERE @%p ret; mul.f32 %s, %a, %b; add.f32 %r, %s, %c; st.b32 [%out], %r;",
        "setp.lt.u32 %p, %t, 64;",
        "mov.pred %p, 1;",
    );
    same(frame, "mul.f32 %s, %a, 2.0;", "add.rn.f32 %s, %a, %a;");
}

#[test]
fn the_interface_of_a_module_must_stay() {
    let module = ".version 8.0 .target sm_80 .const .b32 table[2] = {1, 2}; .func f(.reg .f32 x) { ret; }";
    for (old, new, name) in [(".f32", ".b32", "f"), ("f(", "g(", "f"), ("{1, 2}", "{1, 3}", "table")] {
        let finding = finding(module, &module.replace(old, new));
        assert_eq!(finding.name, name);
        assert!(matches!(finding.verdict, Verdict::Mismatch { trial: None, .. }));
    }
    assert_eq!(verify(module.as_bytes(), module.as_bytes(), Settings::default()), Ok(Vec::new()));
    let broken = module.replace("ret;", "mov.b32 y, x;");
    assert!(matches!(verify(module.as_bytes(), broken.as_bytes(), Settings::default()), Err(Invalid::After(_))));
}
