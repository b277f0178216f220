//! Which values are the same in all threads of a warp or a block, and which instructions those threads reach together.
//!
//! Divergence spreads along def-use chains, from a condition to the blocks under its branch, and from those blocks to
//! the phis that their values reach. A value or a block changes at most twice, so the time is linear.
//!
//! In place of post-dominators, a divergent edge marks every block that it passes over in [`Cfg::order`], and so do
//! the edges of a marked block. All threads therefore leave a run of marked blocks for the one block after it, where
//! they reconverge.
//!
//! [`Cfg::order`]: crate::ir::Cfg::order

use std::ops::Range;

use crate::ir::{BlockId, Definition, Graph, InstructionId, Operand, OperandKind, User, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode, SpecialRegister};
use crate::semantics::warp::LANES;
use crate::syntax::Space;

/// The threads that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Warp,
    #[allow(dead_code, reason = "the rules across lanes ask only about warps")]
    Block,
}

/// How a value differs among the threads. This is the lattice, from top to bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    Uniform,
    /// Only in the five bits that number a lane.
    LaneBits,
    Divergent,
}

use Variation::*;

pub struct Uniformity {
    values: Vec<Variation>,
    /// By the rank of a block: whether only some of the threads may run it.
    is_divergent: Vec<bool>,
    /// From this rank on, some threads may have exited.
    first_incomplete: u32,
}

impl Uniformity {
    pub fn new(graph: &Graph, scope: Scope) -> Self {
        let mut solver = Solver::new(graph, scope);
        solver.seed();
        solver.propagate();
        solver.finish()
    }

    /// Whether the threads that compute a value together all get the same. One newer than the analysis may differ.
    pub fn is_uniform(&self, value: ValueId) -> bool {
        self.values.get(value.index()) == Some(&Uniform)
    }

    /// Whether all threads run an instruction or none does, on each trip alike, and none of them has exited before.
    pub fn is_convergent(&self, graph: &Graph, id: InstructionId) -> bool {
        let rank = graph.cfg.rank(graph.cfg.block_of(id));
        rank.is_some_and(|rank| rank < self.first_incomplete && !self.is_divergent[rank as usize])
            && graph.guard(id).is_none_or(|guard| self.is_uniform(guard))
    }
}

struct Solver<'g, 'a> {
    graph: &'g Graph<'a>,
    scope: Scope,
    values: Vec<Variation>,
    /// By rank: the instructions, and the values that they or the block's phis define.
    contents: Vec<(Vec<InstructionId>, Vec<ValueId>)>,
    /// By rank: a later rank that may be unmarked, or its own if it is unmarked. The last entry is a sentinel.
    next_unmarked: Vec<u32>,
    first_incomplete: u32,
    /// Whether threads order their accesses by more than barriers, so that one load may see each thread's own turn.
    has_locks: bool,
    changed_values: Vec<ValueId>,
    marked_ranks: Vec<u32>,
}

impl<'g, 'a> Solver<'g, 'a> {
    fn new(graph: &'g Graph<'a>, scope: Scope) -> Self {
        let Graph { cfg, chains, .. } = graph;
        let mut contents: Vec<_> = cfg.order().iter().map(|&block| (Vec::new(), chains.phis(block).to_vec())).collect();
        let mut has_locks = false;
        for (id, instruction) in graph.function.instructions().filter(|&(id, _)| !graph.is_removed(id)) {
            let Some(rank) = cfg.rank(cfg.block_of(id)) else { continue };
            let (instructions, values) = &mut contents[rank as usize];
            instructions.push(id);
            values.extend(graph.destinations(id));
            let is_acquire = instruction.form.effect == Effect::Store && !graph.destinations(id).is_empty();
            has_locks |= is_acquire && !is_barrier(instruction.form) || is_opaque(instruction.form);
        }
        let count = contents.len() as u32;
        Self {
            graph,
            scope,
            values: vec![Uniform; chains.value_count()],
            contents,
            next_unmarked: (0..=count).collect(),
            first_incomplete: count,
            has_locks,
            changed_values: Vec::new(),
            marked_ranks: Vec::new(),
        }
    }

