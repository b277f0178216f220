//! Products in loops. An unrolled loop fuses a product on the trips on which its other uses are dead, as is one that
//! only sees the last trip. Which trips those are depends on the loop's size.

use super::forms::sum_format;
use super::{LOCKED, Propagator};
use crate::ir::{InstructionId, User, ValueId};
use crate::isa::{Effect, Opcode};

/// How many uses are followed from one product, and how many copies to its sum.
const MOST_USES: usize = 128;
const COPY_DEPTH: u32 = 3;

impl Propagator<'_, '_> {
    pub(super) fn freeze_if_partly_used(&mut self, product: ValueId) {
        let (graph, block) = (self.graph, self.graph.chains[product].block);
        if !self.line().loop_around(graph, block).is_empty()
            && self.is_summed(product, COPY_DEPTH)
            && graph.users(product).any(|user| !self.is_sum(user))
            && !self.is_used_on_each_trip(product, &mut { MOST_USES })
        {
            self.freeze_loop_around(block);
        }
    }

    fn is_sum(&self, user: User) -> bool {
        matches!(user, User::Instruction(id) if sum_format(self.graph[id].form) != 0)
    }

    /// Whether a sum reads the value, or a copy of it with either sign.
    fn is_summed(&self, value: ValueId, depth: u32) -> bool {
        let graph = self.graph;
        let passes =
            |id: InstructionId| depth > 0 && matches!(graph[id].form.opcode, Opcode::Mov | Opcode::Neg | Opcode::Abs);
        graph.users(value).any(|user| match user {
            User::Instruction(id) if passes(id) => {
                graph.destinations(id).iter().any(|&copy| self.is_summed(copy, depth - 1))
            }
            _ => self.is_sum(user),
        })
    }

    /// Whether a value is certain to reach a store in its own block, or the next trip, without being fused.
    fn is_used_on_each_trip(&self, value: ValueId, budget: &mut usize) -> bool {
        let (graph, block) = (self.graph, self.graph.chains[value].block);
        let may_fuse = self.foldability.may_be_product(value) && self.result.has(value, LOCKED);
        let runs_with_it = |id: InstructionId| {
            graph.cfg.block_of(id) == block && !graph.guard(id).is_some_and(|it| self.foldability.may_be_constant(it))
        };
        graph.users(value).any(|user| {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            match user {
                User::Instruction(id) if may_fuse && self.is_sum(user) || !runs_with_it(id) => false,
                User::Instruction(id) => {
                    graph[id].form.effect == Effect::Store
                        || graph.destinations(id).iter().any(|&result| self.is_used_on_each_trip(result, budget))
                }
                User::Value(phi) if graph.chains[phi].is_phi() => {
                    graph.users(phi).take(left).any(|user| matches!(user, User::Instruction(id) if runs_with_it(id)))
                }
                User::Value(guarded) => self.is_used_on_each_trip(guarded, budget),
            }
        })
    }
}
