//! A table with a lazily made entry for each form, which threads share without a lock.

use std::sync::OnceLock;

use super::Form;

/// Few programs have more forms than this.
const DIRECT: usize = 512;
const BRANCHES: usize = 16;

pub struct ByForm<T> {
    direct: Box<[OnceLock<Box<T>>; DIRECT]>,
    later: [OnceLock<Box<Self>>; BRANCHES],
}

impl<T> Default for ByForm<T> {
    fn default() -> Self {
        Self { direct: Box::new([const { OnceLock::new() }; DIRECT]), later: Default::default() }
    }
}

impl<T> ByForm<T> {
    #[inline(always)]
    pub fn get_or_init(&self, form: &Form, make: impl FnOnce() -> T) -> &T {
        self.cell(form.id as usize).get_or_init(|| Box::new(make()))
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> &OnceLock<Box<T>> {
        self.direct.get(index).unwrap_or_else(|| self.later_cell(index - DIRECT))
    }

    #[cold]
    fn later_cell(&self, index: usize) -> &OnceLock<Box<T>> {
        self.later[index % BRANCHES].get_or_init(Box::default).cell(index / BRANCHES)
    }
}

#[cfg(test)]
mod tests {
    use super::ByForm;

    #[test]
    fn each_index_has_a_cell_of_its_own() {
        let table = ByForm::default();
        for index in (0..20_000).chain(0..20_000) {
            assert_eq!(**table.cell(index).get_or_init(|| Box::new(index)), index);
        }
    }
}
