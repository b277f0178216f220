//! The contract, on what real compilers emit.

use std::fs;

use ptx_opt::{Optimizer, Options, PARALLEL_BYTES, validate};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::support::{assemble, output, selecting};

/// Each file's path and text.
fn corpus() -> Vec<(String, Vec<u8>)> {
    let entries = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/ptx")).sort_by_file_name();
    let files = entries.into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let corpus: Vec<_> =
        files.map(|file| (file.path().display().to_string(), fs::read(file.path()).unwrap())).collect();
    assert!(corpus.len() > 40);
    corpus
}

#[test]
fn without_rules_every_byte_is_reproduced() {
    let optimizer = Optimizer::new(&Options { ignore: vec!["all".into()], ..Options::default() }).unwrap();
    for (path, source) in corpus() {
        assert_eq!(validate(&source), Ok(()), "{path}");
        assert!(optimizer.optimize(&source).unwrap().to_vec() == source, "{path}");
    }
}

#[test]
fn a_second_run_changes_nothing() {
    let everything = Options { allow_approx: true, speculative: true, ..Options::default() };
    for options in [Options::default(), everything, selecting(&["retype", "bfe", "mixed"])] {
        let optimizer = Optimizer::new(&options).unwrap();
        for (path, source) in corpus() {
            let once = optimizer.optimize(&source).unwrap().to_vec();
            assert!(!optimizer.optimize(&once).unwrap().is_changed(), "{path} with {options:?}");
        }
    }
}

#[test]
fn the_output_depends_neither_on_threads_nor_on_earlier_modules() {
    let (corpus, shared) = (corpus(), Optimizer::new(&Options::default()).unwrap());
    let pools = [1, 2, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    // A comment makes a module large enough for its functions to run in parallel.
    let padding = format!("\n//{}", " ".repeat(PARALLEL_BYTES)).into_bytes();
    for (path, source) in &corpus {
        let [padded, expected] = [source, &output(source)].map(|text| [&text[..], &padding].concat());
        for pool in &pools {
            assert!(pool.install(|| shared.optimize(&padded)).unwrap().to_vec() == expected, "{path}");
        }
    }
}

#[test]
fn windows_line_ends_give_the_same_rewrites() {
    let with_crlf = |text: &[u8]| str::from_utf8(text).unwrap().replace('\n', "\r\n");
    for (path, source) in corpus() {
        assert!(output(with_crlf(&source)) == with_crlf(&output(&source)).as_bytes(), "{path}");
    }
}

#[test]
fn ptxas_accepts_the_output() {
    let outputs: Vec<_> =
        corpus().into_iter().filter_map(|(_, old)| Some(output(&old)).filter(|new| *new != old)).collect();
    assert!(outputs.len() > 30);
    outputs.par_iter().for_each(|module| assemble(module));
}
