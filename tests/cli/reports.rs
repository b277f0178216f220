//! `--json`, and where reports go. `tests/python/test_page.py` looks at the page in a browser.

use serde_json::{Value, json};

use crate::support::{KERNEL, ROWS, Sandbox, optimized, truncated};

#[test]
fn a_copy_has_its_facts_and_its_difference_from_the_general_code() {
    let (sandbox, [ptx, launches]) = (Sandbox::with_kernels(&[]), ROWS);
    sandbox.write("k.ptx", ptx.replace("\tdiv", "\t.loc 1 41 7\n\tdiv") + ".file 1 \"k.cu\"\n");
    sandbox.write("app.toml", launches);
    let command = "ptx-opt k.ptx --tune --launches app.toml --select specialize,bfe,divide/constant --json -";
    let report: Value = serde_json::from_str(&sandbox.run(command, 0).stdout).unwrap();
    let copy = &report["files"][0]["functions"][0]["copies"][0];
    assert_eq!(copy["facts"], "parameter 1 is 100");
    let differences = copy["differences"].as_array().unwrap();
    let general: Vec<_> = differences.iter().map(|one| &one["general"]).filter(|&text| text != "").collect();
    assert_eq!(general, ["ld.param.u32 %r1, [width];", "div.u32 %r3, %r2, %r1;"]);
    assert!(differences[0]["copy"].as_str().unwrap().contains("setp.ne"), "{copy}");
    let division = differences.iter().find(|one| one["general"] == *general[1]).unwrap();
    assert_eq!([&division["line"], &division["source"]["line"]], [13, 41]);
}

#[test]
fn a_rewrite_has_its_place_rule_and_text() {
    let sandbox = Sandbox::with_kernels(&["in/plain.ptx"]);
    let located = KERNEL.replace("\tbfe", "\t.loc 1 41 7\n\tbfe").replace("field", "_Z5fieldPj") + ".file 1 \"k.cu\"\n";
    sandbox.write("in/located \"1\".ptx", located.replace('\n', "\r\n"));
    sandbox.write("in/cut.ptx", truncated());
    let report: Value = serde_json::from_str(&sandbox.run("ptx-opt in --select bfe --json -", 2).stdout).unwrap();

    let rule = &report["rules"][0];
    assert!(
        rule["name"].as_str().unwrap().starts_with("bfe/") && rule["rewrites"] == 2 && rule["approximate"] == false
    );
    assert_eq!(report["schema"], 2);
    assert_eq!(report["totals"], json!({"files": 2, "functions": 2, "rewrites": 2, "sass": null}));
    assert!(report["failures"][0].as_str().unwrap().starts_with("in/cut.ptx:"));
    assert_eq!(report["files"][0]["path"], "in/located \"1\".ptx");

    let [located, plain] = [0, 1].map(|index| &report["files"][index]["functions"][0]);
    assert_eq!([&located["demangled"], &plain["demangled"]], [&json!("field"), &Value::Null]);
    let main = |function: &Value| {
        function["rewrites"].as_array().unwrap().iter().find(|it| it["is_support"] == false).cloned()
    };
    let (located, plain) = (main(located).unwrap(), main(plain).unwrap());
    assert_eq!([&located["line"], &plain["line"]], [13, 12]);
    assert_eq!(
        [&located["source"], &plain["source"]],
        [&json!({"file": "k.cu", "line": 41, "column": 7}), &Value::Null]
    );
    assert_eq!([&plain["rule"], &plain["before"]], [&rule["name"], &json!("bfe.u32 %r2, %r1, 4, 4;")]);
    assert!(plain["after"].as_str().unwrap().starts_with("shr.u32"), "{plain}");
}

#[test]
fn the_manual_names_every_field() {
    fn keys(value: &Value) -> Vec<&str> {
        match value {
            Value::Object(fields) => {
                fields.iter().flat_map(|(key, value)| [key.as_str()].into_iter().chain(keys(value))).collect()
            }
            Value::Array(items) => items.iter().flat_map(keys).collect(),
            _ => Vec::new(),
        }
    }
    let (sandbox, [ptx, launches]) = (Sandbox::with_kernels(&[]), ROWS);
    sandbox.write("k.ptx", ptx);
    sandbox.write("l.toml", launches);
    let text = sandbox.run("ptx-opt k.ptx --tune --target sm_90 --launches l.toml --json -", 0).stdout;
    let report = serde_json::from_str(&text).unwrap();
    let code: Vec<_> = include_str!("../../docs/reports.md")
        .split('`')
        .skip(1)
        .step_by(2)
        .flat_map(|code| code.split(['.', '[']))
        .collect();
    assert!(["is_support", "warps", "kernel", "general"].iter().all(|key| keys(&report).contains(key)));
    assert_eq!(keys(&report).into_iter().find(|key| !code.contains(key)), None);
}

#[test]
fn reports_go_with_any_output_and_overwrite_no_module() {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    assert_eq!(sandbox.run("ptx-opt k.ptx --json r.json", 0).stdout, optimized());
    assert_eq!(sandbox.run("ptx-opt k.ptx --html r.html", 0).stdout, "");
    assert_eq!(sandbox.run("ptx-opt k.ptx --html r.html -o -", 0).stdout, optimized());
    assert!(sandbox.read("r.json").starts_with('{') && sandbox.read("r.html").ends_with("</html>\n"));
    sandbox.run("ptx-opt k.ptx --json ./k.ptx", 2).says("k.ptx: a report would overwrite this module");
    sandbox.run("ptx-opt k.ptx -o out.ptx --html out.ptx", 2).says("a report would overwrite");
    sandbox.run("ptx-opt compare k.ptx k.ptx --json k.ptx", 2).says("a report would overwrite");
    sandbox.run("ptx-opt k.ptx --json r --html r", 2).says("the same file");
    sandbox.run("ptx-opt k.ptx --diff --json -", 2).says("stdout cannot take both");
    sandbox.run("ptx-opt k.ptx --check --json /dev/full", 2).says("/dev/full: cannot write");
    assert_eq!(sandbox.read("k.ptx"), KERNEL);
}
