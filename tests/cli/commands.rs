//! Choosing rules, and the commands that optimize nothing.

use crate::support::{KERNEL, Sandbox, optimized, truncated};

#[test]
fn select_and_ignore_choose_the_rules() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    assert_eq!(sandbox.run("ptx-opt k.ptx --select retype,bfe", 0).stdout, optimized());
    assert_eq!(sandbox.run("ptx-opt k.ptx --select retype", 0).stdout, KERNEL);
    assert_eq!(sandbox.run("ptx-opt k.ptx --ignore all", 0).stdout, KERNEL);
}

#[test]
fn a_rule_file_adds_rules_however_it_was_saved() {
    let sandbox = Sandbox::with_kernels(&[]);
    let rules = include_str!("../data/mine.rules");
    sandbox
        .write("k.ptx", KERNEL.replace("bfe.u32 %r2, %r1, 4, 4;", "and.b32 %r0, %r1, 37;\n\tsub.s32 %r2, %r1, %r0;"));
    let optimize = "ptx-opt k.ptx --rules 'my own.rules' --select my-own --stats";
    for saved in [rules.into(), format!("\u{feff}{}", rules.trim_end().replace('\n', "\r\n"))] {
        sandbox.write("my own.rules", saved);
        assert!(sandbox.run(optimize, 0).says("my-own/outside-mask").stdout.contains("xor.b32 %r2, %r1, %r0;"));
    }
    for (saved, cause) in
        [(rules.replace('\n', "\r"), "the lines end in CR"), (String::new(), "the file holds no rule")]
    {
        sandbox.write("my own.rules", saved);
        sandbox.run(optimize, 2).says(&format!("my own.rules:1:1: {cause}"));
    }
}

#[test]
fn a_target_is_raised_but_not_lowered() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    assert!(sandbox.run("ptx-opt k.ptx --target sm_100", 0).stdout.starts_with(".version 8.6\n.target sm_100\n"));
    sandbox.run("ptx-opt k.ptx --target sm_75", 2).says("k.ptx").says("sm_75");
}

#[test]
fn stats_alone_count_without_writing() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx", "in/b.ptx"]);
    let printed = sandbox.run("ptx-opt in --stats", 0).says("rewrites  files  rule\n       2      2  bfe/");
    assert_eq!((printed.stdout, sandbox.read("in/a.ptx")), (String::new(), KERNEL.into()));
}

#[test]
fn validate_names_each_fault() {
    let sandbox = Sandbox::with_kernels(&["in/good.ptx"]);
    sandbox.run("ptx-opt validate in - < in/good.ptx", 0).says("2 of 2 files valid");
    sandbox.write("in/cut.ptx", truncated());
    sandbox.write("in/undeclared.ptx", KERNEL.replace("%r1, 4", "%r7, 4"));
    sandbox
        .run("ptx-opt validate in", 2)
        .says("in/cut.ptx:12:")
        .says("in/undeclared.ptx:12:")
        .says("1 of 3 files valid");
}

#[test]
fn validate_names_what_it_could_not_check() {
    let sandbox = Sandbox::with_kernels(&[]);
    let body = "ad.u32 a, a, a;\n@p mul.s32 a, a, a;\nad.u32 a, a, 1;\nadd.u32 a, a, 1;";
    sandbox.write("k.ptx", format!(".version 8.0\n.target sm_90\n.entry k() {{ .reg .b32 a; .reg .pred p;\n{body} }}"));
    sandbox
        .run("ptx-opt validate k.ptx", 0)
        .says("k.ptx:4:1: cannot check `ad.u32`")
        .says("k.ptx:5:1: cannot check `mul.s32`")
        .says("1 of 1 file valid; 3 instructions not checked");
}

#[test]
fn rules_are_listed_and_explained() {
    let sandbox = Sandbox::with_kernels(&[]);
    let list = sandbox.run("ptx-opt rules", 0).stdout;
    let (name, summary) = list.lines().find(|line| line.starts_with("bfe/")).unwrap().split_once(' ').unwrap();
    let explanation = sandbox.run(&format!("ptx-opt rules {name}"), 0).stdout;
    assert!(explanation.starts_with(&format!("{name}\n\n{}", summary.trim())), "{explanation}");
    assert!(explanation.contains("Before:\n    ") && explanation.contains("After:\n    "), "{explanation}");
    sandbox.run("ptx-opt rules no-such-group", 2).says("no-such-group");
}

#[test]
fn the_page_of_rules_is_current() {
    let page = Sandbox::with_kernels(&[]).run("ptx-opt rules --markdown", 0).stdout;
    assert!(page == include_str!("../../docs/rules.md"), "run `cargo run -- rules --markdown > docs/rules.md`");
}

#[test]
fn bash_completes_options() {
    let line = r#"source <(ptx-opt completions bash); COMP_WORDS=(ptx-opt --in-); COMP_CWORD=1
        "$(complete -p ptx-opt | grep -o '_ptx[^ ]*')" ptx-opt --in- ptx-opt; echo "${COMPREPLY[@]}""#;
    assert_eq!(Sandbox::with_kernels(&[]).run(line, 0).stdout, "--in-place\n");
}

#[test]
fn help_has_examples() {
    let sandbox = Sandbox::with_kernels(&[]);
    for line in ["ptx-opt --help", "ptx-opt wrap --help"] {
        assert!(sandbox.run(line, 0).stdout.contains("Examples:\n  ptx-opt "));
    }
}
