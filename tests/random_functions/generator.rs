//! Writes a random valid function, full of what the rules look for and of what should stop them.

use std::collections::HashMap;
use std::sync::LazyLock;

use fastrand::Rng;
use ptx_opt::semantics::{Format, Sampler};
use ptx_opt::{Example, validate};
use regex::{Captures, Regex};

use super::templates::{DERIVATIONS, EFFECTS, FLOAT, INTEGER, NEAR_MISSES, ODDITIES, PROBES, SOURCES};

/// By kind of register: its letter in a template, its prefix and its width.
const KINDS: [(&str, &str, u32); 4] = [("p", "%p", 1), ("h", "%h", 16), ("r", "%r", 32), ("d", "%rd", 64)];
/// The registers of each kind that are written again and again. Those above are written once.
const VARIABLES: u32 = 4;
const DECLARATIONS: &str = "\
.reg .pred %p<999>, %probe; .reg .b16 %h<999>; .reg .b32 %r<999>, %t, %trips; .reg .b64 %rd<999>, %in, %out, %a;
.reg .f32 %float; .reg .f16 %half; .reg .s32 %signed; .reg .b8 %byte; .reg .v2 .b32 %pair; .local .b64 stack;";

static CHOICE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(([^()]*)\)").unwrap());
static HOLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([$=#~])([phrdcx])|\^|\+@").unwrap());
static GENERIC: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"NaN|[NT]|([$=#])n").unwrap());
static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(%p|%h|%rd|%r)\d+").unwrap());
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" (0f[0-9A-Fa-f]{8}|0x[0-9A-Fa-f]+|-?\d+)([,;])").unwrap());
static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([$\w]+):(\s|$)").unwrap());

struct Generator<'a> {
    rng: Rng,
    sampler: Sampler,
    /// The few examples that this function draws on.
    examples: Vec<&'a Example>,
    /// Of eight statements, how many are floating-point, how many are odd, and how many write a variable.
    float_share: u8,
    odd_share: u8,
    variable_share: u8,
    header: String,
    lines: Vec<String>,
    /// By kind, the registers that have a value here, the latest last.
    defined: [Vec<String>; 4],
    /// Those that the statement in hand writes.
    written: Vec<(usize, String)>,
    /// A register that most statements read for a while, and its kind.
    focus: Option<(usize, String)>,
    next_name: u32,
    /// The integers so far. Faults in ranges show where one bound lies next to another.
    integers: Vec<u64>,
    /// The labels that any statement may branch to, and how many of them have been placed.
    labels: u32,
    placed: u32,
}

pub fn random_module(seed: u64, examples: &[Example]) -> String {
    let mut rng = Rng::with_seed(seed);
    let examples: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.choice(examples).unwrap()).collect();
    let other_target = rng.choice(["sm_80", "sm_90", "sm_100f", "sm_107f", "sm_120"]).unwrap();
    let target = Some(&*examples[0].target).filter(|&target| target.len() > 5 || target >= "sm_80" && rng.bool());
    let header = format!(
        ".version 9.4\n.target {}\n.address_size 64\n.shared .align 16 .b8 tile[1024];\n.func helper() {{ ret; }}",
        target.unwrap_or(other_target)
    );
    let generator = Generator {
        sampler: Sampler::new(rng.u64(..)),
        examples,
        float_share: rng.choice([0, 0, 2, 6]).unwrap(),
        odd_share: rng.choice([0, 0, 1, 4]).unwrap(),
        variable_share: rng.choice([1, 3, 6]).unwrap(),
        header,
        lines: Vec::new(),
        defined: Default::default(),
        written: Vec::new(),
        focus: None,
        next_name: VARIABLES,
        integers: vec![32, 128, 256, 1 << 31, 1 << 32],
        labels: rng.choice([0, 0, 2, 4]).unwrap(),
        placed: 0,
        rng,
    };
    generator.module()
}

/// Mostly one of the last few.
fn recent<'a, T>(rng: &mut Rng, all: &'a [T]) -> &'a T {
    let age = if rng.u8(..3) == 0 { rng.usize(..all.len()) } else { rng.u32(..).leading_zeros() as usize };
    &all[all.len().saturating_sub(age + 1)]
}

