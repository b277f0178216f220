//! Seeded fuzzing for the private parsers, which the targets in `fuzz/` cannot call.

use std::ops::Range;

use fastrand::Rng;

/// `SEEDS=A..B` runs others.
fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return 0..2000 };
    let (start, end) = range.split_once("..").expect("SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

/// For each seed, `text` after a few random edits, which may insert some of `words`.
pub fn mutations<'a>(text: &'a [u8], words: &'a [&str]) -> impl Iterator<Item = Vec<u8>> + 'a {
    seeds().map(|seed| {
        let (mut rng, mut text) = (Rng::with_seed(seed), text.to_vec());
        for _ in 0..rng.usize(1..6) {
            let mut piece = || {
                let start = rng.usize(..=text.len());
                start..text.len().min(start + rng.usize(..12) / 2)
            };
            let (replaced, copied) = (piece(), piece());
            let new = match rng.u8(..5) {
                0 => vec![rng.u8(..)],
                1 => text[copied].to_vec(),
                2 => Vec::new(),
                _ => words[rng.usize(..words.len())].into(),
            };
            text.splice(replaced, new);
        }
        text
    })
}
