//! From an edited function to verified edits of its source.
//!
//! Each statement is anchored at one of the source. Only the anchors that the history names are looked at, so all
//! other text survives.

mod names;
mod print;
mod recheck;
mod spacing;
mod splice;

use crate::Error;
use crate::edit::Edit;
use crate::ir::{Function, History, Provenance, gathered};
use crate::syntax::Module;

/// The edits, in order.
pub fn emit(module: &Module, mut function: Function, history: History) -> Result<Vec<Edit>, Error> {
    let History { mut changes, retyped } = history;
    let first_rule = changes.first().map(|change| change.rule);
    changes.sort_by_key(|change| change.anchor);
    let by_anchor = || changes.chunk_by(|a, b| a.anchor == b.anchor);
    let mut edits = Vec::with_capacity(by_anchor().count() + retyped.len() + 1);
    for (word, text, rule) in retyped {
        edits.push(Edit {
            range: word.range(),
            text,
            fired: smallvec::smallvec![rule],
            supports: None,
            origins: Vec::new(),
        });
    }
    let mut splicer = splice::Splicer::default();
    let mut written = Vec::new();
    if let Some(rule) = first_rule {
        let changed = function.instructions().filter(|(_, instruction)| instruction.provenance != Provenance::Source);
        written = gathered(changes.len(), changed.map(|(id, _)| id));
        splicer.prefix = names::unused_prefix(module, &function);
        edits.extend(names::declare_new_registers(&mut function, &written, &splicer.prefix, rule));
        splicer.retyped = edits.iter().filter(|edit| !edit.range.is_empty()).cloned().collect();
        splicer.retyped.sort_by_key(|edit| edit.range.start);
        for at_one_anchor in by_anchor() {
            splicer.splice(&function, at_one_anchor, &mut edits);
        }
    }
    edits.sort_by_key(|edit| edit.range.start);
    if !edits.is_empty() {
        recheck::recheck(module, &function, &written, &edits, &splicer.prefix)?;
    }
    Ok(edits)
}
