//! Where each value comes from: whether ptxas could ever take it for a literal, or for an unrounded product.

use super::duplicates::ValueNumbers;
use super::forms::{is_transparent, product_format};
use super::memory::{Memory, Private};
use crate::ir::{Definition, Graph, InstructionId, OperandKind, ValueId, View, filled};
use crate::isa::{Effect, Modifier, Opcode};

/// Data that no rewrite can make a literal.
const OPAQUE: u8 = 1;
/// Opaque data or a kernel's argument, of which ptxas knows no bit.
const UNKNOWN: u8 = 2;
/// On some path the value comes from literals alone, so unrolling or inlining may fold it.
const FOLDABLE: u8 = 4;
const PRODUCT: u8 = 8;
/// On every path it comes from literals and special registers alone, so launch bounds may make it a constant.
const INDEXED: u8 = 16;
/// Float arithmetic had a part in it.
const FROM_FLOAT: u8 = 32;

pub struct Foldability {
    flags: Vec<u8>,
    pub numbers: ValueNumbers,
    pub memory: Memory,
}

impl Foldability {
    pub fn new(graph: &Graph) -> Self {
        // What the pass does not reach is an argument, undefined, or carried round a loop.
        let flags = filled(PRODUCT, graph.chains.value_count());
        let mut this = Self { flags, numbers: ValueNumbers::new(graph), memory: Memory::of(graph) };
        for &block in graph.cfg.order() {
            for &phi in graph.chains.phis(block) {
                let inputs = graph.phi_inputs(phi).iter().filter(|&&input| input != ValueId::NONE);
                this.flags[phi.index()] = inputs.map(|input| this.flags[input.index()]).reduce(either).unwrap_or(0);
            }
            for id in graph.cfg.instructions(block) {
                graph[id].unrolled(
                    #[inline(always)]
                    |instruction| this.define(graph, id, graph.view_of(instruction)),
                );
            }
        }
        this
    }

    #[inline(always)]
    fn define(&mut self, graph: &Graph, id: InstructionId, view: View) {
        if view.results.is_empty() {
            return;
        }
        self.numbers.define(view);
        let computed = self.of_results(graph, id, view);
        for &result in view.results {
            let flags = match view.instruction.is_guarded {
                _ if result == ValueId::NONE => continue,
                true => either(computed, self.flags[graph.chains[result].overwritten.index()]),
                false => computed,
            };
            self.flags[result.index()] = flags;
        }
    }

    #[inline(always)]
    fn of_results(&self, graph: &Graph, id: InstructionId, view: View) -> u8 {
        let form = view.instruction.form;
        if form.effect != Effect::Pure {
            return match self.memory.private(graph, id) {
                Some(Private::Local) => FOLDABLE | PRODUCT,
                Some(Private::Call) => PRODUCT,
                None if form.effect == Effect::Unknown => PRODUCT,
                None if form.has(Modifier::Param) => UNKNOWN,
                None => OPAQUE | UNKNOWN,
            };
        }
        let (mut all, mut any) = (u8::MAX, 0);
        for (index, (operand, &source)) in view.read.iter().zip(view.sources).enumerate() {
            if index == 2 && form.opcode == Opcode::Selp {
                break;
            }
            let flags = match operand.kind {
                OperandKind::Register(_) => self.flags[source.index()],
                OperandKind::Constant => FOLDABLE | INDEXED,
                OperandKind::Special(_) => INDEXED,
                _ => 0,
            };
            (all, any) = (all & flags, any | flags);
        }
        let is_product = form.has_float && (product_format(form) != 0 || self.may_scale_product(graph, id));
        let product = if is_product || any & PRODUCT != 0 && is_transparent(form) { PRODUCT } else { 0 };
        product
            | all & INDEXED
            | if form.has_float { FROM_FLOAT } else { any & FROM_FLOAT }
            | match form.opcode {
                Opcode::Mov => all & !PRODUCT,
                Opcode::Selp => all & (OPAQUE | UNKNOWN) | any & FOLDABLE,
                // Float arithmetic folds only if all of its operands are literals.
                _ if form.has_float && form.opcode != Opcode::Slct => any & (OPAQUE | UNKNOWN) | all & FOLDABLE,
                Opcode::Cvt | Opcode::Cvta => all & (UNKNOWN | FOLDABLE),
                _ => all & FOLDABLE,
            }
    }

    fn has(&self, value: ValueId, flag: u8) -> bool {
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

    /// Whether it takes float arithmetic on constants, which the facts of values do not follow.
    pub fn is_float_constant(&self, value: ValueId) -> bool {
        self.has(value, INDEXED) && self.has(value, FROM_FLOAT)
    }

    /// Whether it may be computed from a product, in the function or outside it.
    pub fn is_from_float(&self, value: ValueId) -> bool {
        self.has(value, FROM_FLOAT | PRODUCT)
    }

    /// Whether ptxas may find a constant, on some path or from the launch bounds.
    pub fn may_be_constant(&self, value: ValueId) -> bool {
        self.has(value, FOLDABLE | INDEXED)
    }

    pub fn may_be_product(&self, value: ValueId) -> bool {
        self.has(value, PRODUCT)
    }

    /// Whether an instruction may multiply a product by 1, which ptxas drops, or by 2, 4, 8 or their inverses, which it
    /// merges into the product.
    pub fn may_scale_product(&self, graph: &Graph, id: InstructionId) -> bool {
        let (form, sources) = (graph[id].form, graph.sources(id));
        let may_be_scale = |index: usize| match literal(graph, id, index) {
            Some(bits) if form.types[0].bits() == 32 && form.types[0].lanes() == 1 => {
                (0.125..=8.0).contains(&f32::from_bits(bits as u32).abs()) && bits & 0x7f_ffff == 0
            }
            Some(bits) if form.types[0].lanes() == 1 && form.types[0].bits() == 64 => f64::from_bits(bits).abs() == 1.0,
            Some(_) => true,
            // Bits that integer code alone has made may be any constant.
            None => self.may_be_constant(sources[index]) || !self.has(sources[index], UNKNOWN | FROM_FLOAT | PRODUCT),
        };
        matches!(form.opcode, Opcode::Mul | Opcode::Div)
            && form.has_float
            && sources.len() == 2
            && (0..2).any(|index| self.may_be_product(sources[1 - index]) && may_be_scale(index))
    }
}

/// The flags of a value that is one of two.
fn either(one: u8, other: u8) -> u8 {
    one & other & (OPAQUE | UNKNOWN | INDEXED) | (one | other) & (FOLDABLE | PRODUCT | FROM_FLOAT)
}

/// The bits of a source that is a literal, or a copy of one.
pub fn literal(graph: &Graph, id: InstructionId, index: usize) -> Option<u64> {
    let operand = match graph.chains[graph.origin(graph.sources(id)[index])].definition {
        Definition::Instruction(copy) if graph[copy].form.opcode == Opcode::Mov && !graph[copy].is_guarded => {
            let ([operand], [_]) = (graph.function.sources(copy), graph.destinations(copy)) else { return None };
            operand
        }
        _ => &graph.function.sources(id)[index],
    };
    operand.literal()
}
