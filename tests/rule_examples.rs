//! Runs the example of every built-in rule, and of those that teach the language. `BLESS=1` writes the results into
//! `rules/` instead of comparing them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ptx_opt::prove::{Verdict, prove};
use ptx_opt::{Example, Optimizer, Options, Rule, RuleFile};
use regex::Regex;

const LANGUAGE_PAGE: &str = include_str!("../docs/rule-language.md");

const HEADER: &str = "\
.shared .align 16 .b8 tile[1024];
.visible .entry example() .reqntid 128 {
.reg .pred %p<16>; .reg .b16 %h<32>; .reg .b32 %r<32>; .reg .b64 %rd<16>;
// example
";

/// A guarded copy takes a launch file, so `tests/cli/specialize.rs` stands in for its example.
fn rules_with_examples() -> Vec<Rule> {
    ptx_opt::rules::built_in().into_iter().filter(|rule| rule.group() != "specialize").collect()
}

fn module(example: &Example) -> String {
    format!(
        ".version 9.4\n.target {}\n.address_size 64\n{HEADER}{}\n// end\nret;\n}}\n",
        example.target, example.before
    )
}

/// Optimizes the example with its own rule, and those that tidy up after it.
fn optimized(rule: &Rule, all: &[Rule]) -> String {
    let example = rule.example().unwrap_or_else(|| panic!("{} has no example", rule.name()));
    // A tidying rule needs another to make its input.
    let helps = |other: &&Rule| {
        other.name() == rule.name()
            || other.is_tidying()
            || rule.is_tidying() && !other.is_approximate() && !other.is_speculative()
    };
    let select = all.iter().filter(helps).map(|rule| rule.name().into()).collect();
    let optimizer =
        Optimizer::new(&Options { select, allow_approx: true, speculative: true, ..Options::default() }).unwrap();
    let source = module(&example);
    let optimized = optimizer.optimize(source.as_bytes()).unwrap_or_else(|error| panic!("{}: {error}", rule.name()));
    let has_fired = optimized.edits().flat_map(|edit| &edit.fired).any(|&id| optimizer.rule(id).name() == rule.name());
    assert!(has_fired, "{} does not fire on its example", rule.name());
    String::from_utf8(optimized.to_vec()).unwrap()
}

fn statements(module: &str) -> &str {
    module.split_once("// example\n").unwrap().1.split_once("\n// end").unwrap().0
}

fn bless(rule: &Rule, after: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("rules/{}.rules", rule.group()));
    let mut text = fs::read_to_string(&path).unwrap();
    let start = text.find(&format!("{}\nexample", rule.source())).unwrap() + rule.source().len();
    let end = start + text[start..].find("\n}").unwrap();
    let arrow = start + text[start..end].find("\n  =>").unwrap();
    text.replace_range(arrow..end, &format!("\n  =>\n    {}", after.replace('\n', "\n    ")));
    fs::write(path, text).unwrap();
}

#[test]
fn every_rule_rewrites_its_example_as_it_says() {
    let rules = rules_with_examples();
    for rule in &rules {
        let module = optimized(rule, &rules);
        if std::env::var_os("BLESS").is_some() {
            bless(rule, statements(&module));
        } else {
            assert_eq!(statements(&module), rule.example().unwrap().after, "{}", rule.name());
        }
    }
}

#[test]
fn ptxas_accepts_every_rewritten_example() {
    let (rules, folder) = (rules_with_examples(), tempfile::tempdir().unwrap());
    for rule in &rules {
        fs::write(folder.path().join("example.ptx"), optimized(rule, &rules)).unwrap();
        let arguments = ["-arch", &rule.example().unwrap().target, "example.ptx"];
        let run = Command::new("ptxas").args(arguments).current_dir(&folder).output();
        let run = run.expect("ptxas is on PATH; run the tests under scripts/with-tools");
        assert!(run.status.success(), "{}: {}", rule.name(), String::from_utf8_lossy(&run.stderr));
    }
}

#[test]
fn every_instance_parses_and_every_rule_is_described() {
    for rule in ptx_opt::rules::built_in() {
        rule.instances().for_each(|instance| _ = instance.unwrap());
        assert!(rule.description().lines().next().is_some_and(|summary| summary.ends_with('.')), "{}", rule.name());
    }
}

fn rule_file(text: &str) -> RuleFile {
    RuleFile { name: "my.rules".into(), text: text.into() }
}

#[test]
fn the_rules_that_teach_the_language_are_true_and_rewrite_their_examples() {
    let blocks = LANGUAGE_PAGE.split("```rules").skip(1).map(|block| block.split_once("```").unwrap().0);
    let file = rule_file(&blocks.collect::<String>());
    let rules = file.parse().unwrap();
    let options =
        Options { select: vec!["my".into()], allow_approx: true, rule_files: vec![file], ..Options::default() };
    let optimizer = Optimizer::new(&options).unwrap();
    for rule in rules {
        let verdict = prove(&rule, Duration::from_secs(600)).unwrap();
        assert!(matches!(verdict, Verdict::Proved(_) | Verdict::Approximate(_)), "{}: {verdict}", rule.name());
        let example = rule.example().unwrap();
        let optimized = optimizer.optimize(module(&example).as_bytes()).unwrap().to_vec();
        assert_eq!(statements(str::from_utf8(&optimized).unwrap()), example.after, "{}", rule.name());
    }
}

#[test]
fn every_function_and_fact_that_the_page_lists_exists() {
    let section = LANGUAGE_PAGE.split("\n## ").find(|section| section.starts_with("Expressions")).unwrap();
    let first_cells: String = section.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next()).collect();
    let code = Regex::new("`([^`]+)`").unwrap();
    let conditions: String = code.captures_iter(&first_cells).map(|span| format!("where {}\n", &span[1])).collect();
    let text = format!("rule all for (N, K) in (32, 16) {{ or.b32 %d, %x, $c; {conditions} => mov.b32 %d, %x; }}");
    assert!(rule_file(&text).parse().unwrap()[0].instance(0).unwrap().conditions.len() > 20);
}
