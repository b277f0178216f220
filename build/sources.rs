//! Hashes every file that has a say in the output.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

pub const FOLDERS: [&str; 5] = ["build", "grammar", "python/ptx_opt", "rules", "src"];
const EXTENSIONS: [&str; 4] = ["py", "rs", "rules", "txt"];

/// The result does not depend on where `root` is, so machines that build the same sources can share a cache.
pub fn hash(root: &Path) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for entry in FOLDERS.iter().flat_map(|folder| WalkDir::new(root.join(folder)).sort_by_file_name()) {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.path().extension().is_some_and(|found| EXTENSIONS.iter().any(|&known| found == known)) {
            (entry.path().strip_prefix(root).ok(), fs::read(entry.path())?).hash(&mut hasher);
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}
