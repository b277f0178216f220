//! The facts that a kernel's own code suggests, and how likely real programs make them.
//!
//! A wrong guess costs only its test, so the analyses here need not be exact.

use std::collections::BTreeMap;

use super::bounds::{GridLoop, TileTest};
use super::divisors::divisions;
use super::restart::has_rare_path;
use super::source::Source;
use super::term::{Term, Terms};
use super::vectors::{WIDEST, neighbours};
use super::version::{Fact, SIZE_BITS};
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Form, Modifier, Opcode};
use crate::passes::division::is_step;
use crate::syntax::Place;

/// With blocks of 1,024 threads, a thread's index in a grid of this many bits is still a size.
const GRID_BITS: u32 = SIZE_BITS - 10;

/// These odds are judgements, not measurements.
pub mod odds {
    /// Sizes and indices are narrow, allocations are aligned, and a grid covers its data.
    pub const SAFE: f64 = 0.98;
    /// A block size, or the step of a loop, is a power of two.
    pub const ROUND_STEP: f64 = 0.95;
    /// So is another divisor: a head size mostly is, and a sequence length is not.
    pub const ROUND_SIZE: f64 = 0.7;
    /// A stride is a multiple of a vector, or a row fills the power of two that its tile was rounded up to.
    pub const EVEN: f64 = 0.7;
    /// An axis other than x has size 1, although the kernel reads it.
    pub const FLAT: f64 = 0.5;
}

/// Facts for the kernel as it is `written`, each with its odds. The rules have `optimized` it, which shows more of its
/// accesses to be neighbours.
pub fn guesses(written: &Graph, optimized: &Graph) -> BTreeMap<Fact, f64> {
    let (graph, terms) = (written, &Terms::new(written));
    let mut all = BTreeMap::new();
    for size in sizes(graph, terms) {
        all.extend((size.width() == 64).then(|| (Fact::Fits(size.clone(), 32), odds::SAFE)));
        all.insert(Fact::Fits(size, SIZE_BITS), odds::SAFE);
    }
    let is_grid_x = |term: &Term| matches!(term, Term::IndexBelow(Source::Grid(0)) | Term::Launch(Source::Grid(0), _));
    if values(graph).any(|value| terms.of(value).is_some_and(is_grid_x)) {
        all.insert(Fact::Fits(Term::Launch(Source::Grid(0), 32), GRID_BITS), odds::SAFE);
    }
    for id in divisions(graph) {
        let divisor = terms.of_source(graph, id, 1).filter(|term| term.is_per_launch() && !term.reads_grid_size());
        let odds = if is_step(graph, graph.sources(id)[1]) { odds::ROUND_STEP } else { odds::ROUND_SIZE };
        all.extend(divisor.map(|divisor| (Fact::PowerOfTwo(divisor.bare().clone()), odds)));
    }
    all.extend(GridLoop::with_terms(graph, terms).into_iter().map(|found| (found.fact, odds::SAFE)));
    let mut tiles = BTreeMap::new();
    let outline = graph.function.outline;
    let reads_block_size = |term: &Term| term.any(&|part| matches!(part, Term::Launch(Source::Block(_), _)));
    // Without launch bounds, a tile would be as large as the largest block.
    let is_fixed = |test: &TileTest| {
        (outline.required_threads.is_some() || outline.max_threads.is_some())
            && !reads_block_size(&test.base)
            && !reads_block_size(&test.size)
    };
    for TileTest { base, extent, size, .. } in TileTest::all(graph, terms).into_iter().filter(is_fixed) {
        tiles.entry((base, size)).and_modify(|most| *most = extent.max(*most)).or_insert(extent);
    }
    for ((low, high), slack) in tiles {
        let odds = if low == Term::Constant(0, 32) { odds::EVEN } else { odds::SAFE };
        all.insert(Fact::AtMost { low, slack, high }, odds);
    }
    all.extend(alignments(optimized));
    all.extend(has_rare_path(graph).then_some((Fact::NoRarePath, odds::SAFE)));
    all
}

