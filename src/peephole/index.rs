//! The rule index: from what is known at an instruction to the few rules that may match there.
//!
//! A candidate must pass two tests, each a bit mask. The code that feeds the root must have the features that it needs,
//! and it must not have failed before on nothing but the facts of the sources. Real code repeats few features and few
//! facts, so each mask is made when it is first met, and kept from one function for the next.

use rustc_hash::FxHashMap;

use super::catalog::{Candidate, Catalog, FormEntry};
use super::features::LocalFeatures;
use crate::analysis::{TransferId, Transfers};
use crate::isa::{Form, Platform};

/// A bit for each candidate in one group of a form's.
type Mask = u64;
const GROUP_SIZE: usize = Mask::BITS as usize;
/// How many masks of features are kept from one function for the next.
const KEPT: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct IndexKey {
    form: u32,
    transfer: TransferId,
    features: LocalFeatures,
}

impl IndexKey {
    #[inline(always)]
    pub fn new(form: &Form, transfer: TransferId, entry: &FormEntry, around: LocalFeatures) -> Self {
        let features = LocalFeatures { near: around.near & entry.relevant.near, far: around.far & entry.relevant.far };
        Self { form: form.id, transfer, features }
    }
}

#[derive(Default)]
pub struct RuleIndex {
    /// The catalog and the platform that the masks are for.
    setting: Option<(usize, Platform)>,
    /// By form, group and features.
    fitting: FxHashMap<(u32, u32, LocalFeatures), Mask>,
    /// By group, and then by transfer.
    ruled_out: Vec<Vec<Mask>>,
}

impl RuleIndex {
    /// Forgets what does not hold for the next function. The numbers of transfers are part of the keys.
    pub fn prepare(&mut self, catalog: &Catalog, platform: Platform, transfers: &mut Transfers) {
        let setting = Some((catalog.serial, platform));
        if transfers.trim() || self.setting != setting || self.fitting.len() > KEPT {
            *self = Self { setting, ..Self::default() };
        }
    }

    /// The first of a form's candidates, from the place `start` on, that may match.
    #[inline(always)]
    pub fn find(&mut self, key: IndexKey, entry: &FormEntry, mut start: usize) -> Option<usize> {
        while start < entry.candidates.len() {
            let group = start / GROUP_SIZE;
            let known = self.fitting.get(&(key.form, group as u32, key.features)).copied();
            let fitting = known.unwrap_or_else(|| self.add(key, entry, group));
            let ruled_out = self.ruled_out.get(group).and_then(|masks| masks.get(key.transfer.index()));
            match (fitting & !ruled_out.unwrap_or(&0)) >> (start % GROUP_SIZE) {
                0 => start = (group + 1) * GROUP_SIZE,
                left => return Some(start + left.trailing_zeros() as usize),
            }
        }
        None
    }

    #[cold]
    fn add(&mut self, key: IndexKey, entry: &FormEntry, group: usize) -> Mask {
        let LocalFeatures { near, far } = key.features;
        let fits = |one: &Candidate| near.include(one.needs.near) && far.include(one.needs.far);
        let candidates = entry.candidates[group * GROUP_SIZE..].iter().zip(0..GROUP_SIZE);
        let fitting = candidates.map(|(candidate, bit)| Mask::from(fits(candidate)) << bit).sum();
        self.fitting.insert((key.form, group as u32, key.features), fitting);
        fitting
    }

    /// Takes out a candidate that fails wherever the form and the facts are the key's.
    pub fn rule_out(&mut self, key: IndexKey, place: usize) {
        if key.transfer != TransferId::NONE {
            let masks = grown_to(&mut self.ruled_out, place / GROUP_SIZE);
            *grown_to(masks, key.transfer.index()) |= 1 << (place % GROUP_SIZE);
        }
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    list.resize_with(list.len().max(index + 1), T::default);
    &mut list[index]
}
