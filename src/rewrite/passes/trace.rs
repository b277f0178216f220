//! Follows the bits of a value back through shifts, masks, packs and permutes, and counts what that code costs.

use smallvec::SmallVec;

use crate::analysis::{Known, Origin, Origins, Traced};
use crate::ir::{InstructionId, OperandKind, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode};
use crate::rewrite::sweep::{Input, Sweep};
use crate::semantics::{Bits, evaluate_integer, mask};

/// How many instructions one trace may look into.
const BUDGET: u32 = 28;

/// A word whose bits are not traced further.
#[derive(Clone, Copy)]
pub struct Source {
    pub input: Input,
    pub known: Known,
    /// Whether extending it to 32 bits is free.
    pub is_clean: bool,
}

pub struct Tracer<'t, 's, 'f, 'a, 'c> {
    sweep: &'t Sweep<'s, 'f, 'a, 'c>,
    root: InstructionId,
    /// Whether to look into instructions that have other uses too, and so will stay.
    is_deep: bool,
    pub sources: SmallVec<[Source; 4]>,
    /// The machine instructions that go if the root reads the sources directly.
    pub saved: u32,
    /// The machine instructions that were looked into though they stay.
    pub shared: u32,
    budget: u32,
}

/// Whether a form only moves bits, given the right operands.
pub fn moves_bits(form: &Form) -> bool {
    let is_word = form.types.iter().all(|ty| ty.bits() <= 32 && ty.bits() > 1 && ty.lanes() == 1 && !ty.is_float());
    let moves = match form.opcode {
        Opcode::Mul => form.has(Modifier::Lo),
        Opcode::Shf => true,
        Opcode::And
        | Opcode::Or
        | Opcode::Xor
        | Opcode::Add
        | Opcode::Shl
        | Opcode::Shr
        | Opcode::Prmt
        | Opcode::Bfe
        | Opcode::Bfi
        | Opcode::Cvt
        | Opcode::Mov => form.modifiers.is_empty(),
        opcode => matches!(opcode, Opcode::Szext | Opcode::Lop3),
    };
    moves && is_word && form.effect == Effect::Pure
}

impl<'t, 's, 'f, 'a, 'c> Tracer<'t, 's, 'f, 'a, 'c> {
    pub fn new(sweep: &'t Sweep<'s, 'f, 'a, 'c>, root: InstructionId, is_deep: bool) -> Self {
        Self { sweep, root, is_deep, sources: SmallVec::new(), saved: 0, shared: 0, budget: BUDGET }
    }

    /// The origins of one of an instruction's results. `None` if any of the `seen` bits mixes others.
    pub fn instruction(&mut self, id: InstructionId, result: usize, seen: u64, dies: bool) -> Option<Traced> {
        let graph = &self.sweep.graph;
        let sources = (0..graph.sources(id).len()).map(|index| self.input(self.sweep.input(id, index), dies));
        let sources: SmallVec<[Traced; 4]> = sources.collect::<Option<_>>()?;
        let widths: SmallVec<[u32; 4]> =
            graph.function.destinations(id).iter().map(|operand| operand.width.into()).collect();
        let traced = *evaluate_integer(&mut Origins, graph[id].form, &sources, &widths)?.get(result)?;
        let cost = cost(self.sweep, id, result);
        *if dies { &mut self.saved } else { &mut self.shared } += cost;
        (u64::from(traced.mask_of(Origin::MIXED)) & seen == 0).then_some(traced)
    }

