use crate::support::Sandbox;

const RULES: &str = "
rule double { add.s32 %d, %x, %x; => shl.b32 %d, %x, 1; }
rule typo { add.s32 %d, %x, %x; => shl.b32 %d, %x, 2; }
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.write("my.rules", RULES);
    sandbox
}

#[test]
fn prove_prints_a_line_for_each_rule() {
    let sandbox = sandbox();
    let printed = sandbox.run("ptx-opt prove my.rules", 1).says("2 rules with 2 instances: 1 finding");
    let lines: Vec<_> = printed.stdout.lines().collect();
    assert_eq!(lines[0], "my/double  proved       SMT");
    assert!(lines[1].starts_with("my/typo    refuted      with %x = "), "{}", lines[1]);
    sandbox.run("ptx-opt prove my.rules --select my/double", 0);
    assert!(sandbox.run("ptx-opt prove --select retype", 0).stdout.starts_with("retype/registers  tested "));
}

#[test]
fn prove_names_what_is_missing() {
    let sandbox = sandbox();
    sandbox.run("ptx-opt prove other.rules", 2).says("other.rules: cannot read");
    sandbox.run("ptx-opt prove --select nothing", 2).says("no rule or group is named `nothing`");
    sandbox.run("PATH=$(dirname $(command -v ptx-opt)) ptx-opt prove my.rules", 2).says("cannot run z3");
}

#[test]
fn a_false_rule_is_refused_without_a_solver() {
    let line = "PATH=$(dirname $(command -v ptx-opt)) ptx-opt k.ptx --rules my.rules";
    assert_eq!(sandbox().run(line, 2).says("my.rules:3:1: rule my/typo is false: with %x = ").stdout, "");
}
