//! A module laid out so that a line of the line table names one float instruction.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashSet;

use super::folding::{Folding, foldings};
use crate::Error;
use crate::analysis::{Contraction, is_contractible};
use crate::edit::COPY_MARK;
use crate::ir::{Function, Graph, InstructionId, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode};
use crate::syntax::Module;

/// What the check needs to know of one PTX instruction.
pub(super) struct Statement {
    pub form: &'static Form,
    /// In the module as it was given.
    pub bytes: Range<usize>,
    /// In [`Listing::text`].
    pub lines: RangeInclusive<u32>,
    /// The statements of its basic block, if that stores and so has code wherever ptxas finds it reachable.
    pub storing_block: Option<Range<usize>>,
    /// An unrounded multiply that ptxas may merge into a sum.
    pub is_absorbable: bool,
    /// For a sum that ptxas could fuse with either operand: the products, unless their own code tells which it took.
    pub rival_products: Vec<usize>,
    /// Whether unrolling may fold some of its copies and not others.
    pub depends_on_unrolling: bool,
    pub folding: Folding,
    /// Whether its function has a guarded copy.
    pub is_beside_copy: bool,
}

/// A module to be assembled for the rounding check.
pub struct Listing {
    text: Vec<u8>,
    /// In the order of the text.
    pub(super) statements: Vec<Statement>,
}

impl Listing {
    pub fn new(ptx: &[u8]) -> Result<Self, Error> {
        let (module, mut statements) = (Module::parse(ptx)?, Vec::new());
        for outline in &module.functions {
            let has_copy = memchr::memmem::find(outline.body.text(ptx), COPY_MARK.as_bytes()).is_some();
            add_statements(&Graph::new(Function::parse(&module, outline)?), has_copy, &mut statements);
        }
        let (mut text, mut copied, mut line, mut follows_float) = (Vec::with_capacity(ptx.len()), 0, 1, false);
        let line_ends = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count() as u32;
        for statement in &mut statements {
            let (gap, own) = (&ptx[copied..statement.bytes.start], &ptx[statement.bytes.clone()]);
            text.extend(gap);
            line += line_ends(gap);
            if line_ends(gap) == 0 && (follows_float || statement.form.has_float) {
                text.push(b'\n');
                line += 1;
            }
            text.extend(own);
            statement.lines = line..=line + line_ends(own);
            (copied, line, follows_float) = (statement.bytes.end, *statement.lines.end(), statement.form.has_float);
        }
        text.extend(ptx[copied..].iter().take_while(|&&byte| byte != 0));
        // With `-lineinfo`, ptxas 13.5 can corrupt its heap if the last line has no end.
        text.push(b'\n');
        Ok(Self { text, statements })
    }

    /// What to give ptxas: the module, with each float instruction on lines of its own.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub(super) fn statement_on(&self, line: u32) -> Option<usize> {
        let index = self.statements.partition_point(|statement| *statement.lines.end() < line);
        self.statements.get(index)?.lines.contains(&line).then_some(index)
    }

    /// The statement at a byte offset, or else the next one.
    pub(super) fn statement_at(&self, offset: usize) -> Option<usize> {
        let index = self.statements.partition_point(|statement| statement.bytes.end <= offset);
        (index < self.statements.len()).then_some(index)
    }
}

fn add_statements(graph: &Graph, has_copy: bool, statements: &mut Vec<Statement>) {
    let (absorbable, foldings) = (Contraction::absorbable_multiplies(graph), foldings(graph));
    let (first, contraction) = (statements.len(), Contraction::new(graph));
    let stores = graph
        .function
        .instructions()
        .filter(|(_, it)| it.form.effect == Effect::Store && it.form.has(Modifier::Global) && !it.is_guarded);
    let storing: FxHashSet<_> = stores.map(|(id, _)| graph.cfg.block_of(id)).collect();
    for (id, instruction) in graph.function.instructions() {
        let (form, block) = (instruction.form, graph.cfg.block_of(id));
        let mut members = graph.cfg.instructions(block).map(|member| first + member.index());
        let start = members.next().unwrap_or(first);
        statements.push(Statement {
            form,
            bytes: instruction.span.range(),
            lines: 0..=0,
            storing_block: storing.contains(&block).then(|| start..members.next_back().unwrap_or(start) + 1),
            is_absorbable: absorbable.contains(&id),
            rival_products: rival_products(graph, id).into_iter().map(|product| first + product.index()).collect(),
            depends_on_unrolling: !contraction.may_rewrite(id),
            folding: foldings[id.index()],
            is_beside_copy: has_copy,
        });
    }
}

fn rival_products(graph: &Graph, sum: InstructionId) -> Vec<InstructionId> {
    let (form, sources) = (graph[sum].form, graph.sources(sum));
    // A multiply with one use has code of its own exactly if it is not fused.
    let tells = |&source: &ValueId| {
        let is_multiply = |id: InstructionId| graph[id].form.opcode == Opcode::Mul && is_contractible(graph[id].form);
        graph.chains[source].use_count == 1 && graph.producer(source).is_some_and(is_multiply)
    };
    if !form.is_float_sum() || sources.iter().any(tells) {
        return Vec::new();
    }
    let products: Vec<_> = sources.iter().map(|&source| Contraction::possible_products(graph, source)).collect();
    if products.iter().any(Vec::is_empty) { Vec::new() } else { products.concat() }
}
