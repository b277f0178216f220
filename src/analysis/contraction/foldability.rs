//! Where each value comes from: whether ptxas could ever take it for a literal, or for an unrounded product.

use super::duplicates::ValueNumbers;
use super::forms::{gives_range, is_transparent, keeps_range, product_format};
use super::memory::{Memory, Private};
use crate::ir::{Definition, Graph, InstructionId, OperandKind, Value, ValueId, View, gathered, with_room};
use crate::isa::{Effect, Form, Modifier, Opcode};
use crate::semantics::mask;

/// Data that no rewrite can make a literal.
const OPAQUE: u16 = 1;
/// Opaque data or a kernel's argument, of which ptxas knows no bit.
const UNKNOWN: u16 = 2;
/// On some path the value comes from literals alone, so unrolling or inlining may fold it.
const FOLDABLE: u16 = 4;
const PRODUCT: u16 = 8;
/// On every path it comes from what ptxas may know: literals, tested values, and special registers, which launch
/// bounds may fix.
const KNOWABLE: u16 = 16;
/// Float arithmetic had a part in it.
const FROM_FLOAT: u16 = 32;
/// It is tested for equality with a literal, or some integer made from it is.
const TESTED: u16 = 64;
/// It is unknown, or would be but for the literal that a masked load leaves where it does not run.
const VARIABLE: u16 = 128;
/// The index of the block had a part in it, and no launch bound fixes that.
const FROM_BLOCK: u16 = 256;
/// Its instruction [may scale a product](Foldability::may_scale_product).
const SCALED: u16 = 512;
/// ptxas may know the range of the float, as it is or once rules have run.
const BOUNDED: u16 = 1024;
/// It has some bits of a variable value, as a widened bf16 does. One more mask may leave none.
const PART: u16 = 2048;
/// What a load from global memory gives.
const DATA: u16 = OPAQUE | UNKNOWN | VARIABLE;

pub struct Foldability {
    flags: Vec<u16>,
    pub numbers: ValueNumbers,
    pub memory: Memory,
}

impl Foldability {
    pub fn new(graph: &Graph) -> Self {
        let mut this =
            Self { flags: initial_flags(graph), numbers: ValueNumbers::new(graph), memory: Memory::of(graph) };
        for &block in graph.cfg.order() {
            for &phi in graph.chains.phis(block) {
                let inputs = graph.phi_inputs(phi).iter().filter(|&&input| input != ValueId::NONE);
                this.set(phi, inputs.map(|input| this.flags[input.index()]).reduce(either).unwrap_or(0));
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
                true => {
                    let kept = if self.may_never_run(graph, id) { SCALED } else { SCALED | VARIABLE };
                    computed & kept | either(computed, self.flags[graph.chains[result].overwritten.index()])
                }
                false => computed,
            };
            self.set(result, flags);
        }
    }

    /// Whether ptxas may find that a guard is false.
    fn may_never_run(&self, graph: &Graph, id: InstructionId) -> bool {
        let (Some(guard), Some(operand)) = (graph.guard(id), graph.function.guard(id)) else { return false };
        match copied_literal(graph, guard) {
            Some(truth) => (truth != 0) == operand.is_negated,
            None => self.may_be_constant(guard) && !self.has(guard, FROM_BLOCK),
        }
    }

    #[inline(always)]
    fn set(&mut self, value: ValueId, flags: u16) {
        let own = &mut self.flags[value.index()];
        *own = if *own & TESTED == 0 { flags & !TESTED } else { flags & !OPAQUE | TESTED | KNOWABLE };
    }

    #[inline(always)]
    fn of_results(&self, graph: &Graph, id: InstructionId, view: View) -> u16 {
        let form = view.instruction.form;
        if form.effect != Effect::Pure {
            return match self.memory.private(graph, id) {
                Some(Private::Local) => FOLDABLE | PRODUCT,
                Some(Private::Call) => PRODUCT,
                None if form.effect == Effect::Unknown => PRODUCT,
                None if form.has(Modifier::Param) => UNKNOWN | VARIABLE,
                None => DATA,
            };
        }
        let (mut all, mut any) = (u16::MAX, 0);
        for (index, (operand, &source)) in view.read.iter().zip(view.sources).enumerate() {
            if index == 2 && form.opcode == Opcode::Selp {
                break;
            }
            let flags = match operand.kind {
                OperandKind::Register(_) => self.flags[source.index()],
                OperandKind::Constant => FOLDABLE | KNOWABLE,
                OperandKind::Special(special) if special.name().starts_with("%ctaid") => KNOWABLE | FROM_BLOCK,
                OperandKind::Special(_) => KNOWABLE,
                _ => 0,
            };
            (all, any) = (all & flags, any | flags);
        }
        let product =
            if form.has_float && matches!(form.opcode, Opcode::Mul | Opcode::Div) && self.find_scaling(graph, id) {
                PRODUCT | SCALED
            } else if form.has_float && product_format(form) != 0 || any & PRODUCT != 0 && is_transparent(form) {
                PRODUCT
            } else {
                0
            };
        let bounded = if gives_range(form) {
            BOUNDED
        } else if keeps_range(form) {
            any & BOUNDED
        } else {
            0
        };
        let part = if any & VARIABLE != 0 { PART } else { 0 };
        product
            | bounded
            | all & KNOWABLE
            | any & FROM_BLOCK
            | if form.has_float { FROM_FLOAT } else { any & FROM_FLOAT }
            | match form.opcode {
                Opcode::Mov if view.read.len() + view.results.len() == 2 => all & !(PRODUCT | SCALED),
                Opcode::Mov => all & !(PRODUCT | SCALED | PART) | part,
                Opcode::Selp => all & DATA | any & FOLDABLE,
                // Float arithmetic folds only if all of its operands are literals.
                _ if form.has_float && all & KNOWABLE != 0 => all & FOLDABLE,
                _ if any & BOUNDED != 0 && self.may_fold_on_range(graph, id) => all & FOLDABLE,
                _ if form.has_float && form.opcode != Opcode::Slct => any & (DATA | PART) | all & FOLDABLE,
                Opcode::Cvt | Opcode::Cvta => all & (UNKNOWN | VARIABLE | FOLDABLE),
                Opcode::And | Opcode::Shl | Opcode::Shr | Opcode::Prmt => all & FOLDABLE | part,
                _ => all & FOLDABLE,
            }
    }

