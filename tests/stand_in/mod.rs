//! Builds the stand-in for the CUDA driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// The path of its `libcuda.so.1`.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let cuda = env::var("CUDA_HOME").expect("the stand-in needs cuda.h: run the tests through scripts/with-tools");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!("stand-in-", env!("CARGO_CRATE_NAME")));
    fs::create_dir_all(&folder).unwrap();
    let library = folder.join("libcuda.so.1");
    let mut compiler = Command::new("g++");
    compiler.args(["-std=c++17", "-Wall", "-Werror", "-shared", "-fPIC", &format!("-I{cuda}/include"), "-o"]);
    compiler.arg(&library).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_in/driver.cpp"));
    assert!(compiler.status().unwrap().success());
    library
});
