//! A variable that only holds copies of a kernel's parameters. Those never change, and can be indexed where they are.

use std::ops::Range;

use super::accesses::Access;
use crate::ir::{Definition, Editor, Graph, InstructionId, Operand, OperandKind, SymbolId, ValueId};
use crate::isa::{Form, Modifier, Opcode};
use crate::syntax::Place;

/// Bytes of the variable that are bytes of one parameter, in order.
struct Run {
    offsets: Range<u64>,
    parameter: SymbolId,
    /// Added to an offset in the variable, this gives that in the parameter.
    shift: u64,
    /// An instruction that names the parameter, and runs before the copy.
    mention: InstructionId,
}

pub struct Copies {
    /// In the order of their offsets.
    runs: Vec<Run>,
    /// The loads of parameters that only the copy needs.
    loads: Vec<InstructionId>,
}

impl Copies {
    /// `None` unless one block copies parameters, and each load comes after that and stays within one of them.
    pub fn of(graph: &Graph, accesses: &[Access]) -> Option<Self> {
        let (stores, loads): (Vec<_>, Vec<_>) = accesses.iter().partition(|access| access.is_store);
        let last = stores.last().filter(|_| graph.function.outline.is_kernel)?.id;
        let (block, mut lanes, mut values) = (graph.cfg.block_of(last), Vec::new(), Vec::new());
        for store in stores {
            (store.index.is_none() && !graph[store.id].is_guarded && graph.cfg.block_of(store.id) == block)
                .then_some(())?;
            for (lane, &value) in (0..).zip(&graph.sources(store.id)[1..]) {
                let start = store.offset + lane * store.lane_size();
                lanes.push(Run::of(graph, graph.origin(value), start..start + store.lane_size())?);
                values.push(value);
            }
        }
        lanes.sort_by_key(|lane| lane.offsets.start);
        let mut runs = Vec::<Run>::new();
        for lane in lanes {
            match runs.last_mut() {
                Some(run) if run.offsets.end > lane.offsets.start => return None,
                Some(run)
                    if (run.offsets.end, run.parameter, run.shift)
                        == (lane.offsets.start, lane.parameter, lane.shift) =>
                {
                    run.offsets.end = lane.offsets.end;
                }
                _ => runs.push(lane),
            }
        }
        let copies = Self { runs, loads: private_loads(graph, values) };
        let may_redirect = |load: &&Access| {
            let at = graph.cfg.block_of(load.id);
            let is_after_copy = if at == block { last < load.id } else { graph.cfg.dominates(block, at) };
            let is_aligned = |run: &Run| {
                run.shift.is_multiple_of(load.size()) && alignment(graph, run.parameter) >= Some(load.size())
            };
            let has_long_address = graph.function.sources(load.id)[0].width == 64;
            is_after_copy
                && (has_long_address || load.index.is_none())
                && parameter_load(load).is_available(graph.function.platform)
                && copies.run_of(load).is_some_and(|place| is_aligned(&copies.runs[place]))
        };
        loads.iter().all(may_redirect).then_some(copies)
    }

    /// The run that holds all that a load may read.
    fn run_of(&self, load: &Access) -> Option<usize> {
        let (least, greatest) = load.bounds();
        let place = self.runs.partition_point(|run| run.offsets.start <= load.offset_at(least)).checked_sub(1)?;
        (load.offset_at(greatest) + load.size() <= self.runs[place].offsets.end).then_some(place)
    }

    pub fn rewrite(&self, editor: &mut Editor, accesses: &[Access]) {
        let base = |run: &Run| {
            let name = Operand { kind: OperandKind::Symbol(run.parameter), ..Operand::constant(0, 64) };
            editor.before(run.mention).compute("mov.u64", &[name])
        };
        let bases: Vec<_> = self.runs.iter().map(base).collect();
        for load in accesses.iter().filter(|access| !access.is_store) {
            let place = self.run_of(load).expect("each load has a run");
            let (results, guard) = (load.data(editor).to_vec(), editor.function.guard(load.id).copied());
            let scaled = load.index.map(|index| [index.save(editor), Operand::constant(index.scale, 32)]);
            let mut code = editor.before(load.id);
            let base = scaled.map_or(bases[place], |factors| {
                let addend = code.compute("mul.wide.u32", &factors);
                code.compute("add.s64", &[bases[place], addend])
            });
            let bits = load.offset.wrapping_add(self.runs[place].shift);
            guard.inspect(|&guard| _ = code.when(guard));
            code.push(parameter_load(load), &results, &[Operand { bits, position: 1, place: Place::Address, ..base }]);
        }
        self.loads.iter().for_each(|&load| editor.delete(load));
    }
}

impl Run {
    /// Where a stored value comes from, if it is loaded from a parameter.
    fn of(graph: &Graph, value: ValueId, offsets: Range<u64>) -> Option<Self> {
        let Definition::Instruction(load) = graph.chains[value].definition else { return None };
        let (view, form) = (graph.view(load), graph[load].form);
        let (Opcode::Ld, &[ty], &[address]) = (form.opcode, &*form.types, view.read) else { return None };
        let is_plain = !view.instruction.is_guarded && !view.instruction.is_irregular && !graph.is_volatile(load);
        let lane_size = u64::from(ty.bits() / 8);
        if !form.has(Modifier::Param) || !is_plain || offsets.end - offsets.start > lane_size {
            return None;
        }
        let (mention, name, start) = match graph.producer(graph.origin(view.sources[0])) {
            Some(copy) => {
                let (Opcode::Mov, &[name]) = (graph[copy].form.opcode, graph.function.sources(copy)) else {
                    return None;
                };
                (copy, name, address.bits.wrapping_add(name.bits))
            }
            None => (load, address, address.bits),
        };
        let OperandKind::Symbol(parameter) = name.kind else { return None };
        let lane = view.results.iter().position(|&result| result == value)? as u64;
        let shift = start.wrapping_add(lane * lane_size).wrapping_sub(offsets.start);
        Some(Self { offsets, parameter, shift, mention })
    }
}

/// The loads whose every use is among these.
fn private_loads(graph: &Graph, mut used: Vec<ValueId>) -> Vec<InstructionId> {
    used.sort_unstable();
    let is_private = |value: &ValueId| {
        let count = used.partition_point(|other| other <= value) - used.partition_point(|other| other < value);
        *value == ValueId::NONE || graph.chains[*value].use_count as usize == count
    };
    let load = |&value: &ValueId| match graph.chains[value].definition {
        Definition::Instruction(id) if graph[id].form.opcode == Opcode::Ld => Some(id),
        _ => None,
    };
    used.iter().filter_map(load).filter(|&id| graph.destinations(id).iter().all(is_private)).collect()
}

/// `None` unless the symbol is a parameter of the function itself.
fn alignment(graph: &Graph, symbol: SymbolId) -> Option<u64> {
    let (name, parameters) = (graph.function.symbols[symbol.index()].name, &graph.function.outline.parameters);
    let declaration = parameters.iter().find(|it| it.declarators.iter().any(|declarator| declarator.name == name))?;
    declaration.alignment.or(declaration.ty.map(|(ty, _)| u64::from(ty.bits() / 8)))
}

fn parameter_load(load: &Access) -> &'static Form {
    let vector = if load.lanes > 1 { format!(".v{}", load.lanes) } else { String::new() };
    Form::lookup(format!("ld.param{vector}.{}", load.ty.name()).as_bytes(), 2)
}
