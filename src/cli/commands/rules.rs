//! `ptx-opt rules`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::cli::console;
use crate::cli::options::read_rule_files;
use crate::cli::status::{Failure, Status};
use crate::edit::RuleId;
use crate::{Optimizer, Options, Rule};

#[derive(Args)]
pub struct RulesArgs {
    /// A rule, or a group, to explain
    name: Option<String>,
    /// Add your own rules
    #[arg(long = "rules", value_name = "FILE", value_hint = ValueHint::FilePath)]
    rule_files: Vec<PathBuf>,
    /// Print a reference page in Markdown
    #[arg(long)]
    markdown: bool,
}

pub fn run(args: &RulesArgs) -> Result<Status, Failure> {
    // Selecting the name has the optimizer refuse an unknown one, in the same words as `--select`.
    let optimizer = Optimizer::new(&Options {
        select: args.name.iter().cloned().collect(),
        allow_approx: true,
        speculative: true,
        rule_files: read_rule_files(&args.rule_files)?,
        ..Options::default()
    })?;
    let ids = (0..=u16::MAX).map(RuleId);
    let selected = optimizer.rules().iter().zip(ids).filter(|&(_, id)| optimizer.is_enabled(id));
    let mut rules: Vec<&Rule> = selected.map(|(rule, _)| rule).collect();
    rules.sort_by_key(|rule| rule.group());
    console::print_with(|out| match args.name {
        _ if args.markdown => write_page(out, &rules),
        Some(_) => rules.iter().try_for_each(|rule| explain(out, rule)),
        None => list(out, &rules),
    })?;
    Ok(Status::Success)
}

fn list(out: &mut dyn Write, rules: &[&Rule]) -> io::Result<()> {
    let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0);
    for rule in rules {
        let description = rule.description();
        let summary = description.lines().next().unwrap_or_default();
        writeln!(out, "{:width$}  {summary}{}", rule.name(), condition(rule))?;
    }
    Ok(())
}

fn explain(out: &mut dyn Write, rule: &Rule) -> io::Result<()> {
    writeln!(out, "{}{}\n\n{}\n", rule.name(), condition(rule), rule.description().trim_end())?;
    let mut section = |title: &str, code: &str| {
        if code.is_empty() {
            return Ok(());
        }
        writeln!(out, "{title}:")?;
        write_prefixed(out, "    ", code)?;
        writeln!(out)
    };
    if let Some(example) = rule.example() {
        section("Before", &example.before)?;
        section("After", &example.after)?;
    }
    section("Definition", rule.source())
}

fn write_page(out: &mut dyn Write, rules: &[&Rule]) -> io::Result<()> {
    writeln!(out, "# Rules\n")?;
    writeln!(out, "`ptx-opt rules --markdown > docs/rules.md` generates this page.")?;
    writeln!(out, "`ptx-opt rules NAME` also shows a rule's definition.\n")?;
    let groups = || rules.chunk_by(|above, below| above.group() == below.group());
    writeln!(out, "| Group | Rules |\n|---|---:|")?;
    for group in groups() {
        writeln!(out, "| [{name}](#{name}) | {} |", group.len(), name = group[0].group())?;
    }
    for group in groups() {
        writeln!(out, "\n## {}", group[0].group())?;
        group.iter().try_for_each(|rule| write_entry(out, rule))?;
    }
    Ok(())
}

fn write_entry(out: &mut dyn Write, rule: &Rule) -> io::Result<()> {
    writeln!(out, "\n### {}{}\n\n{}", rule.name(), condition(rule), rule.description().trim_end())?;
    let Some(example) = rule.example() else { return Ok(()) };
    writeln!(out, "\n```diff")?;
    write_prefixed(out, "- ", &example.before)?;
    write_prefixed(out, "+ ", &example.after)?;
    writeln!(out, "```")
}

fn write_prefixed(out: &mut dyn Write, prefix: &str, code: &str) -> io::Result<()> {
    code.lines().try_for_each(|line| writeln!(out, "{prefix}{line}"))
}

/// What it takes for a rule to run.
fn condition(rule: &Rule) -> &'static str {
    match (rule.is_approximate(), rule.is_speculative()) {
        (false, false) => "",
        (true, false) => " (with --allow-approx)",
        (false, true) => " (with --tune)",
        (true, true) => " (with --allow-approx and --tune)",
    }
}
