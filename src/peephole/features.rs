//! A word of flags that describes the code around an instruction. It is part of the key of the rule index.

use std::hash::{Hash, Hasher};
use std::ops::{BitAnd, BitOr};

use crate::analysis::{Contraction, Facts};
use crate::ir::{Graph, Operand, OperandKind, Value, ValueId, View, with_room};
use crate::isa::{Effect, Form, Modifier, Opcode, Shape, Shapes};
use crate::semantics::mask;

/// The low bits are a Bloom filter of the shapes of the producers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u64);

impl Hash for Features {
    /// The hasher multiplies, which would lose the flags in the top bits.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0 ^ self.0 >> 40);
    }
}

impl Features {
    pub const NONE: Self = Self(0);
    /// A rule made the instruction, or one that it reads from.
    pub const NEW: Self = Self::flag(0);
    pub const CONSTANT_SOURCE: Self = Self::flag(1);
    /// The instruction gives a constant, and is no `mov` of one.
    pub const CONSTANT_RESULT: Self = Self::flag(2);
    /// A source comes, perhaps through copies, from an instruction that only moves bits.
    pub const MOVED_BITS: Self = Self::flag(3);
    /// The instruction itself only moves bits, and is no copy.
    pub const MOVES_BITS: Self = Self::flag(4);
    /// A source or a result matters to a contraction, so the instruction must stay as it is.
    pub(super) const LOCKED: Self = Self::flag(5);
    /// The register of a source or of a result may be in use at any time.
    const VOLATILE: Self = Self::flag(6);
    /// A value has these two whichever instruction defines it.
    const CLOSED: Self = Self(Self::LOCKED.0 | Self::VOLATILE.0);
    /// Of one value: a rule may look into its instruction, if that has run.
    pub(super) const OPEN: Self = Self::flag(7);
    /// Of one value: its instruction is open, and a copy or one that only moves bits.
    pub(super) const TRACEABLE: Self = Self::flag(8);

    const fn flag(index: u32) -> Self {
        Self(1 << (Shapes::BITS + index))
    }

    /// Sources come from instructions of these shapes.
    pub fn fed_by(shapes: Shapes) -> Self {
        Self(shapes.0)
    }

    #[inline]
    pub fn only_if(self, holds: bool) -> Self {
        Self(if holds { self.0 } else { 0 })
    }

    #[inline]
    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub fn include(self, needed: Self) -> bool {
        needed.0 & !self.0 == 0
    }
}

impl BitOr for Features {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Features {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The features of a root, and those one step further from it. For a value, they are what it gives its users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LocalFeatures {
    pub near: Features,
    pub far: Features,
}

/// What a form gives its results.
#[derive(Clone, Copy)]
pub struct FormFeatures {
    shape: Features,
    moves_bits: bool,
}

impl FormFeatures {
    pub fn new(form: &Form) -> Self {
        Self { shape: Features::fed_by(form.shape.into()), moves_bits: moves_bits(form) }
    }
}

/// By value.
#[derive(Default)]
pub struct FeatureTable(Vec<LocalFeatures>);

impl FeatureTable {
    pub fn new(graph: &Graph, contraction: &Contraction) -> Self {
        let volatile = |value: &Value| Features::VOLATILE.only_if(graph.is_volatile_register(value.register));
        let first =
            graph.chains.values.iter().map(|value| LocalFeatures { near: volatile(value), far: Features::NONE });
        let mut table = with_room(graph.chains.value_count(), first);
        for value in contraction.locked() {
            table[value.index()].near = table[value.index()].near | Features::LOCKED;
        }
        table[ValueId::NONE.index()].near = Features::CONSTANT_SOURCE;
        Self(table)
    }

    /// Makes room for the values that rewriting has added.
    pub fn grow(&mut self, graph: &Graph) {
        self.0.resize(graph.chains.value_count(), LocalFeatures::default());
    }

    #[inline]
    pub fn of(&self, value: ValueId) -> LocalFeatures {
        self.0[value.index()]
    }

    #[inline]
    pub fn has(&self, value: ValueId, features: Features) -> bool {
        self.of(value).near.include(features)
    }

