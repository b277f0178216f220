//! The seeded kernels of the other tests, made fit for a GPU: each thread gets memory of its own.

#[path = "../rounding/generator.rs"]
mod floats;
#[path = "../random_functions/generator.rs"]
mod functions;
#[path = "../random_functions/templates.rs"]
mod templates;

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use ptx_opt::Example;
use ptx_opt::cuda::driver::LaunchConfig;
use ptx_opt::semantics::Sampler;
use regex::Regex;

use crate::twins::{OPTIMIZER, Twin, versions};

/// The words that each thread has of a buffer.
const WORDS: usize = 1024;

pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return default };
    let (first, end) = range.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Moves each of the pointers to the thread's own words.
fn own_words(pointers: &[&str]) -> String {
    let advance = |pointer| format!("mad.wide.u32 {pointer}, row, {}, {pointer};", 4 * WORDS);
    let row = "mov.u32 row, %tid.x; mov.u32 y, %tid.y; mad.lo.u32 row, y, 32, row;";
    format!("{{ .reg .b32 row, y; {row} {} }}", pointers.iter().map(advance).collect::<String>())
}

/// A kernel of `tests/rounding`, on floats whose products are inexact. `None` if the optimizer leaves it alone.
pub fn float_kernel(seed: u64) -> Option<Twin> {
    const LOAD: &str = "ld.param.u64 %at, [data];";
    let kernel = floats::kernel(seed).replace(LOAD, &format!("{LOAD} {}", own_words(&["%at"])));
    let versions = versions(format!(".version 8.0\n.target sm_90\n.address_size 64\n{kernel}"))?;
    let mut rng = Rng::with_seed(seed);
    let word = |index| match index % WORDS {
        // The kernel counts trips with this word, and divides by it.
        4 => rng.u32(1..200),
        _ => ((8.0 * rng.f64() - 4.0) as f32).to_bits(),
    };
    let buffers = vec![(0..128 * WORDS).map(word).collect()];
    let config = LaunchConfig { grid: [1; 3], block: [128, 1, 1], shared: 0 };
    Some(Twin { name: format!("seed {seed}"), kernel: format!("k{seed}"), versions, config, buffers })
}

/// A function of `tests/random_functions`, on edge values. `None` if PTX leaves its results open.
pub fn function(seed: u64) -> Option<Twin> {
    static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
        let examples = OPTIMIZER.rules().iter().filter_map(|rule| rule.example());
        examples.filter(|example| example.target.len() == "sm_90".len()).collect()
    });
    // Jumps skip definitions, and loops may not end. The rest race, leave the buffers, or differ from run to run.
    static IS_OPEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"%result|L0:|EXAMPLE|\[(tile|%r)|\.sync|%clock|%warpid|%smid|sm_1|(addc|subc|madc)\.").unwrap()
    });
    static DIVISION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(@\S+ )?((?:div|rem)\.[us](\d+) [^;]*), (%[\w.]+|0|-1);").unwrap());
    static SHARED_MEMORY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(ld|st)\.shared([^;]*)\[tile").unwrap());
    static BACK_EDGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"@(%p\d+) bra LOOP").unwrap());

    let source = functions::random_module(seed, &EXAMPLES);
    let source = SHARED_MEMORY.replace_all(&source, "$1.global$2[%out").replace("[%a+", "[%out+");
    if IS_OPEN.is_match(&source) {
        return None;
    }
    let pointers = own_words(&["%in", "%out"]);
    let source =
        source.replace(".version 9.4", ".version 8.0").replace("%trips, 0;", &format!("%trips, 0; {pointers}"));
    let source = source.replace("%t, 1024;\nadd.s64 %in", "%t, 0;\nadd.s64 %in");
    let source = DIVISION.replace_all(
        &source,
        "{ .reg .b$3 y; .reg .pred is_open; mov.b$3 y, $4; add.s$3 y, y, 1; setp.lt.u$3 is_open, y, 2;
        selp.b$3 y, 3, $4, is_open; $1$2, y; }",
    );
    let source = BACK_EDGE.replace_all(&source, "add.u32 %trips, %trips, 1; setp.lt.and.u32 $1, %trips, 40, $1; $0");
    let block = match () {
        _ if source.contains(".reqntid 128") => [128, 1, 1],
        _ if source.contains(".reqntid 32, 4") => [32, 4, 1],
        _ if source.contains(".maxntid 32") => [32, 1, 1],
        _ => [256, 1, 1],
    };
    let versions = versions(source.into_owned())?;
    let (mut sampler, words) = (Sampler::new(seed), (block[0] * block[1]) as usize * WORDS);
    let inputs = (0..words / 2).map(|_| sampler.bits(64)).flat_map(|bits| [bits as u32, (bits >> 32) as u32]);
    let config = LaunchConfig { grid: [1; 3], block, shared: 0 };
    Some(Twin {
        name: format!("seed {seed}"),
        kernel: "f".into(),
        versions,
        config,
        buffers: vec![inputs.collect(), vec![0; words]],
    })
}
