use ptx_opt::Options;

use crate::support::{Kernel, kernel, optimize};

const PAIR: &str = "float/pair";

fn speculating() -> Options {
    Options { speculative: true, ..Options::default() }
}

fn sm_100() -> Kernel {
    kernel("8.8", "sm_100").with(speculating())
}

#[test]
fn pairs_only_on_request_and_on_the_sm_100_family() {
    let body = "add.f32 %t2, %a, %c; add.f32 %e, %b, %d; mov.b32 %d, %t2;";
    sm_100().fires(PAIR, body).has("add.rn.f32x2");
    kernel("8.8", "sm_100").keeps(body);
    kernel("8.8", "sm_120").with(speculating()).keeps(body);
    kernel("8.8", "sm_90").with(speculating()).keeps(body);
}

#[test]
fn the_lanes_must_be_independent_and_alike() {
    let frame = "not.b32 %t2, %a; not.b32 %t3, %b; mul.rz.f32 %d, %t2, %c; HERE";
    let hazards = [
        "mul.rz.f32 %e, %d, %c;",
        "mul.rn.f32 %e, %t3, %c;",
        "mul.rz.ftz.f32 %e, %t3, %c;",
        "@%p mul.rz.f32 %e, %t3, %c;",
        "@%p bra SKIP; mul.rz.f32 %e, %t3, %c; SKIP:",
        "not.b32 %t4, %d; mul.rz.f32 %e, %t4, %c;",
    ];
    sm_100().stops(PAIR, frame, "mul.rz.f32 %e, %t3, %c;", &hazards);
}

#[test]
fn the_pair_stands_where_both_lanes_have_their_operands() {
    let first = "not.b32 %t2, %a; not.b32 %t3, %b; fma.rn.f32 %t2, %t2, %c, %c;";
    for rest in [
        "not.b32 %d, %t2; fma.rn.f32 %e, %t3, %c, %c;",
        "not.b32 %d, %t2; neg.s32 %t3, %t3; not.b32 %t3, %t3; fma.rn.f32 %e, %t3, %c, %c;",
        "ld.global.b32 %e, [%at+4]; not.b32 %t3, %e; fma.rn.f32 %e, %t3, %c, %c; mov.b32 %d, %t2;",
    ] {
        sm_100().fires(PAIR, &format!("{first} {rest}"));
    }
}

#[test]
fn a_lane_is_not_computed_again_from_an_overwritten_source() {
    let body = "xor.b32 %k2, %a, 0x1000; xor.b32 %k3, %b, 0x1000; mov.b32 %b, %e;
        mul.rn.f32 %d, %k2, %c; mul.rn.f32 %e, %k3, %c; st.global.b32 [%at+96], %b;";
    // The inner block hides the names, so that the pass cannot read the lanes where they are.
    let body = format!(".reg .b32 %f<4>; {} {{ .reg .b32 %f<2>; }}", body.replace("%k", "%f"));
    let outcome = sm_100().optimize(&body);
    assert!(!outcome.body().split_once("mov.b32 %b, %e;").unwrap().1.contains(", %b, "), "{}", outcome.body());
}

#[test]
fn no_product_meets_a_sum_that_ptxas_could_fuse_it_with() {
    let products = "mul.f32 %t2, %a, %c; mul.f32 %t3, %b, %d;";
    let sums = "add.f32 %d, %t2, %e; add.f32 %e, %t3, %e;";
    sm_100().keeps(&format!("{products} {sums}"));
    let rounded = |text: &str| text.replace(".f32", ".rn.f32");
    sm_100().fires(PAIR, &rounded(&format!("{products} {sums}"))).has("mul.rn.f32x2").lacks("add.rn.f32x2");
    sm_100().keeps(&format!("{} mov.b64 %u0, {{%t2, %t3}}; add.rn.f32x2 %w, %u0, %x;", rounded(products)));
}

#[test]
fn an_fma_that_only_adds_or_only_multiplies_counts_as_such() {
    let scaled = |factor: &str| {
        format!(
            "mul.rn.f32 %t2, %a, %c; mul.rn.f32 %t3, %b, %c; fma.rn.f32 %d, %t2, {factor}, %t0; fma.rn.f32 %e, %t3, {factor}, %t0;"
        )
    };
    sm_100().fires(PAIR, &scaled("0f40400000")).has("fma.rn.f32x2");
    sm_100().fires(PAIR, &scaled("0f3F800000")).lacks("fma.rn.f32x2");
    let offset = |term: &str| {
        format!(
            "fma.rn.f32 %t2, %a, %c, {term}; fma.rn.f32 %t3, %b, %c, {term}; add.rn.f32 %d, %t2, %t0; add.rn.f32 %e, %t3, %t0;"
        )
    };
    sm_100().fires(PAIR, &offset("0f40400000")).has("add.rn.f32x2");
    sm_100().fires(PAIR, &offset("0f80000000")).lacks("add.rn.f32x2");
}

#[test]
fn the_corpus_keeps_its_results() {
    for name in ["clang/activations.sm_100", "clang/norms.sm_100", "nvcc/norms.sm_107f"] {
        let source = std::fs::read(format!("{}/corpus/ptx/{name}.ptx", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(optimize(source, &speculating()).has_fired(PAIR), "{name}");
    }
}
