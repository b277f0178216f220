//! Which bytes of a kernel's parameters are recorded, and which of its pointers lead to tables of sizes and strides.
//!
//! The analysis is by register and ignores the order of instructions. The kernel's results never depend on it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Function, InstructionId, Operand, OperandKind, RegisterId};
use crate::isa::{Effect, Modifier, Opcode};
use crate::launch::recording::line::Field;
use crate::launch::{ParameterKind, Signature};
use crate::syntax::Place;

/// These bound the stack frame and the line.
const MOST_FIELDS: usize = 256;
const MOST_TABLES: usize = 4;
/// Each is tried with a few walks over the kernel.
const MOST_POINTERS_TRIED: usize = 32;

/// A parameter's index, and an offset within it.
pub type Position = (usize, usize);
type Registers = FxHashSet<RegisterId>;

pub struct Arguments {
    /// The fields of each parameter, which cover it.
    pub parameters: Vec<Vec<Field>>,
    /// The loads from each table.
    pub tables: BTreeMap<Position, Vec<InstructionId>>,
}

impl Arguments {
    pub fn of(kernel: &Function, signature: &Signature) -> Self {
        let flow = Flow::new(kernel);
        let reads = parameter_reads(kernel);
        let mut fields = BTreeMap::new();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let is_scalar =
                kernel.outline.parameters[index].ty.is_some_and(|(ty, _)| ty.bits() as usize == 8 * parameter.size);
            match parameter.kind {
                ParameterKind::Float => _ = fields.insert((index, 0), Field::Float(parameter.size)),
                _ if is_scalar && parameter.size <= 8 => _ = fields.insert((index, 0), Field::Integer(parameter.size)),
                _ => {}
            }
        }
        for &(position, field, _) in reads.iter().filter(|&&(_, _, register)| !flow.may_be_half_a_pointer(register)) {
            fields.entry(position).or_insert(field);
        }
        let mut tables = BTreeMap::new();
        if !may_synchronize(kernel) {
            let per_thread = flow.per_thread();
            let pointers = fields.iter_mut().filter(|(_, field)| **field == Field::Integer(8));
            for (&position, field) in pointers.take(MOST_POINTERS_TRIED) {
                let roots = reads.iter().filter(|read| read.0 == position).map(|read| read.2);
                if let Some((size, loads)) = flow.table(roots, &per_thread).filter(|_| tables.len() < MOST_TABLES) {
                    *field = Field::Table(size);
                    tables.insert(position, loads);
                }
            }
        }
        let mut parameters = vec![Vec::new(); signature.parameters.len()];
        let mut ends = vec![0; parameters.len()];
        for ((index, offset), field) in fields.into_iter().take(MOST_FIELDS) {
            if offset >= ends[index] && offset.saturating_add(field.size()) <= signature.parameters[index].size {
                parameters[index].extend((offset > ends[index]).then(|| Field::Gap(offset - ends[index])));
                parameters[index].push(field);
                ends[index] = offset + field.size();
            }
        }
        for ((fields, end), parameter) in parameters.iter_mut().zip(ends).zip(&signature.parameters) {
            fields.extend((parameter.size > end).then(|| Field::Gap(parameter.size - end)));
        }
        Self { parameters, tables }
    }
}

/// A kernel with tables prints as it ends. That may keep threads from leaving early, which a barrier would wait for.
fn may_synchronize(kernel: &Function) -> bool {
    kernel.instructions().any(|(_, instruction)| match instruction.form.effect {
        Effect::Pure | Effect::Load | Effect::Branch | Effect::Exit => false,
        _ => !matches!(instruction.form.opcode, Opcode::St | Opcode::Atom | Opcode::Red),
    })
}

/// Each value that the kernel loads from a known place in its parameters, and the register that gets it.
fn parameter_reads(kernel: &Function) -> Vec<(Position, Field, RegisterId)> {
    let mut addresses = FxHashMap::<RegisterId, Position>::default();
    let mut reads = Vec::new();
    for (id, instruction) in kernel.instructions() {
        let (form, [source]) = (instruction.form, kernel.sources(id)) else { continue };
        let base = match source.kind {
            OperandKind::Symbol(symbol) => {
                let name = kernel.symbols[symbol.index()].name;
                kernel.outline.parameters.iter().position(|one| one.declarators[0].name == name).map(|index| (index, 0))
            }
            _ => source.register().and_then(|register| addresses.get(&register).copied()),
        };
        let Some((index, offset)) = base else { continue };
        let offset = offset.wrapping_add(source.bits as usize);
        let size = form.types.first().map_or(0, |ty| ty.bits() as usize / 8);
        for (lane, result) in kernel.destinations(id).iter().enumerate() {
            let Some(register) = result.register() else { continue };
            match form.opcode {
                Opcode::Mov => _ = addresses.insert(register, (index, offset)),
                Opcode::Ld if matches!(size, 1 | 2 | 4 | 8) && offset.is_multiple_of(size) => {
                    let field = if form.has_float && size >= 4 { Field::Float(size) } else { Field::Integer(size) };
                    reads.push(((index, offset.wrapping_add(lane * size)), field, register));
                }
                _ => {}
            }
        }
    }
    reads
}

/// The instructions that read each register.
struct Flow<'a> {
    kernel: &'a Function<'a>,
    readers: Vec<Vec<InstructionId>>,
}

fn registers(operands: &[Operand]) -> impl Iterator<Item = RegisterId> {
    operands.iter().filter_map(Operand::register)
}

