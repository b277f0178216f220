//! Whatever passes for a valid module must compute the same once it is optimized.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ptx_opt::verify::{Settings, Verdict, verify};
use ptx_opt::{Optimizer, Options};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::new(&Options::default()).unwrap());

fuzz_target!(|source: &[u8]| {
    let Ok(optimized) = OPTIMIZER.optimize(source) else { return };
    for finding in verify(source, &optimized.to_vec(), Settings { seed: 0, effort: 0.005 }).unwrap() {
        assert!(!matches!(finding.verdict, Verdict::Mismatch { .. }), "{finding:?}");
    }
});
