//! A thread's loads and stores.

use super::{Context, Status, Thread, defined, domain, undefined};
use crate::ir::{Operand, OperandKind};
use crate::isa::{Modifier, Opcode, Type};
use crate::semantics::{Bits, mask};
use crate::verify::interpreter::inputs::Site;
use crate::verify::interpreter::memory::{Bytes, Window};
use crate::verify::interpreter::partial::Partial;
use crate::verify::interpreter::program::{Step, width};
use crate::verify::interpreter::taint::Taint;
use crate::verify::interpreter::trace::{Access, Observation};
use crate::verify::interpreter::usage::Usage;
use crate::verify::interpreter::variables::bits_at;

impl Thread {
    pub(super) fn load(
        &mut self,
        context: &mut Context,
        step: &Step,
        values: &[Partial],
        window: Window,
        is_ordered: bool,
    ) {
        let (address, ty) = (generic(context, step, &step.sources[0], values[0], window), step.form.types[0]);
        if is_ordered {
            self.announce(context, step);
            self.record(context, Observation::Operand, address);
        }
        self.note_access(context, step, step.sources[0].position, address, bytes(ty, step.destinations.len()), false);
        for (element, operand) in step.destinations.iter().enumerate() {
            let mut value =
                self.fetch(context, step, element_address(address, ty, element), ty.bits(), element, Some(operand));
            if address.open != 0 {
                value = Partial::new(value.bits, u64::MAX, value.width);
            }
            self.write(context, operand, domain(context).resize(value, width(operand), ty.is_signed()));
        }
    }

    pub(super) fn store(
        &mut self,
        context: &mut Context,
        step: &Step,
        values: &[Partial],
        window: Window,
        is_ordered: bool,
    ) -> Result<(), Status> {
        let (address, ty) = (defined(generic(context, step, &step.sources[0], values[0], window))?, step.form.types[0]);
        if is_ordered {
            self.announce(context, step);
        }
        let data = step.sources.iter().zip(values).filter(|(operand, _)| operand.position == 1);
        self.note_access(context, step, 0, address, bytes(ty, data.clone().count()), true);
        for (element, (_, value)) in data.enumerate() {
            let address = element_address(address, ty, element);
            context.tape.iter_mut().for_each(|tape| tape.note_store(address, element));
            self.put(context, step, address, value.part(0, ty.bits()));
        }
        if is_ordered {
            // Keeps later stores from being taken for earlier ones.
            self.record(context, Observation::Operand, address);
        }
        Ok(())
    }

    /// `cp.async`, as the stores that it comes to.
    pub(super) fn copy(&mut self, context: &mut Context, step: &Step, values: &[Partial]) -> Result<(), Status> {
        let &[to, from, size, ref rest @ ..] = values else { return Err(Status::Stopped) };
        let (to, size) = (defined(generic(context, step, &step.sources[0], to, Window::Shared))?, size.bits.min(16));
        let has_policy = step.form.mnemonic.contains("cache_hint");
        let copied = match rest[..rest.len().saturating_sub(has_policy.into())] {
            [ignores] if ignores.width == 1 => size * (1 - defined(ignores)?.bits),
            [source_size] => defined(source_size)?.bits,
            _ => size,
        };
        if copied > size || copied > 0 && from.open != 0 {
            return Err(Status::Stopped);
        }
        if copied > 0 {
            self.note_access(context, step, 1, from, copied, false);
        }
        self.note_access(context, step, 0, to, size, true);
        for word in 0..size as usize / 4 {
            let width = 8 * copied.saturating_sub(4 * word as u64).min(4) as u32;
            let value =
                self.fetch(context, step, element_address(from, Type::B32, word), 32, word, None).part(0, width);
            self.put(context, step, element_address(to, Type::B32, word), Partial { width: 32, ..value });
        }
        Ok(())
    }

    /// Notes the address of an atomic, or of an access that is too wide to have semantics here.
    pub(super) fn note_other_access(&mut self, context: &mut Context, step: &Step, values: &[Partial]) {
        if matches!(step.form.opcode, Opcode::Ld | Opcode::St | Opcode::Atom | Opcode::Red)
            && let (Some(index), Some(&ty)) = (step.address_index(), step.form.types.first())
        {
            let operand = &step.sources[index];
            let address = generic(context, step, operand, values[index], Window::of_mnemonic(&step.form.mnemonic));
            let size = bytes(ty, step.destinations.len().max(1));
            self.note_access(context, step, operand.position, address, size, step.form.opcode != Opcode::Ld);
        }
    }

