//! Runs one thread.

use smallvec::SmallVec;

use super::geometry::Geometry;
use super::inputs::{Inputs, Site};
use super::partial::{Nans, Partial, Unspecified};
use super::program::{Action, Convergence, Program, Step, width};
use super::taint::Taint;
use super::tape::{Source, Tape};
use super::trace::{Access, Event, Observation};
use super::values::mix;
use super::view::View;
use crate::ir::{Operand, OperandKind};
use crate::isa::{Opcode, SpecialRegister};
use crate::semantics::{self, BinaryOp, Derived, Format};
use crate::syntax::Place;

mod access;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// At a shuffle or a reduction, for the other lanes.
    Waiting,
    Ended,
    OutOfFuel,
    /// PTX does not say what happens next, or nothing is left to compare with.
    Stopped,
}

/// What the threads of one run share.
pub struct Context<'a, 'r, 'i> {
    pub program: &'a Program<'a>,
    pub inputs: &'r mut Inputs<'i>,
    /// Whether this version says what is allowed. The other makes one choice wherever PTX leaves any.
    pub is_reference: bool,
    /// Whether other lanes run too.
    pub is_warp: bool,
    pub taint: Option<Taint<'a>>,
    pub tape: Option<Tape>,
    pub coverage: Coverage,
}

impl<'a, 'r, 'i> Context<'a, 'r, 'i> {
    pub fn new(program: &'a Program<'a>, inputs: &'r mut Inputs<'i>, is_reference: bool) -> Self {
        let coverage = Coverage { runs: vec![0; program.steps.len()], order: Vec::new(), at_store: 0, at_effect: 0 };
        Self { program, inputs, is_reference, is_warp: false, taint: None, tape: None, coverage }
    }

    pub fn is_skewed(&self) -> bool {
        self.inputs.trial.skew != 0
    }
}

pub struct Coverage {
    /// By instruction, how often it ran.
    pub runs: Vec<u32>,
    /// The instructions in the order in which they first ran.
    order: Vec<usize>,
    /// How many had run at the last store, and at the last other event.
    at_store: usize,
    at_effect: usize,
}

impl Coverage {
    /// Leaves out what ran after the last event that was compared, where a fault could not have shown.
    pub fn observed(&self, compares_last_stores: bool) -> &[usize] {
        &self.order[..self.at_effect.max(if compares_last_stores { self.at_store } else { 0 })]
    }
}

/// How much a thread has done: a clock that both versions share while they agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The events other than stores.
    pub effects: u64,
    pub bytes_stored: u64,
}

impl Progress {
    fn key(self) -> u64 {
        self.effects << 32 ^ self.bytes_stored
    }
}

pub struct Thread {
    pub geometry: Geometry,
    pub at: usize,
    pub fuel: u64,
    pub progress: Progress,
    /// The progress at which to stop.
    pub limit: Option<Progress>,
    pub trace: Vec<Event>,
    /// Those to parameters and private variables are left out.
    pub accesses: Vec<Access>,
    /// The first access that is not aligned to its size.
    pub misaligned: Option<Access>,
    /// Whether unspecified bits have decided if or where it loads.
    pub has_unspecified_load: bool,
    /// Each execution of a conditional `.uni` instruction, and the way that it went.
    pub uniform_choices: Vec<(usize, u64)>,
    /// The first exchange at which it met a lane that ran another instruction.
    pub split_exchange: Option<usize>,
    /// Each one's bits, and which of them are open.
    registers: Vec<(u64, u64)>,
    symbols: Vec<u64>,
    view: View,
    clock_readings: u64,
    /// The operands of the current instruction, kept to save allocations.
    values: Vec<Partial>,
}

