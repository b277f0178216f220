//! `verify` on pairs of functions that do, and do not, compute the same.

use ptx_opt::launch::{LaunchFile, Signature};
use ptx_opt::syntax::Module;
use ptx_opt::verify::{Finding, Invalid, Settings, Verdict, verify, verify_launches};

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
    same(
        "ld.b32 %r, [%out]; HERE",
        "mov.b32 {%h, %g}, %a; st.b16 [%out], %h; st.b16 [%out+2], %g;",
        "st.b32 [%out], %a;",
    );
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
    contracts("mul.f32 %s, %a, %b; HERE add.f32 %r, %s, %t;", "div.rn.f32 %t, %c, 4.0;", "mul.rn.f32 %t, %c, 0.25;");
    contracts("mul.f32 %s, %a, %b; HERE add.f32 %r, %t, %c;", "div.rn.f32 %t, %s, 1.0;", "mul.rn.f32 %t, %s, 1.0;");
    contracts("mul.f32 %s, %a, %b; HERE", "div.rn.f32 %r, %s, 2.0;", "mul.rn.f32 %r, %s, 0.5;");
    let frame = ".reg .b32 %u, %v; HERE cvt.rn.f32.u32 %v, %u; mul.f32 %s, %v, 0.1; add.f32 %r, %s, %c;";
    contracts(frame, "max.u32 %u, %t, 99;", "mov.b32 %u, 99;");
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
fn a_product_may_go_with_a_branch_only_if_it_never_ran() {
    let frame = "mov.u32 %t, %tid.z; mov.b32 %r, %c; HERE st.b32 [%out], %r;";
    let skipped = "setp.lt.u32 %p, %t, 64; @%p bra on; mul.f32 %s, %a, %b; add.f32 %r, %s, %c; on:";
    assert!(!matches!(verdict("", frame, skipped, ""), Verdict::Mismatch { .. }));
    let rounded = "mul.rn.f32 %s, %a, %b; add.rn.f32 %r, %s, %c;";
    assert!(differs(frame, &skipped.replace("@%p", "@!%p"), rounded).contains("may contract"));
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

/// Checks that `first` may not move from before `second` to after it, or back.
#[track_caller]
fn keep_their_order(frame: &str, first: &str, second: &str) {
    let [one, other] = [[first, second], [second, first]].map(|both| both.join(" "));
    differs(frame, &one, &other);
    differs(frame, &other, &one);
}

#[test]
fn a_load_stays_on_its_side_of_whatever_synchronizes() {
    for fence in [
        "bar.sync 0;",
        "bar.warp.sync -1;",
        "fence.acq_rel.gpu;",
        "cp.async.wait_all;",
        "mbarrier.test_wait.shared.b64 %p, [tile+8], %x;",
        "atom.global.cas.b32 %t, [%x], 0, 1;",
        "red.global.add.u32 [%in+16], 1;",
        "ld.acquire.gpu.b32 %t, [%x];",
        "st.release.gpu.b32 [%x], 1;",
    ] {
        keep_their_order(WORD, "ld.shared.b32 %r, [tile];", fence);
        keep_their_order(WORD, "ld.global.b32 %r, [%in+16];", fence);
    }
    differs(&format!("st.shared.b32 [tile], %a; bar.sync 0; {WORD}"), "ld.shared.b32 %r, [tile];", "mov.b32 %r, %a;");
    differs(&format!("bar.sync 0; {WORD}"), "ld.global.b32 %r, [%in];", "ld.global.nc.b32 %r, [%in];");
    same(WORD, "bar.sync 0; ld.global.nc.b32 %r, [%in+16];", "ld.global.nc.b32 %r, [%in+16]; bar.sync 0;");
    same(WORD, "bar.sync 0; ld.param.b32 %r, [wide];", "ld.param.b32 %r, [wide]; bar.sync 0;");
}

#[test]
fn two_pointers_or_indices_may_be_equal() {
    keep_their_order(WORD, "st.global.b32 [%out+40], 5;", "ld.global.b32 %r, [%in+16];");
    keep_their_order("HERE", "st.global.b32 [%out+40], 5;", "st.global.b8 [%x+3], 6;");
    keep_their_order(WORD, "st.b32 [%x], 5;", "ld.shared.b32 %r, [tile+4];");
    let indexed = format!("mov.u32 %t, tile; mad.lo.s32 %s, %a, 4, %t; mad.lo.s32 %t, %b, 4, %t; {WORD}");
    keep_their_order(&indexed, "st.shared.b32 [%s+4000], %c;", "ld.shared.b32 %r, [%t];");
    differs(&format!("st.global.b32 [%x+4], 5; {WORD}"), "ld.global.b32 %r, [%in+8];", "mov.b32 %r, %c;");
    same(WORD, "st.shared.b32 [tile], 5; ld.global.b32 %r, [%x];", "ld.global.b32 %r, [%x]; st.shared.b32 [tile], 5;");
}

#[test]
fn stores_to_distinct_addresses_may_merge_and_change_places() {
    let scattered = "st.global.b32 [%out+12], %b; st.shared.b32 [tile], %c; st.global.b32 [%out+8], %a;";
    let frame = "HERE st.global.b64 [%out], %x;";
    same(frame, scattered, "st.global.v2.b32 [%out+8], {%a, %b}; st.shared.b32 [tile], %c;");
    differs(frame, scattered, "st.global.v2.b32 [%out+8], {%b, %a}; st.shared.b32 [tile], %c;");
    differs(frame, scattered, "st.global.v2.b32 [%out+8], {%a, %b};");
    same("HERE st.b32 [%out], %b;", "st.b16 [%out+2], %h;", "");
    differs("HERE bar.sync 0; st.b32 [%out], %b;", "st.b16 [%out+2], %h;", "");
    differs("HERE", "", "st.global.b32 [%in+8], %c;");
    keep_their_order("HERE", "st.b32 [%out], %a;", "st.volatile.b32 [%out+4], %b;");
}

#[test]
fn a_new_access_must_not_fault() {
    let guarded = "mov.b32 %r, 0; @%p ld.global.b32 %r, [%x];";
    let frame = format!("setp.lt.s32 %p, %a, %b; {WORD}");
    assert!(differs(&frame, guarded, "ld.global.b32 %r, [%x]; selp.b32 %r, %r, 0, %p;").contains("may fault"));
    same(&frame, &guarded.replace("%x", "%in+4"), "ld.global.b32 %r, [%in+4]; selp.b32 %r, %r, 0, %p;");
    same(
        &frame,
        "mov.b32 %r, 0; @%p ld.shared.b32 %r, [tile+60];",
        "ld.shared.b32 %r, [tile+60]; selp.b32 %r, %r, 0, %p;",
    );
    let frame = "HERE st.b32 [%out], %s; st.b32 [%out+4], %t;";
    let apart = "ld.b32 %s, [%x]; ld.b32 %t, [%x+4];";
    assert!(differs(frame, apart, "ld.v2.b32 {%s, %t}, [%x];").contains("misaligned"));
    same(&format!("ld.b64 %y, [%x+8]; {frame}"), apart, "ld.v2.b32 {%s, %t}, [%x];");
    assert!(differs("HERE", "st.b32 [%x], %a; st.b32 [%x+4], %b;", "st.v2.b32 [%x], {%a, %b};").contains("misaligned"));
    let frame = format!(".shared .align 4 .b8 words[8]; {frame}");
    differs(&frame, "ld.shared.b32 %s, [words]; ld.shared.b32 %t, [words+4];", "ld.shared.v2.b32 {%s, %t}, [words];");
}

#[test]
fn a_private_array_may_move_into_registers() {
    let array = ".local .align 8 .b8 pair[8]; mov.u64 %y, pair; st.local.v2.b32 [%y], {%a, %b};
        and.b32 %s, %c, 1; mad.wide.u32 %z, %s, 4, %y; ld.local.b32 %r, [%z];";
    let selected = "and.b32 %s, %c, 1; setp.eq.b32 %p, %s, 0; selp.b32 %r, %a, %b, %p;";
    same(WORD, array, selected);
    differs(WORD, array, &selected.replace("eq", "ne"));
    differs(WORD, array, &array.replace("st.local.v2.b32 [%y], {%a, %b}", "st.local.b32 [%y], %a"));
    let passed = "{ .param .b32 v; .param .b32 r; st.param.b32 [v], %y; call (r), callee, (v); }";
    let frame = format!(".local .b32 cell; mov.u64 %y, cell; HERE {passed}");
    differs(&frame, "st.local.b32 [cell], %a;", "");
}

#[test]
fn a_new_table_holds_its_initializer() {
    let before = kernel("", &WORD.replace("HERE", "and.b32 %s, %a, 3; mul.lo.s32 %r, %s, %s;"));
    let lookup = "and.b32 %s, %a, 3; mov.u64 %y, squares; mad.wide.u32 %y, %s, 2, %y; ld.const.u16 %r, [%y];";
    let after =
        |table| kernel("", &WORD.replace("HERE", lookup)).replace(".entry", &format!(".const .u16 {table}; .entry"));
    assert_eq!(finding(&before, &after("squares[] = {0, 1, 2 * 2, 9}")).verdict, Verdict::Same);
    for wrong in ["squares[4] = {0, 1, 4}", "squares[3] = {0, 1, 4}", "squares[4]"] {
        assert!(matches!(finding(&before, &after(wrong)).verdict, Verdict::Mismatch { .. }), "{wrong}");
    }
}

#[test]
fn an_approximate_instruction_is_like_no_other() {
    for (exact, approximate) in [
        ("div.rn.f32 %r, %a, %b;", "div.full.f32 %r, %a, %b;"),
        ("div.full.ftz.f32 %r, %a, %b;", "div.approx.ftz.f32 %r, %a, %b;"),
        ("sqrt.rn.f32 %r, %a;", "sqrt.approx.f32 %r, %a;"),
        ("rcp.rn.ftz.f32 %r, %a;", "rcp.approx.ftz.f32 %r, %a;"),
    ] {
        differs(WORD, exact, approximate);
        differs(WORD, approximate, exact);
    }
    differs(WIDE, "rcp.rn.f64 %y, %x;", "rcp.approx.ftz.f64 %y, %x;");
    let tested = "setp.lt.f32 %p, %a, -126.0; @%p ex2.approx.f32 %r, %a; @!%p ex2.approx.ftz.f32 %r, %a;";
    same(WORD, "ex2.approx.f32 %r, %a;", tested);
    let frame = "HERE cvt.rn.f32.u32 %t, %s; sin.approx.f32 %r, %t; st.b32 [%out], %r;";
    let folded = verdict(".reqntid 96", frame, "mov.u32 %s, %ntid.x;", "mov.u32 %s, 96;");
    assert!(matches!(folded, Verdict::Mismatch { trial: None, .. }));
    same("HERE ex2.approx.f32 %r, %t; st.b32 [%out], %r;", "mov.b32 %t, 0;", "mov.b32 %t, 0x80000000;");
}

#[test]
fn an_operand_is_constant_if_only_a_constant_reaches_it() {
    let later = "mov.b16 %g, 0; cvt.f32.f16 %t, %g; ex2.approx.f32 %r, %t; HERE st.b32 [%out], %r;";
    same(later, "mov.b16 %g, %h; mov.b32 %s, %a;", "mov.b32 %s, %a; add.s32 %r, %r, 0;");
    let earlier = "mov.b16 %g, 0; HERE cvt.f32.f16 %t, %g; ex2.approx.f32 %r, %t; st.b32 [%out], %r;";
    let difference = differs(earlier, "setp.gt.u32 %p, %r, 31; @%p mov.b16 %g, %h;", "");
    assert!(difference.contains("constant operand"), "{difference}");
}

#[test]
fn a_quotient_from_an_approximate_reciprocal_needs_its_corrections() {
    let estimate = "cvt.rp.f32.u32 %s, %b; rcp.approx.ftz.f32 %s, %s; add.s32 %s, %s, 0x0ffffffe;
        cvt.rzi.ftz.u32.f32 %s, %s; neg.s32 %c, %b; mul.lo.s32 %t, %s, %c; mad.hi.u32 %s, %s, %t, %s;
        mul.hi.u32 %r, %s, %a; mad.lo.s32 %t, %r, %c, %a;";
    let correction = "setp.ge.u32 %p, %t, %b; @%p add.s32 %t, %t, %c; @%p add.s32 %r, %r, 1;";
    same(WORD, "div.u32 %r, %a, %b;", &format!("{estimate} {correction} {correction}"));
    differs(WORD, "div.u32 %r, %a, %b;", estimate);
}

#[test]
fn each_reading_of_a_clock_is_another() {
    let frame = format!("mov.u32 %s, %clock; {WORD}");
    differs(&frame, "mov.u32 %t, %clock; sub.s32 %r, %t, %s;", "mov.b32 %r, 0;");
    keep_their_order(WORD, "mov.u32 %r, %globaltimer_lo;", "bar.sync 0;");
}

#[test]
fn the_bits_of_a_nan_count_where_integer_code_reads_them() {
    let flipped = "add.rn.f32 %s, %a, %b; setp.nan.f32 %p, %s, %s; selp.b32 %r, -1, %s, %p;";
    same(WORD, "add.rn.f32 %r, %a, %b;", flipped);
    differs("HERE red.global.max.s32 [%out], %r;", "add.rn.f32 %r, %a, %b;", flipped);
    differs("HERE max.s32 %r, %r, 0; st.b32 [%out], %r;", "add.rn.f32 %r, %a, %b;", flipped);
    differs("HERE setp.lt.s32 %p, %r, 0; @%p ret; st.b32 [%out], 1;", "add.rn.f32 %r, %a, %b;", flipped);
}

#[test]
fn threads_that_ran_an_instruction_together_still_do() {
    let copied = |test: &str, what: &str| format!("{test} @%p bra other; {what} bra done; other: {what} done:");
    let by_lane = "mov.u32 %s, %laneid; setp.lt.u32 %p, %s, 5;";
    for what in [
        "bar.sync 0;",
        "activemask.b32 %r;",
        "vote.sync.ballot.b32 %r, 1, -1;",
        "shfl.sync.bfly.b32 %r, %a, 1, 31, -1;",
    ] {
        differs(WORD, what, &copied(by_lane, what));
        same(WORD, what, &copied("setp.eq.u64 %p, %x, 77;", what));
    }
    let by_warp = "mov.u32 %s, %tid.x; setp.lt.u32 %p, %s, 32;";
    assert_ne!(verdict(".reqntid 64", WORD, "bar.sync 0;", &copied(by_warp, "bar.sync 0;")), Verdict::Same);
    differs(WORD, &copied(by_lane, "activemask.b32 %r;"), "activemask.b32 %r;");
    let frame = |test| format!("{test} @%p HERE done; mov.b32 %r, %a; done: st.b32 [%out], %r;");
    assert!(differs(&frame(by_lane), "bra", "bra.uni").contains("different ways"));
    same(&frame("setp.eq.u64 %p, %x, 77;"), "bra", "bra.uni");
}

#[test]
fn a_reduction_needs_every_lane_that_the_shuffles_had() {
    let step = |offset| format!("shfl.sync.bfly.b32 %s, %r, {offset}, 31, -1; xor.b32 %r, %r, %s;");
    let (butterfly, redux) = ([16, 8, 4, 2, 1].map(step).concat(), "redux.sync.xor.b32 %r, %r, -1;");
    let arms = format!("setp.lt.u32 %p, %r, 16; mov.b32 %r, %a; @%p bra low; {butterfly} ret; low: {WORD}");
    differs(&arms, &butterfly, redux);
    let (frame, call) = (format!("mov.b32 %r, %a; {WORD}"), "{ .param .b32 v; .param .b32 r; call (r), callee, (v); }");
    differs(&frame, &format!("{butterfly} {call}"), &format!("{call} {redux}"));
}

#[test]
fn a_register_at_module_scope_is_seen_from_outside() {
    let module = |body| format!(".version 2.3 .target sm_20 .reg .b32 g; .func f(.reg .b32 x) {{ {body} ret; }}");
    assert!(matches!(finding(&module("mov.b32 g, x;"), &module("")).verdict, Verdict::Mismatch { .. }));
}

/// A kernel that adds up forty parameters and eight words of a table, round a barrier and a shuffle.
/// `copy` is the sum in a copy of its body, behind a test of those values and of the launch.
fn versioned(copy: Option<u32>) -> String {
    let load = |index: u32| match index.checked_sub(40) {
        None => format!("ld.param.u32 %v, [p{index}];"),
        Some(word) => format!("ld.global.u32 %v, [%table+{}];", 4 * word),
    };
    let tail = "bar.sync 0; add.s32 %sum, %sum, %i; shfl.sync.bfly.b32 %v, %sum, 1, 31, -1; cvt.rn.f32.u32 %v, %v;
        mul.f32 %v, %v, %v; add.f32 %v, %v, %i; st.global.u32 [%out], %v; ret;";
    let test = |index| format!("{} setp.ne.or.u32 %p, %v, {}, %p;", load(index), 1000 + index);
    let fast = copy.map_or(String::new(), |sum| {
        let [parameters, words] = [0..40, 40..48].map(|indices| indices.map(test).collect::<String>());
        format!(
            "mov.u32 %v, %ntid.x; xor.b32 %sum, %v, 96; mov.u32 %v, %nctaid.y; lop3.b32 %v, %sum, %v, 7, 0xf6;
            setp.ne.u32 %p, %v, 0; {parameters} @%p bra.uni general; {words} @%p bra.uni general;
            mov.b32 %sum, {sum}; {tail} general:"
        )
    });
    let parameters: String = (0..40).map(|index| format!(", .param .u32 p{index}")).collect();
    let sum: String = (0..48).map(|index| load(index) + "add.s32 %sum, %sum, %v;").collect();
    format!(
        ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 table, .param .u64 out {parameters}) {{
        .reg .pred %p; .reg .b32 %v, %i, %sum; .reg .b64 %table, %out;
        ld.param.u64 %table, [table]; ld.param.u64 %out, [out]; mov.u32 %i, %tid.x;
        {fast} mov.b32 %sum, 0; {sum} {tail} }}"
    )
}