    fn seed(&mut self) {
        let graph = self.graph;
        // Any part of a warp may call a function.
        if !graph.function.outline.is_kernel {
            self.mark_from(0);
        }
        for value in (1..self.values.len()).map(ValueId::new) {
            if matches!(graph.chains[value].definition, Definition::Entry | Definition::Untraced) {
                self.lower(value, Divergent);
            }
        }
        graph.function.instructions().for_each(|(id, _)| self.visit(id));
    }

    fn propagate(&mut self) {
        loop {
            if let Some(value) = self.changed_values.pop() {
                for user in self.graph.users(value) {
                    match user {
                        User::Instruction(id) => self.visit(id),
                        User::Value(merged) => self.lower(merged, self.values[value.index()]),
                    }
                }
            } else if let Some(rank) = self.marked_ranks.pop() {
                self.visit_divergent_block(rank);
            } else {
                return;
            }
        }
    }

    fn finish(self) -> Uniformity {
        let cfg = &self.graph.cfg;
        // A loop takes the remaining threads back to earlier blocks.
        let (mut first_incomplete, mut rank) = (self.first_incomplete, self.contents.len() as u32);
        while rank > first_incomplete {
            rank -= 1;
            let successors = cfg.successors(cfg.order()[rank as usize]);
            first_incomplete = successors.iter().filter_map(|&next| cfg.rank(next)).fold(first_incomplete, u32::min);
        }
        let is_divergent = (0..self.contents.len() as u32).map(|rank| self.is_marked(rank)).collect();
        Uniformity { values: self.values, is_divergent, first_incomplete }
    }

    fn lower(&mut self, value: ValueId, variation: Variation) {
        if value != ValueId::NONE && self.values[value.index()] < variation {
            self.values[value.index()] = variation;
            self.changed_values.push(value);
        }
    }

    fn is_marked(&self, rank: u32) -> bool {
        self.next_unmarked[rank as usize] != rank
    }

    fn mark(&mut self, ranks: Range<u32>) {
        let mut rank = ranks.start;
        while rank < ranks.end {
            let next = self.next_unmarked[rank as usize];
            if next == rank {
                self.marked_ranks.push(rank);
            }
            // All up to the end is about to be marked, so a later search can skip it.
            self.next_unmarked[rank as usize] = next.max(ranks.end);
            rank = next.max(rank + 1);
        }
    }

    /// The threads never reconverge.
    fn mark_from(&mut self, rank: u32) {
        self.mark(rank..self.contents.len() as u32);
    }

    fn visit(&mut self, id: InstructionId) {
        let graph = self.graph;
        let (form, block) = (graph[id].form, graph.cfg.block_of(id));
        let Some(rank) = graph.cfg.rank(block).filter(|_| !graph.is_removed(id)) else { return };
        let has_divergent_guard = graph.guard(id).is_some_and(|guard| self.values[guard.index()] != Uniform);
        let is_partial = has_divergent_guard || self.is_marked(rank);
        // A callee may end some threads. And a thread that skips a meeting pairs its next with the others' last.
        if (is_opaque(form) || is_partial && self.is_meeting(form)) && !self.traps(block) {
            self.mark_from(rank);
        }
        match form.effect {
            Effect::Exit if is_partial && form.opcode != Opcode::Trap => self.lose_threads_after(rank),
            Effect::Branch if has_divergent_guard || self.of_sources(id) != Uniform => self.diverge_at(rank),
            _ => {}
        }
        let variation = if has_divergent_guard { Divergent } else { self.of_results(id, is_partial) };
        graph.destinations(id).iter().for_each(|&result| self.lower(result, variation));
    }

    fn visit_divergent_block(&mut self, rank: u32) {
        let (instructions, values) = std::mem::take(&mut self.contents[rank as usize]);
        instructions.into_iter().for_each(|id| self.visit(id));
        for value in values {
            for user in self.graph.users(value) {
                if let User::Value(merged) = user {
                    self.lower(merged, Divergent);
                }
            }
        }
        let block = self.graph.cfg.order()[rank as usize];
        if self.graph.cfg.successors(block).is_empty() && !self.traps(block) {
            self.lose_threads_after(rank);
        }
        self.diverge_at(rank);
    }

