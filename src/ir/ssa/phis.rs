//! Finds the values that reach a read from other blocks, one register at a time, and places the phis: on the
//! iterated dominance frontier of the register's definitions, wherever a read needs one.

use super::chains::{DefUse, Definition, Use, ValueId};
use crate::ir::groups::Groups;
use crate::ir::{BlockId, Cfg, RegisterId, filled, gathered, with_room};

/// How many edges may be looked at for each operand before registers go untraced.
const EDGES_PER_OPERAND: usize = 16;
/// Up to this many marked blocks are searched one by one, which is quicker than to sort them.
const FEW_BLOCKS: usize = 8;

/// An upward-exposed use: a read of a register that its block has not yet written.
#[derive(Clone, Copy)]
pub(super) struct Exposed {
    pub register: RegisterId,
    pub block: BlockId,
    pub reader: Use,
}

/// What a block does to the register in hand.
#[derive(Clone, Copy)]
struct BlockState {
    is_marked: bool,
    /// Whether different values may meet here.
    is_frontier: bool,
    /// The phi, or else the value on entry to the function, once a read has needed it.
    incoming: ValueId,
    /// The last definition.
    defined: ValueId,
}

const UNMARKED: BlockState =
    BlockState { is_marked: false, is_frontier: false, incoming: ValueId::NONE, defined: ValueId::NONE };

struct PhiPlacer<'a> {
    chains: &'a mut DefUse,
    cfg: &'a Cfg,
    /// `None` if they alone exceed the budget.
    frontiers: Option<Groups<BlockId>>,
    budget: usize,
    register: RegisterId,
    states: Vec<BlockState>,
    /// The entry, and the blocks that define the register or may need a phi for it.
    marked: Vec<BlockId>,
    /// From each of these ranks on, the nearest marked dominator of a block. Only for more than [`FEW_BLOCKS`].
    owners: Vec<(u32, BlockId)>,
    /// Each phi with its block.
    phis: Vec<(u32, ValueId)>,
}

pub(super) fn place_phis(chains: &mut DefUse, cfg: &Cfg, exposed: Vec<Exposed>) {
    // The registers in question are numbered in the order of their first such read.
    let (mut numbers, mut count) = (filled(u32::MAX, chains.registers.len()), 0);
    let numbered = |read: Exposed| {
        let number = &mut numbers[read.register.index()];
        if *number == u32::MAX {
            (*number, count) = (count, count + 1);
        }
        (*number, read)
    };
    let reads: Vec<_> = exposed.into_iter().map(numbered).collect();
    let written = chains.values.iter().enumerate().skip(1);
    let written = written.map(|(index, value)| (numbers[value.register.index()], ValueId::new(index)));
    let definitions = gathered(reads.len(), written.filter(|&(number, _)| number != u32::MAX));
    let (reads, definitions) = (Groups::new(count as usize, &reads), Groups::new(count as usize, &definitions));

    let budget = EDGES_PER_OPERAND * chains.operand_values.len() + 100_000;
    chains.phi_inputs = with_room(2 * count as usize, []);
    let mut placer = PhiPlacer {
        frontiers: if count > 0 { cfg.dominance_frontiers(budget) } else { None },
        budget,
        register: RegisterId::CARRY,
        states: filled(UNMARKED, cfg.block_count()),
        marked: with_room(0, []),
        owners: with_room(0, []),
        phis: with_room(count as usize, []),
        chains,
        cfg,
    };
    (0..count as usize).for_each(|number| placer.trace(definitions.of(number), reads.of(number)));
    chains.phis = Groups::new(cfg.block_count(), &placer.phis);
}

