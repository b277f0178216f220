//! Finds the products that may reach a sum, and the code between them.

use super::forms::{
    ANY_FORMAT, Formats, format, inverts, is_transparent, may_split_block, may_yield_product, sum_format,
    yielded_formats,
};
use super::memory::{Memory, Private};
use super::regions::Cover;
use super::sites::Sites;
use super::{BETWEEN, CLOSED, LOCKED, Propagator, SEPARATES};
use crate::ir::{Definition, Graph, InstructionId, User, ValueId, with_room};
use crate::isa::{Effect, Opcode};

/// The stretches from each product to its sums.
#[derive(Default)]
struct Stretches {
    all: Cover,
    /// Those that leave their block.
    long: Cover,
}

impl Stretches {
    fn add(&mut self, propagator: &Propagator, one: u32, other: u32, is_long: bool) {
        let range = one.min(other)..one.max(other) + 1;
        let block = |position: u32| {
            Some(propagator.graph.cfg.block_of(*propagator.line().instructions.get(position as usize)?))
        };
        if is_long || block(one) != block(other) {
            self.long.add(range.clone());
        }
        self.all.add(range);
    }
}

impl Propagator<'_, '_> {
    /// Locks each product that may reach a sum, and freezes what decides whether ptxas sees the two in one block.
    pub(super) fn find_pairs(&mut self, sites: &Sites) {
        let graph = self.graph;
        let direct_sums = self.lock_products(&sites.arithmetic);
        if self.result.locked.is_empty() {
            return;
        }
        let mut stretches = Stretches::default();
        // A product that only one sum beside it reads depends on no other use.
        let is_closed = |value: ValueId| graph.chains[value].use_count == 1 && graph.producer(value).is_some();
        for &(product, sum) in &direct_sums {
            if self.result.has(product, LOCKED) && is_closed(product) {
                stretches.add(self, self.line().position_of(graph, product), self.line().position(sum), false);
                self.result.values[product.index()] |= CLOSED;
            }
        }
        self.result.duplicates = self.count_duplicates(&sites.arithmetic);
        let open = self.result.locked.iter().copied().filter(|&value| !self.result.has(value, CLOSED));
        let open: Vec<_> = open.collect();
        let carriers = self.lock_carriers(open.clone());
        carriers.iter().for_each(|&carrier| self.add_stretches(carrier, &mut stretches));
        if sites.has_private {
            self.add_private_stretches(&mut stretches);
        }
        // A join keeps a product from its sum only while the branches before the product stay undecided.
        for &phi in carriers.iter().filter(|&&carrier| graph.chains[carrier].is_phi()) {
            if self.result.reached_formats(phi) != 0 && self.may_be_product(phi) {
                self.hide_choice_at(graph.chains[phi].block);
            }
        }
        self.result.locked.extend(&carriers);
        self.anchors.extend(carriers);

        for position in stretches.all.positions(self.line().instructions.len()) {
            let id = self.line().instructions[position];
            self.result.instructions[id.index()] |= if graph[id].is_guarded { BETWEEN | SEPARATES } else { BETWEEN };
            // ptxas branches round a guarded instruction, unless a select will do.
            if graph[id].is_guarded || may_split_block(graph[id].form) {
                self.freeze(id);
            }
        }
        open.into_iter().for_each(|product| self.freeze_if_partly_used(product));
        let mut last_block = None;
        for position in stretches.long.positions(self.line().instructions.len()) {
            let id = self.line().instructions[position];
            let block = graph.cfg.block_of(id);
            self.freeze(id);
            if last_block.replace(block) != Some(block) {
                self.freeze_loop_around(block);
            }
        }
    }

    /// Locks all that comes from locked values through transparent instructions. Returns those and the values.
    pub(super) fn lock_carriers(&mut self, mut carriers: Vec<ValueId>) -> Vec<ValueId> {
        let graph = self.graph;
        let passes = |user: &User| !matches!(*user, User::Instruction(id) if !is_transparent(graph[id].form));
        let mut next = 0;
        while let Some(&value) = carriers.get(next) {
            next += 1;
            graph.users(value).filter(passes).for_each(|user| self.spread_to(user, LOCKED, &mut carriers));
        }
        carriers
    }

    /// Most factors show by their own instruction that they are no product.
    pub(super) fn may_be_product(&self, value: ValueId) -> bool {
        let graph = self.graph;
        let starts_afresh = |id: InstructionId| match graph[id].form {
            _ if graph[id].is_guarded => false,
            form if form.effect == Effect::Load => self.memory.private(graph, id).is_none(),
            form => form.effect == Effect::Pure && !is_transparent(form) && !may_yield_product(form),
        };
        value != ValueId::NONE
            && !matches!(graph.chains[graph.origin(value)].definition, Definition::Instruction(id) if starts_afresh(id))
            && self.foldability.may_be_product(value)
    }

    pub(super) fn may_scale_product(&self, id: InstructionId) -> bool {
        let graph = self.graph;
        matches!(graph[id].form.opcode, Opcode::Mul | Opcode::Div)
            && graph.sources(id).iter().any(|&factor| self.may_be_product(factor))
            && self.foldability.may_scale_product(graph, id)
    }

    /// The formats of the products that ptxas may merge into an instruction.
    fn absorbed_formats(&self, id: InstructionId) -> Formats {
        let form = self.graph[id].form;
        match form.opcode {
            Opcode::St | Opcode::Call if self.memory.private(self.graph, id).is_some() => ANY_FORMAT,
            _ if self.may_scale_product(id) => format(form) | sum_format(form),
            _ => sum_format(form),
        }
    }

