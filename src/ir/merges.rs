//! Finds the values that reach a read from other blocks, one register at a time, and places the merges.

use super::groups::Groups;
use super::{BlockId, Cfg, DefUse, Definition, RegisterId, ValueId};

/// How many block visits each read may cost on average before registers go untraced.
const VISITS_PER_OPERAND: usize = 16;

#[derive(Clone, Copy)]
pub enum Reader {
    Operand(u32),
    /// A guarded definition, which keeps the old value when it does not run.
    Guarded(ValueId),
}

/// A read of a register that its block has not yet written.
#[derive(Clone, Copy)]
pub struct Exposed {
    pub register: RegisterId,
    pub block: BlockId,
    pub reader: Reader,
}

/// What is known of one register in one block. Stale unless `register` is the one in hand.
#[derive(Clone, Copy)]
struct BlockState {
    register: RegisterId,
    is_live: bool,
    incoming: ValueId,
    defined: ValueId,
}

impl BlockState {
    fn outgoing(self) -> ValueId {
        if self.defined == ValueId::NONE { self.incoming } else { self.defined }
    }
}

struct Tracer<'a> {
    chains: &'a mut DefUse,
    cfg: &'a Cfg,
    register: RegisterId,
    states: Vec<BlockState>,
    /// The ranks of the blocks that the register is live into.
    live: Vec<u32>,
    /// Whether a loop closes at one of them.
    has_loop: bool,
    merges: Vec<(u32, ValueId)>,
    budget: usize,
}

pub fn resolve_exposed(chains: &mut DefUse, cfg: &Cfg, exposed: Vec<Exposed>) {
    // The registers in question are numbered in the order of their first such read.
    let (mut numbers, mut count) = (vec![u32::MAX; chains.registers.len()], 0);
    let numbered = |read: Exposed| {
        let number = &mut numbers[read.register.index()];
        if *number == u32::MAX {
            (*number, count) = (count, count + 1);
        }
        (*number, read)
    };
    let reads: Vec<_> = exposed.into_iter().map(numbered).collect();
    let written = chains
        .values
        .iter()
        .enumerate()
        .skip(1)
        .map(|(index, value)| (numbers[value.register.index()], ValueId::new(index)));
    let definitions: Vec<_> = written.filter(|&(number, _)| number != u32::MAX).collect();
    let (reads, definitions) = (Groups::new(count as usize, &reads), Groups::new(count as usize, &definitions));

    let stale =
        BlockState { register: RegisterId(u32::MAX), is_live: false, incoming: ValueId::NONE, defined: ValueId::NONE };
    let mut tracer = Tracer {
        budget: VISITS_PER_OPERAND * chains.operand_values.len() + 100_000,
        register: stale.register,
        states: vec![stale; cfg.block_count()],
        live: Vec::new(),
        has_loop: false,
        merges: Vec::new(),
        chains,
        cfg,
    };
    for number in 0..count as usize {
        tracer.register = reads.of(number)[0].register;
        for &value in definitions.of(number) {
            tracer.state(tracer.chains[value].block).defined = value;
        }
        tracer.trace(reads.of(number));
    }
    chains.merges = Groups::new(cfg.block_count(), &tracer.merges);
}

impl Tracer<'_> {
    fn state(&mut self, block: BlockId) -> &mut BlockState {
        let state = &mut self.states[block.index()];
        if state.register != self.register {
            *state =
                BlockState { register: self.register, is_live: false, incoming: ValueId::NONE, defined: ValueId::NONE };
        }
        state
    }

    fn trace(&mut self, reads: &[Exposed]) {
        let first_new = self.chains.value_count();
        let is_traced = self.find_live_blocks(reads).and_then(|()| self.propagate()).is_some();
        if is_traced {
            (first_new..self.chains.value_count()).for_each(|value| self.record_inputs(ValueId::new(value)));
        } else {
            self.chains.values.truncate(first_new);
            self.chains.registers[self.register.index()].escapes = true;
            reads.iter().for_each(|read| self.state(read.block).incoming = ValueId::NONE);
        }
        for read in reads {
            if self.state(read.block).incoming == ValueId::NONE {
                self.state(read.block).incoming = self.chains.add(Definition::Untraced, self.register, read.block);
            }
            self.chains.link(read.reader, self.states[read.block.index()].incoming);
        }
    }

    fn spend(&mut self, visits: usize) -> Option<()> {
        let left = self.budget.checked_sub(visits);
        self.budget = left.unwrap_or(0);
        left.map(drop)
    }

    fn find_live_blocks(&mut self, reads: &[Exposed]) -> Option<()> {
        self.live.clear();
        self.has_loop = false;
        reads.iter().for_each(|read| self.mark_live(read.block));
        let mut next = 0;
        while let Some(&rank) = self.live.get(next) {
            let block = self.cfg.order()[rank as usize];
            next += 1;
            self.spend(self.cfg.predecessors(block).len())?;
            for &from in self.cfg.predecessors(block) {
                self.has_loop |= self.cfg.rank(from) >= Some(rank);
                if self.state(from).defined == ValueId::NONE {
                    self.mark_live(from);
                }
            }
        }
        self.live.sort_unstable();
        Some(())
    }

    fn mark_live(&mut self, block: BlockId) {
        if let Some(rank) = self.cfg.rank(block)
            && !std::mem::replace(&mut self.state(block).is_live, true)
        {
            self.live.push(rank);
        }
    }

    /// Assumes that a loop leaves the register alone until a sweep shows otherwise, so no merge is needless.
    fn propagate(&mut self) -> Option<()> {
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for index in 0..self.live.len() {
                let block = self.cfg.order()[self.live[index] as usize];
                self.spend(self.cfg.predecessors(block).len())?;
                let incoming = self.incoming(block);
                is_settled &=
                    std::mem::replace(&mut self.state(block).incoming, incoming) == incoming || !self.has_loop;
            }
        }
        Some(())
    }

    fn incoming(&mut self, block: BlockId) -> ValueId {
        let old = self.state(block).incoming;
        let own = &self.chains[old];
        if old != ValueId::NONE && own.block == block && !matches!(own.definition, Definition::Instruction(_)) {
            return old;
        }
        if block == BlockId::ENTRY {
            return self.chains.add(Definition::Entry, self.register, block);
        }
        let mut only = ValueId::NONE;
        for &from in self.cfg.predecessors(block) {
            let value = self.outgoing(from);
            let is_own_echo = value == old && self.cfg.dominates(block, from);
            if value == ValueId::NONE || value == only || is_own_echo {
                continue;
            }
            if only != ValueId::NONE {
                return self.chains.add(Definition::Merge(0), self.register, block);
            }
            only = value;
        }
        only
    }

    fn outgoing(&mut self, block: BlockId) -> ValueId {
        if self.cfg.rank(block).is_some() { self.state(block).outgoing() } else { ValueId::NONE }
    }

    fn record_inputs(&mut self, value: ValueId) {
        let block = self.chains[value].block;
        if block == BlockId::ENTRY {
            return;
        }
        self.chains[value].definition = Definition::Merge(self.chains.merge_inputs.len() as u32);
        self.merges.push((block.0, value));
        for &from in self.cfg.predecessors(block) {
            let input = self.outgoing(from);
            self.chains[input].use_count += 1;
            self.chains.merge_inputs.push(input);
        }
    }
}
