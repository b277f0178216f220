//! Which memory accesses ptxas can see through.

use crate::ir::{Graph, InstructionId, OperandKind};
use crate::isa::{Modifier, Modifiers, Opcode};

/// Memory through which ptxas can follow a value, since it inlines calls and keeps local arrays in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Private {
    Local,
    /// A call, or an access to an argument or a result of a `.func`.
    Call,
}

#[derive(Clone, Copy)]
pub struct Memory {
    /// Whether a generic address may be that of a local array.
    has_locals: bool,
}

impl Memory {
    pub fn of(graph: &Graph) -> Self {
        Self { has_locals: graph.has_locals() }
    }

    #[inline(always)]
    pub fn private(self, graph: &Graph, id: InstructionId) -> Option<Private> {
        match graph[id].form.opcode {
            Opcode::Call => Some(Private::Call),
            Opcode::Ld | Opcode::St => self.of_access(graph, id),
            _ => None,
        }
    }

    fn of_access(self, graph: &Graph, id: InstructionId) -> Option<Private> {
        const PUBLIC: Modifiers = Modifiers::of(&[Modifier::Global, Modifier::Shared, Modifier::Const]);
        let (function, form) = (&graph.function, graph[id].form);
        let is_kernel_argument = || {
            let is_in_signature = |kind| match kind {
                OperandKind::Symbol(symbol) => {
                    function.symbols[symbol.index()].name.start < function.outline.body.start
                }
                _ => false,
            };
            let is_own = || !graph.has_calls() || function.sources(id).iter().any(|it| is_in_signature(it.kind));
            function.outline.is_kernel && is_own()
        };
        if form.has(Modifier::Param) {
            return (!is_kernel_argument()).then_some(Private::Call);
        }
        let may_be_local = form.has(Modifier::Local) || self.has_locals && !form.modifiers.intersects(PUBLIC);
        may_be_local.then_some(Private::Local)
    }

    /// Whether a callee may be given the address of a local array.
    pub fn has_locals(self) -> bool {
        self.has_locals
    }
}
