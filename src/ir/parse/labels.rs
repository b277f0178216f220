//! Labels. A reference binds to the innermost one, even a later one, so they resolve after the whole body is read.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use crate::Error;
use crate::ir::{InstructionId, Label, LabelId, with_room};
use crate::syntax::{Span, input_error};

/// A name in an instruction that no declaration explains.
pub struct Reference {
    pub name: Span,
    pub instruction: InstructionId,
    scope: u32,
    may_be_undeclared: bool,
}

/// A `.branchtargets` list. An entry `a<3>` has its count.
struct TargetList {
    label: LabelId,
    scope: u32,
    entries: Vec<(Span, Option<u64>)>,
}

pub struct Labels<'a> {
    /// The scope around each scope. Scope 0 is outside the body.
    parents: Vec<u32>,
    scope: u32,
    /// `None` is the name of a `.callprototype` or of `.calltargets`.
    defined: FxHashMap<(u32, &'a [u8]), Option<LabelId>>,
    tables: Vec<TargetList>,
    pub labels: Vec<Label>,
    pub references: Vec<Reference>,
}

impl<'a> Labels<'a> {
    /// With room for the labels that a body of `size` bytes is likely to have.
    pub fn new(size: usize) -> Self {
        let count = size / 512;
        Self {
            parents: with_room(0, []),
            scope: 0,
            defined: FxHashMap::with_capacity_and_hasher(count, FxBuildHasher),
            tables: Vec::new(),
            labels: with_room(count, []),
            references: with_room(count, []),
        }
    }

    pub fn open(&mut self) {
        self.parents.push(self.scope);
        self.scope = self.parents.len() as u32;
    }

    pub fn close(&mut self) {
        self.scope = self.parent(self.scope).unwrap_or(0);
    }

    fn parent(&self, scope: u32) -> Option<u32> {
        scope.checked_sub(1).map(|index| self.parents[index as usize])
    }

    pub fn define_place(&mut self, source: &'a [u8], name: Span, place: InstructionId) -> Result<LabelId, Error> {
        let id = LabelId::new(self.labels.len());
        self.labels.push(Label { name, targets: smallvec![place], entries: Vec::new() });
        self.define(source, name, Some(id)).map(|()| id)
    }

    pub fn define_table(
        &mut self,
        source: &'a [u8],
        name: Span,
        entries: Vec<(Span, Option<u64>)>,
    ) -> Result<(), Error> {
        let label = LabelId::new(self.labels.len());
        self.labels.push(Label { name, targets: SmallVec::new(), entries: Vec::new() });
        self.tables.push(TargetList { label, scope: self.scope, entries });
        self.define(source, name, Some(label))
    }

    pub fn define(&mut self, source: &'a [u8], name: Span, label: Option<LabelId>) -> Result<(), Error> {
        match self.defined.insert((self.scope, name.text(source)), label) {
            None => Ok(()),
            Some(_) => Err(input_error(source, name.start, format!("label {} is defined twice", name.quote(source)))),
        }
    }

    /// Returns a stand-in for the label: the index of the reference.
    pub fn refer(&mut self, name: Span, instruction: InstructionId, may_be_undeclared: bool) -> LabelId {
        self.references.push(Reference { name, instruction, scope: self.scope, may_be_undeclared });
        LabelId::new(self.references.len() - 1)
    }

    /// `None` if the reference names no code.
    pub fn resolve(&self, source: &[u8], reference: &Reference) -> Result<Option<LabelId>, Error> {
        match self.find(reference.scope, reference.name.text(source)) {
            None if !reference.may_be_undeclared => Err(undeclared(source, reference.name)),
            found => Ok(found.flatten()),
        }
    }

    pub fn resolve_tables(&mut self, source: &[u8]) -> Result<(), Error> {
        let is_table = |id: LabelId| self.tables.binary_search_by_key(&id, |table| table.label).is_ok();
        for table in &self.tables {
            let mut entries = Vec::new();
            for &(name, count) in &table.entries {
                for number in 0..count.unwrap_or(1) {
                    let suffix = count.map_or(String::new(), |_| number.to_string());
                    let found = self.find(table.scope, &[name.text(source), suffix.as_bytes()].concat()).flatten();
                    entries.push(found.filter(|&id| !is_table(id)).ok_or_else(|| undeclared(source, name))?);
                }
            }
            let targets = entries.iter().map(|entry| self.labels[entry.index()].targets[0]).collect();
            let label = &mut self.labels[table.label.index()];
            (label.targets, label.entries) = (targets, entries);
        }
        Ok(())
    }

    fn find(&self, scope: u32, name: &[u8]) -> Option<Option<LabelId>> {
        let mut scopes = std::iter::successors(Some(scope), |&inner| self.parent(inner));
        scopes.find_map(|scope| self.defined.get(&(scope, name)).copied())
    }
}

fn undeclared(source: &[u8], name: Span) -> Error {
    input_error(source, name.start, format!("{} is not declared", name.quote(source)))
}
