//! The opcodes, modifiers and types that code refers to by name. The grammar knows many more.

/// Declares an enum whose variants have a spelling in PTX.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Reads the word, without a leading dot.
            pub fn parse(word: &str) -> Option<Self> {
                match word { $($text => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
    };
}

spelled! {
    /// The first word of a mnemonic. `Other` stands for every opcode that no code needs to tell apart.
    Opcode {
        Abs "abs" Activemask "activemask" Add "add" Addc "addc" Alloca "alloca" And "and" Atom "atom" Bar "bar"
        Barrier "barrier" Bfe "bfe" Bfi "bfi" Bfind "bfind" Bmsk "bmsk" Bra "bra" Brev "brev" Brx "brx" Call "call"
        Clz "clz" Cnot "cnot" Copysign "copysign" Cos "cos" Cp "cp" Cvt "cvt" Cvta "cvta" Div "div" Dp2a "dp2a"
        Dp4a "dp4a" Elect "elect" Ex2 "ex2" Exit "exit" Fma "fma" Ld "ld" Ldu "ldu" Lg2 "lg2" Lop3 "lop3" Mad "mad"
        Mad24 "mad24" Madc "madc" Match "match" Max "max" Min "min" Mov "mov" Mul "mul" Mul24 "mul24" Neg "neg"
        Not "not" Or "or" Popc "popc" Prmt "prmt" Rcp "rcp" Red "red" Redux "redux" Rem "rem" Ret "ret"
        Rsqrt "rsqrt" Sad "sad" Selp "selp" Set "set" Setp "setp" Shf "shf" Shfl "shfl" Shl "shl" Shr "shr"
        Sin "sin" Slct "slct" Sqrt "sqrt" St "st" Sub "sub" Subc "subc" Szext "szext" Tanh "tanh" Testp "testp"
        Trap "trap" Vadd4 "vadd4" Vote "vote" Vsub4 "vsub4" Xor "xor" Other "?"
    }
}

spelled! {
    /// A modifier. `Other` stands for every modifier that no code needs to tell apart.
    Modifier {
        Rn "rn" Rz "rz" Rm "rm" Rp "rp" Rna "rna" Rni "rni" Rzi "rzi" Rmi "rmi" Rpi "rpi"
        Ftz "ftz" Sat "sat" Satfinite "satfinite" Relu "relu" NaN "NaN" Xorsign "xorsign" Abs "abs"
        Approx "approx" Full "full" Lo "lo" Hi "hi" Wide "wide" Cc "cc" Pack "pack"
        Eq "eq" Ne "ne" Lt "lt" Le "le" Gt "gt" Ge "ge" Ls "ls" Hs "hs"
        Equ "equ" Neu "neu" Ltu "ltu" Leu "leu" Gtu "gtu" Geu "geu" Num "num" Nan "nan"
        And "and" Or "or" Xor "xor" Add "add" Min "min" Max "max"
        L "l" R "r" Clamp "clamp" Wrap "wrap" Shiftamt "shiftamt"
        F4e "f4e" B4e "b4e" Rc8 "rc8" Ecl "ecl" Ecr "ecr" Rc16 "rc16"
        Finite "finite" Infinite "infinite" Number "number" Notanumber "notanumber" Normal "normal"
        Subnormal "subnormal" Sync "sync" Up "up" Down "down" Bfly "bfly" Idx "idx" V2 "v2" V4 "v4" V8 "v8"
        Global "global" Shared "shared" Local "local" Const "const" Param "param" To "to" Nc "nc" Async "async"
        Ca "ca" Cg "cg" Other "?"
    }
}

/// A set of modifiers: their order in a mnemonic does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers(pub(super) u128);

impl Modifiers {
    pub const fn of(modifiers: &[Modifier]) -> Self {
        let (mut set, mut index) = (Self(0), 0);
        while index < modifiers.len() {
            set = set.with(modifiers[index]);
            index += 1;
        }
        set
    }

    pub const fn with(self, modifier: Modifier) -> Self {
        Self(self.0 | 1 << modifier as u32)
    }

    pub const fn without(self, modifier: Modifier) -> Self {
        Self(self.0 & !(1 << modifier as u32))
    }

    pub const fn has(self, modifier: Modifier) -> bool {
        self.0 >> modifier as u32 & 1 != 0
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

spelled! {
    /// A type of an instruction or a register. Formats of only a few tensor and conversion forms are modifiers.
    Type {
        Pred "pred" B8 "b8" B16 "b16" B32 "b32" B64 "b64" B128 "b128" U8 "u8" U16 "u16" U32 "u32" U64 "u64"
        S8 "s8" S16 "s16" S32 "s32" S64 "s64" U16x2 "u16x2" S16x2 "s16x2" F16 "f16" Bf16 "bf16" F32 "f32" F64 "f64"
        F16x2 "f16x2" Bf16x2 "bf16x2" F32x2 "f32x2" Tf32 "tf32" E4m3x2 "e4m3x2" E5m2x2 "e5m2x2"
    }
}

/// How a type reads its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

impl Type {
    /// The width in bits, of all lanes together.
    #[inline]
    pub const fn bits(self) -> u32 {
        // The compiler makes a chain of tests of the `match`.
        const WIDTHS: [u8; Type::ALL.len()] = {
            let (mut widths, mut index) = ([0; Type::ALL.len()], 0);
            while index < widths.len() {
                widths[index] = Type::ALL[index].width();
                index += 1;
            }
            widths
        };
        WIDTHS[self as usize] as u32
    }

    const fn width(self) -> u8 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F32 | F16x2 | Bf16x2 | Tf32 => 32,
            B64 | U64 | S64 | F64 | F32x2 => 64,
            B128 => 128,
        }
    }

    pub const fn lanes(self) -> u32 {
        use Type::*;
        if matches!(self, U16x2 | S16x2 | F16x2 | Bf16x2 | F32x2 | E4m3x2 | E5m2x2) { 2 } else { 1 }
    }

    pub const fn class(self) -> Class {
        use Type::*;
        match self {
            Pred => Class::Predicate,
            B8 | B16 | B32 | B64 | B128 => Class::Bits,
            U8 | U16 | U32 | U64 | U16x2 => Class::Unsigned,
            S8 | S16 | S32 | S64 | S16x2 => Class::Signed,
            _ => Class::Float,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// The untyped register type of a width; a width of 1 is a predicate.
    pub const fn untyped(bits: u32) -> Option<Self> {
        Some(match bits {
            1 => Self::Pred,
            8 => Self::B8,
            16 => Self::B16,
            32 => Self::B32,
            64 => Self::B64,
            128 => Self::B128,
            _ => return None,
        })
    }
}
