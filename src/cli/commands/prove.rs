//! `ptx-opt prove`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint, value_parser};

use crate::cli::batch::{self, Threads};
use crate::cli::console::{self, Reader, counted};
use crate::cli::options::read_rule_files;
use crate::cli::status::{Failure, Status};
use crate::prove::{Verdict, prove};
use crate::rules::{Rule, built_in};

#[derive(Args)]
pub struct ProveArgs {
    /// Rule files [default: the built-in rules]
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Prove only these: comma-separated groups, group/rule names, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    select: Vec<String>,
    /// Give up on one instance of a rule after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = value_parser!(u32).range(1..=1_000_000))]
    timeout: u32,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(args: &ProveArgs) -> Result<Status, Failure> {
    args.threads.limit();
    let rules = chosen_rules(args)?;
    let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0);
    let (mut findings, mut printed) = (0, Ok(Reader::Present));
    let judge =
        |rule: &Rule| Ok((format!("{:width$}", rule.name()), prove(rule, Duration::from_secs(args.timeout.into()))?));
    let report = |result: Result<(String, Verdict), Failure>| {
        printed = result.and_then(|(name, verdict)| {
            findings += usize::from(verdict.is_finding());
            console::print(format!("{name}  {verdict}\n").as_bytes())
        });
        if matches!(printed, Ok(Reader::Present)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let _ = batch::run(rules.iter().collect(), false, judge, report);
    if printed? == Reader::Present {
        let instances = counted(rules.iter().map(Rule::instance_count).sum(), "instance");
        console::say(format_args!(
            "{} with {instances}: {}",
            counted(rules.len(), "rule"),
            counted(findings, "finding")
        ));
    }
    Ok(if findings == 0 { Status::Success } else { Status::Finding })
}

fn chosen_rules(ProveArgs { files, select, .. }: &ProveArgs) -> Result<Vec<Rule>, Failure> {
    let mut rules = if files.is_empty() { built_in() } else { Vec::new() };
    for file in read_rule_files(files)? {
        rules.extend(file.parse()?);
    }
    if let Some(name) = select.iter().find(|name| !rules.iter().any(|rule| rule.is_named_by(name))) {
        return Err(Failure(format!("no rule or group is named `{name}`")));
    }
    rules.retain(|rule| select.is_empty() || select.iter().any(|name| rule.is_named_by(name)));
    Ok(rules)
}
