//! How often the average warp of a launch executes each instruction.

use ptx_opt::launch::{LaunchFile, Signature};
use ptx_opt::syntax::Module;
use ptx_opt::verify::execution_counts::ExecutionCounts;

/// Runs a body in blocks of 64 threads, with `%n` = 5, `%i` = `%tid.x` and `%table` pointing to 3, 7.
/// Returns, for each instruction that a `/**/` precedes, how often it is executed, is taken and diverges.
fn counts(functions: &str, body: &str) -> (Vec<[f64; 3]>, bool) {
    let source = format!(
        ".version 8.0 .target sm_80 .address_size 64 {functions} .entry k(.param .u64 table, .param .u32 n) {{
        .reg .pred %p; .reg .b32 %i, %n, %r, %s; .reg .b64 %table; .shared .b32 cell;
        ld.param.u64 %table, [table]; ld.param.u32 %n, [n]; mov.u32 %i, %tid.x; {body} }}"
    );
    let launch = b"[[launch]]\nkernel = 'k'\ngrid = [1000000]\nblock = [64]\nargs = ['u32[]=3,7', 5]";
    let (file, module) =
        (LaunchFile::parse("launches.toml", launch).unwrap(), Module::parse(source.as_bytes()).unwrap());
    let binding = file.launches[0].bind(&Signature::all(&module)[0]).unwrap();
    let counts = ExecutionCounts::measure(&module, module.functions.last().unwrap(), &binding).unwrap();
    let marked = counts.instructions.iter().filter(|one| source[..one.offset].ends_with("/**/"));
    (marked.map(|one| [one.executed, one.taken, one.diverged]).collect(), counts.is_complete)
}

/// A loop that makes `%r` trips.
const TRIPS: &str = "again: sub.s32 %r, %r, 1; setp.gt.s32 %p, %r, 0; /**/@%p bra again;";

#[track_caller]
fn trips(functions: &str, body: &str) -> f64 {
    let (counts, is_complete) = counts(functions, &format!("{body} {TRIPS} ret;"));
    assert!(is_complete);
    counts[0][0]
}

#[test]
fn diverged_lanes_run_both_arms_and_meet_again() {
    let body = "setp.lt.u32 %p, %i, %n; /**/@%p bra low; /**/mov.b32 %r, 1; bra join; low: /**/mov.b32 %r, 2;
        join: /**/@%p add.s32 %r, %r, 1; /**/ret;";
    let expected = [[1.0, 0.5, 0.5], [1.0, 1.0, 0.0], [0.5, 0.5, 0.0], [1.0, 0.5, 0.5], [1.0, 1.0, 0.0]];
    assert_eq!(counts("", body), (expected.to_vec(), true));
}

#[test]
fn a_loop_lasts_as_long_as_its_slowest_lane() {
    let body = format!("mov.b32 %r, %i; {TRIPS} /**/add.s32 %r, %r, 1; ret;");
    assert_eq!(counts("", &body).0, [[47.0, 46.0, 30.5], [1.0, 1.0, 0.0]]);
}

#[test]
fn lanes_that_leave_early_keep_nobody_apart() {
    let body = "and.b32 %r, %i, 1; setp.eq.u32 %p, %r, 0; @%p bra on; setp.gt.u32 %p, %i, 9; @%p bra end;
        on: /**/bar.sync 0; end: /**/ret;";
    assert_eq!(counts("", body).0, [[1.0, 1.0, 0.0]; 2]);
}

#[test]
fn memory_barriers_and_exchanges_give_true_values() {
    assert_eq!(trips("", "ld.global.u32 %r, [%table+4];"), 7.0);
    assert_eq!(trips(".const .u32 sizes[2] = {4, 9};", "ld.const.u32 %r, [sizes+4];"), 9.0);
    assert_eq!(trips("", "atom.shared.add.u32 %r, [cell], 2; bar.sync 0; ld.shared.u32 %r, [cell];"), 128.0);
    assert_eq!(trips("", "setp.lt.u32 %p, %i, 40; bar.red.popc.u32 %r, 0, %p;"), 40.0);
    assert_eq!(trips("", "shfl.sync.idx.b32 %r, %i, 3, 31, -1;"), 19.0);
    assert_eq!(trips("", "setp.lt.u32 %p, %i, 35; vote.sync.ballot.b32 %r, %p, -1; popc.b32 %r, %r;"), 17.5);
}

#[test]
fn calls_are_followed_and_counted() {
    let sum = ".func (.param .b32 y) sum(.param .b32 x) { .reg .pred p; .reg .b32 a, b;
        /**/ld.param.b32 a, [x]; setp.eq.u32 p, a, 0; @p bra done; sub.s32 b, a, 1;
        { .param .b32 v; .param .b32 w; st.param.b32 [v], b; call (w), sum, (v); ld.param.b32 b, [w]; }
        add.s32 a, a, b; done: st.param.b32 [y], a; ret; }";
    let call = "{ .param .b32 v; .param .b32 w; st.param.b32 [v], %n; call (w), sum, (v); ld.param.b32 %r, [w]; }";
    assert_eq!(counts(sum, &format!("{call} {TRIPS} ret;")).0, [[6.0, 6.0, 0.0], [15.0, 14.0, 0.0]]);
    let twice = ".func (.reg .b32 y) twice(.reg .b32 x) { add.s32 y, x, x; ret; }";
    assert_eq!(trips(twice, "call (%r), twice, (%n);"), 10.0);
}

#[test]
fn a_run_that_traps_is_incomplete() {
    assert_eq!(counts("", "/**/trap; /**/ret;"), (vec![[1.0, 1.0, 0.0], [0.0; 3]], false));
}
