//! Gathers cases into modules of one kernel. Thread `n` reads row `n` of each input column, and writes that of each output.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use ptx_opt::isa::{Platform, Target, Version};

use crate::case::Case;
use crate::ptx::{self, width_of};

pub const KERNEL: &str = "cases";
/// Each value has this many bytes in memory, whatever its width.
pub const CELL: usize = 8;
/// A module of its own for each case would take the compiler several times as long.
const CASES_PER_MODULE: usize = 24;

const PROLOGUE: &str = "\
mov.u32 %r_block, %ctaid.x;
mov.u32 %r_threads, %ntid.x;
mov.u32 %r_thread, %tid.x;
mad.lo.u32 %r_row, %r_block, %r_threads, %r_thread;
ld.param.u64 %d_inputs, [inputs];
ld.param.u64 %d_outputs, [outputs];
mad.wide.u32 %d_inputs, %r_row, 8, %d_inputs;
mad.wide.u32 %d_outputs, %r_row, 8, %d_outputs;
";

/// The target with all the features of a GPU.
pub fn target_of(sm: u32) -> Target {
    let suffix = if sm >= 90 { "a" } else { "" };
    format!("sm_{sm}{suffix}").parse().unwrap()
}

/// The least version of PTX that has the case, if the target has it.
pub fn least_version(case: &Case, target: Target) -> Option<Version> {
    let first = target.min_version().unwrap_or(Version::NEWEST);
    let forms: Vec<_> = ptx::statements(&case.body).map(|statement| statement.form()).collect();
    let candidates = forms.iter().flat_map(|form| form.needs.alternatives()).map(|needed| needed.version.max(first));
    candidates.filter(|&version| forms.iter().all(|form| form.is_available(Platform { version, target }))).min()
}

pub struct Module<'a> {
    pub cases: Vec<&'a Case>,
    pub platform: Platform,
    pub text: String,
}

impl<'a> Module<'a> {
    /// Modules with all the cases that `target` has.
    pub fn all(cases: impl IntoIterator<Item = &'a Case>, target: Target, rows: usize) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for case in cases {
            if let Some(version) = least_version(case, target) {
                groups.entry((version, case.threads_per_block, case.has_loop())).or_default().push(case);
            }
        }
        let modules = groups.iter().flat_map(|(&(version, _, has_loop), cases)| {
            let chunks = cases.chunks(if has_loop { 1 } else { CASES_PER_MODULE });
            chunks.map(move |cases| Self::new(cases.to_vec(), Platform { version, target }, rows))
        });
        modules.collect()
    }

    pub fn new(cases: Vec<&'a Case>, platform: Platform, rows: usize) -> Self {
        let Platform { version, target } = platform;
        let mut text = format!(".version {version}\n.target {target}\n.address_size 64\n");
        text += &format!(".visible .entry {KERNEL}(.param .u64 inputs, .param .u64 outputs)\n{{\n");
        text += &(ptx::declarations(PROLOGUE) + PROLOGUE);
        let places = |base| (0..).step_by(rows * CELL).map(move |offset| format!("[{base}+{offset}]"));
        let (mut inputs, mut outputs) = (places("%d_inputs"), places("%d_outputs"));
        for case in &cases {
            let loads: String = case.inputs.iter().zip(&mut inputs).map(|(name, at)| load(name, &at)).collect();
            let stores: String = case.outputs.iter().zip(&mut outputs).map(|(name, at)| store(name, &at)).collect();
            let registers = ptx::declarations(&format!("%r_flag {} {}", case.inputs.join(" "), case.body));
            text += &format!("// {}\n{{\n{registers}{loads}{}{stores}}}\n", case.name, case.body);
        }
        Self { cases, platform, text: text + "ret;\n}\n" }
    }

    /// Where in `folder` its cubin belongs.
    pub fn cubin_path(&self, folder: &Path) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        self.text.hash(&mut hasher);
        folder.join(format!("{:016x}.cubin", hasher.finish()))
    }

    /// Fails with the log of ptxas.
    pub fn assemble(&self, folder: &Path) -> Result<(), String> {
        let cubin = self.cubin_path(folder);
        let source = cubin.with_extension("ptx");
        fs::write(&source, &self.text).unwrap();
        let mut ptxas = Command::new("ptxas");
        ptxas.args(["-arch", &self.platform.target.to_string(), "-o"]).arg(cubin).arg(&source);
        let output = ptxas.output().expect("ptxas must be on the PATH: use scripts/with-tools");
        if !output.status.success() {
            return Err(format!(
                "{}: {}\n{}",
                source.display(),
                output.status,
                String::from_utf8_lossy(&output.stderr)
            ));
        }
        fs::remove_file(source).map_err(|error| error.to_string())
    }
}

/// It is volatile, so that ptxas knows nothing of the value.
fn load(register: &str, place: &str) -> String {
    match width_of(register).expect("a register") {
        1 => format!("{}setp.ne.u32 {register}, %r_flag, 0;\n", load("%r_flag", place)),
        width => format!("ld.volatile.global.b{width} {register}, {place};\n"),
    }
}

fn store(register: &str, place: &str) -> String {
    match width_of(register).expect("a register") {
        1 => format!("selp.b32 %r_flag, 1, 0, {register};\n{}", store("%r_flag", place)),
        width => format!("st.volatile.global.b{width} {place}, {register};\n"),
    }
}
