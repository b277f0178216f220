//! Sorts a function's lists by its layout, and drops what was removed.

use super::Editor;
use crate::ir::cfg::blocks_of;
use crate::ir::{
    Definition, Directive, DirectiveKind, Function, Graph, InstructionId, Provenance, Statement, filled, with_room,
};

impl Editor<'_> {
    /// Renumbers the instructions. Returns the new id of each old one, or for a removed one that of the next.
    pub(super) fn compact(&mut self) -> Vec<InstructionId> {
        let layout = self.graph.take_layout();
        let Graph { function, is_removed, inserted_at, .. } = &mut self.graph;
        let mut instructions = with_room(function.instruction_count(), []);
        let mut directives = with_room(function.directives.len(), []);
        let mut new_ids = filled(InstructionId(0), function.instruction_count());
        let mut next = layout.statements().next();
        while let Some(mut statement) = next {
            let before = InstructionId::new(instructions.len());
            match statement {
                Statement::Instruction(first) => {
                    let last = layout.end_of_run(first);
                    let mut start = first.index();
                    for kept in is_removed[start..=last.index()].split(|&is_removed| is_removed) {
                        // The removed one that follows gets the id of the next.
                        let ids = new_ids[start..=last.index().min(start + kept.len())].iter_mut();
                        ids.zip(instructions.len()..).for_each(|(id, new)| *id = InstructionId::new(new));
                        instructions.extend_from_slice(&function.instructions[start..start + kept.len()]);
                        start += kept.len() + 1;
                    }
                    statement = last.into();
                }
                Statement::Directive(index) => {
                    directives.push(Directive { before, ..function.directives[index as usize] })
                }
            }
            next = layout.next(statement);
        }
        *is_removed = filled(false, instructions.len());
        inserted_at.clear();
        (function.instructions, function.directives) = (instructions, directives);
        place_labels(function);
        self.is_edited = false;
        new_ids
    }

    /// Compacts after edits on values alone, which keep their numbers. Returns whether the blocks, chains and use
    /// counts are those that linking the function again would give.
    pub(super) fn compact_in_place(&mut self) -> bool {
        let (count, inserted_at) = (self.cfg.instruction_count(), self.inserted_at.clone());
        let mut starts = self.compact();
        for value in &mut self.graph.chains.values {
            if let Definition::Instruction(id) = &mut value.definition {
                *id = starts[id.index()];
            }
        }
        for (&position, inserted) in inserted_at.iter().zip(count..) {
            starts[position.index()] = starts[position.index()].min(starts[inserted]);
        }
        let Graph { function, cfg, chains, .. } = &mut self.graph;
        starts.truncate(count);
        starts.push(InstructionId::new(function.instruction_count()));
        let is_emptied = |block: &[u32]| block[0] < block[1] && starts[block[0] as usize] == starts[block[1] as usize];
        let has_same_blocks = !cfg.starts.windows(2).any(is_emptied);
        cfg.starts.iter_mut().for_each(|start| *start = starts[*start as usize].0);
        cfg.block_of = blocks_of(&cfg.starts);
        has_same_blocks
            && chains.escaping().next().is_none()
            && !(std::mem::take(&mut self.has_phi_lost_use) && has_dead_phi_cycle(&self.graph))
    }

    /// Drops the new labels that no branch names, and the copied scopes that are left without code.
    pub(super) fn drop_unused_directives(&mut self) {
        let function = &mut self.graph.function;
        if function.directives.iter().all(|directive| directive.provenance == Provenance::Source) {
            return;
        }
        let mut is_named = filled(false, function.labels.len());
        let named = function.instructions().flat_map(|(id, _)| function.labels_of(id));
        named.for_each(|label| is_named[label.index()] = true);
        let (mut kept, mut open) = (Vec::<Directive>::with_capacity(function.directives.len()), Vec::new());
        let must_stay = |inner: &Directive| matches!(inner.kind, DirectiveKind::Label(_) | DirectiveKind::Location);
        for &directive in &function.directives {
            let is_added = directive.provenance != Provenance::Source;
            match directive.kind {
                DirectiveKind::Label(label) if is_added && !is_named[label.index()] => continue,
                DirectiveKind::Open => open.push(kept.len()),
                DirectiveKind::Close => {
                    let start = open.pop().expect("braces are balanced");
                    if is_added && kept[start].before == directive.before && !kept[start..].iter().any(must_stay) {
                        kept.truncate(start);
                        continue;
                    }
                }
                _ => {}
            }
            kept.push(directive);
        }
        function.directives = kept;
    }
}

fn place_labels(Function { directives, labels, .. }: &mut Function) {
    for directive in directives.iter() {
        if let DirectiveKind::Label(label) = directive.kind {
            labels[label.index()].targets = smallvec::smallvec![directive.before];
        }
    }
    for list in 0..labels.len() {
        for entry in 0..labels[list].entries.len() {
            labels[list].targets[entry] = labels[labels[list].entries[entry].index()].targets[0];
        }
    }
}

/// Whether some phis have no uses but each other, which use counts cannot tell.
fn has_dead_phi_cycle(graph: &Graph) -> bool {
    let phis = || graph.cfg.order().iter().flat_map(|&block| graph.chains.phis(block)).copied();
    let mut uses_by_phis = filled(0, graph.chains.value_count());
    phis().flat_map(|phi| graph.phi_inputs(phi)).for_each(|input| uses_by_phis[input.index()] += 1);
    // A phi is live if an instruction uses it, and then so are its inputs. A live one's count is cleared.
    let mut live: Vec<_> = phis().filter(|&phi| graph.chains[phi].use_count > uses_by_phis[phi.index()]).collect();
    live.iter().for_each(|phi| uses_by_phis[phi.index()] = 0);
    while let Some(phi) = live.pop() {
        live.extend(graph.phi_inputs(phi).iter().filter(|input| std::mem::take(&mut uses_by_phis[input.index()]) > 0));
    }
    phis().any(|phi| uses_by_phis[phi.index()] > 0)
}
