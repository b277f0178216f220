//! Where modules come from and where they go.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::{KERNEL, Printed, Sandbox, optimized, truncated};

#[test]
fn one_module_goes_to_stdout_and_nothing_else_is_said() {
    let sandbox = Sandbox::with_kernels(&["k.txt"]);
    for line in ["ptx-opt k.txt", "ptx-opt - < k.txt", "ptx-opt k.txt -o -", "ptx-opt <(cat k.txt)"] {
        assert_eq!(sandbox.run(line, 0), Printed { stdout: optimized(), stderr: String::new() });
    }
}

#[test]
fn an_output_is_a_file_unless_it_names_a_folder() {
    let sandbox = Sandbox::with_kernels(&["in/k.ptx"]);
    sandbox.run("ptx-opt in/k.ptx -o new/out.ptx && ptx-opt in/k.ptx -o new && ptx-opt in/k.ptx -o other/", 0);
    sandbox.run("ptx-opt - -o piped.ptx < in/k.ptx", 0);
    for output in ["new/out.ptx", "new/k.ptx", "other/k.ptx", "piped.ptx"] {
        assert_eq!(sandbox.read(output), optimized());
    }
}

#[test]
fn a_folder_is_mirrored_with_its_unchanged_modules() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx", "in/deep.ptx/B.PTX", "in/notes.txt"]);
    sandbox.write("in/done.ptx", optimized());
    sandbox.run("ptx-opt in -o out", 0).says("2 of 3 files changed (2 rewrites)");
    assert_eq!(sandbox.list("out"), ["a.ptx", "deep.ptx", "done.ptx"]);
    assert_eq!(sandbox.read("out/deep.ptx/B.PTX"), optimized());
    assert_eq!(sandbox.read("in/a.ptx"), KERNEL);
}

#[test]
fn in_place_keeps_permissions_and_leaves_unchanged_files_alone() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    let metadata = || fs::metadata(sandbox.path("k.ptx")).unwrap();
    assert_eq!(sandbox.run("chmod 750 k.ptx && ptx-opt --in-place -q .", 0).stderr, "");
    assert_eq!((sandbox.read("k.ptx"), metadata().mode() & 0o777), (optimized(), 0o750));
    let inode = metadata().ino();
    sandbox.run("ptx-opt --in-place .", 0).says("0 of 1 file changed");
    assert_eq!(metadata().ino(), inode);
}

#[test]
fn a_new_file_follows_the_umask() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.run("umask 027 && ptx-opt k.ptx -o out.ptx", 0);
    assert_eq!(fs::metadata(sandbox.path("out.ptx")).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn check_lists_what_would_change_and_writes_nothing() {
    let sandbox = Sandbox::with_kernels(&["in/a.ptx"]);
    sandbox.write("in/done.ptx", optimized());
    let printed = sandbox.run("ptx-opt --check -q in in/a.ptx", 1);
    assert_eq!(printed, Printed { stdout: String::new(), stderr: "would change in/a.ptx\n".into() });
    assert_eq!(sandbox.read("in/a.ptx"), KERNEL);
    sandbox.run("ptx-opt --check in/done.ptx", 0);
}

#[test]
fn files_are_reported_in_order_for_any_number_of_threads() {
    let sandbox = Sandbox::with_kernels(&[]);
    for index in 0..60 {
        sandbox.write(format!("in/{index:02}.ptx"), if index % 7 == 3 { truncated() } else { KERNEL });
    }
    let serial = sandbox.run("ptx-opt in --diff --stats -j 1", 2);
    assert!(serial.stdout.lines().filter(|line| line.starts_with("---")).is_sorted());
    assert_eq!(sandbox.run("ptx-opt in --diff --stats -j 8", 2), serial);
}

#[test]
fn bytes_pass_through_but_for_those_that_ptxas_rejects() {
    let sandbox = Sandbox::with_kernels(&[]);
    let dressed = |ptx: &str| [b"// caf\xe9\r\n", ptx.trim_end().replace('\n', "\r\n").as_bytes()].concat();
    sandbox.write("k.ptx", [b"\xef\xbb\xbf", &dressed(KERNEL)[..], b"\0"].concat());
    sandbox.run("ptx-opt k.ptx -o all.ptx && ptx-opt k.ptx --ignore all -o none.ptx", 0);
    assert_eq!(sandbox.bytes("all.ptx"), dressed(&optimized()));
    assert_eq!(sandbox.bytes("none.ptx"), dressed(KERNEL));
}

#[test]
fn an_output_folder_inside_the_input_is_not_read_back() {
    let sandbox = Sandbox::with_kernels(&["in/k.ptx"]);
    sandbox.run("ptx-opt in -o in/out && ptx-opt in -o in/out", 0).says("in/out: not searched");
    assert_eq!(sandbox.list("in/out"), ["k.ptx"]);
}

#[test]
fn two_inputs_never_share_an_output() {
    let sandbox = Sandbox::with_kernels(&["a/k.ptx"]);
    sandbox.write("b/k.ptx", format!("// b\n{KERNEL}"));
    sandbox.run("ptx-opt a b -o out", 2).says("b/k.ptx: its output out/k.ptx is already that of a/k.ptx");
    assert_eq!(sandbox.read("out/k.ptx"), optimized());
    sandbox.run("ptx-opt a ./a/k.ptx -o out", 0).says("1 of 1 file");
}

#[test]
fn an_output_never_overwrites_another_input() {
    let sandbox = Sandbox::with_kernels(&["a/k.ptx"]);
    sandbox.write("b/k.ptx", format!("// b\n{KERNEL}"));
    sandbox.run("ptx-opt a/k.ptx b/k.ptx -o b", 2).says("would overwrite another input");
    assert_eq!(sandbox.read("b/k.ptx"), format!("// b\n{}", optimized()));
}

#[test]
fn a_link_stays_a_link() {
    let sandbox = Sandbox::with_kernels(&["real/k.ptx", "in/a.ptx"]);
    sandbox.link("in/k.ptx", "../real/k.ptx");
    sandbox.link("dangling.ptx", "real/new.ptx");
    sandbox.run("ptx-opt in/a.ptx -o dangling.ptx && ptx-opt --in-place in", 0);
    assert!(sandbox.path("in/k.ptx").is_symlink() && sandbox.path("dangling.ptx").is_symlink());
    assert_eq!([sandbox.read("real/k.ptx"), sandbox.read("real/new.ptx")], [optimized(), optimized()]);
}

#[test]
fn arguments_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::with_kernels(&["in/k.ptx", "k.ptx", "empty/k.txt"]);
    for (args, message) in [
        ("in", "need one of -o FOLDER"),
        ("in -o k.ptx", "must be a folder"),
        ("- --in-place", "cannot rewrite stdin"),
        ("- - --check", "only once"),
        ("- k.ptx -o out", "stdin has no name"),
        ("k.ptx --diff --in-place", "cannot be used with"),
        ("k.ptx -j 0", "--jobs"),
        ("k.ptx --select no-such-group", "no-such-group"),
        ("k.ptx --target sm_1000", "sm_1000"),
        ("k.ptx --rules missing.rules", "missing.rules: cannot read"),
        ("empty --check", "empty: the folder holds no .ptx files"),
        ("", "Usage"),
    ] {
        assert_eq!(sandbox.run(&format!("ptx-opt {args}"), 2).says(message).stdout, "");
    }
}

