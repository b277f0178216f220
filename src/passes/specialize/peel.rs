//! Peels the first trip off a loop.

use smallvec::SmallVec;

use crate::analysis::{LoopForest, LoopId};
use crate::ir::{BlockId, Editor, InstructionId, LabelId};
use crate::isa::Opcode;

/// An edge into a loop's header, by the last instruction of the block that it leaves.
struct Edge {
    from: InstructionId,
    is_back: bool,
    /// The label, if that instruction branches to the header.
    label: Option<LabelId>,
    falls_through: bool,
}

/// Copies the loop, sends the ways in to the copy, and sends the copy's back edges on to the loop.
/// `None` means that it could not, and then nothing that can run has changed.
pub(super) fn peel(editor: &mut Editor, loops: &LoopForest, id: LoopId) -> Option<()> {
    let (cfg, header) = (&editor.cfg, loops.header(id));
    let is_inside = |block: BlockId| loops.loops_around(block).any(|around| around == id);
    let code = || cfg.order().iter().filter(|&&block| is_inside(block)).flat_map(|&block| cfg.instructions(block));
    let region = editor.region(code().min()?..InstructionId(code().max()?.0 + 1))?;
    let start = cfg.instructions(header).next()?;
    let edge = |&block: &BlockId| {
        let from = cfg.instructions(block).next_back()?;
        let label = editor.function.labels_of(from).find(|&label| editor.function.targets(label).contains(&start));
        let falls_through = editor[from].falls_through() && from.0 + 1 == start.0;
        (label.is_none() || editor[from].form.opcode == Opcode::Bra).then_some(Edge {
            from,
            is_back: is_inside(block),
            label,
            falls_through,
        })
    };
    let edges: SmallVec<[Edge; 4]> = cfg.predecessors(header).iter().map(edge).collect::<Option<_>>()?;
    let label = edges.iter().find_map(|edge| edge.label)?;

    let copy = editor.copy_region(&region);
    let first_trip = *copy.labels.get(&label)?;
    for edge in edges {
        let (from, to) = if edge.is_back { (copy.of(edge.from), label) } else { (edge.from, first_trip) };
        if edge.label.is_some() {
            editor.redirect(from, to);
        }
        if edge.falls_through {
            editor.after(from).branch(to);
        }
    }
    Some(())
}
