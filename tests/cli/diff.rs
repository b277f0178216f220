//! `--diff`, held against `git apply`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{KERNEL, ROWS, Sandbox, optimized};

/// Applies the diff of `paths`, which lie in `in`, and checks that it does what `-o` does.
#[track_caller]
fn assert_applies(sandbox: &Sandbox, paths: &str, options: &str) {
    sandbox.run(&format!("ptx-opt in -o expected {options}"), 0);
    sandbox.run(&format!("ptx-opt --diff {paths} {options} > changes.diff"), 1);
    sandbox.run("git apply changes.diff && diff -r in expected", 0);
}

#[test]
fn a_hunk_has_context_and_names_its_rules() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    let diff = sandbox.run("ptx-opt --diff k.ptx", 1).stdout;
    let header = diff.lines().nth(2).unwrap();
    assert!(diff.starts_with("--- a/k.ptx\n+++ b/k.ptx\n@@ -") && header.contains(" @@ bfe/"), "{diff}");
    assert!(diff.contains(" \tld.global.u32 %r1, [%rd1];\n-\tbfe.u32 %r2, %r1, 4, 4;\n+\t"), "{diff}");
    assert!(diff.ends_with(" \tret;\n }\n"), "{diff}");
    assert_eq!(sandbox.read("k.ptx"), KERNEL);
}

#[test]
fn comments_show_a_copy_as_its_difference_from_the_general_code() {
    let (sandbox, [ptx, launches]) = (Sandbox::with_kernels(&[]), ROWS);
    sandbox.write("in/a.ptx", ptx);
    sandbox.write("in/b.ptx", ptx.replace("%r2, %r1;", "%r2, /*\n@@ -1 +1 @@\n*/ %r1;").replace('\n', "\r\n"));
    sandbox.write("in/c.ptx", ptx.replace('\n', " "));
    sandbox.write("app.toml", launches);
    assert_applies(&sandbox, "in", "--tune --launches app.toml --select specialize,bfe,divide/constant");
    let diff = sandbox.read("changes.diff");
    assert_eq!(diff.matches("# rows gets a copy for launches in which parameter 1 is 100.\n").count(), 3, "{diff}");
    let comments = &diff[..diff.find("--- a/in/a.ptx").unwrap()];
    assert!(comments.contains("# -\tdiv.u32 %r3, %r2, %r1;\n# +\t"), "{comments}");
    assert!(!comments.contains("and.b32"), "both expand the bfe, with registers of other names: {comments}");
}

#[test]
fn an_optimized_file_has_no_diff() {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", optimized());
    assert_eq!(sandbox.run("ptx-opt --diff k.ptx", 0).stdout, "");
}

#[test]
fn colour_is_the_only_difference_on_a_terminal() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    let coloured = sandbox.run("CLICOLOR_FORCE=1 ptx-opt --diff k.ptx", 1).stdout;
    assert!(coloured.contains("\x1b[31m-\tbfe.u32 %r2, %r1, 4, 4;\x1b[0m\n"), "{coloured}");
    let plain = anstream::adapter::strip_str(&coloured).to_string();
    assert_eq!(plain, sandbox.run("ptx-opt --diff k.ptx", 1).stdout);
}

#[test]
fn the_diff_of_the_corpus_applies() {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.run(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/corpus/ptx' in"), 0);
    assert_applies(&sandbox, "in", "");
}

#[test]
fn it_applies_to_any_bytes() {
    let sandbox = Sandbox::with_kernels(&[]);
    let (above, below) = KERNEL.split_once("4, 4;").unwrap();
    sandbox.write("in/crlf.ptx", KERNEL.replace('\n', "\r\n"));
    sandbox.write("in/latin1.ptx", [above.as_bytes(), b"4, 4; // caf\xe9 \x1b[0m", below.as_bytes()].concat());
    sandbox.write("in/bom.ptx", format!("\u{feff}{KERNEL}"));
    sandbox.write("in/nul.ptx", format!("{KERNEL}\0"));
    sandbox.write("in/unended.ptx", KERNEL.trim_end());
    sandbox.write("in/one-line.ptx", KERNEL.replace(";\n", "; ").trim_end());
    assert_applies(&sandbox, "in", "--target sm_90");
}

#[test]
fn it_applies_to_any_file_name() {
    let names = ["in/two words.ptx", "in/-dash.ptx", "in/ядро.ptx", "in/\"q\" \\.ptx", "in/tab\tnew\nline.ptx"];
    let sandbox = Sandbox::with_kernels(&names);
    sandbox.write(OsStr::from_bytes(b"in/caf\xe9.ptx"), KERNEL);
    assert_applies(&sandbox, "in", "");
}

#[test]
fn it_applies_however_the_paths_were_given() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx", "in/b.ptx", "in/c.ptx", "in/d.ptx"]);
    sandbox.link("linked", "in");
    assert_applies(&sandbox, r#"./in/a.ptx "$PWD/in/b.ptx" in/../in/c.ptx linked/d.ptx in/a.ptx"#, "");
}

#[test]
fn it_applies_below_the_top_of_a_repository() {
    let sandbox = Sandbox::with_kernels(&["sub/k.ptx"]);
    sandbox.run("git init -q && cd sub && { ptx-opt --diff . || true; } | git apply", 0);
    assert_eq!(sandbox.read("sub/k.ptx"), optimized());
}