    pub fn input(&mut self, input: Input, reader_dies: bool) -> Option<Traced> {
        let (graph, known) = (&self.sweep.graph, self.sweep.known(&input));
        if !matches!(input.operand.kind, OperandKind::Register(_) | OperandKind::Constant)
            || !matches!(known.width, 16 | 32)
        {
            return None;
        }
        if let Some(bits) = known.constant() {
            return Some(Origins.constant(bits, known.width));
        }
        let dies = reader_dies && graph.chains[input.value].use_count == 1;
        if let Some(id) =
            self.sweep.producer(input.value, self.root).filter(|&id| self.budget > 0 && may_trace(self.sweep, id))
        {
            let result = graph.destinations(id).iter().position(|&value| value == input.value)?;
            let before = (self.sources.len(), self.saved, self.shared);
            self.budget -= 1;
            if (dies || self.is_deep || cost(self.sweep, id, result) == 0)
                && let Some(traced) = self.instruction(id, result, u64::MAX, dies)
            {
                return Some(traced);
            }
            self.sources.truncate(before.0);
            (_, self.saved, self.shared) = before;
        }
        let index =
            self.sources.iter().position(|source| source.input.value == input.value).unwrap_or(self.sources.len());
        if index == self.sources.len() {
            self.sources.push(Source {
                input,
                known,
                is_clean: known.width == 32 || is_clean(self.sweep, input.value, 16),
            });
        }
        let origin = |bit| {
            if (known.zeros | known.ones) >> bit & 1 != 0 {
                Origin::constant(known.ones, bit)
            } else {
                Origin::of(index, bit)
            }
        };
        (index < Origin::MAX_SOURCES).then(|| Traced::new(known.width, origin))
    }
}

/// A quick test that rules out most instructions whose result would mix bits.
#[inline]
pub fn may_trace(sweep: &Sweep, id: InstructionId) -> bool {
    let form = sweep.graph[id].form;
    if !moves_bits(form) {
        return false;
    }
    let known = |index| sweep.known(&sweep.input(id, index));
    match form.opcode {
        Opcode::Or | Opcode::Xor | Opcode::Add => {
            let (a, b) = (known(0), known(1));
            // Adding a constant is free in an address, and setting its bits is not.
            a.zeros | b.zeros == mask(a.width) && (form.opcode == Opcode::Or || a.constant().or(b.constant()).is_none())
        }
        Opcode::And => known(1).constant().or(known(0).constant()).is_some(),
        Opcode::Shl | Opcode::Shr => known(1).constant().is_some(),
        Opcode::Mul => known(1).constant().is_some() && known(0).zeros.count_ones() >= 16,
        _ => true,
    }
}

/// About how many machine instructions ptxas spends on one result.
fn cost(sweep: &Sweep, id: InstructionId, result: usize) -> u32 {
    let graph = &sweep.graph;
    let (form, sources) = (graph[id].form, graph.sources(id));
    let feeds = |value: ValueId, opcodes: &[Opcode]| {
        graph.chains[value].use_count == 1
            && graph.producer(value).is_some_and(|id| opcodes.contains(&graph[id].form.opcode))
    };
    match form.opcode {
        Opcode::Mov => (sources.len() - 1 + result).min(1) as u32,
        Opcode::Cvt if form.types[0].bits() <= form.types[1].bits() && form.types[0].bits() > 8 => 0,
        Opcode::Cvt => {
            let (from, value) = (form.types[1], graph.destinations(id)[0]);
            let is_seen = sweep.demand.is_current(value)
                && sweep.demand.bits(value) & mask(graph.width(value)) > mask(from.bits());
            u32::from(is_seen && (from.is_signed() || !is_clean(sweep, sources[0], from.bits())))
        }
        Opcode::Bfe => u32::from(!sweep.demand.feeds_conversion(graph.destinations(id)[0])),
        // A mask or a shift merges with these.
        Opcode::Or | Opcode::Xor | Opcode::Add => {
            u32::from(!sources.iter().any(|&value| feeds(value, &[Opcode::And, Opcode::Shl, Opcode::Shr])))
        }
        Opcode::Shr if form.types[0].bits() == 16 => {
            1 + u32::from(form.types[0].is_signed() || !is_clean(sweep, sources[0], 16))
        }

        _ => 1,
    }
}

/// Whether ptxas knows that the register of a narrow value is zero above `width` bits.
fn is_clean(sweep: &Sweep, value: ValueId, width: u32) -> bool {
    let crate::ir::Definition::Instruction(id) = sweep.graph.chains[sweep.graph.origin(value)].definition else {
        return false;
    };
    let form = sweep.graph[id].form;
    match form.opcode {
        Opcode::Ld => form.types.first().is_some_and(|ty| ty.bits() <= width && !ty.is_signed()),
        Opcode::And | Opcode::Shr => width == 16 && !form.types[0].is_signed(),
        _ => false,
    }
}
