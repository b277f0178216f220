//! `--instrument` and `ptx-opt launches`. The interpreter takes the place of the GPU.

use ptx_opt::launch::{LaunchFile, Signature};
use ptx_opt::syntax::Module;
use ptx_opt::verify::execution_counts::ExecutionCounts;

use crate::stand_in;
use crate::support::Sandbox;

const RECORDED: &str = include_str!("../data/recorded.ptx");
const FIELDS: &str = "'u32=4,8,99 f32=0.5 u32[2]@16', 0.25, -3, 0";

/// What the first two blocks print.
fn printed(ptx: &str, kernel: &str, args: &str) -> String {
    let launch = format!(
        "[[launch]]\nkernel = '{kernel}'\ngrid = [3, 2]\nblock = [64]\nshared = 16\nsample = [0, 1]\nargs = [{args}]"
    );
    let (file, module) = (LaunchFile::parse("", launch.as_bytes()).unwrap(), Module::parse(ptx.as_bytes()).unwrap());
    let kernel = module.functions.iter().find(|one| one.name.text(module.source) == kernel.as_bytes()).unwrap();
    let binding = file.launches[0].bind(&Signature::of(&module, kernel)).unwrap();
    let counts = ExecutionCounts::measure(&module, kernel, &binding).unwrap();
    assert!(counts.is_complete);
    counts.printed
}

fn strided(ptx: &str, n: u32) -> String {
    printed(ptx, "strided", &format!("{n}, 'u64[]=7,9,2', 'u32[]=5@32', 'u32[64]@64', 'u32[64]'"))
}

fn instrumented() -> (Sandbox, String) {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", RECORDED);
    let ptx = sandbox.run("ptx-opt k.ptx --instrument", 0).stdout;
    (sandbox, ptx)
}

/// The lines of the launch file that start with `key`.
fn recorded(sandbox: &Sandbox, log: &str, key: &str) -> Vec<String> {
    sandbox.write("run.log", log);
    let file = sandbox.run("ptx-opt launches run.log", 0).stdout;
    file.lines().filter_map(|line| line.strip_prefix(&format!("{key} = "))).map(String::from).collect()
}

#[test]
fn a_launch_comes_back_without_its_addresses_and_data() {
    let (sandbox, ptx) = instrumented();
    let log = [printed(&ptx, "fields", FIELDS), strided(&ptx, 50), strided(&ptx, 0)].concat();
    assert_eq!(log.lines().count(), 3);
    assert_eq!(
        recorded(&sandbox, &log, "args"),
        [
            r#"["u32=4 u32=8 u32=~0 f32=0.5 ptr@16", 0.25, -3, 0]"#,
            r#"[0, "ptr", "ptr@32", "ptr@64", "ptr"]"#,
            r#"[50, "u64[]=7,~0,2", "ptr@32", "ptr@64", "ptr"]"#
        ]
    );
    for (key, value) in [("grid", "[3, 2]"), ("block", "[64]"), ("shared", "16")] {
        assert_eq!(recorded(&sandbox, &log, key), [value; 3]);
    }
    let numbers = log.lines().flat_map(|line| line.rsplit(' ').skip(1));
    assert!(numbers.filter_map(|number| u64::from_str_radix(number, 16).ok()).all(|number| number <= (1 << 32) + 256));
}

#[test]
fn a_repeated_launch_prints_when_its_count_is_a_power_of_two() {
    let (sandbox, ptx) = instrumented();
    let after = |earlier: u32| {
        let counts = format!("counts0[256] = {{{}}};", vec![earlier.to_string(); 256].join(","));
        strided(&ptx.replace("counts0[256];", &counts), 50)
    };
    let log: String = (0..20).map(after).collect();
    assert_eq!(log.lines().count(), 5);
    assert_eq!(recorded(&sandbox, &log, "count"), ["16"]);
    assert_eq!(after(1_000_000), "");
}

#[test]
fn rare_launches_merge_into_one_with_values_that_vary() {
    let (sandbox, ptx) = instrumented();
    let log = strided(&ptx, 64).repeat(30) + &(1..=10).map(|n| strided(&ptx, n)).collect::<String>();
    let args = recorded(&sandbox, &log, "args");
    assert!(args[0].starts_with("[64, \"u64[]=7,") && args[1].starts_with("[\"~1\", \"u64[]=7,"), "{args:?}");
    assert_eq!(recorded(&sandbox, &log, "count"), ["30", "10"]);
}

