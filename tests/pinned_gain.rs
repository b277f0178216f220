//! Pins what ptxas makes of the optimized corpus, so that a loss of gain fails. `BLESS=1` updates the pins.
#![cfg(feature = "cli")]

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use ptx_opt::cuda::{KernelStats, ModuleComparison, Ptxas};
use ptx_opt::launch::{KernelLaunch, LaunchFile, Signature};
use ptx_opt::syntax::Module;
use ptx_opt::{Optimizer, Options};
use rayon::prelude::*;
use walkdir::WalkDir;

const PINS: &str = "tests/data/pinned_gain.txt";
const LAUNCHES: &str = "corpus/launches.toml";
/// Swapping two operands can move ptxas's counts by this much.
const NOISE: f64 = 0.01;
/// A mean gain beyond this must be pinned, or it could be lost again unseen.
const UNPINNED_GAIN: f64 = 0.01;

/// By what they count and where. Lower is better in each.
type Figures = BTreeMap<String, f64>;

fn measure(path: &Path, optimizer: &Optimizer, file: &LaunchFile) -> Figures {
    let text = optimizer.optimize(&fs::read(path).unwrap()).unwrap().to_vec();
    let signatures = Signature::all(&Module::parse(&text).unwrap());
    let launches = file.matches(Some(path), &signatures).into_iter().map(|found| {
        let kernel = found.kernel.unwrap();
        KernelLaunch { index: found.index, kernel: kernel.name.clone(), binding: found.launch.bind(kernel).unwrap() }
    });
    let ptxas = Ptxas::find(None).unwrap().with_line_tables();
    let (mut assembly, assembler) = ptxas.assemble(&text).unwrap();
    assembly.estimate_costs(&text, &launches.collect::<Vec<_>>()).unwrap();

    let name = path.strip_prefix("corpus/ptx").unwrap().display();
    let sum = |figure: fn(&KernelStats) -> u32| f64::from(assembly.values().map(figure).sum::<u32>());
    let mut figures = Figures::from([
        (format!("instructions {name}"), sum(|stats| stats.instructions)),
        (format!("spills {name}"), sum(|stats| stats.spills)),
        (format!("warps-below-64 {name}"), sum(|stats| 64 - stats.warps)),
    ]);
    for launch in ModuleComparison::new(assembler.arch(), &assembly, &assembly).unwrap().launches {
        figures.insert(format!("executed {}", launch.name), launch.executed.expect("the launch ends")[0]);
    }
    figures.retain(|_, figure| *figure > 0.0);
    figures
}

#[test]
fn the_corpus_gains_what_it_did() {
    let (optimizer, launches) = (Optimizer::new(&Options::default()).unwrap(), fs::read(LAUNCHES).unwrap());
    let launches = LaunchFile::parse(LAUNCHES, &launches).unwrap();
    let files: Vec<_> = WalkDir::new("corpus/ptx").into_iter().map(|entry| entry.unwrap().into_path()).collect();
    let files = files.par_iter().filter(|path| path.is_file());
    let figures: Figures = files.flat_map(|path| measure(path, &optimizer, &launches)).collect();
    assert_eq!(figures.keys().filter(|key| key.starts_with("executed")).count(), launches.launches.len());
    if env::var_os("BLESS").is_some() {
        fs::write(PINS, figures.iter().map(|(key, figure)| format!("{key} {figure}\n")).collect::<String>()).unwrap();
    }

    let pins = fs::read_to_string(PINS).unwrap();
    let pins = pins.lines().map(|line| line.rsplit_once(' ').unwrap());
    let pins: Figures = pins.map(|(key, figure)| (key.to_owned(), figure.parse().unwrap())).collect();
    let loss = |(key, &figure): (&String, &f64)| {
        let pin = pins.get(key).copied().unwrap_or(0.0);
        (figure > pin * (1.0 + NOISE)).then(|| format!("{key}: {pin} -> {figure}\n"))
    };
    let losses: String = figures.iter().filter_map(loss).collect();
    assert!(losses.is_empty(), "if these losses are meant, run with BLESS=1:\n{losses}");
    for kind in ["instructions", "executed"] {
        let of_kind = figures.iter().filter(|(key, _)| key.starts_with(kind));
        let changes: Vec<_> = of_kind.map(|(key, figure)| figure / pins[key] - 1.0).collect();
        let mean = changes.iter().sum::<f64>() / changes.len() as f64;
        assert!(mean <= NOISE / 10.0, "{kind} rose by {:.2}%: if that is meant, run with BLESS=1", 100.0 * mean);
        assert!(mean >= -UNPINNED_GAIN, "{kind} fell by {:.2}%: pin the gain with BLESS=1", -100.0 * mean);
    }
}
