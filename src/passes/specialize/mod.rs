//! Turns a kernel into a copy for certain launches.
//!
//! The copy tests what it assumes before it has any effect, and on a miss it runs off its end. `tune` puts it in a
//! scope before the general code, which so takes over.

mod bounds;
mod divisors;
mod float_operands;
mod guard;
mod guesses;
mod peel;
mod reads;
mod restart;
mod source;
mod tables;
mod term;
mod vectors;
mod version;

use std::collections::BTreeMap;

pub use bounds::GridLoop;
pub use guesses::{guesses, odds};
pub use reads::words_read;
pub use restart::fails_assertion;
use rustc_hash::FxHashSet;
pub use source::Source;
pub use term::Term;
pub use version::{Fact, Table, Version, Word};

use crate::analysis::Contraction;
use crate::edit::RuleId;
use crate::ir::{Definition, Editor, InstructionId, Operand, RegisterId, ValueId};
use crate::isa::{Form, Opcode};
use crate::peephole::Context;
use crate::semantics::mask;
use bounds::TileTest;
use guard::Tested;
use reads::{Assumed, Read};
use tables::TableFolder;
use term::Terms;

pub const GUARDED_COPY: &str = "specialize/launch";

/// The rewrites of a copy that wait for the rules.
pub struct Specializer<'v> {
    rule: RuleId,
    tables: TableFolder<'v>,
    /// The guard's registers that hold a power of two.
    powers: FxHashSet<RegisterId>,
    merges_accesses: bool,
}

impl<'v> Specializer<'v> {
    /// Adds the guard, and puts what it assumes into the code. `None` means that the kernel cannot be copied.
    pub fn start(editor: &mut Editor, version: &'v Version, rule: RuleId) -> Option<Self> {
        let whole = InstructionId(0)..InstructionId::new(editor.function.instruction_count());
        let start = editor.region(Some(whole).filter(|whole| !whole.is_empty())?)?.start;
        editor.begin(InstructionId(0), rule).then_some(())?;
        let (terms, contraction) = (Terms::new(editor), Contraction::new(editor));
        let mut reads = reads::find(editor, version);
        let is_decided = |test: &TileTest| version.facts.iter().any(|fact| test.is_decided_by(fact));
        reads.extend(TileTest::all(editor, &terms).into_iter().filter(is_decided).map(|test| Read {
            id: test.id,
            results: [Some(Assumed::Constant(test.truth.into()))].into_iter().collect(),
        }));
        let mut loops = GridLoop::with_terms(editor, &terms);
        loops.retain(|found| found.makes_one_trip_in(version) && contraction.may_reshape(found.branch.0));
        let kept = float_operands::reread(editor, &reads);
        reads.retain(|read| !kept.contains(&read.id));

        let miss = editor.new_label();
        let tested = guard::build(&mut editor.before(start), version, miss);
        reads.iter().for_each(|read| read.substitute(editor));
        use_tested(editor, &terms, &tested);
        for GridLoop { branch: (branch, is_taken), .. } in loops {
            if is_taken { editor.unguard(branch) } else { editor.delete(branch) }
        }
        let mut end = editor.at_end();
        end.push(Form::lookup(b"ret", 0), &[], &[]);
        end.place(miss);
        editor.limit_indices(version.index_limits());
        editor.commit();
        if version.facts.contains(&Fact::NoRarePath) {
            restart::leave_on_rare_paths(editor);
        }

        let power = |fact: &Fact| if let Fact::PowerOfTwo(term) = fact { tested[term].low.register() } else { None };
        Some(Self {
            rule,
            tables: TableFolder::new(&version.tables),
            powers: version.facts.iter().filter_map(power).collect(),
            merges_accesses: version.facts.iter().any(|fact| matches!(fact, Fact::Aligned(..))),
        })
    }

    /// A pass, for when the rules have reached their fixed point and no branch is left to fold.
    pub fn run(&mut self, context: &mut Context) {
        self.tables.run(context, self.rule);
        if !context.graph.is_edited() && !self.powers.is_empty() {
            divisors::shift(context, &self.powers, self.rule);
        }
        if !context.graph.is_edited() && self.merges_accesses {
            vectors::merge(context, self.rule);
        }
    }
}

/// Overwrites each value that the guard has computed with a copy of the guard's, of which the rules know the zeros.
fn use_tested(editor: &mut Editor, terms: &Terms, tested: &BTreeMap<&Term, Tested>) {
    for value in (0..editor.chains.value_count()).map(ValueId::new) {
        let (Some(term), Definition::Instruction(id)) = (terms.of(value), editor.chains[value].definition) else {
            continue;
        };
        // A load may extend what it reads.
        let read = if editor[id].form.opcode == Opcode::Ld { term.bare() } else { term };
        let is_own = |_: &&Tested| !editor.is_removed(id) && editor.copied(value) == ValueId::NONE;
        let Some(&Tested { whole, low, zeros }) = tested.get(read).filter(is_own) else { continue };
        let (Some(lane), Some(_)) = (editor.destinations(id).iter().position(|&one| one == value), whole.register())
        else {
            continue;
        };
        let (result, from) = (editor.function.destinations(id)[lane], if zeros >> 32 == 0 { whole } else { low });
        let copy: Operand = editor.new_register(from);
        editor.assume_zeros(copy, from, zeros & mask(from.width.into()));
        let mut code = editor.after(id);
        code.copy(copy, from);
        match term {
            _ if copy.width == result.width => code.copy(result, copy),
            Term::Apply(extension, _) if read != term => code.assign(result, extension, &[copy]),
            _ => code.assign(result, "cvt.u64.u32", &[copy]),
        }
    }
}
