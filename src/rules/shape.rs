//! What is left of a mnemonic when spellings that compute the same are merged. Patterns match by shape, so one
//! rule covers `add.s32` and `add.u32`, `setp.gt` and a swapped `setp.lt`, `mul.f32` and `mul.rn.f32`.

use crate::isa::{Class, Form, Modifier, Modifiers, Opcode, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub opcode: Opcode,
    modifiers: Modifiers,
    types: [Option<Type>; 4],
}

/// Comparisons, and what they are called with the operands swapped.
const MIRRORED: [(Modifier, Modifier); 4] = [
    (Modifier::Gt, Modifier::Lt),
    (Modifier::Ge, Modifier::Le),
    (Modifier::Gtu, Modifier::Ltu),
    (Modifier::Geu, Modifier::Leu),
];
const UNSIGNED_NAMES: [(Modifier, Modifier); 4] = [
    (Modifier::Lo, Modifier::Lt),
    (Modifier::Ls, Modifier::Le),
    (Modifier::Hi, Modifier::Gt),
    (Modifier::Hs, Modifier::Ge),
];

impl Shape {
    /// `cvt.f32.bf16`
    pub const WIDEN_BF16: Self = Self {
        opcode: Opcode::Cvt,
        modifiers: Modifiers::of(&[]),
        types: [Some(Type::F32), Some(Type::Bf16), None, None],
    };

    /// A form's shape, and whether the form has its first two sources the other way round.
    pub fn of(form: &Form) -> (Self, bool) {
        Self::new(form.opcode, form.modifiers, form.types.iter().copied())
    }

    /// The shape of a mnemonic's text, which is much quicker than asking the grammar.
    pub fn parse(mnemonic: &str) -> Self {
        let mut words = mnemonic.split(['.']);
        let opcode = words.next().and_then(Opcode::parse).unwrap_or(Opcode::Other);
        let (mut modifiers, mut types) = (Modifiers::default(), smallvec::SmallVec::<[Type; 8]>::new());
        for word in words {
            match Type::parse(word) {
                Some(ty) => types.push(ty),
                None => modifiers = modifiers.with(Modifier::parse(word).unwrap_or(Modifier::Other)),
            }
        }
        Self::new(opcode, modifiers, types.into_iter()).0
    }

    fn new(opcode: Opcode, modifiers: Modifiers, mut types: impl Iterator<Item = Type>) -> (Self, bool) {
        let mut shape = Self { opcode, modifiers, types: std::array::from_fn(|_| types.next()) };
        let mut is_swapped = false;
        if matches!(opcode, Opcode::Setp | Opcode::Set) {
            shape.rename(UNSIGNED_NAMES);
            is_swapped = shape.rename(MIRRORED);
        }
        shape.merge_spellings();
        (shape, is_swapped)
    }

    fn rename(&mut self, names: [(Modifier, Modifier); 4]) -> bool {
        let found = names.into_iter().find(|&(old, _)| self.modifiers.has(old));
        found.map(|(old, new)| self.modifiers = self.modifiers.without(old).with(new)).is_some()
    }

    fn merge_spellings(&mut self) {
        use Modifier::*;
        let Some(ty) = self.types[0] else { return };
        let has_any = |modifiers: &[Modifier]| self.modifiers.intersects(Modifiers::of(modifiers));
        let is_integer = !ty.is_float() && ty.lanes() == 1;
        let ignores_sign = match self.opcode {
            Opcode::Mov | Opcode::Selp => true,
            Opcode::Add | Opcode::Sub | Opcode::Mul if ty.is_float() => {
                if !has_any(&[Rz, Rm, Rp]) {
                    self.modifiers = self.modifiers.with(Rn);
                }
                false
            }
            Opcode::Add | Opcode::Sub => is_integer && !has_any(&[Sat]),
            Opcode::Mul | Opcode::Mad => is_integer && has_any(&[Lo]),
            Opcode::Shr => ty.class() == Class::Unsigned,
            Opcode::Setp => is_integer && has_any(&[Eq, Ne]),
            // An 8-bit result always extends into a wider register, by its sign.
            Opcode::Cvt if is_integer && self.modifiers.is_empty() => {
                self.types[1] = self.types[1]
                    .and_then(|from| if from.bits() >= ty.bits() { Type::untyped(from.bits()) } else { Some(from) });
                ty.bits() > 8
            }
            _ => false,
        };
        if ignores_sign {
            self.types[0] = Type::untyped(ty.bits());
        }
    }
}
