//! Runs one thread.
//!
//! A thread sees the initial memory and its own stores, but not those of others. That makes a run independent of any
//! schedule, and loses nothing, since every store is compared where it happens.

use smallvec::SmallVec;

use super::clues::Clues;
use super::inputs::{Inputs, Site};
use super::launch::Launch;
use super::memory::{Bytes, Memory, Window};
use super::partial::{Partial, Unspecified};
use super::program::{Action, Program, Step, width};
use super::trace::{Deed, Event};
use super::usage::Usage;
use super::values::mix;
use crate::ir::{Operand, OperandKind};
use crate::isa::{Opcode, SpecialRegister, Type};
use crate::semantics::{self, BinaryOp, Bits, Derived, Format};
use crate::syntax::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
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
    pub clues: Option<Clues<'a>>,
    pub coverage: Coverage,
}

/// The instructions that ran, in the order in which they first did.
pub struct Coverage {
    has_run: Vec<bool>,
    order: Vec<usize>,
    observed: usize,
}

impl Coverage {
    pub fn new(program: &Program) -> Self {
        Self { has_run: vec![false; program.steps.len()], order: Vec::new(), observed: 0 }
    }

    /// Leaves out what ran after the last event, where a fault could not have shown.
    pub fn observed(&self) -> &[usize] {
        &self.order[..self.observed]
    }
}

pub struct Thread {
    pub launch: Launch,
    pub at: usize,
    pub fuel: u64,
    pub trace: Vec<Event>,
    /// The bytes stored and other events so far: a clock that both versions share while they agree.
    pub progress: u64,
    /// The progress at which to stop.
    pub horizon: u64,
    /// Each one's bits, and which of them are open.
    registers: Vec<(u64, u64)>,
    symbols: Vec<u64>,
    stored: Memory,
}

impl Thread {
    pub fn new(context: &mut Context, launch: Launch, fuel: u64, horizon: u64) -> Self {
        let program = context.program;
        // A lost definition of a value that is only tested for zero shows only if it sometimes reads as zero.
        let garbage = Some(context.inputs.trial.data_seed).filter(|seed| seed % 4 != 0).unwrap_or(0);
        let undefined = (garbage, if context.is_reference { u64::MAX } else { 0 });
        let mut registers = vec![undefined; program.usages.len()];
        for (register, number) in program.formals(&program.function.outline.parameters) {
            let (site, width) = (Site::Register(register as u32), program.function.registers[register].ty.bits());
            let bytes = context.inputs.read(mix(0, number), width.min(64), site, program.usages[register]);
            registers[register] = (bytes.bits, 0);
            context.clues.iter_mut().for_each(|clues| clues.set_origins(register, bytes.origins));
        }
        let (symbols, stored) = (program.symbols.clone(), Memory::default());
        Self { launch, at: 0, fuel, trace: Vec::new(), progress: 0, horizon, registers, symbols, stored }
    }

    pub fn run(&mut self, context: &mut Context) -> Pause {
        let mut values = Vec::new();
        loop {
            let Some(step) = context.program.steps.get(self.at) else { return self.finish(context) };
            if self.progress >= self.horizon {
                return Pause::Stopped;
            }
            if self.fuel == 0 {
                return Pause::OutOfFuel;
            }
            self.fuel -= 1;
            if let Err(pause) = self.execute(context, step, &mut values) {
                return pause;
            }
        }
    }

    #[inline]
    fn execute(&mut self, context: &mut Context, step: &Step, values: &mut Vec<Partial>) -> Result<(), Pause> {
        let guard = step.guard.map_or(Partial::exact(1, 1), |guard| self.read(context, guard));
        if guard.open != 0 && !matches!(step.action, Action::Compute | Action::Load { is_ordered: false, .. }) {
            return Err(Pause::Stopped);
        }
        if let (Some(clues), Some(operand)) = (&mut context.clues, step.guard) {
            clues.note_guard(self.at, operand, guard.bits != 0);
        }
        if guard.bits | guard.open == 0 {
            self.at += 1;
            return Ok(());
        }
        if !std::mem::replace(&mut context.coverage.has_run[self.at], true) {
            context.coverage.order.push(self.at);
        }
        context.clues.iter_mut().for_each(|clues| clues.begin(self.at, step));
        values.clear();
        for operand in step.sources {
            values.push(self.read(context, operand));
        }
        match step.action {
            Action::Compute => self.compute(context, step, values),
            Action::Query => self.apply_uninterpreted(context, step, values, self.progress),
            Action::Effect => self.perform(context, step, values),
            Action::Load { window, is_ordered } => self.load(context, step, values, window, is_ordered),
            Action::Store { window, is_ordered } => self.store(context, step, values, window, is_ordered)?,
            Action::AsyncCopy => self.copy(context, step, values)?,
            Action::Rebase(base) => {
                let address = domain(context).with_constant(BinaryOp::Add, values[0], base);
                self.write(context, &step.destinations[0], address);
            }
            Action::Exchange => return Err(Pause::Waiting),
            Action::Branch => return self.branch(context, step, values),
            Action::Leave => return Err(self.leave(context, step)),
        }
        if guard.open != 0 {
            step.written().for_each(|register| self.registers[register].1 = u64::MAX);
        }
        if let Some(clues) = &mut context.clues {
            clues.note_result(self.at, step, values, step.written().next().map_or(0, |first| self.registers[first].0));
        }
        self.at += 1;
        Ok(())
    }

