//! Copies a run of statements, with its scopes, labels and `.loc` lines.
//!
//! The copy follows the region, so it sees the same declarations, and every `.loc` that an `inlined_at` names has
//! come before. It uses the same registers and variables. So a thread computes the same in either. But
//! threads that meet at a barrier or a shuffle in the region must all take the same one of the two.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Editor;
use crate::ir::{
    Directive, DirectiveKind, Function, Instruction, InstructionId, LabelId, OperandKind, Provenance, Statement,
};
use crate::isa::Opcode;
use crate::syntax::Space;

/// Whole statements that can be copied, as [`Editor::region`] finds them.
#[derive(Clone, Debug)]
pub struct Region {
    pub instructions: Range<InstructionId>,
    directives: Range<usize>,
    /// The first statement.
    pub start: Statement,
    /// The statement after the last.
    end: Statement,
}

/// A copy that nothing branches to yet.
pub struct RegionCopy {
    /// The label at its start.
    #[cfg_attr(not(test), expect(dead_code, reason = "peeling enters a copy by its loop's label"))]
    pub entry: LabelId,
    /// The copy of each label of the region that is not within a scope of its own.
    pub labels: FxHashMap<LabelId, LabelId>,
    original: InstructionId,
    first: InstructionId,
}

impl RegionCopy {
    /// The copy of an instruction of the region.
    pub fn of(&self, original: InstructionId) -> InstructionId {
        InstructionId(self.first.0 + (original.0 - self.original.0))
    }
}

