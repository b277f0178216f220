//! Whatever goes wrong, each file stays whole and the others are still done.

use std::fs::File;

use crate::support::{KERNEL, Sandbox, optimized, truncated};

/// Longer than a pipe's buffer, and than the file size limit below.
fn long_kernel() -> String {
    "// padding\n".repeat(20_000) + KERNEL
}

#[test]
fn bad_files_are_named_and_stop_no_others() {
    let sandbox = Sandbox::with_kernels(&["in/good.ptx"]);
    sandbox.write("in/cut.ptx", truncated());
    sandbox.write("in/cubin.ptx", b"\x7fELF\x02\x01\x01\x33\x07\0\0\0\0\0\0\0\x02\0\xbe\0");
    sandbox.write(
        "in/wide.ptx",
        format!("\u{feff}{KERNEL}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    File::create(sandbox.path("in/huge.ptx")).unwrap().set_len((1 << 30) + 1).unwrap();
    sandbox
        .run("ptx-opt in missing.ptx -o out", 2)
        .says("ptx-opt: error: in/cut.ptx:12:")
        .says("in/cubin.ptx:1:1: ")
        .says("UTF-16")
        .says("in/huge.ptx: cannot read: it is over the limit of 1 GiB")
        .says("missing.ptx: cannot read: No such file")
        .says("1 of 6 files changed (1 rewrite), 5 failed");
    assert_eq!(sandbox.list("out"), ["good.ptx"]);
}

#[test]
fn a_read_only_file_is_left_alone() {
    let sandbox = Sandbox::with_kernels(&["locked.ptx", "open.ptx"]);
    sandbox
        .run("chmod 444 locked.ptx && ptx-opt --in-place .", 2)
        .says("locked.ptx: cannot write: the file is read-only");
    assert_eq!([sandbox.read("locked.ptx"), sandbox.read("open.ptx")], [KERNEL.into(), optimized()]);
}

#[test]
fn a_file_that_only_others_may_write_is_left_alone() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    // The owner's bits bind the owner, and root too once it gives up its right to override them.
    let as_owner = "$([ $EUID = 0 ] && echo setpriv --bounding-set -dac_override --inh-caps -dac_override)";
    sandbox.run(&format!("chmod 464 k.ptx && {as_owner} ptx-opt --in-place k.ptx"), 2).says("write: Permission denied");
    assert_eq!(sandbox.read("k.ptx"), KERNEL);
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file_and_no_litter() {
    let sandbox = Sandbox::with_kernels(&["short.ptx"]);
    sandbox.write("long.ptx", long_kernel());
    sandbox.run("trap '' XFSZ; ulimit -f 100; ptx-opt --in-place .", 2).says("long.ptx: cannot write");
    assert_eq!([sandbox.read("long.ptx"), sandbox.read("short.ptx")], [long_kernel(), optimized()]);
    assert_eq!(sandbox.list("."), ["long.ptx", "short.ptx"]);
}

#[test]
fn a_run_killed_halfway_through_a_write_leaves_the_old_file() {
    const KILLED_BY_SIGXFSZ: i32 = 128 + 25;
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("long.ptx", long_kernel());
    sandbox.run("ulimit -c 0 -f 100; ptx-opt --in-place .; exit $?", KILLED_BY_SIGXFSZ);
    assert_eq!(sandbox.read("long.ptx"), long_kernel());
    sandbox.run("ptx-opt --in-place .", 0).says("1 of 1 file changed");
}

#[test]
fn a_full_disk_is_an_error() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    for args in ["k.ptx -o /dev/full", "k.ptx > /dev/full", "k.ptx --diff > /dev/full", "rules > /dev/full"] {
        sandbox.run(&format!("ptx-opt {args}"), 2).says("cannot write: No space left");
    }
    sandbox.run("ptx-opt k.ptx --check 2> /dev/full", 1);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("long.ptx", long_kernel());
    assert_eq!(sandbox.run("ptx-opt long.ptx | head -n 1", 0).stderr, "");
    (0..600).for_each(|index| sandbox.write(format!("in/{index}.ptx"), KERNEL));
    assert_eq!(sandbox.run("ptx-opt in --diff | head -n 1", 1).stderr, "");
    assert_eq!(sandbox.run("exec > >(true); wait $!; ptx-opt prove", 0).stderr, "");
}

#[test]
fn loops_of_links_are_reported() {
    let sandbox = Sandbox::with_kernels(&["in/k.ptx"]);
    sandbox.link("in/again", ".");
    sandbox.link("in/ping.ptx", "pong.ptx");
    sandbox.link("in/pong.ptx", "ping.ptx");
    sandbox.link("in/gone.ptx", "nowhere");
    sandbox
        .run("ptx-opt --in-place in", 2)
        .says("in/again: not searched, since it is a link to a folder")
        .says("in/ping.ptx: cannot read: Too many levels")
        .says("in/gone.ptx: cannot read: No such file");
    assert_eq!(sandbox.read("in/k.ptx"), optimized());
    sandbox.run("ptx-opt in/k.ptx -o in/ping.ptx", 2).says("in/ping.ptx: cannot write: Too many levels");
}

#[test]
fn a_log_behind_a_descriptor_is_added_to() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    for output in ["/dev/stdout >> log", "/dev/fd/1 >> log", "/dev/stderr 2>> log", "/proc/self/fd/3 3>> log"] {
        sandbox.run(&format!("echo earlier > log; ptx-opt k.ptx -q -o {output}"), 0);
        assert_eq!(sandbox.read("log"), format!("earlier\n{}", optimized()), "{output}");
    }
    let report = sandbox.run("ptx-opt k.ptx --json -", 0).stdout;
    sandbox.run("echo earlier > log; ptx-opt k.ptx --json /dev/stdout >> log", 0);
    assert_eq!(sandbox.read("log"), format!("earlier\n{report}"));
    assert!(sandbox.run("cat k.ptx | ptx-opt /dev/stdin --diff", 1).stdout.starts_with("--- a/stdin\n"));
    sandbox.run("ptx-opt --in-place /dev/fd/3 3< k.ptx", 0);
    assert_eq!(sandbox.read("k.ptx"), optimized());
}

