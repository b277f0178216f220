//! ptxas knows the range of some floats, and folds comparisons, sums and clamps on it. That may decide a use of a
//! product or make a literal. It also forgets NaNs there: `abs(x) >= 0` becomes true, and `max(min(x, 1), 0)` becomes
//! `.sat`.

use super::foldability::{float_test, literal};
use super::forms::{is_pure, tests_for_nan};
use super::sites::Sites;
use super::slices::Level;
use super::squares::may_be_square;
use super::{Propagator, RANGED};
use crate::ir::{Definition, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode};
use crate::semantics::mask;

const EQUALITIES: Modifiers = Modifiers::of(&[Modifier::Eq, Modifier::Ne, Modifier::Equ, Modifier::Neu]);
const LESS: Modifiers = Modifiers::of(&[Modifier::Lt, Modifier::Le]);
const GREATER: Modifiers = Modifiers::of(&[Modifier::Gt, Modifier::Ge]);

impl Propagator<'_, '_> {
    /// Keeps what ptxas can see of each instruction that it might fold as if there were no NaN.
    pub(super) fn keep_nan_tests(&mut self, sites: &Sites) {
        for &id in &sites.comparisons {
            if self.may_absorb_nan(id) || (0..2).any(|bound| self.may_forget_nan(id, bound)) {
                self.keep_nan_test(id);
            }
        }
        if sites.has_finite_range {
            for &id in &sites.arithmetic {
                if self.may_absorb_nan(id) {
                    self.keep_nan_test(id);
                }
            }
        }
    }

    /// Its results are locked, or a rule for what reads them could replace it.
    fn keep_nan_test(&mut self, id: InstructionId) {
        self.keep_range_of_sources(id);
        self.lock_results(id);
    }

    /// `sat(abs(x) + 1)` and `sin(x) * 0 + 1` become 1, which a NaN does not give.
    fn may_absorb_nan(&self, id: InstructionId) -> bool {
        let form = self.graph[id].form;
        (form.has(Modifier::Sat) || matches!(form.opcode, Opcode::Add | Opcode::Sub))
            && self.graph.sources(id).iter().any(|&source| self.foldability.has_interval(source))
            && self.foldability.may_fold_on_facts(self.graph, id)
    }

    /// `bound` is the place of the source that would have to be a literal.
    fn may_forget_nan(&self, id: InstructionId, bound: usize) -> bool {
        let (graph, form) = (self.graph, self.graph[id].form);
        let sources @ [_, _, ..] = graph.sources(id) else { return false };
        let (limit, tested) = (sources[bound], sources[1 - bound]);
        let is_positive = || {
            let width = form.types[form.types.len() - 1].bits();
            literal(graph, id, bound).is_some_and(|bits| (1..=mask(width - 1)).contains(&bits))
        };
        if self.foldability.is_unknown(limit) {
            return false;
        }
        let is_ordering = !form.modifiers.intersects(EQUALITIES) && !tests_for_nan(form);
        match form.opcode {
            Opcode::Max => return self.foldability.is_capped(tested) && !is_positive(),
            // A rule would make it `.sat`.
            Opcode::Min => return self.foldability.is_floored(tested) && self.foldability.has_interval(tested),
            // With a select, it may be a `max`.
            Opcode::Setp if self.foldability.is_capped(tested) && !is_positive() => return is_ordering,
            Opcode::Setp | Opcode::Set => {}
            _ => return false,
        }
        // A magnitude has no upper end. So a test for less can only be found false, which is right for a NaN too.
        let is_harmless = || is_positive() || form.modifiers.intersects(if bound == 1 { LESS } else { GREATER });
        self.foldability.has_interval(tested)
            && is_ordering
            && !(self.foldability.is_magnitude(tested) && is_harmless())
    }

    /// If ptxas may fold an instruction on what it knows of the operands, keeps what it can see of them.
    pub(super) fn keep_from_folding(&mut self, id: InstructionId) {
        if self.foldability.may_fold_on_facts(self.graph, id) {
            self.keep_range_of_sources(id);
            if matches!(self.graph[id].form.opcode, Opcode::Setp | Opcode::Set) {
                self.hide_cancelling_terms(id);
            }
        }
    }

    /// Pins an instruction and the code by which ptxas may know the ranges of its sources. The choices and the bounds
    /// on the way stay hidden.
    fn keep_range_of_sources(&mut self, id: InstructionId) {
        self.pin(id);
        self.result.folds.insert(self.graph[id].span.start);
        self.walk_back(self.graph.sources(id), is_pure, Self::keep_range_step);
    }

    fn keep_range_step(&mut self, value: ValueId) -> bool {
        let graph = self.graph;
        if !self.foldability.is_bounded(value) {
            if !self.foldability.is_unknown(value) {
                self.hide(value, Level::Constant);
            }
            return false;
        }
        if !self.result.mark(value, RANGED) {
            return false;
        }
        if let Definition::Instruction(id) = graph.chains[value].definition {
            self.pin(id);
            let factors = graph.sources(id);
            // The comparison decides whether ptxas takes a choice for a `min` or a `max`.
            graph.reads(id).iter().filter_map(|&read| float_test(graph, read)).for_each(|test| self.pin(test));
            if may_be_square(graph, id) && graph.origin(factors[0]) != graph.origin(factors[1]) {
                self.keep_varying(factors);
            }
        }
        self.hide_choice_of(value);
        true
    }
}
