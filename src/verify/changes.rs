//! Which instructions differ between the two versions, and which of those have run.

use rustc_hash::FxHashMap;

use super::program::Program;
use crate::ir::InstructionId;

pub struct Changes {
    /// For each version, by instruction.
    pub is_changed: [Vec<bool>; 2],
    pub is_pending: [Vec<bool>; 2],
    pub total: usize,
    pub executed: usize,
}

impl Changes {
    /// An instruction is changed if its text occurs more often in one version than in the other, or failing any
    /// such, if it has moved.
    pub fn new(programs: &[Program; 2]) -> Self {
        let texts = programs.each_ref().map(|program| {
            let text = |at| program.function.text(InstructionId::new(at)).iter().copied();
            let squeezed = |at| text(at).filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
            (0..program.steps.len()).map(squeezed).collect::<Vec<_>>()
        });
        let mut counts = FxHashMap::<&[u8], [u32; 2]>::default();
        for (side, texts) in texts.iter().enumerate() {
            texts.iter().for_each(|text| counts.entry(text).or_default()[side] += 1);
        }
        let is_reordering = counts.values().all(|[before, after]| before == after);
        let is_changed = [0, 1].map(|side| {
            let is_changed = |(at, text): (usize, &Vec<u8>)| match is_reordering {
                true => *text != texts[1 - side][at],
                false => counts[&text[..]][side] > counts[&text[..]][1 - side],
            };
            texts[side].iter().enumerate().map(is_changed).collect::<Vec<_>>()
        });
        let total = is_changed.iter().flatten().filter(|&&is_changed| is_changed).count();
        Self { is_pending: is_changed.clone(), is_changed, total, executed: 0 }
    }

    pub fn note_executed(&mut self, side: usize, at: usize) {
        self.executed += usize::from(std::mem::take(&mut self.is_pending[side][at]));
    }
}