    /// Notes that the threads may leave a block by different edges.
    fn diverge_at(&mut self, rank: u32) {
        let cfg = &self.graph.cfg;
        for &next in cfg.successors(cfg.order()[rank as usize]) {
            let target = cfg.rank(next).expect("a reachable block has reachable successors");
            match () {
                _ if self.traps(next) => {}
                _ if self.only_exits(next) => self.lose_threads_after(rank),
                _ if target > rank => self.mark(rank + 1..target),
                _ => self.mark(target..rank + 1),
            }
        }
    }

    fn lose_threads_after(&mut self, rank: u32) {
        let cfg = &self.graph.cfg;
        let successors = cfg.successors(cfg.order()[rank as usize]).iter().filter_map(|&next| cfg.rank(next));
        self.first_incomplete = successors.fold(self.first_incomplete.min(rank + 1), u32::min);
    }

    /// A trap ends the whole launch, which then has no result.
    fn traps(&self, block: BlockId) -> bool {
        let last = self.graph.cfg.instructions(block).next_back().map(|id| &self.graph[id]);
        last.is_some_and(|last| last.form.opcode == Opcode::Trap && !last.is_guarded)
    }

    fn only_exits(&self, block: BlockId) -> bool {
        let first = self.graph.cfg.instructions(block).next().map(|id| &self.graph[id]);
        first.is_none_or(|first| first.form.effect == Effect::Exit && !first.is_guarded)
    }

    /// Whether threads of the scope wait for each other there, and would as well at another of its kind.
    fn is_meeting(&self, form: &Form) -> bool {
        let is_exchange = matches!(form.opcode, Opcode::Shfl | Opcode::Redux | Opcode::Vote | Opcode::Match);
        is_barrier(form) || is_exchange && self.scope == Scope::Warp
    }

    fn of_results(&self, id: InstructionId, is_partial: bool) -> Variation {
        let form = self.graph[id].form;
        let is_uniform = match form.effect {
            Effect::Pure if !form.has(Modifier::Local) => return self.of_computed(id),
            Effect::Load => self.sees_one_memory(form, is_partial) && self.of_sources(id) == Uniform,
            Effect::Warp => self.scope == Scope::Warp && !is_partial && self.is_broadcast(id),
            _ => false,
        };
        if is_uniform { Uniform } else { Divergent }
    }

    /// Whether a load gives every thread the same for one address. Threads that run it together could see a store
    /// fall between them only in a data race, or by taking turns at a lock.
    fn sees_one_memory(&self, form: &Form, is_partial: bool) -> bool {
        let is_read_only = form.has(Modifier::Param) || form.has(Modifier::Const) || form.has(Modifier::Nc);
        let is_common = form.has(Modifier::Global) || form.has(Modifier::Shared);
        matches!(form.opcode, Opcode::Ld | Opcode::Ldu) && (is_read_only || is_common && !is_partial && !self.has_locks)
    }

    fn is_broadcast(&self, id: InstructionId) -> bool {
        let (form, count) = (self.graph[id].form, self.graph.sources(id).len());
        form.has(Modifier::Sync)
            && count > 0
            && self.constant(id, count - 1) == Some(u32::MAX.into())
            && match form.opcode {
                Opcode::Redux | Opcode::Vote => true,
                Opcode::Shfl if form.has(Modifier::Idx) && count == 4 => {
                    self.of_source(id, 1) == Uniform && self.constant(id, 2) == Some((LANES - 1).into())
                }
                _ => false,
            }
    }

    fn of_computed(&self, id: InstructionId) -> Variation {
        let (instruction, count) = (&self.graph[id], self.graph.sources(id).len());
        let (form, variation) = (instruction.form, self.of_sources(id));
        if variation != LaneBits {
            return variation;
        }
        if instruction.is_irregular || form.has_float || form.has(Modifier::Sat) || count > 2 {
            return Divergent;
        }
        let is_aligned = |bits: u64| bits.is_multiple_of(LANES.into());
        let has_any = |modifiers: &[Modifier]| modifiers.iter().any(|&modifier| form.has(modifier));
        match (form.opcode, self.constant(id, 1)) {
            (Opcode::Mov | Opcode::Cvt, _) if count == 1 => LaneBits,
            (Opcode::Shr, Some(shift)) if shift >= LANES.ilog2().into() => Uniform,
            (Opcode::And, Some(mask)) if is_aligned(mask) => Uniform,
            (Opcode::And, Some(_)) => LaneBits,
            (Opcode::Setp, Some(bound)) if has_any(&[Modifier::Lt, Modifier::Ge]) && is_aligned(bound) => Uniform,
            (Opcode::Setp, Some(bound)) if has_any(&[Modifier::Le, Modifier::Gt]) && is_aligned(!bound) => Uniform,
            _ => Divergent,
        }
    }

