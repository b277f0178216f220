//! The instructions by which a kernel reads its arguments and the sizes of its launch.

use smallvec::SmallVec;

use super::version::{Source, Version, Word};
use crate::ir::{Editor, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Modifier, Opcode, Type};
use crate::semantics::{self, mask};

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
fn axis_of(operand: &Operand, [block, grid]: [&str; 2]) -> Option<Source> {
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

/// For each result, its low word and, if it has 64 bits, its high one.
fn words_of(graph: &Graph, id: InstructionId) -> SmallVec<[(Word, Option<Word>); 4]> {
    let Some((first, ty)) = source_of(graph, id) else { return SmallVec::new() };
    let words = |lane: u64| {
        let source = match first {
            Source::Parameter(index, offset) => Source::Parameter(index, offset + lane * u64::from(ty.bits() / 8)),
            other => other,
        };
        let low = Word { source, width: ty.bits().min(32) };
        (low, low.above().filter(|_| ty.bits() == 64))
    };
    (0..graph.destinations(id).len() as u64).map(words).collect()
}

/// All that a kernel reads of its launch as integers, and the sizes that bound its indices.
/// The two words of a 64-bit value come as a pair.
pub fn words_read(graph: &Graph) -> Vec<(Word, Option<Word>)> {
    let mut words: Vec<_> = graph.function.instructions().flat_map(|(id, _)| words_of(graph, id)).collect();
    let operands = graph.function.instructions().flat_map(|(id, _)| graph.function.sources(id));
    let bounds = operands.filter_map(|operand| axis_of(operand, ["%tid", "%ctaid"]));
    words.extend(bounds.map(|source| (Word { source, width: 32 }, None)));
    words.sort_unstable();
    words.dedup();
    words
}

/// What a version knows of one result.
#[derive(Clone, Copy)]
pub(super) enum Assumed {
    /// Extended to the width of its register.
    Constant(u64),
    /// The high word of 64 bits is zero.
    Narrow,
}

/// An instruction with results that a version knows of.
pub(super) struct Read {
    pub id: InstructionId,
    pub results: SmallVec<[Option<Assumed>; 4]>,
}

pub(super) fn find(graph: &Graph, version: &Version) -> Vec<Read> {
    let read = |id| {
        let known = |word| version.words.get(&word).copied();
        let assumed = |((low, high), result): ((Word, Option<Word>), &Operand)| {
            let ty = *graph[id].form.types.last()?;
            let bits = match (known(low), high.map_or(Some(0), known)?) {
                (Some(low), high) => low | high << 32,
                (None, 0) if high.is_some() => return Some(Assumed::Narrow),
                _ => return None,
            };
            let bits = if ty.is_signed() { semantics::Word::new(bits, ty.bits()).signed() as u64 } else { bits };
            Some(Assumed::Constant(bits & mask(result.width.into())))
        };
        let is_plain = |result: &&Operand| result.register().is_some() && matches!(result.width, 16 | 32 | 64);
        let results = words_of(graph, id).into_iter().zip(graph.function.destinations(id));
        let results: SmallVec<_> = results.map(|pair| assumed(pair).filter(|_| is_plain(&pair.1))).collect();
        results.iter().any(Option::is_some).then_some(Read { id, results })
    };
    graph.function.instructions().filter_map(|(id, _)| read(id)).collect()
}

impl Read {
    /// Overwrites the results with what is assumed. ptxas drops the parts of a load that are then unused.
    pub fn substitute(&self, editor: &mut Editor) {
        let results = SmallVec::<[Operand; 4]>::from_slice(editor.function.destinations(self.id));
        let mut code = editor.after(self.id);
        for (&result, assumed) in results.iter().zip(&self.results) {
            match *assumed {
                Some(Assumed::Constant(bits)) => code.copy(result, Operand::constant(bits, 64)),
                Some(Assumed::Narrow) => {
                    let low = code.compute("cvt.u32.u64", &[result]);
                    code.assign(result, "cvt.u64.u32", &[low]);
                }
                None => {}
            }
        }
        if self.results.iter().all(|assumed| matches!(assumed, Some(Assumed::Constant(_)))) {
            editor.delete(self.id);
        }
    }
}