    /// A scaled product counts as a product.
    fn formats_of(&self, value: ValueId) -> Formats {
        let graph = self.graph;
        match graph.chains[value].definition {
            Definition::Instruction(id) if graph[id].form.effect == Effect::Pure && !graph[id].form.has_float => 0,
            Definition::Instruction(id) if self.may_scale_product(id) => format(graph[id].form),
            _ => own_formats(graph, self.memory, value),
        }
    }

    /// Notes the formats of the sums that each value may reach, and locks the products among them. Returns what each
    /// unguarded sum reads.
    fn lock_products(&mut self, sites: &[InstructionId]) -> Vec<(ValueId, InstructionId)> {
        let graph = self.graph;
        let mut direct_sums = with_room(2 * sites.len(), []);
        let mut pending = with_room(2 * sites.len(), graph.chains.escaping().map(|value| (value, ANY_FORMAT)));
        for &id in sites {
            if let formats @ 1.. = self.absorbed_formats(id) {
                let instruction = &graph[id];
                let form = instruction.form;
                // An address absorbs nothing, and nor does a dividend unless it is scaled.
                let skips_first = form.opcode == Opcode::St
                    || form.opcode == Opcode::Div && inverts(form) && !self.may_scale_product(id);
                for &value in graph.sources(id).iter().skip(skips_first.into()) {
                    pending.push((value, formats));
                    if form.effect == Effect::Pure && !instruction.is_guarded {
                        direct_sums.push((value, id));
                    }
                }
            }
        }
        while let Some((value, formats)) = pending.pop() {
            if value != ValueId::NONE && formats & !self.result.reached_formats(value) != 0 {
                self.result.values[value.index()] |= u16::from(formats);
                if !self.result.has(value, LOCKED) && formats & self.formats_of(value) != 0 {
                    self.result.values[value.index()] |= LOCKED;
                    self.result.locked.push(value);
                }
                let inputs = graph.inputs(value, is_transparent).filter(|&input| input != ValueId::NONE);
                inputs.for_each(|input| pending.push((input, formats)));
            }
        }
        direct_sums
    }

    /// Adds the way from a value that carries a product to each use that takes it nearer to a sum.
    fn add_stretches(&self, carrier: ValueId, stretches: &mut Stretches) {
        let graph = self.graph;
        // Callers answer for what crosses the boundary of a `.func`.
        if !self.may_be_product(carrier) || graph.chains[carrier].definition == Definition::Entry {
            return;
        }
        let start = self.line().position_of(graph, carrier);
        let leads_on = |value: ValueId| self.result.has(value, LOCKED) && self.result.reached_formats(value) != 0;
        for user in graph.users(carrier) {
            match user {
                User::Instruction(id)
                    if self.absorbed_formats(id) != 0 || graph.destinations(id).iter().any(|&it| leads_on(it)) =>
                {
                    stretches.add(self, start, self.line().position(id), false);
                }
                User::Value(next) if leads_on(next) => {
                    let is_phi = graph.chains[next].is_phi();
                    stretches.add(self, start, self.line().position_of(graph, next), is_phi);
                }
                _ => {}
            }
        }
    }

    /// Adds the ways through local arrays, and those between a call and the accesses to its arguments and results.
    fn add_private_stretches(&self, stretches: &mut Stretches) {
        let graph = self.graph;
        let is_locked = |values: &[ValueId]| values.iter().any(|&value| self.result.has(value, LOCKED));
        let (mut last_call, mut first_argument) = (None, None);
        let (mut loads_product, mut stores_product) = (false, false);
        for (position, &id) in (0..).zip(&self.line().instructions) {
            match (self.memory.private(graph, id), graph[id].form.opcode) {
                (Some(Private::Call), Opcode::Call) => {
                    first_argument.take().inspect(|&start| stretches.add(self, start, position, false));
                    last_call = Some(position);
                }
                (Some(Private::Call), Opcode::St) if is_locked(graph.sources(id)) => {
                    first_argument.get_or_insert(position);
                }
                (Some(Private::Call), _) if is_locked(graph.destinations(id)) => {
                    last_call.inspect(|&start| stretches.add(self, start, position, false));
                }
                (Some(Private::Local), Opcode::St) => stores_product |= is_locked(graph.sources(id)),
                (Some(Private::Local), _) => loads_product |= is_locked(graph.destinations(id)),
                _ => {}
            }
        }
        // A callee may do the load or the store.
        if loads_product && stores_product || (loads_product || stores_product) && last_call.is_some() {
            let accesses = self.local_accesses();
            if let (Some(&first), Some(&last)) = (accesses.first(), accesses.last()) {
                stretches.add(self, self.line().position(first), self.line().position(last), true);
            }
        }
    }
}

/// The formats of the unrounded products that a value's own definition may yield.
pub fn own_formats(graph: &Graph, memory: Memory, value: ValueId) -> Formats {
    match graph.chains[value].definition {
        Definition::Instruction(id) if memory.private(graph, id).is_some() => ANY_FORMAT,
        Definition::Instruction(id) => yielded_formats(graph[id].form),
        Definition::Entry if graph.function.outline.is_kernel => 0,
        Definition::Merge(_) => 0,
        Definition::Entry | Definition::Untraced => ANY_FORMAT,
    }
}
