//! Keeps ptxas's choice of which `mul` and `add` to fuse. It fuses an unrounded pair if it sees the product reach
//! the add and nothing else, so an edit far from both can change a result: folding a select, a branch or a guard,
//! or letting another use of the product die.

use crate::ir::{Definition, Graph, InstructionId, User, Users, ValueId, filled, with_room};
use crate::isa::{Effect, Form, Modifier, Modifiers, Opcode, Type};
use crate::semantics::Format;

/// The low bits tell of which formats the unrounded adds are that a value may reach.
const FEEDS_ADD: u8 = 0x0f;
/// The value may be an unrounded product that may reach an unrounded add.
const LOCKED: u8 = 0x10;
/// ptxas must go on depending on all that this value depends on.
const FRAGILE: u8 = 0x20;
const DECIDES: u8 = 0x40;

/// Whether ptxas may fuse an instruction with a neighbour.
pub fn is_contractible(form: &Form) -> bool {
    form.has_float && product_format(form) | sum_format(form) != 0
}

fn unrounded_format(form: &Form) -> u8 {
    const ROUNDINGS: Modifiers = Modifiers::of(&[Modifier::Rn, Modifier::Rz, Modifier::Rm, Modifier::Rp]);
    match form.types.first().and_then(|&ty| Format::of(ty)).filter(|_| !form.modifiers.intersects(ROUNDINGS)) {
        Some(Format::F16) => 1,
        Some(Format::Bf16) => 2,
        Some(Format::F32) => 4,
        Some(_) => 8,
        None => 0,
    }
}

/// The approximate divisions end in a multiply.
fn product_format(form: &Form) -> u8 {
    if matches!(form.opcode, Opcode::Mul | Opcode::Div) { unrounded_format(form) } else { 0 }
}

fn sum_format(form: &Form) -> u8 {
    if form.has_float && matches!(form.opcode, Opcode::Add | Opcode::Sub) { unrounded_format(form) } else { 0 }
}

/// Whether the result may be a source in disguise, as far as ptxas or a rule could find.
fn is_transparent(form: &Form) -> bool {
    let is_float = form.has_float;
    match form.opcode {
        _ if form.effect != Effect::Pure => form.effect == Effect::Unknown,
        Opcode::Mov | Opcode::Selp | Opcode::Slct | Opcode::Neg | Opcode::Abs | Opcode::Min | Opcode::Max => true,
        Opcode::Cvt if is_float => form.types[0] == form.types[1] && form.modifiers.without(Modifier::Ftz).is_empty(),
        _ => !is_float && !matches!(form.opcode, Opcode::Setp | Opcode::Set),
    }
}

/// ptxas inlines calls and keeps local memory in registers, so a product may pass through either.
fn is_private_memory(graph: &Graph, form: &Form) -> bool {
    let is_kernel_argument = form.opcode == Opcode::Ld && graph.function.outline.is_kernel && !graph.has_calls();
    form.effect == Effect::Call || form.has(Modifier::Local) || form.has(Modifier::Param) && !is_kernel_argument
}

pub struct Contraction {
    /// Empty if the function has no unrounded arithmetic.
    flags: Vec<u8>,
    /// The values that are `LOCKED`.
    locked: Vec<ValueId>,
}

impl Contraction {
    pub fn new(graph: &Graph) -> Self {
        let mut this = Self { flags: Vec::new(), locked: Vec::new() };
        if !graph.function.instructions().any(|(_, instruction)| is_contractible(instruction.form)) {
            return this;
        }
        this.flags = filled(0, graph.chains.value_count());
        let direct_sums = this.mark_feeders(graph);
        // A product that only adds beside it read is fused whatever else happens.
        let is_open = |&product: &ValueId| {
            direct_sums[product.index()] != graph.chains[product].use_count || graph.producer(product).is_none()
        };
        let open: Vec<_> = this.locked.iter().copied().filter(is_open).collect();
        if !open.is_empty() {
            let users = graph.chains.users(graph.function, &graph.cfg);
            let carriers = this.spread_forward(graph, &users, open, LOCKED, is_transparent);
            let own = carriers
                .iter()
                .copied()
                .filter(|&value| graph.producer(value).is_none_or(|id| graph[id].form.effect == Effect::Pure));
            let dependents = this.spread_forward(graph, &users, own.collect(), FRAGILE, |_| true);
            this.mark_deciders(graph, &users, &dependents);
            this.locked.extend(carriers);
        }
        this
    }