impl<'a> Flow<'a> {
    fn new(kernel: &'a Function<'a>) -> Self {
        let mut readers = vec![Vec::new(); kernel.registers.len()];
        for (id, _) in kernel.instructions() {
            registers(kernel.sources(id)).for_each(|register| readers[register.index()].push(id));
        }
        Self { kernel, readers }
    }

    /// The `roots`, and the registers that arithmetic makes from them. Comparisons pass nothing on.
    fn reached_from(&self, roots: impl Iterator<Item = RegisterId>) -> Registers {
        self.reached_through(roots, |id, _| self.kernel[id].form.effect == Effect::Pure)
    }

    /// The `roots`, and the registers that hold one of them plus an offset.
    fn offset_from(&self, roots: impl Iterator<Item = RegisterId>) -> Registers {
        self.reached_through(roots, |id, register| match self.kernel[id].form.opcode {
            Opcode::Mad => self.kernel.sources(id)[2].register() == Some(register),
            opcode => matches!(opcode, Opcode::Mov | Opcode::Cvta | Opcode::Add),
        })
    }

    fn reached_through(
        &self,
        roots: impl Iterator<Item = RegisterId>,
        passes_on: impl Fn(InstructionId, RegisterId) -> bool,
    ) -> Registers {
        let mut reached: Registers = roots.collect();
        let mut worklist = Vec::from_iter(reached.iter().copied());
        while let Some(register) = worklist.pop() {
            for &id in self.readers[register.index()].iter().filter(|&&id| passes_on(id, register)) {
                let results = self.kernel.destinations(id).iter().filter(|result| result.width > 1);
                worklist.extend(results.filter_map(Operand::register).filter(|&result| reached.insert(result)));
            }
        }
        reached
    }

    fn readers_of(&self, registers: &Registers) -> Vec<InstructionId> {
        let mut readers: Vec<_> = registers.iter().flat_map(|one| &self.readers[one.index()]).copied().collect();
        readers.sort();
        readers.dedup();
        readers
    }

    fn reads(&self, id: InstructionId, wanted: &Registers) -> bool {
        registers(self.kernel.sources(id)).any(|register| wanted.contains(&register))
    }

    fn results(&self, ids: impl Iterator<Item = InstructionId>) -> Registers {
        self.reached_from(ids.flat_map(|id| registers(self.kernel.destinations(id))))
    }

    /// What depends on the index of the thread or of its block.
    fn per_thread(&self) -> Registers {
        let is_index = |operand: &Operand| match operand.kind {
            OperandKind::Special(special) => !special.name().starts_with("%n"),
            _ => false,
        };
        self.results(
            self.kernel.instructions().map(|(id, _)| id).filter(|&id| self.kernel.sources(id).iter().any(is_index)),
        )
    }

    /// Whether the register is only stored, or packed into 64 bits.
    fn may_be_half_a_pointer(&self, register: RegisterId) -> bool {
        let only_moves = |&id: &InstructionId| match self.kernel[id].form.opcode {
            Opcode::Mov => self.kernel.sources(id).len() > 1,
            opcode => opcode == Opcode::St,
        };
        self.kernel.registers[register.index()].ty.bits() < 64 && self.readers[register.index()].iter().all(only_moves)
    }

    /// If the pointer in `roots` leads to a table, the size of an entry and the loads.
    ///
    /// All threads read a table alike and none writes it. Unlike a tensor's values, some of its entries multiply or
    /// divide a thread's index on the way to an address.
    fn table(
        &self,
        roots: impl Iterator<Item = RegisterId> + Clone,
        per_thread: &Registers,
    ) -> Option<(usize, Vec<InstructionId>)> {
        let (kernel, pointers) = (self.kernel, self.offset_from(roots.clone()));
        let mut loads = self.readers_of(&self.reached_from(roots));
        loads.retain(|&id| kernel[id].form.effect != Effect::Pure);
        let bits = kernel[*loads.first()?].form.types.first()?.bits();
        let is_entry = |&id: &InstructionId| {
            let form = kernel[id].form;
            let is_global = form.has(Modifier::Global) || form.mnemonic.matches('.').count() == 1;
            let is_integer = !form.has_float && form.types.first().is_some_and(|ty| ty.bits() == bits);
            form.opcode == Opcode::Ld
                && is_global
                && is_integer
                && self.reads(id, &pointers)
                && !self.reads(id, per_thread)
        };
        if !matches!(bits, 32 | 64) || !loads.iter().all(is_entry) {
            return None;
        }
        let entries = self.results(loads.iter().copied());
        let scales_index = |&id: &InstructionId| {
            let factors = || registers(&kernel.sources(id)[..2]);
            matches!(kernel[id].form.opcode, Opcode::Mul | Opcode::Mad | Opcode::Div | Opcode::Rem)
                && factors().any(|factor| entries.contains(&factor) && !per_thread.contains(&factor))
                && factors().any(|factor| per_thread.contains(&factor))
        };
        let offsets = self.results(self.readers_of(&entries).into_iter().filter(scales_index));
        let is_offset =
            |one: &Operand| one.place == Place::Address && one.register().is_some_and(|it| offsets.contains(&it));
        let reaches_address = self.readers_of(&offsets).into_iter().any(|id| kernel.sources(id).iter().any(is_offset));
        loads.retain(|&id| !kernel[id].is_guarded);
        reaches_address.then_some((bits as usize / 8, loads))
    }
}
