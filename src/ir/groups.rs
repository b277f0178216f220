//! Many short lists in one allocation.

use super::{filled, with_room};

#[derive(Debug)]
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Groups `(key, item)` pairs by their keys, all below `key_count`, and keeps the order within each group.
    pub fn new(key_count: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = filled(0u32, key_count + 1);
        for &(key, _) in pairs {
            starts[key as usize] += 1;
        }
        let mut total = 0;
        for end in &mut starts {
            total += *end;
            *end = total;
        }
        let mut items: Vec<T> = with_room(pairs.len(), pairs.iter().map(|&(_, item)| item));
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Self { starts, items }
    }

    /// The items of all groups.
    pub fn all(&self) -> &[T] {
        &self.items
    }

    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        let (end, start) = (self.starts[key + 1], self.starts[key]);
        &self.items[start as usize..end as usize]
    }
}
