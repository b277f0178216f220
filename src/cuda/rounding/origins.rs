//! Which input instruction each instruction of an edited module stands for.

use std::ops::Range;

use crate::edit::{Edit, Optimized};

/// Maps byte offsets of an optimized module to those of its input under the same header.
pub struct Origins {
    /// For each edit: its text in the output, the range that it replaced, and whether it is checked.
    edits: Vec<(Range<usize>, Range<usize>, bool)>,
}

impl Origins {
    /// The instructions of an edit that `is_exact` rejects stand for nothing, and so go unchecked.
    pub fn of(module: &Optimized, is_exact: impl Fn(&Edit) -> bool) -> Self {
        let growth = |edit: &Edit| edit.text.len() as isize - edit.range.len() as isize;
        let header_growth: isize = module.header.iter().map(growth).sum();
        let mut total_growth = header_growth;
        let entry = |edit: &Edit| {
            let [output, input] = [total_growth, header_growth].map(|by| edit.range.start.wrapping_add_signed(by));
            total_growth += growth(edit);
            (output..output + edit.text.len(), input..input + edit.range.len(), is_exact(edit))
        };
        Self { edits: module.functions.iter().flat_map(|function| &function.edits).map(entry).collect() }
    }

    pub fn get(&self, offset: usize) -> Option<usize> {
        let Some(last) = self.edits.partition_point(|(output, ..)| output.start <= offset).checked_sub(1) else {
            return Some(offset);
        };
        let (output, input, is_exact) = &self.edits[last];
        if offset < output.end { is_exact.then_some(input.start) } else { Some(input.end + offset - output.end) }
    }
}
