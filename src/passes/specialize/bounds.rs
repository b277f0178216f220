//! The tests of an index against a size that one uniform comparison decides for all threads.

use super::term::{Term, Terms, is_plain_integer};
use super::version::{Fact, SIZE_BITS, Version};
use crate::ir::{BlockId, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Modifier, Opcode};
use crate::semantics::mask;

/// A constant step of this size is the limit of a grid's axis.
const LARGEST_AXIS: u64 = 65535;
/// No tile has more elements.
const LARGEST_TILE: u64 = 1 << 20;

/// `for (i = start; i < size; i += step)`, where the step is the width of the grid.
pub struct GridLoop {
    pub header: BlockId,
    /// The guarded branch that decides on another trip, and whether it is taken to leave.
    pub(super) branch: (InstructionId, bool),
    /// The size is at most the step.
    pub(super) fact: Fact,
    /// The first index is the sum of these.
    start: Vec<Term>,
}

impl GridLoop {
    pub fn all(graph: &Graph) -> Vec<Self> {
        Self::with_terms(graph, &Terms::new(graph))
    }

    pub(super) fn with_terms(graph: &Graph, terms: &Terms) -> Vec<Self> {
        let edges = |&from| graph.cfg.successors(from).iter().map(move |&to| (from, to));
        graph.cfg.order().iter().flat_map(edges).filter_map(|(from, to)| Self::at(graph, terms, from, to)).collect()
    }

    /// The loop that goes on along an edge.
    fn at(graph: &Graph, terms: &Terms, from: BlockId, to: BlockId) -> Option<Self> {
        let (cfg, (condition, truth)) = (&graph.cfg, graph.edge_condition(from, to)?);
        let test = graph.producer(graph.origin(condition))?;
        let (index, is_below) = [0, 1].into_iter().find_map(|side| {
            Some((side, below(graph, test, side)?)).filter(|_| terms.of_source(graph, test, 1 - side).is_some())
        })?;
        let size = terms.of_source(graph, test, 1 - index).filter(|size| is_below == truth && size.is_per_launch())?;
        let index = bare(graph, graph.sources(test)[index]);
        let (phi, step) = match graph.producer(index).filter(|&id| is_plain_integer(graph, id)) {
            Some(sum) if graph[sum].form.opcode == Opcode::Add => {
                let (side, step) = (0..2).find_map(|side| Some((side, terms.of_source(graph, sum, side)?)))?;
                (bare(graph, graph.sources(sum)[1 - side]), Some(step))
            }
            Some(sum) if graph[sum].form.opcode == Opcode::Mad && !graph[sum].form.has(Modifier::Hi) => {
                (bare(graph, graph.sources(sum)[2]), Some(terms.product(graph, sum)?))
            }
            _ => (index, None),
        };
        let header = Some(graph.chains[phi]).filter(|phi| phi.is_phi())?.block;
        let is_only_way_round =
            |latch| (latch, header) == (from, to) || cfg.predecessors(to) == [from] && cfg.dominates(to, latch);
        if cfg.is_irreducible(header) || !cfg.latches(header).all(is_only_way_round) {
            return None;
        }
        cfg.latches(header).next()?;
        let mut entries = cfg.predecessors(header).iter().filter(|&&entry| !cfg.dominates(header, entry));
        let first = terms.of(graph.phi_input(phi, *entries.next()?)).filter(|_| entries.next().is_none())?;
        // LLVM may keep the next index in the phi, so that the first step is taken before the loop.
        let (start, step) = step.map(|step| (vec![first.clone()], step)).or_else(|| without_step(first))?;
        let is_grid = step.is_per_launch() && step.reads_grid_size() || matches!(step, Term::Constant(LARGEST_AXIS, _));
        is_grid.then_some(Self {
            header,
            branch: (cfg.instructions(from).next_back()?, to.0 == from.0 + 1),
            fact: Fact::AtMost { low: size.bare().clone(), slack: 0, high: step.bare().clone() },
            start,
        })
    }

    /// The start and the step are then sizes, so their sum cannot wrap round, and is at least the size.
    pub(super) fn makes_one_trip_in(&self, version: &Version) -> bool {
        let greatest = self.start.iter().map(|term| term.values(&|part| version.given(part)).unsigned.1);
        version.facts.contains(&self.fact) && greatest.fold(0, u64::saturating_add) <= mask(SIZE_BITS)
    }
}

/// The summands of an index but the one that reads the grid's size, and that one.
fn without_step(index: &Term) -> Option<(Vec<Term>, Term)> {
    let (steps, rest): (Vec<_>, Vec<_>) = summands(index).into_iter().partition(Term::reads_grid_size);
    <[_; 1]>::try_from(steps).ok().map(|[step]| (rest, step))
}

