//! The places in a row's mnemonic, and how the words of a real mnemonic fill them.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Type, grammar};

/// One word that may fill a slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    /// The spelling, in which `*` stands for a number.
    pub word: &'static str,
    pub ty: Option<Type>,
    /// Whether the word keeps its order among the others of its kind, as types do.
    pub is_ordered: bool,
    has_number: bool,
    needs: &'static str,
}

impl Choice {
    /// Reads `a|b|$set`. On texts this short, a pattern of `[char]` is much quicker than one of `char`.
    pub fn parse_all(text: &'static str) -> Cow<'static, [Self]> {
        let mut choices = Cow::Borrowed(&[][..]);
        for alternative in text.split(['|']) {
            match alternative.starts_with('$').then(|| grammar::choices(alternative)) {
                Some(set) if choices.is_empty() => choices = Cow::Borrowed(set),
                Some(set) => choices.to_mut().extend(set),
                None => choices.to_mut().push(Self::parse(alternative)),
            }
        }
        choices
    }

    fn parse(text: &'static str) -> Self {
        let (marked, needs) = text.split_once(['@']).unwrap_or((text, ""));
        let word = marked.trim_start_matches('>');
        let ty = Type::parse(word);
        Self { word, ty, is_ordered: ty.is_some() || word != marked, has_number: word.contains(['*']), needs }
    }

    /// The requirements that the word adds to those of its row.
    pub fn needs(&self) -> impl Iterator<Item = &'static str> {
        self.needs.split_terminator(['@'])
    }

    fn matches(&self, word: &str) -> bool {
        if !self.has_number {
            return self.word == word;
        }
        let number = self.word.split_once(['*']).and_then(|(head, tail)| word.strip_prefix(head)?.strip_suffix(tail));
        number.is_some_and(|digits| matches!(digits.len(), 1..=8) && digits.bytes().all(|byte| byte.is_ascii_digit()))
    }
}

/// A place for one word.
#[derive(Debug)]
pub(super) struct Slot {
    pub choices: Cow<'static, [Choice]>,
    pub is_optional: bool,
}

impl Slot {
    pub fn parse(text: &'static str) -> Self {
        let (text, is_optional) = strip_brackets(text);
        Self { choices: Choice::parse_all(text), is_optional }
    }
}

/// Takes the brackets off `[optional]`, and tells whether there were any.
pub(super) fn strip_brackets(text: &str) -> (&str, bool) {
    text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map_or((text, false), |inner| (inner, true))
}

/// The words of a mnemonic in the order of the slots, each with the choice that it matched.
pub(super) type Filling<'a> = SmallVec<[(&'a str, &'static Choice); 8]>;

/// Gives each slot the first free word that fits it. Fails if a word is left over or a required slot stays empty.
pub(super) fn fill<'a>(slots: &'static [Slot], words: &[&'a str]) -> Option<Filling<'a>> {
    if words.len() > slots.len() {
        return None;
    }
    let mut filling = Filling::new();
    let (mut taken, mut first_ordered) = (0_u32, 0);
    for slot in slots {
        let fit = (0..words.len()).filter(|index| taken >> index & 1 == 0).find_map(|index| {
            let choice = slot.choices.iter().find(|choice| choice.matches(words[index]))?;
            (!choice.is_ordered || index >= first_ordered).then_some((index, choice))
        });
        match fit {
            Some((index, choice)) => {
                taken |= 1 << index;
                first_ordered = if choice.is_ordered { index + 1 } else { first_ordered };
                filling.push((words[index], choice));
            }
            None if slot.is_optional => {}
            None => return None,
        }
    }
    (filling.len() == words.len()).then_some(filling)
}
