//! The rule index: from what is known at an instruction to the few rules that may match there.
//!
//! The key is the form, the facts of the sources and the features of the code that feeds them. Real code repeats few
//! keys, so each one's list is made when it is first met, and kept from one function for the next. A rule leaves a list
//! once it has failed on nothing but the key. So the cost of an instruction does not grow with the number of rules.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::catalog::{Catalog, FormEntry};
use super::features::LocalFeatures;
use crate::analysis::{TransferId, Transfers};
use crate::isa::{Form, Platform};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IndexKey {
    /// The form's id, and the transfer of its sources' facts.
    root: u64,
    features: LocalFeatures,
}

impl IndexKey {
    #[inline(always)]
    pub fn new(form: &Form, transfer: TransferId, entry: &FormEntry, around: LocalFeatures) -> Self {
        let features = LocalFeatures { near: around.near & entry.relevant.near, far: around.far & entry.relevant.far };
        Self { root: u64::from(form.id) << 32 | transfer.index() as u64, features }
    }

    fn has_facts(&self) -> bool {
        self.root as u32 != TransferId::NONE.index() as u32
    }
}

/// How many candidates all lists may hold before the index starts afresh.
const MOST_CANDIDATES: usize = 1 << 22;

#[derive(Default)]
pub struct RuleIndex {
    /// The catalog and the platform that the lists are for.
    setting: Option<(usize, Platform)>,
    lists: FxHashMap<IndexKey, Range<u32>>,
    /// Indices into the candidates of a form.
    candidates: Vec<u32>,
}

impl RuleIndex {
    /// Forgets what does not hold for the next function. The numbers of transfers are part of the keys.
    pub fn prepare(&mut self, catalog: &Catalog, platform: Platform, transfers: &mut Transfers) {
        let setting = Some((catalog.serial, platform));
        if transfers.trim() || self.setting != setting || self.candidates.len() + self.lists.len() > MOST_CANDIDATES {
            *self = Self { setting, ..Self::default() };
        }
    }

    /// The places of a key's candidates, in order of precedence.
    #[inline(always)]
    pub fn find(&mut self, key: IndexKey, entry: &FormEntry) -> Range<u32> {
        self.lists.get(&key).cloned().unwrap_or_else(|| self.add(key, entry))
    }

    #[cold]
    fn add(&mut self, key: IndexKey, entry: &FormEntry) -> Range<u32> {
        let LocalFeatures { near, far } = key.features;
        let fitting = entry
            .candidates
            .iter()
            .zip(0..)
            .filter(|(one, _)| near.include(one.needs.near) && far.include(one.needs.far));
        let start = self.candidates.len() as u32;
        self.candidates.extend(fitting.map(|(_, index)| index));
        self.lists.entry(key).or_insert(start..self.candidates.len() as u32).clone()
    }

    /// The index among its form's candidates of the one at a place.
    pub fn candidate(&self, place: u32) -> usize {
        self.candidates[place as usize] as usize
    }

    /// Takes out a candidate that fails wherever the form and the facts are the key's. Later ones keep their places.
    pub fn rule_out(&mut self, key: IndexKey, place: u32) {
        if let Some(list) = self.lists.get_mut(&key).filter(|_| key.has_facts()) {
            self.candidates[list.start as usize..=place as usize].rotate_right(1);
            list.start += 1;
        }
    }
}