    /// A source that is a literal, or a register that a `mov` has given one, as nvcc writes those of a shuffle.
    fn constant(&self, id: InstructionId, index: usize) -> Option<u64> {
        let graph = self.graph;
        let literal = |operand: &Operand| (operand.kind == OperandKind::Constant).then_some(operand.bits);
        literal(graph.function.sources(id).get(index)?).or_else(|| {
            let producer = graph.producer(graph.origin(graph.sources(id)[index]))?;
            match (graph[producer].form.opcode, graph.destinations(producer), graph.function.sources(producer)) {
                (Opcode::Mov, [_], [source]) => literal(source),
                _ => None,
            }
        })
    }

    fn of_sources(&self, id: InstructionId) -> Variation {
        (0..self.graph.sources(id).len()).map(|index| self.of_source(id, index)).max().unwrap_or(Uniform)
    }

    fn of_source(&self, id: InstructionId, index: usize) -> Variation {
        let function = &self.graph.function;
        match function.sources(id)[index].kind {
            OperandKind::Register(_) => self.values[self.graph.sources(id)[index].index()],
            OperandKind::Special(special) => self.of_special(special),
            OperandKind::Symbol(symbol) => {
                let symbol = &function.symbols[symbol.index()];
                // The parameters that a body declares are those of its calls, of which each thread has its own.
                let is_launch_parameter = function.outline.is_kernel && symbol.name.start < function.outline.body.start;
                match symbol.space {
                    Space::Global | Space::Shared | Space::Constant => Uniform,
                    Space::Parameter if is_launch_parameter => Uniform,
                    _ => Divergent,
                }
            }
            _ => Uniform,
        }
    }

    fn of_special(&self, special: SpecialRegister) -> Variation {
        let required = self.graph.function.outline.required_threads;
        let is_single = |axis: usize| required.is_some_and(|sizes| sizes[axis] == 1);
        // Otherwise a warp may straddle two rows of the block.
        let has_warps_in_rows = self.scope == Scope::Warp
            && (is_single(1) && is_single(2) || required.is_some_and(|[x, ..]| x.is_multiple_of(LANES.into())));
        match special.name() {
            "%laneid" => LaneBits,
            "%tid.x" if has_warps_in_rows => LaneBits,
            "%tid.y" if has_warps_in_rows || is_single(1) => Uniform,
            "%tid.z" if has_warps_in_rows || is_single(2) => Uniform,
            name if name.starts_with("%tid") || name.starts_with("%lanemask") || !special.is_constant() => Divergent,
            _ => Uniform,
        }
    }
}

fn is_barrier(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Bar | Opcode::Barrier)
}

