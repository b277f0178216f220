//! Runs the modules of cases for the stand-in driver, with the model's semantics. The threads of a block go in step.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_uint};

use ptx_opt::isa::{Form, Opcode};
use ptx_opt::semantics::{Concrete, Word, evaluate, warp};

use crate::ptx::{Statement, width_of};

thread_local! {
    /// A mnemonic whose results get their lowest bit flipped, as if the GPU disagreed with the model.
    pub static PLANTED: Cell<&'static str> = const { Cell::new("") };
}

pub type Executor = unsafe extern "C" fn(*const c_char, c_uint, c_uint, *const *const u64);

/// # Safety
///
/// The arguments must be those of a launch of a module of cases. The stand-in's device addresses are the host's.
pub unsafe extern "C" fn execute(text: *const c_char, blocks: c_uint, threads: c_uint, parameters: *const *const u64) {
    let (text, pointers) =
        unsafe { (CStr::from_ptr(text), [0, 1].map(|index| (*parameters.add(index)).read_unaligned())) };
    // A cubin is not run, and so leaves the outputs as they were.
    let Some(text) = text.to_str().ok().filter(|text| text.starts_with(".version")) else { return };
    let lines: Vec<_> = text.lines().map(|line| (line.trim(), Statement::parse(line))).collect();
    for block in 0..blocks {
        let thread = |index: u32| {
            let special =
                [("%ctaid.x", block), ("%ntid.x", threads), ("%tid.x", index)].map(|(name, n)| (name, n.into()));
            Thread(special.into_iter().chain([("[inputs]", pointers[0]), ("[outputs]", pointers[1])]).collect())
        };
        run_block(&lines, &mut (0..threads).map(thread).collect::<Vec<_>>());
    }
}

fn run_block<'a>(lines: &[(&'a str, Option<Statement<'a>>)], threads: &mut [Thread<'a>]) {
    let mut next = 0;
    while let Some((_, statement)) = lines.get(next) {
        next += 1;
        let Some(statement) = statement else { continue };
        let form = statement.form();
        match form.opcode {
            _ if statement.mnemonic == "ret" => return,
            _ if statement.mnemonic == "bra" => {
                let is_label = |(line, _): &(&str, _)| line.strip_suffix(':') == Some(statement.operands[0][0]);
                if threads[0].read(statement.guard.unwrap()) == 1 {
                    next = lines[..next].iter().rposition(is_label).unwrap();
                }
            }
            Opcode::Shfl | Opcode::Redux => {
                threads.chunks_mut(warp::LANES as usize).for_each(|lanes| exchange(form, statement, lanes));
            }
            _ => threads.iter_mut().for_each(|thread| thread.step(form, statement)),
        }
    }
}

/// A lane that does not exist gives zero.
fn exchange<'a>(form: &Form, statement: &Statement<'a>, lanes: &mut [Thread<'a>]) {
    let values: Vec<_> = lanes.iter().map(|lane| lane.read(statement.operands[1][0]) as u32).collect();
    for (index, lane) in (0..).zip(lanes) {
        let results = if form.opcode == Opcode::Redux {
            [warp::reduce(form, values.iter().copied()).unwrap().into(), 0]
        } else {
            let [b, c] = [2, 3].map(|at| lane.read(statement.operands[at][0]) as u32);
            let source = warp::shuffle_source(form, index, b, c);
            [values.get(source.unwrap_or(index) as usize).map_or(0, |&value| value.into()), source.is_some().into()]
        };
        lane.write(statement, results);
    }
}

struct Thread<'a>(HashMap<&'a str, u64>);

const CARRY: &str = "carry";

impl<'a> Thread<'a> {
    fn read(&self, operand: &str) -> u64 {
        match operand.split_at_checked(2) {
            _ if operand.starts_with(['%', '[']) => self.0[operand],
            Some(("0x" | "0f", digits)) => u64::from_str_radix(digits, 16).unwrap(),
            _ => operand.parse::<i128>().unwrap() as u64,
        }
    }

    fn write(&mut self, statement: &Statement<'a>, results: impl IntoIterator<Item = u64>) {
        let flip = u64::from(statement.mnemonic == PLANTED.get());
        self.0.extend(statement.operands[0].iter().copied().zip(results.into_iter().map(|bits| bits ^ flip)));
    }

    fn address(&self, operand: &str) -> *mut u8 {
        let (base, offset) = operand.trim_matches(['[', ']']).split_once('+').unwrap();
        (self.read(base) + self.read(offset)) as *mut u8
    }

    fn step(&mut self, form: &Form, statement: &Statement<'a>) {
        let operand = |index: usize| statement.operands[index][0];
        let size = || form.types[0].bits() as usize / 8;
        if statement.mnemonic == "ld.param.u64" {
            return self.write(statement, [self.read(operand(1))]);
        } else if statement.mnemonic.starts_with("ld.") {
            let mut bytes = [0; 8];
            unsafe { self.address(operand(1)).copy_to(bytes.as_mut_ptr(), size()) };
            return self.write(statement, [u64::from_le_bytes(bytes)]);
        } else if statement.mnemonic.starts_with("st.") {
            return unsafe { self.address(operand(0)).copy_from(self.read(operand(1)).to_le_bytes().as_ptr(), size()) };
        }
        // A sink or a constant is as wide as the registers beside it, or else as its role.
        let width = |index: usize, part: &str| {
            let parts = &statement.operands[index];
            let beside = parts.iter().find_map(|part| width_of(part)).filter(|_| form.opcode == Opcode::Mov);
            width_of(part).or(beside).unwrap_or_else(|| form.roles[index].ty.unwrap().bits())
        };
        let parts = |index: usize| statement.operands[index].iter().map(move |&part| (part, width(index, part)));
        let sources =
            (1..statement.operands.len()).flat_map(parts).map(|(part, width)| Word::new(self.read(part), width));
        let sources: Vec<_> = sources.chain(form.reads_carry.then(|| Word::new(self.0[CARRY], 1))).collect();
        let widths: Vec<_> = parts(0).map(|(_, width)| width).chain(form.writes_carry.then_some(1)).collect();
        let results = evaluate(&mut Concrete::default(), form, &sources, &widths).expect(statement.mnemonic);
        self.write(statement, results.iter().map(|result| result.bits));
        self.0.extend(form.writes_carry.then(|| (CARRY, results[1].bits)));
    }
}
