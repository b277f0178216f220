//! Results that a thread keeps from one function for the next. They save time and change no output.

use super::catalog::Catalog;
use super::gates::{Candidates, SHARED_BIT};
use super::passes::Shuffles;
use crate::analysis::{TransferId, Transfers};
use crate::isa::Platform;

#[derive(Default)]
pub struct Memo {
    pub transfers: Transfers,
    pub shuffles: Shuffles,
    pub refuted: Refuted,
}

impl Memo {
    /// Forgets what does not hold for the next sweep, and all transfers if many have gathered.
    pub fn prepare(&mut self, catalog: &Catalog, platform: Platform) {
        let setting = Some((catalog.serial, platform));
        if self.transfers.trim() || self.refuted.setting != setting {
            self.refuted = Refuted { setting, by_transfer: Vec::new() };
        }
    }
}

/// The candidates that have failed on nothing but a root's form and what is known of its sources.
#[derive(Default)]
pub struct Refuted {
    setting: Option<(usize, Platform)>,
    by_transfer: Vec<Candidates>,
}

impl Refuted {
    #[inline(always)]
    pub fn at(&self, transfer: TransferId) -> Candidates {
        self.by_transfer.get(transfer.index()).copied().unwrap_or(0)
    }

    pub fn add(&mut self, transfer: TransferId, candidate: Candidates) {
        if transfer != TransferId::NONE {
            self.by_transfer.resize(self.by_transfer.len().max(transfer.index() + 1), 0);
            self.by_transfer[transfer.index()] |= candidate & !SHARED_BIT;
        }
    }
}
