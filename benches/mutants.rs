//! Measures how many single-instruction mutants of the corpus `verify` catches.
//!
//! `cargo bench --bench mutants [-- MUTANTS_PER_FILE [SEED]]`
//!
//! Whether a mutant changes a result is undecidable, so two figures enclose the truth. The first counts a mutant only
//! if some search, up to a far longer one from another seed, has an input that shows it. The second counts them all.

use std::path::Path;
use std::process::ExitCode;

use fastrand::Rng;
use ptx_opt::ir::{Function, InstructionId};
use ptx_opt::isa::Effect;
use ptx_opt::syntax::Module;
use ptx_opt::verify::{Settings, Verdict, verify};
use rayon::prelude::*;
use regex::Regex;
use walkdir::WalkDir;

const LONG_SEARCH: Settings = Settings { seed: 1, effort: 30.0 };
const REQUIRED_PERCENT: f64 = 95.0;

/// Words of a mnemonic that may be taken for each other.
const RELATIVES: &[&[&str]] = &[
    &["add", "sub"],
    &["min", "max"],
    &["and", "or", "xor"],
    &["shl", "shr"],
    &["div", "rem"],
    &["neg", "abs"],
    &["ex2", "lg2"],
    &["lo", "hi"],
    &["eq", "ne"],
    &["lt", "le", "gt", "ge"],
    &["ltu", "leu", "gtu", "geu"],
    &["rn", "rz", "rm", "rp"],
    &["rni", "rzi", "rmi", "rpi"],
    &["s8", "u8"],
    &["s16", "u16"],
    &["s32", "u32"],
    &["s64", "u64"],
    &["f16", "bf16"],
    &["f16x2", "bf16x2"],
    &["bfly", "down", "up"],
];

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Caught,
    /// Only the long search shows it.
    Missed,
    /// Most such mutants compute the same as the original.
    Unseen,
}

struct Mutator {
    rng: Rng,
    word: Regex,
    register: Regex,
    constant: Regex,
    /// The instructions to which a type's sign means nothing.
    signless: Regex,
}

impl Mutator {
    fn new(seed: u64) -> Self {
        let pattern = |text| Regex::new(text).expect("a valid pattern");
        Self {
            rng: Rng::with_seed(seed),
            word: pattern(r"\w+"),
            register: pattern(r"%[a-z]+\d+"),
            constant: pattern(r"\b(0[fdx][0-9A-Fa-f]+|\d+)\b"),
            signless: pattern(r"^(add|mov|selp|st|m..\.lo|setp\.(eq|ne)|cvta|ld\S*\..(32|64))\b"),
        }
    }

    /// A changed copy of one instruction, which may be ill-typed. `nearby` is another one.
    fn mutate(&mut self, text: &str, nearby: &str) -> Option<String> {
        let rng = &mut self.rng;
        let mut any = |pattern: &Regex, text| rng.choice(pattern.find_iter(text).collect::<Vec<_>>());
        let (word, constant) = (any(&self.word, text)?, any(&self.constant, text));
        let (register, other, foreign) =
            (any(&self.register, text), any(&self.register, text), any(&self.register, nearby));
        let with = |old: regex::Match, new: &str| [&text[..old.start()], new, &text[old.end()..]].concat();
        Some(match rng.u8(..16) {
            0 => String::new(),
            1 => text
                .strip_prefix('@')
                .map(|rest| rest.strip_prefix('!').map_or(format!("@!{rest}"), |rest| format!("@{rest}")))?,
            2 => text.replacen(rng.choice([".ftz", ".sat", ".relu", ".NaN", ".satfinite"])?, "", 1),
            3 => with(register?, foreign?.as_str()),
            4 => {
                let (first, second) =
                    (register?, other.filter(|other| Some(other.start()) > register.map(|one| one.end()))?);
                let between = &text[first.end()..second.start()];
                [&text[..first.start()], second.as_str(), between, first.as_str(), &text[second.end()..]].concat()
            }
            5..=7 => with(constant?, &nudged(rng, constant?.as_str())?),
            _ if word.as_str().starts_with(['s', 'u']) && self.signless.is_match(text) => return None,
            _ => with(word, rng.choice(*RELATIVES.iter().find(|words| words.contains(&word.as_str()))?)?),
        })
    }

