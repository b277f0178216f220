//! What ptxas made of a module.

use std::collections::{BTreeMap, btree_map};
use std::ops::Deref;
use std::sync::Arc;

use super::{KernelStats, LineTable};

/// The functions that have code of their own: the kernels, and in relocatable code the rest too. It dereferences to
/// their figures.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub(super) stats: BTreeMap<String, KernelStats>,
    pub(super) code: BTreeMap<String, Arc<MachineCode>>,
}

/// One function's SASS, with the subroutines that ptxas appends to it.
#[derive(Debug, PartialEq, Eq)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Empty unless ptxas ran with [`LineTable::FLAG`].
    pub lines: LineTable,
}

impl Assembly {
    pub fn code(&self, function: &str) -> Option<&MachineCode> {
        self.code.get(function).map(Arc::as_ref)
    }

    pub fn into_keys(self) -> impl Iterator<Item = String> {
        self.stats.into_keys()
    }
}

impl Deref for Assembly {
    type Target = BTreeMap<String, KernelStats>;

    fn deref(&self) -> &Self::Target {
        &self.stats
    }
}

impl IntoIterator for Assembly {
    type Item = (String, KernelStats);
    type IntoIter = btree_map::IntoIter<String, KernelStats>;

    fn into_iter(self) -> Self::IntoIter {
        self.stats.into_iter()
    }
}

impl FromIterator<(String, KernelStats)> for Assembly {
    fn from_iter<I: IntoIterator<Item = (String, KernelStats)>>(stats: I) -> Self {
        Self { stats: stats.into_iter().collect(), code: BTreeMap::new() }
    }
}