    pub fn is_closed(&self, value: ValueId) -> bool {
        self.of(value).near & Features::CLOSED != Features::NONE
    }

    /// Notes the features of an instruction's results, whose facts must be known. Returns those of the instruction.
    #[inline(always)]
    pub fn define(&mut self, graph: &Graph, facts: &Facts, view: View, form: FormFeatures) -> LocalFeatures {
        let instruction = view.instruction;
        let is_new = Features::NEW.only_if(instruction.is_new());
        let (mut near, mut far) = (is_new, Features::NONE);
        for &source in view.sources {
            near = near | self.of(source).near | Features::CONSTANT_SOURCE.only_if(facts.is_constant(source));
            far = far | self.of(source).far;
        }
        let mut given = LocalFeatures { near: form.shape, far: near };
        for &result in view.results {
            near = near | self.of(result).near & Features::CLOSED;
            near = near | Features::CONSTANT_RESULT.only_if(facts.is_constant(result));
        }

        let is_open = !instruction.is_irregular && near & Features::CLOSED == Features::NONE;
        let is_move = instruction.form.opcode == Opcode::Mov && view.results.len() == 1 && !view.read.is_empty();
        let copied = if is_move { graph.copied(view.results[0]) } else { ValueId::NONE };
        if copied != ValueId::NONE {
            given = self.of(copied);
            given.near = given.near.without(Features::NEW | Features::CLOSED | Features::OPEN | Features::TRACEABLE);
            given.near = given.near | Features::TRACEABLE.only_if(is_open);
        } else if form.moves_bits && !instruction.is_irregular && keeps_bits_apart(facts, view) {
            near = near | Features::MOVES_BITS;
            given.near = given.near | (Features::MOVED_BITS | Features::TRACEABLE).only_if(is_open);
        }
        if is_move && !matches!(view.read[0].kind, OperandKind::Special(_)) {
            near = near.without(Features::CONSTANT_RESULT);
        }
        if is_move && widens_bf16(view) {
            given.near = given.near | Features::fed_by(Shape::WIDEN_BF16.into());
        }
        given.near = given.near | is_new | Features::OPEN.only_if(is_open);
        for &result in view.results {
            if result != ValueId::NONE {
                let own = &mut self.0[result.index()];
                *own = LocalFeatures { near: given.near | own.near & Features::CLOSED, ..given };
            }
        }
        LocalFeatures { near, far }
    }
}

/// Whether an instruction is `mov.b32 d, {0, h}`, which widens a bf16.
#[inline(always)]
pub fn widens_bf16(View { instruction, written, read, .. }: View) -> bool {
    matches!(read, [Operand { kind: OperandKind::Constant, bits: 0, width: 16, .. }, _])
        && instruction.form.opcode == Opcode::Mov
        && written.len() == 1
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

/// A quick test that rules out most instructions that [move bits](moves_bits) but would mix them.
#[inline(always)]
fn keeps_bits_apart(facts: &Facts, View { instruction, read, sources, .. }: View) -> bool {
    let form = instruction.form;
    let ([first, second, ..], &[a, b, ..]) = (read, sources) else { return true };
    let is_constant = |operand: &Operand, value| operand.kind == OperandKind::Constant || facts.is_constant(value);
    let zeros = |operand: &Operand, value| match operand.kind {
        OperandKind::Constant => !operand.bits & mask(operand.width.into()),
        _ => facts.of_value(value).zeros,
    };
    match form.opcode {
        Opcode::Or | Opcode::Xor | Opcode::Add => {
            // Adding a constant is free in an address, and setting its bits is not.
            zeros(first, a) | zeros(second, b) == mask(first.width.into())
                && (form.opcode == Opcode::Or || !is_constant(first, a) && !is_constant(second, b))
        }
        Opcode::And => is_constant(second, b) || is_constant(first, a),
        Opcode::Shl | Opcode::Shr => is_constant(second, b),
        Opcode::Mul => is_constant(second, b) && zeros(first, a).count_ones() >= 16,
        Opcode::Prmt | Opcode::Shf => read.get(2).is_some_and(|control| is_constant(control, sources[2])),
        _ => true,
    }
}
