//! Takes an array out of local memory. With a variable index, ptxas does so only for a few elements, and tests for each.
//!
//! | File | Job |
//! |---|---|
//! | `parameters` | Reads a kernel's parameter in place of a copy of it |
//! | `registers` | Keeps a small array in registers, and selects among them |
//! | `accesses` | Finds every load and store, unless the address escapes or an index is unbounded |

mod accesses;
mod parameters;
mod registers;

use super::Pass;
use super::loads::feeds_protected_code;
use crate::edit::RuleId;
use crate::ir::{Graph, InstructionId, ValueId};
use crate::isa::{Modifier, Opcode};
use crate::peephole::Context;
use accesses::{Access, Array};
use parameters::Copies;
use registers::Cells;

pub const LOCAL_ARRAY: Pass = Pass { name: "address/local-array", run };

enum Home {
    Parameters(Copies),
    Registers(Cells),
}

fn run(context: &mut Context, rule: RuleId) {
    let graph = &context.graph;
    if !graph.has_locals() || !graph.with_opcodes([Opcode::Ld]).any(|id| may_be_indexed_load(graph, id)) {
        return;
    }
    let mut arrays = accesses::arrays(context);
    let may_change = |access: &Access| context.is_open(access.id) && context.contraction.may_reshape(access.id);
    arrays.retain(|array| array.accesses.iter().all(may_change));
    let (graph, loops) = (&context.graph, Default::default());
    let home = |accesses: &[Access]| {
        let in_registers = || Cells::of(graph, &loops, accesses).map(Home::Registers);
        Copies::of(graph, accesses).map(Home::Parameters).or_else(in_registers)
    };
    let mut moves: Vec<_> = arrays.iter().filter_map(|array| Some((array, home(&array.accesses)?))).collect();
    if moves.is_empty() {
        return;
    }
    // ptxas will see what each load gives, and which loads give the same.
    let is_sensitive = feeds_protected_code(context);
    let is_free = |access: &Access| !graph.destinations(access.id).iter().any(|value| is_sensitive[value.index()]);
    moves.retain(|(array, _)| array.accesses.iter().all(is_free));
    let editor = &mut context.graph;
    for (Array { accesses, addressing, declaration }, home) in moves {
        if editor.begin(accesses[0].id, rule) {
            match home {
                Home::Parameters(copies) => copies.rewrite(editor, accesses),
                Home::Registers(cells) => cells.rewrite(editor, accesses),
            }
            accesses.iter().map(|access| &access.id).chain(addressing).for_each(|&id| editor.delete(id));
            // ptxas makes a stack frame even for a variable that nothing names.
            declaration.inspect(|&place| editor.delete_declaration(place));
        }
    }
}

/// A quick test: whether a load is from local memory, and has a sum of two registers as its address.
#[inline]
fn may_be_indexed_load(graph: &Graph, id: InstructionId) -> bool {
    let is_indexed = |sum| graph[sum].form.opcode == Opcode::Add && !graph.sources(sum).contains(&ValueId::NONE);
    graph[id].form.has(Modifier::Local)
        && graph.sources(id).first().and_then(|&address| graph.producer(graph.origin(address))).is_some_and(is_indexed)
}