    /// A valid module that differs in one instruction, and the change in words.
    fn mutant(&mut self, source: &str, functions: &[Function]) -> Option<(String, String)> {
        let sizes: Vec<_> = functions.iter().map(Function::instruction_count).collect();
        let (mut index, mut at) = (0, self.rng.usize(..sizes.iter().sum::<usize>()));
        while at >= sizes[index] {
            (index, at) = (index + 1, at - sizes[index]);
        }
        let span = |at| functions[index][InstructionId::new(at)].span.range();
        let (old, nearby) = (&source[span(at)], &source[span(at.saturating_sub(self.rng.usize(1..6)))]);
        let new = self.mutate(old, nearby).filter(|new| new != old)?;
        let mutant = [&source[..span(at).start], &new, &source[span(at).end..]].concat();
        let module = Module::parse(mutant.as_bytes()).ok()?;
        let function = Function::parse(&module, &module.functions[index]).ok()?;
        let is_known = function.instructions().all(|(_, instruction)| instruction.form.effect != Effect::Unknown);
        let line = source[..span(at).start].lines().count();
        is_known.then(|| (mutant.clone(), format!("{line}: {old} => {new}")))
    }
}

/// One more or less for a decimal constant, and one bit flipped in any other.
fn nudged(rng: &mut Rng, constant: &str) -> Option<String> {
    if let Ok(value) = constant.parse::<u64>() {
        return Some(value.checked_add_signed(if rng.bool() { 1 } else { -1 })?.to_string());
    }
    let (prefix, digits) = constant.split_at(2);
    let bits = u64::from_str_radix(digits, 16).ok()? ^ 1 << rng.usize(..4 * digits.len());
    Some(format!("{prefix}{bits:0width$X}", width = digits.len()))
}

fn fate(source: &str, mutant: &str) -> Fate {
    let shows = |settings| {
        let findings = verify(source.as_bytes(), mutant.as_bytes(), settings).expect("both are valid");
        findings.iter().any(|finding| matches!(finding.verdict, Verdict::Mismatch { .. }))
    };
    match () {
        _ if shows(Settings::default()) => Fate::Caught,
        _ if shows(LONG_SEARCH) => Fate::Missed,
        _ => Fate::Unseen,
    }
}

fn fates_in(path: &Path, count: usize, seed: u64) -> Vec<Fate> {
    let source = std::fs::read_to_string(path).expect("the corpus is text");
    let module = Module::parse(source.as_bytes()).expect("the corpus is valid");
    let parse = |outline| Function::parse(&module, outline).expect("the corpus is valid");
    let functions: Vec<_> = module.functions.iter().map(parse).collect();
    let mut mutator = Mutator::new(seed);
    let mutants = std::iter::repeat_with(|| mutator.mutant(&source, &functions)).flatten().take(count);
    let judge = |(mutant, change): (String, String)| {
        let fate = fate(&source, &mutant);
        if fate != Fate::Caught {
            println!("{} {}:{change}", if fate == Fate::Missed { "missed" } else { "unseen" }, path.display());
        }
        fate
    };
    mutants.map(judge).collect()
}

fn main() -> ExitCode {
    let mut numbers =
        std::env::args().skip(1).filter(|argument| argument != "--bench").map(|argument| argument.parse());
    let mut number_or = |default| numbers.next().map_or(default, |number| number.expect("arguments are numbers"));
    let (count, seed): (u64, u64) = (number_or(20), number_or(0));
    let entries = WalkDir::new("corpus/ptx").sort_by_file_name().into_iter().map(|entry| entry.expect("a corpus"));
    let files: Vec<_> = entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "ptx")).collect();
    let of_file =
        |(index, file): (usize, &walkdir::DirEntry)| fates_in(file.path(), count as usize, seed << 16 | index as u64);
    let fates: Vec<_> = files.par_iter().enumerate().flat_map_iter(of_file).collect();

    let [caught, missed] =
        [Fate::Caught, Fate::Missed].map(|wanted| fates.iter().filter(|&&fate| fate == wanted).count());
    let percent_of = |total: usize| 100.0 * caught as f64 / total as f64;
    let shown = caught + missed;
    println!("caught {caught} of the {shown} mutants shown to change a result: {:.1}%", percent_of(shown));
    println!("caught {caught} of all {} mutants: {:.1}%", fates.len(), percent_of(fates.len()));
    if percent_of(shown) >= REQUIRED_PERCENT { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
