//! Labels. A reference binds to the innermost one, even a later one, so they resolve after the whole body is read.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Error;
use crate::ir::{InstructionId, TargetsId};
use crate::syntax::{Span, input_error};

pub enum Label {
    Place(InstructionId),
    /// `.branchtargets`
    List(Vec<(Span, Option<u64>)>),
    /// `.callprototype` or `.calltargets`
    Signature,
}

struct Reference {
    name: Span,
    block: u32,
    may_be_undeclared: bool,
}

type Places = SmallVec<[InstructionId; 2]>;

#[derive(Default)]
pub struct Labels<'a> {
    /// The block around each block. Block 0 is outside the body.
    parents: Vec<u32>,
    block: u32,
    defined: FxHashMap<(u32, &'a [u8]), Label>,
    references: Vec<Reference>,
}

impl<'a> Labels<'a> {
    pub fn open(&mut self) {
        self.parents.push(self.block);
        self.block = self.parents.len() as u32;
    }

    pub fn close(&mut self) {
        self.block = self.parent(self.block).unwrap_or(0);
    }

    fn parent(&self, block: u32) -> Option<u32> {
        block.checked_sub(1).map(|index| self.parents[index as usize])
    }

    pub fn define(&mut self, source: &'a [u8], name: Span, label: Label) -> Result<(), Error> {
        match self.defined.insert((self.block, name.text(source)), label) {
            None => Ok(()),
            Some(_) => Err(input_error(source, name.start, format!("label {} is defined twice", name.quote(source)))),
        }
    }

    pub fn refer(&mut self, name: Span, may_be_undeclared: bool) -> TargetsId {
        self.references.push(Reference { name, block: self.block, may_be_undeclared });
        TargetsId::new(self.references.len() - 1)
    }

    /// Each reference's name and places. One that names no code has none.
    pub fn resolve(&self, source: &[u8]) -> Result<Vec<(Span, Places)>, Error> {
        let places = |reference: &Reference| match self.find(reference.block, reference.name.text(source)) {
            Some((_, &Label::Place(place))) => Ok(smallvec![place]),
            Some((block, Label::List(entries))) => self.resolve_list(source, block, entries),
            None if !reference.may_be_undeclared => Err(undeclared(source, reference.name)),
            Some((_, Label::Signature)) | None => Ok(Places::new()),
        };
        self.references.iter().map(|reference| Ok((reference.name, places(reference)?))).collect()
    }

    fn resolve_list(&self, source: &[u8], block: u32, entries: &[(Span, Option<u64>)]) -> Result<Places, Error> {
        let mut places = Places::new();
        for &(name, count) in entries {
            for number in 0..count.unwrap_or(1) {
                let suffix = count.map_or(String::new(), |_| number.to_string());
                match self.find(block, &[name.text(source), suffix.as_bytes()].concat()) {
                    Some((_, &Label::Place(place))) => places.push(place),
                    _ => return Err(undeclared(source, name)),
                }
            }
        }
        Ok(places)
    }

    fn find<'s>(&'s self, block: u32, name: &'s [u8]) -> Option<(u32, &'s Label)> {
        let mut blocks = std::iter::successors(Some(block), |&inner| self.parent(inner));
        blocks.find_map(|block| Some((block, self.defined.get(&(block, name))?)))
    }
}

fn undeclared(source: &[u8], name: Span) -> Error {
    input_error(source, name.start, format!("{} is not declared", name.quote(source)))
}
