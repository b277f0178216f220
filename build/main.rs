//! Indexes `grammar/` and `rules/`. The tool starts once per file in a build, so it should parse only the rows and
//! the rules of the instructions that it meets.
//!
//! Also hashes the sources, for cache keys.

mod grammar;
mod rules;
mod sources;

/// The parts of the library that reading rules takes. Not all of each is needed here.
#[allow(dead_code)]
#[path = "../src/isa"]
mod isa {
    mod shape;
    mod words;

    pub use shape::{Shape, Shapes};
    pub use words::{Class, Modifier, Modifiers, Opcode, Type};
}

#[allow(dead_code)]
#[path = "../src/rules"]
mod language {
    pub mod outline;
    pub mod summary;
    pub mod template;
}

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    sources::FOLDERS.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    fs::write(out.join("source_hash.txt"), sources::hash(".".as_ref())?)?;
    fs::write(out.join("grammar.rs"), grammar::index()?)?;
    Ok(fs::write(out.join("rules.rs"), rules::index()?)?)
}
