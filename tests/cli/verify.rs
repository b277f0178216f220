//! `ptx-opt verify`.

use crate::support::{KERNEL, Sandbox, truncated};

#[test]
fn the_optimized_corpus_computes_the_same() {
    let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/ptx");
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.link("corpus", corpus);
    let printed = sandbox.run("ptx-opt -q corpus/ -o out && ptx-opt verify corpus/ out", 0).says(" 0 mismatched");
    let percent = printed.stderr.rsplit_once('(').and_then(|(_, rest)| rest.split_once('%')).unwrap().0;
    assert!(percent.parse::<f64>().unwrap() >= 90.0, "{}", printed.stderr);
}

#[test]
fn a_mismatch_names_the_file_the_seed_and_the_first_difference() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx", "in/b.ptx", "out/a.ptx"]);
    sandbox.write("out/b.ptx", KERNEL.replace("4, 4", "4, 5"));
    let printed = sandbox.run("ptx-opt verify in out --seed 7", 1).says("out/b.ptx: ").says("mismatch with seed 7");
    let printed = printed.says("before: line 13 stores 0x").says("1 changed function: 0 same");
    assert_eq!(sandbox.run("ptx-opt verify in out --seed 7 -j 1", 1), printed);
    sandbox.run("ptx-opt verify - out/b.ptx < in/b.ptx", 1);
    sandbox.run("ptx-opt verify in/a.ptx out", 0).says("0 changed functions");
}

#[test]
fn a_function_whose_changes_never_run_is_inconclusive() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.write("dead.ptx", KERNEL.replace("ret;", "ret; trap;"));
    sandbox.run("ptx-opt verify k.ptx dead.ptx", 0).says("inconclusive; 0 of 1 changed instruction ran");
}

#[test]
fn bad_input_names_the_version_at_fault() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx", "in/b.ptx"]);
    sandbox.write("out/a.ptx", truncated());
    sandbox.run("ptx-opt verify in out", 2).says("out/a.ptx:12:").says("out/b.ptx: cannot read");
    sandbox.run("ptx-opt verify out/a.ptx in/a.ptx", 2).says("out/a.ptx:12:");
    sandbox.run("ptx-opt verify in in/a.ptx", 2).says("must be a folder");
}

#[test]
fn a_launch_file_adds_trials_and_must_fit() {
    let sandbox = Sandbox::with_kernels(&[]);
    let module = ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 out) {
        .reg .b64 %out; ld.param.u64 %out, [out]; st.global.b32 [%out], 1; ret; }";
    let launch = "[[launch]]\nname = 'small'\nkernel = 'k'\ngrid = [3]\nblock = [40]\nargs = ['u32[1]']\n";
    sandbox.write("a.ptx", module);
    sandbox.write("b.ptx", module.replace(", 1;", ", 2;"));
    sandbox.write("fits.toml", launch);
    sandbox.write("long.toml", launch.replace("']", "', 4]"));
    sandbox.write("other.toml", launch.replace("'k'", "'other'"));
    sandbox.run("ptx-opt verify a.ptx b.ptx --launches fits.toml", 1).says("of the launch `small`");
    sandbox.run("ptx-opt verify a.ptx b.ptx --launches long.toml", 2).says("long.toml:6:");
    sandbox.run("ptx-opt verify a.ptx a.ptx --launches other.toml", 0).says("matches no kernel");
}
