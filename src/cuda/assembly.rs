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
    pub(super) launches: Vec<LaunchCost>,
}

/// What one launch executes.
#[derive(Clone, Debug)]
pub(super) struct LaunchCost {
    /// Its place in its file.
    pub index: usize,
    pub name: String,
    pub kernel: String,
    /// How many warps it starts, over all the times that it ran.
    pub warps: f64,
    /// For the average warp. `None` if the interpreter did not reach the end.
    pub executed: Option<f64>,
}

/// One function's SASS, with the subroutines that ptxas appends to it.
#[derive(Debug, PartialEq, Eq)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Empty unless ptxas ran with [`LineTable::FLAG`].
    pub lines: LineTable,
    pub(super) sm: u32,
    /// In order.
    pub(super) subroutines: Vec<Subroutine>,
}

/// Code that follows a function's own in its section. It ends where the next starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subroutine {
    /// In bytes.
    pub start: usize,
    /// Whether it is ptxas's own, and not a `.func`.
    pub is_built_in: bool,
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
        Self { stats: stats.into_iter().collect(), ..Self::default() }
    }
}