/// Multiplies out a term. The sum wraps round as the term does.
fn summands(term: &Term) -> Vec<Term> {
    match term.parts() {
        Some((form, [left, right])) if form.opcode == Opcode::Add => [summands(left), summands(right)].concat(),
        Some((form, [left, right])) if form.opcode == Opcode::Mul && form.has(Modifier::Lo) => {
            let times = |one: Term| {
                summands(right).into_iter().map(move |other| Term::apply(&form.mnemonic, vec![one.clone(), other]))
            };
            summands(left).into_iter().flat_map(times).collect()
        }
        _ => vec![term.clone()],
    }
}

/// A test of `base + offset < size`, where the base is uniform and the offset is small.
pub(super) struct TileTest {
    pub id: InstructionId,
    /// Its result for an index that is in bounds.
    pub truth: bool,
    pub base: Term,
    /// The greatest offset, plus one.
    pub extent: u64,
    pub size: Term,
}

impl TileTest {
    pub fn all(graph: &Graph, terms: &Terms) -> Vec<Self> {
        let at = |id, side: usize| {
            let truth = below(graph, id, side).filter(|_| graph.producer(graph.destinations(id)[0]).is_some())?;
            let size = terms.of_source(graph, id, 1 - side).filter(Term::is_per_launch)?.bare().clone();
            let index = terms.of_source(graph, id, side).filter(|index| !index.is_uniform())?;
            let (base, offset) = split(&index).filter(|&(_, offset)| offset < LARGEST_TILE)?;
            Some(Self { id, truth, base: base.unwrap_or(Term::Constant(0, 32)), extent: offset + 1, size })
        };
        graph.function.instructions().filter_map(|(id, _)| at(id, 0).or_else(|| at(id, 1))).collect()
    }

    pub fn is_decided_by(&self, fact: &Fact) -> bool {
        matches!(fact, Fact::AtMost { low, slack, high } if (low, high) == (&self.base, &self.size) && *slack >= self.extent)
    }
}

/// A uniform term and a number whose sum is at least the index, if that term is a size.
fn split(index: &Term) -> Option<(Option<Term>, u64)> {
    if !index.any(&|part| matches!(part, Term::Launch(..) | Term::IndexBelow(super::Source::Grid(_)))) {
        return Some((None, index.values(&|_| None).unsigned.1));
    }
    match index.parts() {
        _ if index.is_uniform() => Some((Some(index.bare().clone()), 0)),
        Some((form, [source])) if form.opcode == Opcode::Cvt => split(source),
        Some((form, [left, right])) if matches!(form.opcode, Opcode::Add | Opcode::Or) => {
            let ((one, first), (other, second)) = (split(left)?, split(right)?);
            Some((one.xor(other).map(Some)?, first.checked_add(second)?))
        }
        _ => None,
    }
}

/// If a `setp` asks just whether the source on one side is below the other, its result when that is so.
fn below(graph: &Graph, id: InstructionId, side: usize) -> Option<bool> {
    use Modifier::*;
    let (view, form) = (graph.view(id), graph[id].form);
    let is_wide = |operand: &Operand| matches!(operand.width, 32 | 64);
    if form.opcode != Opcode::Setp || form.has_float || view.written.len() != 1 || view.read.len() != 2 {
        return None;
    }
    let has =
        |modifiers: [Modifier; 2]| modifiers.into_iter().any(|one| form.has(one)) && view.read.iter().all(is_wide);
    let (holds, fails) = if side == 0 { ([Lt, Lo], [Ge, Hs]) } else { ([Gt, Hi], [Le, Ls]) };
    has(holds).then_some(true).or(has(fails).then_some(false))
}

/// Looks through copies, changes of width and masks of the low word, which all keep every number below 2^31.
fn bare(graph: &Graph, value: ValueId) -> ValueId {
    let keeps_number = |&id: &InstructionId| {
        let form = graph[id].form;
        match (form.opcode, graph.function.sources(id)) {
            (Opcode::Cvt, _) => {
                form.modifiers.is_empty() && !form.has_float && form.types.iter().all(|ty| ty.bits() >= 32)
            }
            (Opcode::And, [_, low]) => low.kind == OperandKind::Constant && low.bits == mask(32),
            _ => false,
        }
    };
    let step = |&value: &ValueId| Some(graph.origin(graph.sources(graph.producer(value).filter(keeps_number)?)[0]));
    std::iter::successors(Some(graph.origin(value)), step).take(8).last().unwrap_or(value)
}
