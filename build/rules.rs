//! Cuts the built-in rule files into rules, and summarizes the pattern of each instance.
//!
//! The parser cannot run here, so a pattern is read as plain words. A test holds the result against the parser's.

use std::error::Error;
use std::fs;

use crate::isa::{Modifier, Modifiers, Opcode, Shape, Type};
use crate::language::outline::{self, Fault};
use crate::language::summary::{PatternSummary, StepSummary};

/// Where several rules match an instruction, the first wins.
const GROUPS: &str = "retype minmax fold bfe warp async-copy divide narrow multiply address ex2 half mixed integer bits ftz float specialize";

pub fn index() -> Result<String, Box<dyn Error>> {
    let (mut files, mut rules, mut summaries) = (Vec::new(), Vec::new(), Vec::new());
    for group in GROUPS.split(' ') {
        let name = format!("{group}.rules");
        println!("cargo::rerun-if-changed=rules/{name}");
        let text = fs::read_to_string(format!("rules/{name}"))?;
        let located = |Fault { at, cause }| {
            format!("rules/{name}:{}: {cause}", text[..text.len() - str::len(at)].split('\n').count())
        };
        for (name, outline) in outline::cut(&text, group).map_err(located)? {
            let template = outline.template(&text);
            for instance in 0..template.instance_count() {
                let body = template.expand(&template.choice(instance));
                summaries.push(PatternSummary::new(rules.len(), instance, &pattern(&body)));
            }
            rules.push((files.len(), name, outline));
        }
        files.push((name, text));
    }
    summaries.sort_by_key(|summary| summary.root);
    Ok(format!(
        "const FILES: [(&str, &str); {}] = {files:?};
        static RULES: &[(usize, &str, RuleOutline)] = &{rules:?};
        static SUMMARIES: &[PatternSummary] = &{summaries:?};",
        files.len()
    ))
}

/// The instructions before the first clause.
fn pattern(body: &str) -> Vec<StepSummary<'_>> {
    let statements = body.split(';').filter_map(|statement| statement.trim().split_once(char::is_whitespace));
    statements
        .filter(|(first, _)| !first.starts_with('.'))
        .take_while(|(first, _)| !matches!(*first, "where" | "let" | "as" | "=>"))
        .map(|(mnemonic, operands)| {
            let end = if operands.starts_with('{') { '}' } else { ',' };
            let (written, read) = operands.split_once(end).unwrap_or((operands, ""));
            StepSummary { shape: shape(mnemonic), written: terms(written), read: terms(read) }
        })
        .collect()
}

fn terms(operands: &str) -> Vec<&str> {
    operands.split([' ', ',', '{', '}', '|']).filter(|term| !term.is_empty()).collect()
}

fn shape(mnemonic: &str) -> Shape {
    let mut words = mnemonic.split('.');
    let opcode = words.next().and_then(Opcode::parse).unwrap_or(Opcode::Other);
    let modifiers = words.clone().filter(|word| Type::parse(word).is_none());
    let modifiers = modifiers.map(|word| Modifier::parse(word).unwrap_or(Modifier::Other));
    let types: Vec<_> = words.filter_map(Type::parse).collect();
    Shape::new(opcode, modifiers.fold(Modifiers::default(), Modifiers::with), &types).0
}
