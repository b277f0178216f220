//! The seeded kernels of the other tests, made fit for a GPU: each thread gets memory of its own.

#[path = "../rounding/generator/mod.rs"]
mod floats;
#[path = "../random_functions/generator.rs"]
mod functions;
#[path = "../random_functions/templates.rs"]
mod templates;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use fastrand::Rng;
use ptx_opt::Example;
use ptx_opt::cuda::driver::LaunchConfig;
use ptx_opt::semantics::Sampler;
use regex::{Captures, Regex};

use crate::twins::{OPTIMIZER, Twin, header, versions};

/// The words that each thread has of a buffer.
const WORDS: usize = 1024;

/// Moves each of the pointers to the thread's own words.
fn own_words(pointers: &[&str]) -> String {
    let advance = |pointer| format!("mad.wide.u32 {pointer}, row, {}, {pointer};", 4 * WORDS);
    let row = "mov.u32 row, %tid.x; mov.u32 y, %tid.y; mad.lo.u32 row, y, 32, row;";
    format!("{{ .reg .b32 row, y; {row} {} }}", pointers.iter().map(advance).collect::<String>())
}

/// A kernel of `tests/rounding`, on floats whose products are inexact. `None` if the optimizer leaves it alone.
pub fn float_kernel(seed: u64, sm: u32) -> Option<Twin> {
    const LOAD: &str = "ld.param.u64 %at, [data];";
    let kernel = floats::kernel(seed).replace(LOAD, &format!("{LOAD} {}", own_words(&["%at"])));
    let versions = versions(header(sm) + &kernel)?;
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
    let source = with_defined_results(&functions::random_module(seed, &EXAMPLES))?;
    let bounds = [(".reqntid 128", [128, 1, 1]), (".reqntid 32, 4", [32, 4, 1]), (".maxntid 32", [32, 1, 1])];
    let block = bounds.iter().find(|(bound, _)| source.contains(bound)).map_or([256, 1, 1], |&(_, block)| block);
    let (mut sampler, words) = (Sampler::new(seed), (block[0] * block[1]) as usize * WORDS);
    let inputs = (0..words / 2).map(|_| sampler.bits(64)).flat_map(|bits| [bits as u32, (bits >> 32) as u32]);
    Some(Twin {
        name: format!("seed {seed}"),
        kernel: "f".into(),
        versions: versions(source)?,
        config: LaunchConfig { grid: [1; 3], block, shared: 0 },
        buffers: vec![inputs.collect(), vec![0; words]],
    })
}

/// The interpreter follows what is undefined, but a GPU cannot. So this edits it out, or else gives `None`.
fn with_defined_results(source: &str) -> Option<String> {
    const EDITS: [(&str, &str); 7] = [
        (r"\.version 9\.4", ".version 8.0"),
        // Each thread reads its own input and writes its own output.
        (r"%t, 1024;\nadd\.s64 %in", "%t, 0;\nadd.s64 %in"),
        (r"ld\.(?:shared|global)([^;]*)\[(?:tile|%a)", "ld.global$1[%in"),
        (r"st\.(?:shared|global)([^;]*)\[(?:tile|%a)", "st.global$1[%out"),
        // The first values of a scope's registers may come from each other.
        (
            r"(?m)^\.reg \.(b\d+) (%\w+)<\d>;$",
            ".reg .$1 $2<4>; mov.$1 ${2}0, 0; mov.$1 ${2}1, 0; mov.$1 ${2}2, 0; mov.$1 ${2}3, 0;",
        ),
        // No divisor is 0 or -1.
        (
            r"(?m)^(@\S+ )?((?:div|rem)\.[us](\d+) [^;]*), (%[\w.]+|0|-1);",
            "{ .reg .b$3 y; .reg .pred is_open; mov.b$3 y, $4; add.s$3 y, y, 1; setp.lt.u$3 is_open, y, 2;
            selp.b$3 y, 3, $4, is_open; $1$2, y; }",
        ),
        (r"@(%p\d+) bra LOOP", "add.u32 %trips, %trips, 1; setp.lt.and.u32 $1, %trips, 40, $1; $0"),
    ];
    // What is no kernel for sm_90, may not end, leaves its memory, or differs from run to run.
    const UNFIT: &str =
        r"%result|sm_1|EXAMPLE|\[(tile|%r)|\.local \.align|\.sync|%clock|%warpid|%smid|(add|sub|mad)c\.";
    static PATTERNS: LazyLock<[Regex; 7]> = LazyLock::new(|| EDITS.map(|(pattern, _)| Regex::new(pattern).unwrap()));
    static IS_UNFIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(UNFIT).unwrap());
    static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%(p|h|rd|r)\d+").unwrap());
    static OUTPUT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[%out[^]]*]").unwrap());

    let edit = |text: String, (pattern, (_, new)): (&Regex, (_, &str))| pattern.replace_all(&text, new).into_owned();
    let source = PATTERNS.iter().zip(EDITS).fold(source.to_owned(), edit);
    // The payload of a stored NaN may differ, so nothing may overwrite a part of one, or add to it.
    let mut offsets = (0..4 * WORDS).step_by(16);
    let source = OUTPUT.replace_all(&source, |_: &Captures| format!("[%out+{}]", offsets.next().unwrap()));
    let clear = |register: Captures| {
        let ty = [("p", "pred"), ("h", "b16"), ("r", "b32"), ("rd", "b64")].into_iter().find(|it| *it.0 == register[1]);
        format!("mov.{} {}, 0;\n", ty.unwrap().1, &register[0])
    };
    let cleared: BTreeSet<_> = REGISTER.captures_iter(&source).map(clear).collect();
    let start = format!(
        "%trips, 0; {} {}mov.b32 %t, 0; mov.b64 %a, 0; mov.pred %probe, 0; mov.b32 %float, 0; mov.b16 %half, %h0;
        mov.b32 %signed, 0; cvt.u8.u32 %byte, 0; st.local.b64 [stack], 0;",
        own_words(&["%in", "%out"]),
        String::from_iter(cleared)
    );
    (!IS_UNFIT.is_match(&source)).then(|| source.replace("%trips, 0;", &start))
}
