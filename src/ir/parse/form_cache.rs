//! What the general parser has made of each mnemonic with each list of kinds of operands. The grammar and the checks
//! look at nothing else, so an entry holds for every such instruction.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::check::role_of;
use crate::ir::Instruction;
use crate::isa::{Access, Effect, Form, Role, Takes, Type};
use crate::syntax::{self, Mnemonic, Span};

/// [`FormKey::kinds`] has one byte for each term.
pub const MAX_TERMS: usize = 16;
/// Bounds what odd input can make a thread keep.
const MAX_ENTRIES: usize = 8192;

const HEAD: usize = size_of::<u128>();

/// The kinds of term after those of registers, which go by their types.
pub const INTEGER: u8 = Type::ALL.len() as u8;
pub const SINGLE: u8 = INTEGER + 1;
pub const DOUBLE: u8 = INTEGER + 2;
pub const SYMBOL: u8 = INTEGER + 3;
/// A name that no block declares.
pub const OUTSIDE: u8 = INTEGER + 4;
const _: () = assert!(OUTSIDE < 32);

#[derive(Clone, Copy)]
pub struct FormKey<'a> {
    pub mnemonic: Mnemonic<'a>,
    /// For each term its kind, its place and whether it starts an operand, so never 0 for the first.
    pub kinds: u128,
}

impl FormKey<'_> {
    #[inline(always)]
    fn hash(self) -> u64 {
        let Mnemonic { head, text } = self.mnemonic;
        let tail = text.get(HEAD..).map_or(0, |tail| FxBuildHasher.hash_one(tail));
        // The kinds are known last, so they come last. The table mixes them in.
        FxBuildHasher.hash_one(head) ^ tail ^ self.kinds as u64 ^ ((self.kinds >> 64) as u64).rotate_left(4)
    }
}

pub struct Entry {
    head: u128,
    mnemonic: Box<[u8]>,
    kinds: u128,
    pub form: &'static Form,
    pub destination_count: usize,
    /// The terms that are no registers, by index.
    pub others: Box<[(usize, Role)]>,
}

#[derive(Default)]
pub struct FormCache(FxHashMap<u64, Entry>);

/// A plain instruction that has no entry yet.
pub struct Miss<'a> {
    pub key: FormKey<'a>,
    pub span: Span,
}

impl FormCache {
    /// Keeps what the general path has made of an instruction, if it is regular and has its destinations first.
    pub fn insert(
        &mut self,
        Miss { key, span }: Miss,
        syntax: &syntax::Instruction,
        instruction: &Instruction,
        source: &[u8],
    ) {
        let terms = &syntax.terms;
        let roles = || terms.iter().map(|term| role_of(instruction.form, terms, term));
        let destination_count = roles().take_while(|role| role.access == Access::Write).count();
        let kind = |index: usize| (key.kinds >> (8 * (terms.len() - 1 - index))) as u8 & 31;
        let is_as_scanned = |(index, role): (usize, Role)| match kind(index) {
            // Such a constant is converted, not just cut to its width.
            DOUBLE => role.ty != Some(Type::F32),
            kind => kind == OUTSIDE || role.takes != Takes::Label,
        };
        if instruction.span == span
            && syntax.mnemonic(source) == key.mnemonic.text
            && terms.len() == (128 - key.kinds.leading_zeros()).div_ceil(8) as usize
            && !instruction.is_irregular
            && instruction.form.effect != Effect::Unknown
            && roles().skip(destination_count).all(|role| role.access == Access::Read)
            && roles().enumerate().all(is_as_scanned)
        {
            if self.0.len() == MAX_ENTRIES {
                self.0.clear();
            }
            let others = roles().enumerate().filter(|&(index, _)| kind(index) >= INTEGER).collect();
            let (mnemonic, form) = (key.mnemonic.text.into(), instruction.form);
            let entry = Entry { head: key.mnemonic.head, mnemonic, kinds: key.kinds, form, destination_count, others };
            self.0.insert(key.hash(), entry);
        }
    }

    #[inline(always)]
    pub fn get(&self, key: FormKey) -> Option<&Entry> {
        let (entry, Mnemonic { head, text }) = (self.0.get(&key.hash())?, key.mnemonic);
        let is_same = (entry.kinds, entry.head) == (key.kinds, head) && (text.len() < HEAD || *entry.mnemonic == *text);
        is_same.then_some(entry)
    }
}
