//! Values that follow from the launch and from a thread's place in it, as expressions that a guard can compute.

use std::fmt;
use std::sync::Arc;

use super::source::{AXES, Source, axis_of, lanes_of};
use crate::analysis::{Abstract, Known};
use crate::ir::{Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Form, Modifier, Opcode, Role, Type};
use crate::semantics::evaluate_integer;

/// A larger expression is not worth computing in a guard.
const MOST_NODES: usize = 32;

/// Of 32 or 64 bits. The last number of a variant that has two is its width.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Launch(Source, u32),
    /// `%tid` for the size of a block, and `%ctaid` for that of the grid.
    IndexBelow(Source),
    Constant(u64, u32),
    /// An instruction's mnemonic and its sources.
    Apply(&'static str, Arc<[Term]>),
}

impl Term {
    pub(super) fn apply(mnemonic: &str, mut sources: Vec<Self>) -> Self {
        let form = Form::lookup(mnemonic.as_bytes(), sources.len() + 1);
        if form.is_commutative {
            sources.sort();
        }
        Self::Apply(&form.mnemonic, sources.into())
    }

    /// The instruction that computes it, and its sources.
    pub(super) fn parts(&self) -> Option<(&'static Form, &[Self])> {
        let Self::Apply(mnemonic, sources) = self else { return None };
        Some((Form::lookup(mnemonic.as_bytes(), sources.len() + 1), sources))
    }

    pub fn width(&self) -> u32 {
        match (self, self.parts()) {
            (&(Self::Launch(_, width) | Self::Constant(_, width)), _) => width,
            (_, parts) => parts.and_then(|(form, _)| form.roles[0].ty).map_or(32, Type::bits),
        }
    }

    /// Whether this or any part of it passes a test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || matches!(self, Self::Apply(_, sources) if sources.iter().any(|source| source.any(test)))
    }

    pub(super) fn reads_launch(&self) -> bool {
        self.any(&|part| matches!(part, Self::Launch(..)))
    }

    pub(super) fn reads_grid_size(&self) -> bool {
        self.any(&|part| matches!(part, Self::Launch(Source::Grid(_), _)))
    }

    /// Whether all threads of a block agree on it.
    pub(super) fn is_uniform(&self) -> bool {
        !self.any(&|part| matches!(part, Self::IndexBelow(Source::Block(_))))
    }

    /// Whether it depends on the launch, and all threads of that agree on it.
    pub(super) fn is_per_launch(&self) -> bool {
        self.reads_launch() && !self.any(&|part| matches!(part, Self::IndexBelow(_)))
    }

    /// Without the changes of width round it, which keep every number below 2^31.
    pub(super) fn bare(&self) -> &Self {
        match self.parts() {
            Some((form, [source])) if form.opcode == Opcode::Cvt => source.bare(),
            _ => self,
        }
    }

    /// The generic pointer, if this is a parameter's conversion to a global one.
    pub fn converted_pointer(&self) -> Option<&Self> {
        let (form, [pointer @ Self::Launch(..)]) = self.parts()? else { return None };
        (form.opcode == Opcode::Cvta).then_some(pointer)
    }

    /// The values that it can have, if those of some parts are `given`.
    pub fn values(&self, given: &impl Fn(&Self) -> Option<Known>) -> Known {
        let own = match (self, self.parts()) {
            (&Self::Constant(bits, width), _) => Known::exactly(bits, width),
            (&Self::Launch(source, width), _) => source.legal_values(width),
            (&Self::IndexBelow(size), _) => {
                Known::between(0, Self::Launch(size, 32).values(given).unsigned.1.saturating_sub(1), 32)
            }
            (_, parts) => parts
                .and_then(|(form, sources)| {
                    let sources: Vec<_> = sources.iter().map(|source| source.values(given)).collect();
                    evaluate_integer(&mut Abstract, form, &sources, &[self.width()])
                })
                .map_or(Known::any(self.width()), |results| results[0]),
        };
        given(self).and_then(|given| given.meet(&own)).unwrap_or(own)
    }

    fn node_count(&self) -> usize {
        1 + if let Self::Apply(_, sources) = self { sources.iter().map(Self::node_count).sum() } else { 0 }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.parts()) {
            (Self::Launch(source, _), _) => write!(out, "{source}"),
            (&Self::IndexBelow(Source::Grid(axis)), _) => write!(out, "the block's {}", AXES[axis]),
            (&Self::IndexBelow(Source::Block(axis)), _) => write!(out, "the thread's {}", AXES[axis]),
            (&Self::Constant(bits, width), _) => write!(out, "{}", Known::exactly(bits, width).signed.0),
            (_, Some((form, [left, right]))) => write!(out, "({left} {} {right})", symbol(form).unwrap_or("?")),
            (_, parts) => parts.into_iter().flat_map(|(_, sources)| sources).try_for_each(|one| write!(out, "{one}")),
        }
    }
}

