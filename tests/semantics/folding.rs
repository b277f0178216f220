//! Compares the semantics with what ptxas folds constants to.
//!
//! Each case computes on constants and stores to one address if the result is the expected one, and to another if
//! not. Whichever store is left alone in the machine code is ptxas's verdict; if both are left, it did not fold.

use crate::forms;
use ptx_opt::isa::{Access, Form, Opcode, Platform, Takes};
use ptx_opt::semantics::{Concrete, FloatBits, Format, Sampler, Word, evaluate};
use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::process::Command;

const VERSION: &str = "9.4";
const TARGET: &str = "sm_107f";
const CASES_PER_KERNEL: usize = 100;

struct Case {
    form: &'static Form,
    sources: Vec<Word>,
    results: Vec<Word>,
}

impl Case {
    fn new(form: &'static Form, sampler: &mut Sampler) -> Option<Self> {
        let mut sources = forms::sample_sources(form, sampler);
        if matches!(form.opcode, Opcode::Bfe | Opcode::Bfi) {
            // Once it knows that a count is a constant, ptxas wants it to fit a byte.
            sources.iter_mut().rev().take(2).for_each(|count| count.bits &= 0xff);
        }
        let mut domain = Concrete::default();
        let results = evaluate(&mut domain, form, &sources, &forms::result_widths(form))?.to_vec();
        let format = form.roles[0].ty.and_then(Format::of);
        let has_nan = format.is_some_and(|format| {
            (0..results[0].width / format.width()).any(|lane| {
                let value = domain.float_operand(results[0], format, lane, false);
                domain.is_nan(value, format).bits == 1
            })
        });
        (!domain.unspecified && !domain.approximated && !has_nan).then_some(Self { form, sources, results })
    }

    fn write(&self, ptx: &mut String, number: usize) -> std::fmt::Result {
        let (form, result) = (self.form, self.results[0]);
        writeln!(ptx, "{{ .reg .pred ok; .reg .b32 flag; .reg .{} d;", register_type(result))?;
        let mut operands = String::from("d");
        for (index, (role, source)) in forms::roles(form, Access::Read).zip(&self.sources).enumerate() {
            if role.takes == Takes::Constant {
                write!(operands, ", {}", source.bits)?;
            } else {
                let load =
                    if source.width == 8 { "cvt.u8.u32".into() } else { format!("mov.{}", register_type(*source)) };
                writeln!(ptx, ".reg .{} s{index}; {load} s{index}, {};", register_type(*source), source.bits)?;
                write!(operands, ", s{index}")?;
            }
        }
        if form.reads_carry {
            writeln!(ptx, "add.cc.u32 flag, -1, {};", self.sources[self.sources.len() - 1].bits)?;
        }
        writeln!(ptx, "{} {operands};", form.mnemonic)?;
        match result.width {
            1 => writeln!(ptx, "mov.pred ok, {}d;", if result.bits == 1 { "" } else { "!" })?,
            8 => writeln!(ptx, "cvt.u32.u8 flag, d; setp.eq.b32 ok, flag, {};", result.bits)?,
            // ptxas 13.5 crashes on some constant logic that is compared with zero.
            width if result.bits == 0 => writeln!(ptx, "add.u{width} d, d, 1; setp.eq.b{width} ok, d, 1;")?,
            width => writeln!(ptx, "setp.eq.b{width} ok, d, {};", result.bits)?,
        }
        if form.writes_carry {
            writeln!(ptx, "addc.u32 flag, 0, 0; setp.eq.and.b32 ok, flag, {}, ok;", self.results[1].bits)?;
        }
        writeln!(ptx, "@ok st.volatile.global.b8 [out+{}], 0;", agreement_offset(number))?;
        writeln!(ptx, "@!ok st.volatile.global.b16 [out+{}], 0; }}", agreement_offset(number) + 2)
    }
}

fn agreement_offset(number: usize) -> usize {
    4 * number + 4
}

fn register_type(value: Word) -> String {
    if value.width == 1 { "pred".into() } else { format!("b{}", value.width) }
}

fn module(cases: &[Case]) -> String {
    let mut ptx = format!(".version {VERSION}\n.target {TARGET}\n.address_size 64\n");
    for (kernel, chunk) in cases.chunks(CASES_PER_KERNEL).enumerate() {
        writeln!(ptx, ".entry k{kernel}(.param .u64 p) {{ .reg .b64 out; ld.param.u64 out, [p];").unwrap();
        for (index, case) in chunk.iter().enumerate() {
            case.write(&mut ptx, kernel * CASES_PER_KERNEL + index).unwrap();
        }
        ptx += "}\n";
    }
    ptx
}

fn run(command: &mut Command) -> String {
    let program = command.get_program().to_owned();
    let output = command.output().unwrap_or_else(|error| panic!("{program:?}: {error}; use scripts/with-tools"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The offsets that the machine code for a module stores to.
fn stored_offsets(ptx: &str) -> HashSet<usize> {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (source, cubin) = (folder.join("folding.ptx"), folder.join("folding.cubin"));
    std::fs::write(&source, ptx).unwrap();
    run(Command::new("ptxas").args(["-arch", TARGET, "-o"]).arg(&cubin).arg(&source));
    let offset = |line: &str| usize::from_str_radix(line.split_once("+0x")?.1.split_once(']')?.0, 16).ok();
    let sass = run(Command::new("nvdisasm").args(["--print-code", "--no-dataflow"]).arg(&cubin));
    sass.lines().filter(|line| line.contains("STG")).filter_map(offset).collect()
}

#[test]
fn ptxas_folds_constants_to_the_same_values() {
    let platform = Platform { version: VERSION.parse().unwrap(), target: TARGET.parse().unwrap() };
    let mut sampler = Sampler::new(3);
    let mut cases = Vec::new();
    // ptxas 13.5 crashes as it folds a `lop3` with a predicate result.
    let crashes = |form: &Form| form.opcode == Opcode::Lop3 && !form.modifiers.is_empty();
    for form in forms::modelled().into_iter().filter(|form| form.is_available(platform) && !crashes(form)) {
        // These opcodes have thousands of forms, which share their code.
        let count = if matches!(form.opcode, Opcode::Cvt | Opcode::Set | Opcode::Setp) { 2 } else { 12 };
        cases.extend((0..count).filter_map(|_| Case::new(form, &mut sampler)));
    }
    let stored = stored_offsets(&module(&cases));
    let (mut agreements, mut opcodes, mut disagreements) = (0, BTreeSet::new(), String::new());
    for (number, case) in cases.iter().enumerate() {
        match [0, 2].map(|offset| stored.contains(&(agreement_offset(number) + offset))) {
            [true, true] => {}
            [true, false] => {
                agreements += 1;
                opcodes.insert(case.form.opcode);
            }
            _ => {
                let bits = |words: &[Word]| words.iter().map(|word| word.bits).collect::<Vec<_>>();
                let (sources, results) = (bits(&case.sources), bits(&case.results));
                writeln!(disagreements, "{} {sources:x?} is not {results:x?}", case.form.mnemonic).unwrap();
            }
        }
    }
    println!("ptxas folded {agreements} of {} cases to the same value, for {opcodes:?}", cases.len());
    assert!(disagreements.is_empty(), "{disagreements}");
    assert!(agreements > cases.len() / 3, "ptxas folded too little for this test to mean much");
}
