//! Any bytes as a rule file: an error is fine, but a panic or a hang is not.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ptx_opt::{Optimizer, Options, RuleFile};

/// Loading runs each instance on thousands of inputs. With the fuzzer's counters that takes seconds for a file with
/// more instances than this, or for a rule across lanes, so such files are only read.
const MOST_LOADED: usize = 6;
const MOST_READ: usize = 32;

fuzz_target!(|text: &[u8]| {
    let file = RuleFile { name: "fuzzed.rules".into(), text: text.into() };
    let Ok(rules) = file.parse() else { return };
    let obligations = rules.iter().flat_map(|rule| (0..rule.instance_count()).map(|index| rule.obligation(index)));
    let Ok(obligations) = obligations.take(MOST_READ).collect::<Result<Vec<_>, _>>() else { return };
    if obligations.len() <= MOST_LOADED && obligations.iter().all(|one| !one.crosses_lanes) {
        load_and_apply(file);
    }
});

fn load_and_apply(file: RuleFile) {
    let options = Options { rule_files: vec![file], select: vec!["fuzzed".into()], ..Options::default() };
    let Ok(optimizer) = Optimizer::new(&options) else { return };
    // A rule's own example is the code likeliest to match it.
    for example in optimizer.rules().iter().filter(|rule| rule.group() == "fuzzed").filter_map(|rule| rule.example()) {
        let registers = ".reg .pred %p<16>; .reg .b16 %h<32>; .reg .b32 %r<32>; .reg .b64 %rd<16>;";
        let module = format!(".version 9.4 .target {} .entry k() {{ {registers} {} }}", example.target, example.before);
        let _ = optimizer.optimize(module.as_bytes());
    }
}