fn symbol(form: &Form) -> Option<&'static str> {
    Some(match form.opcode {
        Opcode::Add => "+",
        Opcode::Sub => "-",
        Opcode::Mul | Opcode::Mad if !form.has(Modifier::Hi) => "*",
        Opcode::Shl => "<<",
        Opcode::Shr => ">>",
        Opcode::And => "&",
        Opcode::Or => "|",
        _ => return None,
    })
}

/// The term of each value that has one.
pub(super) struct Terms(Vec<Option<Term>>);

impl Terms {
    pub fn new(graph: &Graph) -> Self {
        let mut terms = Self(vec![None; graph.chains.value_count()]);
        for id in graph.cfg.order().iter().flat_map(|&block| graph.cfg.instructions(block)) {
            let view = graph.view(id);
            for ((source, ty), (result, operand)) in lanes_of(graph, id).zip(view.results.iter().zip(view.written)) {
                let read = Term::Launch(source, ty.bits());
                match (ty.bits(), operand.width) {
                    _ if operand.register().is_none() => {}
                    (32, 32) | (64, 64) => terms.0[result.index()] = Some(read),
                    (32, 64) => {
                        let extension = if ty.is_signed() { "cvt.s64.s32" } else { "cvt.u64.u32" };
                        terms.0[result.index()] = Some(Term::apply(extension, vec![read]));
                    }
                    _ => {}
                }
            }
            if let &[result] = view.results
                && graph.producer(result).is_some()
            {
                terms.0[result.index()] = terms.computed_by(graph, id).filter(|term| term.node_count() <= MOST_NODES);
            }
        }
        terms
    }

    pub fn of(&self, value: ValueId) -> Option<&Term> {
        self.0.get(value.index())?.as_ref()
    }

    pub fn of_source(&self, graph: &Graph, id: InstructionId, index: usize) -> Option<Term> {
        let operand = graph.function.sources(id).get(index)?;
        match operand.kind {
            OperandKind::Constant => Some(Term::Constant(operand.bits, operand.width.into())),
            OperandKind::Register(_) => self.of(graph.sources(id)[index]).cloned(),
            _ if operand.width != 32 => None,
            _ => (axis_of(operand, ["%tid", "%ctaid"]).map(Term::IndexBelow))
                .or_else(|| Some(Term::Launch(axis_of(operand, ["%ntid", "%nctaid"])?, 32))),
        }
    }

    /// The product within a `mad`.
    pub fn product(&self, graph: &Graph, id: InstructionId) -> Option<Term> {
        let factors = vec![self.of_source(graph, id, 0)?, self.of_source(graph, id, 1)?];
        Some(Term::apply(&graph[id].form.mnemonic.replacen("mad", "mul", 1), factors))
    }

    fn computed_by(&self, graph: &Graph, id: InstructionId) -> Option<Term> {
        let (form, source) = (graph[id].form, |index| self.of_source(graph, id, index));
        match form.opcode {
            Opcode::Cvta if *form.mnemonic == *"cvta.to.global.u64" => {
                Some(Term::apply(&form.mnemonic, vec![source(0)?]))
            }
            _ if !is_plain_integer(graph, id) => None,
            Opcode::Mov => source(0),
            Opcode::Mad if symbol(form).is_some() => {
                let sum = format!("add.s{}", graph.function.destinations(id)[0].width);
                Some(Term::apply(&sum, vec![self.product(graph, id)?, source(2)?]))
            }
            Opcode::Cvt => Some(Term::apply(&form.mnemonic, vec![source(0)?])),
            _ => symbol(form).and_then(|_| Some(Term::apply(&form.mnemonic, vec![source(0)?, source(1)?]))),
        }
    }
}

/// Whether an instruction works on whole registers of 32 or 64 bits, and wraps round.
pub(super) fn is_plain_integer(graph: &Graph, id: InstructionId) -> bool {
    let (view, form) = (graph.view(id), graph[id].form);
    let fills_its_place = |(operand, role): (&Operand, &Role)| {
        matches!(operand.width, 32 | 64)
            && role.ty.is_some_and(|ty| ty.bits() == u32::from(operand.width) && ty.lanes() == 1)
    };
    !form.has_float
        && !form.has(Modifier::Sat)
        && !form.reads_carry
        && !form.writes_carry
        && view.written.len() + view.read.len() == form.roles.len()
        && view.written.iter().chain(view.read).zip(&form.roles).all(fills_its_place)
}
