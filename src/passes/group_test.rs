//! The test that a group of floats shares.

use crate::ir::{Builder, Operand};

/// The maximum is taken in chains of this length, to bound the latency.
const CHAIN: usize = 8;

/// Whether the bits of any word lie outside the range from `first` to `last`, which may wrap round.
pub fn any_outside(code: &mut Builder, words: &[Operand], first: u32, last: u32) -> Operand {
    let constant = |bits: u32| Operand::constant(bits.into(), 32);
    let maximum = |code: &mut Builder, values: &[Operand]| {
        values[1..].iter().fold(values[0], |greatest, &value| code.compute("max.u32", &[value, greatest]))
    };
    let keys: Vec<_> =
        words.iter().map(|&word| code.compute("add.s32", &[word, constant(first.wrapping_neg())])).collect();
    let chains: Vec<_> = keys.chunks(CHAIN).map(|chain| maximum(code, chain)).collect();
    let greatest = maximum(code, &chains);
    code.compute("setp.gt.u32", &[greatest, constant(last.wrapping_sub(first))])
}