impl Generator<'_> {
    fn module(mut self) -> String {
        let is_kernel = self.rng.u8(..5) != 0;
        let bounds = self.choose(&["", "", ".reqntid 128", ".reqntid 32, 4", ".maxntid 256", ".maxntid 32"]);
        let signature = match is_kernel {
            true => format!(".visible .entry f(.param .u64 in, .param .u64 out) {bounds}"),
            false => ".visible .func (.reg .b32 %result) f(.param .u64 in, .param .u64 out)".into(),
        };
        self.emit("ld.param.u64 %in, [in];\nld.param.u64 %out, [out];\nmov.u32 %trips, 0;");
        self.emit("ld.global.v2.b32 %pair, [%in];");
        if self.rng.bool() {
            self.emit("mov.u32 %t, %laneid;\nmul.wide.u32 %a, %t, 1024;\nadd.s64 %in, %in, %a;");
        }
        [2, 1, 3, 0].into_iter().for_each(|kind| self.initialize(kind, VARIABLES));
        for _ in 0..self.rng.u32(2..14) {
            self.construct(0);
        }
        (self.placed..self.labels).for_each(|label| self.lines.push(format!("L{label}:")));
        self.statement(PROBES);
        (0..self.rng.u32(1..6)).for_each(|_| self.statement(EFFECTS));
        if !is_kernel {
            self.statement(&["mov.b32 %result, $r;"]);
        }
        format!("{}\n{signature} {{\n{DECLARATIONS}\n{}\nret;\n}}\n", self.header, self.lines.join("\n"))
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.rng.choice(choices).unwrap()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn name(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name)
    }

    fn emit(&mut self, text: &str) {
        self.lines.extend(text.lines().map(String::from));
        self.written.drain(..).for_each(|(kind, register)| self.defined[kind].push(register));
    }

    fn is_valid(&self, statement: &str) -> bool {
        validate(format!("{}\n.entry f() {{ {DECLARATIONS} {statement} }}", self.header).as_bytes()).is_ok()
    }

    fn initialize(&mut self, kind: usize, count: u32) {
        let (letter, prefix, _) = KINDS[kind];
        for number in 0..count {
            let register = format!("{prefix}{number}");
            let template = self.choose(SOURCES[kind]).replace(&format!("={letter}"), &register);
            let text = self.fill(&template);
            self.written.push((kind, register));
            self.emit(&text);
        }
    }

    fn source(&mut self, kind: usize) -> String {
        if let Some((_, register)) = self.focus.clone().filter(|focus| focus.0 == kind && !self.one_in(4)) {
            return register;
        }
        if self.defined[kind].is_empty() {
            return format!("{}0", KINDS[kind].1);
        }
        let register = recent(&mut self.rng, &self.defined[kind]).clone();
        // What was just compared or masked should soon be used again.
        self.defined[kind].push(register.clone());
        register
    }

    fn destination(&mut self, kind: usize, is_variable: bool) -> String {
        let variable = format!("{}{}", KINDS[kind].1, self.rng.u32(..VARIABLES));
        let is_free = self.written.iter().all(|(_, written)| *written != variable);
        let register = if is_variable && is_free { variable } else { self.name(KINDS[kind].1) };
        self.written.push((kind, register.clone()));
        register
    }

    fn integer(&mut self, width: u32) -> String {
        let bits = match self.rng.u8(..3) {
            0 => self.choose(&[0, 1, 2, 3, 7, 15, 32, 255, 256, 0xffff]),
            1 => self.sampler.bits(width),
            _ => {
                let earlier = recent(&mut self.rng, &self.integers);
                self.sampler.nudge(*earlier)
            }
        };
        self.integers.push(bits);
        ((bits << (64 - width)) as i64 >> (64 - width)).to_string()
    }

    fn fill(&mut self, template: &str) -> String {
        let any_kind = self.choose(&[1, 2, 2, 2, 3, 3]);
        let (kind, sign) = (KINDS[self.focus.as_ref().map_or(any_kind, |focus| focus.0)], self.choose(&["u", "s"]));
        let text = CHOICE
            .replace_all(template, |found: &Captures| self.choose(&Vec::from_iter(found[1].split('|'))).to_owned());
        let text = GENERIC.replace_all(&text, |found: &Captures| match &found[0] {
            "NaN" => "NaN".into(),
            "N" => kind.2.to_string(),
            "T" => sign.into(),
            _ => [&found[1], kind.0].concat(),
        });
        HOLE.replace_all(&text, |found: &Captures| self.operand(&found[0])).into_owned()
    }

    fn operand(&mut self, hole: &str) -> String {
        let kind = KINDS.iter().position(|kind| kind.0 == &hole[1..]).unwrap_or(2);
        let is_constant = self.rng.bool();
        match (&hole[..1], &hole[1..]) {
            ("+", _) => format!("+{}", 8 * self.rng.u32(..64)),
            ("^", _) if self.one_in(5) => self.source(2),
            ("^", _) if is_constant => self.choose(&["0", "1", "4", "8", "16", "24", "31", "32"]).into(),
            ("^", _) | (_, "c") => self.rng.u32(..70).to_string(),
            (_, "x") => format!("{:#x}", self.rng.u16(..) & self.choose(&[0x7777, 0xffff])),
            ("=", _) => {
                let is_variable = self.rng.u8(..8) < self.variable_share;
                self.destination(kind, is_variable)
            }
            ("#", _) if is_constant => self.integer(KINDS[kind].2),
            ("~", "r") if is_constant => format!("0f{:08X}", self.sampler.float(Format::F32)),
            ("~", _) if is_constant => format!("0d{:016X}", self.sampler.float(Format::F64)),
            _ => self.source(kind),
        }
    }

    fn guard(&mut self) -> String {
        format!("@{}{} ", self.choose(&["", "!"]), self.source(0))
    }

    /// One of the templates, unless the target lacks it.
    fn statement(&mut self, templates: &[&str]) {
        let (template, is_guarded) = (self.choose(templates), self.one_in(8));
        let mut text = self.fill(template);
        // A guard on the only write of a register would mostly leave it undefined.
        if is_guarded && self.written.iter().all(|(kind, register)| self.defined[*kind].contains(register)) {
            text.insert_str(0, &self.guard());
        }
        if text.contains("%result") || self.is_valid(&text) { self.emit(&text) } else { self.written.clear() }
    }

    fn arithmetic(&mut self) {
        let usual = if self.rng.u8(..8) < self.float_share { FLOAT } else { INTEGER };
        let templates = if self.rng.u8(..8) < self.odd_share { ODDITIES } else { usual };
        self.statement(templates);
    }

    /// Code that may be skipped, so that what only it defines is not used after it.
    fn block(&mut self, depth: u32) {
        let defined = self.defined.clone();
        self.statement(PROBES);
        (0..self.rng.u32(1..4)).for_each(|_| self.construct(depth + 1));
        let kind = self.rng.usize(1..4);
        let (variable, value) = (self.rng.u32(..VARIABLES), self.source(kind));
        let (_, prefix, width) = KINDS[kind];
        self.defined = defined;
        self.written.push((kind, format!("{prefix}{variable}")));
        self.emit(&format!("mov.b{width} {prefix}{variable}, {value};"));
    }

    fn construct(&mut self, depth: u32) {
        match self.rng.u8(..if depth < 2 { 20 } else { 13 }) {
            0..=5 => (0..self.rng.u32(1..5)).for_each(|_| self.arithmetic()),
            6..=10 => self.example(),
            11 => self.statement(EFFECTS),
            12 => self.statement(PROBES),
            13 | 14 => self.condition(depth),
            15 => self.condition_on_orphan(depth),
            16 => self.counted_loop(depth),
            17 => self.scope(depth),
            _ if depth == 0 && self.placed < self.labels && self.rng.bool() => {
                self.lines.push(format!("L{}:", self.placed));
                self.placed += 1;
            }
            _ => self.jump(),
        }
    }

    fn condition(&mut self, depth: u32) {
        let (otherwise, end) = (self.name("ELSE"), self.name("END"));
        let comparison = "setp.(eq|ne|lt|le|gt|ge).TN =p, $n, #n;";
        let high_word = "or.b64 %a, $d, $d;\nand.b64 %a, %a, -4294967296;\nsetp.(eq|ne).b64 =p, %a, 0;";
        for _ in 0..self.choose(&[1, 1, 2]) {
            self.statement(&[comparison, comparison, high_word]);
        }
        if self.one_in(3) {
            self.statement(&["(and|or).pred =p, $p, $p;"]);
        }
        let guard = self.guard();
        self.emit(&format!("{guard}bra {otherwise};"));
        self.block(depth);
        if self.rng.bool() {
            return self.emit(&format!("{otherwise}:"));
        }
        self.emit(&format!("bra.uni {end};\n{otherwise}:"));
        self.block(depth);
        self.emit(&format!("{end}:"));
    }

    /// Reads one value before, within and after a branch on it. Its source is overwritten, so a rule that looks through
    /// it needs a copy.
    fn condition_on_orphan(&mut self, depth: u32) {
        let (template, variable) = (self.choose(DERIVATIONS), format!("%r{}", self.rng.u32(..VARIABLES)));
        let derivation = self.fill(&template.replace("$r", &variable));
        let outer = std::mem::replace(&mut self.focus, self.written.last().cloned());
        let overwrite = self.choose(SOURCES[2]).replace("=r", &variable);
        self.emit(&derivation);
        self.statement(&[&overwrite]);
        self.condition(depth);
        (0..self.rng.u32(1..4)).for_each(|_| self.statement(PROBES));
        self.focus = outer;
    }

    fn counted_loop(&mut self, depth: u32) {
        let (kind, top) = (self.rng.usize(1..4), self.name("LOOP"));
        let (letter, prefix, width) = KINDS[kind];
        let (counter, more) = (self.name(prefix), self.name("%p"));
        let start = self.fill(&format!("mov.b{width} {counter}, (0|0|1|-3|#{letter});"));
        self.written.push((kind, counter.clone()));
        self.emit(&format!("{start}\n{top}:"));
        self.block(depth);
        let step = format!("add.s{width} {counter}, {counter}, (1|1|4|-1|#{letter});");
        let test = self.fill(&format!("{step}\nsetp.(lt|lt|le|ne|gt).T{width} {more}, {counter}, (5|16|#{letter});"));
        self.emit(&format!("{test}\n@{more} bra {top};"));
    }

    /// A block that hides some of the variables.
    fn scope(&mut self, depth: u32) {
        let (kind, count) = (self.rng.usize(1..4), self.rng.u32(1..=VARIABLES));
        self.emit("{");
        if self.rng.bool() {
            self.arithmetic();
        }
        self.emit(&format!(".reg .b{} {}<{count}>;", KINDS[kind].2, KINDS[kind].1));
        self.initialize(kind, count);
        (0..self.rng.u32(1..4)).for_each(|_| self.construct(depth + 1));
        self.emit("}");
    }

    /// To any label, which may make a loop with several entries. Such loops share a bound on their trips.
    fn jump(&mut self) {
        if self.labels == 0 {
            return self.arithmetic();
        }
        let [first, second] = [(); 2].map(|()| self.rng.u32(..self.labels));
        let (skip, is_within) = (self.name("SKIP"), self.name("%p"));
        if first.min(second) < self.placed {
            self.emit(&format!(
                "add.u32 %trips, %trips, 1;\nsetp.lt.u32 {is_within}, %trips, 5;\n@!{is_within} bra {skip};"
            ));
        }
        let (guard, index, list) = (self.guard(), self.source(2), self.name("CASES"));
        let switch = format!(
            "and.b32 %t, {index}, 3;\n{list}: .branchtargets L{first}, {skip}, L{second}, {skip};\nbrx.idx %t, {list};"
        );
        let text = if self.one_in(3) { switch } else { format!("{guard}bra L{first};") };
        self.emit(&format!("{text}\n{skip}:"));
    }

    /// A rule's example with other registers, at times a near miss, and with other code in between.
    fn example(&mut self) {
        let example = self.choose(&self.examples.clone());
        let (mut text, mut renamed) = (example.before.clone(), HashMap::new());
        for label in LABEL.captures_iter(&example.before) {
            let whole = Regex::new(&format!(r"(^|\s){}\b", regex::escape(&label[1]))).unwrap();
            text = whole.replace_all(&text, format!("${{1}}{}", self.name("EXAMPLE"))).into_owned();
        }
        let is_block = text.contains(".reg");
        let (disorder, mut results) = (self.choose(&[1000, 20, 8]), Vec::new());
        self.emit(if is_block { "{" } else { "" });
        for line in text.lines() {
            let line = self.renamed(line, &mut renamed);
            let near_miss =
                Some(self.near_miss(&line)).filter(|near_miss| self.one_in(disorder) && self.is_valid(near_miss));
            let is_control = line.contains("bra") || line.ends_with(':');
            if !is_block && !is_control && !self.is_valid(&line) {
                self.written.clear();
                continue;
            }
            let guard = if self.one_in(2 * disorder) && line.starts_with(char::is_lowercase) {
                self.guard()
            } else {
                String::new()
            };
            results = self.written.clone();
            self.emit(&(guard + &near_miss.unwrap_or(line)));
            if self.one_in(disorder / 4) {
                let templates = self.choose(&[INTEGER, INTEGER, EFFECTS]);
                self.statement(templates);
            }
        }
        self.emit(if is_block { "}" } else { "" });
        if let Some((kind @ 1.., register)) = results.pop().filter(|_| !self.one_in(3)) {
            self.statement(&[&format!("st.global.b{} [%out+@], {register};", KINDS[kind].2)]);
        }
    }

    fn renamed(&mut self, line: &str, renamed: &mut HashMap<String, String>) -> String {
        let after_guard = if line.starts_with('@') { line.find(' ').unwrap_or(0) } else { 0 };
        let first_operand = line.find(if line.contains(" {") && line.find('{') < line.find(',') { '}' } else { ',' });
        let is_written = |at| (after_guard..first_operand.unwrap_or(0)).contains(&at) && !line[..at].contains('[');
        let rename = |found: &Captures| {
            let kind = KINDS.iter().position(|kind| kind.1 == &found[1]).unwrap();
            let is_variable = self.rng.u8(..16) < self.variable_share;
            let name = renamed.entry(found[0].to_owned()).or_insert_with(|| {
                if is_written(found.get(0).unwrap().start()) {
                    self.destination(kind, is_variable)
                } else {
                    self.source(kind)
                }
            });
            name.clone()
        };
        REGISTER.replace_all(line, rename).into_owned()
    }

    fn near_miss(&mut self, line: &str) -> String {
        let swaps = NEAR_MISSES.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
        let swaps: Vec<_> = swaps.filter(|(old, _)| !old.is_empty() && line.contains(old)).collect();
        if let Some((old, new)) = self.rng.choice(swaps).filter(|_| self.rng.bool() || !NUMBER.is_match(line)) {
            return line.replacen(old, new, 1);
        }
        let other = |found: &Captures| {
            let hexadecimal = || u64::from_str_radix(&found[1][2..], 16).unwrap_or(0);
            let number = match found[1].get(..2) {
                _ if self.one_in(3) => found[1].to_owned(),
                Some("0f") if self.rng.bool() => format!("0f{:08X}", self.sampler.float(Format::F32)),
                Some("0f") => format!("0f{:08X}", self.sampler.nudge(hexadecimal()) as u32),
                Some("0x") => format!("{:#x}", hexadecimal() ^ 1 << self.rng.u32(..16)),
                _ if self.rng.bool() => self.integer(32),
                _ => found[1].parse::<i64>().map_or(0, |old| self.sampler.nudge(old as u64) as i64).to_string(),
            };
            format!(" {number}{}", &found[2])
        };
        NUMBER.replace_all(line, other).into_owned()
    }
}
