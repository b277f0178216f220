//! The options that choose kernels, and what may be assumed of them.

use ptx_opt::{ErrorKind, Optimizer, Options};

use crate::support::sm_90;

const NAMES: [&str; 3] = ["plain", "_Z5scaleIfLi4EEvPT_i", "_Z5scaleIdLi4EEvPT_i"];

fn filtering(kernels: &[&str], skip_kernels: &[&str]) -> Options {
    let owned = |patterns: &[&str]| patterns.iter().map(|&pattern| pattern.into()).collect();
    Options { kernels: owned(kernels), skip_kernels: owned(skip_kernels), ..Options::default() }
}

#[test]
fn kernels_are_chosen_by_mangled_or_demangled_name() {
    let (header, entry) = include_str!("../data/field.ptx").split_once("\n\n").unwrap();
    let source = format!("{header}\n{}", NAMES.map(|name| entry.replace("field", name)).concat());
    for (options, expected) in [
        (filtering(&[], &[]), [true, true, true]),
        (filtering(&["IfLi4"], &[]), [false, true, false]),
        (filtering(&["^scale<double", "^plain$"], &[]), [true, false, true]),
        (filtering(&[], &["scale"]), [true, false, false]),
        (filtering(&["scale"], &["<float"]), [false, false, true]),
    ] {
        let optimized = Optimizer::new(&options).unwrap().optimize(source.as_bytes()).unwrap();
        let changed: Vec<_> = optimized.functions.iter().map(|function| !function.edits.is_empty()).collect();
        assert_eq!(changed, expected, "{options:?}");
    }
}

#[test]
fn a_malformed_pattern_is_named() {
    let error = Optimizer::new(&filtering(&[], &["scale("])).err().unwrap();
    assert_eq!(error.kind, ErrorKind::Options);
    assert!(error.message.starts_with("`scale(` is not a regular expression"), "{error}");
}

#[test]
fn maxntid_bounds_nothing_where_it_may_be_overridden() {
    let keeps_the_shift = |directive, ignore_maxntid| {
        let source = sm_90().launched(directive).module("mov.u32 %t2, %tid.x; shr.u32 %d, %t2, 7;");
        let optimizer = Optimizer::new(&Options { ignore_maxntid, ..Options::default() }).unwrap();
        String::from_utf8(optimizer.optimize(source.as_bytes()).unwrap().to_vec()).unwrap().contains("shr.u32")
    };
    assert!(!keeps_the_shift(".maxntid 128", false));
    assert!(keeps_the_shift(".maxntid 128", true));
    assert!(!keeps_the_shift(".reqntid 128", true));
}
