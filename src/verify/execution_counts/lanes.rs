//! Executes the instructions that move and compute data, for the lanes of one warp.

use smallvec::SmallVec;

use super::memory::BlockMemory;
use crate::ir::{Operand, OperandKind};
use crate::isa::{Form, Opcode};
use crate::semantics::warp::{LANES, reduce, shuffle_source};
use crate::semantics::{Concrete, FloatOp, Floats, Format, Results, Rounding, Word, evaluate, mask};
use crate::verify::interpreter::geometry::Geometry;
use crate::verify::interpreter::memory::Window;
use crate::verify::interpreter::program::{Action, Program, Step, has_word, width};

/// A value in each lane.
pub type Values = [u64; LANES as usize];

/// The lanes in a mask.
pub fn each(mut lanes: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

pub fn lanes_where(lanes: u32, test: impl Fn(usize) -> bool) -> u32 {
    each(lanes).fold(0, |passed, lane| passed | u32::from(test(lane)) << lane)
}

/// The registers and variables of one call.
#[derive(Default)]
pub struct Frame {
    pub function: usize,
    pub depth: u64,
    pub registers: Vec<Values>,
    pub symbols: Vec<u64>,
}

impl Frame {
    pub fn read(&self, threads: &[Geometry], memory: &BlockMemory, operand: &Operand) -> Values {
        let values = match operand.kind {
            OperandKind::Register(register) => self.registers[register.index()],
            OperandKind::Symbol(symbol) => [self.symbols[symbol.index()]; LANES as usize],
            OperandKind::Special(register) => std::array::from_fn(|lane| {
                let given = threads.get(lane).and_then(|thread| thread.special(register)).map(|(value, _)| value);
                given.or_else(|| memory.launch.special(register)).unwrap_or(register.range().0)
            }),
            OperandKind::Constant | OperandKind::Targets(_) | OperandKind::Sink => Values::default(),
        };
        let kept = mask(width(operand));
        match operand.is_negated && operand.kind != OperandKind::Constant {
            true if kept == 1 => values.map(|bits| !bits & 1),
            true => values.map(|bits| bits.wrapping_neg() & kept),
            false => values.map(|bits| bits.wrapping_add(operand.bits) & kept),
        }
    }

    #[inline]
    pub fn write(&mut self, operand: &Operand, lane: usize, bits: u64) {
        if let Some(register) = operand.register() {
            self.registers[register.index()][lane] = bits & mask(width(operand));
        }
    }

    /// Executes an instruction that involves no other lane and no branch. `sources` are its operands' values.
    pub fn execute(
        &mut self,
        program: &Program,
        step: &Step,
        sources: &[Values],
        lanes: u32,
        first_thread: u64,
        memory: &mut BlockMemory,
    ) {
        let address = |index: usize, window: Window, lane: usize| match step.sources[index].kind {
            OperandKind::Symbol(symbol) => {
                program.symbols[symbol.index()].variable.window.generic(sources[index][lane])
            }
            _ => window.generic(sources[index][lane]),
        };
        let thread = |lane: usize| first_thread + lane as u64;
        let bits = step.form.types.first().map_or(0, |ty| ty.bits());
        let element = |first: u64, index: usize| first.wrapping_add(index as u64 * u64::from(bits / 8));
        match step.action {
            Action::Compute => self.compute(step, sources, lanes),
            Action::Rebase(base) => each(lanes)
                .for_each(|lane| self.write(&step.destinations[0], lane, sources[0][lane].wrapping_add(base))),
            Action::Load { window, .. } => {
                for (lane, (index, operand)) in
                    each(lanes).flat_map(|lane| step.destinations.iter().enumerate().map(move |one| (lane, one)))
                {
                    let value =
                        Word::new(memory.read(thread(lane), element(address(0, window, lane), index), bits), bits);
                    self.write(
                        operand,
                        lane,
                        if step.form.types[0].is_signed() { value.signed() as u64 } else { value.bits },
                    );
                }
            }
            Action::Store { window, .. } => {
                let data = step.sources.iter().zip(sources).filter(|(operand, _)| operand.position == 1);
                for (index, (_, values)) in data.enumerate() {
                    each(lanes).for_each(|lane| {
                        memory.write(thread(lane), element(address(0, window, lane), index), bits, values[lane])
                    });
                }
            }
            Action::AsyncCopy if sources.len() >= 3 => {
                for lane in each(lanes) {
                    let size = sources[2][lane].min(16);
                    let copied = match step.sources.get(3).map(width) {
                        Some(1) => size * (1 - sources[3][lane]),
                        Some(32) => sources[3][lane],
                        _ => size,
                    };
                    for offset in (0..size).step_by(4) {
                        let word = memory.read(thread(lane), sources[1][lane].wrapping_add(offset), 32);
                        let kept = word & ((1 << (8 * copied.saturating_sub(offset).min(4))) - 1);
                        memory.write(thread(lane), address(0, Window::Shared, lane) + offset, 32, kept);
                    }
                }
            }
            _ if matches!(step.form.opcode, Opcode::Atom | Opcode::Red)
                && (16..=64).contains(&bits)
                && sources.len() >= 2 =>
            {
                let window = Window::of_mnemonic(&step.form.mnemonic);
                for lane in each(lanes) {
                    let (address, operands) =
                        (address(0, window, lane), [sources[1][lane], sources[sources.len() - 1][lane]]);
                    let old = memory.read(thread(lane), address, bits);
                    memory.write(thread(lane), address, bits, atomic(step.form, old, operands));
                    step.destinations.iter().for_each(|operand| self.write(operand, lane, old));
                }
            }
            _ => self.guess(step, lanes),
        }
    }

    fn compute(&mut self, step: &Step, sources: &[Values], lanes: u32) {
        let mut words: SmallVec<[_; 4]> = step.sources.iter().map(|operand| Word::new(0, width(operand))).collect();
        let mut results = Results::new();
        for lane in each(lanes) {
            // Neighbouring lanes often have the same operands.
            let mut is_new = results.is_empty();
            for (word, values) in words.iter_mut().zip(sources) {
                is_new |= std::mem::replace(&mut word.bits, values[lane]) != values[lane];
            }
            if is_new {
                let Some(computed) = evaluate(&mut Concrete::default(), step.form, &words, &step.widths) else {
                    return self.guess(step, lanes);
                };
                results = computed;
            }
            step.destinations.iter().zip(&results).for_each(|(operand, result)| self.write(operand, lane, result.bits));
        }
    }

    pub fn guess(&mut self, step: &Step, lanes: u32) {
        for operand in step.destinations {
            each(lanes).for_each(|lane| self.write(operand, lane, (operand.width == 1).into()));
        }
    }
}

fn atomic(form: &Form, old: u64, [operand, replacement]: [u64; 2]) -> u64 {
    let (ty, is) = (form.types[0], |word| has_word(form, &[word]));
    let [a, b] = [old, operand].map(|bits| Word::new(bits, ty.bits()));
    let is_less = if ty.is_signed() { a.signed() < b.signed() } else { old < operand };
    match Format::of(ty) {
        Some(format) if is("add") && ty.lanes() == 1 => {
            Concrete::default().arithmetic(FloatOp::Add, format, Rounding::NearestEven, &[a, b]).bits
        }
        Some(_) => old,
        None if is("add") => old.wrapping_add(operand),
        None if is("and") => old & operand,
        None if is("or") => old | operand,
        None if is("xor") => old ^ operand,
        None if is("inc") => (old + 1) * u64::from(is_less),
        None if is("dec") && (1..=operand).contains(&old) => old - 1,
        None if is("cas") && old == operand => replacement,
        None if is("cas") || is("min") && is_less || is("max") && !is_less => old,
        None => operand,
    }
}

/// What an instruction across lanes gives to `lane`. `present` take part, and `sources` has the operands of each.
pub fn exchange(form: &Form, sources: &[Values], present: u32, lane: usize) -> [u64; 2] {
    let is_masked = has_word(form, &["sync"]);
    let members = sources.last().filter(|_| is_masked).map_or(present, |masks| present & masks[lane] as u32);
    let (values, is) = (sources.first().unwrap_or(&[0; LANES as usize]), |word| has_word(form, &[word]));
    match (form.opcode, sources) {
        (Opcode::Shfl, [_, b, c, ..]) => {
            let source = shuffle_source(form, lane as u32, b[lane] as u32, c[lane] as u32);
            [values[source.map_or(lane, |source| source as usize)], source.is_some().into()]
        }
        (Opcode::Redux, _) => [reduce(form, each(members).map(|lane| values[lane] as u32)).unwrap_or(0).into(); 2],
        (Opcode::Vote, _) => {
            let ballot = lanes_where(members, |lane| values[lane] != 0);
            let holds = ballot == members && !is("any") || ballot != 0 && is("any") || ballot == 0 && is("uni");
            [if is("ballot") { ballot.into() } else { holds.into() }; 2]
        }
        (Opcode::Match, _) => {
            let alike = lanes_where(members, |other| values[other] == values[lane]);
            [if is("any") || alike == members { alike.into() } else { 0 }, (alike == members).into()]
        }
        (Opcode::Elect, _) => [members.trailing_zeros().into(), (members.trailing_zeros() as usize == lane).into()],
        _ => [present.into(); 2],
    }
}
