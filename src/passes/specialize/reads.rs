//! The instructions by which a kernel reads its arguments and the sizes of its launch.

use smallvec::SmallVec;

use super::source::{Source, axis_of, lanes_of};
use super::version::{Version, Word};
use crate::ir::{Editor, Graph, InstructionId, Operand};
use crate::isa::Type;
use crate::semantics::{self, mask};

/// For each result, its low word and, if it has 64 bits, its high one.
fn words_of(graph: &Graph, id: InstructionId) -> impl Iterator<Item = (Word, Option<Word>)> {
    lanes_of(graph, id).map(|(source, ty): (Source, Type)| {
        let low = Word { source, width: ty.bits().min(32) };
        (low, low.above().filter(|_| ty.bits() == 64))
    })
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
        let results = words_of(graph, id).zip(graph.function.destinations(id));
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
