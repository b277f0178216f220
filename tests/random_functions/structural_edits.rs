//! Makes random structural edits that cannot change a result, and runs each function against what is emitted.
//!
//! The editor is private, so this file is built with the library's unit tests.

#[path = "generator.rs"]
mod generator;
#[path = "templates.rs"]
mod templates;

use fastrand::Rng;
use rayon::prelude::*;

use crate::edit::{FunctionEdits, Optimized, RuleId};
use crate::ir::{Builder, Editor, Function, InstructionId, Operand, OperandKind, emit};
use crate::isa::{Opcode, SpecialRegister};
use crate::syntax::Module;
use crate::verify::{Settings, Verdict, verify};
use crate::{Optimizer, Options, validate};

/// A predicate that is the same in all threads, and that trials set both ways.
fn coin(code: &mut Builder) -> Operand {
    let special = OperandKind::Special(SpecialRegister::lookup(b"%nctaid.x").unwrap());
    let blocks = code.editor.new_register(Operand::constant(0, 32));
    code.copy(blocks, Operand { kind: special, ..blocks });
    let bit = code.compute("and.b32", &[blocks, Operand::constant(1, 32)]);
    code.compute("setp.ne.b32", &[bit, Operand::constant(0, 32)])
}

/// Returns whether it copied a region.
fn edit(editor: &mut Editor, random: &mut Rng) -> bool {
    let count = editor.function.instruction_count() as u32;
    let first = InstructionId(random.u32(..count));
    assert!(editor.begin(first, RuleId(0)));
    let Some(region) = editor.region(first..InstructionId(random.u32(first.0 + 1..=count))) else {
        // Splits a block, round code that nothing reaches.
        let next = editor.new_label();
        let mut code = editor.before(first);
        let condition = coin(&mut code);
        code.when(condition).branch(next);
        code.branch(next);
        code.push(crate::isa::Form::lookup(b"trap", 0), &[], &[]);
        code.place(next);
        return false;
    };
    let copy = editor.copy_region(&region);
    let mut code = editor.before(region.start);
    let condition = coin(&mut code);
    code.when(condition).branch(copy.entry);
    // Any branch may cross over between the region and its copy.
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

fn edited(source: &str, random: &mut Rng) -> (String, usize) {
    let (module, mut copies) = (Module::parse(source.as_bytes()).unwrap(), 0);
    let edit_function = |outline| {
        let mut editor = Editor::new(Function::parse(&module, outline).unwrap(), u64::MAX);
        for _ in 0..random.u8(1..4) {
            copies += usize::from(edit(&mut editor, random));
            editor.commit();
        }
        let (function, history) = editor.finish();
        let edits = emit(&module, function, history).unwrap_or_else(|error| panic!("{error}\n{source}"));
        FunctionEdits { name: outline.name.range(), body: outline.body.range(), is_kernel: outline.is_kernel, edits }
    };
    let functions = module.functions.iter().map(edit_function).collect();
    let text = Optimized { source: source.as_bytes(), header: Vec::new(), functions }.to_vec();
    (String::from_utf8(text).unwrap(), copies)
}

#[test]
fn structural_edits_keep_results() {
    const SEEDS: u64 = 300;
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    let examples: Vec<_> = optimizer.rules().iter().filter_map(|rule| rule.example()).collect();
    let check = |seed| {
        let source = generator::random_module(seed, &examples);
        let (output, copies) = edited(&source, &mut Rng::with_seed(seed));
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
