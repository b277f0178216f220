//! Where each value comes from: whether ptxas could ever take it for a literal, or for an unrounded product.

mod extrema;
mod flags;
mod float_ranges;

pub use extrema::Extremum;
use flags::*;

use super::equalities::EqualityTest;
use super::forms::{is_transparent, is_unit, reads_bank, yielded_formats};
use super::memory::{Memory, Private};
use crate::ir::{Definition, Graph, InstructionId, Operand, OperandKind, Value, ValueId, View, with_room};
use crate::isa::{Effect, Opcode, Type};
use crate::semantics::mask;

/// How many trips of a loop a range is followed round.
const MOST_TRIPS: usize = 3;

pub struct Foldability {
    flags: Vec<Flags>,
    memory: Memory,
    /// The flags that some value has which the walk has seen go into a local array.
    stored: Flags,
}

impl Foldability {
    pub fn new(graph: &Graph, tests: &[EqualityTest]) -> Self {
        let mut this = Self { flags: initial_flags(graph, tests), memory: Memory::of(graph), stored: 0 };
        this.define_all(graph);
        for _ in 0..MOST_TRIPS {
            if !this.misses_carried_range(graph) {
                break;
            }
            let found = std::mem::replace(&mut this.flags, initial_flags(graph, tests));
            let carried = this.flags.iter_mut().zip(found).filter(|(_, found)| found & CARRIED != 0);
            carried.for_each(|(flags, found)| *flags |= found & RANGE);
            this.define_all(graph);
        }
        this
    }

    fn define_all(&mut self, graph: &Graph) {
        for &block in graph.cfg.order() {
            for &phi in graph.chains.phis(block) {
                let inputs = graph.phi_inputs(phi).iter().filter(|&&input| input != ValueId::NONE);
                self.set(phi, inputs.map(|input| self.flags[input.index()]).reduce(either).unwrap_or(0));
            }
            for id in graph.cfg.instructions(block) {
                graph[id].unrolled(
                    #[inline(always)]
                    |instruction| self.define(graph, id, graph.view_of(instruction)),
                );
            }
        }
    }

    /// Whether a loop brings a range back to a phi that lacks it. ptxas sees that range once it has unrolled the loop.
    fn misses_carried_range(&self, graph: &Graph) -> bool {
        let lacked = |phi: ValueId, input: &ValueId| self.has(*input, CARRIED & !self.flags[phi.index()]);
        let mut phis = graph.cfg.order().iter().flat_map(|&block| graph.chains.phis(block));
        phis.any(|&phi| graph.phi_inputs(phi).iter().any(|input| lacked(phi, input)))
    }

    #[inline(always)]
    fn define(&mut self, graph: &Graph, id: InstructionId, view: View) {
        if view.results.is_empty() {
            if self.memory.has_locals() && self.memory.private(graph, id) == Some(Private::Local) {
                let operands = view.read.iter().zip(view.sources);
                operands.for_each(|(operand, &source)| self.stored |= self.of_operand(operand, source));
            }
            return;
        }
        let computed = self.of_results(graph, id, view);
        for &result in view.results {
            let flags = match view.instruction.is_guarded {
                _ if result == ValueId::NONE => continue,
                true => {
                    let kept = if self.may_never_run(graph, id) { SCALED } else { SCALED | VARIABLE };
                    let overwritten = self.flags[graph.chains[result].overwritten.index()];
                    computed & kept | self.range_of_extrema(graph, id) | either(computed, overwritten)
                }
                false => computed,
            };
            self.set(result, flags);
        }
    }

    /// Whether ptxas may find that a guard is false.
    fn may_never_run(&self, graph: &Graph, id: InstructionId) -> bool {
        let (Some(guard), Some(operand)) = (graph.guard(id), graph.function.guard(id)) else { return false };
        match literal_truth(graph, operand, guard) {
            Some(runs) => !runs,
            None => self.may_be_constant(guard) && !self.has(guard, FROM_BLOCK),
        }
    }

    #[inline(always)]
    fn set(&mut self, value: ValueId, flags: Flags) {
        let own = &mut self.flags[value.index()];
        *own = if *own & TESTED == 0 { flags & !TESTED } else { flags & !OPAQUE | TESTED | KNOWABLE };
    }

