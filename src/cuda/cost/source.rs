//! The PTX that ptxas was given, as functions with their flow graphs.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::FlowGraph;
use crate::Error;
use crate::ir::{BlockId, Function, Graph, Instruction, InstructionId};
use crate::syntax::{FunctionOutline, Module, Space};

pub struct Source<'a> {
    pub module: Module<'a>,
    by_name: FxHashMap<&'a [u8], usize>,
    line_ends: Vec<usize>,
}

/// One function. The blocks of its flow graph have the numbers that they have in `graph`.
pub struct Body<'a> {
    pub graph: Graph<'a>,
    pub(super) flow: FlowGraph,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a [u8]) -> Result<Self, Error> {
        let module = Module::parse(text)?;
        let by_name = module.functions.iter().map(|function| function.name.text(module.source)).zip(0..).collect();
        Ok(Self { module, by_name, line_ends: memchr::memchr_iter(b'\n', text).collect() })
    }

    pub fn function(&self, name: &[u8]) -> Option<&FunctionOutline> {
        self.by_name.get(name).map(|&index| &self.module.functions[index])
    }

    /// Counted from 1.
    pub fn lines(&self, instruction: &Instruction) -> RangeInclusive<u32> {
        let line = |offset: u32| 1 + self.line_ends.partition_point(|&end| end < offset as usize) as u32;
        line(instruction.span.start)..=line(instruction.span.end)
    }

    /// A function and all that it may call. Callers come first, where there is no recursion.
    pub fn bodies(&'a self, root: &'a FunctionOutline) -> Result<Vec<Body<'a>>, Error> {
        let (mut postorder, mut seen) = (Vec::new(), FxHashSet::from_iter([root.name.start]));
        let mut stack = vec![Body::parse(&self.module, root)?];
        while let Some(caller) = stack.last() {
            let names = caller.graph.function.symbols.iter().filter(|symbol| symbol.space == Space::Other);
            let mut callees = names.filter_map(|symbol| self.function(symbol.name.text(self.module.source)));
            match callees.find(|callee| seen.insert(callee.name.start)) {
                Some(callee) => stack.push(Body::parse(&self.module, callee)?),
                None => postorder.extend(stack.pop()),
            }
        }
        postorder.reverse();
        Ok(postorder)
    }
}

impl<'a> Body<'a> {
    fn parse(module: &'a Module, outline: &'a FunctionOutline) -> Result<Self, Error> {
        Ok(Self::new(Graph::new(Function::parse(module, outline)?)))
    }

    pub fn new(graph: Graph<'a>) -> Self {
        let cfg = &graph.cfg;
        let successors = |block| cfg.successors(BlockId::new(block)).iter().map(|next| next.index()).collect();
        Self { flow: FlowGraph::new((0..cfg.block_count()).map(successors).collect()), graph }
    }

    pub fn instructions(&self, block: usize) -> impl DoubleEndedIterator<Item = (InstructionId, &Instruction)> {
        self.graph.cfg.instructions(BlockId::new(block)).map(|id| (id, &self.graph[id]))
    }
}
