//! Makes random structural edits that cannot change a result, and runs each function against what is emitted.
//!
//! The editor is private, so this file is built with the library's unit tests.

#[path = "generator.rs"]
mod generator;
#[path = "templates.rs"]
mod templates;

use fastrand::Rng;
use rayon::prelude::*;

use crate::edit::RuleId;
use crate::ir::testing::{coin, edited};
use crate::ir::{Editor, InstructionId, Region};
use crate::isa::{Effect, Form, Opcode};
use crate::verify::{Settings, Verdict, verify};
use crate::{Optimizer, Options, validate};

/// Whether threads wait for each other in a region, so that they must all take the same copy of it.
fn has_meeting(editor: &Editor, region: &Region) -> bool {
    let mut forms = (region.instructions.start.0..region.instructions.end.0).map(|id| editor[InstructionId(id)].form);
    forms.any(|form| form.effect == Effect::Warp || matches!(form.opcode, Opcode::Bar | Opcode::Barrier))
}

fn has_side_entry(editor: &Editor, Region { instructions, .. }: &Region) -> bool {
    let outside = editor.function.instructions().filter(|(id, _)| !instructions.contains(id));
    let labels = outside.flat_map(|(id, _)| editor.function.labels_of(id));
    labels.flat_map(|label| editor.function.targets(label)).any(|target| instructions.contains(target))
}

/// Returns whether it copied a region.
fn edit(editor: &mut Editor, random: &mut Rng) -> bool {
    let count = editor.function.instruction_count() as u32;
    let first = InstructionId(random.u32(..count));
    assert!(editor.begin(first, RuleId(0)));
    let region = editor.region(first..InstructionId(random.u32(first.0 + 1..=count)));
    let Some(region) = region.filter(|region| !has_meeting(editor, region) || !has_side_entry(editor, region)) else {
        // Splits a block, round code that nothing reaches.
        let next = editor.new_label();
        let mut code = editor.before(first);
        let condition = coin(&mut code);
        code.when(condition).branch(next);
        code.branch(next);
        code.push(Form::lookup(b"trap", 0), &[], &[]);
        code.place(next);
        return false;
    };
    let copy = editor.copy_region(&region);
    let mut code = editor.before(region.start);
    let condition = coin(&mut code);
    code.when(condition).branch(copy.entry);
    // Any branch may cross over between the region and its copy.
    if has_meeting(editor, &region) {
        return true;
    }
    for id in (0..count).map(InstructionId) {
        let label = editor.function.labels_of(id).next().filter(|_| editor[id].form.opcode == Opcode::Bra);
        let Some((label, &copied)) = label.and_then(|label| Some((label, copy.labels.get(&label)?))) else { continue };
        match random.u8(..3) {
            0 => editor.redirect(id, copied),
            1 if region.instructions.contains(&id) => editor.redirect(copy.of(id), label),
            _ => {}
        }
    }
    true
}

#[test]
fn structural_edits_keep_results() {
    const SEEDS: u64 = 200;
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    let examples: Vec<_> = optimizer.rules().iter().filter_map(|rule| rule.example()).collect();
    let check = |seed| {
        let source = generator::random_module(seed, &examples);
        let (mut random, mut copies) = (Rng::with_seed(seed), 0);
        let output = edited(&source, |editor| {
            for _ in 0..random.u8(1..4) {
                copies += usize::from(edit(editor, &mut random));
                editor.commit();
            }
        });
        let failure = |cause: &dyn std::fmt::Display| format!("seed {seed}: {cause}\n{source}\nbecame\n{output}");
        validate(output.as_bytes()).unwrap_or_else(|error| panic!("{}", failure(&error)));
        let settings = Settings { effort: 0.1, ..Settings::default() };
        for finding in verify(source.as_bytes(), output.as_bytes(), settings).unwrap() {
            // These edits pay no heed to contraction, which a finding without a trial is about.
            if let Verdict::Mismatch { trial: Some(_), difference } = finding.verdict {
                panic!("{}", failure(&difference));
            }
        }
        copies
    };
    let copies: usize = (0..SEEDS).into_par_iter().map(check).sum();
    assert!(2 * copies > SEEDS as usize, "only {copies} regions were copied");
}