impl Thread {
    pub fn new(context: &mut Context, geometry: Geometry, fuel: u64, limit: Option<Progress>) -> Self {
        let program = context.program;
        let Partial { bits, open, .. } = undefined(context, 64);
        let mut registers = vec![(bits, if context.is_reference { open } else { 0 }); program.usages.len()];
        for (register, number) in program.formals(&program.function.outline.parameters) {
            let (key, width) = (mix(0, number), program.function.registers[register].ty.bits().min(64));
            let site = context.is_reference.then_some(Site::Register(register as u32));
            let bytes = context.inputs.read(key, width, site, program.usages[register]);
            registers[register] = (bytes.bits, 0);
            context.taint.iter_mut().for_each(|taint| taint.set_origins(register, bytes.origins));
            context.tape.iter_mut().for_each(|tape| tape.set_source(register, Some(Source::Input { key, width })));
        }
        Self {
            geometry,
            at: 0,
            fuel,
            progress: Progress::default(),
            limit,
            trace: Vec::new(),
            accesses: Vec::new(),
            misaligned: None,
            has_unspecified_load: false,
            uniform_choices: Vec::new(),
            split_exchange: None,
            registers,
            symbols: program.symbols.iter().map(|placed| placed.address(context.is_skewed())).collect(),
            view: View::default(),
            clock_readings: 0,
            values: Vec::new(),
        }
    }

    pub fn run(&mut self, context: &mut Context) -> Status {
        loop {
            if let Err(status) = self.step(context) {
                return status;
            }
        }
    }

    /// Runs one instruction.
    #[inline]
    pub fn step(&mut self, context: &mut Context) -> Result<(), Status> {
        let Some(step) = context.program.steps.get(self.at) else { return Err(self.finish(context)) };
        let Progress { effects, bytes_stored } = self.progress;
        if self.limit.is_some_and(|limit| effects >= limit.effects && bytes_stored >= limit.bytes_stored) {
            return Err(Status::Stopped);
        }
        self.fuel = self.fuel.checked_sub(1).ok_or(Status::OutOfFuel)?;
        let mut values = std::mem::take(&mut self.values);
        let result = self.execute(context, step, &mut values);
        self.values = values;
        result
    }

    #[inline]
    fn execute(&mut self, context: &mut Context, step: &Step, values: &mut Vec<Partial>) -> Result<(), Status> {
        let guard = step.guard.map_or(Partial::exact(1, 1), |guard| self.read(context, guard));
        if guard.open != 0 && !matches!(step.action, Action::Compute | Action::Load { is_ordered: false, .. }) {
            return Err(Status::Stopped);
        }
        if let Some(operand) = step.guard {
            context.taint.iter_mut().for_each(|taint| taint.note_guard(self.at, operand, guard.bits != 0));
            context.tape.iter_mut().for_each(|tape| tape.note_guard(self.at, operand, guard));
            self.has_unspecified_load |= guard.open != 0 && step.action != Action::Compute;
            self.note_choice(context, step, guard.bits);
        }
        if guard.bits | guard.open == 0 {
            self.at += 1;
            return Ok(());
        }
        let runs = &mut context.coverage.runs[self.at];
        *runs = runs.saturating_add(1);
        if *runs == 1 {
            context.coverage.order.push(self.at);
        }
        context.taint.iter_mut().for_each(|taint| taint.begin(self.at, step));
        values.clear();
        for operand in step.sources {
            values.push(self.read(context, operand));
        }
        context.tape.iter_mut().for_each(|tape| tape.begin(self.at, step, values));
        match step.action {
            Action::Compute => self.compute(context, step, values),
            Action::Query => {
                self.note_other_access(context, step, values);
                self.apply_uninterpreted(context, step, values, self.progress.key());
            }
            Action::Effect => self.perform(context, step, values)?,
            Action::Load { window, is_ordered } => self.load(context, step, values, window, is_ordered),
            Action::Store { window, is_ordered } => self.store(context, step, values, window, is_ordered)?,
            Action::AsyncCopy => self.copy(context, step, values)?,
            Action::Rebase(base) => {
                let address = domain(context).with_constant(BinaryOp::Add, values[0], base);
                self.write(context, &step.destinations[0], address);
            }
            Action::Exchange => return Err(Status::Waiting),
            Action::Branch => return self.branch(context, step, values),
            Action::Leave => return Err(self.leave(context, step)),
        }
        if guard.open != 0 {
            step.written().for_each(|register| self.registers[register].1 = u64::MAX);
        }
        if let Some(taint) = &mut context.taint {
            taint.note_result(self.at, step, values, step.written().next().map_or(0, |first| self.registers[first].0));
        }
        context.tape.iter_mut().for_each(|tape| tape.finish(self.at, step));
        self.at += 1;
        Ok(())
    }

