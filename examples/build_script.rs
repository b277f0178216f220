//! A `build.rs` that compiles `src/kernel.cu` with nvcc and optimizes the PTX.
//!
//! ```toml
//! [build-dependencies]
//! ptx-opt = { version = "0.1", default-features = false }
//! ```
//!
//! The crate then embeds the result with `include_str!(concat!(env!("OUT_DIR"), "/kernel.ptx"))`.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use ptx_opt::{Optimizer, Options};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/kernel.cu");
    let path = Path::new(&env::var("OUT_DIR")?).join("kernel.ptx");
    let nvcc = Command::new("nvcc").args(["-ptx", "-arch=sm_90", "src/kernel.cu", "-o"]).arg(&path).status()?;
    if !nvcc.success() {
        return Err(format!("nvcc failed: {nvcc}").into());
    }

    let ptx = fs::read(&path)?;
    let optimized = Optimizer::new(&Options::default())?.optimize(&ptx)?;
    fs::write(&path, optimized.to_vec())?;
    Ok(())
}
