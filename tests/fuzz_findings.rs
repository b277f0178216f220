//! Inputs that once broke the optimizer or `verify` under the fuzzer, reduced.

use ptx_opt::verify::{Settings, Verdict, verify};
use ptx_opt::{Optimizer, Options};

fn module(body: &str) -> String {
    format!(".version 9.4 .target sm_90 .entry k() {{ .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %rd<4>; {body} }}")
}

fn optimized(body: &str) -> String {
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    String::from_utf8(optimizer.optimize(module(body).as_bytes()).unwrap().to_vec()).unwrap()
}

#[test]
fn a_variable_of_a_range_keeps_its_number() {
    let body = ".shared .b128 tile<2>; selp.b32 %r2, 16, 0, %p; cp.async.cg.shared.global [tile1], [%rd1], 16, %r2;";
    assert!(optimized(body).contains("[tile1], [%rd1], 16, %opt"));
}

#[test]
fn functions_of_one_name_are_compared_in_their_order() {
    let module = b".version 9.4 .target sm_90 .entry k() { trap; } .entry k() { ret; }";
    assert_eq!(verify(module, module, Settings::default()), Ok(vec![]));
}

#[test]
fn a_vector_in_place_of_a_number_has_no_semantics() {
    let before = module("ex2.approx.f32 %r0, {%r1, %r2, %r3, %r3};");
    let findings = verify(before.as_bytes(), module("").as_bytes(), Settings::default()).unwrap();
    assert_eq!(findings[0].verdict, Verdict::Same);
}
