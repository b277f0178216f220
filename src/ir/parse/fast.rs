//! The fast path from bytes to operands, for an instruction like one that the general parser has accepted before.

use super::form_cache::{DOUBLE, FormCache, FormKey, INTEGER, MAX_TERMS, Miss, OUTSIDE, SINGLE, SYMBOL};
use super::general::{Builder, guard_operand};
use super::scopes::Resolved;
use crate::ir::{Operand, OperandKind, RegisterId};
use crate::isa::Type;
use crate::semantics::mask;
use crate::syntax::{Cursor, Numbered, Place, Span};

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
    // The term before tells these two apart.
    let place_code = if place == Place::Second { Place::List as u8 } else { place as u8 };
    kind | place_code << 5 | u8::from(starts_operand) << 7
}

impl<'a> Builder<'a, '_> {
    /// Adds instructions while the cache has them, and leaves the cursor at the first statement that it lacks.
    pub(super) fn add_cached(&mut self, resumed: &mut Cursor<'a>, cache: &FormCache) -> Option<Miss<'a>> {
        let mut cursor = *resumed;
        loop {
            cursor.skip_space_and_comments();
            let (start, first_operand, mut miss) = (cursor, self.operands.len(), None);
            if self.add_one(&mut cursor, cache, &mut miss).is_none() {
                *resumed = start;
                self.operands.truncate(first_operand);
                return miss;
            }
        }
    }

    #[inline(always)]
    fn add_one(&mut self, cursor: &mut Cursor<'a>, cache: &FormCache, miss: &mut Option<Miss<'a>>) -> Option<()> {
        let (start, first_operand) = (cursor.at(), self.operands.len());
        let guard = if cursor.eat(b'@') { Some(self.scan_guard(cursor)?) } else { None };
        let mnemonic = cursor.peek().is_ascii_lowercase().then(|| cursor.mnemonic())??;
        cursor.skip_gap();
        let Scanned { kinds, outside } =
            if cursor.eat(b';') { Scanned::default() } else { self.scan_operands(cursor)? };
        let (key, span) = (FormKey { mnemonic, kinds }, Span::new(start..cursor.at()));
        let Some(entry) = cache.get(key) else {
            *miss = Some(Miss { key, span });
            return None;
        };
        for &(index, role) in &entry.others {
            let width = role.ty.map_or(64, Type::bits);
            let operand = &mut self.operands[first_operand + index];
            operand.width = width as u8;
            match (operand.kind, outside) {
                (OperandKind::Constant, _) if width == 1 => operand.bits = operand.bits.min(1),
                (OperandKind::Constant, _) => operand.bits &= mask(width),
                (OperandKind::Sink, Some(name)) => {
                    self.operands[first_operand + index].kind = self.resolve_outside(name, entry.form, role);
                }
                _ => {}
            }
        }
        self.first_source = first_operand + entry.destination_count;
        self.finish_instruction(entry.form, span, first_operand, guard, false);
        Some(())
    }

    #[inline(always)]
    fn scan_guard(&mut self, cursor: &mut Cursor) -> Option<Operand> {
        let is_negated = cursor.eat(b'!');
        let mut guard = guard_operand(RegisterId::CARRY, is_negated);
        let kind = self.scan_term(cursor, &mut guard, &mut None)?;
        (kind == Type::Pred as u8 && matches!(cursor.peek(), b' ' | b'\t')).then(|| cursor.skip_space())?;
        Some(guard)
    }

    #[inline(always)]
    fn scan_numbered_register(&mut self, cursor: &mut Cursor) -> Option<(RegisterId, Type)> {
        let Numbered { prefix, number, length, next } = cursor.numbered()?;
        // Only then is the number certain to end the name.
        if !matches!(next[0], b',' | b';' | b']' | b'}' | b'+' | b'|' | b' ' | b'\t') {
            return None;
        }
        let register = self.scopes.resolve_recent(prefix, number)?;
        cursor.advance(length);
        Some(register)
    }

    /// Reads the operands for as long as they are numbered registers or a last number in the usual spacing, which most
    /// are. Returns their kinds and their number, and whether it has read the `;`.
    #[inline(always)]
    fn scan_plain_operands(&mut self, cursor: &mut Cursor) -> (u64, u8, bool) {
        let (mut kinds, mut position) = (0, 0);
        while position < 7
            && cursor.peek() == b'%'
            && let Some(Numbered { prefix, number, length, next: next @ ([b',', b' '] | [b';', _]) }) =
                cursor.numbered()
            && let Some((register, ty)) = self.scopes.resolve_recent(prefix, number)
        {
            let (kind, width) = (OperandKind::Register(register), ty.bits() as u8);
            self.operands.push(Operand { kind, bits: 0, width, position, place: Place::Alone, is_negated: false });
            (kinds, position) = (kinds << 8 | u64::from(term_code(ty as u8, Place::Alone, true)), position + 1);
            if next[0] == b';' {
                cursor.advance(length + 1);
                return (kinds, position, true);
            }
            cursor.advance(length + 2);
        }
        let Some(bits) = cursor.last_number() else { return (kinds, position, false) };
        self.operands.push(Operand { bits, ..Operand::constant(0, 0).at(position) });
        (kinds << 8 | u64::from(term_code(INTEGER, Place::Alone, true)), position + 1, true)
    }

    /// Reads through the `;`.
    #[inline(always)]
    fn scan_operands(&mut self, cursor: &mut Cursor) -> Option<Scanned> {
        let (kinds, mut position, is_complete) = self.scan_plain_operands(cursor);
        let mut scanned = Scanned { kinds: kinds.into(), outside: None };
        if is_complete {
            return Some(scanned);
        }
        let (mut place, mut starts_operand) = (Place::Alone, true);
        for _ in position.into()..MAX_TERMS {
            cursor.skip_space();
            if matches!(cursor.peek(), b'[' | b'{' | b'(') && place == Place::Alone {
                place = match cursor.peek() {
                    b'[' => Place::Address,
                    b'{' => Place::Vector,
                    _ => Place::List,
                };
                cursor.advance(1);
                cursor.skip_space();
            }
            let mut operand =
                Operand { kind: OperandKind::Sink, bits: 0, width: 0, position, place, is_negated: false };
            let kind = self.scan_term(cursor, &mut operand, &mut scanned.outside)?;
            // In parentheses, a constant may be an expression.
            (place != Place::List || operand.kind != OperandKind::Constant).then_some(())?;
            scanned.kinds = scanned.kinds << 8 | u128::from(term_code(kind, place, starts_operand));
            if !matches!(cursor.peek(), b',' | b';') {
                cursor.skip_space();
                if place == Place::Address && operand.kind != OperandKind::Constant && cursor.eat(b'+') {
                    cursor.skip_space();
                    operand.bits = cursor.integer()?;
                    cursor.skip_space();
                }
                if matches!(
                    (place, cursor.peek()),
                    (Place::Address, b']') | (Place::Vector, b'}') | (Place::List, b')')
                ) {
                    place = Place::Alone;
                    cursor.advance(1).skip_space();
                }
            }
            self.operands.push(operand);
            match (cursor.peek(), place) {
                (b',', Place::Alone | Place::Second) => {
                    (position, place, starts_operand) = (position + 1, Place::Alone, true)
                }
                (b';', Place::Alone | Place::Second) => return cursor.eat(b';').then_some(scanned),
                (b',', _) => starts_operand = false,
                (b'|', Place::Alone) if operand.kind != OperandKind::Constant && operand.place != Place::List => {
                    (place, starts_operand) = (Place::Second, false)
                }
                _ => return None,
            }
            cursor.advance(1);
        }
        None
    }

    /// Fills in the operand, and returns its kind. A name from outside is left as a sink until its role is known.
    #[inline(always)]
    fn scan_term(&mut self, cursor: &mut Cursor, operand: &mut Operand, outside: &mut Option<Span>) -> Option<u8> {
        let recent = if cursor.peek() == b'%' { self.scan_numbered_register(cursor) } else { None };
        let (register, ty) = match (recent, cursor.peek()) {
            (Some(register), _) => register,
            (None, b'0'..=b'9' | b'-') => {
                operand.kind = OperandKind::Constant;
                let mut ahead = *cursor;
                if let Some((bits, width)) = ahead.exact_float() {
                    (*cursor, operand.bits) = (ahead, bits);
                    return Some(if width == 32 { SINGLE } else { DOUBLE });
                }
                operand.bits = cursor.integer()?;
                return Some(INTEGER);
            }
            _ => {
                let name = cursor.name()?;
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
