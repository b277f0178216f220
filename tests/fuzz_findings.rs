//! Inputs that once broke the optimizer or `verify` under the fuzzer, reduced.

use ptx_opt::verify::{Settings, verify};
use ptx_opt::{Optimizer, Options};

fn optimized(body: &str) -> String {
    let source =
        format!(".version 9.4 .target sm_90 .entry k() {{ .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %rd<4>; {body} }}");
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    String::from_utf8(optimizer.optimize(source.as_bytes()).unwrap().to_vec()).unwrap()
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
