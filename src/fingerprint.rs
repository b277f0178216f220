//! Identifies this build of ptx-opt in cache keys.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The hash of the sources changes with each edit. Not inlining it keeps incremental builds small.
#[inline(never)]
fn source_hash() -> &'static str {
    include_str!(concat!(env!("OUT_DIR"), "/source_hash.txt"))
}

/// The version, and a hash of `value` and of ptx-opt's own code, grammar and rules.
pub fn of(value: impl Hash) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((source_hash(), value));
    format!("{}-{hash:016x}", env!("CARGO_PKG_VERSION"))
}

#[cfg(test)]
#[path = "../build/sources.rs"]
mod sources;

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::fs;

    use super::*;

    #[test]
    fn the_hash_is_that_of_the_sources_that_were_built() {
        assert_eq!(source_hash(), sources::hash(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap());
    }

    #[test]
    fn each_kind_of_source_changes_the_hash_and_litter_does_not() {
        let root = tempfile::tempdir().unwrap();
        sources::FOLDERS.iter().for_each(|folder| fs::create_dir_all(root.path().join(folder).join("deep")).unwrap());
        let hash_with = |name: &str, text: &str| {
            fs::write(root.path().join(name), text).unwrap();
            sources::hash(root.path()).unwrap()
        };
        let mut seen = HashSet::new();
        for name in ["src/deep/a.rs", "build/a.rs", "rules/a.rules", "grammar/a.txt", "python/ptx_opt/deep/a.py"] {
            assert!(seen.insert(hash_with(name, "one")) && seen.insert(hash_with(name, "two")), "{name}");
        }
        for litter in ["src/a.rs.orig", "src/.#a.rs", "python/ptx_opt/deep/a.pyc"] {
            assert!(seen.contains(&hash_with(litter, "one")), "{litter}");
        }
    }
}
