//! The PTX that cases are written in. Each line holds one statement or label. A register needs no declaration, since its
//! name gives its width: `%p_x` is a predicate, and `%c_x`, `%h_x`, `%r_x` and `%d_x` have 8, 16, 32 and 64 bits.

use std::collections::BTreeSet;
use std::fmt::Display;

use ptx_opt::isa::Form;

const WIDTHS: [(char, u32); 5] = [('p', 1), ('c', 8), ('h', 16), ('r', 32), ('d', 64)];

pub fn register(width: u32, name: impl Display) -> String {
    format!("%{}_{name}", WIDTHS.iter().find(|(_, bits)| *bits == width).expect("a register's width").0)
}

/// `None` if the word is no register.
pub fn width_of(word: &str) -> Option<u32> {
    let (letter, _) = word.strip_prefix('%')?.split_once('_')?;
    WIDTHS.iter().find(|(known, _)| letter.chars().eq([*known])).map(|(_, bits)| *bits)
}

pub fn declarations(code: &str) -> String {
    let words = code.split(|next: char| !next.is_alphanumeric() && !"%_".contains(next));
    let registers: BTreeSet<_> = words.filter_map(|word| Some((word, width_of(word)?))).collect();
    let declare = |(name, width)| match width {
        1 => format!(".reg .pred {name};\n"),
        _ => format!(".reg .b{width} {name};\n"),
    };
    registers.into_iter().map(declare).collect()
}

/// A statement that gives a register a constant value.
pub fn set(register: &str, bits: u64) -> String {
    match width_of(register).expect("a register") {
        1 => format!("setp.ne.u32 {register}, {bits}, 0;\n"),
        8 => format!("cvt.u8.u32 {register}, {bits};\n"),
        width => format!("mov.b{width} {register}, {bits:#x};\n"),
    }
}

pub struct Statement<'a> {
    pub guard: Option<&'a str>,
    pub mnemonic: &'a str,
    /// The parts of each operand: several for `{a, b}` and `a|b`.
    pub operands: Vec<Vec<&'a str>>,
}

impl<'a> Statement<'a> {
    /// `None` for a label, a directive or a brace.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim().strip_suffix(';').filter(|line| !line.starts_with('.'))?;
        let (guard, line) = match line.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
            Some((guard, rest)) => (Some(guard), rest),
            None => (None, line),
        };
        let (mnemonic, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut is_in_vector = false;
        let ends_operand = |next: char| {
            is_in_vector = next == '{' || is_in_vector && next != '}';
            next == ',' && !is_in_vector
        };
        let parts =
            |operand: &'a str| operand.split([',', '|']).map(|part| part.trim_matches([' ', '{', '}'])).collect();
        Some(Self { guard, mnemonic, operands: rest.split_terminator(ends_operand).map(parts).collect() })
    }

    pub fn form(&self) -> &'static Form {
        Form::lookup(self.mnemonic.as_bytes(), self.operands.len())
    }
}

pub fn statements(code: &str) -> impl Iterator<Item = Statement<'_>> {
    code.lines().filter_map(Statement::parse)
}
