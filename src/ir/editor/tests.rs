//! What a copied region and an expansion look like as text.

use std::process::Command;

use super::{Commit, Editor};
use crate::edit::RuleId;
use crate::ir::testing::{coin, edited};
use crate::ir::{InstructionId, Operand};
use crate::isa::{Form, Type};

fn module(body: &str) -> String {
    format!(
        r#".version 8.0
.target sm_90
.address_size 64
.file 1 "k.cu"
.extern .func (.param .b32 out) f(.param .b32 in);
.entry k(.param .u64 data)
{{
    .reg .b32 %x;
    .reg .b64 %at;
    .reg .pred %p;
    .shared .b32 tile[32];
    ld.param.u64 %at, [data];
    ld.global.b32 %x, [%at];
{body}
    st.global.b32 [%at], %x;
    ret;
}}
.section .debug_str {{ inlined: .b8 102, 0 }}
"#
    )
}

/// The instructions of a [`module`]'s body.
fn body(editor: &Editor) -> std::ops::Range<InstructionId> {
    InstructionId(2)..InstructionId::new(editor.function.instruction_count() - 2)
}

fn copy_body(editor: &mut Editor) {
    let region = editor.region(body(editor)).unwrap();
    assert!(editor.begin(region.instructions.start, RuleId(0)));
    let copy = editor.copy_region(&region);
    let mut code = editor.before(region.start);
    let condition = coin(&mut code);
    code.when(condition).branch(copy.entry);
}

/// The text from the branch that ends the original up to the store. ptxas must accept the module.
#[track_caller]
fn copy_in(output: &str) -> &str {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), output).unwrap();
    let run = Command::new("ptxas").args(["-c", "-lineinfo", "-arch=sm_90", "k.ptx"]).current_dir(&folder).output();
    let run = run.expect("ptxas is on PATH; run the tests under scripts/with-tools");
    assert!(run.status.success(), "{}{output}", String::from_utf8_lossy(&run.stderr));
    output[output.rfind("    bra $opt_L").unwrap()..output.rfind("    st.global").unwrap()].trim_end()
}

const LOOP: &str = r#"again:
    .pragma "nounroll";
    st.shared.b32 [tile], %x; // The copy has no comments.
    add.s32 %x, /* none */ %x, -3;
    setp.gt.s32 %p, %x, 0;
    @%p bra again;"#;

#[test]
fn a_copied_loop_has_its_own_label_and_pragma_and_the_same_variables() {
    let output = edited(&module(LOOP), copy_body);
    let copy = r#"    bra $opt_L1;
$opt_L2:
$opt_L3:
    .pragma "nounroll";
    st.shared.b32 [tile], %x;
    add.s32 %x, %x, -3;
    setp.gt.s32 %p, %x, 0;
    @%p bra $opt_L3;
$opt_L1:"#;
    assert_eq!(copy_in(&output), copy);
    assert!(output.contains(&format!("    @%opt_p0 bra $opt_L2;\n{LOOP}\n    bra")), "{output}");
    assert_eq!(output.matches("tile[32]").count(), 1);
}

#[test]
fn a_copy_has_the_line_ends_of_its_file() {
    let crlf = |text: String| text.replace('\n', "\r\n");
    let output = edited(&crlf(module(LOOP)), copy_body);
    copy_in(&output);
    assert_eq!(output, crlf(edited(&module(LOOP), copy_body)));
}

#[test]
fn a_copy_within_one_line_adds_no_line() {
    let source =
        module("    { .loc 1 2 3 again: add.s32 %x, %x, -3; setp.gt.s32 %p, %x, 0; @%p bra again; } not.b32 %x, %x;");
    let source = source.replace("%x;\n    st.global", "%x;    st.global");
    let output = edited(&source, copy_body);
    crate::validate(output.as_bytes()).unwrap();
    assert_eq!(output.matches("not.b32").count(), 2);
    assert!(output.lines().any(|line| line.matches("add.s32").count() == 2), "{output}");
}

