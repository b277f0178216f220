//! `fold/branch`, and what goes with the code that it deletes.

use ptx_opt::Optimizer;

use crate::support::{Kernel, selecting, sm_90};

const RULE: &str = "fold/branch";
/// `%v0` is true and `%v1` false.
const DECIDED: &str = "and.b32 %t2, %a, 7; setp.lt.u32 %v0, %t2, 8; setp.gt.u32 %v1, %t2, 8;\n";

fn folding() -> Kernel {
    sm_90().with(selecting(&[RULE]))
}

/// What is left of the statements after [`DECIDED`].
#[track_caller]
fn folded(body: &str) -> String {
    let outcome = folding().fires(RULE, &format!("{DECIDED}{body}"));
    outcome.body().split_once('\n').unwrap().1.into()
}

#[test]
fn a_branch_folds_only_where_its_condition_is_known() {
    let frame = "and.b32 %t2, %a, 7; setp.lt.u32 %v0, %t2, HERE; @%v0 bra over; not.b32 %d, %d; over:";
    folding().stops(RULE, frame, "8", &["7", "%b"]);
}

#[test]
fn a_branch_that_is_never_taken_goes_with_its_condition_and_leaves_its_label() {
    for guard in ["%v1", "!%v0"] {
        assert_eq!(folded(&format!("@{guard} bra over;\nnot.b32 %d, %d;\nover:")), "not.b32 %d, %d;\nover:");
    }
    folding().fires(RULE, &format!("{DECIDED}@%v1 ret;")).lacks("setp.gt").has("setp.lt.u32 %v0");
}

#[test]
fn a_branch_that_is_always_taken_stays_only_to_skip_live_code() {
    assert_eq!(folded("@%v0 bra over;\nnot.b32 %d, %d; // why\nover:"), " // why\nover:");
    let body = "@%p bra other;\n@%v0 bra.uni over;\nother: not.b32 %d, %d;\nover:";
    assert_eq!(folded(body), body.replace("@%v0 ", ""));
}

#[test]
fn a_pragma_goes_with_its_loop_and_not_to_the_next() {
    let cycle = |label| {
        format!("{label}:\n.pragma \"nounroll\";\nshr.u32 %d, %d, 1;\nsetp.ne.b32 %v2, %d, 0;\n@%v2 bra {label};\n")
    };
    let (dead, live) = (cycle("dead"), cycle("live"));
    assert_eq!(folded(&format!("@%v0 bra live;\n{dead}{live}")), format!("dead:\n{live}"));
}

#[test]
fn deleted_code_leaves_its_declarations_and_locations() {
    let call = "{\n.param .b32 in;\nst.param.b32 [in], %d;\ncall.uni f, (in);\n}";
    let body = format!("{DECIDED}@%v0 bra over;\n.loc 1 5 1\n.reg .b32 %late;\n{call}\nover: not.b32 %late, %d;");
    let kernel = folding().after(".file 1 \"k.cu\"\n.func f(.param .b32 x) { ret; }");
    kernel.fires(RULE, &body).has(".loc 1 5 1\n.reg .b32 %late;\n{\n.param .b32 in;\n}\nover:");
}

#[test]
fn a_jump_table_keeps_the_code_that_it_leads_to() {
    let cases = "cases: .branchtargets one, two;\nand.b32 %t3, %b, 1;\n@%p brx.idx %t3, cases;\n";
    let rest = "one: not.b32 %d, %d;\ntwo: not.b32 %e, %e;";
    assert_eq!(folded(&format!("{cases}@%v0 bra two;\nbrev.b32 %d, %d;\n{rest}")), format!("{cases}bra two;\n{rest}"));
}

#[test]
fn every_edit_names_the_rule_and_it_fires_once() {
    let source = sm_90().module(&format!("{DECIDED}@%v0 bra over;\nnot.b32 %d, %d;\nover:"));
    let optimizer = Optimizer::new(&selecting(&[RULE])).unwrap();
    let optimized = optimizer.optimize(source.as_bytes()).unwrap();
    let names = |edit: &ptx_opt::edit::Edit| edit.rules().map(|id| optimizer.rule(id).name()).collect::<Vec<_>>();
    assert_eq!(optimized.edits().map(names).collect::<Vec<_>>(), [[RULE]; 3]);
    assert_eq!(optimized.edits().flat_map(|edit| &edit.fired).count(), 1);
}
