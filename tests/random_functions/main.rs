//! Optimizes random functions, and runs each against its result.
//!
//! `SEEDS=1000..50000 cargo test --release --test random_functions optimizing` tries others. A failure is shrunk.

mod generator;
#[path = "../seeds/mod.rs"]
mod seeds;
mod templates;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::Mutex;

use generator::random_module;
use ptx_opt::verify::{Settings, Verdict, verify};
use ptx_opt::{Example, Optimizer, Options, validate};
use rayon::prelude::*;
use seeds::seeds;

const SEARCH: Settings = Settings { seed: 0, effort: 0.1 };

struct Subject {
    optimizer: Optimizer,
    examples: Vec<Example>,
    fired: Mutex<HashSet<String>>,
}

impl Subject {
    fn new(speculative: bool) -> Self {
        let optimizer = Optimizer::new(&Options { speculative, ..Options::default() }).unwrap();
        Self {
            examples: optimizer.rules().iter().filter_map(|rule| rule.example()).collect(),
            optimizer,
            fired: Mutex::default(),
        }
    }

    fn optimize(&self, source: &str) -> Result<String, String> {
        let optimize = || self.optimizer.optimize(source.as_bytes());
        let optimized = catch_unwind(AssertUnwindSafe(optimize)).map_err(|_| "panic: in the optimizer")?;
        let optimized = optimized.map_err(|error| format!("error: {error}"))?;
        let fired = optimized.edits().flat_map(|edit| &edit.fired);
        self.fired.lock().unwrap().extend(fired.map(|&id| self.optimizer.rule(id).name().to_owned()));
        Ok(String::from_utf8(optimized.to_vec()).unwrap())
    }

    /// A fault starts with its kind and a colon.
    fn check(&self, source: &str) -> Result<(), String> {
        let optimized = self.optimize(source)?;
        validate(optimized.as_bytes()).map_err(|error| format!("invalid output: {error}\n{optimized}"))?;
        for finding in verify(source.as_bytes(), optimized.as_bytes(), SEARCH).unwrap() {
            if let Verdict::Mismatch { trial, difference } = finding.verdict {
                let kind = if trial.is_some() { "mismatch" } else { "contraction" };
                return Err(format!("{kind}: {difference}\n{optimized}"));
            }
        }
        let again = self.optimize(&optimized)?;
        if again != optimized {
            return Err(format!("not idempotent: first\n{optimized}\nand then\n{again}"));
        }
        Ok(())
    }

    /// Drops lines for as long as the kind of fault stays.
    fn shrink(&self, source: &str, mut fault: String) -> String {
        let mut lines: Vec<_> = source.lines().collect();
        for size in [16, 4, 1, 2, 1, 1] {
            for start in (0..lines.len()).rev().step_by(size.min(4)) {
                let fewer = [&lines[..start.min(lines.len())], &lines[(start + size).min(lines.len())..]].concat();
                let text = fewer.join("\n");
                if validate(text.as_bytes()).is_ok()
                    && let Err(other) = self.check(&text)
                    && other.split(':').next() == fault.split(':').next()
                {
                    (lines, fault) = (fewer, other);
                }
            }
        }
        format!("{}\n{fault}", lines.join("\n"))
    }
}

#[test]
fn optimizing_keeps_results_and_a_second_run_changes_nothing() {
    const MOST_FAULTS: usize = 10;
    let (subjects, seeds) = ([Subject::new(false), Subject::new(true)], seeds(0..1000));

    let fault = |seed| {
        let subject = &subjects[usize::from(seed % 4 == 0)];
        let source = random_module(seed, &subject.examples);
        validate(source.as_bytes()).unwrap_or_else(|error| panic!("seed {seed} is invalid: {error}\n{source}"));

        Some(format!("== seed {seed}\n{}", subject.shrink(&source, subject.check(&source).err()?)))
    };
    let faults: Vec<_> = seeds.into_par_iter().filter_map(fault).take_any(MOST_FAULTS).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let is_idle = |name: &&str| subjects.iter().all(|subject| !subject.fired.lock().unwrap().contains(*name));
    let exact: Vec<_> = subjects[0].optimizer.rules().iter().filter(|rule| !rule.is_approximate()).collect();
    let idle: Vec<_> = exact.iter().map(|rule| rule.name()).filter(is_idle).collect();
    println!("never fired: {idle:?}");
    assert!(10 * idle.len() < exact.len(), "the functions should exercise nearly every rule");
}

#[test]
fn ptxas_accepts_the_output_where_it_accepts_the_input() {
    let (subject, seeds) = (Subject::new(true), seeds(0..40));
    let assemble = |source: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("random.ptx"), source).unwrap();
        let target = source.split_whitespace().skip_while(|&word| word != ".target").nth(1).unwrap();
        let run = Command::new("ptxas").args(["-O0", "-arch", target, "random.ptx"]).current_dir(&folder).output();
        let run = run.expect("ptxas is on PATH; run the tests under scripts/with-tools");
        if run.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&run.stderr).into_owned()) }
    };
    let is_accepted = |&seed: &u64| {
        let source = random_module(seed, &subject.examples);
        let optimized = subject.optimize(&source).unwrap();
        let Err(complaint) = assemble(&optimized) else { return true };
        assert!(assemble(&source).is_err(), "seed {seed}: {complaint}\n{optimized}");
        false
    };
    let accepted = seeds.clone().into_par_iter().filter(is_accepted).count() as u64;
    assert!(2 * accepted > seeds.end - seeds.start, "ptxas accepts only {accepted} of the inputs");
}
