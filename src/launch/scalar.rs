//! The types that launch files know, and lists of their values.

use crate::semantics::{Format, Rounding, Word, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl ScalarType {
    pub(super) const ALL: [Self; 12] = {
        use ScalarType::*;
        [U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64]
    };

    pub fn name(self) -> &'static str {
        ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"][self as usize]
    }

    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn width(self) -> u32 {
        8 * self.size() as u32
    }

    /// `None` for an integer type.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::Bf16 => Some(Format::Bf16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The value of `bits`, with as few digits as give those bits back.
    pub fn show(self, bits: u64) -> String {
        match (self, self.format()) {
            (_, Some(format)) => {
                let exact = format.decode(bits);
                let rounded = (0..17).filter_map(|digits| format!("{exact:.digits$e}").parse().ok());
                let mut faithful = rounded.filter(|&value| format.encode(value, Rounding::NearestEven) == bits);
                format!("{:?}", faithful.next().unwrap_or(exact))
            }
            (Self::I8 | Self::I16 | Self::I32 | Self::I64, _) => Word::new(bits, self.width()).signed().to_string(),
            _ => bits.to_string(),
        }
    }
}

/// Whether `width` bits hold `value`, as a signed or an unsigned integer.
pub(super) fn fits(value: i128, width: u32) -> bool {
    (-(1 << (width - 1))..=i128::from(mask(width))).contains(&value)
}

/// One value of a [`ScalarType`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub bits: u64,
    /// The value differs from launch to launch, and `bits` is only a typical one.
    pub varies: bool,
}

/// Values of one type, without padding: `u32=1,~5,32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Values {
    pub ty: ScalarType,
    pub values: Vec<Scalar>,
}

impl Values {
    /// In bytes.
    pub fn size(&self) -> usize {
        self.values.len() * self.ty.size()
    }

    /// Each byte in memory order, and whether it varies.
    pub fn bytes(&self) -> impl Iterator<Item = (u8, bool)> {
        let bytes = |one: &Scalar| one.bits.to_le_bytes().map(|byte| (byte, one.varies));
        self.values.iter().flat_map(move |one| bytes(one).into_iter().take(self.ty.size()))
    }
}
