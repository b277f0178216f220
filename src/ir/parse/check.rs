//! Holds operands against the grammar. The same checks run on the input and on every edit.

use crate::Error;
use crate::ir::{Function, Operand};
use crate::isa::{Access, Class, Form, Modifier, Modifiers, Opcode, Role, Takes, Type};
use crate::semantics::mask;
use crate::syntax::{Atom, Constant, Place, Term, input_error};

const VECTORS: Modifiers = Modifiers::of(&[Modifier::V2, Modifier::V4, Modifier::V8]);

/// The role of one term, which may differ from that of the operand it is part of.
#[inline]
pub fn role_of(form: &Form, terms: &[Term], term: &Term) -> Role {
    role_at(form, term.operand.into(), term.place, || {
        terms.iter().filter(|other| other.operand == term.operand).count()
    })
}

/// The role of a part of the operand at `position`, which has `parts` of them.
#[inline]
pub fn role_at(form: &Form, position: usize, place: Place, parts: impl Fn() -> usize) -> Role {
    let unchecked = |access| Role { access, takes: Takes::Anything, ty: None, may_be_wider: false };
    let Some(&role) = form.roles.get(position) else { return unchecked(Access::ReadWrite) };
    match place {
        Place::Address if role.takes == Takes::Address => Role { takes: Takes::Address, ..unchecked(Access::Read) },
        Place::Address => unchecked(Access::Read),
        Place::List if position == 0 => unchecked(Access::Write),
        Place::Second => Role { ty: Some(Type::Pred), may_be_wider: false, ..role },
        // `mov.b64 {a, b}, c` splits its type among the elements.
        Place::Vector if form.opcode == Opcode::Mov && !form.modifiers.intersects(VECTORS) => {
            Role { ty: role.ty.and_then(|ty| Type::untyped(ty.bits() / parts() as u32)), ..role }
        }
        _ => role,
    }
}

/// Refuses too few operands for a known mnemonic. More than the grammar has may be a later PTX's.
pub fn check_operand_count(mnemonic: &[u8], count: usize) -> Result<(), String> {
    match Form::operand_counts(mnemonic) {
        Some(counts) if count < *counts.start() => {
            Err(format!("`{}` needs {} operands, not {count}", mnemonic.escape_ascii(), counts.start()))
        }
        _ => Ok(()),
    }
}

/// The error completes a sentence that starts with the operand.
#[inline]
pub fn check_operand(role: Role, term: &Term, register: Option<Type>) -> Result<(), String> {
    let is_constant = matches!(term.atom, Atom::Constant(_));
    let problem = match (role.takes, register, role.ty) {
        (Takes::Address, ..) if term.place != Place::Address => "must be an address in [ ]",
        (Takes::Constant, Some(_), _) => "must be a constant",
        (_, Some(register), Some(ty)) if !fits(register, ty, role.may_be_wider, term.place) => {
            return Err(format!("is a .{} register, which does not fit .{}", register.name(), ty.name()));
        }
        _ if is_constant && role.access == Access::Write => "must be a register",
        (Takes::Register, ..) if is_constant && term.place == Place::Alone => "must be a register",
        _ => return Ok(()),
    };
    Err(problem.into())
}

/// Whether a pure instruction has one operand in each position, as the analyses expect, or is a `mov` of vectors.
pub fn has_usual_layout(form: &Form, written: &[Operand], read: &[Operand]) -> bool {
    let is_move = form.opcode == Opcode::Mov;
    let is_usual = |operand: &Operand| operand.place == Place::Alone || is_move && operand.place == Place::Vector;
    read.iter().all(is_usual)
        && written.iter().all(|operand| is_usual(operand) || !is_move && operand.place == Place::Second)
        && (!is_move || parts_add_up(written, read))
}

