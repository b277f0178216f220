//! Proves the built-in rules, and holds the prover against rules that are known to be right or wrong.

use std::time::Duration;

use ptx_opt::prove::{Method, Verdict, prove};
use ptx_opt::rules::built_in;
use ptx_opt::{ErrorKind, Optimizer, Options, Rule, RuleFile};
use rayon::prelude::*;

/// Far more than any instance needs, even on a busy machine.
const LIMIT: Duration = Duration::from_secs(600);

fn file(text: &str) -> RuleFile {
    RuleFile { name: "test.rules".into(), text: text.into() }
}

fn rules(text: &str) -> Vec<Rule> {
    file(text).parse().unwrap()
}

fn verdict(rule: &Rule) -> Verdict {
    prove(rule, LIMIT).unwrap_or_else(|error| panic!("{error}; scripts/with-tools installs the solver"))
}

#[test]
fn the_built_in_rules_hold() {
    let finding = |rule: &Rule| {
        Some(verdict(rule)).filter(Verdict::is_finding).map(|verdict| format!("{} {verdict}\n", rule.name()))
    };
    let findings: String = built_in().par_iter().filter_map(finding).collect();
    assert!(findings.is_empty(), "{findings}");
}

#[test]
fn true_rules_are_proved_and_load() {
    for rule in rules(include_str!("true.rules")) {
        let verdict = verdict(&rule);
        assert!(matches!(verdict, Verdict::Proved(_)), "{} {verdict}", rule.name());
        assert_eq!(rule.try_out(), Ok(()));
    }
}

#[test]
fn false_rules_are_refuted() {
    for rule in rules(include_str!("false.rules")) {
        let Verdict::Refuted(counterexample) = verdict(&rule) else { panic!("{} is not refuted", rule.name()) };
        match counterexample.result {
            Some((_, expected, actual)) => assert_ne!(expected, actual, "{}", rule.name()),
            None => assert_eq!(rule.name(), "test/rare-exact-root"),
        }
    }
}

#[test]
fn false_rules_do_not_load() {
    for rule in rules(include_str!("false.rules")).iter().filter(|rule| !rule.name().contains("/rare")) {
        let options = Options { rule_files: vec![file(rule.source())], ..Options::default() };
        let error = Optimizer::new(&options).err().unwrap_or_else(|| panic!("{} loads", rule.name()));
        assert_eq!(error.kind, ErrorKind::Rules);
        assert!(
            error.to_string().starts_with(&format!("test.rules:1:1: rule {} is false: with ", rule.name())),
            "{error}"
        );
    }
}

#[test]
fn a_counterexample_gives_the_instance_the_inputs_and_both_results() {
    let rule = &rules("rule abs for N in 16 { abs.s$N %t, %x; setp.ge.s$N %d, %t, 0; => mov.pred %d, 1; }")[0];
    let expected = "refuted      with N=16, %x = 0x8000, the pattern gives %d = 0x0 and the replacement 0x1";
    assert_eq!(verdict(rule).to_string(), expected);
}

#[test]
fn few_inputs_are_all_tried() {
    assert_eq!(verdict(&rules(include_str!("true.rules"))[0]), Verdict::Proved([Method::Exhaustion].into()));
}

#[test]
fn a_rule_that_no_input_fits_can_never_apply() {
    let text = "rule never { shl.b32 %d, %x, $c; where is_pow2($c) && $c & 3 == 3 => mov.b32 %d, 0; }
                rule once for N in 32, 64 { shl.b$N %d, %x, $c; where $c == N && N == 64 => mov.b$N %d, 0; }";
    let verdicts: Vec<_> = rules(text).iter().map(verdict).collect();
    assert!(matches!(verdicts[..], [Verdict::NeverApplies, Verdict::Proved(_)]), "{verdicts:?}");
}

#[test]
fn a_rule_that_takes_too_long_times_out() {
    let text = "rule hard for N in 64 { div.u$N %t, %x, %y; div.u$N %d, %t, %z; where %y > 0 && %z > 0
                => div.u$N %u, %x, %z; div.u$N %d, %u, %y; }";
    assert_eq!(prove(&rules(text)[0], Duration::from_secs(1)), Ok(Verdict::TimedOut("N=64".into())));
}

#[test]
fn an_approximate_rule_shows_its_error_and_loads() {
    let rule = &rules("approximate rule chop { cvt.rn.f16.f32 %d, %x; => cvt.rz.f16.f32 %d, %x; }")[0];
    let Verdict::Approximate(deviation) = verdict(rule) else { panic!("it is not measured") };
    assert_eq!((deviation.worst_error, deviation.moderate_error, deviation.has_stand_ins), (1, 1, false));
    assert_eq!(Vec::from_iter(deviation.exceptions), ["subnormal results", "what is infinite"]);
    assert_eq!(rule.try_out(), Ok(()));
}

#[test]
fn an_instruction_without_semantics_is_refused() {
    let rule = &rules("rule find { fns.b32 %d, %x, 0, 0; => mov.b32 %d, 0; }")[0];
    let error = rule.try_out().unwrap_err();
    assert!(error.message.contains("cannot tell what this `fns.b32` computes"), "{error}");
    assert_eq!(prove(rule, LIMIT), Err(error));
}

#[test]
fn no_built_in_rule_changes_a_nan_whose_bits_may_be_read() {
    let finding = |rule: &Rule| rule.find_changed_nan().map(|example| format!("{} {example}\n", rule.name()));
    let findings: String = built_in().par_iter().filter_map(finding).collect();
    assert!(findings.is_empty(), "{findings}");
}

#[test]
fn a_users_rule_may_not_add_or_drop_an_exchange_between_lanes() {
    let swap = |result, source| format!("shfl.sync.bfly.b32 {result}, {source}, 1, 31, -1;");
    let (twice, copy) = (swap("%t", "%x") + &swap("%d", "%t"), "mov.b32 %d, %x;".to_owned());
    for (pattern, replacement) in [(&copy, &twice), (&twice, &copy)] {
        let rule = &rules(&format!("rule lanes {{ {pattern} => {replacement} }}"))[0];
        let error = rule.try_out().unwrap_err();
        assert!(error.message.contains("an instruction across lanes"), "{error}");
        assert_eq!(prove(rule, LIMIT), Err(error));
    }
    let moved = format!("rule move {{ {} not.b32 %d, %t; => not.b32 %n, %x; {} }}", swap("%t", "%x"), swap("%d", "%n"));
    assert!(matches!(verdict(&rules(&moved)[0]), Verdict::Tested(_)));
}
