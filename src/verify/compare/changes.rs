//! Which instructions differ between the two versions.

use rustc_hash::FxHashMap;

use crate::ir::InstructionId;
use crate::verify::interpreter::program::{Action, Program};

/// Marks in each version the instructions whose text it has more often than the other, or failing any, those that moved.
pub fn changed_instructions(programs: &[Program; 2]) -> [Vec<bool>; 2] {
    let texts = programs.each_ref().map(|program| {
        let text = |at| without_spaces(program.function.text(InstructionId::new(at)));
        (0..program.steps.len()).map(text).collect::<Vec<_>>()
    });
    let mut counts = FxHashMap::<&[u8], [u32; 2]>::default();
    for (side, texts) in texts.iter().enumerate() {
        texts.iter().for_each(|text| counts.entry(text).or_default()[side] += 1);
    }
    let is_reordering = counts.values().all(|[before, after]| before == after);
    [0, 1].map(|side| {
        let is_changed = |(at, text): (usize, &Vec<u8>)| match is_reordering {
            true => *text != texts[1 - side][at],
            false => counts[&text[..]][side] > counts[&text[..]][1 - side],
        };
        texts[side].iter().enumerate().map(is_changed).collect()
    })
}

/// Whether the stores of both versions have, one by one, the same form and the same address as it is written.
pub fn have_one_order_of_stores(programs: &[Program; 2]) -> bool {
    let stores = |side: usize| {
        let Program { function, steps, .. } = &programs[side];
        let is_store = |&at: &usize| matches!(steps[at].action, Action::Store { .. } | Action::AsyncCopy);
        (0..steps.len()).filter(is_store).map(move |at| {
            let address = function.text(InstructionId::new(at)).split(|byte| b"[]".contains(byte)).nth(1);
            (steps[at].form, steps[at].is_private, address.map(without_spaces))
        })
    };
    stores(0).eq(stores(1))
}

pub fn without_spaces(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}