/// Whether a `mov` that packs or unpacks has parts of one size that fill the whole.
fn parts_add_up(written: &[Operand], read: &[Operand]) -> bool {
    let fill = |parts: &[Operand], whole: &Operand| {
        parts.iter().all(|part| usize::from(part.width) * parts.len() == usize::from(whole.width))
    };
    match (written, read) {
        _ if written.len() == read.len() => true,
        ([whole], parts) | (parts, [whole]) => fill(parts, whole),
        _ => false,
    }
}

impl Function<'_> {
    /// Whether new code may have an operand in a role. If not, a `mov` through an untyped register will do.
    pub(crate) fn accepts(&self, operand: &Operand, role: Role) -> bool {
        let Some(ty) = role.ty else { return true };
        match operand.register() {
            Some(register) => is_safe_operand(self[register].ty, ty, role.may_be_wider, operand.place),
            // Only f32 and f64 have literals, and none is wider than its type.
            None => {
                role.takes != Takes::Register
                    && ty.bits() == u32::from(operand.width)
                    && (!ty.is_float() || ty.bits() >= 32 && ty.lanes() == 1)
            }
        }
    }
}

/// Whether ptxas is certain to take a register as an operand of a type. Its rules differ among instructions, so
/// input is held only to [`fits`].
fn is_safe_operand(register: Type, ty: Type, may_be_wider: bool, place: Place) -> bool {
    let has_width = register.bits() == ty.bits() || may_be_wider && register.bits() > ty.bits();
    has_width
        && match register.class() {
            Class::Bits | Class::Predicate => true,
            // A vector cannot mix floats and integers.
            Class::Float => place != Place::Vector && (register == ty || ty.class() == Class::Bits),
            Class::Signed | Class::Unsigned => !ty.is_float() && ty.lanes() == 1,
        }
}

/// Whether a register of one type may stand for an operand of another, in at least some instructions.
#[inline]
fn fits(register: Type, ty: Type, may_be_wider: bool, place: Place) -> bool {
    let has_width = register.bits() == ty.bits() || may_be_wider && register.bits() > ty.bits();
    has_width
        && match (register.class(), ty.class()) {
            (Class::Bits, _) | (_, Class::Bits) => true,
            // ptxas types a vector as a whole, by rules that the manual does not give.
            _ if place == Place::Vector => true,
            (_, Class::Signed | Class::Unsigned) if register == Type::F16x2 => true,
            (Class::Float, _) | (_, Class::Float) => register == ty,
            _ => true,
        }
}

/// The bits that a constant has as an operand of a type, and whether that is certain.
#[inline]
pub fn constant_bits(constant: Constant, ty: Option<Type>, place: Place) -> (u64, bool) {
    let width = ty.map_or(64, Type::bits).min(64);
    match (constant, constant.integer(), ty) {
        (_, Some(bits), Some(Type::Pred)) => (u64::from(bits != 0), true),
        (_, Some(bits), _) => (bits & mask(width), !ty.is_some_and(Type::is_float)),
        (Constant::Single(bits), ..) => (bits.into(), matches!(ty, Some(Type::F32 | Type::B32 | Type::F64))),
        (Constant::Double(value), _, Some(Type::F32)) => ((value as f32).to_bits().into(), !value.is_nan()),
        (Constant::Double(value), ..) => {
            (value.to_bits() & mask(width), ty == Some(Type::F64) || ty == Some(Type::B64) && place == Place::Alone)
        }
        _ => unreachable!("integers have bits"),
    }
}

/// Refuses an instruction that the module's `.version` or `.target` lacks.
pub fn check_availability(function: &Function) -> Result<(), Error> {
    let platform = function.platform;
    let Some((_, lacking)) = function.instructions().find(|(_, one)| !one.form.is_available(platform)) else {
        return Ok(());
    };
    let Form { mnemonic, needs, .. } = lacking.form;
    let cause =
        format!("`{mnemonic}` needs {needs}, but the module has PTX {} and {}", platform.version, platform.target);
    Err(input_error(function.source, lacking.span.start, cause))
}
