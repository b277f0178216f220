//! The rounding check on pairs whose verdict is known.

use ptx_opt::cuda::Ptxas;
use ptx_opt::cuda::rounding::{Cause, Choices, Listing, differences};

use crate::{choices, header};

fn module(target: &str, body: &str) -> String {
    format!(
        "{}.entry k(.param .u64 data, .param .u32 n) {{
.reg .b32 a, b, c, d, e, s, t, u; .reg .b64 at, x, y, z; .reg .pred p;
ld.param.u64 at, [data]; ld.global.v4.b32 {{a, b, c, e}}, [at]; ld.global.v2.b64 {{x, y}}, [at+16];
ld.param.u32 u, [n]; setp.eq.u32 p, u, 7; mov.b32 d, 0;
{body}
st.global.v2.b32 [at], {{d, e}}; st.global.b64 [at+8], x; }}",
        header(target)
    )
}

/// An instruction after `/*N*/` stands for the one with the same mark.
#[track_caller]
fn verdict(target: &str, before: &str, after: &str) -> Option<Cause> {
    let [before, after] = [before, after].map(|body| module(target, body));
    let origin = |offset: usize| {
        let mark = after[..offset].ends_with("*/").then(|| &after[offset - "/*N*/".len()..offset])?;
        before.find(mark)
    };
    differences(&choices(before.as_bytes()), &choices(after.as_bytes()), origin).first().map(|found| found.cause)
}

#[test]
fn a_sum_that_is_fused_in_one_version_differs_in_every_format() {
    for target in ["sm_75", "sm_90", "sm_100", "sm_120"] {
        let bf16 = (target != "sm_75").then_some(("bf16x2", "t, a, b", "d, t, c"));
        let formats = [("f32", "t, a, b", "d, t, c"), ("f16x2", "t, a, b", "d, t, c"), ("f64", "z, x, y", "x, z, y")];
        for (format, product, sum) in formats.into_iter().chain(bf16) {
            let pair = |rounding| format!("mul{rounding}.{format} {product}; /*1*/add.{format} {sum};");
            assert_eq!(verdict(target, &pair(""), &pair(".rn")), Some(Cause::Fusion), "{format} on {target}");
        }
    }
}

#[test]
fn a_sum_that_takes_its_other_product_differs() {
    let products = "/*1*/mul.f32 s, a, b; /*2*/mul.f32 t, c, e;";
    let sum = |operands| format!("{products} /*3*/add.f32 d, {operands};");
    assert!(verdict("sm_90", &sum("s, t"), &sum("t, s")).is_some());
    assert_eq!(verdict("sm_90", &sum("s, t"), &format!("not.b64 x, x; {}", sum("s, t"))), None);
}

#[test]
fn operands_tell_which_of_two_quotients_a_sum_takes() {
    let sum = |operands| format!("/*1*/div.full.f32 s, a, b; /*2*/div.full.f32 t, c, e; /*3*/add.f32 d, {operands};");
    assert_eq!(verdict("sm_90", &sum("s, t"), &sum("t, s")), Some(Cause::Fusion));
    assert_eq!(verdict("sm_90", &sum("s, t"), &format!("not.b64 x, x; {}", sum("s, t"))), None);
}

#[test]
fn a_product_that_merges_with_a_scale_differs() {
    let scaled = |by| format!("/*1*/mul.f32 t, a, b; /*2*/{by};");
    let (divided, halved) = (scaled("div.rn.f32 d, t, 2.0"), scaled("mul.rn.f32 d, t, 0.5"));
    assert_eq!(verdict("sm_90", &divided, &halved), Some(Cause::Product));
    assert_eq!(verdict("sm_90", &scaled("div.rn.f32 d, t, 64.0"), &scaled("mul.rn.f32 d, t, 0.015625")), None);
}

#[test]
fn an_approximate_instruction_that_folds_differs() {
    let root = |of, flush| format!("mov.b32 t, {of}; /*1*/rsqrt.approx{flush}.f32 d, t;");
    assert_eq!(verdict("sm_90", &root("a", ""), &root("0x40400000", "")), Some(Cause::Folding));
    assert_eq!(verdict("sm_90", &root("a", ""), &root("a", ".ftz")), None);
}

#[test]
fn unrolling_alone_is_no_difference() {
    let repeat = |pragma| {
        format!(
            "LOOP: {pragma} ld.volatile.global.b32 s, [at]; /*1*/mul.f32 t, s, b; /*2*/add.f32 d, d, t;
            add.s32 e, e, 1; setp.lt.s32 p, e, u; @p bra LOOP;"
        )
    };
    assert_eq!(verdict("sm_90", &repeat(".pragma \"nounroll\";"), &repeat("")), None);
}

#[test]
fn each_reachable_copy_of_a_cloned_body_must_agree() {
    let body = |factor, extra, at| {
        format!("/*1*/mul.f32 t, a, {factor}; {extra} /*2*/add.f32 s, t, c; st.volatile.global.b32 [at+{at}], s;")
    };
    let cloned = |guard, extra| {
        format!("{guard} @p bra FAST; {} bar.sync 0; bra END; FAST: {} END:", body("b", "", 32), body("e", extra, 36))
    };
    let (original, spoiler) = (body("b", "", 32), "st.global.b32 [at+40], t;");
    assert_eq!(verdict("sm_90", &original, &cloned("", "")), None);
    assert!(verdict("sm_90", &original, &cloned("", spoiler)).is_some());
    assert_eq!(verdict("sm_90", &original, &cloned("mov.pred p, 0;", spoiler)), None);
}

#[test]
fn code_without_a_line_table_is_in_doubt() {
    let ptx = module("sm_90", "add.f32 d, a, b;");
    let listing = Listing::new(ptx.as_bytes()).unwrap();
    let (assembly, _) = Ptxas::find(None).unwrap().assemble(listing.text()).unwrap();
    let blind = Choices::read(listing, &assembly);
    assert_eq!(differences(&blind, &blind, Some)[0].cause, Cause::NoLineTable);
}
