//! `--tune` and `--launches` under `wrap` and `run`.

use crate::support::Sandbox;
use crate::tune::{DIV, RULES, XOR, kernel, launch, sandbox};
use crate::wrap::{NVCC, expanded_in_sass, project};

/// A ptxas that writes down its arguments.
fn spy(sandbox: &Sandbox, release: &str) {
    let script =
        format!("#!/bin/bash\n[[ $1 == --version ]] && exec echo {release}\necho \"$@\" >> runs\nexec ptxas \"$@\"\n");
    sandbox.write("spy/ptxas", script);
    sandbox.run("chmod +x spy/ptxas", 0);
}

#[test]
fn variants_are_assembled_by_the_builds_own_ptxas_with_its_flags() {
    let sandbox = sandbox(&[kernel("k", &[DIV, XOR].concat())]);
    spy(&sandbox, "1");
    sandbox
        .run(&format!("PTX_OPT_FLAGS=--tune ptx-opt wrap {RULES} --log log spy/ptxas --gpu-name sm_90 -O2 k.ptx"), 0);
    let runs = sandbox.read("runs");
    assert!(runs.lines().count() > 2 && runs.lines().all(|run| run.contains("-O2") && run.contains("sm_90")), "{runs}");
    let tuned = sandbox.run("cat log/after/*", 0).stdout;
    assert!(!tuned.contains("div.") && tuned.contains("xor."), "{tuned}");
}

#[test]
fn a_launch_counts_if_it_fits_and_is_logged_if_not() {
    let sandbox = sandbox(&[kernel("k", "setp.eq.u32 %p, %r2, 1;\n@%p trap;\n")]);
    sandbox.write("l.toml", launch("k", "9,2").replace("']", "', 1]") + &launch("k", "9,1"));
    assert_eq!(sandbox.run("ptx-opt wrap --tune --launches l.toml --log log ptxas -arch=sm_80 k.ptx", 0).stderr, "");
    let notes = sandbox.run("cat log/notes/*", 0).stdout;
    assert!(notes.contains("l.toml:6:8: launch `k/9,2`: `k` takes 1 arguments"), "{notes}");
    assert!(notes.contains("k/9,1"), "the tuner has run the other launch into its trap: {notes}");
    sandbox.write("l.toml", "[[launch]]\n");
    sandbox.run("ptx-opt wrap --tune --launches l.toml ptxas k.ptx", 2).says("l.toml:1:");
    sandbox.run("PTX_OPT_FLAGS='--launches l.toml' ptx-opt wrap ptxas k.ptx", 2).says("--tune");
}

#[test]
fn cache_keys_follow_the_launches_and_the_release_of_ptxas() {
    let sandbox = Sandbox::with_kernels(&[]);
    let key = |release, launches: String| {
        spy(&sandbox, release);
        sandbox.write("l.toml", launches);
        sandbox.run("ptx-opt run --tune --launches l.toml --ptxas spy/ptxas printenv CCACHE_NAMESPACE", 0).stdout
    };
    let first = key("1", launch("k", "9,2"));
    assert_eq!(first, key("1", format!("# A comment.\n{}", launch("k", "9,2"))));
    assert_ne!(first, key("1", launch("k", "9,1")));
    assert_ne!(first, key("2", launch("k", "9,2")));
}

#[test]
fn nvcc_is_tuned_for_all_its_targets_and_where_it_makes_only_ptx() {
    let sandbox = project();
    let targets = "-gencode 'arch=compute_80,code=[sm_80,sm_90,compute_80]'";
    let printed = sandbox.run(&format!("ptx-opt run --tune nvcc -c {targets} field.cu"), 0);
    assert_eq!(printed.stderr, "ptx-opt: 1 kernel seen, 1 changed, 0 skipped\n");
    assert_eq!(expanded_in_sass(&sandbox, "field.o"), [true, true]);

    let printed = sandbox.run(&format!("ptx-opt wrap --tune --ptxas absent {NVCC} -ptx field.cu && cat field.ptx"), 0);
    assert!(printed.stderr.is_empty() && !printed.stdout.contains("bfe.u32"), "{printed:?}");
}

#[test]
fn a_module_that_cannot_be_tuned_gets_the_default_rules() {
    let sandbox = project();
    sandbox.write("picky/ptxas", "#!/bin/bash\n[[ $* != *-lineinfo* ]] && exec ptxas \"$@\"\n");
    sandbox
        .run("chmod +x picky/ptxas; ptx-opt wrap --tune picky/ptxas -arch=sm_80 k.ptx -o k.cubin", 0)
        .says("without tuning");
    assert_eq!(expanded_in_sass(&sandbox, "k.cubin"), [true]);
}
