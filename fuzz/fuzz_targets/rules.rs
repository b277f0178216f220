//! Any bytes as a rule file: an error is fine, but a panic or a hang is not.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ptx_opt::{Optimizer, Options, RuleFile};

fuzz_target!(|text: &[u8]| {
    let rule_files = vec![RuleFile { name: "fuzzed.rules".into(), text: text.into() }];
    let Ok(optimizer) = Optimizer::new(&Options { rule_files, select: vec!["fuzzed".into()], ..Options::default() })
    else {
        return;
    };
    // A rule's own example is the code likeliest to match it.
    for example in optimizer.rules().iter().filter(|rule| rule.group() == "fuzzed").filter_map(|rule| rule.example()) {
        let registers = ".reg .pred %p<16>; .reg .b16 %h<32>; .reg .b32 %r<32>; .reg .b64 %rd<16>;";
        let module = format!(".version 9.4 .target {} .entry k() {{ {registers} {} }}", example.target, example.before);
        let _ = optimizer.optimize(module.as_bytes());
    }
});