    #[inline(always)]
    fn of_results(&self, graph: &Graph, id: InstructionId, view: View) -> Flags {
        let form = view.instruction.form;
        if form.effect != Effect::Pure {
            return self.of_fetched(graph, id);
        }
        let (mut all, mut any) = (Flags::MAX, 0);
        for (index, (operand, &source)) in view.read.iter().zip(view.sources).enumerate() {
            if index == 2 && form.opcode == Opcode::Selp {
                break;
            }
            let flags = self.of_operand(operand, source);
            (all, any) = (all & flags, any | flags);
        }
        let product = if any & PRODUCT != 0 && is_transparent(form) { PRODUCT } else { 0 };
        let part = || if any & VARIABLE != 0 && keeps_variable_bits(view, any & NARROW != 0) { PART } else { 0 };
        product
            | all & KNOWABLE
            | any & (FROM_BLOCK | FROM_FLOAT | FROM_LOCAL)
            | if form.has_float { FROM_FLOAT } else { 0 }
            | match form.opcode {
                Opcode::Mov if view.read.len() + view.results.len() == 2 => all & !SCALED,
                Opcode::Mov => all & !(SCALED | PART | NAN) | any & SPECIAL & !NAN | part(),
                Opcode::Selp => {
                    data_of_choice(all, any) | any & (FOLDABLE | NARROW | SPECIAL) | self.range_of_extrema(graph, id)
                }
                _ if form.has_float => self.of_float(graph, id, all, any),
                Opcode::Setp | Opcode::Set => all & FOLDABLE,
                Opcode::Cvt | Opcode::Cvta => all & (UNKNOWN | VARIABLE | FOLDABLE) | NARROW | any & COPIED,
                Opcode::And | Opcode::Shl | Opcode::Shr | Opcode::Prmt => all & FOLDABLE | part() | any & COPIED,
                _ => all & FOLDABLE | any & COPIED,
            }
    }

    #[inline(always)]
    fn of_operand(&self, operand: &Operand, source: ValueId) -> Flags {
        match operand.kind {
            OperandKind::Register(_) => self.flags[source.index()],
            OperandKind::Constant => FOLDABLE | KNOWABLE | of_literal(operand),
            OperandKind::Special(special) if special.name().starts_with("%ctaid") => KNOWABLE | FROM_BLOCK,
            OperandKind::Special(_) => KNOWABLE,
            _ => 0,
        }
    }

    /// For an instruction that is not pure. Passing it a `View` would keep every instruction's on the stack.
    fn of_fetched(&self, graph: &Graph, id: InstructionId) -> Flags {
        let (view, form) = (graph.view(id), graph[id].form);
        let is_narrow = form.types.first().is_some_and(|ty| ty.bits() < view.written[0].width.into());
        let narrow = if is_narrow { NARROW } else { 0 };
        match self.memory.private(graph, id) {
            Some(Private::Local) => FOLDABLE | PRODUCT | FROM_LOCAL | MINUS_ZERO | self.stored & NAN,
            Some(Private::Call) => PASSED,
            None if form.effect == Effect::Unknown => PRODUCT,
            None if reads_bank(form) => UNKNOWN | VARIABLE | IN_BANK | narrow,
            None if form.opcode == Opcode::Shfl => match view.sources[0] {
                ValueId::NONE => FOLDABLE | KNOWABLE,
                source => self.flags[source.index()] & !(SCALED | RANGE),
            },
            None => DATA | narrow,
        }
    }

    /// `all` and `any` are the flags that all sources have, and that some source has.
    fn of_float(&self, graph: &Graph, id: InstructionId, all: Flags, any: Flags) -> Flags {
        let form = graph[id].form;
        let product = match form.opcode {
            Opcode::Mul | Opcode::Div if self.may_scale(graph, id, PRODUCT) => PRODUCT | SCALED,
            _ if yielded_formats(form) != 0 => PRODUCT,
            _ => 0,
        };
        // Float arithmetic folds only if all of its operands are literals, or a range decides it.
        let may_fold = all & KNOWABLE != 0
            || form.opcode == Opcode::Slct
            || (any & (BOUNDED | NAN) != 0 || matches!(form.opcode, Opcode::Setp | Opcode::Set))
                && self.may_fold_on_facts(graph, id);
        let foldable = if all & FOLDABLE != 0 { FOLDABLE | any & NAN } else { 0 };
        let data = if may_fold { 0 } else { any & (DATA | PART) };
        let minus_zero = if data & UNKNOWN == 0 { MINUS_ZERO } else { 0 };
        product | self.range_of(graph, id, any) | foldable | data | minus_zero
    }

    pub fn is_variable(&self, value: ValueId) -> bool {
        self.has(value, VARIABLE)
    }

    pub fn may_be_minus_zero(&self, value: ValueId) -> bool {
        // Float arithmetic on a local array is left out, since every `sinf` has some.
        self.has(value, MINUS_ZERO | TESTED) && !(self.is_from_float(value) && self.has(value, FROM_LOCAL))
    }

    pub fn may_be_in_bank(&self, value: ValueId) -> bool {
        self.has(value, IN_BANK)
    }

    fn has(&self, value: ValueId, flag: Flags) -> bool {
        value != ValueId::NONE && self.flags[value.index()] & flag != 0
    }

    pub fn is_opaque(&self, value: ValueId) -> bool {
        self.has(value, OPAQUE)
    }

    pub fn is_unknown(&self, value: ValueId) -> bool {
        self.has(value, UNKNOWN)
    }

    pub fn is_foldable(&self, value: ValueId) -> bool {
        self.has(value, FOLDABLE)
    }

    pub fn is_knowable(&self, value: ValueId) -> bool {
        self.has(value, KNOWABLE)
    }

    pub fn is_tested(&self, value: ValueId) -> bool {
        self.has(value, TESTED)
    }

