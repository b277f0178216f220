//! Compares where two versions load and store, apart from the values.

use rustc_hash::FxHashSet;

use crate::verify::interpreter::program::Program;
use crate::verify::interpreter::thread::Thread;
use crate::verify::interpreter::trace::Access;

/// Whether each thread makes the same accesses in the same order in both versions.
pub fn are_alike(before: &[Thread], after: &[Thread]) -> bool {
    let places = |threads| all(threads).map(|access| (access.address, access.size, access.is_store));
    places(before).eq(places(after))
}

/// The first load of the version after that may fault: neither a variable nor an access of `before` holds its bytes.
pub fn stray_load<'t>(
    before: &[&[Thread]],
    after: &'t [Thread],
    program: &Program,
    is_skewed: bool,
) -> Option<(&'t Thread, Access)> {
    let touched: FxHashSet<_> = before.iter().flat_map(|threads| all(threads)).flat_map(Access::bytes).collect();
    let is_stray = |access: &&Access| {
        !access.is_store
            && !access.bytes().all(|byte| touched.contains(&byte))
            && program.symbols.iter().all(|placed| placed.offset_of(access.address, access.size, is_skewed).is_none())
    };
    after.iter().find_map(|thread| Some((thread, *thread.accesses.iter().find(is_stray)?)))
}

/// The accesses of `before`, by index, that `after` leaves out or makes on the other side of some store.
pub fn moved(before: &Thread, after: &Thread) -> Vec<usize> {
    fn bytes(access: &Access) -> impl Iterator<Item = (u64, u64, bool)> {
        let time = |offset| access.stored_before + if access.is_store { offset } else { 0 };
        access.bytes().zip(0..).map(move |(byte, offset)| (byte, time(offset), access.is_store))
    }
    let kept: FxHashSet<_> = after.accesses.iter().flat_map(bytes).collect();
    (0..before.accesses.len())
        .filter(|&index| !bytes(&before.accesses[index]).all(|byte| kept.contains(&byte)))
        .collect()
}

fn all(threads: &[Thread]) -> impl Iterator<Item = &Access> {
    threads.iter().flat_map(|thread| &thread.accesses)
}
