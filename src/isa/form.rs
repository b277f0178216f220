//! One instruction form: a mnemonic with a number of operands, and what the grammar says about it.

use std::sync::LazyLock;

use super::{Modifier, Modifiers, Needs, Opcode, Platform, Shape, Type};

/// What an instruction does with the registers of an operand. Those inside `[ ]` are always only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

/// What may stand as an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    RegisterOrConstant,
    Register,
    Constant,
    Address,
    Label,
    /// Not checked.
    Anything,
}

/// One comma-separated operand of a form. A vector, a list and a pair `a|b` each count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub access: Access,
    pub takes: Takes,
    /// The type of the operand, or of each element of a vector. `None` is not checked.
    pub ty: Option<Type>,
    /// Whether a register may be wider than the type, as in `ld`, `st` and `cvt`.
    pub may_be_wider: bool,
}

/// What an instruction does besides computing its written operands from those that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    /// Reads memory or other state, and changes none.
    Load,
    /// Exchanges registers with other lanes of the warp.
    Warp,
    /// Changes memory or other state, or synchronizes.
    Store,
    /// Goes on using its registers after it has issued.
    Async,
    Call,
    Branch,
    /// Leaves the function.
    Exit,
    /// Not in the grammar: may read and write all its registers, and do anything.
    Unknown,
}

/// An instruction form. Forms are interned: every spelling of one form gives the same `&'static Form`.
#[derive(Debug)]
pub struct Form {
    /// Small and dense, for tables. It depends on the order of first use, so never order output by it.
    pub id: u32,
    /// The mnemonic with its words in the grammar's order.
    pub mnemonic: Box<str>,
    /// `Other` also for a pure form with a format that is no [`Type`], so that none is taken for its plain relative.
    pub opcode: Opcode,
    pub modifiers: Modifiers,
    /// The mnemonic's types, in order.
    pub types: Box<[Type]>,
    pub shape: Shape,
    /// Whether its first two sources are the other way round than its shape has them.
    pub is_swapped: bool,
    /// Whether any type is a float.
    pub has_float: bool,
    /// Empty for an unknown instruction.
    pub roles: Box<[Role]>,
    pub effect: Effect,
    pub reads_carry: bool,
    pub writes_carry: bool,
    /// Whether the first two sources can swap places.
    pub is_commutative: bool,
    /// The minimum version and target.
    pub needs: Needs,
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Form {}

impl std::hash::Hash for Form {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Form {
    /// The untyped `mov` for a register of 1, 16, 32 or 64 bits.
    pub(crate) fn mov(width: u8) -> &'static Self {
        static FORMS: LazyLock<[&Form; 4]> = LazyLock::new(|| {
            ["mov.pred", "mov.b16", "mov.b32", "mov.b64"].map(|name| Form::lookup(name.as_bytes(), 2))
        });
        FORMS[usize::from(width / 16).min(3)]
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.has(modifier)
    }

    /// Whether its last bits are up to the GPU: `.approx`, and `div.full`.
    pub fn is_approximate(&self) -> bool {
        self.has_float && self.modifiers.intersects(Modifiers::of(&[Modifier::Approx, Modifier::Full]))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_float_sum(&self) -> bool {
        self.has_float && matches!(self.opcode, Opcode::Add | Opcode::Sub)
    }

    /// Whether a module may contain this form. An unknown one needs nothing.
    pub fn is_available(&self, platform: Platform) -> bool {
        self.needs.are_met_by(platform)
    }

    /// Whether a module may contain this form, and it then computes what the semantics say.
    pub fn is_exact_on(&self, platform: Platform) -> bool {
        self.is_available(platform) && (!self.has_float || platform.target.has_ieee_floats())
    }
}