    fn note_choice(&mut self, context: &Context, step: &Step, way: u64) {
        if context.is_warp && step.convergence == Convergence::Uniform {
            self.uniform_choices.push((self.at, way));
        }
    }

    #[inline]
    pub fn read(&mut self, context: &mut Context, operand: &Operand) -> Partial {
        let width = width(operand);
        let value = match operand.kind {
            OperandKind::Register(register) => {
                let (bits, open) = self.registers[register.index()];
                Partial::new(bits, open, width)
            }
            OperandKind::Constant => return Partial::exact(operand.bits, width),
            OperandKind::Symbol(symbol) => Partial::exact(self.symbols[symbol.index()], width),
            OperandKind::Special(register) => Partial::exact(self.special(context, register), width),
            OperandKind::Targets(_) | OperandKind::Sink => Partial::exact(0, width),
        };
        match (operand.bits, operand.is_negated) {
            (0, false) => value,
            (_, true) if width == 1 => domain(context).not(value),
            (_, true) => domain(context).negate(value),
            (offset, false) => domain(context).with_constant(BinaryOp::Add, value, offset),
        }
    }

    fn special(&mut self, context: &mut Context, register: SpecialRegister) -> u64 {
        if let Some((value, site)) = self.geometry.special(register) {
            context.taint.iter_mut().for_each(|taint| taint.add_origins(context.inputs.origin(site)));
            context.tape.iter_mut().for_each(|tape| tape.note_special(site));
            return value;
        }
        if let Some(value) = context.inputs.launch.and_then(|launch| launch.special(register)) {
            return value;
        }
        let name = register.name().bytes().fold(context.inputs.trial.control_seed, |hash, byte| mix(hash, byte.into()));
        self.clock_readings += u64::from(!register.is_constant());
        let time = if register.is_constant() { 0 } else { mix(self.progress.key(), self.clock_readings) };
        let (value, (least, greatest)) = (mix(name, time), register.range());
        least + value.checked_rem((greatest - least).wrapping_add(1)).unwrap_or(value)
    }

    #[inline]
    pub fn write(&mut self, context: &Context, operand: &Operand, value: Partial) {
        if let Some(register) = operand.register() {
            self.registers[register.index()] = (value.bits, if context.is_reference { value.open } else { 0 });
        }
    }

    #[inline]
    fn compute(&mut self, context: &mut Context, step: &Step, values: &[Partial]) {
        let copies_bits = matches!(step.form.opcode, Opcode::Mov | Opcode::Selp | Opcode::Slct | Opcode::Copysign);
        let mut operands = None;
        if !copies_bits && values.iter().any(|value| value.open != 0) {
            let formats = step.sources.iter().map(|operand| step.type_of(operand).and_then(Format::of));
            let kept = |(&value, format): (&Partial, Option<_>)| format.map_or(value, |one| value.keeping_nans(one));
            operands = Some(values.iter().zip(formats).map(kept).collect::<SmallVec<[_; 4]>>());
        }
        let mut domain = domain(context);
        // ptxas may do these with bit operations, which keep a payload.
        if domain.nans == Nans::Canonical && matches!(step.form.opcode, Opcode::Cvt | Opcode::Neg | Opcode::Abs) {
            domain.nans = Nans::Typical;
        }
        match semantics::evaluate(&mut domain, step.form, operands.as_deref().unwrap_or(values), &step.widths) {
            Some(results) => step.destinations.iter().zip(&results).for_each(|(to, &one)| self.write(context, to, one)),
            None => self.apply_uninterpreted(context, step, values, 0),
        }
    }

    fn apply_uninterpreted(&mut self, context: &mut Context, step: &Step, values: &[Partial], state: u64) {
        let key = typed(step, values).fold(mix(step.label, state), |key, value| mix(key, value.bits));
        let hides_nans = context.inputs.trial.has_canonical_nans();
        let is_open = typed(step, values).any(|value| value.open != 0 || hides_nans && value.may_hold_nan());
        self.invent_results(context, step, key, if is_open { u64::MAX } else { 0 });
    }