    pub fn is_from_float(&self, value: ValueId) -> bool {
        self.has(value, FROM_FLOAT)
    }

    /// Whether it may take float arithmetic on constants, which the facts of values do not follow.
    pub fn may_be_float_constant(&self, value: ValueId) -> bool {
        self.is_from_float(value) && !self.has(value, VARIABLE | PART)
    }

    /// Whether ptxas may find a constant, on some path or from what it may know.
    pub fn may_be_constant(&self, value: ValueId) -> bool {
        self.has(value, FOLDABLE | KNOWABLE)
    }

    /// Whether ptxas may find a constant on every path, other than the index of a thread or the like.
    pub fn may_be_literal(&self, value: ValueId) -> bool {
        value == ValueId::NONE || self.is_knowable(value) && self.has(value, FOLDABLE | FROM_FLOAT)
    }

    pub fn may_be_product(&self, value: ValueId) -> bool {
        self.has(value, PRODUCT)
    }

    /// Whether an instruction may multiply a product by 1, which ptxas drops, or by 2, 4, 8 or their inverses, which it
    /// merges into the product.
    #[inline]
    pub fn may_scale_product(&self, graph: &Graph, id: InstructionId) -> bool {
        graph.destinations(id).first().is_some_and(|&result| self.has(result, SCALED))
    }

    /// Whether one of two sources has the flag, and the other may be a scale.
    fn may_scale(&self, graph: &Graph, id: InstructionId, flag: Flags) -> bool {
        let sources = graph.sources(id);
        let scales = |index: usize| self.has(sources[1 - index], flag) && self.may_be_scale(graph, id, index);
        sources.len() == 2 && (0..2).any(scales)
    }

    /// Whether a factor may be 1, 2, 4, 8 or an inverse of those, with either sign.
    fn may_be_scale(&self, graph: &Graph, id: InstructionId, index: usize) -> bool {
        let (ty, factor) = (graph[id].form.types[0], graph.sources(id)[index]);
        match literal(graph, id, index) {
            Some(bits) if ty.bits() == 32 && ty.lanes() == 1 => {
                (0.125..=8.0).contains(&f32::from_bits(bits as u32).abs()) && bits & 0x7f_ffff == 0
            }
            Some(bits) if ty == Type::F64 => is_unit(bits, ty),
            Some(_) => true,
            None => self.may_be_any_literal(factor),
        }
    }

    /// Bits that integer code alone has made may be any constant.
    fn may_be_any_literal(&self, value: ValueId) -> bool {
        self.may_be_constant(value) || !self.has(value, UNKNOWN | FROM_FLOAT | PRODUCT)
    }
}

/// Marks the tested values. What the walk then does not reach is an argument, undefined, or carried round a loop.
fn initial_flags(graph: &Graph, tests: &[EqualityTest]) -> Vec<Flags> {
    let initial = |value: &Value| match value.definition {
        Definition::Entry if graph.function.outline.is_kernel => PRODUCT | VARIABLE,
        Definition::Entry => PASSED,
        _ => PRODUCT,
    };
    let mut flags = with_room(graph.chains.value_count(), graph.chains.values.iter().map(initial));
    let mut tested = with_room(tests.len(), tests.iter().map(|test| test.tested));
    while let Some(value) = tested.pop() {
        if value != ValueId::NONE && flags[value.index()] & TESTED == 0 {
            flags[value.index()] |= TESTED | KNOWABLE;
            tested.extend(graph.inputs(value, |form| form.effect == Effect::Pure && is_transparent(form)));
        }
    }
    flags
}

/// Whether a mask, a shift or a pack is certain to keep some of the bits in which a source varies.
#[inline(always)]
fn keeps_variable_bits(View { instruction, written, read, .. }: View, is_narrow: bool) -> bool {
    let width = u32::from(written[0].width);
    let varying = if is_narrow { 8 } else { width };
    match (instruction.form.opcode, read.last().and_then(Operand::literal)) {
        (Opcode::And, Some(kept)) => kept & mask(varying.min(64)) != 0,
        (Opcode::Shl, Some(count)) => count < width.into(),
        (Opcode::Shr, Some(count)) => count < varying.into(),
        (Opcode::Mov, _) => written.len() == 1 || !is_narrow,
        _ => !is_narrow,
    }
}

/// The bits of a source that is a literal, or a copy of one.
pub fn literal(graph: &Graph, id: InstructionId, index: usize) -> Option<u64> {
    graph.function.sources(id)[index].literal().or_else(|| copied_literal(graph, graph.sources(id)[index]))
}

/// Whether a condition holds, if it is a literal or a copy of one.
pub fn literal_truth(graph: &Graph, condition: &Operand, value: ValueId) -> Option<bool> {
    Some((condition.literal().or_else(|| copied_literal(graph, value))? != 0) != condition.is_negated)
}

pub fn copied_literal(graph: &Graph, value: ValueId) -> Option<u64> {
    let copy = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Mov)?;
    let ([operand], [_]) = (graph.function.sources(copy), graph.destinations(copy)) else { return None };
    operand.literal()
}
