//! `ptx-opt compare` with the real ptxas.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::tune::{DIV, REM, kernel, launch, module};

const SCALE: &str = "_Z5scaleIfEvPT_";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_kernels(&["old/same.ptx", "new/same.ptx"]);
    sandbox.write("old/deep/k.ptx", module(&[kernel(SCALE, DIV), kernel("grows", "")]));
    sandbox.write("new/deep/k.ptx", module(&[kernel(SCALE, ""), kernel("grows", "div.rn.f32 %r1, %r1, %r2;\n")]));
    sandbox
}

#[test]
fn the_table_and_the_json_give_each_kernel_and_the_total() {
    let sandbox = sandbox();
    let table = sandbox.run("ptx-opt compare old new --json r.json", 0).stdout;
    let report: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let [scale, grows] = [0, 1].map(|index| &report["files"][0]["functions"][index]["sass"]);
    assert_eq!([&scale["verdict"], &grows["verdict"]], ["better", "worse"]);
    assert!(grows["before"]["cold"] == 0 && grows["after"]["cold"].as_u64() > Some(50), "{grows}");
    assert_eq!([&report["files"][0]["path"], &report["files"][0]["arch"]], ["old/deep/k.ptx", "sm_80"]);

    let lines: Vec<_> = table.lines().collect();
    let change = format!(" {} -> {} ", scale["before"]["instructions"], scale["after"]["instructions"]);
    assert!(
        lines[2].trim_start().starts_with('~') && lines[2].contains(&change) && lines[2].ends_with("  scale<float>"),
        "{table}"
    );
    assert!(lines[3].ends_with("  grows (worse)") && lines[7].starts_with("3 kernels: 1 better, 1 worse;"), "{table}");
}

#[test]
fn check_fails_only_for_a_kernel_that_is_worse() {
    let sandbox = sandbox();
    sandbox.run("ptx-opt compare old new --check", 1);
    sandbox.run("ptx-opt compare old old --check", 0);
    sandbox.write("old/lonely.ptx", module(&[]));
    sandbox.run("ptx-opt compare old new --check", 2);
}

#[test]
fn launches_decide_the_verdict_and_are_listed_in_the_order_of_their_file() {
    let sandbox = Sandbox::with_kernels(&[]);
    let guarded = format!("setp.eq.u32 %p, %r2, 0;\n@%p bra Skip;\n{DIV}{REM}Skip:\n");
    for name in ["a", "b"] {
        sandbox.write(format!("old/{name}.ptx"), module(&[kernel(name, &[DIV, REM].concat())]));
        let text = module(&[kernel(name, &guarded), kernel("extra", "")]);
        sandbox.write(format!("new/{name}.ptx"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let launches = [launch("b", "1,0"), launch("a", "1,1"), launch("b", "2,0"), launch("absent", "0,0")];
    sandbox.write("l.toml", launches.concat());
    let printed = sandbox.run("ptx-opt compare old new --launches l.toml --json r.json", 0).says("matches no kernel");
    assert!(printed.stdout.contains("  launch b/2,0") && !printed.stdout.contains('~'), "{}", printed.stdout);

    let report: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let names: Value = report["launches"].as_array().unwrap().iter().map(|launch| launch["name"].clone()).collect();
    assert_eq!(names, json!(["b/1,0", "a/1,1", "b/2,0"]));
    let [a, b] = [0, 1].map(|index| &report["files"][index]["functions"][0]["sass"]);
    assert_eq!([&a["verdict"], &b["verdict"]], ["worse", "better"]);
    let executed = json!({"before": a["before"]["executed"], "after": a["after"]["executed"]});
    assert_eq!(report["launches"][1]["executed"], executed);

    sandbox.write("l.toml", launch("a", "1,1").replace("args = [", "args = [1, "));
    sandbox.run("ptx-opt compare old new --launches l.toml", 2).says("takes 1 arguments");
}

#[test]
fn a_launch_that_does_not_end_is_named_and_gives_no_count() {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", module(&[kernel("k", "setp.eq.u32 %p, %r2, 0;\n@%p trap;\n")]));
    sandbox.write("l.toml", launch("k", "0,0"));
    let printed = sandbox.run("ptx-opt compare k.ptx k.ptx --launches l.toml --json -", 0).says("`k/0,0` traps or");
    let report: Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!(report["launches"][0]["executed"], Value::Null);
    assert_eq!(report["files"][0]["functions"][0]["sass"]["after"]["is_launched"], false);
}

#[test]
fn the_architecture_and_flags_pass_through() {
    let sandbox = sandbox();
    let total = |options: &str| {
        let text = sandbox.run(&format!("ptx-opt compare old/same.ptx new/same.ptx --json - {options}"), 0).stdout;
        let report: Value = serde_json::from_str(&text).unwrap();
        (report["files"][0]["arch"].clone(), report["totals"]["sass"]["after"]["instructions"].as_u64().unwrap())
    };
    assert_eq!(total("--arch sm_120").0, "sm_120");
    assert!(total("--ptxas-flag -O0").1 > total("").1);
    sandbox.run("ptx-opt compare old new --arch sm_52", 2).says("from sm_70 on");
    sandbox.run("sed -i s/sm_80/sm_52/ */same.ptx", 0);
    assert_eq!(total("").0, "sm_75");
}

#[test]
fn a_bad_pair_is_named_and_stops_no_other() {
    let sandbox = sandbox();
    sandbox.write("new/deep/k.ptx", module(&[kernel(SCALE, "")]));
    sandbox.write("old/lonely.ptx", module(&[]));
    let printed = sandbox.run("ptx-opt compare old new", 2);
    let printed = printed.says("new/deep/k.ptx: the kernel `grows` is missing").says("new/lonely.ptx: cannot read");
    assert!(printed.stdout.contains("1 kernel: 0 better, 0 worse"));
    sandbox.run("ptx-opt compare old new/same.ptx", 2).says("must be a folder");
    sandbox.run("ptx-opt compare old absent", 2).says("absent: cannot read");
}

#[test]
fn ptxas_is_sought_under_cuda_home_and_its_absence_is_explained() {
    let sandbox = sandbox();
    sandbox.run("mkdir -p cuda/bin && ln -s $(which ptxas) cuda/bin/", 0);
    let compare = |home| format!("me=$(which ptx-opt); PATH=/none CUDA_PATH= CUDA_HOME={home} $me compare old new");
    sandbox.run(&compare("cuda"), 0);
    sandbox.run(&compare("none"), 2).says("pip install nvidia-cuda-nvcc");
    sandbox.run("ptx-opt compare old new --ptxas ./none", 2).says("./none: no such program");
}

#[test]
fn modules_from_before_relocatable_objects_are_measured() {
    let sandbox = Sandbox::with_kernels(&[]);
    for (items, expected) in [
        (".visible .func (.reg .u32 r) f(.reg .u32 a) { mul.lo.u32 r, a, a; ret; }", 1),
        (".extern .func f()\n.entry k() { call f; exit; }", 1),
        (".reg .b32 g;\n.func f() { mov.b32 g, 1; ret; }", 0),
    ] {
        sandbox.write("old.ptx", format!(".version 2.3\n.target sm_20\n.address_size 64\n{items}\n"));
        let report: Value =
            serde_json::from_str(&sandbox.run("ptx-opt compare old.ptx old.ptx --json -", 0).stdout).unwrap();
        assert_eq!(report["totals"]["sass"]["functions"].as_u64().unwrap_or(0), expected, "{items}: {report}");
    }
}
