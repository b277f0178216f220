//! `Options::target`.

use ptx_opt::{Error, ErrorKind, Optimizer, Options};

use crate::support::{kernel, optimize, sm_90};

fn raising(target: &str) -> Options {
    Options { target: Some(target.parse().unwrap()), ..Options::default() }
}

fn refusal(module: &str, target: &str) -> Error {
    let error = Optimizer::new(&raising(target)).unwrap().optimize(module.as_bytes()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Options);
    error
}

#[test]
fn the_version_rises_only_as_far_as_the_target_needs() {
    for (version, old, new, header) in [
        ("7.0", "sm_80", "sm_90", ".version 7.8\n.target sm_90\n"),
        ("8.4", "sm_80", "sm_90a", ".version 8.4\n.target sm_90a\n"),
        ("8.8", "sm_100f", "sm_107f", ".version 9.4\n.target sm_107f\n"),
        ("5.0", "sm_50", "sm_61", ".version 5.0\n.target sm_61\n"),
    ] {
        kernel(version, old).with(raising(new)).optimize("").has(header);
    }
}

#[test]
fn the_modules_own_target_changes_nothing() {
    let module = kernel("8.4", "sm_90a").module("");
    assert_eq!(optimize(&module, &raising("sm_90a")).text, module);
}

#[test]
fn rules_see_the_new_target_and_version() {
    let body = "cvt.f32.f16 %t2, %h; add.rn.f32 %d, %t2, %a;";
    sm_90().keeps(body);
    sm_90().with(raising("sm_100")).fires("mixed", body);
}

#[test]
fn options_comments_and_repeats_of_the_directive_survive() {
    let module =
        ".version 8.0 // old\n.target compute_80, texmode_independent /* sm_80 */\n.target sm_80\n.entry k() { ret; }";
    let raised =
        ".version 8.6 // old\n.target sm_100, texmode_independent /* sm_80 */\n.target sm_100\n.entry k() { ret; }";
    let optimizer = Optimizer::new(&raising("sm_100")).unwrap();
    assert_eq!(String::from_utf8(optimizer.optimize(module.as_bytes()).unwrap().to_vec()).unwrap(), raised);
}

#[test]
fn a_change_that_the_module_cannot_take_is_refused_at_its_directive() {
    for (old, new, cause) in [
        ("sm_90", "sm_80", "lower target"),
        ("sm_90a", "sm_100", "features of sm_90a"),
        ("sm_90a", "sm_90", "features of sm_90a"),
        ("sm_100f", "sm_120f", "features of sm_100f"),
        ("sm_100a", "sm_103a", "features of sm_100a"),
        ("sm_61", "sm_75", "warps are scheduled differently"),
        ("sm_90", "sm_999", "not a known target"),
    ] {
        let error = refusal(&kernel("9.4", old).module(""), new);
        assert!(error.to_string().starts_with("2:9: ") && error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_shuffle_without_sync_cannot_leave_sm_70() {
    let error = refusal(&kernel("6.0", "sm_70").module("shfl.bfly.b32 %d, %a, 1, 31;"), "sm_80");
    assert!(error.message.contains("`shfl` without `.sync`"), "{error}");
    kernel("6.0", "sm_70").with(raising("sm_80")).optimize("shfl.sync.bfly.b32 %d, %a, 1, 31, -1;").has("sm_80");
}

#[test]
fn an_instruction_that_the_new_version_has_dropped_is_refused() {
    let (four, eight) = ("{%a, %b, %c, %d}", "{%t0, %t1, %t2, %t3, %t4, %t5, %t6, %t7}");
    let load = |words| format!("wmma.load.c.sync{words}.row.m16n16k16.f16 {four}, [%at];");
    let multiply =
        |words| format!("wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16{words} {four}, {eight}, {eight}, {four};");
    for (version, dropped, kept, cause) in [
        ("6.0", load(""), load(".aligned"), "`.aligned`"),
        ("6.3", multiply(".satfinite"), multiply(""), "`.satfinite`"),
    ] {
        let error = refusal(&kernel(version, "sm_70").module(&dropped), "sm_80");
        assert!(error.message.contains(cause), "{error}");
        kernel("6.3", "sm_70").with(raising("sm_80")).optimize(&kept).has(".version 7.0");
    }
}

#[test]
fn the_oldest_modules_keep_their_version_and_their_floats() {
    for (version, old, cause) in [("2.3", "sm_20", "parts of PTX 2.3"), ("4.0", "sm_13", "floats are computed")] {
        let error = refusal(&kernel(version, old).module(""), "sm_50");
        assert!(error.message.contains(cause), "{error}");
    }
}
