//! The pack for a GPU's machine, run against the stand-in for the driver.

use serde_json::Value;

use crate::stand_in;
use crate::support::{KERNEL, Sandbox};

/// Takes the place of the hardware tests, which have tests of their own. Its rules crash.
const TESTS: &str = r#"#!/bin/sh
case $3 in
  gpu_rules) exit 101 ;;
  gpu_*) printf '{\n  "sm": 91\n}' >"$RESULTS/${3#gpu_}.json" ;;
esac"#;

#[test]
fn a_pack_benches_its_sets_and_further_folders_into_one_file() {
    let sandbox = Sandbox::with_kernels(&["mine/a.ptx"]);
    sandbox.write("mine/newer.ptx", KERNEL.replace("sm_80", "sm_90a").replace(".version 8.0", ".version 9.4"));
    sandbox.write("more/a.ptx", KERNEL);
    let launch = "[[launch]]\nkernel = 'iel'\ngrid = [1]\nblock = [32]\nargs = ['u32[32]']\n";
    ["mine", "more"].iter().for_each(|folder| sandbox.write(format!("{folder}/launches.toml"), launch));
    sandbox.write("tests", TESTS);
    let pack = format!(
        "chmod +x tests; PYTHONPATH='{}' python -B -m benches.pack mine --without corpus --without libraries \
         --sm 80 --sm 90 --tune --tests tests --binary $(which ptx-opt)",
        env!("CARGO_MANIFEST_DIR")
    );
    sandbox.run(&format!("{pack} -o more"), 1).says("neither empty nor an earlier pack");
    sandbox.run(&format!("{pack} -o pack"), 0);
    assert_eq!(sandbox.list("pack/sets/mine/80/default/mine"), ["a.cubin"]);
    assert_eq!(sandbox.list("pack/sets/mine/90/default/mine"), ["a.cubin", "newer.cubin"]);

    let driver = stand_in::LIBRARY.parent().unwrap().display();
    sandbox
        .run(&format!("mv pack 'a pack'; env -i PATH=/usr/bin:/bin LD_LIBRARY_PATH='{driver}' a\\ pack/run more"), 1);
    let results: Value = serde_json::from_str(&sandbox.read("results.json")).unwrap();
    assert_eq!(
        (&results["hardware"]["forms"]["sm"], results["hardware"].get("rules")),
        (&91.into(), Some(&Value::Null))
    );
    for (set, count) in [("mine", 2), ("mine.tuned", 2), ("mine.specialized", 2), ("more", 1)] {
        let launches = results["bench"][set]["launches"].as_array().unwrap();
        assert!(launches.len() == count && launches.iter().all(|launch| launch["outcome"] == "same"), "{results}");
    }
}