#[test]
fn a_copy_repeats_scopes_and_their_declarations_as_retyped() {
    let body = "    not.b32 %x, %x;\n    {\n    .reg .f32 %t;\n    cvt.rn.f32.s32 %t, %x;\n    mov.b32 %x, %t;\n    }";
    let output = edited(&module(body), |editor| {
        editor.retype(Type::F32, Type::B32, RuleId(0));
        copy_body(editor);
    });
    let retyped = body.replace(".reg .f32", ".reg .b32");
    assert_eq!(copy_in(&output), format!("    bra $opt_L0;\n$opt_L1:\n{retyped}\n$opt_L0:"));
}

#[test]
fn a_copy_repeats_a_whole_call_sequence() {
    let call = "    {
    .param .b32 argument;
    st.param.b32 [argument], %x;
    .param .b32 result;
    call.uni (result),
    f,
    (argument);
    ld.param.b32 %x, [result];
    }";
    let output = edited(&module(call), copy_body);
    assert_eq!(copy_in(&output), format!("    bra $opt_L0;\n$opt_L1:\n{call}\n$opt_L0:"));
}

#[test]
fn a_copy_starts_with_the_location_in_force_and_repeats_those_within() {
    let body = "    not.b32 %x, %x;
    .loc 1 20 5
    .loc 1 3 9, function_name inlined, inlined_at 1 20 5
    brev.b32 %x, %x;";
    let output = edited(&module(body).replace("    ld.global", "    .loc 1 19 1\n    ld.global"), copy_body);
    assert_eq!(copy_in(&output), format!("    bra $opt_L0;\n$opt_L1:\n    .loc 1 19 1\n{body}\n$opt_L0:"));
}

#[test]
fn what_must_stay_single_is_in_no_region() {
    for (between, can_copy) in [
        ("{ .reg .b32 %t; }", true),
        (".reg .b32 %t;", false),
        ("{ .shared .b32 more[4]; }", false),
        ("{ .local .b32 own[4]; }", false),
        (".file 2 \"other.cu\"", false),
        ("cases: .branchtargets one; brx.idx %x, cases; one:", false),
    ] {
        edited(&module(&format!("not.b32 %x, %x;\n{between}\nbrev.b32 %x, %x;")), |editor| {
            assert_eq!(editor.region(body(editor)).is_some(), can_copy, "{between}");
        });
    }
}

#[test]
fn a_copy_that_nothing_branches_to_leaves_no_code() {
    let source = module(LOOP);
    let output = edited(&source, |editor| {
        assert!(editor.begin(InstructionId(2), RuleId(0)));
        editor.copy_region(&editor.region(body(editor)).unwrap());
    });
    assert_eq!(output, source);
}

/// The commit also validates the chains that the expansion made.
#[test]
fn an_expansion_keeps_the_chains_and_loses_what_nothing_uses() {
    let output = edited(&module("    abs.s32 %x, %x;"), |editor| {
        let id = body(editor).start;
        let (x, result) = (editor.function.sources(id)[0], editor.function.destinations(id)[0]);
        assert!(editor.begin(id, RuleId(0)));
        let mut code = editor.expanding(id);
        let size = code.compute("mov.b32", &[x]);
        code.compute("not.b32", &[size]);
        let is_negative = code.compute("setp.lt.s32", &[x, Operand::constant(0, 32)]);
        code.when(is_negative).assign(size, "neg.s32", &[size]);
        let size = code.valued(size.at(1));
        editor.replace(id, Form::mov(32), &[(result, editor.destinations(id)[0])], &[size]);
        assert_eq!(editor.commit(), Commit::InPlace);
    });
    let expansion = "
    mov.b32 %opt_r0, %x;
    setp.lt.s32 %opt_p0, %x, 0;
    @%opt_p0 neg.s32 %opt_r0, %opt_r0;
    mov.b32 %x, %opt_r0;
";
    assert!(output.contains(expansion), "{output}");
}