impl Editor<'_> {
    /// The statements around some instructions, out to the scopes that they open and close, and back to the labels
    /// of the first. `None` if they leave a scope open, or hold a jump table, a variable or `.file` that must stay
    /// single, or a declaration that later code sees. There must be no uncommitted edit.
    pub fn region(&self, instructions: Range<InstructionId>) -> Option<Region> {
        debug_assert!(!self.is_edited && instructions.start < instructions.end);
        // A call declares its result after its first instruction, so it needs the scope around it too.
        (0..=1).find_map(|scopes| self.region_within(instructions.clone(), scopes))
    }

    fn region_within(&self, instructions: Range<InstructionId>, scopes: i32) -> Option<Region> {
        let directives = directives_around(&self.function, &instructions, scopes)?;
        let mut depth = 0;
        let can_copy = |directive: &Directive| {
            depth += nesting(directive);
            match directive.kind {
                DirectiveKind::Declaration { space: Space::Register | Space::Parameter, .. }
                | DirectiveKind::CallSignature => depth > 0,
                DirectiveKind::Declaration { .. } => false,
                DirectiveKind::Note => directive.is_pragma(self.function.source),
                _ => true,
            }
        };
        let names_labels_plainly = |id| {
            self[id].form.opcode == Opcode::Bra && !self[id].is_irregular || self.function.labels_of(id).count() == 0
        };
        let all = &self.function.directives;
        let statement_at = |directive: usize, instruction: InstructionId| {
            if all[directive].before == instruction {
                Statement::Directive(directive as u32)
            } else {
                instruction.into()
            }
        };
        let (start, end) =
            (statement_at(directives.start, instructions.start), statement_at(directives.end, instructions.end));
        let is_plain = (instructions.start.0..instructions.end.0).map(InstructionId).all(names_labels_plainly);
        (is_plain && all[directives.clone()].iter().all(can_copy)).then_some(Region {
            instructions,
            directives,
            start,
            end,
        })
    }

    /// Copies a region as it was at the last commit. Both end by going on to the code after the region.
    pub fn copy_region(&mut self, region: &Region) -> RegionCopy {
        let Region { instructions, directives, end, .. } = region.clone();
        let rejoin = self.new_label();
        let mut code = self.before(end);
        code.branch(rejoin);
        let entry = code.label();
        let mut labels = FxHashMap::default();
        for index in directives.clone() {
            if let DirectiveKind::Label(label) = self.function.directives[index].kind {
                labels.insert(label, self.new_label());
            }
        }
        if let Some(in_force) = self.location_before(directives.start) {
            self.copy_directive(in_force, end, &labels);
        }

        let first = InstructionId::new(self.function.instruction_count());
        let mut next = instructions.start;
        for index in directives {
            let directive = self.function.directives[index];
            self.copy_instructions(next..directive.before, end, &labels);
            self.copy_directive(directive, end, &labels);
            next = directive.before;
        }
        self.copy_instructions(next..instructions.end, end, &labels);
        self.before(end).place(rejoin);
        let mut depth = 0;
        for directive in &self.function.directives[region.directives.clone()] {
            depth += nesting(directive);
            if let (DirectiveKind::Label(label), 1..) = (directive.kind, depth) {
                labels.remove(&label);
            }
        }
        RegionCopy { entry, labels, original: instructions.start, first }
    }

    /// The `.loc` in force at a directive of the last commit.
    fn location_before(&self, directive: usize) -> Option<Directive> {
        let all = &self.function.directives;
        let is_location = |&index: &usize| all[index].kind == DirectiveKind::Location;
        let locations = self.locations.get_or_init(|| (0..all.len()).filter(is_location).collect());
        locations[..locations.partition_point(|&index| index < directive)].last().map(|&index| all[index])
    }

    fn copy_directive(&mut self, directive: Directive, next: Statement, labels: &FxHashMap<LabelId, LabelId>) {
        let copy = match directive.kind {
            DirectiveKind::Label(label) => {
                Directive { kind: DirectiveKind::Label(labels[&label]), provenance: Provenance::New, ..directive }
            }
            _ => Directive { provenance: Provenance::Copy, ..directive },
        };
        self.link_directive(next, copy);
    }

    fn copy_instructions(&mut self, ids: Range<InstructionId>, next: Statement, labels: &FxHashMap<LabelId, LabelId>) {
        let anchor = self.place_of(next).1;
        for id in (ids.start.0..ids.end.0).map(InstructionId) {
            let (original, graph) = (self[id], &mut self.graph);
            let first_operand = graph.function.operands.len();
            graph.function.operands.extend_from_within(original.operands());
            graph.chains.operand_values.extend_from_within(original.operands());
            let mut provenance = if original.is_new() { Provenance::New } else { Provenance::Copy };
            for operand in &mut graph.function.operands[first_operand..] {
                if let OperandKind::Targets(label) = operand.kind {
                    operand.kind = OperandKind::Targets(labels.get(&label).copied().unwrap_or(label));
                    provenance = Provenance::New;
                }
            }
            let first_operand = first_operand as u32;
            self.link_instruction(next, Instruction { anchor, provenance, first_operand, ..original });
        }
    }
}

fn nesting(directive: &Directive) -> i32 {
    i32::from(directive.kind == DirectiveKind::Open) - i32::from(directive.kind == DirectiveKind::Close)
}

/// The directives among the instructions, and those next to them that balance their braces, enclose them in this many
/// more `scopes`, or label the first.
fn directives_around(function: &Function, instructions: &Range<InstructionId>, scopes: i32) -> Option<Range<usize>> {
    let all = &function.directives;
    let mut start = all.partition_point(|directive| directive.before <= instructions.start);
    let mut end = all.partition_point(|directive| directive.before < instructions.end);
    let (mut unclosed, mut unopened) = (0, 0);
    for directive in &all[start..end] {
        unclosed += nesting(directive);
        if unclosed < 0 {
            (unclosed, unopened) = (0, unopened + 1);
        }
    }
    (unclosed, unopened) = (unclosed + scopes, unopened + scopes);
    let introduces = |kind| matches!(kind, DirectiveKind::Label(_) | DirectiveKind::Location | DirectiveKind::Note);
    while start > 1 && all[start - 1].before == instructions.start && (unopened > 0 || introduces(all[start - 1].kind))
    {
        start -= 1;
        unopened -= nesting(&all[start]);
    }
    while unclosed > 0 && end + 1 < all.len() && all[end].before == instructions.end {
        unclosed += nesting(&all[end]);
        end += 1;
    }
    (unopened == 0 && unclosed == 0).then_some(start..end)
}
