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
            && !self.is_used_on_each_trip(product, ValueId::NONE, &mut { MOST_USES })
        {
            self.freeze_loop_around(block);
        }
    }

    /// Scaling a product counts, since ptxas may do without it.
    fn is_sum(&self, user: User) -> bool {
        let User::Instruction(id) = user else { return false };
        sum_format(self.graph[id].form) != 0 || self.may_scale_product(id)
    }

    /// Whether a sum may read the value, or a copy of it with either sign.
    fn is_summed(&self, value: ValueId, depth: u32) -> bool {
        let graph = self.graph;
        let passes = |id: InstructionId| matches!(graph[id].form.opcode, Opcode::Mov | Opcode::Neg | Opcode::Abs);
        graph.users(value).any(|user| match user {
            User::Instruction(id) if passes(id) => {
                graph.destinations(id).iter().any(|&copy| depth == 0 || self.is_summed(copy, depth - 1))
            }
            _ => self.is_sum(user),
        })
    }

    /// Whether a short search finds that a value leads to some effect.
    fn is_live(&self, value: ValueId) -> bool {
        let (graph, mut reached, mut next) = (self.graph, vec![value], 0);
        while let Some(&value) = reached[..reached.len().min(MOST_USES)].get(next) {
            next += 1;
            for user in graph.users(value).take(MOST_USES) {
                let results = match &user {
                    User::Instruction(id) if matches!(graph[*id].form.effect, Effect::Store | Effect::Call) => {
                        return true;
                    }
                    User::Instruction(id) => graph.destinations(*id),
                    User::Value(merged) => std::slice::from_ref(merged),
                };
                for result in results {
                    reached.extend((!reached.contains(result)).then_some(result));
                }
            }
        }
        false
    }

    /// Whether a value is certain to reach a lasting store in its own block without being fused or masked, or to go
    /// round in a live variable. `passed` is the first phi on the way here.
    fn is_used_on_each_trip(&self, value: ValueId, passed: ValueId, budget: &mut usize) -> bool {
        let (graph, block) = (self.graph, self.graph.chains[value].block);
        let may_fuse = self.may_be_product(value) && self.result.has(value, LOCKED);
        let runs_with_it = |id: InstructionId| {
            let condition = graph.sources(id).get(2).copied().filter(|_| graph[id].form.opcode == Opcode::Selp);
            let mut conditions = graph.guard(id).into_iter().chain(condition);
            graph.cfg.block_of(id) == block && !conditions.any(|it| self.foldability.may_be_constant(it))
        };
        let uses = |id: InstructionId, passed: ValueId, budget: &mut usize| {
            let is_used = |&result: &ValueId| self.is_used_on_each_trip(result, passed, budget);
            let stores = graph[id].form.effect == Effect::Store && self.memory.private(graph, id).is_none();
            // Integer code may mask the value or cancel it out, and a vector may lose its lane.
            let (form, results) = (graph[id].form, graph.destinations(id));
            let keeps_it =
                form.has_float || form.effect != Effect::Pure || matches!(form.opcode, Opcode::Mov | Opcode::Selp);
            let is_unpacking = form.opcode == Opcode::Mov && results.len() > 1;
            runs_with_it(id) && keeps_it && !is_unpacking && (stores || results.iter().any(is_used))
        };
        graph.users(value).any(|user| {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            match user {
                User::Instruction(id) => !(may_fuse && self.is_sum(user)) && uses(id, passed, budget),
                User::Value(phi) if phi == passed => self.is_live(phi),
                User::Value(phi) if graph.chains[phi].is_phi() => {
                    let passed = if passed == ValueId::NONE { phi } else { passed };
                    graph
                        .users(phi)
                        .take(left)
                        .any(|it| matches!(it, User::Instruction(id) if uses(id, passed, budget)))
                }
                User::Value(guarded) => self.is_used_on_each_trip(guarded, passed, budget),
            }
        })
    }
}
