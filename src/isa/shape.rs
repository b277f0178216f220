//! What is left of a mnemonic when spellings that compute the same are merged. Patterns match by shape, so one
//! rule covers `add.s32` and `add.u32`, `setp.gt` and a swapped `setp.lt`, `mul.f32` and `mul.rn.f32`.

use super::{Class, Modifier, Modifiers, Opcode, Type};

/// The modifiers, the opcode and four types, as one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape(pub(crate) u128);

const _: () = assert!(Modifier::ALL.len() <= 96 && Opcode::ALL.len() <= 256 && Type::ALL.len() < 64);

/// A set of shapes that may seem to hold more than were put in: two bits for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shapes(pub u64);

#[derive(Clone, Copy)]
struct Words {
    opcode: Opcode,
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
    pub const WIDEN_BF16: Self = Words {
        opcode: Opcode::Cvt,
        modifiers: Modifiers::of(&[]),
        types: [Some(Type::F32), Some(Type::Bf16), None, None],
    }
    .shape();

    /// Also tells whether the mnemonic has its first two sources the other way round.
    pub fn new(opcode: Opcode, modifiers: Modifiers, types: &[Type]) -> (Self, bool) {
        let mut words = Words { opcode, modifiers, types: std::array::from_fn(|index| types.get(index).copied()) };
        let mut is_swapped = false;
        if matches!(opcode, Opcode::Setp | Opcode::Set) {
            words.rename(UNSIGNED_NAMES);
            is_swapped = words.rename(MIRRORED);
        }
        words.merge_spellings();
        (words.shape(), is_swapped)
    }
}

impl Shapes {
    pub const BITS: u32 = 54;
}

impl From<Shape> for Shapes {
    /// The build script hashes too, so this must not depend on the machine.
    fn from(shape: Shape) -> Self {
        let hash = (shape.0 ^ shape.0 >> 59).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) >> 96;
        let (hash, bits) = (hash as u32, Self::BITS);
        Self(1 << (hash % bits) | 1 << (hash / bits % bits))
    }
}

impl FromIterator<Shape> for Shapes {
    fn from_iter<I: IntoIterator<Item = Shape>>(shapes: I) -> Self {
        Self(shapes.into_iter().fold(0, |all, shape| all | Self::from(shape).0))
    }
}

impl Words {
    const fn shape(self) -> Shape {
        let (mut number, mut index) = (self.modifiers.0 << 8 | self.opcode as u128, 0);
        while index < self.types.len() {
            number = number << 6 | if let Some(ty) = self.types[index] { ty as u128 + 1 } else { 0 };
            index += 1;
        }
        Shape(number)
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
