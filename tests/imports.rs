//! Imports between the top-level modules run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// For each top-level module, the others that its code names. Tests and comments do not count.
fn imports() -> Imports {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let pattern = |text| Regex::new(text).unwrap();
    let (ignored, path) = (pattern(r"//.*|(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*"), pattern(r"crate::(\w+|\{[^;]*\})"));
    let first_segment = pattern(r"(?:^|[{,]\s*)(\w+)");
    let names = |list: &str| first_segment.captures_iter(list).map(|found| found[1].to_owned()).collect::<Vec<_>>();

    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let mut homes = BTreeMap::new();
    homes.extend(pattern(r"mod (\w+);").captures_iter(&root).map(|found| (found[1].to_owned(), found[1].to_owned())));
    for found in pattern(r"pub use (\w+)::([^;]*);").captures_iter(&root) {
        homes.extend(names(&found[2]).into_iter().map(|name| (name, found[1].to_owned())));
    }

    let mut imports = Imports::new();
    for file in WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_none_or(|extension| extension != "rs") || file.ends_with("tests.rs") {
            continue;
        }
        let top = Path::new(file.strip_prefix(&source).unwrap().iter().next().unwrap());
        let (module, text) = (top.file_stem().unwrap().to_str().unwrap(), fs::read_to_string(&file).unwrap());
        let code = ignored.replace_all(&text, "");
        let used = path.captures_iter(&code).flat_map(|found| names(&found[1])).filter_map(|name| homes.get(&name));
        imports.entry(module.into()).or_default().extend(used.filter(|home| *home != module).cloned());
    }
    imports
}

#[test]
fn no_modules_import_each_other() {
    let mut left = imports();
    assert!(left["peephole"].contains("ir") && left["cli"].contains("optimizer"), "{left:#?}");
    while let Some(leaf) = left.keys().find(|&module| left[module].iter().all(|used| !left.contains_key(used))) {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "some of these import each other: {left:#?}");
}

/// It would share their faults.
#[test]
fn verify_uses_neither_the_analyses_nor_the_engine() {
    let used = &imports()["verify"];
    assert!(["analysis", "peephole", "passes", "optimizer"].iter().all(|&module| !used.contains(module)), "{used:?}");
}