    #[inline]
    pub fn read(&self, context: &mut Context, operand: &Operand) -> Partial {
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

    fn special(&self, context: &mut Context, register: SpecialRegister) -> u64 {
        if let Some((value, site)) = self.launch.special(register) {
            context.clues.iter_mut().for_each(|clues| clues.add_origins(context.inputs.origin(site)));
            return value;
        }
        let name = register.name().bytes().fold(context.inputs.trial.control_seed, |hash, byte| mix(hash, byte.into()));
        let (value, (least, greatest)) =
            (mix(name, if register.is_constant() { 0 } else { self.progress }), register.range());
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
        match semantics::evaluate(&mut domain(context), step.form, operands.as_deref().unwrap_or(values), &step.widths)
        {
            Some(results) => step.destinations.iter().zip(&results).for_each(|(to, &one)| self.write(context, to, one)),
            None => self.apply_uninterpreted(context, step, values, 0),
        }
    }

    fn apply_uninterpreted(&mut self, context: &mut Context, step: &Step, values: &[Partial], state: u64) {
        let key = typed(step, values).fold(mix(step.label, state), |key, value| mix(key, value.bits));
        let is_open = typed(step, values).any(|value| value.open != 0);
        self.invent_results(context, step, key, if is_open { u64::MAX } else { 0 });
    }

    fn perform(&mut self, context: &mut Context, step: &Step, values: &[Partial]) {
        self.announce(context, step);
        typed(step, values).for_each(|value| self.record(context, Deed::Operand, value));
        self.invent_results(context, step, mix(step.label, self.progress), 0);
    }

    fn invent_results(&mut self, context: &mut Context, step: &Step, key: u64, open: u64) {
        for (element, operand) in step.destinations.iter().enumerate() {
            let address = mix(key, element as u64) & !7;
            if let OperandKind::Symbol(result) = operand.kind {
                // A call's result moves to memory that nothing has read yet.
                self.symbols[result.index()] = address << 8 & 0x7fff_ffff | 0x8000_0000;
            }
            let bits = self.input(context, address, width(operand), element, Some(operand)).bits;
            self.write(context, operand, Partial::new(bits, open, width(operand)));
        }
    }

    /// Reads memory as this thread sees it, for one element of the current instruction's result.
    fn input(&self, context: &mut Context, address: u64, width: u32, element: usize, to: Option<&Operand>) -> Partial {
        let mut bytes = self.stored.read(address, width);
        if bytes.present != semantics::mask(width) {
            let site = Site::Result { at: self.at as u32, element: element as u16 };
            let usage =
                to.and_then(Operand::register).map_or(Usage::default(), |to| context.program.usages[to.index()]);
            bytes = bytes.over(context.inputs.read(address, width, site, usage));
        }
        context.clues.iter_mut().for_each(|clues| clues.add_loaded(bytes.origins));
        Partial::new(bytes.bits, bytes.open, width)
    }

    fn load(&mut self, context: &mut Context, step: &Step, values: &[Partial], window: Window, is_ordered: bool) {
        let (address, ty) = (generic(context, &step.sources[0], values[0], window), step.form.types[0]);
        if is_ordered {
            self.announce(context, step);
            self.record(context, Deed::Operand, address);
        }
        for (element, operand) in step.destinations.iter().enumerate() {
            let mut value =
                self.input(context, element_address(address, ty, element), ty.bits(), element, Some(operand));
            if address.open != 0 {
                value = Partial::new(value.bits, u64::MAX, value.width);
            }
            self.write(context, operand, domain(context).resize(value, width(operand), ty.is_signed()));
        }
    }

    fn store(
        &mut self,
        context: &mut Context,
        step: &Step,
        values: &[Partial],
        window: Window,
        is_ordered: bool,
    ) -> Result<(), Pause> {
        let (address, ty) = (defined(generic(context, &step.sources[0], values[0], window))?, step.form.types[0]);
        if is_ordered {
            self.announce(context, step);
        }
        let data = step.sources.iter().zip(values).filter(|(operand, _)| operand.position == 1);
        for (element, (_, value)) in data.enumerate() {
            self.put(context, element_address(address, ty, element), value.part(0, ty.bits()));
        }
        Ok(())
    }

    /// `cp.async`, as the stores that it comes to.
    fn copy(&mut self, context: &mut Context, step: &Step, values: &[Partial]) -> Result<(), Pause> {
        let &[to, from, size, ref rest @ ..] = values else { return Err(Pause::Stopped) };
        let (to, size) = (defined(generic(context, &step.sources[0], to, Window::Shared))?, size.bits.min(16));
        let has_policy = step.form.mnemonic.contains("cache_hint");
        let copied = match rest[..rest.len().saturating_sub(has_policy.into())] {
            [ignores] if ignores.width == 1 => size * (1 - defined(ignores)?.bits),
            [source_size] => defined(source_size)?.bits,
            _ => size,
        };
        if copied > size || copied > 0 && from.open != 0 {
            return Err(Pause::Stopped);
        }
        for word in 0..size as usize / 4 {
            let width = 8 * copied.saturating_sub(4 * word as u64).min(4) as u32;
            let value = self.input(context, element_address(from, Type::B32, word), 32, word, None).part(0, width);
            self.put(context, element_address(to, Type::B32, word), Partial { width: 32, ..value });
        }
        Ok(())
    }

    fn put(&mut self, context: &mut Context, address: u64, value: Partial) {
        self.stored.write(address, Bytes::new(value, context.clues.as_ref().map_or(0, Clues::origins)));
        self.record(context, Deed::Store(address), value);
    }

    fn branch(&mut self, context: &mut Context, step: &Step, values: &[Partial]) -> Result<(), Pause> {
        let mut index = 0;
        if step.form.opcode == Opcode::Brx {
            index = defined(values[0])?.bits;
            context.clues.iter_mut().for_each(|clues| clues.note_switch(self.at, index, step.targets.len()));
        }
        self.at = step.targets.get(index as usize).ok_or(Pause::Stopped)?.index();
        Ok(())
    }

    fn leave(&mut self, context: &mut Context, step: &Step) -> Pause {
        if step.form.opcode == Opcode::Ret
            || step.form.opcode == Opcode::Exit && context.program.function.outline.is_kernel
        {
            return self.finish(context);
        }
        self.announce(context, step);
        Pause::Ended
    }

    fn finish(&mut self, context: &mut Context) -> Pause {
        let function = context.program.function;
        for (register, _) in context.program.formals(&function.outline.returns) {
            let (bits, open) = self.registers[register];
            self.record(
                context,
                Deed::Result,
                Partial::new(bits, open, function.registers[register].ty.bits().min(64)),
            );
        }
        self.record(context, Deed::Return, Partial::exact(0, 64));
        Pause::Ended
    }

    fn announce(&mut self, context: &mut Context, step: &Step) {
        self.record(context, Deed::Effect(step.label), Partial::exact(0, 64));
    }

    fn record(&mut self, context: &mut Context, deed: Deed, value: Partial) {
        self.progress += if matches!(deed, Deed::Store(_)) { u64::from(value.width / 8) } else { 1 };
        if matches!(deed, Deed::Store(_) | Deed::Operand | Deed::Result) {
            context.clues.iter_mut().for_each(|clues| clues.note_output(value));
        }
        self.trace.push(Event { at: self.at, deed, value });
        context.coverage.observed = context.coverage.order.len();
    }
}

#[inline]
pub fn domain(context: &Context) -> Unspecified {
    Unspecified { noise: context.inputs.trial.data_seed }
}

fn defined(value: Partial) -> Result<Partial, Pause> {
    if value.open == 0 { Ok(value) } else { Err(Pause::Stopped) }
}

/// The operands without the bits of a wide register that the instruction does not read.
fn typed(step: &Step, values: &[Partial]) -> impl Iterator<Item = Partial> {
    step.sources.iter().zip(values).map(|(operand, &value)| match step.type_of(operand) {
        Some(ty) if operand.place != Place::Address => value.part(0, ty.bits().min(value.width)),
        _ => value,
    })
}

/// A variable's name stands for its generic address even in an access that names no space.
fn generic(context: &Context, operand: &Operand, address: Partial, window: Window) -> Partial {
    let window = match operand.kind {
        OperandKind::Symbol(symbol) => Window::of_space(context.program.function.symbols[symbol.index()].space),
        _ => window,
    };
    Partial::new(window.generic(address.bits), address.open, 64)
}

fn element_address(first: Partial, ty: Type, element: usize) -> u64 {
    first.bits.wrapping_add(u64::from(ty.bits() / 8) * element as u64)
}
