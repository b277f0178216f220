//! Which input instruction each instruction of an edited module stands for.

use std::ops::Range;

use crate::edit::{Edit, Optimized};

/// Maps byte offsets of an optimized module to those of its input under the same header.
pub struct Origins {
    edits: Vec<Placed>,
    header_growth: isize,
}

struct Placed {
    /// Its text in the output, and the range that it replaced.
    output: Range<usize>,
    input: Range<usize>,
    is_exact: bool,
    origins: Vec<(u32, u32)>,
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
            let (output, input) = (output..output + edit.text.len(), input..input + edit.range.len());
            Placed { output, input, is_exact: is_exact(edit), origins: edit.origins.clone() }
        };
        Self { edits: module.functions.iter().flat_map(|function| &function.edits).map(entry).collect(), header_growth }
    }

    pub fn get(&self, offset: usize) -> Option<usize> {
        let Some(last) = self.edits.partition_point(|edit| edit.output.start <= offset).checked_sub(1) else {
            return Some(offset);
        };
        let Placed { output, input, is_exact, origins } = &self.edits[last];
        if offset >= output.end {
            return Some(input.end + offset - output.end);
        }
        let earlier = &origins[..origins.partition_point(|&(start, _)| start as usize <= offset - output.start)];
        let copied = earlier.last().map(|&(_, origin)| (origin as usize).wrapping_add_signed(self.header_growth));
        // Only the steps of a rewrite can be approximate, and a copy holds much else.
        copied.or(is_exact.then_some(input.start))
    }
}
