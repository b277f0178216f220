//! One line of the grammar: a family of forms, written `opcode slots : roles ; attributes`.

use std::iter;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::slot::{self, Filling, Slot, strip_brackets};
use super::{Access, Effect, Form, Modifier, Modifiers, Needs, Opcode, Role, Shape, Takes, Type, malformed};

/// A family of forms. `grammar/README.md` describes the notation.
#[derive(Debug)]
pub struct Row {
    text: &'static str,
    parts: OnceLock<Box<Parts>>,
}

#[derive(Debug)]
struct Parts {
    opcode: &'static str,
    slots: Vec<Slot>,
    roles: &'static str,
    operand_counts: RangeInclusive<usize>,
    attributes: &'static str,
}

impl Row {
    pub(super) fn new(text: &'static str) -> Self {
        Self { text, parts: OnceLock::new() }
    }

    /// The row's line in the grammar.
    pub fn text(&self) -> &'static str {
        self.text
    }

    /// Whether ptxas accepts every form of the row, from exactly the stated version and target on.
    pub fn is_exact(&self) -> bool {
        !self.parts().attributes.split_ascii_whitespace().any(|attribute| attribute == "loose")
    }

    pub fn operand_counts(&self) -> RangeInclusive<usize> {
        self.parts().operand_counts.clone()
    }

    /// The number of mnemonics in the family. A loose row may have millions.
    pub fn mnemonic_count(&self) -> usize {
        self.parts().slots.iter().map(|slot| slot.choices.len() + usize::from(slot.is_optional)).product()
    }

    /// The mnemonic with an index below [`Self::mnemonic_count`]. It has 8 where the row takes any number.
    pub fn mnemonic(&self, mut index: usize) -> String {
        let mut words = vec![self.parts().opcode];
        for slot in &self.parts().slots {
            let ways = slot.choices.len() + usize::from(slot.is_optional);
            words.extend(slot.choices.get(index % ways).map(|choice| choice.word));
            index /= ways;
        }
        words.join(".").replace('*', "8")
    }

    fn parts(&self) -> &Parts {
        self.parts.get_or_init(|| {
            let (rest, attributes) = self.text.split_once([';']).unwrap_or((self.text, ""));
            let (mnemonic, roles) = rest.rsplit_once([':']).unwrap_or_else(|| malformed(self.text));
            let (opcode, slots) = mnemonic.split_once([' ']).unwrap_or_else(|| malformed(self.text));
            let slots = slots.split_ascii_whitespace().map(Slot::parse).collect();
            let each_role = roles.split_ascii_whitespace();
            let operand_counts = each_role.clone().filter(|role| !strip_brackets(role).1).count()..=each_role.count();
            Box::new(Parts { opcode, slots, roles, operand_counts, attributes })
        })
    }

    /// Matches the words that follow the opcode.
    pub(super) fn fill<'a>(&'static self, words: &[&'a str]) -> Option<Filling<'a>> {
        slot::fill(&self.parts().slots, words)
    }

    /// The mnemonic in the grammar's order.
    pub(super) fn spell(&self, filling: &Filling) -> String {
        let words = iter::once(self.parts().opcode).chain(filling.iter().map(|&(word, _)| word));
        words.collect::<SmallVec<[&str; 8]>>().join(".")
    }

    pub(super) fn form(&self, id: u32, mnemonic: &str, filling: &Filling, operand_count: usize) -> Form {
        let types: Box<[Type]> = filling.iter().filter_map(|(_, choice)| choice.ty).collect();
        let modifiers = || filling.iter().filter(|(_, choice)| choice.ty.is_none());
        let mut form = Form {
            id,
            mnemonic: mnemonic.into(),
            opcode: Opcode::parse(self.parts().opcode).unwrap_or(Opcode::Other),
            modifiers: modifiers()
                .map(|(word, _)| Modifier::parse(word).unwrap_or(Modifier::Other))
                .fold(Modifiers::default(), Modifiers::with),
            roles: self.roles(&types, operand_count),
            has_float: types.iter().any(|ty| ty.is_float()),
            types,
            shape: Shape(0),
            is_swapped: false,
            effect: Effect::Pure,
            reads_carry: false,
            writes_carry: false,
            is_commutative: false,
            needs: Needs::nothing(),
        };
        self.parts().attributes.split_ascii_whitespace().for_each(|attribute| apply(attribute, &mut form));
        filling.iter().flat_map(|(_, choice)| choice.needs()).for_each(|need| form.needs.add(need));
        if form.effect == Effect::Pure && modifiers().any(|(_, choice)| choice.is_ordered) {
            form.opcode = Opcode::Other;
        }
        (form.shape, form.is_swapped) = Shape::new(form.opcode, form.modifiers, &form.types);
        form
    }

    /// The required roles, and the first optional ones that make up the count.
    fn roles(&self, types: &[Type], count: usize) -> Box<[Role]> {
        let mut spare = 0..count - self.operand_counts().start();
        let roles = self.parts().roles.split_ascii_whitespace().map(strip_brackets);
        let present = roles.filter(|&(_, is_optional)| !is_optional || spare.next().is_some());
        present.map(|(text, _)| role(text, types).unwrap_or_else(|| malformed(self.text))).collect()
    }
}

fn role(text: &str, types: &[Type]) -> Option<Role> {
    let (access, takes, text) = match text.split_at_checked(1)? {
        ("=", rest) => (Access::Write, Takes::Register, rest),
        ("+", rest) => (Access::ReadWrite, Takes::Register, rest),
        ("%", rest) => (Access::Read, Takes::Register, rest),
        ("#", rest) => (Access::Read, Takes::Constant, rest),
        _ => (Access::Read, Takes::RegisterOrConstant, text),
    };
    let name = text.trim_end_matches('~');
    let (takes, ty) = match (name, name.parse::<usize>()) {
        ("any", _) => (Takes::Anything, None),
        ("mem", _) => (Takes::Address, None),
        ("label", _) => (Takes::Label, None),
        (_, Ok(index)) => (takes, Some(*types.get(index)?)),
        _ => (takes, Some(Type::parse(name)?)),
    };
    Some(Role { access, takes, ty, may_be_wider: name != text })
}

fn apply(attribute: &'static str, form: &mut Form) {
    match attribute {
        "load" => form.effect = Effect::Load,
        "warp" => form.effect = Effect::Warp,
        "store" => form.effect = Effect::Store,
        "async" => form.effect = Effect::Async,
        "call" => form.effect = Effect::Call,
        "branch" => form.effect = Effect::Branch,
        "exit" => form.effect = Effect::Exit,
        "reads-carry" => form.reads_carry = true,
        "writes-carry" => form.writes_carry = true,
        "commutative" => form.is_commutative = true,
        "loose" => {}
        need => form.needs.add(need),
    }
}
