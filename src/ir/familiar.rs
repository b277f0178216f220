//! A short cut through the parser for an instruction like one that it has accepted before.
//!
//! What the grammar and the checks make of an instruction depends only on its mnemonic and the kinds of its
//! operands. So the general path's verdict is kept, and the next such instruction goes from bytes to operands.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::build::{Builder, guard_operand};
use super::scopes::Resolved;
use super::{Operand, OperandKind, RegisterId, role_of};
use crate::isa::{Access, Effect, Form, Role, Takes, Type};
use crate::semantics::mask;
use crate::syntax::{self, Place, Scanner, Span};

/// One byte of a [`Key::kinds`] for each.
const MAX_TERMS: usize = 16;
/// Bounds what odd input can make a thread keep.
const MAX_VERDICTS: usize = 8192;

/// The kinds of term after those of registers, which go by their types.
const INTEGER: u8 = Type::ALL.len() as u8;
const SINGLE: u8 = INTEGER + 1;
const DOUBLE: u8 = INTEGER + 2;
const SYMBOL: u8 = INTEGER + 3;
/// A name that no block declares.
const OUTSIDE: u8 = INTEGER + 4;
const _: () = assert!(OUTSIDE < 32);

#[derive(Clone, Copy, Hash)]
struct Key<'a> {
    mnemonic: &'a [u8],
    /// For each term its kind, its place and whether it starts an operand, so never 0 for the first.
    kinds: u128,
}

struct Verdict {
    mnemonic: Box<[u8]>,
    kinds: u128,
    form: &'static Form,
    destination_count: usize,
    /// The terms that are no registers, by index.
    others: Box<[(usize, Role)]>,
}

#[derive(Default)]
pub struct Verdicts(FxHashMap<u64, Verdict>);

/// A plain instruction that has no verdict yet.
pub struct Unfamiliar<'a> {
    key: Key<'a>,
    span: Span,
}

/// What scanning the operands has found besides them.
#[derive(Default)]
struct Scanned {
    kinds: u128,
    outside: Option<Span>,
}

impl Verdicts {
    /// Keeps what the general path has made of an instruction, if it is regular and has its destinations first.
    pub fn learn(&mut self, Unfamiliar { key, span }: Unfamiliar, syntax: &syntax::Instruction, builder: &Builder) {
        let (instruction, terms) = (builder.last_instruction(), &syntax.terms);
        let roles = || terms.iter().map(|term| role_of(instruction.form, terms, term));
        let destination_count = roles().take_while(|role| role.access == Access::Write).count();
        let kind = |index: usize| (key.kinds >> (8 * (terms.len() - 1 - index))) as u8 & 31;
        let is_as_scanned = |(index, role): (usize, Role)| match kind(index) {
            // Such constants are converted, not just cut to their width.
            INTEGER => role.ty != Some(Type::Pred),
            DOUBLE => role.ty != Some(Type::F32),
            kind => kind == OUTSIDE || role.takes != Takes::Label,
        };
        if instruction.span == span
            && syntax.mnemonic(builder.source) == key.mnemonic
            && terms.len() == (128 - key.kinds.leading_zeros()).div_ceil(8) as usize
            && !instruction.is_irregular
            && instruction.form.effect != Effect::Unknown
            && roles().skip(destination_count).all(|role| role.access == Access::Read)
            && roles().enumerate().all(is_as_scanned)
        {
            if self.0.len() == MAX_VERDICTS {
                self.0.clear();
            }
            let others = roles().enumerate().filter(|&(index, _)| kind(index) >= INTEGER).collect();
            let (mnemonic, form) = (key.mnemonic.into(), instruction.form);
            let verdict = Verdict { mnemonic, kinds: key.kinds, form, destination_count, others };
            self.0.insert(FxBuildHasher.hash_one(key), verdict);
        }
    }

    #[inline(always)]
    fn get(&self, key: Key) -> Option<&Verdict> {
        let verdict = self.0.get(&FxBuildHasher.hash_one(key))?;
        (verdict.kinds == key.kinds && *verdict.mnemonic == *key.mnemonic).then_some(verdict)
    }
}