    fn note_access(
        &mut self,
        context: &mut Context,
        step: &Step,
        position: u8,
        address: Partial,
        size: u64,
        is_store: bool,
    ) {
        let access =
            Access { at: self.at, address: address.bits, size, is_store, stored_before: self.progress.bytes_stored };
        self.has_unspecified_load |= address.open != 0;
        if size.is_power_of_two() && address.bits & (size - 1) != 0 {
            self.misaligned.get_or_insert(access);
        }
        if Window::of_address(address.bits) != Window::Parameter && !is_private(step, address.bits) {
            self.accesses.push(access);
            context.tape.iter_mut().for_each(|tape| tape.note_access(step, position));
        }
    }

    /// Reads memory as this thread sees it, for one element of the current instruction's result.
    fn fetch(
        &self,
        context: &mut Context,
        step: &Step,
        address: u64,
        width: u32,
        element: usize,
        to: Option<&Operand>,
    ) -> Partial {
        let is_private = is_private(step, address);
        let mut own = self.view.own(address, width, is_private);
        if step.is_read_only {
            // The load may or may not see the store.
            own.open |= own.present;
            own = if context.is_reference { own } else { Bytes::default() };
        }
        let bytes = if own.present == mask(width) {
            context.tape.iter_mut().for_each(|tape| tape.note_reload(address));
            own
        } else if is_private {
            own.over(Bytes::new(undefined(context, width), 0))
        } else if let Some(bits) = table_entry(context, address, width) {
            own.over(Bytes::new(Partial::exact(bits, width), 0))
        } else {
            let key = self.view.key(address);
            let key = context.inputs.key_of_load(address, key, width, step.is_read_only, context.is_reference);
            own.over(self.input(context, key, width, element, to))
        };
        context.taint.iter_mut().for_each(|taint| taint.add_loaded(bytes.origins));
        bytes.value(width)
    }

    /// Reads the inputs, for one element of the current instruction's result.
    pub(super) fn input(
        &self,
        context: &mut Context,
        key: u64,
        width: u32,
        element: usize,
        to: Option<&Operand>,
    ) -> Bytes {
        let site = context.is_reference.then_some(Site::Result { at: self.at as u32, element: element as u16 });
        let usage = to.and_then(Operand::register).map_or(Usage::default(), |to| context.program.usages[to.index()]);
        let bytes = context.inputs.read(key, width, site, usage);
        context.tape.iter_mut().for_each(|tape| tape.note_input(key, bytes.value(width), usage.steers));
        bytes
    }

    fn put(&mut self, context: &mut Context, step: &Step, address: u64, value: Partial) {
        let bytes = Bytes::new(value, context.taint.as_ref().map_or(0, Taint::origins));
        if !is_private(step, address) {
            self.view.store(address, bytes, false);
            return self.record(context, Observation::Store(address), value);
        }
        // A store outside the variable is lost, so that a load from there is undefined.
        let (size, is_skewed) = (u64::from(value.width / 8), context.is_skewed());
        if context.program.symbols.iter().any(|placed| placed.offset_of(address, size, is_skewed).is_some()) {
            self.view.store(address, bytes, true);
        }
    }
}

fn is_private(step: &Step, address: u64) -> bool {
    step.is_private && Window::of_address(address) == Window::Local
}

fn table_entry(context: &Context, address: u64, width: u32) -> Option<u64> {
    context.program.tables.iter().find_map(|&symbol| {
        let table = &context.program.symbols[symbol];
        let offset = table.offset_of(address, u64::from(width / 8), context.is_skewed())?;
        Some(bits_at(table.variable.initializer.as_ref()?, offset, width))
    })
}

/// A variable's name stands for its generic address even in an access that names no space.
fn generic(context: &Context, step: &Step, operand: &Operand, address: Partial, window: Window) -> Partial {
    let window = match operand.kind {
        OperandKind::Symbol(symbol) => context.program.symbols[symbol.index()].variable.window,
        _ => window,
    };
    let bits = window.generic(address.bits);
    // An access is undefined if it runs off the end of a window, or if it is global and points into one.
    let is_global = window == Window::Global && step.form.has(Modifier::Global);
    let is_undefined = Window::is_overrun(bits) || is_global && Window::of_address(bits) != Window::Global;
    Partial::new(bits, if is_undefined { u64::MAX } else { address.open }, 64)
}

fn bytes(ty: Type, count: usize) -> u64 {
    u64::from(ty.bits() / 8) * count as u64
}

fn element_address(first: Partial, ty: Type, element: usize) -> u64 {
    first.bits.wrapping_add(bytes(ty, element))
}