fn is_opaque(form: &Form) -> bool {
    matches!(form.effect, Effect::Call | Effect::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Function;
    use crate::syntax::Module;

    /// For a warp and for a block: whether the last `st` stores a uniform value, and whether it is convergent.
    fn answers(directives: &str, body: &str) -> [(bool, bool); 2] {
        let source = format!(
            ".version 8.0\n.target sm_90\n.entry k(.param .u64 data) {directives} {{
            .reg .b32 %lane, %block, %x, %i; .reg .b64 %at; .reg .pred %p, %q; .local .b32 own;
            ld.param.u64 %at, [data]; mov.u32 %lane, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %x, 0;
            {body} st.global.b32 [%at], %x; END: ret; }}"
        );
        let module = Module::parse(source.as_bytes()).unwrap();
        let function = Function::parse(&module, &module.functions[0]).unwrap();
        let (store, _) = function.instructions().rfind(|(_, each)| each.form.opcode == Opcode::St).unwrap();
        let graph = Graph::new(function);
        [Scope::Warp, Scope::Block].map(|scope| {
            let uniformity = Uniformity::new(&graph, scope);
            (uniformity.is_uniform(graph.sources(store)[1]), uniformity.is_convergent(&graph, store))
        })
    }

    const BLOCK: [bool; 2] = [true, true];
    const WARP: [bool; 2] = [true, false];
    const NEITHER: [bool; 2] = [false, false];

    #[test]
    fn values_are_uniform_in_a_warp_or_in_a_block() {
        let count_to = |bound| format!("LOOP: add.u32 %x, %x, 1; setp.lt.u32 %p, %x, {bound}; @%p bra LOOP;");
        for (directives, body, expected) in [
            ("", "mad.lo.u32 %x, %block, %block, 1;", BLOCK),
            ("", "add.u32 %x, %block, %lane;", NEITHER),
            ("", "mov.u32 %x, %clock;", NEITHER),
            ("", "ld.global.u32 %x, [%at];", BLOCK),
            ("", "ld.u32 %x, [%at];", NEITHER),
            ("", "ld.local.u32 %x, [own];", NEITHER),
            ("", "atom.global.cas.b32 %i, [%at+4], 0, 1; ld.global.u32 %x, [%at];", NEITHER),
            ("", "shr.u32 %x, %lane, 5;", NEITHER),
            (".maxntid 64", "shr.u32 %x, %lane, 5;", NEITHER),
            (".reqntid 48, 2", "shr.u32 %x, %lane, 5;", NEITHER),
            (".reqntid 64", "shr.u32 %x, %lane, 5;", WARP),
            (".reqntid 64", "shr.u32 %x, %lane, 4;", NEITHER),
            (".reqntid 64", "and.b32 %x, %lane, 96;", WARP),
            (".reqntid 64", "and.b32 %x, %lane, 48;", NEITHER),
            (".reqntid 32, 4", "mov.u32 %x, %tid.y;", WARP),
            (".reqntid 16, 4", "mov.u32 %x, %tid.y;", NEITHER),
            ("", "mov.u32 %i, -1; shfl.sync.idx.b32 %x, %lane, 0, 31, %i;", WARP),
            ("", "shfl.sync.idx.b32 %x, %lane, 0, 0x101f, -1;", NEITHER),
            ("", "redux.sync.add.u32 %x, %lane, -1;", WARP),
            ("", "setp.eq.u32 %p, %lane, 0; @%p mov.u32 %x, 1;", NEITHER),
            ("", "setp.eq.u32 %p, %lane, 0; @%p bra JOIN; mov.u32 %x, 1; JOIN:", NEITHER),
            ("", "setp.eq.u32 %p, %block, 0; @%p bra JOIN; mov.u32 %x, 1; JOIN:", BLOCK),
            ("", &count_to("%block"), BLOCK),
            ("", &count_to("%lane"), NEITHER),
            ("", &format!("setp.eq.u32 %q, %lane, 0; @%q bra END; {}", count_to("%block")), BLOCK),
        ] {
            assert_eq!(answers(directives, body).map(|(is_uniform, _)| is_uniform), expected, "{directives} {body}");
        }
    }

    #[test]
    fn instructions_are_convergent_in_a_warp_or_in_a_block() {
        for (body, expected) in [
            ("setp.eq.u32 %p, %block, 0; @%p bra END;", BLOCK),
            ("setp.ge.u32 %p, %lane, 32; @%p bra END;", WARP),
            ("setp.gt.u32 %p, %lane, 31; @%p ret;", WARP),
            ("setp.gt.u32 %p, %lane, 32; @%p ret;", NEITHER),
            ("setp.ge.u32 %p, %lane, 16; @%p bra END;", NEITHER),
            ("setp.ge.u32 %p, %lane, 16; @%p bra STAY; mov.u32 %x, 1; ret; STAY:", NEITHER),
            ("setp.ge.u32 %p, %lane, 16; @%p bra STAY; mov.u32 %x, 1; trap; STAY:", BLOCK),
            ("setp.ge.u32 %p, %lane, 16; @%p bra JOIN; mov.u32 %x, 1; JOIN:", BLOCK),
            ("setp.ge.u32 %p, %lane, 16; @%p bra JOIN; bar.sync 0; JOIN:", NEITHER),
            ("LOOP: add.u32 %x, %x, 1; setp.lt.u32 %p, %x, %lane; @%p bra LOOP;", BLOCK),
        ] {
            assert_eq!(answers(".reqntid 64", body).map(|(_, is_convergent)| is_convergent), expected, "{body}");
        }
    }
}
