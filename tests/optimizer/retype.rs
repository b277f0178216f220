//! Only `.reg` declarations in a body lose their float type.

use crate::support::{Kernel, selecting, sm_90};

fn retyping() -> Kernel {
    sm_90().with(selecting(&["retype"]))
}

#[test]
fn scalars_ranges_and_vectors_are_retyped_in_every_scope() {
    let declare = |single, double| {
        format!(
            ".reg .{single} one, %f<3>; .reg.{double} %fd<2>; {{ .reg .v4 .{single} four; {{ .reg .v2.{double} two; }} }}"
        )
    };
    assert_eq!(retyping().optimize(&declare("f32", "f64")).body(), declare("b32", "b64"));
}

#[test]
fn other_types_spaces_and_instructions_keep_theirs() {
    let rest = ".reg .f16 half; .reg .f16x2 halves; .reg .s32 int; .local .f32 spill[2]; .shared .f64 tile[4];
        mov.f32 one, 0.25; st.local.f32 [spill], one; ld.local.f32 %d, [spill]; /* .reg .f32 no; */";
    let outcome = retyping().after(".global .f32 scale = 0.75;").optimize(&format!(".reg .f32 one; {rest}"));
    assert_eq!(outcome.has(".global .f32 scale").body(), format!(".reg .b32 one; {rest}"));
}

#[test]
fn a_signature_keeps_its_types_since_a_call_converts_literals_to_them() {
    let signature = ".func (.reg .f64 product) scale(.reg .f32 by, .param .f64 value)";
    let functions = format!(
        "{signature}; {signature} {{ .reg .f64 wide; ld.param.f64 product, [value];
        cvt.f64.f32 wide, by; mul.rn.f64 product, product, wide; ret; }}"
    );
    let call = "{ .param .f64 argument; st.param.f64 [argument], %x; call (%w), scale, (0.75, argument); }";
    let outcome = retyping().after(functions.leak()).optimize(call).has(".reg .b64 wide;").has(call);
    assert_eq!(outcome.text.matches(signature).count(), 2);
}

#[test]
fn a_call_prototype_keeps_its_types() {
    let callee = ".func (.reg .f32 same) identity(.reg .f32 value) { mov.f32 same, value; ret; }";
    let call =
        "SHAPE: .callprototype (.reg .f32 _) _ (.reg .f32 _); mov.u64 %u0, identity; call (%d), %u0, (0.75), SHAPE;";
    retyping().after(callee).fires("retype", &format!(".reg .f32 other; {call}")).has(call).has(callee);
}

#[test]
fn a_program_that_only_retyping_would_make_valid_is_refused() {
    let module = sm_90().module(".reg .f32 single; add.s32 %d, single, 1;");
    let error = ptx_opt::Optimizer::new(&selecting(&["retype"])).unwrap().optimize(module.as_bytes()).unwrap_err();
    assert!(error.message.contains("is a .f32 register, which does not fit .s32"), "{error}");
}
