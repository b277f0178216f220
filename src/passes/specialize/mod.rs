//! Turns a kernel into a copy for certain launches.
//!
//! The copy tests what it assumes before it has any effect, and on a miss it runs off its end. `tune` puts it in a
//! scope before the general code, which so takes over.

mod float_operands;
mod guard;
mod peel;
mod reads;
mod tables;
mod version;

pub use reads::words_read;
pub use tables::TableFolder;
pub use version::{Source, Table, Version, Word};

use crate::edit::RuleId;
use crate::ir::{Editor, InstructionId};
use crate::isa::Form;

pub const GUARDED_COPY: &str = "specialize/launch";

/// Adds the guard, and puts what it assumes into the code. `None` means that the kernel cannot be copied.
pub fn specialize(editor: &mut Editor, version: &Version, rule: RuleId) -> Option<()> {
    let whole = |editor: &Editor| InstructionId(0)..InstructionId::new(editor.function.instruction_count());
    if whole(editor).is_empty() || editor.region(whole(editor)).is_none() || !editor.begin(InstructionId(0), rule) {
        return None;
    }
    let mut reads = reads::find(editor, version);
    let kept = float_operands::reread(editor, &reads);
    reads.retain(|read| !kept.contains(&read.id));
    reads.iter().for_each(|read| read.substitute(editor));
    editor.commit();

    let (start, miss) = (editor.region(whole(editor))?.start, editor.new_label());
    guard::build(&mut editor.before(start), version, miss);
    let mut end = editor.at_end();
    end.push(Form::lookup(b"ret", 0), &[], &[]);
    end.place(miss);
    editor.limit_indices(version.index_limits());
    editor.commit();
    Some(())
}
