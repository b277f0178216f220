//! Lets a seeded test run on other seeds.

use std::ops::Range;

/// The range in the variable `SEEDS`, such as `1000..21000`, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return default };
    let (first, end) = range.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}
