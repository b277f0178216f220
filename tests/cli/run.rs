//! `ptx-opt run` with nvcc and with any program. `tests/python` has the JIT compilers.

use crate::support::{KERNEL, Sandbox};
use crate::wrap::{NVCC, assert_expanded, expanded_in_sass, project};

const NOTHING_SEEN: &str = "ptx-opt: 0 kernels seen, 0 changed, 0 skipped (";

#[test]
fn every_nvcc_of_a_build_is_reached_counted_and_logged() {
    let sandbox = project();
    sandbox.write("deep/other.cu", sandbox.read("field.cu").replace("void field", "void other"));
    let recipes = [
        format!("a:\n\t{NVCC} -c field.cu -Xptxas -O2\n"),
        format!("b:\n\tcd deep && ptx-opt wrap --skip-kernels other {NVCC} -cubin other.cu\n"),
        format!("c:\n\t{NVCC} -cubin k.ptx\n"),
        format!("d:\n\t{NVCC} -G -ptx field.cu\n"),
    ];
    sandbox.write("Makefile", format!("all: a b c d\n{}", recipes.concat()));
    sandbox.run(r#"mkdir "it's \$here" && cp "$(command -v ptx-opt)" "it's \$here""#, 0);
    let printed = sandbox.run("PTX_OPT_FLAGS='--log log' ./it*/ptx-opt run make -sj2", 0);
    assert_eq!(printed.stderr, "ptx-opt: 4 kernels seen, 2 changed, 2 skipped\n");
    for (artifact, is_expanded) in [("field.o", true), ("deep/other.cubin", false), ("k.cubin", true)] {
        assert_eq!(expanded_in_sass(&sandbox, artifact), [is_expanded], "{artifact}");
    }
    assert_eq!(sandbox.read("k.ptx"), KERNEL);

    let labels = |folder| sandbox.list(folder).iter().map(|name| name.split('-').next().unwrap().into()).collect();
    let [before, after, skipped]: [Vec<String>; 3] = ["log/before", "log/after", "log/skipped"].map(labels);
    assert_eq!([before, after, skipped], [&["field", "k", "other"][..], &["field", "k", "other"], &["field"]]);
    assert!(sandbox.run("cat log/ptxas/field-*", 0).stdout.contains("/bin/ptxas '-arch=sm_90' -m64 -O2\n"));
    sandbox.run("ptx-opt verify log/before log/after", 0).says("2 changed functions: 2 same");
}

#[test]
fn ccache_serves_no_object_of_another_setting() {
    let sandbox = project();
    let build = |run: &str| {
        sandbox.run(&format!("CCACHE_DIR=cache {run} ccache {NVCC} -c field.cu && cuobjdump -ptx field.o"), 0)
    };
    assert_expanded(&build("ptx-opt run").stdout);
    assert!(build("").stdout.contains("bfe.u32"));
    assert_expanded(&build("ptx-opt run").says(NOTHING_SEEN).stdout);
    build("ptx-opt run --log log").says("1 kernel seen");
}

#[test]
fn a_rule_file_that_changes_midway_is_not_used_under_the_old_key() {
    let sandbox = project();
    sandbox.write("mine.rules", include_str!("../data/mine.rules"));
    let build = format!("echo >> mine.rules; {NVCC} -ptx field.cu -o - 2> /dev/null");
    let printed = sandbox.run(&format!("ptx-opt run --rules mine.rules sh -c '{build}'"), 0);
    assert!(printed.says("has changed since the start").says("1 skipped").stdout.contains("bfe.u32"));
}

#[test]
fn the_command_keeps_its_streams_and_status_and_nothing_is_left() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    let line = "mkdir tmp; echo in | TMPDIR=$PWD/tmp ptx-opt run sh -c 'cat; echo $0; exit 7' --help";
    assert_eq!(sandbox.run(line, 7).says(NOTHING_SEEN).stdout, "in\n--help\n");
    assert!(sandbox.list("tmp").is_empty());
    assert_eq!(sandbox.run("ptx-opt run -q true", 0).stderr, "");
    sandbox.run("ptx-opt run ./k.ptx", 126).says("./k.ptx: cannot run: Permission denied");
    sandbox.run("ptx-opt run ./missing; [ $? = 127 ]", 0).says("./missing: cannot run: No such file");
    assert_eq!(sandbox.run("ptx-opt run --kernels '(' echo ran", 2).says("not a regular expression").stdout, "");
}

#[test]
fn a_signal_is_the_commands_to_handle() {
    let sandbox = Sandbox::with_kernels(&[]);
    let job = "trap \"echo saved; exit 3\" TERM; kill $PPID; while :; do sleep 0.05; done";
    assert_eq!(sandbox.run(&format!("ptx-opt run sh -c '{job}'"), 3).says(NOTHING_SEEN).stdout, "saved\n");
    sandbox.run("ptx-opt run sh -c 'kill $PPID; exec sleep 60'; exit $?", 128 + 15);
    assert_eq!(sandbox.run("trap '' HUP; ptx-opt run sh -c 'kill -HUP $$; echo alive'", 0).stdout, "alive\n");
}
