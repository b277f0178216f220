//! Memory as one thread sees it.
//!
//! Between two synchronizing instructions a thread sees fixed contents and its own stores. At each such instruction
//! others may have stored anything, so a new epoch begins, with newly invented contents. That makes a run independent
//! of any schedule, and shows a load that has moved from one epoch to another.

use super::memory::{Bytes, Memory, Window};
use super::program::Fence;
use super::values::mix;

/// Who else may write to an address.
#[derive(Clone, Copy)]
enum Writers {
    Threads,
    Callees,
    None,
}

/// Indexed by [`Writers`].
#[derive(Default)]
pub struct View {
    stored: [Memory; 3],
    epochs: [u64; 3],
    barriers: u64,
}

impl View {
    /// What the thread has stored at an address in this epoch.
    pub fn own(&self, address: u64, width: u32, is_private: bool) -> Bytes {
        self.stored[writers(address, is_private) as usize].read(address, width)
    }

    pub fn store(&mut self, address: u64, bytes: Bytes, is_private: bool) {
        self.stored[writers(address, is_private) as usize].write(address, bytes);
    }

    /// Where the inputs keep what an address holds in this epoch. In the first, that is the address itself.
    pub fn key(&self, address: u64) -> u64 {
        address.wrapping_add(self.epochs[writers(address, false) as usize] << 8)
    }

    pub fn pass(&mut self, fence: Fence) {
        match fence {
            Fence::None => {}
            // All threads see the same after a barrier, whatever else each has passed.
            Fence::Barrier => {
                self.barriers += 1;
                self.begin_epoch(Writers::Threads, mix(self.barriers, 0));
            }
            Fence::Other => self.begin_epoch(Writers::Threads, mix(self.epochs[Writers::Threads as usize], 1)),
            Fence::Call => {
                self.pass(Fence::Other);
                self.begin_epoch(Writers::Callees, mix(self.epochs[Writers::Callees as usize], 2));
            }
        }
    }

    fn begin_epoch(&mut self, writers: Writers, epoch: u64) {
        self.epochs[writers as usize] = epoch;
        self.stored[writers as usize].clear();
    }
}

fn writers(address: u64, is_private: bool) -> Writers {
    match Window::of_address(address) {
        Window::Global | Window::Shared => Writers::Threads,
        Window::Local if !is_private => Writers::Callees,
        Window::Local | Window::Constant | Window::Parameter => Writers::None,
    }
}