#[test]
fn lines_are_found_among_other_output_and_torn_ones_are_counted() {
    let (sandbox, ptx) = instrumented();
    let line = printed(&ptx, "fields", FIELDS);
    let clean = recorded(&sandbox, &line, "args");
    let torn = [&line[..line.len() / 2], &line[..line.len() - 2], &line.replace(" 40 ", " 4 ")].join("\n");
    let noisy =
        [b"\xef\xbb\xbfloss 0.5\r\n\xff\0", torn.as_bytes(), b"[rank 0] ", line.replace('\n', "\r\n").as_bytes()]
            .concat();
    sandbox.write("noisy.log", noisy);
    sandbox.run("ptx-opt launches noisy.log - -o app.toml < run.log", 0).says("skipped 3 torn lines");
    assert!(sandbox.read("app.toml").ends_with(&format!("args = {}\ncount = 2\n", clean[0])));
    sandbox.run("ptx-opt launches k.ptx -o app.toml", 2).says("no launch was recorded");
    sandbox.run("ptx-opt launches run.log -o ./run.log", 2).says("would overwrite");
    sandbox.run("ptx-opt launches absent.log", 2).says("absent.log: cannot read");
}

#[test]
fn instrumenting_only_inserts_and_twice_adds_nothing() {
    let (sandbox, ptx) = instrumented();
    let mut lines = ptx.lines();
    assert!(RECORDED.lines().all(|line| lines.any(|new| new == line)), "{ptx}");
    sandbox.write("once.ptx", &ptx);
    sandbox.run("ptx-opt once.ptx --instrument --check", 0);
    sandbox.run("ptx-opt k.ptx --instrument --diff --stats --json k.json --html k.html", 1);
    sandbox.write("crlf.ptx", RECORDED.replace('\n', "\r\n"));
    assert_eq!(sandbox.run("ptx-opt crlf.ptx --instrument", 0).stdout, ptx.replace('\n', "\r\n"));
    let in_two_steps = sandbox.run("ptx-opt k.ptx --instrument --kernels fields | ptx-opt - --instrument", 0).stdout;
    assert_eq!(strided(&in_two_steps, 50), strided(&ptx, 50));

    sandbox.run("ptx-opt k.ptx --instrument --tune", 2).says("cannot be used with");
    sandbox.write("narrow.ptx", RECORDED.replace(".address_size 64", ""));
    sandbox.run("ptx-opt narrow.ptx --instrument", 2).says("needs PTX 4.1 and `.address_size 64`");
}

#[test]
fn a_kernel_that_would_lose_its_largest_block_is_skipped() {
    let (sandbox, ptx) = instrumented();
    assert_eq!(ptx.matches(".maxnreg 64").count(), 2);
    let greedy =
        "if grep -q 'call' \"${!#}\"; then ptxas \"$@\" 2>&1 | sed -E 's/Used [0-9]+/Used 72/'; else ptxas \"$@\"; fi";
    sandbox.write("greedy", format!("#!/bin/bash\n{greedy}\n"));
    let printed = sandbox.run("chmod +x greedy; ptx-opt k.ptx --instrument --ptxas ./greedy", 0);
    assert_eq!(printed.says("`fields` is not instrumented: its largest block would shrink").stdout, RECORDED);
}

/// The commands of the walk-through are taken from the page.
#[test]
fn the_walk_through_records_tunes_and_benches_a_cmake_project() {
    let page = include_str!("../../docs/tuning.md").split_once("## From recording to timing").unwrap().1;
    let blocks = |language: &str| -> Vec<&str> {
        page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
    };
    let (steps, launches) = (blocks("sh"), blocks("toml"));
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("CMakeLists.txt", blocks("cmake")[0]);
    sandbox.write("app.cu", blocks("cuda")[0]);
    // The wheels of the toolkit have no lib64.
    let run = |step: &str| sandbox.run(&format!("set -e; export LIBRARY_PATH=$CUDA_HOME/lib\n{step}"), 0);

    run(steps[0]);
    let embedded = run("cuobjdump -ptx record/app | sed -n '/^.version/,/^Fatbin/{/^Fatbin/!p}'").stdout;
    sandbox.write("run.log", printed(&embedded, "add_bias", "'f32[384]', 'f32[96]', 96"));
    run(steps[1].split_once('\n').unwrap().1);
    assert!(sandbox.read("app.toml").contains("args = [\"ptr\", \"ptr\", 96]"));

    run(steps[2]);
    let compare = run(steps[3]).stdout;
    assert!(compare.contains("1 better, 0 worse"), "{compare}");

    let bench = format!("export LD_LIBRARY_PATH='{}'; {}", stand_in::LIBRARY.parent().unwrap().display(), steps[4]);
    sandbox.run(&bench, 2).says("launch `add_bias`: argument 0 needs a type and a size").says("skipped");
    sandbox.write("app.toml", launches[0]);
    assert!(run(&format!("unset CUDA_VISIBLE_DEVICES; {bench}")).stdout.contains("add_bias"));
}
