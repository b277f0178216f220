//! The `.func`s whose code decides how a caller rounds once ptxas has inlined them, and the calls that decide how they do.

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::memory::Private;
use super::slices::Level;
use super::{Contraction, LOCKED, Propagator};
use crate::ir::{BlockId, Function, Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Opcode};
use crate::syntax::{Module, Space};

impl Contraction {
    /// The indices of the functions that must stay as they are for the sake of a caller.
    pub fn pinned_callees(module: &Module) -> impl Iterator<Item = usize> {
        let Module { source, functions, .. } = module;
        let callees = functions.iter().enumerate().filter(|(_, outline)| !outline.is_kernel);
        let by_name: FxHashMap<_, _> = callees.map(|(index, outline)| (outline.name.text(source), index)).collect();
        let (mut calls, mut pending) = (vec![Vec::new(); functions.len()], Vec::new());
        let finder = memmem::Finder::new("call");
        for (caller, outline) in functions.iter().enumerate() {
            // The optimizer reports an error when it gets to the function.
            let parsed = finder.find(outline.body.text(source)).and_then(|_| Function::parse(module, outline).ok());
            let Some(function) = parsed else { continue };
            let graph = Graph::new(function);
            let contraction = Contraction::new(&graph);
            for (id, _) in graph.function.instructions().filter(|(_, it)| it.form.effect == Effect::Call) {
                let Some(&callee) = callee_name(&graph.function, id).and_then(|name| by_name.get(name)) else {
                    continue;
                };
                calls[caller].push(callee);
                if contraction.pins_callees || !contraction.may_rewrite(id) {
                    pending.push(callee);
                }
            }
        }
        let mut is_pinned = vec![false; functions.len()];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_pinned[index], true) {
                pending.append(&mut calls[index]);
            }
        }
        (0..functions.len()).filter(move |&index| is_pinned[index])
    }
}

impl Propagator<'_, '_> {
    /// ptxas folds a callee on a literal if all calls pass it, so the other calls must not turn out to be dead. It may
    /// also move a product into a callee that it does not inline, depending on unrelated code anywhere in the caller.
    pub(super) fn keep_calls(&mut self, sites: &[InstructionId]) {
        let graph = self.graph;
        if !graph.has_calls() || !graph.function.callees.may_round {
            return;
        }
        let passes = |accepts: &dyn Fn((&Operand, &ValueId)) -> bool| {
            let passing = sites.iter().filter(|&&id| self.memory.private(graph, id) == Some(Private::Call));
            passing.map(|&id| graph.view(id)).any(|view| view.read.iter().zip(view.sources).any(accepts))
        };
        if passes(&|(_, &value)| self.result.has(value, LOCKED) && self.foldability.is_from_float(value)) {
            self.result.pins_all = true;
            return;
        }
        if !graph.function.callees.may_multiply {
            return;
        }
        let is_literal = |(operand, &value): (&Operand, &ValueId)| {
            operand.literal().is_some() || self.foldability.may_be_constant(value)
        };
        let calls: Vec<_> = graph.with_opcodes([Opcode::Call]).collect();
        // Where calls nest, another function may be the one that passes the literal.
        if graph.function.callees.may_call || calls.len() > 1 && passes(&is_literal) {
            self.hide_branches_to(BlockId::ENTRY);
            for call in calls {
                self.hide_branches_to(graph.cfg.block_of(call));
                graph.guard(call).inspect(|&guard| self.hide(guard, Level::Constant));
            }
        }
    }
}

/// `None` for an indirect call, which ptxas does not inline.
fn callee_name<'a>(function: &Function<'a>, call: InstructionId) -> Option<&'a [u8]> {
    function.sources(call).iter().find_map(|operand| match operand.kind {
        OperandKind::Symbol(symbol) => Some(function.symbols[symbol.index()])
            .filter(|symbol| symbol.space == Space::Other)
            .map(|symbol| symbol.name.text(function.source)),
        _ => None,
    })
}