    fn perform(&mut self, context: &mut Context, step: &Step, values: &[Partial]) -> Result<(), Status> {
        self.note_other_access(context, step, values);
        self.announce(context, step);
        typed(step, values).for_each(|value| self.record(context, Observation::Operand, value));
        // Callees are not run. In some trials, half of the lanes exit in each that might let them.
        let (key, seed) = (mix(step.label, self.progress.effects), context.inputs.trial.data_seed);
        if step.may_exit
            && context.is_warp
            && seed.is_multiple_of(5)
            && mix(key ^ seed, self.geometry.lane().into()) & 1 == 0
        {
            return Err(Status::Ended);
        }
        self.invent_results(context, step, key, 0);
        Ok(())
    }

    fn invent_results(&mut self, context: &mut Context, step: &Step, key: u64, open: u64) {
        for (element, operand) in step.destinations.iter().enumerate() {
            let key = mix(key, element as u64) & !7;
            if let OperandKind::Symbol(result) = operand.kind {
                // A call's result moves to memory that nothing has read yet.
                self.symbols[result.index()] = key << 8 & 0x7fff_ffff | 0x8000_0000;
            }
            let bytes = self.input(context, key, width(operand), element, Some(operand));
            context.taint.iter_mut().for_each(|taint| taint.add_loaded(bytes.origins));
            self.write(context, operand, Partial::new(bytes.bits, open, width(operand)));
        }
    }

    fn branch(&mut self, context: &mut Context, step: &Step, values: &[Partial]) -> Result<(), Status> {
        let mut index = 0;
        if step.form.opcode == Opcode::Brx {
            index = defined(values[0])?.bits;
            self.note_choice(context, step, index);
            context.taint.iter_mut().for_each(|taint| taint.note_switch(self.at, index, step.targets.len()));
        }
        self.at = step.targets.get(index as usize).ok_or(Status::Stopped)?.index();
        Ok(())
    }

    fn leave(&mut self, context: &mut Context, step: &Step) -> Status {
        if step.form.opcode == Opcode::Ret
            || step.form.opcode == Opcode::Exit && context.program.function.outline.is_kernel
        {
            return self.finish(context);
        }
        self.announce(context, step);
        Status::Ended
    }

    fn finish(&mut self, context: &mut Context) -> Status {
        let function = context.program.function;
        for (register, _) in context.program.formals(&function.outline.returns) {
            let (bits, open) = self.registers[register];
            self.record(
                context,
                Observation::Result,
                Partial::new(bits, open, function.registers[register].ty.bits().min(64)),
            );
        }
        self.record(context, Observation::Return, Partial::exact(0, 64));
        Status::Ended
    }

    fn announce(&mut self, context: &mut Context, step: &Step) {
        self.record(context, Observation::Effect(step.label), Partial::exact(0, 64));
        self.view.pass(step.fence);
    }

    fn record(&mut self, context: &mut Context, observation: Observation, value: Partial) {
        let coverage = &mut context.coverage;
        if matches!(observation, Observation::Store(_)) {
            self.progress.bytes_stored += u64::from(value.width / 8);
            coverage.at_store = coverage.order.len();
        } else {
            self.progress.effects += 1;
            coverage.at_effect = coverage.order.len();
        }
        if matches!(observation, Observation::Store(_) | Observation::Operand | Observation::Result) {
            context.taint.iter_mut().for_each(|taint| taint.note_output(value));
        }
        self.trace.push(Event { at: self.at, observation, value });
    }
}

#[inline]
pub fn domain(context: &Context) -> Unspecified {
    let trial = context.inputs.trial;
    Unspecified { noise: trial.data_seed, nans: if trial.has_canonical_nans() { Nans::Canonical } else { Nans::Noisy } }
}

/// What a register or a private variable holds before it is written.
fn undefined(context: &Context, width: u32) -> Partial {
    // A lost definition of a value that is only tested for zero shows only if it sometimes reads as zero.
    let seed = context.inputs.trial.data_seed;
    Partial::new(if seed.is_multiple_of(4) { 0 } else { seed }, u64::MAX, width)
}

fn defined(value: Partial) -> Result<Partial, Status> {
    if value.open == 0 { Ok(value) } else { Err(Status::Stopped) }
}

/// The operands without the bits of a wide register that the instruction does not read.
fn typed(step: &Step, values: &[Partial]) -> impl Iterator<Item = Partial> {
    step.sources.iter().zip(values).map(|(operand, &value)| match step.type_of(operand) {
        Some(ty) if operand.place != Place::Address => value.part(0, ty.bits().min(value.width)),
        _ => value,
    })
}