    fn flags(&self, value: ValueId) -> u8 {
        self.flags.get(value.index()).copied().unwrap_or(0)
    }

    /// An instruction that reads or writes one of these must stay as it is, with no rule looking into it.
    pub fn locked(&self) -> &[ValueId] {
        &self.locked
    }

    pub fn locks_the_same(&self, other: &Self) -> bool {
        self.locked.iter().chain(&other.locked).all(|&value| self.flags(value) & other.flags(value) & LOCKED != 0)
    }

    /// Whether a rewrite of the value must keep reading every input.
    pub fn is_fragile(&self, value: ValueId) -> bool {
        self.flags(value) & (FRAGILE | DECIDES) != 0
    }

    /// Whether computing `result` from `input` by `form` might bring a product to an add that it did not reach.
    pub fn would_join(&self, graph: &Graph, result: ValueId, form: &Form, input: ValueId) -> bool {
        let formats = self.flags(result) & FEEDS_ADD;
        formats != 0
            && is_transparent(form)
            && may_come_from(graph, input, &|value| source_formats(graph, value) & formats != 0, &mut 32)
    }

    /// Gives a new value the standing of the one that it helps to compute.
    pub fn inherit(&mut self, new: ValueId, from: ValueId) {
        if !self.flags.is_empty() {
            self.flags.resize(self.flags.len().max(new.index() + 1), 0);
            self.flags[new.index()] = self.flags[from.index()];
        }
    }

    /// Sets `FEEDS_ADD`, locks the products, and counts for each value the unguarded adds in its own block that read it.
    fn mark_feeders(&mut self, graph: &Graph) -> Vec<u32> {
        let mut direct_sums = filled(0, self.flags.len());
        let mut pending = with_room(self.flags.len() / 2, graph.chains.escaping().map(|value| (value, FEEDS_ADD)));
        for (id, instruction) in graph.function.instructions() {
            let form = instruction.form;
            if matches!(form.opcode, Opcode::St | Opcode::Call) && is_private_memory(graph, form) {
                let stored = graph.sources(id).iter().skip(usize::from(form.opcode == Opcode::St));
                pending.extend(stored.map(|&value| (value, FEEDS_ADD)));
            } else if let format @ 1.. = sum_format(form) {
                for &value in graph.sources(id) {
                    pending.push((value, format));
                    let is_direct = !instruction.is_guarded && graph.chains[value].block == graph.cfg.block_of(id);
                    direct_sums[value.index()] += u32::from(is_direct);
                }
            }
        }
        while let Some((value, formats)) = pending.pop() {
            if value != ValueId::NONE && formats & !self.flags[value.index()] != 0 {
                let flags = &mut self.flags[value.index()];
                *flags |= formats;
                if *flags & LOCKED == 0 && formats & source_formats(graph, value) != 0 {
                    *flags |= LOCKED;
                    self.locked.push(value);
                }
                let inputs = graph.inputs(value, is_transparent).filter(|&input| input != ValueId::NONE);
                inputs.for_each(|input| pending.push((input, formats)));
            }
        }
        direct_sums
    }

