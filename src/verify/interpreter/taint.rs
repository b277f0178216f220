//! Taint tracking: which inputs each comparison of a run depended on, and how close it was.

use smallvec::SmallVec;

use super::partial::Partial;
use super::program::{Action, Program, Step};
use crate::ir::Operand;
use crate::isa::Opcode;

/// The ways in which an instruction can turn out, as bits.
pub mod outcome {
    pub const SKIPPED: u64 = 1;
    pub const RUN: u64 = 1 << 1;
    pub const FALSE: u64 = 1 << 2;
    pub const TRUE: u64 = 1 << 3;
    pub const EQUAL: u64 = 1 << 4;

    /// The target of a `brx.idx`, or the size class of a result.
    pub fn case(index: u64) -> u64 {
        1 << (5 + index % 59)
    }
}

/// The origin of every value that depends on a changed instruction.
pub const CHANGE: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default)]
pub struct Dependence {
    /// The inputs that a value depends on, as a set of [`Draw::origin`](super::inputs::Draw::origin).
    pub origins: u64,
    /// For a predicate, the two numbers whose comparison decided it.
    pub compared: [i64; 2],
}

/// The outcomes of an instruction in one run, and what the last one depended on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decision {
    pub outcomes: u64,
    pub dependence: Dependence,
}

pub struct Taint<'a> {
    is_changed: &'a [bool],
    /// Whether a guard has depended on a changed instruction.
    is_steered: bool,
    /// Whether a fully specified output has depended on a changed instruction, so that a fault there could show.
    pub is_sensitive: bool,
    registers: Vec<Dependence>,
    /// By instruction.
    pub decisions: Vec<Decision>,
    /// The origins of the current instruction's operands, and of each element that it has loaded.
    origins: u64,
    loaded: SmallVec<[u64; 4]>,
    /// Random bits that choose among equally good dependences.
    coin: u64,
}

impl<'a> Taint<'a> {
    pub fn new(program: &Program, is_changed: &'a [bool], coin: u64) -> Self {
        let registers = vec![Dependence::default(); program.usages.len()];
        let decisions = vec![Decision::default(); program.steps.len()];
        Self {
            is_changed,
            is_steered: false,
            is_sensitive: false,
            registers,
            decisions,
            origins: 0,
            loaded: SmallVec::new(),
            coin,
        }
    }

    pub fn set_origins(&mut self, register: usize, origins: u64) {
        self.registers[register].origins = origins;
    }

    #[inline]
    pub fn begin(&mut self, at: usize, step: &Step) {
        let own = if self.is_changed[at] { CHANGE } else { 0 };
        self.origins = step.read().fold(own, |origins, register| origins | self.registers[register].origins);
        self.loaded.clear();
    }

    pub fn origins(&self) -> u64 {
        self.origins
    }

    pub fn add_origins(&mut self, origins: u64) {
        self.origins |= origins;
    }

    /// A loaded value depends on its own site alone: another address would give just another invented value.
    pub fn add_loaded(&mut self, origins: u64) {
        self.loaded.push(origins | self.origins & CHANGE);
    }

    pub fn note_output(&mut self, value: Partial) {
        self.is_sensitive |= value.open == 0 && (self.is_steered || self.origins & CHANGE != 0);
    }

    pub fn note_guard(&mut self, at: usize, guard: &Operand, passes: bool) {
        let dependence = guard.register().map(|register| self.registers[register.index()]).unwrap_or_default();
        self.is_steered |= self.is_changed[at] || dependence.origins & CHANGE != 0;
        self.record(at, if passes { outcome::RUN } else { outcome::SKIPPED }, dependence);
    }

    pub fn note_switch(&mut self, at: usize, index: u64, cases: usize) {
        let dependence =
            Dependence { origins: self.origins, compared: [index as i64, (self.coin % cases.max(1) as u64) as i64] };
        self.record(at, outcome::RUN | if index < cases as u64 { outcome::case(index) } else { 0 }, dependence);
    }

    #[inline]
    pub fn note_result(&mut self, at: usize, step: &Step, sources: &[Partial], result: u64) {
        let mut dependence = Dependence { origins: self.origins, compared: [0; 2] };
        if step.action == Action::Compute && step.widths.first() == Some(&1) {
            let mut outcomes = if result == 0 { outcome::FALSE } else { outcome::TRUE };
            if let (Opcode::Setp, [a, b, ..]) = (step.form.opcode, sources) {
                dependence.compared = [a.word().signed(), b.word().signed()];
                outcomes |= if a.bits == b.bits { outcome::EQUAL } else { 0 };
            } else {
                dependence = self.deciding_source(at, step, sources, result).unwrap_or(dependence);
                dependence.origins |= self.origins & CHANGE;
            }
            self.record(at, outcome::RUN | outcomes, dependence);
        } else {
            let size = [0, i32::MAX as u64, u32::MAX.into(), i64::MAX as u64].partition_point(|&limit| limit < result);
            self.decisions[at].outcomes |= outcome::RUN | outcome::case(size as u64);
        }
        for (element, operand) in step.destinations.iter().enumerate() {
            if let Some(register) = operand.register() {
                let origins = self.loaded.get(element).copied().unwrap_or(dependence.origins);
                self.registers[register.index()] = Dependence { origins, ..dependence };
            }
        }
    }

    /// Of the predicates that were combined, one that must change for the result to change.
    fn deciding_source(&self, at: usize, step: &Step, sources: &[Partial], result: u64) -> Option<Dependence> {
        let is_idle = |value: &Partial| matches!(step.form.opcode, Opcode::And | Opcode::Or) && value.bits != result;
        let deciding = step.sources.iter().zip(sources).filter(|(_, value)| !is_idle(value));
        let mut taint = deciding.filter_map(|(operand, _)| Some(self.registers[operand.register()?.index()]));
        if self.coin >> (at % 64) & 1 == 0 { taint.next() } else { taint.next_back() }
    }

    fn record(&mut self, at: usize, outcomes: u64, dependence: Dependence) {
        self.decisions[at] = Decision { outcomes: self.decisions[at].outcomes | outcomes, dependence };
    }
}
