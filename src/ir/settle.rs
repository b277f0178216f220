//! Puts a changed function's instructions in their new order, and brings its graph up to date.

use std::iter::successors;

use super::cfg::blocks_of;
use super::{Definition, Graph, Instruction, InstructionId, ValueId, filled, with_room};

impl Graph<'_, '_> {
    /// Values keep their numbers. Returns whether [`Graph::new`] would find the same blocks, chains and use counts.
    pub fn settle(&mut self) -> bool {
        self.forget_removed();
        let has_same_blocks = self.reorder();
        for (id, instruction) in self.function.instructions() {
            for index in instruction.destinations() {
                self.chains.values[self.chains.operand_values[index].index()].definition = Definition::Instruction(id);
            }
        }
        self.chains[ValueId::NONE].definition = Definition::Entry;
        has_same_blocks && self.chains.escaping().next().is_none() && self.forget_dead_merges()
    }

    fn forget_removed(&mut self) {
        let removed = self.is_removed.iter().enumerate().filter(|(_, is_removed)| **is_removed);
        for id in removed.map(|(index, _)| InstructionId::new(index)) {
            for index in self.function[id].destinations() {
                let value = &mut self.chains.values[self.chains.operand_values[index].index()];
                if value.definition == Definition::Instruction(id) {
                    (value.definition, value.overwritten) = (Definition::Entry, ValueId::NONE);
                    self.chains.registers[value.register.index()].definition_count -= 1;
                }
            }
        }
    }

    /// Returns whether each block that had instructions still has some.
    fn reorder(&mut self) -> bool {
        let (ordered, places) = self.ordered();
        let Self { function, cfg, previous, is_removed, .. } = self;
        function.targets.iter_mut().flatten().for_each(|target| target.0 = places[target.index()]);
        let is_emptied = |pair: &[u32]| pair[0] < pair[1] && places[pair[0] as usize] == places[pair[1] as usize];
        let has_same_blocks = !cfg.starts.windows(2).any(is_emptied);
        cfg.starts.iter_mut().for_each(|start| *start = places[*start as usize]);
        cfg.block_of = blocks_of(&cfg.starts);
        *previous = (0..ordered.len() as u32).map(|index| index.wrapping_sub(1)).collect();
        *is_removed = filled(false, ordered.len());
        function.instructions = ordered;
        has_same_blocks
    }

    /// The instructions in order, and the new index of each old place, before those that were inserted there.
    fn ordered(&self) -> (Vec<Instruction>, Vec<u32>) {
        let Self { function, cfg, previous, is_removed, .. } = self;
        let count = cfg.starts[cfg.block_count()] as usize;
        let inserted_before =
            |&at: &usize| Some(previous[at] as usize).filter(|at| (count..previous.len()).contains(at));
        let disturbed = (0..count).filter(|at| is_removed[*at] || inserted_before(at).is_some());
        let (mut ordered, mut places) = (with_room(previous.len(), []), with_room(count + 1, []));
        for at in disturbed.chain([count]) {
            let (first, untouched) = (ordered.len() as u32, &function.instructions[places.len()..at]);
            ordered.extend_from_slice(untouched);
            let place = ordered.len();
            places.extend(first..place as u32 + 1);
            let here = successors((at < count).then_some(at), inserted_before).filter(|&at| !is_removed[at]);
            ordered.extend(here.map(|at| function.instructions[at]));
            ordered[place..].reverse();
        }
        (ordered, places)
    }

    /// Returns false if some merges have no uses left but each other, which counting cannot see.
    fn forget_dead_merges(&mut self) -> bool {
        let Self { chains, cfg, .. } = self;
        let merges: Vec<_> = cfg.order().iter().flat_map(|&block| chains.merges(block)).copied().collect();
        let mut merge_uses = filled(0, chains.value_count());
        for &merge in &merges {
            let Definition::Merge(start) = chains[merge].definition else { continue };
            let (is_dead, count) = (chains[merge].use_count == 0, cfg.predecessors(chains[merge].block).len());
            let inputs = &mut chains.merge_inputs[start as usize..][..count];
            if is_dead {
                inputs.fill(ValueId::NONE);
            }
            inputs.iter().for_each(|input| merge_uses[input.index()] += 1);
        }
        // A merge is cleared of doubt by a use that is no merge, and then clears its inputs.
        let mut read: Vec<_> =
            merges.iter().copied().filter(|&merge| chains[merge].use_count > merge_uses[merge.index()]).collect();
        read.iter().for_each(|merge| merge_uses[merge.index()] = 0);
        while let Some(merge) = read.pop() {
            for &input in chains.merge_inputs(cfg, merge) {
                if std::mem::take(&mut merge_uses[input.index()]) > 0 {
                    read.push(input);
                }
            }
        }
        merges.iter().all(|merge| merge_uses[merge.index()] == 0)
    }
}
