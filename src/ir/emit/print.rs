//! Instructions back to text, for those that a rule made.

use std::fmt::Write;

use super::spacing::without_comments;
use crate::ir::{Function, InstructionId, LabelId, Operand, OperandKind, RegisterId, Symbol};
use crate::isa::{Class, Opcode, Type};
use crate::semantics::Word;
use crate::syntax::{Place, Span};

/// The types of new registers, and the letters that their names carry.
pub(super) const NEW_TYPES: [(Type, char); 4] =
    [(Type::Pred, 'p'), (Type::B16, 'h'), (Type::B32, 'r'), (Type::B64, 'd')];

impl Function<'_> {
    /// Appends the instruction, with `gap` after its mnemonic. New names start with `%` or `$`, and then `prefix`.
    pub(super) fn print(&self, id: InstructionId, gap: &str, prefix: &str, out: &mut String) {
        if let Some(guard) = self.guard(id) {
            out.push('@');
            self.print_operand(id, guard, prefix, out);
            out.push(' ');
        }
        out.push_str(&self[id].form.mnemonic);
        let operands = &self.operands[self[id].destinations().start..self[id].sources().end];
        let groups =
            operands.chunk_by(|a, b| a.position == b.position).filter(|group| group[0].position != Operand::HIDDEN);
        for (index, group) in groups.enumerate() {
            if index == 0 {
                out.push_str(gap)
            } else {
                out.push_str(", ")
            }
            let (open, close) = match group[0].place {
                Place::Vector => Some(('{', '}')),
                Place::Address => Some(('[', ']')),
                _ => None,
            }
            .unzip();
            open.inspect(|&open| out.push(open));
            for (index, operand) in group.iter().enumerate() {
                if index > 0 {
                    out.push_str(if operand.place == Place::Second { "|" } else { ", " });
                }
                self.print_operand(id, operand, prefix, out);
            }
            close.inspect(|&close| out.push(close));
        }
        out.push(';');
    }

    /// An instruction on one line, for messages.
    pub(crate) fn describe(&self, id: InstructionId) -> String {
        let mut text = String::new();
        if self[id].is_new() {
            self.print(id, " ", "opt_", &mut text);
            return text;
        }
        without_comments(self.source, self[id].span).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// An operand that is no constant, for messages.
    pub(crate) fn name_of(&self, id: InstructionId, operand: &Operand) -> String {
        let mut text = String::new();
        self.print_operand(id, operand, "opt_", &mut text);
        text
    }

    pub(crate) fn register_name(&self, id: RegisterId) -> String {
        let mut text = String::new();
        self.print_register(id, "opt_", &mut text);
        text
    }

    fn print_operand(&self, id: InstructionId, operand: &Operand, prefix: &str, out: &mut String) {
        if operand.is_negated {
            out.push('!');
        }
        match operand.kind {
            OperandKind::Constant => return self.print_constant(id, operand, out),
            OperandKind::Register(register) => self.print_register(register, prefix, out),
            OperandKind::Special(special) => out.push_str(special.name()),
            OperandKind::Symbol(symbol) => {
                let Symbol { name, number, .. } = self.symbols[symbol.index()];
                self.print_name(name, number, out);
            }
            OperandKind::Sink => out.push('_'),
            OperandKind::Targets(label) => self.print_label(label, prefix, out),
        }
        if operand.bits != 0 {
            out.push('+');
            out.push_str(itoa::Buffer::new().format(operand.bits as i64));
        }
    }

    fn print_register(&self, id: RegisterId, prefix: &str, out: &mut String) {
        let register = &self[id];
        if id == RegisterId::CARRY {
            return out.push_str("carry");
        }
        let mut number = register.number;
        if register.name.range().is_empty() {
            // Only messages print a new register that is yet to be numbered.
            number = number.or(Some(id.0));
            out.push('%');
            out.push_str(prefix);
            NEW_TYPES.iter().find(|(ty, _)| *ty == register.ty).inspect(|&&(_, letter)| out.push(letter));
        }
        self.print_name(register.name, number, out);
        out.extend(register.lane.map(|lane| [".x", ".y", ".z", ".w"][usize::from(lane % 4)]));
    }

    pub(super) fn print_label(&self, label: LabelId, prefix: &str, out: &mut String) {
        let name = self.labels[label.index()].name;
        let is_new = name.range().is_empty();
        out.extend(["$", prefix, "L"].into_iter().filter(|_| is_new));
        self.print_name(name, is_new.then_some(label.0), out);
    }

    fn print_name(&self, name: Span, number: Option<u32>, out: &mut String) {
        out.extend(name.text(self.source).iter().map(|&byte| char::from(byte)));
        if let Some(number) = number {
            out.push_str(itoa::Buffer::new().format(number));
        }
    }

    /// Floats exactly, masks and selectors in hexadecimal, and other numbers in decimal.
    fn print_constant(&self, id: InstructionId, operand: &Operand, out: &mut String) {
        let (form, bits) = (self[id].form, operand.bits);
        let role = form.roles[usize::from(operand.position)];
        let ty = role.ty.filter(|_| operand.place != Place::Address).unwrap_or(Type::U64);
        let is_table = form.opcode == Opcode::Lop3 && operand.position == 4 || form.opcode == Opcode::Prmt;
        let signed = Word::new(bits, operand.width.into()).signed();
        let written = match ty {
            Type::F32 => write!(out, "0f{bits:08X}"),
            Type::F64 => write!(out, "0d{bits:016X}"),
            _ if bits > 9 && is_table || bits > 255 && ty.class() == Class::Bits && signed != -1 => {
                write!(out, "{bits:#x}")
            }
            _ if ty != Type::Pred && (ty.is_signed() || signed == -1) => {
                out.write_str(itoa::Buffer::new().format(signed))
            }
            _ => out.write_str(itoa::Buffer::new().format(bits)),
        };
        written.expect("a String accepts every write");
    }
}