/// The parameters, and their products, that are multiplied, divided or compared, and are no pointers or hash keys.
fn sizes(graph: &Graph, terms: &Terms) -> Vec<Term> {
    use Opcode::*;
    let sources_of = |is_wanted: fn(&Form) -> bool| {
        let integers = graph.function.instructions().filter(move |(_, one)| !one.form.has_float && is_wanted(one.form));
        integers.flat_map(|(id, _)| graph.sources(id).iter().copied().take(2))
    };
    let is_arithmetic = |form: &Form| {
        let is_ordered = form.opcode == Setp && !form.has(Modifier::Eq) && !form.has(Modifier::Ne);
        is_ordered || matches!(form.opcode, Mul | Mad | Div | Rem | Min | Max | Shl | Cvt)
    };
    let is_size = reached(graph, sources_of(is_arithmetic), |id| match graph[id].form.opcode {
        Mov | Cvt | Add | Sub | Mad | Shr | Selp => graph.sources(id),
        _ => &[],
    });
    let is_key = reached(graph, sources_of(|form| form.opcode == Xor || form.has(Modifier::Hi)), |id| {
        if matches!(graph[id].form.opcode, Mov | Cvt) { graph.sources(id) } else { &[] }
    });
    let is_pointer = pointers(graph);
    let terms_where = |marks: &[bool]| -> Vec<_> {
        values(graph).filter(|value| marks[value.index()]).filter_map(|value| terms.of(value)).map(Term::bare).collect()
    };
    let others = [terms_where(&is_key), terms_where(&is_pointer)].concat();
    let is_parameter = |term: &Term| matches!(term, Term::Launch(Source::Parameter(..), _));
    let is_product = |term: &Term| {
        term.parts().is_some_and(|(form, factors)| form.opcode == Mul && factors.iter().all(Term::is_per_launch))
    };
    let is_own = |term: &&Term| (is_parameter(term) || is_product(term)) && !term.any(&|part| others.contains(&part));
    terms_where(&is_size).into_iter().filter(is_own).cloned().collect()
}

/// By value, whether it may be an address, give or take an offset.
fn pointers(graph: &Graph) -> Vec<bool> {
    let operands = graph.function.instructions().flat_map(|(id, instruction)| {
        let is_address = move |place| place == Place::Address || instruction.form.opcode == Opcode::Cvta;
        let operands = graph.function.sources(id).iter().zip(graph.sources(id));
        operands.filter(move |(operand, _)| is_address(operand.place) && operand.width == 64).map(|(_, &value)| value)
    });
    reached(graph, operands, |id| match graph[id].form.opcode {
        Opcode::Mov | Opcode::Add | Opcode::Selp => graph.sources(id),
        Opcode::Mad => &graph.sources(id)[2..],
        _ => &[],
    })
}

/// That each pointer and stride on the way to neighbouring accesses is a multiple of a vector.
fn alignments(graph: &Graph) -> Vec<(Fact, f64)> {
    let (terms, is_pointer) = (Terms::new(graph), pointers(graph));
    let is_argument = |value: ValueId| {
        let term = terms.of(value).map(|term| term.converted_pointer().unwrap_or(term.bare()));
        matches!(term, Some(Term::Launch(Source::Parameter(..), _)))
    };
    let feeds = reached(graph, neighbours(graph).into_iter().map(|run| run[0].base), |id| {
        if graph.destinations(id).iter().any(|&result| is_argument(result)) { &[] } else { graph.sources(id) }
    });
    let fact = |value: ValueId| {
        let term = terms.of(value).filter(|_| feeds[value.index()] && is_argument(value))?.bare().clone();
        Some(match is_pointer[value.index()] {
            true => (Fact::Aligned(term, WIDEST.ilog2()), odds::SAFE),
            false => (Fact::Aligned(term, 2), odds::EVEN),
        })
    };
    values(graph).filter_map(fact).collect()
}

fn values(graph: &Graph) -> impl Iterator<Item = ValueId> + use<> {
    (0..graph.chains.value_count()).map(ValueId::new)
}

/// By value, whether one of the `roots` comes from it by way of phis, and of the sources that are `followed`.
fn reached<'g>(
    graph: &'g Graph,
    roots: impl Iterator<Item = ValueId>,
    followed: impl Fn(InstructionId) -> &'g [ValueId],
) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; graph.chains.value_count()], Vec::from_iter(roots));
    while let Some(value) = pending.pop() {
        if value != ValueId::NONE && !std::mem::replace(&mut is_reached[value.index()], true) {
            pending.extend(graph.producer(value).map_or_else(|| graph.phi_inputs(value), &followed));
        }
    }
    is_reached
}