#[test]
fn a_large_file_is_read_and_replaced_whole_on_any_number_of_threads() {
    let sandbox = Sandbox::with_kernels(&["one.ptx", "two.ptx"]);
    let notes: String = (0..600_000).map(|line| format!("// {line}\n")).collect();
    sandbox.write("large.ptx", notes.clone() + KERNEL);
    sandbox.run("ptx-opt large.ptx -j1 -o one.ptx && ptx-opt large.ptx -j2 -o two.ptx", 0);
    let expected = notes + &optimized();
    assert!(sandbox.read("one.ptx") == expected && sandbox.read("two.ptx") == expected);
}

#[test]
fn a_log_is_filled_by_parallel_processes_and_is_never_read_as_input() {
    let sandbox = Sandbox::with_kernels(&["in/a/k.ptx", "in/b/k.ptx"]);
    sandbox.write("in/c/k.ptx", format!("\u{feff}// c\n{KERNEL}\0"));
    sandbox.write("cut.ptx", truncated());
    sandbox.run("seq 8 | xargs -P8 -I{} ptx-opt -q in --log in/log", 0);
    sandbox.run("ptx-opt cut.ptx --log in/log", 2);
    sandbox.run("ptx-opt --in-place in", 0).says("in/log: not searched, since it is a log");
    let names = sandbox.list("in/log/before");
    assert_eq!((names.len(), &names), (2, &sandbox.list("in/log/after")));
    for name in names {
        let [before, after] = ["before", "after"].map(|side| sandbox.read(format!("in/log/{side}/{name}")));
        assert_eq!([before, after].map(|text| text.replace("// c\n", "")), [KERNEL.into(), optimized()]);
    }
    assert_eq!(sandbox.run("cat in/log/skipped/cut-*.ptx", 0).stdout, truncated());
    sandbox.run("ptx-opt in --log cut.ptx", 2).says("cut.ptx: cannot write");
}

#[test]
fn a_mistyped_command_is_not_taken_for_a_file() {
    let sandbox = Sandbox::with_kernels(&["k.ptx", "rule"]);
    for (args, advice) in [
        ("verfy k.ptx k.ptx", "did you mean `ptx-opt verify`?"),
        ("warp nvcc -c k.cu", "did you mean `ptx-opt wrap`?"),
        ("rnu python train.py --lr 3", "did you mean `ptx-opt run`?"),
        ("valid k.ptx", "did you mean `ptx-opt validate`?"),
        ("nvcc -c k.cu", "did you mean `ptx-opt wrap nvcc`?"),
        ("python3 train.py", "did you mean `ptx-opt run python3`?"),
        ("--allow-approx run make", "options go after the command"),
        ("optimize k.ptx", "needs no command"),
        ("kernels", "kernels: cannot read"),
        ("verfy.ptx", "verfy.ptx: cannot read"),
    ] {
        sandbox.run(&format!("ptx-opt {args}"), 2).says(advice);
    }
    assert_eq!(sandbox.run("ptx-opt rule", 0).stdout, optimized());
}

#[test]
fn a_limit_counts_the_rewrites_of_the_chosen_kernels() {
    let sandbox = Sandbox::with_kernels(&[]);
    let entry = KERNEL.split_once("\n\n").unwrap().1;
    sandbox.write("k.ptx", [KERNEL, &entry.replace("field", "second"), &entry.replace("field", "third")].concat());
    for (options, expected) in [
        ("--limit 0", [false, false, false]),
        ("--limit 2", [true, true, false]),
        ("--limit 1 --skip-kernels field", [false, true, false]),
        ("--limit 1 --kernels third", [false, false, true]),
    ] {
        let text = sandbox.run(&format!("ptx-opt k.ptx {options}"), 0).stdout;
        assert_eq!(text.split(".entry").skip(1).map(|kernel| !kernel.contains("bfe")).collect::<Vec<_>>(), expected);
    }
}
