//! Where a kernel learns of its launch.

use std::fmt;

use crate::analysis::Known;
use crate::ir::{Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Modifier, Opcode, SpecialRegister, Type};

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The index of a parameter, and a byte offset within it.
    Parameter(usize, u64),
    /// An axis of `%ntid`.
    Block(usize),
    /// An axis of `%nctaid`.
    Grid(usize),
}

impl Source {
    /// The special register with one of two names: for the block, and for the grid.
    pub(super) fn special(self, [block, grid]: [&str; 2]) -> Option<SpecialRegister> {
        let (name, axis) = match self {
            Self::Parameter(..) => return None,
            Self::Block(axis) => (block, axis),
            Self::Grid(axis) => (grid, axis),
        };
        SpecialRegister::lookup(format!("{name}.{}", AXES[axis]).as_bytes())
    }

    pub(super) fn legal_values(self, width: u32) -> Known {
        let range = self.special(["%ntid", "%nctaid"]).map(SpecialRegister::range);
        range.map_or(Known::any(width), |(least, greatest)| Known::between(least, greatest, width))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Parameter(index, 0) => write!(out, "parameter {index}"),
            Self::Parameter(index, offset) => write!(out, "parameter {index} at byte {offset}"),
            Self::Block(axis) => write!(out, "block.{}", AXES[axis]),
            Self::Grid(axis) => write!(out, "grid.{}", AXES[axis]),
        }
    }
}

/// The place that an instruction reads first, and the type of each of its results.
pub(super) fn source_of(graph: &Graph, id: InstructionId) -> Option<(Source, Type)> {
    let view = graph.view(id);
    let (form, &[operand], ty) = (view.instruction.form, view.read, *view.instruction.form.types.last()?) else {
        return None;
    };
    if view.instruction.is_guarded || view.instruction.is_irregular || graph.is_volatile(id) || form.has_float {
        return None;
    }
    match (form.opcode, operand.kind) {
        (Opcode::Ld, _) if form.effect == Effect::Load && form.has(Modifier::Param) && ty.bits() <= 64 => {
            Some((parameter_at(graph, operand, view.sources[0])?, ty))
        }
        (Opcode::Mov, _) if ty.bits() == 32 && view.written.len() == 1 => {
            Some((axis_of(&operand, ["%ntid", "%nctaid"])?, ty))
        }
        _ => None,
    }
}

/// The size along the axis of a special register, if that has one of two names: for the block, and for the grid.
pub(super) fn axis_of(operand: &Operand, [block, grid]: [&str; 2]) -> Option<Source> {
    let OperandKind::Special(special) = operand.kind else { return None };
    let (name, axis) = special.name().split_once('.').filter(|_| operand.bits == 0)?;
    let axis = "xyz".find(axis)?;
    (name == block).then_some(Source::Block(axis)).or((name == grid).then_some(Source::Grid(axis)))
}

/// The parameter in an address: by its name, or through a register that was set to that.
fn parameter_at(graph: &Graph, address: Operand, base: ValueId) -> Option<Source> {
    let function = &graph.function;
    let named = match graph.producer(graph.origin(base)).filter(|&id| graph[id].form.opcode == Opcode::Mov) {
        Some(id) => Some(function.sources(id)[0]).filter(|name| name.bits == 0)?,
        None => address,
    };
    let OperandKind::Symbol(symbol) = named.kind else { return None };
    let name = function.symbols[symbol.index()].name;
    let index = function.outline.parameters.iter().position(|one| one.declarators[0].name == name)?;
    Some(Source::Parameter(index, address.bits)).filter(|_| address.bits <= u32::MAX.into())
}

/// The place and the type of each result, if the instruction reads from the launch.
pub(super) fn lanes_of(graph: &Graph, id: InstructionId) -> impl Iterator<Item = (Source, Type)> {
    let lanes = 0..graph.destinations(id).len() as u64;
    source_of(graph, id).into_iter().flat_map(move |(first, ty)| {
        lanes.clone().map(move |lane| match first {
            Source::Parameter(index, offset) => {
                (Source::Parameter(index, offset + lane * u64::from(ty.bits() / 8)), ty)
            }
            other => (other, ty),
        })
    })
}