    /// Whether the range of an operand may make the result a constant, as in `abs(x) < -1` or `sin(x) * 0`.
    pub fn may_fold_on_range(&self, graph: &Graph, id: InstructionId) -> bool {
        let (form, sources) = (graph[id].form, graph.sources(id));
        let decides = |index: usize| match form.opcode {
            Opcode::Setp | Opcode::Set | Opcode::Min | Opcode::Max => {
                !self.has(sources[index], VARIABLE) || self.is_bounded(sources[index])
            }
            Opcode::Mul | Opcode::Fma => {
                literal(graph, id, index).is_some_and(|bits| bits & mask(form.types[0].bits() - 1) == 0)
            }
            _ => false,
        };
        form.has_float
            && sources.len() >= 2
            && (0..2).any(|index| self.is_bounded(sources[1 - index]) && decides(index))
    }

    pub fn is_bounded(&self, value: ValueId) -> bool {
        self.has(value, BOUNDED)
    }

    fn has(&self, value: ValueId, flag: u16) -> bool {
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

    pub fn may_be_product(&self, value: ValueId) -> bool {
        self.has(value, PRODUCT)
    }

    /// Whether an instruction may multiply a product by 1, which ptxas drops, or by 2, 4, 8 or their inverses, which it
    /// merges into the product.
    #[inline]
    pub fn may_scale_product(&self, graph: &Graph, id: InstructionId) -> bool {
        graph.destinations(id).first().is_some_and(|&result| self.is_scaled(result))
    }

    pub fn is_scaled(&self, value: ValueId) -> bool {
        self.has(value, SCALED)
    }

    fn find_scaling(&self, graph: &Graph, id: InstructionId) -> bool {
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
        sources.len() == 2 && (0..2).any(|index| self.may_be_product(sources[1 - index]) && may_be_scale(index))
    }
}

/// Marks the tested values. What the walk then does not reach is an argument, undefined, or carried round a loop.
fn initial_flags(graph: &Graph) -> Vec<u16> {
    let is_undefined = |value: &Value| value.definition == Definition::Entry && graph.function.outline.is_kernel;
    let initial = |value: &Value| if is_undefined(value) { PRODUCT | VARIABLE } else { PRODUCT };
    let mut flags = with_room(graph.chains.value_count(), graph.chains.values.iter().map(initial));
    let mut tested = gathered(0, equality_tests(graph).map(|(_, value)| value));
    while let Some(value) = tested.pop() {
        if value != ValueId::NONE && flags[value.index()] & TESTED == 0 {
            flags[value.index()] |= TESTED | KNOWABLE;
            let producer = graph.producer(value).filter(|&id| is_transparent(graph[id].form));
            producer.inspect(|&id| tested.extend(graph.sources(id)));
        }
    }
    flags
}

/// The flags of a value that is one of two.
fn either(one: u16, other: u16) -> u16 {
    one & other & (DATA | KNOWABLE) | (one | other) & (FOLDABLE | PRODUCT | FROM_FLOAT | BOUNDED)
}

/// Each test of an integer for equality with a literal, and that integer.
pub fn equality_tests(graph: &Graph) -> impl Iterator<Item = (InstructionId, ValueId)> {
    let is_equality = |form: &Form| !form.has_float && (form.has(Modifier::Eq) || form.has(Modifier::Ne));
    let tests = graph.with_opcodes([Opcode::Setp]).filter(move |&id| is_equality(graph[id].form));
    tests.filter_map(|id| {
        let tested = (0..2).find(|index| literal(graph, id, 1 - index).is_some())?;
        Some((id, graph.sources(id)[tested]))
    })
}

/// The bits of a source that is a literal, or a copy of one.
fn literal(graph: &Graph, id: InstructionId, index: usize) -> Option<u64> {
    graph.function.sources(id)[index].literal().or_else(|| copied_literal(graph, graph.sources(id)[index]))
}

fn copied_literal(graph: &Graph, value: ValueId) -> Option<u64> {
    let copy = graph.producer(graph.origin(value)).filter(|&id| graph[id].form.opcode == Opcode::Mov)?;
    let ([operand], [_]) = (graph.function.sources(copy), graph.destinations(copy)) else { return None };
    operand.literal()
}
