//! ptxas knows the range of some floats, and folds comparisons, sums and clamps on it. That may decide a use of a
//! product or make a literal. It also forgets NaNs there: `abs(x) >= 0` becomes true, and `max(min(x, 1), 0)` becomes
//! `.sat`.

use super::foldability::{Extremum, literal};
use super::forms::{is_pure, tests_for_nan};
use super::sites::Sites;
use super::slices::Level;
use super::squares::may_be_square;
use super::{Propagator, RANGED};
use crate::ir::{BlockId, Definition, InstructionId, ValueId};
use crate::isa::{Modifier, Modifiers, Opcode};
use crate::semantics::mask;

const EQUALITIES: Modifiers = Modifiers::of(&[Modifier::Eq, Modifier::Ne, Modifier::Equ, Modifier::Neu]);
const LESS: Modifiers = Modifiers::of(&[Modifier::Lt, Modifier::Le]);
const GREATER: Modifiers = Modifiers::of(&[Modifier::Gt, Modifier::Ge]);

impl Propagator<'_, '_> {
    /// Keeps what ptxas can see of each instruction that it might fold as if there were no NaN.
    pub(super) fn keep_nan_tests(&mut self, sites: &Sites) {
        let (graph, mut tests_capped_value) = (self.graph, false);
        for &id in &sites.comparisons {
            if self.may_absorb_nan(id) {
                self.keep_absorption(id);
            } else if (0..2).any(|bound| self.may_forget_nan(id, bound)) {
                self.keep_nan_test(id, graph.sources(id));
                tests_capped_value |= graph.sources(id).iter().any(|&source| self.foldability.is_capped(source));
            }
        }
        if tests_capped_value {
            graph.with_opcodes([Opcode::Selp, Opcode::Mov, Opcode::Mul]).for_each(|id| self.keep_if_clamp(id));
        }
        if sites.has_finite_range {
            for &id in &sites.arithmetic {
                if self.may_absorb_nan(id) {
                    self.keep_absorption(id);
                }
            }
        }
    }

    /// Its results are locked, or a rule for what reads them could replace it.
    fn keep_nan_test(&mut self, id: InstructionId, ranged: &[ValueId]) {
        self.keep_range(id, ranged);
        self.lock_results(id);
    }

    /// Whether ptxas gets to fold it also depends on its guard and on what reads it, so those stay as for a product.
    fn keep_absorption(&mut self, id: InstructionId) {
        self.keep_nan_test(id, self.graph.sources(id));
        let carriers = self.lock_carriers(self.graph.destinations(id).to_vec());
        self.result.locked.extend(&carriers);
        self.anchors.extend(carriers);
    }

    /// A choice may be the `max` that ends a clamp.
    fn keep_if_clamp(&mut self, id: InstructionId) {
        let ends_clamp = |one: &Extremum| !one.is_min && self.foldability.is_capped(one.twins[0]);
        if self.foldability.extrema(self.graph, id).iter().any(ends_clamp) {
            self.keep_nan_test(id, self.graph.destinations(id));
        }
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
            // A rule or ptxas would make it `.sat`.
            Opcode::Min => return self.foldability.may_saturate_wrongly(tested),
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
            self.keep_range(id, self.graph.sources(id));
            if matches!(self.graph[id].form.opcode, Opcode::Setp | Opcode::Set) {
                self.hide_cancelling_terms(id);
            }
        }
    }

    /// Pins an instruction that may fold, and the code by which ptxas may know the ranges of some of its values. The
    /// choices and the bounds on the way stay hidden.
    fn keep_range(&mut self, id: InstructionId, values: &[ValueId]) {
        let block = self.graph.cfg.block_of(id);
        self.pin(id);
        self.result.folds.insert(self.graph[id].span.start);
        self.walk_back(values, is_pure, |this, value| this.keep_range_step(value, block));
    }

    fn keep_range_step(&mut self, value: ValueId, fold: BlockId) -> bool {
        let graph = self.graph;
        if !self.foldability.is_bounded(value) {
            if !self.foldability.is_unknown(value) {
                self.hide(value, Level::Constant);
            }
            return false;
        }
        // Unrolling decides on which trips ptxas sees a range that enters a loop, leaves it or goes round.
        if self.crosses_loop(value, fold) {
            self.freeze_loop_around(graph.chains[value].block);
        }
        if !self.result.mark(value, RANGED) {
            return false;
        }
        if let Definition::Instruction(id) = graph.chains[value].definition {
            self.pin(id);
            if may_be_square(graph, id) {
                self.keep_twins([graph.sources(id)[0], graph.sources(id)[1]]);
            }
            for Extremum { test, limit, twins, .. } in self.foldability.extrema(graph, id) {
                self.pin(test);
                self.hide(limit, Level::Constant);
                self.keep_twins(twins);
            }
        }
        self.hide_choice_of(value);
        true
    }

    /// Keeps what decides whether ptxas finds two values to be one.
    fn keep_twins(&mut self, twins: [ValueId; 2]) {
        if self.graph.origin(twins[0]) != self.graph.origin(twins[1]) {
            self.keep_varying(&twins);
        }
    }
}
