//! Any bytes as a module: an error is fine, but a panic, a hang or a broken output is not.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ptx_opt::{ErrorKind, Optimizer, Options, validate};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::new(&Options::default()).unwrap());

fuzz_target!(|source: &[u8]| {
    let validity = validate(source);
    match OPTIMIZER.optimize(source) {
        Ok(optimized) if validity.is_ok() => validate(&optimized.to_vec()).expect("valid input gives valid output"),
        Ok(_) => {}
        Err(error) => assert!(error.kind == ErrorKind::Input && validity.is_err(), "{error}"),
    }
});
