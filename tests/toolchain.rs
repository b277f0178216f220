//! The figures read from cubins, held against nvdisasm's listing of the same code. Both tools must be on `PATH`.
#![cfg(feature = "cli")]

use std::collections::{HashMap, HashSet};
use std::process::Command;

use ptx_opt::cuda::{AssemblyError, KernelStats, Ptxas};
use rayon::prelude::*;

const EVERYTHING: &str = "tests/data/machine_code.ptx";
const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";
const SLOW: &[&str] = &["MUFU", "F2F", "F2I", "I2F", "FRND", "DADD", "DMUL", "DFMA", "DSETP"];

struct Line {
    opcode: String,
    target: Option<String>,
    falls_through: bool,
    is_cold: bool,
}

/// The instructions of the one kernel, and the index of each label.
fn disassemble(arch: &str) -> (Vec<Line>, HashMap<String, usize>) {
    let cubin = tempfile::NamedTempFile::new().unwrap();
    let ptxas = Command::new("ptxas").args(["-arch", arch, EVERYTHING, "-o"]).arg(cubin.path()).status();
    assert!(ptxas.expect("ptxas is on PATH (use scripts/with-tools)").success());
    let listing = Command::new("nvdisasm")
        .arg("-c")
        .arg(cubin.path())
        .output()
        .expect("nvdisasm is on PATH (use scripts/with-tools)")
        .stdout;
    let (mut lines, mut labels, mut is_cold) = (Vec::new(), HashMap::new(), false);
    for line in String::from_utf8(listing).unwrap().lines() {
        if let Some(label) = line.strip_suffix(':') {
            is_cold |= label.contains("__cuda_");
            labels.insert(label.to_owned(), lines.len());
        } else if let Some((_, text)) = line.split_once("*/") {
            let mut words = text.split([' ', ';', '.']).filter(|word| !word.is_empty() && !word.starts_with('@'));
            let opcode = words.next().unwrap().to_owned();
            let target = text.split_once("`(").filter(|_| opcode == "BRA" || opcode == "CALL");
            lines.push(Line {
                target: target.map(|(_, rest)| rest.split(')').next().unwrap().to_owned()),
                falls_through: !["BRA", "EXIT", "RET"].contains(&&*opcode)
                    || text.contains(['@', ','])
                    || text.contains("BRA."),
                opcode,
                is_cold,
            });
        }
    }
    (lines, labels)
}

fn can_repeat(start: usize, lines: &[Line], labels: &HashMap<String, usize>) -> bool {
    let (mut seen, mut stack) = (HashSet::new(), vec![start]);
    while let Some(index) = stack.pop() {
        let Some(line) = lines.get(index) else { continue };
        let target = line.target.as_ref().map(|label| labels[label]).filter(|&target| target != index);
        stack.extend(
            target.into_iter().chain(line.falls_through.then_some(index + 1)).filter(|&next| seen.insert(next)),
        );
    }
    seen.contains(&start)
}

fn figures(ptx: &str, arch: &str, flags: &[&str]) -> Vec<(String, KernelStats)> {
    let mut ptxas = Ptxas::find(None).unwrap();
    ptxas.arch = Some(arch.parse().unwrap());
    ptxas.flags = flags.iter().map(|&flag| flag.to_owned()).collect();
    ptxas.assemble(ptx.as_bytes()).unwrap().0.into_iter().collect()
}

#[test]
fn counts_agree_with_nvdisasm() {
    let ptx = std::fs::read_to_string(EVERYTHING).unwrap();
    ["sm_75", "sm_80", "sm_90", "sm_100", "sm_107f", "sm_120"].par_iter().for_each(|arch| {
        let (lines, labels) = disassemble(arch);
        let count = |wanted: &dyn Fn(usize, &Line) -> bool| {
            lines.iter().enumerate().filter(|&(index, line)| line.opcode != "NOP" && wanted(index, line)).count() as u32
        };
        let listed = [
            count(&|_, _| true),
            count(&|index, _| can_repeat(index, &lines, &labels)),
            count(&|_, line| SLOW.contains(&&*line.opcode)),
            count(&|_, line| line.is_cold),
        ];
        let read = figures(&ptx, arch, &[])[0].1;
        assert_eq!([read.instructions, read.in_loops, read.slow, read.cold], listed, "{arch}");
        assert!(listed.iter().all(|&count| count > 10), "{arch}: {listed:?}");
    });
}

#[test]
fn a_register_limit_shows_as_spills_and_warps() {
    let each = |line: &dyn Fn(usize) -> String| (0..60).map(line).collect::<String>();
    let loads = each(&|i| format!("ld.volatile.global.b32 %r{i}, [%rd+{}];\n", 4 * i));
    let stores = each(&|i| format!("st.volatile.global.b32 [%rd], %r{i};\n"));
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 p) {{ .reg .b32 %r<60>; .reg .b64 %rd; ld.param.u64 %rd, [p];\n{loads}{stores} ret; }}"
    );
    let (free, limited) = (figures(&ptx, "sm_80", &[])[0].1, figures(&ptx, "sm_80", &["-maxrregcount=32"])[0].1);
    assert!(free.is_kernel && free.registers > 60 && free.spills == 0 && free.warps <= 32, "{free:?}");
    assert!(limited.registers == 32 && limited.spills > 0 && limited.warps == 64, "{limited:?}");
}

#[test]
fn each_target_has_the_limit_of_warps_that_ptxas_warns_of() {
    let entry = |blocks| format!(".entry k{blocks}() .maxntid 256 .minnctapersm {blocks} {{ ret; }}\n");
    let ptx = HEADER.replace("sm_80", "sm_75") + &(1..10).map(entry).collect::<String>();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &ptx).unwrap();
    [75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121].par_iter().for_each(|sm| {
        let arch = format!("sm_{sm}");
        let log =
            Command::new("ptxas").args(["-arch", &arch, "-o", "/dev/null"]).arg(file.path()).output().unwrap().stderr;
        let too_many = String::from_utf8(log).unwrap().matches("Value of threads per SM").count() as u32;
        assert_eq!(figures(&ptx, &arch, &[])[0].1.warps, 8 * (9 - too_many), "{arch}");
    });
}

#[test]
fn libraries_and_calls_into_other_modules_are_assembled_as_relocatable() {
    let library = figures(&format!("{HEADER}.visible .func f() {{ ret; }}"), "sm_80", &[]);
    assert!(library[0].0 == "f" && !library[0].1.is_kernel);
    let caller = figures(&format!("{HEADER}.extern .func f();\n.entry k() {{ call f; ret; }}"), "sm_80", &[]);
    assert_eq!(caller[0].0, "k");
}

#[test]
fn only_the_named_kernels_are_assembled() {
    let ptx = format!("{HEADER}.entry a() {{ ret; }}\n.entry b$1() {{ ret; }}\n.entry c() {{ ret; }}");
    let ptxas = Ptxas::find(None).unwrap();
    let (_, assembler) = ptxas.assemble(ptx.as_bytes()).unwrap();
    let names: Vec<_> = assembler.assemble_kernels(ptx.as_bytes(), &["b$1", "c"]).unwrap().into_keys().collect();
    assert_eq!(names, ["b$1", "c"]);
}

#[test]
fn a_refusal_gives_the_line_and_cause() {
    let ptx = format!("{HEADER}.entry k() {{ frobnicate; }}");
    let failure = Ptxas::find(None).unwrap().assemble(ptx.as_bytes()).unwrap_err();
    assert!(
        matches!(&failure, AssemblyError::Refused(why) if why.starts_with("line 4; error: ") && why.contains("frobnicate")),
        "{failure}"
    );
}