#[test]
fn an_input_is_replaced_only_once_its_new_text_is_on_the_disk() {
    let sandbox = Sandbox::with_kernels(&["in/k.ptx", "other.ptx"]);
    sandbox.write("bad_disk.c", "#include <errno.h>\nint fsync(int file) { errno = EIO; return -1; }");
    sandbox.run("gcc -shared -fPIC bad_disk.c -o bad_disk.so", 0);
    let on_bad_disk = |args, status| sandbox.run(&format!("LD_PRELOAD=./bad_disk.so ptx-opt {args}"), status);
    for args in
        ["--in-place in", "in -o in", "in/k.ptx -o in/k.ptx", "- -o in/k.ptx < in/k.ptx", "<(cat in/k.ptx) -o in/k.ptx"]
    {
        on_bad_disk(args, 2).says("k.ptx: cannot write: Input/output error");
        assert_eq!((sandbox.read("in/k.ptx"), sandbox.list("in")), (KERNEL.into(), vec!["k.ptx".into()]), "{args}");
    }
    on_bad_disk("in/k.ptx -o other.ptx", 0);
}

#[test]
fn binaries_and_archives_are_named_with_advice_that_works() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.run("nvcc -arch=sm_80 -fatbin k.ptx && gzip -k k.ptx && tar cf k.tar k.ptx", 0);
    sandbox.write("field.cu", include_str!("../data/field.cu"));
    sandbox.run("nvcc -arch=sm_80 -c field.cu && ar rc libk.a field.o && python3 -m zipfile -c k.whl libk.a", 0);
    for (file, kind) in [("k.fatbin", "a fatbin"), ("field.o", "ELF binary"), ("libk.a", "an archive of object files")]
    {
        sandbox.run(&format!("ptx-opt {file}"), 2).says(kind).says("`cuobjdump -xptx all FILE`");
        let extract = format!("cd $(mktemp -dp .) && cuobjdump -xptx all ../{file} && ptx-opt --in-place .");
        sandbox.run(&extract, 0).says("1 of 1 file changed");
    }
    sandbox.run("ptx-opt k.whl", 2).says("a wheel").says("unzip it");
    for file in ["k.ptx.gz", "k.tar"] {
        sandbox.run(&format!("ptx-opt {file}"), 2).says("unpack it first");
    }
}

#[test]
fn a_signal_ends_all_descendants_and_removes_the_temporary_files() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    // It has a child of its own, and signals ptx-opt alone.
    sandbox.write("ptxas", "#!/bin/sh\n$PRELUDE\nsleep 60 &\necho $$ $! > ids\nkill -$SIGNAL $PPID\nwait\n");
    sandbox.write("stubborn", "trap '' TERM");
    sandbox.run("chmod +x ptxas && mkdir tmp", 0);
    for (line, signal) in [
        ("ptx-opt wrap ./ptxas k.ptx", 15),
        ("env --default-signal ptx-opt wrap ./ptxas - < k.ptx", 2),
        ("PRELUDE='. ./stubborn' ptx-opt wrap ./ptxas k.ptx", 15),
        ("ptx-opt k.ptx --tune --ptxas ./ptxas -o out.ptx", 15),
    ] {
        let printed = sandbox.run(&format!("TMPDIR=$PWD/tmp SIGNAL={signal} {line}; exit $?"), 128 + signal);
        assert!(!printed.stderr.contains("ptx-opt: "), "{printed:?}");
        for id in sandbox.read("ids").split_whitespace() {
            let status = std::fs::read_to_string(format!("/proc/{id}/status"));
            assert!(status.ok().is_none_or(|status| status.contains("zombie")), "{line}");
        }
        assert!(sandbox.list("tmp").is_empty() && !sandbox.path("out.ptx").exists(), "{line}");
    }
}

#[test]
fn a_signal_that_is_ignored_stays_so() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.write("ptxas", "#!/bin/sh\nkill -HUP $PPID $$\nexec ptxas \"$@\"\n");
    sandbox.run("chmod +x ptxas && nohup ptx-opt wrap ./ptxas -arch=sm_80 k.ptx -o k.cubin && test -s k.cubin", 0);
}