    /// Flags the values, and all that come from them through instructions that `passes`. Returns them all.
    fn spread_forward(
        &mut self,
        graph: &Graph,
        users: &Users,
        mut values: Vec<ValueId>,
        flag: u8,
        passes: fn(&Form) -> bool,
    ) -> Vec<ValueId> {
        values.iter().for_each(|value| self.flags[value.index()] |= flag);
        let mut next = 0;
        while let Some(&value) = values.get(next) {
            next += 1;
            for user in users.of(value) {
                let results = match user {
                    User::Instruction(id) if passes(graph[*id].form) => graph.destinations(*id),
                    User::Instruction(_) => &[],
                    User::Value(merge) => std::slice::from_ref(merge),
                };
                for &result in results.iter().filter(|&&result| result != ValueId::NONE) {
                    if self.flags[result.index()] & flag == 0 {
                        self.flags[result.index()] |= flag;
                        values.push(result);
                    }
                }
            }
        }
        values
    }

    /// Flags what decides whether the dependents of a product are used: guards, selects, masks and branches.
    fn mark_deciders(&mut self, graph: &Graph, users: &Users, dependents: &[ValueId]) {
        let (mut pending, mut ranks) = (Vec::new(), (u32::MAX, 0));
        let mut span = |block| graph.cfg.rank(block).inspect(|&rank| ranks = (ranks.0.min(rank), ranks.1.max(rank)));
        for &value in dependents {
            span(graph.chains[value].block);
            pending.extend(if let Definition::Instruction(id) = graph.chains[value].definition {
                graph.guard(id)
            } else {
                None
            });
            for user in users.of(value) {
                let &User::Instruction(id) = user else { continue };
                span(graph.cfg.block_of(id));
                pending.extend(graph.guard(id));
                pending.extend(graph.sources(id).iter().filter(|_| is_transparent(graph[id].form)));
            }
        }
        let has_merge = dependents.iter().any(|&value| matches!(graph.chains[value].definition, Definition::Merge(_)));
        for (rank, &block) in graph.cfg.order().iter().enumerate() {
            let closes_loop = graph.cfg.successors(block).iter().any(|&next| graph.cfg.rank(next) <= Some(ranks.1));
            let is_between = (ranks.0..ranks.1).contains(&(rank as u32)) || has_merge && closes_loop;
            let last = graph.cfg.instructions(block).next_back().filter(|_| is_between);
            if let Some(last) = last.filter(|&last| matches!(graph[last].form.effect, Effect::Branch | Effect::Exit)) {
                pending.extend(graph.sources(last).iter().copied().chain(graph.guard(last)));
            }
        }
        while let Some(value) = pending.pop() {
            if value != ValueId::NONE && self.flags[value.index()] & DECIDES == 0 {
                self.flags[value.index()] |= DECIDES;
                pending.extend(graph.inputs(value, |form| form.effect == Effect::Pure));
            }
        }
    }
}

/// The formats of the unrounded products that a value's own definition may yield.
#[inline(always)]
fn source_formats(graph: &Graph, value: ValueId) -> u8 {
    match graph.chains[value].definition {
        Definition::Instruction(id) if is_private_memory(graph, graph[id].form) => FEEDS_ADD,
        Definition::Instruction(id) => product_format(graph[id].form),
        Definition::Entry if graph.function.outline.is_kernel => 0,
        Definition::Merge(_) => 0,
        Definition::Entry | Definition::Untraced => FEEDS_ADD,
    }
}

/// Whether ptxas may see through to an instruction that `accepts`, or to code outside the function.
pub fn may_be_made_by(graph: &Graph, value: ValueId, accepts: impl Fn(InstructionId) -> bool) -> bool {
    let is_source = |value: ValueId| {
        source_formats(graph, value) == FEEDS_ADD
            || matches!(graph.chains[value].definition, Definition::Instruction(id) if accepts(id))
    };
    may_come_from(graph, value, &is_source, &mut 32)
}

fn may_come_from(graph: &Graph, value: ValueId, is_source: &impl Fn(ValueId) -> bool, budget: &mut u32) -> bool {
    if value == ValueId::NONE || graph.width(value) == Type::Pred.bits() {
        return false;
    }
    *budget = budget.saturating_sub(1);
    *budget == 0
        || is_source(value)
        || graph.inputs(value, is_transparent).any(|input| may_come_from(graph, input, is_source, budget))
}