impl PhiPlacer<'_> {
    fn trace(&mut self, definitions: &[ValueId], reads: &[Exposed]) {
        self.register = reads[0].register;
        let is_traced = self.mark_blocks(definitions).is_some();
        self.chains.registers[self.register.index()].escapes |= !is_traced;
        self.chains.has_escapes |= !is_traced;
        let mut next_phi = self.phis.len();
        for reads in reads.chunk_by(|a, b| a.block == b.block) {
            let block = reads[0].block;
            let value = match self.cfg.rank(block).filter(|_| is_traced) {
                Some(_) if self.states[block.index()].is_frontier => self.incoming(block),
                Some(_) => self.outgoing(self.cfg.immediate_dominator(block)),
                None => self.chains.add(Definition::Untraced, self.register, block),
            };
            reads.iter().for_each(|read| self.chains.link(read.reader, value));
        }
        while let Some(&(block, phi)) = self.phis.get(next_phi) {
            next_phi += 1;
            self.chains[phi].definition = Definition::Merge(self.chains.phi_inputs.len() as u32);
            for &from in self.cfg.predecessors(BlockId(block)) {
                let input = self.outgoing(from);
                self.chains[input].use_count += 1;
                self.chains.phi_inputs.push(input);
            }
        }
        self.marked.drain(..).for_each(|block| self.states[block.index()] = UNMARKED);
    }

    /// `None` means that the budget is spent.
    fn mark_blocks(&mut self, definitions: &[ValueId]) -> Option<()> {
        let (frontiers, cfg) = (self.frontiers.as_ref()?, self.cfg);
        fn mark<'s>(states: &'s mut [BlockState], marked: &mut Vec<BlockId>, block: BlockId) -> &'s mut BlockState {
            let state = &mut states[block.index()];
            marked.extend((!std::mem::replace(&mut state.is_marked, true)).then_some(block));
            state
        }
        mark(&mut self.states, &mut self.marked, BlockId::ENTRY);
        for &value in definitions.iter().filter(|&&value| cfg.rank(self.chains[value].block).is_some()) {
            mark(&mut self.states, &mut self.marked, self.chains[value].block).defined = value;
        }
        let mut next = 0;
        while let Some(&block) = self.marked.get(next) {
            next += 1;
            let frontier = frontiers.of(block.index());
            self.budget = self.budget.checked_sub(frontier.len() + cfg.predecessors(block).len())?;
            frontier.iter().for_each(|&join| mark(&mut self.states, &mut self.marked, join).is_frontier = true);
        }
        if self.marked.len() > FEW_BLOCKS {
            self.find_owners();
        }
        Some(())
    }

    fn find_owners(&mut self) {
        let cfg = self.cfg;
        self.marked.sort_unstable_by_key(|&block| cfg.dominated_ranks(block).start);
        self.owners.clear();
        let mut open = smallvec::SmallVec::<[BlockId; 16]>::new();
        for block in self.marked.iter().copied().map(Some).chain([None]) {
            while let [.., outer, inner] = open[..]
                && block.is_none_or(|block| !cfg.dominates(inner, block))
            {
                open.pop();
                self.owners.push((cfg.dominated_ranks(inner).end, outer));
            }
            self.owners.extend(block.map(|block| (cfg.dominated_ranks(block).start, block)));
            block.inspect(|&block| open.push(block));
        }
    }

    /// The value at the end of a block, or `NONE` if that is unreachable.
    fn outgoing(&mut self, block: BlockId) -> ValueId {
        let Some(rank) = self.cfg.rank(block) else { return ValueId::NONE };
        let owner = if self.marked.len() > FEW_BLOCKS {
            self.owners[self.owners.partition_point(|&(start, _)| start <= rank) - 1].1
        } else {
            let spans = self.marked.iter().map(|&block| self.cfg.dominated_ranks(block));
            let nearest = spans.map(|span| if span.contains(&rank) { span.start } else { 0 }).max();
            self.cfg.order()[nearest.unwrap_or(0) as usize]
        };
        match self.states[owner.index()].defined {
            ValueId::NONE => self.incoming(owner),
            defined => defined,
        }
    }

    /// The value at the start of the entry, or of a block on the frontier.
    fn incoming(&mut self, block: BlockId) -> ValueId {
        let incoming = &mut self.states[block.index()].incoming;
        if *incoming == ValueId::NONE {
            *incoming = self.chains.add(Definition::Entry, self.register, block);
            self.phis.extend((block != BlockId::ENTRY).then_some((block.0, *incoming)));
        }
        *incoming
    }
}