#[test]
fn a_copy_behind_a_test_of_many_values_is_reached() {
    let (before, sum) = (versioned(None), (1000..1048).sum());
    let right = finding(&before, &versioned(Some(sum)));
    assert_eq!((right.verdict, right.executed), (Verdict::Same, right.changed));
    for wrong in [versioned(Some(sum + 1)), versioned(Some(sum)).replacen("add.f32", "add.rn.f32", 1)] {
        assert!(matches!(finding(&before, &wrong).verdict, Verdict::Mismatch { .. }));
    }
}

#[test]
fn a_function_with_much_unreached_change_is_partly_run() {
    let frame = "HERE bra done; HERE done: st.b32 [%out], %r;";
    assert_eq!(verdict("", frame, "add.s32 %r, %a, %a;", "shl.b32 %r, %a, 1;"), Verdict::PartlyRun);
}

#[test]
fn a_given_launch_is_among_the_trials() {
    // No search finds the one value with this hash.
    let hashed = |value: u64| {
        let round = "mul.lo.u64 %x, %x, %x; shr.u64 %y, %x, 29; xor.b64 %x, %x, %y;".repeat(3);
        let hash = (0..3).fold(0x1234_5678_9abc_u64, |x, _| x.wrapping_mul(x) ^ x.wrapping_mul(x) >> 29);
        kernel("", &format!("{round} setp.ne.u64 %p, %x, {hash}; @%p ret; st.b32 [%out], {value};"))
    };
    let (before, after) = (hashed(1), hashed(2));
    let text =
        "[[launch]]\nkernel = 'k'\ngrid = [100000]\nblock = [96]\nargs = ['u8[999999999]', 'u32[1]', 0x123456789abc]";
    let file = LaunchFile::parse("launches.toml", text.as_bytes()).unwrap();
    let binding = file.launches[0].bind(&Signature::all(&Module::parse(before.as_bytes()).unwrap())[0]).unwrap();
    let findings =
        verify_launches(before.as_bytes(), after.as_bytes(), Settings::default(), &[("k", &binding)]).unwrap();
    assert!(matches!(findings[0].verdict, Verdict::Mismatch { trial: Some(1), .. }), "{findings:?}");
    assert_eq!(finding(&before, &after).verdict, Verdict::Inconclusive);
}
