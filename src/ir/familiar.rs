//! A short cut from bytes to operands, for an instruction like one that the general parser has accepted before.

use super::build::{Builder, guard_operand};
use super::scopes::Resolved;
use super::verdicts::{DOUBLE, INTEGER, Key, MAX_TERMS, OUTSIDE, SINGLE, SYMBOL, Unfamiliar, Verdicts};
use super::{Operand, OperandKind, RegisterId};
use crate::isa::Type;
use crate::semantics::mask;
use crate::syntax::{Numbered, Place, Scanner, Span};

#[cfg(test)]
mod tests;

/// What scanning the operands has found besides them.
#[derive(Default)]
struct Scanned {
    kinds: u128,
    outside: Option<Span>,
}

#[inline(always)]
fn term_code(kind: u8, place: Place, starts_operand: bool) -> u8 {
    let place_code = if place == Place::Second { 3 } else { place as u8 };
    kind | place_code << 5 | u8::from(starts_operand) << 7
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
        let Numbered { prefix, number, length, next } = scanner.numbered()?;
        // Only then is the number certain to end the name.
        if !matches!(next[0], b',' | b';' | b']' | b'}' | b'+' | b'|' | b' ' | b'\t') {
            return None;
        }
        let register = self.scopes.resolve_recent(prefix, number)?;
        scanner.advance(length);
        Some(register)
    }

    /// Reads the operands for as long as they are numbered registers in the usual spacing, which most are. Returns
    /// their kinds and their number, and whether it has read the `;`.
    #[inline(always)]
    fn scan_plain_registers(&mut self, scanner: &mut Scanner) -> (u64, u8, bool) {
        let (mut kinds, mut position) = (0, 0);
        while position < 8
            && scanner.peek() == b'%'
            && let Some(Numbered { prefix, number, length, next: next @ ([b',', b' '] | [b';', _]) }) =
                scanner.numbered()
            && let Some((register, ty)) = self.scopes.resolve_recent(prefix, number)
        {
            let (kind, width) = (OperandKind::Register(register), ty.bits() as u8);
            self.operands.push(Operand { kind, bits: 0, width, position, place: Place::Alone, is_negated: false });
            (kinds, position) = (kinds << 8 | u64::from(term_code(ty as u8, Place::Alone, true)), position + 1);
            if next[0] == b';' {
                scanner.advance(length + 1);
                return (kinds, position, true);
            }
            scanner.advance(length + 2);
        }
        (kinds, position, false)
    }

    /// Reads through the `;`.
    #[inline(always)]
    fn scan_operands(&mut self, scanner: &mut Scanner) -> Option<Scanned> {
        let (kinds, mut position, is_complete) = self.scan_plain_registers(scanner);
        let mut scanned = Scanned { kinds: kinds.into(), outside: None };
        if is_complete {
            return Some(scanned);
        }
        let (mut place, mut starts_operand) = (Place::Alone, true);
        for _ in position.into()..MAX_TERMS {
            scanner.skip_space();
            if matches!(scanner.peek(), b'[' | b'{') && place == Place::Alone {
                place = if scanner.peek() == b'[' { Place::Address } else { Place::Vector };
                scanner.advance(1);
                scanner.skip_space();
            }
            let mut operand =
                Operand { kind: OperandKind::Sink, bits: 0, width: 0, position, place, is_negated: false };
            let kind = self.scan_term(scanner, &mut operand, &mut scanned.outside)?;
            scanned.kinds = scanned.kinds << 8 | u128::from(term_code(kind, place, starts_operand));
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