impl<'a> Builder<'a, '_> {
    /// Adds instructions while they are familiar, and leaves the scanner at the first statement that is not.
    pub(super) fn add_familiar(&mut self, resumed: &mut Scanner<'a>, verdicts: &Verdicts) -> Option<Unfamiliar<'a>> {
        let mut scanner = *resumed;
        loop {
            scanner.skip_space_and_comments();
            *resumed = scanner;
            let (first_operand, mut unfamiliar) = (self.operands.len(), None);
            if self.add_one(&mut scanner, verdicts, &mut unfamiliar).is_none() {
                self.operands.truncate(first_operand);
                return unfamiliar;
            }
        }
    }

    #[inline(always)]
    fn add_one(
        &mut self,
        scanner: &mut Scanner<'a>,
        verdicts: &Verdicts,
        unfamiliar: &mut Option<Unfamiliar<'a>>,
    ) -> Option<()> {
        let (start, first_operand) = (scanner.at(), self.operands.len());
        let guard = if scanner.eat(b'@') { Some(self.scan_guard(scanner)?) } else { None };
        let mnemonic = scanner.peek().is_ascii_lowercase().then(|| scanner.mnemonic())??;
        scanner.skip_space();
        let Scanned { kinds, outside } =
            if scanner.eat(b';') { Scanned::default() } else { self.scan_operands(scanner)? };
        let (key, span) = (Key { mnemonic, kinds }, Span::new(start..scanner.at()));
        let Some(verdict) = verdicts.get(key) else {
            *unfamiliar = Some(Unfamiliar { key, span });
            return None;
        };
        for &(index, role) in &verdict.others {
            let width = role.ty.map_or(64, Type::bits);
            let operand = &mut self.operands[first_operand + index];
            operand.width = width as u8;
            match (operand.kind, outside) {
                (OperandKind::Constant, _) => operand.bits &= mask(width),
                (OperandKind::Sink, Some(name)) => {
                    self.operands[first_operand + index].kind = self.resolve_outside(name, verdict.form, role);
                }
                _ => {}
            }
        }
        self.first_source = first_operand + verdict.destination_count;
        self.finish_instruction(verdict.form, span, first_operand, guard, false);
        Some(())
    }

    #[inline(always)]
    fn scan_guard(&mut self, scanner: &mut Scanner) -> Option<Operand> {
        let is_negated = scanner.eat(b'!');
        let mut guard = guard_operand(RegisterId::CARRY, is_negated);
        let kind = self.scan_term(scanner, &mut guard, &mut None)?;
        (kind == Type::Pred as u8 && matches!(scanner.peek(), b' ' | b'\t')).then(|| scanner.skip_space())?;
        Some(guard)
    }

    #[inline(always)]
    fn scan_numbered_register(&mut self, scanner: &mut Scanner) -> Option<(RegisterId, Type)> {
        let mut ahead = *scanner;
        let (prefix, number) = ahead.numbered()?;
        // Only then is the number certain to end the name.
        if !matches!(ahead.peek(), b',' | b';' | b']' | b'}' | b'+' | b'|' | b' ' | b'\t') {
            return None;
        }
        let register = self.scopes.resolve_recent(prefix, number)?;
        *scanner = ahead;
        Some(register)
    }

    /// Reads through the `;`.
    #[inline(always)]
    fn scan_operands(&mut self, scanner: &mut Scanner) -> Option<Scanned> {
        let mut scanned = Scanned::default();
        let (mut position, mut place, mut starts_operand) = (0, Place::Alone, true);
        for _ in 0..MAX_TERMS {
            if matches!(scanner.peek(), b'[' | b'{') && place == Place::Alone {
                place = if scanner.peek() == b'[' { Place::Address } else { Place::Vector };
                scanner.advance(1);
                scanner.skip_space();
            }
            let mut operand =
                Operand { kind: OperandKind::Sink, bits: 0, width: 0, position, place, is_negated: false };
            let kind = self.scan_term(scanner, &mut operand, &mut scanned.outside)?;
            let place_code = if place == Place::Second { 3 } else { place as u8 };
            scanned.kinds = scanned.kinds << 8 | u128::from(kind | place_code << 5 | u8::from(starts_operand) << 7);
            if place == Place::Alone && scanner.keyword(b", ").is_some() {
                self.operands.push(operand);
                position += 1;
                scanner.skip_space();
                continue;
            }
            if !matches!(scanner.peek(), b',' | b';') {
                scanner.skip_space();
                if place == Place::Address && operand.kind != OperandKind::Constant && scanner.eat(b'+') {
                    scanner.skip_space();
                    operand.bits = scanner.integer()?;
                    scanner.skip_space();
                }
                if place == Place::Address && scanner.eat(b']') || place == Place::Vector && scanner.eat(b'}') {
                    place = Place::Alone;
                    scanner.skip_space();
                }
            }
            self.operands.push(operand);
            match (scanner.peek(), place) {
                (b',', Place::Alone | Place::Second) => {
                    (position, place, starts_operand) = (position + 1, Place::Alone, true)
                }
                (b';', Place::Alone | Place::Second) => return scanner.eat(b';').then_some(scanned),
                (b',', _) => starts_operand = false,
                (b'|', Place::Alone) if operand.kind != OperandKind::Constant => {
                    (place, starts_operand) = (Place::Second, false)
                }
                _ => return None,
            }
            scanner.advance(1);
            scanner.skip_space();
        }
        None
    }

    /// Fills in the operand, and returns its kind. A name from outside is left as a sink until its role is known.
    #[inline(always)]
    fn scan_term(&mut self, scanner: &mut Scanner, operand: &mut Operand, outside: &mut Option<Span>) -> Option<u8> {
        let recent = if scanner.peek() == b'%' { self.scan_numbered_register(scanner) } else { None };
        let (register, ty) = match (recent, scanner.peek()) {
            (Some(register), _) => register,
            (None, b'0'..=b'9' | b'-') => {
                operand.kind = OperandKind::Constant;
                let mut ahead = *scanner;
                if let Some((bits, width)) = ahead.exact_float() {
                    (*scanner, operand.bits) = (ahead, bits);
                    return Some(if width == 32 { SINGLE } else { DOUBLE });
                }
                operand.bits = scanner.integer()?;
                return Some(INTEGER);
            }
            _ => {
                let name = scanner.name()?;
                match self.scopes.resolve(name.text(self.source)) {
                    Some(Resolved::Registers { first, lanes: 1, ty }) => (first, ty),
                    Some(Resolved::Symbol(symbol)) => {
                        operand.kind = OperandKind::Symbol(symbol);
                        return Some(SYMBOL);
                    }
                    None if outside.replace(name).is_none() && self.resolve_part(name).0.is_none() => {
                        return Some(OUTSIDE);
                    }
                    _ => return None,
                }
            }
        };
        (operand.kind, operand.width) = (OperandKind::Register(register), ty.bits() as u8);
        Some(ty as u8)
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::{Function, OperandKind};
    use crate::syntax::Module;

    const HEADER: &str = ".version 8.0\n.target sm_90\n.global .u32 table[4];\n.entry k(.param .u64 a) {
        .reg .b32 %r<30>; .reg .b64 %rd<3>; .reg .pred %p<3>; .reg .f32 %f<3>; .reg .v2 .b32 v; .reg .b32 x;\n";
    const LINES: &[&str] = &[
        "add.s32 %r1, %r22, -7;",
        "@!%p1 bra $L0;",
        "$L1:\n.loc 1 20 3\nret;",
        "$L2: .branchtargets $L0, $L0;",
        ".loc 1 2 3, function_name $L__s0, inlined_at 1 5 6\n{ exit; }",
        "{ .reg .b64 %r<2>; .reg .f32 %r3; mov.b64 %r1, {%r2, %r3}; }",
        "ld.shared::cta.v2.u32 {%r1, x}, [ %rd1 + -8 ]; // note",
        "shfl.sync.bfly.b32 %r1|%p1, %r2, 16, 0x1f, WARP_SZ;",
        "shfl.sync.bfly.b32 %r1|%p1, %r2, 16, 0x1fU, 4294967296;",
        "fma.rn.f32 %f1, 0f3F800000, 0d3FF0000000000000, %f2;",
        "mad.lo.cc.u32 %r1, 017, v.x, 12;",
        "addc.cc.u32 %r1, %r2, 12;",
        "add.f64 %rd1, %rd2, 0d3FF0000000000000;",
        "mov.pred %p1, 2;",
        "mov.u32 %r1, %tid.x;",
        "ld.param.u64 %rd1, [a];",
        "st.global.u8 [table+4], 257;",
    ];
    const PIECES: &[&str] = &[
        "",
        "",
        "",
        " ",
        "\n",
        "\0",
        ",",
        ";",
        ":",
        "::",
        ".",
        "{",
        "}",
        "[",
        "]",
        "(",
        "|",
        "+",
        "-",
        "!",
        "@",
        "%",
        "$",
        "_",
        "0",
        "1",
        "U",
        "e",
        "x",
        "*2",
        "/**/",
        "//\n",
        "#line 1\n",
    ];

    /// Each instruction as text, unless there is an error.
    fn read(body: &str) -> Option<Vec<String>> {
        let text = format!("{HEADER}{body}\n$L0: ret;        }}");
        let module = Module::parse(text.as_bytes()).ok()?;
        let function = Function::parse(&module, &module.functions[0]).ok()?;
        let describe = |(_, instruction): (_, &crate::ir::Instruction)| {
            let operands =
                function.operands[instruction.destinations().start..instruction.reads().end].iter().map(|operand| {
                    let kind = match operand.kind {
                        OperandKind::Register(id) => {
                            format!("{:?}", (function[id].binding, function[id].number, function[id].lane))
                        }
                        OperandKind::Symbol(id) => function.symbols[id.index()].name.quote(function.source),
                        OperandKind::Targets(id) => format!("{:?}", function.targets(id)),
                        kind => format!("{kind:?}"),
                    };
                    (kind, operand.bits, operand.width, operand.position, operand.place, operand.is_negated)
                });
            let counts = (instruction.destination_count, instruction.source_count, instruction.is_irregular);
            format!("{:?}", (instruction.form.id, counts, instruction.span, operands.collect::<Vec<_>>()))
        };
        Some(function.instructions().map(describe).collect())
    }

    #[test]
    fn the_short_cut_agrees_with_the_general_parser() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut line = LINES[random.usize(..LINES.len())].to_owned();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..line.len());
                line.replace_range(at..at + random.usize(..2), PIECES[random.usize(..PIECES.len())]);
            }
            // No short cut takes a form feed for a space, and an open block keeps the lexer going.
            let [short, general] = [' ', '\x0c'].map(|space| read(&format!("{space}{{\n{line}\n}}").repeat(3)));
            assert_eq!(short, general, "{line}");
            accepted += usize::from(general.is_some());
        }
        assert!(accepted > 7000, "only {accepted} lines were valid");
    }
}
